"""How many components the data supports."""

from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Ints, Matrix
from unicone._core.columns import dense_columns, unit_of
from unicone._core.records import record
from unicone._core.sampling import sample_indices
from unicone.factor.auto.outliers import estimated_noise
from unicone.factor.metrics import directions
from unicone.factor.rank.floor import CLIFF, Floor, noise_floor
from unicone.factor.rank.variation import mixing_directions
from unicone.factor.weighted import checked_table

_DEFAULT_MAX_RANK, _ENTRIES = 50, 1 << 18
# Where the singular values fade, a component must carry this share of the variation that the first leaves.
_SHARE_OF_VARIATION = 0.01
_FADES = "the components fade with no clear end, and "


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
        The singular values, as shares of the norm of X. Uneven noise is first evened out, for these and
        for `errors`.
    threshold : float
        Components stronger than this count, up to `max_rank`.
    above_noise : int or None
        How many directions, of mixing or of variation, stand above the noise. None if no floor shows.
    exact : bool
        Whether that many fit the data to rounding error.
    varies : bool
        False if the samples are all the same but for noise.
    fades : bool
        Whether the components fade with no clear end, so that `rank` is only a guide.
    """

    rank: int
    reason: str
    ranks: Ints
    errors: Floats
    strengths: Floats
    threshold: float
    above_noise: int | None = None
    exact: bool = False
    varies: bool = True
    fades: bool = False


def estimate_rank(
    X: Any, *, noise: Any = None, max_rank: int | None = None, n_jobs: int | None = None
) -> RankEstimate:
    """Counts the components of X that stand clear of noise and of natural variation.

    Where the singular values drop to a floor of noise, the rank is the number above it, less any that only
    describe how the materials vary. In measured scenes they fade steadily instead, and a component counts if
    it carries at least 1% of the variation that the first one leaves.

    Parameters
    ----------
    X : array_like or sparse array of shape (m, n)
        The data. An entry that is NaN is missing.
    noise : float, array_like, "counts" or NoiseModel, optional
        As in `nnls`. By default it is estimated. Only its pattern counts: its level is read from the data.
    max_rank : int, optional
        The highest rank to consider, 50 by default.
    n_jobs : int, optional
        The number of threads. The default is every core.

    Returns
    -------
    RankEstimate

    References
    ----------
    Landa, Zhang and Kluger, Biwhitening reveals the rank of a count matrix, SIAM J. Math. Data Sci., 2022.

    Examples
    --------
    >>> from unicone import estimate_rank
    >>> from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances
    >>> estimate_rank(add_noise(smooth_spectra(60, 5) @ sparse_abundances(5, 500, 2), 0.02)).reason
    'Rank 5: that many components stand above a flat floor of noise.'
    """
    X, _, model, _ = checked_table(X, 1, noise)
    most = _DEFAULT_MAX_RANK if max_rank is None else checks.integer("max_rank", max_rank, low=1)
    most = min(most, *X.shape)
    with threads.limit(n_jobs):
        if noise is None or isinstance(noise, str):
            estimated = estimated_noise(X)
            model = estimated if noise is None or estimated.gain else model
        floor = noise_floor(X, model, most)
        shares = floor.compressed.energies / floor.compressed.total
        strengths = np.sqrt(shares)
        count, threshold, reason = _decided(floor, strengths)
    rank = int(np.clip(count, 1, most))
    shown = min(len(shares), max(2 * rank, rank + 10))
    errors = np.sqrt(np.maximum(1 - np.cumsum(shares[:shown]), 0))
    ranks = np.arange(1, shown + 1)
    evidence = ranks, errors, strengths[:shown], threshold, floor.above, floor.exact
    return RankEstimate(
        rank,
        f"Rank {rank}: {reason}.",
        *evidence,
        _varies(X, floor),
        floor.above is None and rank != floor.cliff,
    )


def _varies(X: Matrix, floor: Floor) -> bool:
    """Whether a second direction shows, or else the brightness scatters more than noise would make it."""
    if floor.above != 1 or floor.exact:
        return floor.above != 0
    # Evening the noise can hide the brightness, so X itself is used.
    Y = np.nan_to_num(dense_columns(X, sample_indices(X.shape[1], max(_ENTRIES // X.shape[0], 8)))) / unit_of(
        X
    )
    mean = directions(Y.mean(axis=1, keepdims=True))
    brightness = (mean.T @ Y)[0]
    noise = np.square(mean[:, 0]) @ np.square(Y - mean * brightness).mean(axis=1)
    return bool(brightness.var() > CLIFF * noise)


def _decided(floor: Floor, strengths: Floats) -> tuple[int, float, str]:
    """The rank, the threshold and the reason, by the first rule that applies."""
    if floor.exact:
        return floor.above or 1, floor.edge or 0.0, "that many components fit the data exactly"
    drops = strengths[:-1] / np.maximum(strengths[1:], 1e-300)
    share = float(np.sqrt(_SHARE_OF_VARIATION * max(1 - strengths[0] ** 2, 0)))
    major = max(1, int(np.sum(strengths > share)))

    def after(rank: int, reason: str) -> tuple[int, float, str]:
        return rank, float(np.sqrt(strengths[rank - 1] * strengths[rank])), reason

    Y, above = floor.compressed.coordinates, floor.above
    ends = above is not None and (above == 0 or above == floor.cliff)
    noise = 0.0 if above is None else floor.compressed.energies[above:].sum() / (floor.m - above)
    if not ends and (mixing := mixing_directions(Y[:above], noise)):
        return after(mixing, "the weaker components only describe how that many materials vary")
    if above is not None and (above <= 2 * major + 2 or drops[above - 1] ** 2 > CLIFF):
        return above, floor.edge or 0.0, "that many components stand above a flat floor of noise"
    if floor.cliff >= major:
        return after(floor.cliff, f"the next component is {drops[floor.cliff - 1]:.3g} times weaker")
    if np.sum(strengths[: len(Y)] ** 2) < 0.5 and len(Y) > 3:
        # In text, even the leading components are a small part of the whole.
        rest = strengths[1 : len(Y)]
        return after(
            int(np.argmax(np.linspace(rest[0], rest[-1], len(rest)) - rest)) + 1, _FADES + "slow down there"
        )
    return major, share, _FADES + "carry under 1% of the variation each from there"
