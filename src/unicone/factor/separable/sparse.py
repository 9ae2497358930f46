"""Sparse separable NMF, after Nadisic, Vandaele, Cohen and Gillis (arXiv 2006.07553).

With fewer rows than sources, a source can lie inside the cone of the others. If each column mixes at most k
sources, it still stands out: it is no mixture of k other columns.
"""

import heapq

import numpy as np

from unicone._core import progress
from unicone._core.arrays import Floats, Ints, Matrix
from unicone.factor import data
from unicone.factor.compress import compress
from unicone.factor.separable.extremes import refresh_largest, snpa
from unicone.sparse import SparseResult, sparse_nnls

# A squared residual this small, beside the longest column, is rounding.
_EXACT = 1e-22
# Noise never lets the residual vanish, so the search for candidates needs an end. It comes later where
# this share of the columns is fitted exactly: each segment between two sources can then take a few.
_CANDIDATES_PER_SOURCE, _CANDIDATES_PER_PAIR, _NOISELESS_SHARE = 5, 4, 0.25


def sparse_separable(X: Matrix, rank: int, k: int, sum_to_one: bool) -> Ints:
    """`rank` columns of X such that every column is near a mixture of k of them."""
    Y = compress(X, rank).coordinates
    if not sum_to_one:
        Y = data.on_simplex(Y, X)
    mixing = _SparseMixing(Y / (np.linalg.norm(Y, axis=0).max() or 1.0), k, sum_to_one)
    with progress.task("Looking for sparse separable sources"):
        return np.array(_pruned(mixing, _candidates(mixing, rank), rank))


class _SparseMixing:
    def __init__(self, Y: Floats, k: int, sum_to_one: bool) -> None:
        self.Y, self._k, self._sum_to_one = Y, k, sum_to_one

    def fit(self, sources: list[int], index: Ints | slice) -> SparseResult:
        k = min(self._k, len(sources))
        return sparse_nnls(self.Y[:, sources], self.Y[:, index], k=k, sum_to_one=self._sum_to_one)


def _candidates(mixing: _SparseMixing, rank: int) -> list[int]:
    """The outer vertices, and then whichever column is fitted worst, until all are fitted."""
    taken: list[int] = snpa(mixing.Y, rank).tolist()
    bounds = mixing.fit(taken, slice(None)).squared_errors.copy()
    while len(taken) < _CANDIDATES_PER_SOURCE * rank + _CANDIDATES_PER_PAIR * rank**2:
        bounds[taken] = 0
        if len(taken) == _CANDIDATES_PER_SOURCE * rank:
            errors = np.delete(mixing.fit(taken, slice(None)).squared_errors, taken)
            if np.sum(errors <= _EXACT) < _NOISELESS_SHARE * len(errors):
                break
        if bounds.max() <= _EXACT:
            break
        taken.append(int(np.argmax(bounds)))
        refresh_largest(bounds, lambda index: mixing.fit(taken, index).squared_errors)
    return taken


def _pruned(mixing: _SparseMixing, taken: list[int], rank: int) -> list[int]:
    """Drops the candidate whose loss costs least, until `rank` remain. A mixture of others costs nothing.

    A loss seldom gets cheaper as others go, so only the cheapest is priced again.
    """
    start = mixing.fit(taken, slice(None))
    errors, uses = start.squared_errors.copy(), dict(zip(taken, start.H > 0, strict=True))
    queue = sorted((0.0, candidate) for candidate in taken)
    while len(uses) > rank:
        _, candidate = heapq.heappop(queue)
        users = np.flatnonzero(uses[candidate])
        others = [other for other in uses if other != candidate]
        without = mixing.fit(others, users)
        cost = float(np.sum(without.squared_errors - errors[users]))
        if cost > queue[0][0] + _EXACT:
            heapq.heappush(queue, (cost, candidate))
            continue
        del uses[candidate]
        errors[users] = without.squared_errors
        for other, abundances in zip(others, without.H, strict=True):
            uses[other][users] = abundances > 0
    return list(uses)
