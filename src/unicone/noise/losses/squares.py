"""Weighted least squares: the cost of a sample is its chi-square."""

from functools import cached_property
from typing import Any

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.columns import column_norms, dense_columns, power_of_two
from unicone._core.records import record
from unicone.leastsq import Dictionary, OwnGrams, RowScaled, column_pairs, nnls_lengths
from unicone.noise.losses.base import Fitter, Group, Loss, SubsetFits
from unicone.noise.model import NoiseModel

# A Gram matrix cannot rank fits whose relative errors are in this range.
_EXACT_FIT, _CLOSE_FIT = 1e-11, 1e-6
# With more components than this, forming a sample's Gram matrix costs more than solving without it.
_MOST_COMPONENTS, _MOST_PRODUCTS = 120, 1 << 24
# Up to this many, the first guess is that a sample holds them all.
_DENSE = 6
_FAINT = 1e-100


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
        part, (m, r) = self.take(which), self.W.shape
        X, weights, known, unit, least = part._weighed()
        with np.errstate(all="ignore"):
            weighted = weights * X
            norms = np.sqrt([np.einsum("ij,ij->j", weighted, X), np.einsum("ij,ij->j", X, X)])
        live: Any = np.ones(X.shape[1], np.bool_) if known is None else known.any(axis=0)
        complete = live if known is None else known.all(axis=0)
        grams, W, stretch = None, self.W / unit, unit / least
        if r <= _MOST_COMPONENTS and m * r * r <= _MOST_PRODUCTS:
            dictionary, pairs = self._prepared
            l1 = self.l1 / stretch / stretch
            packed, products = weights.T @ pairs, weighted.T @ dictionary.atoms
            grams = OwnGrams(packed, products, norms[0], dictionary.norms / unit, m, self.sum_to_one, l1)

        def fit(samples: Ints | None, allowed: Bools | None, start: Floats | None) -> SubsetFits:
            at: Any = slice(None) if samples is None else samples
            columns, x, (size, plain) = np.arange(len(live))[at], X[:, at], norms[:, at]
            H = np.full((len(columns), r), float(r <= _DENSE)) if start is None else start.copy()
            solved = np.zeros(len(H), np.bool_) if grams is None else grams.solve(columns, allowed, H)
            with np.errstate(all="ignore"):
                squares = W @ H.T if x.strides[0] > x.strides[1] else (H @ W.T).T
                np.square(np.subtract(squares, x, out=squares), out=squares)
                roots = np.sqrt(np.einsum("ij,ij->j", squares, weights[:, at]))
                errors = np.sqrt((squares if known is None else squares * known[:, at]).sum(axis=0))
                doubtful = ~solved | ((roots > _EXACT_FIT * size) & (roots < _CLOSE_FIT * size))
                # Beside the rest of its block, a sample may be too faint for its squares.
                faint = np.flatnonzero(~(size > _FAINT))
                doubtful[faint] |= x[:, faint].any(axis=0) | self.sum_to_one
                roots, errors, plain = roots * stretch, errors * unit, plain * unit
            for task in np.flatnonzero(doubtful & live[at]):
                threads.checkpoint()
                used = np.ones(r, np.bool_) if allowed is None else allowed[task]
                H[task], roots[task], errors[task], plain[task] = part._fit_alone(columns[task], used)
            return SubsetFits(H, roots, np.ones(len(H), np.bool_), complete[at], (errors, plain))

        return fit

    def chi_squares(self, which: Any, H: Floats, roots: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.square(roots)

    @cached_property
    def _prepared(self) -> tuple[Dictionary, Floats]:
        dictionary = Dictionary(self.W)
        return dictionary, column_pairs(dictionary.atoms)

    def _weighed(self) -> tuple[Floats, Floats, Bools | None, float, float]:
        """X over a unit and the weights under a least deviation, both zero in the gaps; the entries that are
        known, or None for all; that unit; and that deviation.
        """
        X = dense_columns(self.X)
        deviations = np.ones_like(X) if self.noise is None else self.noise.deviations(X)
        peak, least, known = max(X.max(), -X.min()), deviations.min(), None
        if not (peak < np.inf and deviations.max() < np.inf):
            known = self.known(slice(None))
            X, deviations = np.where(known, X, 0.0), np.where(known, deviations, np.inf)
            peak, least = max(X.max(), -X.min()), deviations.min()
        unit, least = 1.0 if 1e-20 < peak < 1e20 else power_of_two(peak), power_of_two(least)
        weights = np.divide(least, deviations, dtype=np.float64)
        return X if unit == 1 else X / unit, np.square(weights, out=weights), known, unit, least

    def _fit_alone(self, sample: int, used: Bools) -> tuple[Floats, float, float, float]:
        """On the weighted matrix itself, whatever its condition."""
        which, h = np.array([sample]), np.zeros((len(used), 1))
        group = self.group(which)
        deviation = 1.0 if group.deviations is None else group.deviations[0]
        lengths = column_norms(group.X)
        if used.any():
            l1 = self.l1 and self.l1 * deviation * deviation
            h[used], lengths, _ = nnls_lengths(group.W[:, used], group.X, self.sum_to_one, l1)
        errors, norms = self.take(which).plain_norms(h)
        return h[:, 0], lengths[0] / deviation, errors[0], norms[0]
