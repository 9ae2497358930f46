"""Intervals on the entries of W, from refits to samples drawn with replacement."""

from dataclasses import replace
from typing import Any

import numpy as np

from unicone._core import checks, progress, threads
from unicone._core.arrays import Bools, Floats
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.factor.metrics import compare_factors, divided
from unicone.factor.minvol import Normalization, VolumeOptions
from unicone.factor.weighted.nmf import checked_table, weighted_cone
from unicone.noise import estimate_noise, nnls, noise_from_residuals

# The right weight of the volume is known only to about this factor, so the resamples span that range.
_PENALTY_DOUBT = 4.0


@record
class ProfileIntervals:
    """The result of `bootstrap_profiles`.

    Attributes
    ----------
    low, high : ndarray of shape (m, r)
        The ends of an interval for each entry of W, in the scale of W.
    kept : ndarray of shape (r,)
        The share of the resamples in which each component kept its place. In the others it came out nearer to
        another one, and was matched with that.
    profiles : ndarray of shape (resamples, m, r)
        W as each resample moved it, for intervals on anything that is computed from it.
    """

    low: Floats
    high: Floats
    kept: Floats
    profiles: Floats


def bootstrap_profiles(
    X: Any,
    W: Any,
    *,
    noise: Any = None,
    known: int = 0,
    sum_to_one: bool = False,
    resamples: int = 100,
    level: float = 0.9,
    block: int = 1,
    seed: int = 0,
    n_jobs: int | None = None,
) -> ProfileIntervals:
    """Shows how far each entry of W would move with other samples of the same kind.

    Each resample is fitted from W, under another weight on the volume. The intervals assume that each
    component is nearly absent somewhere. If not, many W fit equally well, and `ambiguity` gives their range.

    Parameters
    ----------
    X : array_like or sparse array of shape (m, n)
        The data. An entry that is NaN has no weight.
    W : array_like of shape (m, r)
        The components found in X, in any scale.
    noise : float, array_like, "counts" or NoiseModel, optional
        As in `minvol_nmf`. By default it is estimated.
    known : int
        So many of the first components are held fixed.
    sum_to_one : bool
        Whether the abundances of each sample sum to one.
    resamples : int
    level : float
        The share of the resamples that each interval holds.
    block : int
        Samples are drawn in runs of this many. For a time series, make it longer than the series' memory.
    seed : int
    n_jobs : int, optional
        The number of threads. The answer does not depend on it.

    Returns
    -------
    ProfileIntervals

    References
    ----------
    Efron and Tibshirani, An Introduction to the Bootstrap, 1993.

    Examples
    --------
    >>> import numpy as np
    >>> from unicone.factor import bootstrap_profiles, minvol_nmf
    >>> from unicone.synthetic import smooth_spectra, sparse_abundances
    >>> X = np.random.default_rng(0).poisson(500 * smooth_spectra(20, 3) @ sparse_abundances(3, 200, 2))
    >>> W = minvol_nmf(X, 3, noise="counts").W
    >>> intervals = bootstrap_profiles(X, W, noise="counts", resamples=20)
    >>> bool(np.all((intervals.low <= W) & (W <= intervals.high))), intervals.kept
    (True, array([1., 1., 1.]))
    """
    W = checks.finite_matrix("W", W)
    checks.require_nonnegative("W", W)
    X, rank, model, _ = checked_table(X, W.shape[1], noise)
    if len(W) != X.shape[0] or not W.any(axis=0).all():
        raise InputError(f"W must have {X.shape[0]} rows, as X has, and no column of zeros")
    n, fixed = X.shape[1], W[:, : checks.integer("known", known, high=rank)]
    resamples, level = checks.integer("resamples", resamples, low=2), checks.number("level", level, high=1)
    block, rng = (
        checks.integer("block", block, low=1, high=n),
        np.random.default_rng(checks.integer("seed", seed)),
    )
    options = VolumeOptions(
        normalization=Normalization.SIMPLEX if sum_to_one else Normalization.ENDMEMBERS, init=W
    )
    with threads.limit(n_jobs), progress.task("Resampling", resamples) as advance:
        model = estimate_noise(X, rank).on(X) if noise is None else model
        if isinstance(noise, str):
            model = noise_from_residuals(X, W, nnls(W, X, noise=model).H, like=model)
        # Moves are measured from the engine's own answer, since another method may have found W.
        base = weighted_cone(X, rank, model, options, fixed)[0]
        options = replace(options, init=base.W, offset=base.offset)
        sizes = base.W.mean(axis=1, keepdims=True)

        firsts = rng.integers(n, size=(resamples, -(-n // block)))
        penalties = base.penalty * _PENALTY_DOUBT ** np.linspace(-1, 1, resamples)

        def refit(index: int) -> tuple[Floats, Bools]:
            own = replace(options, penalty=penalties[index])
            which = (firsts[index, :, None] + np.arange(block)).ravel()[:n] % n
            found = weighted_cone(X[:, which], rank, model.columns(which), own, fixed)[0].W
            order = compare_factors(divided(found, sizes), divided(base.W, sizes)).order
            advance(1)
            return found[:, order], order == np.arange(rank)

        found, kept = zip(*threads.run(refit, range(resamples)), strict=True)
    profiles = np.maximum(W + (np.array(found) - base.W) * (W.sum(axis=0) / base.W.sum(axis=0)), 0)
    low, high = np.quantile(profiles, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")
    return ProfileIntervals(np.minimum(low, W), np.maximum(high, W), np.mean(kept, axis=0), profiles)
