"""The objective `deviance + penalty * volume` as a function of W, and the step that lowers it.

The volume is `logdet(I + V'V)`, where V holds each component at its mean abundance, in units of the noise.
It does not depend on the scale of a component, and it stops shrinking where a component sinks into the noise.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats
from unicone._core.compiled.lanes import LANES
from unicone._core.records import record
from unicone.factor.weighted.half_step import half_step
from unicone.factor.weighted.table import WeightedTable
from unicone.leastsq import column_pairs, nnls_grams

Result = TypeVar("Result")

_STRIPES = 8


@record
class WeightedModel:
    """A table whose first `known` components are fixed. The volume sees variances times `level`."""

    table: WeightedTable
    known: int
    sum_to_one: bool
    level: float = 1.0

    @cached_property
    def factors(self) -> tuple[Floats, Floats, Floats]:
        """One over the deviations of the bands and of the samples, and over the variances of the bands."""
        bands, samples = self.table.scales
        return 1 / bands, 1 / samples, bands**-2

    def normalized(self, W: Floats) -> Floats:
        return W if self.sum_to_one else W / (self.factors[0] @ np.abs(W) + 1e-300)


class WeightedFit:
    """A normalized W with its H, in the table's blocks. For counts, H is one scoring step from `near`."""

    parts: tuple[Floats, ...]
    #: Half the derivative of the volume in each mean abundance.
    slopes: Floats

    def __init__(self, model: WeightedModel, W: Floats, near: "WeightedFit | None", penalty: float) -> None:
        table, self.model, self.W = model.table, model, W
        (_, samples, precisions), r, n = model.factors, W.shape[1], table.shape[1]
        pairs, prices = column_pairs(W).T, np.zeros((r, r + 1))
        if near is not None:
            # The volume grows with the mean abundances, which is a price on each of them.
            prices[:, r] = near.slopes * (-penalty / n)

        def solve(index: int) -> tuple[Floats, float, Floats]:
            block, part = table.blocks[index], table.parts[index]
            before = (
                (table.margins[0], table.margins[1][:, part]) if near is None else (near.W, near.parts[index])
            )
            weights, weighted = block.weights(*before)
            grams, correlations = pairs @ weights, W.T @ weighted
            if model.sum_to_one:
                H = nnls_grams(
                    grams, correlations, start=None if near is None else before[1], sum_to_one=True
                )
            else:
                H = np.full(correlations.shape, 1e-100) if near is None else before[1].copy()
                half_step(grams, correlations, prices, samples[part], 0, H, _work(r))
            return H, block.deviance(W, H), H @ samples[part]

        self.parts, deviances, sums = zip(*_each(solve, len(table.blocks)), strict=True)
        self.deviance, means = sum(deviances), sum(sums) / (n * model.level**0.5)
        means = np.full(r, means.mean()) if model.sum_to_one else means
        gram, squares = (W.T * precisions) @ W, means * means[:, None]
        spread = gram * squares
        # The share that is added to the diagonal keeps it invertible.
        spread.flat[:: r + 1] = spread.diagonal() * (1 + 1e-14) + 1
        inverse = np.linalg.inv(spread)
        self.volume, self._bound = float(np.linalg.slogdet(spread)[1]), inverse * squares
        #: The variance that noise gives each abundance, over the square of its mean.
        self.blurs = inverse.diagonal()
        self.slopes = (gram * inverse) @ means / model.level**0.5

    @cached_property
    def H(self) -> Floats:
        return np.hstack(self.parts)

    def objective(self, penalty: float) -> float:
        return self.deviance + penalty * self.volume

    def improved(self, penalty: float) -> Floats:
        """The best W for this H, under the quadratic bound on the volume. A column never vanishes."""
        model, W, r = self.model, self.W, self.W.shape[1]
        blocks = model.table.blocks

        def of_stripe(first: int) -> tuple[Floats, Floats]:
            grams, correlations = np.zeros((r * (r + 1) // 2, len(W))), np.zeros((r, len(W)))
            for block, H in zip(blocks[first::_STRIPES], self.parts[first::_STRIPES], strict=True):
                threads.checkpoint()
                weights, weighted = block.weights(W, H)
                grams += column_pairs(H.T).T @ weights.T
                correlations += H @ weighted.T
            return grams, correlations

        stripes = _each(of_stripe, min(_STRIPES, len(blocks)))
        grams, correlations = (sum(parts[1:], parts[0]) for parts in zip(*stripes, strict=True))
        best, bound = W.T.copy(), np.zeros((r, r + 1))
        bound[:, :r] = penalty * self._bound
        half_step(grams, correlations, bound, model.factors[2], model.known, best, _work(r))
        return model.normalized(np.where(best.any(axis=1), best.T, W))


def _work(r: int) -> Floats:
    return np.empty((2 * r * (r + 2), LANES))


def _each(function: Callable[[int], Result], count: int) -> list[Result]:
    """A small table is one piece, and takes so little time that a pool's overhead would show."""
    return [function(0)] if count == 1 else threads.run(function, range(count))
