"""How many components the data supports, from its singular values."""

from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Ints, Matrix
from unicone._core.columns import combine, dense_columns
from unicone._core.records import record
from unicone.factor import data
from unicone.factor.auto.choice import lone_columns
from unicone.factor.compress import Compressed, compress
from unicone.noise import directions_above_noise, estimate_noise, white_edge

_DEFAULT_MAX_RANK = 50
# Singular values that come from a Gram matrix are rounding below this share of the largest.
_ROUNDING = 2e-7
_CLIFF = 3.0
_SHARE_OF_VARIATION = 0.01


@record
class RankEstimate:
    """The result of `estimate_rank`, with the evidence for a plot against `ranks`.

    Attributes
    ----------
    rank : int
    reason : str
        One sentence on the rule that decided.
    ranks : ndarray
        1, 2, ..., some way past `rank`.
    errors : ndarray
        The least relative error that any factorization of each rank can have.
    strengths : ndarray
        The singular values, as shares of the norm of X. Where the noise decided, the rows of X were first
        scaled to equal noise.
    threshold : float
        Components stronger than this count, up to `max_rank`.
    """

    rank: int
    reason: str
    ranks: Ints
    errors: Floats
    strengths: Floats
    threshold: float


def estimate_rank(X: Any, *, max_rank: int | None = None, n_jobs: int | None = None) -> RankEstimate:
    """Counts the components of X that stand clear of noise and of natural variation.

    Where the singular values drop to a floor, the rank is the number above it. In measured scenes they
    decay steadily instead, since every material varies. A component then counts if it carries at least 1%
    of the variation that the first one leaves.

    Parameters
    ----------
    X : array_like or sparse matrix, (m, n)
        Finite data.
    max_rank : int, optional
        The highest rank to consider, 50 by default.
    n_jobs : int, optional
        The number of threads. The default is every core.

    Returns
    -------
    RankEstimate
    """
    X, _ = data.checked(X, 1)
    most = _DEFAULT_MAX_RANK if max_rank is None else checks.integer("max_rank", max_rank, low=1)
    most = min(most, *X.shape)
    with threads.limit(n_jobs):
        compressed = compress(X, most + 1)
        estimate = _estimate(X, compressed, most)
        # A direction that one column makes up is an outlier's, unless the fit is exact.
        lone = lone_columns(compressed.coordinates[: estimate.rank], compressed.total)
        if lone.any() and estimate.threshold > _ROUNDING and compressed.coordinates[:, ~lone].any():
            others = X[:, ~lone]
            return _estimate(others, compress(others, most + 1), most)
    return estimate


def _estimate(X: Matrix, compressed: Compressed, most: int) -> RankEstimate:
    shares = compressed.energies / compressed.total
    strengths, threshold, reason = _evidence(X, shares, compressed.unit, most)
    rank = int(np.clip(np.sum(strengths > threshold), 1, most))
    shown = min(len(strengths), len(shares), max(2 * rank, rank + 10))
    errors = np.sqrt(np.maximum(1 - np.cumsum(shares[:shown]), 0))
    sentence = f"Rank {rank}: {reason}."
    return RankEstimate(rank, sentence, np.arange(1, shown + 1), errors, strengths[:shown], threshold)


def _evidence(X: Matrix, shares: Floats, unit: float, most: int) -> tuple[Floats, float, str]:
    """The strengths, the threshold and the reason, by the first rule that applies."""
    strengths = np.sqrt(shares)
    exact = int(np.sum(strengths > _ROUNDING))
    # Only an empty row vanishes under a random combination of the columns.
    rows = np.flatnonzero(combine(X, np.random.default_rng(0).random((1, X.shape[1])), unit))
    drops = strengths[:-1] / np.maximum(strengths[1:], _ROUNDING / 100)
    # Empty or repeated rows also end the spectrum, but only after the noise.
    if exact <= min(most, len(drops), len(rows) - 1) and drops[exact - 1] > 100:
        return strengths, _ROUNDING, "that many components fit the data exactly"
    m, n = len(rows), X.shape[1]
    noise = estimate_noise(X).on(X)
    if noise.separable and not noise.misfit:
        even = compress(dense_columns(X) / np.outer(*noise.scales(*X.shape)), most + 1)
        values = even.energies / even.total
        if (rank := directions_above_noise(values, 1.0, m, n)) is not None:
            edge = float(white_edge(1 - values[:rank].sum(), m, n, rank))
            return np.sqrt(values), edge, "that many components stand above a flat floor of noise"
    threshold = float(np.sqrt(_SHARE_OF_VARIATION * max(1 - shares[0], 0)))
    least = max(1, int(np.sum(strengths > threshold)))
    cliffs = [k for k in range(least, min(most, exact - 1) + 1) if drops[k - 1] >= _CLIFF]
    if cliffs:
        k = cliffs[-1]
        middle = float(np.sqrt(strengths[k - 1] * strengths[k]))
        return strengths, middle, f"the next component is {drops[k - 1]:.3g} times weaker"
    return (
        strengths,
        threshold,
        "the components fade with no clear end, and that many carry at least 1% of the variation each",
    )
