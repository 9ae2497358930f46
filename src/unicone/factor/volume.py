"""`minvol_nmf`: its checks, and the engine that its noise calls for."""

from dataclasses import replace
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import column_norms, dense_columns, length
from unicone._core.errors import InputError
from unicone.factor.minvol import (
    LARGEST_PENALTY,
    Cone,
    MinVolResult,
    Normalization,
    VolumeOptions,
    smallest_cone,
)
from unicone.factor.weighted import checked_table, completed, weighted_cone
from unicone.noise import NoiseModel, nnls


def minvol_nmf(
    X: Any,
    rank: int,
    *,
    noise: Any = None,
    target_error: float | None = None,
    penalty: float | None = None,
    offset: float | None = None,
    normalization: Normalization | str = Normalization.ENDMEMBERS,
    init: Any = None,
    restarts: int = 0,
    max_iter: int = 500,
    seed: int = 0,
    n_jobs: int | None = None,
) -> MinVolResult:
    """Minimizes `|X - WH|^2 / |X|^2 + penalty * logdet(W'W + offset I)` over nonnegative W and H.

    Use it when no column of X need be pure. By default the penalty and the offset follow the noise, so that
    exact data whose H is sufficiently scattered gives back its true factors. Nothing depends on X's units.

    Parameters
    ----------
    X : array_like or sparse, m x n
        One sample a column. Negative entries are accepted, and sparse X stays sparse. An entry that is NaN
        or masked has no weight.
    rank : int
    noise : float, array_like, "counts" or NoiseModel, optional
        Standard deviations: one for all, one for each band, or one for each entry. Both norms are then
        weighted. "counts" fits the Poisson likelihood, or the negative binomial if X is overdispersed.
    target_error : float, optional
        Chooses the penalty so that `|X - WH| / |X|` ends at or just under this fraction. It does not go
        with counts or a deviation for each entry, which say themselves how close the fit should be.
    penalty : float, optional
        A fixed penalty, in place of `target_error`.
    offset : float, optional
        With `target_error` or `penalty` it defaults to 0.1, which reproduces Gillis and Luce's Table 3.
        Otherwise it is the variance of the noise.
    normalization : {"endmembers", "abundances", "simplex"}
        `W'e = e`, `He = e` or `H'e = e`.
    init : array_like, m x rank, optional
        A W to start from, in place of the columns that SNPA chooses. Only "simplex" heeds its scale.
    restarts : int
        Further runs from random starts. The run with the lowest objective is returned.
    max_iter : int
        The most iterations of a run.
    seed : int
        Seeds the restarts.
    n_jobs : int, optional
        The number of threads. The answer does not depend on it.

    Returns
    -------
    MinVolResult
        `convergence.status` says whether the run converged, and whether a target was within reach.

    References
    ----------
    Gillis and Luce, Checking the Sufficiently Scattered Condition using a Global Non-Convex Optimization
    Software, section 5.2.

    Examples
    --------
    >>> import numpy as np, unicone
    >>> from unicone.synthetic import smooth_spectra, sparse_abundances
    >>> W, H = smooth_spectra(40, 3), sparse_abundances(3, 300, 2)
    >>> X = W @ H
    >>> X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    >>> found = unicone.minvol_nmf(X, 3)
    >>> unicone.compare_factors(found.W, W).mean_angle < 1e-6
    True
    """
    X, rank, model, has_gaps = checked_table(X, rank, noise)
    if target_error is not None and penalty is not None:
        raise InputError("give target_error or penalty, not both: the target chooses the penalty")
    if target_error is not None and checks.number("target_error", target_error) >= 1:
        raise InputError(f"target_error must be a fraction under 1, such as 0.05 for 5%, not {target_error}")
    options = VolumeOptions(
        None if target_error is None else float(target_error),
        None if penalty is None else checks.number("penalty", penalty, high=LARGEST_PENALTY),
        None if offset is None else checks.number("offset", offset, high=1e6),
        Normalization(checks.one_of("normalization", normalization, Normalization)),
        None if init is None else _checked_init(init, X.shape[0], rank),
        checks.integer("restarts", restarts),
        checks.integer("max_iter", max_iter),
        checks.integer("seed", seed),
    )
    sum_to_one = options.normalization is Normalization.SIMPLEX
    with threads.limit(n_jobs):
        # Scaling the samples would undo their sums.
        if model.separable and not (sum_to_one and model.samples is not None):
            cone = _by_scaling(X, rank, model, has_gaps, options)
        elif target_error is None:
            cone, _, model = weighted_cone(X, rank, model, options)
        else:
            raise InputError(
                "`target_error` does not go with this `noise`, which sets the fit: pass `penalty`"
            )
        W = cone.W / cone.W.sum(axis=0) if options.normalization is Normalization.ENDMEMBERS else cone.W
        used = None if noise is None else model
        solved = nnls(W, X, noise=used, sum_to_one=sum_to_one)
    H = solved.H
    if options.normalization is Normalization.ABUNDANCES:
        sums = np.nansum(H, axis=1)
        sums[sums == 0] = 1.0
        W, H = W * sums, H / sums[:, None]
    objective = cone.penalty, cone.offset, cone.convergence
    return MinVolResult(
        W, H, solved.relative_error, options.normalization, *objective, solved.chi_square, used
    )


def _by_scaling(X: Matrix, rank: int, noise: NoiseModel, has_gaps: bool, options: VolumeOptions) -> Cone:
    """Scaling the bands and the samples makes such noise white, and a weighted fit fills the gaps."""
    bands, samples = noise.scales(*X.shape)
    bands = bands[:, None] / noise.deviation
    if has_gaps:
        X = dense_columns(X)
        known, filled = ~np.isnan(X), completed(X, rank, noise) / bands / samples
        # What fills a sample with fewer entries than components is a guess, which could lie outside the cone.
        enough = known.sum(axis=0) >= rank
        X, known = (filled[:, enough], known[:, enough]) if enough.sum() >= rank else (filled, known)
        if options.target_error is not None:
            share = length(column_norms(X * known)) / length(column_norms(X))
            options = replace(options, target_error=options.target_error * share)
    elif noise.bands is not None or noise.samples is not None:
        X = (
            X / bands
            if noise.samples is None
            else X / samples
            if noise.bands is None
            else X / bands / samples
        )
        X = checks.matrix("X", X)
    cone = smallest_cone(
        X, rank, options if options.init is None else replace(options, init=options.init / bands)
    )
    return replace(cone, W=cone.W * bands)


def _checked_init(init: Any, m: int, rank: int) -> Floats:
    W = checks.finite_matrix("init", init)
    if W.shape != (m, rank):
        raise InputError(f"init must be a {m} x {rank} matrix, not {W.shape[0]} x {W.shape[1]}")
    empty = np.flatnonzero(W.max(axis=0) <= 0)
    if len(empty):
        raise InputError(f"init has no positive entry in column {empty[0]} (counting from 0)")
    return np.maximum(W, 0)
