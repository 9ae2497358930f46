"""Weighted least squares: the cost of a sample is its chi-square."""

from functools import cached_property
from typing import Any

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.columns import column_norms, dense_columns, power_of_two, unit_of
from unicone._core.records import record
from unicone.leastsq import UNSOLVED, Dictionary, OwnGrams, RowScaled, column_pairs, nnls_lengths
from unicone.noise.losses.base import Fitter, Group, Loss, SubsetFits
from unicone.noise.model import NoiseModel

#: Fewer samples than this do not repay preparing the components for them.
FEWEST_SHARING = 16
# A Gram matrix cannot rank fits whose relative errors are in this range.
_EXACT_FIT, _CLOSE_FIT = 1e-13, 1e-6
# With more components than this, forming a sample's Gram matrix costs more than solving without it.
_MOST_COMPONENTS, _MOST_PRODUCTS = 120, 1 << 24
# Up to this many, the first guess is that a sample holds them all.
_DENSE = 6
_FAINT = 1e-50


@record
class SquaredLoss(Loss):
    def shared(self) -> Group | None:
        noise = self.noise
        if noise is None:
            return Group(self.W, self.X, None)
        if not noise.separable or (self.l1 and noise.samples is not None):
            return None
        deviations = noise.deviation * noise.scales(*self.X.shape)[1]
        if noise.bands is None:
            return Group(self.W, self.X, deviations)
        return Group(self.W / noise.bands[:, None], RowScaled(self.X, 1 / noise.bands, self.W), deviations)

    def alike(self, which: Ints, fewest: int) -> list[Ints]:
        """The groups, of `fewest` or more of these samples, that have the same gaps and so share weights."""
        if (self.noise and not self.noise.separable) or not which.size:
            return list(which[:, None]) if fewest == 1 else []
        bits = [np.packbits(self.known(which[block]), axis=0) for block in self.blocks(len(which))]
        patterns = np.ascontiguousarray(np.hstack(bits).T)
        labels = np.unique(patterns.view(f"V{patterns.shape[1]}").ravel(), return_inverse=True)[1]
        order, sizes = which[np.argsort(labels, kind="stable")], np.bincount(labels)
        ends = np.cumsum(sizes)
        return [order[ends[at] - sizes[at] : ends[at]] for at in np.flatnonzero(sizes >= fewest)]

    def group(self, which: Ints) -> Group:
        """Samples that are `alike`, with zeros in their gaps."""
        X, known = dense_columns(self.X, which), self.known(which[:1])[:, 0]
        noise = (self.noise or NoiseModel()).columns(which)
        deviations = noise.columns([0]).deviations(X[:, :1])[:, 0]
        least = deviations[known].min()
        factors = np.divide(least, deviations, out=np.zeros(len(X)), where=known)[:, None]
        samples = noise.scales(*X.shape)[1]
        return Group(self.W * factors, np.where(factors > 0, X, 0.0) * factors, least / samples[0] * samples)

    def fitter(self, which: Any) -> Fitter:
        return _WeightedBlock(self.take(which), self._prepared).fit

    def chi_squares(self, which: Any, H: Floats, roots: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.square(roots)

    @cached_property
    def _prepared(self) -> tuple[Dictionary, Floats] | None:
        """The unit components and their products in pairs, unless Gram matrices would not pay."""
        m, r = self.W.shape
        if r > _MOST_COMPONENTS or m * r * r > _MOST_PRODUCTS:
            return None
        dictionary = Dictionary(self.W)
        return dictionary, column_pairs(dictionary.atoms)


class _WeightedBlock:
    """Samples with a weight for each entry, and a Gram matrix each.

    `X` is over `unit`, and weighted lengths are over `stretch`. Both are 1 unless a square would overflow.
    """

    def __init__(self, loss: SquaredLoss, prepared: tuple[Dictionary, Floats] | None) -> None:
        self.loss, self.unit, self.stretch = loss, 1.0, 1.0
        X = dense_columns(loss.X)
        deviations = np.ones_like(X) if loss.noise is None else loss.noise.deviations(X)
        self.known: Any = None
        weighted = self._weigh(X, deviations, 1.0)
        if not (
            _FAINT < self.norms.max(axis=1).min() <= self.norms.max() < 1 / _FAINT
            and self.weights.min() > _FAINT
        ):
            self.known = loss.known(slice(None))
            X, deviations = np.where(self.known, X, 0.0), np.where(self.known, deviations, np.inf)
            self.unit, least = unit_of(X), power_of_two(float(deviations.min()))
            weighted, self.stretch = self._weigh(X / self.unit, deviations, least), self.unit / least
        self.counts = np.full(X.shape[1], len(X)) if self.known is None else self.known.sum(axis=0)
        self.grams = None
        if prepared:
            dictionary, pairs = prepared
            normal = self.weights.T @ pairs, weighted.T @ dictionary.atoms, self.norms[0]
            l1 = loss.l1 / self.stretch / self.stretch
            self.grams = OwnGrams(*normal, dictionary.norms / self.unit, len(X), loss.sum_to_one, l1)

    def fit(self, samples: Ints | None, allowed: Bools | None, start: Floats | None) -> SubsetFits:
        columns, r = np.arange(len(self.counts)) if samples is None else samples, self.loss.W.shape[1]
        H = np.full((len(columns), r), float(r <= _DENSE)) if start is None else start.copy()
        roots = self.grams.solve(columns, allowed, H) if self.grams else np.full(len(H), UNSOLVED)
        (size, plain), errors, doubtful = self.norms[:, columns], np.zeros(len(H)), roots == UNSOLVED
        with np.errstate(all="ignore"):
            if samples is None:
                roots, errors = self._measure(H, slice(None))
            elif (cancelled := np.flatnonzero(roots < 0)).size:
                roots[cancelled] = self._measure(H[cancelled], columns[cancelled])[0]
            doubtful |= (roots > _EXACT_FIT * size) & (roots < _CLOSE_FIT * size)
            # Beside the rest of its block, a sample may be too faint for its squares.
            if (faint := np.flatnonzero(size < _FAINT * _FAINT)).size:
                doubtful[faint] |= self.X[:, columns[faint]].any(axis=0) | self.loss.sum_to_one
            roots, errors, plain = roots * self.stretch, errors * self.unit, plain * self.unit
        for task in np.flatnonzero(doubtful & (self.counts[columns] > 0)):
            threads.checkpoint()
            used = np.ones(r, np.bool_) if allowed is None else allowed[task]
            H[task], roots[task], errors[task], plain[task] = self._fit_alone(columns[task], used)
        complete = self.counts[columns] == len(self.X)
        return SubsetFits(
            H, roots, np.ones(len(H), np.bool_), complete, (errors, plain) if samples is None else None
        )

    def _weigh(self, X: Floats, deviations: Floats, least: float) -> Floats:
        """Keeps X, its weights and its lengths with and without them. Returns X times the weights."""
        with np.errstate(all="ignore"):
            weights = np.divide(least, deviations, dtype=np.float64)
            self.X, self.weights = X, np.square(weights, out=weights)
            weighted = weights * X
            self.norms = np.sqrt([np.einsum("ij,ij->j", weighted, X), np.einsum("ij,ij->j", X, X)])
        return weighted

    def _measure(self, H: Floats, at: Ints | slice) -> tuple[Floats, Floats]:
        """The lengths of the residuals, with the weights and without."""
        X, W = self.X[:, at], self.loss.W / self.unit
        squares = W @ H.T if X.strides[0] > X.strides[1] else (H @ W.T).T
        np.square(np.subtract(squares, X, out=squares), out=squares)
        plain = (squares if self.known is None else squares * self.known[:, at]).sum(axis=0)
        return np.sqrt(np.einsum("ij,ij->j", squares, self.weights[:, at])), np.sqrt(plain)

    def _fit_alone(self, sample: int, used: Bools) -> tuple[Floats, float, float, float]:
        """On the weighted matrix itself, whatever its condition."""
        loss, which, h = self.loss, np.array([sample]), np.zeros((len(used), 1))
        group = loss.group(which)
        deviation = 1.0 if group.deviations is None else group.deviations[0]
        lengths = column_norms(group.X)
        if used.any():
            l1 = loss.l1 and loss.l1 * deviation * deviation
            h[used], lengths, _ = nnls_lengths(group.W[:, used], group.X, loss.sum_to_one, l1)
        errors, norms = loss.take(which).plain_norms(h)
        return h[:, 0], lengths[0] / deviation, errors[0], norms[0]
