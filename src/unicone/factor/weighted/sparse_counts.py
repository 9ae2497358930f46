"""Poisson counts that are mostly zero, as words in documents are, by passes over the nonzeros alone."""

from itertools import pairwise

import numpy as np

from unicone._core import checks, progress, threads
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import combine
from unicone._core.compiled.lanes import LANES, aligned_zeros
from unicone.factor.compress import compress
from unicone.factor.metrics import directions, divided
from unicone.factor.weighted.multiply import FLOORS, RECIPROCALS, SUMS, multiply
from unicone.factor.weighted.starts import without_nearest
from unicone.noise import NoiseModel

# A dense step costs several times less for each entry, and is better, so it is kept while it is quick.
_MOST_FILLED, _FEWEST_ENTRIES = 0.1, 1 << 20
_PIECE = 1 << 15
# A multiplicative update cannot revive a zero, so entries are held above a floor, which sinks at this pace.
_FIRST_FLOOR, _LOW_FLOOR, _LAST_FLOOR, _SINKING = 0.2, 1e-3, 1e-9, 0.8
_CALM, _ROUND = 1e-4, 8
_ROTATIONS = 40
# The start has a spare component for each so many, and they compete for so many steps.
_FOR_EACH_SPARE, _TRIAL_STEPS = 3, 16


def suits_sparse_counts(X: Matrix, noise: NoiseModel) -> bool:
    """Whether X is large, complete, mostly zero and Poisson, however it is stored."""
    entries, size = X.data if checks.is_sparse(X) else X, X.shape[0] * X.shape[1]
    if not noise.gain or noise.dispersion or size < _FEWEST_ENTRIES:
        return False
    return np.count_nonzero(entries) < _MOST_FILLED * size and not np.isnan(entries).any()


class _Side:
    """One factor, with a row for each column of X. `sums` are those of its components."""

    def __init__(self, X: Matrix, first: Floats, fixed: int) -> None:
        self._starts, self._indices = X.indptr.astype(np.intp), X.indices.astype(np.intp)
        self._counts, self._ratios, self._fixed = X.data, np.empty(X.nnz), fixed
        self._padded = aligned_zeros(len(first), -(-first.shape[1] // LANES) * LANES)
        self.values, self.sums = self._padded[:, : first.shape[1]], first.sum(axis=0)
        self.values[:] = first
        cuts = np.unique([0, *np.searchsorted(X.indptr, np.arange(0, X.nnz, _PIECE)), len(first)])
        self._pieces = [slice(start, stop) for start, stop in pairwise(cuts)]

    def update(self, other: "_Side", floors: Floats, bold: bool) -> None:
        rank, by_component = len(self.sums), np.zeros((3, self._padded.shape[1]))
        by_component[RECIPROCALS, self._fixed : rank] = 1 / other.sums[self._fixed :]
        by_component[FLOORS, :rank] = floors

        def of_piece(piece: slice) -> Floats:
            entries, own = (self._starts[piece.start :], self._indices, self._counts), by_component.copy()
            multiply(*entries, other._padded, self._padded[piece], bold, own, self._ratios)
            return own[SUMS, :rank]

        self._expected = float(self.sums @ other.sums)
        self.sums = np.sum(threads.run(of_piece, self._pieces), axis=0)

    def deviance(self) -> float:
        """As it was before the last update."""
        return 2 * float(self._counts @ np.log(self._ratios) + self._expected - self._counts.sum())


def factor_sparse_counts(
    X: Matrix, gain: float, rank: int, known: Floats, init: Floats | None, max_iter: int
) -> tuple[Floats, Floats, Floats, bool]:
    """W, H, a history as the dense descent keeps one, and whether that came to rest."""
    from scipy.sparse import csc_array

    X = csc_array(X).astype(np.float64) / gain
    X.eliminate_zeros()
    W = _start(X, rank, known) if init is None else init
    W, H, deviances, converged = _descend(X, W, known.shape[1], init is None, max_iter)
    return W, H * gain, np.outer(deviances, [1 / X.sum(), 0, 0]), converged


def _start(X: Matrix, rank: int, known: Floats) -> Floats:
    """The components that tell the most about their samples, after a short fit of more than are wanted."""
    fixed = known.shape[1]
    more = max(min(rank + (rank - fixed - 2) // _FOR_EACH_SPARE, *X.shape), rank)
    W = np.hstack([known, _topics(X, more, known)])
    if more == rank:
        return W
    W, H, _, _ = _descend(X, W, fixed, True, _TRIAL_STEPS)
    shares = X.sum(axis=1)[:, None] / X.sum()
    gains = H.sum(axis=1) * (W * np.log(divided(W, shares) + 1e-300)).sum(axis=0)
    return np.delete(W, fixed + np.argsort(gains[fixed:])[: more - rank], axis=1)


def _descend(
    X: Matrix, W: Floats, fixed: int, cold: bool, max_iter: int
) -> tuple[Floats, Floats, list[float], bool]:
    rank, total = W.shape[1], X.sum()
    # A band that no start reaches would have a count but no mean.
    W = np.maximum(divided(W, W.sum(axis=0)), _LAST_FLOOR / total * X.sum(axis=1)[:, None])
    bands, samples = _Side(X.T.tocsc(), W, fixed), _Side(X, np.outer(X.sum(axis=0), np.ones(rank) / rank), 0)
    floor, converged = _FIRST_FLOOR if cold else _LOW_FLOOR, fixed == rank
    for _ in range(1 if cold and not converged else _ROUND):
        samples.update(bands, floor / rank / bands.sums, False)
    deviances = [samples.deviance()]
    with progress.task("Fitting the counts") as advance:
        while not converged and len(deviances) <= max_iter:
            bold = len(deviances) > 2
            samples.update(bands, floor / rank / bands.sums, bold)
            bands.update(samples, floor / total * bands.sums, bold)
            deviances.append(bands.deviance())
            floor, recent = max(floor * _SINKING, _LAST_FLOOR), deviances[-1 - _ROUND :]
            converged = floor < _LOW_FLOOR and len(recent) > _ROUND and recent[0] <= (1 + _CALM) * recent[-1]
            advance(1)
    return bands.values / bands.sums, (samples.values * bands.sums).T, deviances, converged


def _topics(X: Matrix, rank: int, known: Floats) -> Floats:
    """The profiles of groups of samples, found by rotating the singular vectors until they are sparse."""
    totals = X.sum(axis=1)
    scaled = (X / np.sqrt(totals + totals.mean())[:, None]).tocsc()
    vectors = directions(compress(scaled, rank).coordinates.T)
    loadings = vectors
    for _ in range(_ROTATIONS):
        left, _, right = np.linalg.svd(vectors.T @ (loadings * np.abs(loadings)))
        loadings = vectors @ (left @ right)
    members = np.square(np.maximum(loadings * np.sign((loadings**3).sum(axis=0)), 0))
    W = combine(X, divided(members.T, X.sum(axis=0)))
    return without_nearest(divided(W, W.sum(axis=0)) + 0.5 * totals[:, None] / totals.sum(), known, rank)
