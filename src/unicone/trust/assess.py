"""The public call: radii from disturbed fits, the rank from the singular values, and the grade from both."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import column_norms
from unicone._core.errors import InputError
from unicone._core.sampling import sample_indices
from unicone.factor import RankEstimate, checked_table, directions, estimate_rank
from unicone.noise import NoiseModel, estimate_noise, nnls
from unicone.trust import words
from unicone.trust.radius import spreads, telling_sample
from unicone.trust.result import Grade, Trust

#: A radius up to this many radians is small. The error is then typically under half of it.
SMALL_RADIUS = 0.08
# A direction that is lost in the noise is missing from every refit alike, so radii then grow by this factor.
_UNSEEN = 1.7
# The rank is judged on at most this many samples, and this many directions beyond it.
_SAMPLES, _FURTHER = 30_000, 15


def assess_trust(
    X: Any,
    W: Any,
    *,
    noise: Any = None,
    known: int = 0,
    names: Sequence[str] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Trust:
    """Says how far the data X determines the components W that were found in it.

    The default search is repeated on each half of a sample, and without the outermost samples. How far each
    component moves gives its radius. The radii assume that each component is nearly absent from some
    samples: no data can reveal how much of a component is in all of them.

    Parameters
    ----------
    X : array_like or sparse array of shape (m, n)
        The data. An entry that is NaN is missing.
    W : array_like of shape (m, r)
        The components, from any method and in any scale.
    noise : float, array_like, "counts" or NoiseModel, optional
        As in `find_endmembers`. By default it is estimated.
    known : int
        So many of the first components were given, and not found.
    names : sequence of str, optional
        What the sentence calls the components.
    seed : int
    n_jobs : int, optional
        The number of threads. The answer does not depend on it.

    Returns
    -------
    Trust

    Examples
    --------
    >>> from unicone import assess_trust, find_endmembers
    >>> from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances
    >>> X = add_noise(smooth_spectra(60, 3) @ sparse_abundances(3, 500, 2), 0.02)
    >>> print(assess_trust(X, find_endmembers(X, 3).W).grade)
    firm
    >>> print(assess_trust(X, find_endmembers(X, 4).W).grade)
    unsupported
    """
    X, _, model, _ = checked_table(X, 1, noise)
    W = checks.finite_matrix("W", W)
    rank, seed = W.shape[1], checks.integer("seed", seed)
    if len(W) != X.shape[0] or rank == 0:
        raise InputError(f"W must have {X.shape[0]} rows, as X has, and a column, not the shape {W.shape}")
    known = checks.integer("known", known, high=rank)
    names = [f"component {k + 1}" for k in range(rank)] if names is None else list(names)
    if len(names) != rank:
        raise InputError(f"`names` must have one name for each of the {rank} components, not {len(names)}")
    with threads.limit(n_jobs):
        model = estimate_noise(X, rank).on(X) if noise is None else model
        index = telling_sample(X, W, _SAMPLES, seed)
        sample, its_model = (X, model) if len(index) == X.shape[1] else (X[:, index], model.columns(index))
        estimate = estimate_rank(sample, noise=its_model, max_rank=rank + _FURTHER)
        spare = _spare(sample, W, its_model, estimate, known)
        can_refit = known < rank <= min(X.shape) and W.any(axis=0).all() and not (spare and estimate.exact)
        spread = spreads(sample, W, its_model, known, seed, X.shape[1]) if can_refit else None
    measured = spread is not None or known == rank
    spread = directions(np.abs(W) + ~W.any(axis=0)) * np.pi / 2 if spread is None else spread
    spread[:, :known] = 0
    spread *= _UNSEEN if spare else 1
    radius = np.minimum(column_norms(spread), np.pi / 2)
    weak = np.flatnonzero(radius > SMALL_RADIUS).tolist()
    # A known component that does not occur leaves no trace in the rank.
    supported = rank if known and not spare and estimate.rank < rank else estimate.rank
    if not (known or estimate.varies):
        grade, weak, sentence = Grade.UNSUPPORTED, list(range(rank)), words.NOTHING_VARIES
    elif spare:
        say = words.redundant if estimate.exact else words.unsupported
        grade, weak, sentence = Grade.UNSUPPORTED, spare, say([names[k] for k in spare], supported)
    elif 1 < rank >= min(X.shape):
        grade, sentence = Grade.LOOSE, words.NO_ROOM
    elif not measured:
        grade, sentence = Grade.LOOSE, words.TOO_FEW
    elif weak or supported != rank:
        grade, sentence = (
            Grade.LOOSE,
            words.loose([names[k] for k in weak], radius[weak].tolist(), rank, supported, estimate.fades),
        )
    else:
        grade, sentence = Grade.FIRM, words.firm(rank - known, radius.max(), bool(known))
    return Trust(grade, radius, sentence, tuple(weak), spread, supported)


def _spare(X: Matrix, W: Floats, noise: NoiseModel, estimate: RankEstimate, known: int) -> list[int]:
    """The components found that add least, as many as there are beyond those that stand above the noise."""
    rank = W.shape[1]
    if estimate.above_noise is None or estimate.above_noise >= rank:
        return []
    index, spectra = sample_indices(X.shape[1], 1000), directions(W)
    if estimate.exact:
        # Nonnegative factors can need more components than the rank, so each must be tried without.
        kept, allowed = list(range(rank)), 2 * nnls(spectra, X[:, index]).relative_error + 1e-7
        for k in reversed(range(known, rank)):
            others = [other for other in kept if other != k]
            if others and nnls(spectra[:, others], X[:, index]).relative_error < allowed:
                kept = others
        return sorted(set(range(rank)) - set(kept))
    H = np.nan_to_num(nnls(spectra, X[:, index], noise=noise.columns(index)).H)
    heights = np.linalg.inv(spectra.T @ spectra + 1e-12 * np.eye(rank)).diagonal() ** -0.5
    weakest = np.argsort(heights * column_norms(H.T), kind="stable")[: rank - estimate.above_noise]
    return sorted(int(k) for k in weakest if k >= known)
