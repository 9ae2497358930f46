"""The objective `deviance + penalty * volume` as a function of W, and the step that lowers it.

The volume is `logdet(I + V'V)`, where V holds each component at its mean abundance, in units of the noise.
It does not depend on the scale of a component, and it stops shrinking where a component sinks into the noise.
"""

from functools import cache, cached_property

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats, Ints
from unicone._core.records import record
from unicone.factor.weighted.table import WeightedTable
from unicone.leastsq import nnls_grams, weighted_grams

# Holds an entry of W where it is if no sample has a say in it.
_ANCHOR = 1e-9
_STRIPES = 8


@record
class WeightedModel:
    """A table whose first `known` components are fixed. The volume sees variances times `level`."""

    table: WeightedTable
    known: int
    sum_to_one: bool
    level: float = 1.0

    def normalized(self, W: Floats) -> Floats:
        if self.sum_to_one:
            return W
        return W / ((1 / self.table.scales[0]) @ W + 1e-300)


class WeightedFit:
    """A normalized W with its H. For counts, H is one scoring step from the fit `near`."""

    def __init__(self, model: WeightedModel, W: Floats, near: "WeightedFit | None", penalty: float) -> None:
        table, self.model, self.W = model.table, model, W
        bands, samples = table.scales
        self.H = H = np.empty((W.shape[1], table.shape[1]))
        before = table.margins if near is None else (near.W, near.H)
        # The volume grows with the mean abundances, which is a price on each of them.
        prices = None if near is None or model.sum_to_one else penalty / len(samples) * near.slopes[:, None]

        def solve(index: int) -> float:
            block, part = table.blocks[index], table.parts[index]
            weights, weighted = block.weights(before[0], before[1][:, part])
            correlations = W.T @ weighted
            if prices is not None:
                correlations -= prices / samples[part]
            start = None if near is None else near.H[:, part]
            grams = weighted_grams(W, weights)
            H[:, part] = nnls_grams(grams, correlations, start=start, sum_to_one=model.sum_to_one)
            return block.deviance(W, H[:, part])

        self.deviance = sum(threads.run(solve, range(len(table.blocks))))
        self.means = H @ (1 / samples) / (len(samples) * model.level**0.5)
        if model.sum_to_one:
            self.means = np.full(len(H), self.means.mean())
        even = W / bands[:, None]
        self.gram = even.T @ even
        values, vectors = np.linalg.eigh(self.gram * self.means * self.means[:, None])
        values = np.maximum(values, 0.0)
        self.volume, self._inverse = float(np.log1p(values).sum()), vectors / (1 + values) @ vectors.T

    def objective(self, penalty: float) -> float:
        return self.deviance + penalty * self.volume

    @cached_property
    def slopes(self) -> Floats:
        """Half the derivative of the volume in each mean abundance."""
        return (self.gram * self._inverse) @ self.means / self.model.level**0.5

    def improved(self, penalty: float) -> Floats:
        """The best W for this H, under the quadratic bound on the volume. A column never vanishes."""
        table, known, W = self.model.table, self.model.known, self.W
        rows, columns = pairs(W.shape[1] - known)

        def of_stripe(first: int) -> Floats:
            sums = np.zeros((len(rows) + W.shape[1] - known, len(W)))
            for block, part in zip(table.blocks[first::_STRIPES], table.parts[first::_STRIPES], strict=True):
                threads.checkpoint()
                H = self.H[:, part]
                weights, weighted = block.weights(W, H)
                if known:
                    weighted = weighted - weights * (W[:, :known] @ H[:known])
                sums[: len(rows)] += weighted_grams(H[known:].T, weights.T)
                sums[len(rows) :] += H[known:] @ weighted.T
            return sums

        stripes = threads.run(of_stripe, range(min(_STRIPES, len(table.blocks))))
        sums = sum(stripes[1:], stripes[0])
        grams, correlations, free = sums[: len(rows)], sums[len(rows) :], W[:, known:].T
        bound = penalty * self._inverse * self.means * self.means[:, None]
        precisions = table.scales[0] ** -2
        grams += bound[rows + known, columns + known, None] * precisions
        if known:
            correlations -= bound[known:, :known] @ W[:, :known].T * precisions
        anchor = _ANCHOR * grams[rows == columns]
        grams[rows == columns] += anchor
        correlations += anchor * free
        best = nnls_grams(grams, correlations, start=free)
        better = W.copy()
        better[:, known:] = np.where(best.any(axis=1), best.T, free.T)
        return self.model.normalized(better)


@cache
def pairs(r: int) -> tuple[Ints, Ints]:
    """The row and column of each entry of a packed Gram matrix."""
    rows, columns = np.triu_indices(r)
    return rows, columns
