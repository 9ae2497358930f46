"""The one entry for a blind search: any method, any noise, gaps and known components."""

from dataclasses import replace
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import column_norms
from unicone._core.errors import InputError
from unicone.factor import data
from unicone.factor.auto.choice import among_purest, by_default
from unicone.factor.auto.outliers import estimated_noise
from unicone.factor.found import Endmembers, at_natural_brightness, from_minvol, notes_on
from unicone.factor.metrics import divided, spectral_angles
from unicone.factor.minvol import Normalization
from unicone.factor.rank import estimate_rank
from unicone.factor.separable.nmf import SEPARABLE_METHODS, separable_nmf
from unicone.factor.volume import minvol_nmf
from unicone.factor.weighted import (
    as_peaks,
    checked_table,
    completed,
    varying_spectra,
    weighted_nmf,
    without_nearest,
)
from unicone.noise import NoiseKind, NoiseModel, checked_noise

METHODS = ("auto", "minvol", *SEPARABLE_METHODS)

_ASKED = "This method was asked for."
_IMPLIED = "A target error or a penalty implies minimum volume."
_WEIGHTED = "The components were fitted with each entry weighted by its own noise."
_BESIDE_KNOWN = "The known components are held fixed, and the others make the smallest cone that fits."
_PEAKS = (
    "In the order of the samples each component rises and falls once, so of the cones that fit equally well, "
    "the one with the most regular peaks was taken."
)


def find_endmembers(
    X: Any,
    rank: int | str,
    *,
    method: str = "auto",
    noise: Any = None,
    known: Any = None,
    target_error: float | None = None,
    penalty: float | None = None,
    sum_to_one: bool = False,
    k: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Endmembers:
    """Estimates the components W >= 0 of which the samples in X are nonnegative mixtures.

    The default suits the data. Where the materials vary, as in a measured scene, each component is the
    typical one among its nearly pure samples. Where all else is noise, the components are those that make
    the samples likeliest, and no sample need be pure. Counts and uncertainties weight each entry.

    Parameters
    ----------
    X : array_like or sparse array of shape (m, n)
        The data, one sample a column. An entry that is NaN is missing.
    rank : int or "auto"
        The number of components, the known ones included. "auto" takes it from `estimate_rank`.
    method : str
        "auto", "minvol", or a method of `separable_nmf`.
    noise : float, array_like, "counts" or NoiseModel, optional
        As in `nnls`. By default it is estimated.
    known : array_like of shape (m, j), optional
        Components that are held fixed. They are the first columns of W.
    target_error, penalty : float, optional
        As in `minvol_nmf`. Either one implies that method.
    sum_to_one : bool
        Whether the abundances of each sample are known to sum to one. The default finds that out by itself,
        unless it weights each entry.
    k : int, optional
        The most components in one sample, which "ssnmf" needs. The other methods do not use it.
    seed : int
        For samples and random starts.
    n_jobs : int, optional
        The number of threads. The default is every core.

    Returns
    -------
    Endmembers

    See Also
    --------
    assess_trust : How far the data determines the result.

    References
    ----------
    Minka, Expectation propagation for approximate Bayesian inference, UAI 2001.

    Examples
    --------
    >>> from unicone import compare_factors, find_endmembers
    >>> from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances
    >>> W, H = smooth_spectra(60, 4), sparse_abundances(4, 1000, 2)
    >>> found = find_endmembers(add_noise(W @ H[:, H.max(axis=0) < 0.8], 0.02), "auto")  # no pure sample
    >>> found.W.shape, found.method, compare_factors(found.W, W).mean_angle < 0.005
    ((60, 4), 'likelihood', True)
    """
    method, seed = checks.one_of("method", method, METHODS), checks.integer("seed", seed)
    penalized = target_error is not None or penalty is not None
    if penalized and method in SEPARABLE_METHODS:
        raise InputError(f"`target_error` and `penalty` apply to the method minvol, not to {method}")
    if isinstance(rank, str) and rank != "auto":
        raise InputError(f"`rank` must be a whole number or 'auto', not {rank!r}")
    with threads.limit(n_jobs):
        estimate = estimate_rank(X, noise=noise) if isinstance(rank, str) else None
        count = estimate.rank if estimate else rank
        beyond_rows = method in ("snpa", "ssnmf")
        X, _, on_these, has_gaps = checked_table(X, 1 if beyond_rows else count, noise)
        fixed = _checked_known(known, X.shape[0], method, penalized)
        count = max(estimate.rank, fixed.shape[1]) if estimate else checks.integer("rank", rank, low=1)
        if count < fixed.shape[1]:
            raise InputError(
                f"`rank` counts the {fixed.shape[1]} known components too, so it cannot be {count}"
            )
        model = estimated_noise(X, count) if noise is None else checked_noise(noise, X.shape, X)
        model = on_these if isinstance(noise, str) else model
        if method in SEPARABLE_METHODS:
            found = _separable(X, count, model, has_gaps, method, k, sum_to_one, seed)
        elif (method == "minvol" or penalized) and not fixed.size:
            # A target error or a penalty is for the plain error, unless the caller says otherwise.
            weights = noise if penalized or model.kind is NoiseKind.WHITE else model
            scaling = Normalization.SIMPLEX if sum_to_one else Normalization.ENDMEMBERS
            limits: dict[str, Any] = {"target_error": target_error, "penalty": penalty}
            fit = minvol_nmf(X, count, noise=weights, normalization=scaling, seed=seed, **limits)
            found = from_minvol(fit, _ASKED if method == "minvol" else _IMPLIED)
        else:
            found = default_search(X, count, model, known=fixed, sum_to_one=sum_to_one, seed=seed)
            if not (fixed.size or sum_to_one or found.from_pixels):
                found = _as_peaks(X, found, found.noise or model)
    sizes = column_norms(found.W)
    sizes[: fixed.shape[1]] = np.inf
    W = np.ascontiguousarray(found.W[:, np.argsort(-sizes, kind="stable")])
    return replace(found, W=W, rank_estimate=estimate, noise=found.noise or model, known=fixed.shape[1])


def default_search(
    X: Matrix,
    rank: int,
    noise: NoiseModel,
    *,
    known: Floats,
    sum_to_one: bool = False,
    seed: int = 0,
    hint: Floats | None = None,
) -> Endmembers:
    """The default method, with nothing checked. A `hint` is a W that is known to be good."""
    if noise.separable and not known.size:
        X = completed(X, rank, noise.on(X)) if data.has_gaps(X) else X
        return by_default(X, rank, noise, seed, hint)
    fixed, model = known.shape[1], noise.on(X)
    # Where materials vary by more than the noise, the smallest cone is far too wide.
    spectra = varying_spectra(X, rank, model) if fixed < rank else None
    if spectra is not None and (found := among_purest(spectra, rank, np.ones(len(known)), seed, hint)):
        W = np.hstack([known, without_nearest(found.W, known, rank)])
        if fixed:
            like = found.W[:, spectral_angles(known, found.W).argmin(axis=1)]
            W[:, fixed:] *= _scale_of(known, like)
        return replace(found, W=W)
    fit = weighted_nmf(X, rank, model, known=known, init=hint, sum_to_one=sum_to_one, seed=seed)
    W = fit.W if sum_to_one else at_natural_brightness(fit.W, np.nan_to_num(fit.H))
    if fixed and not sum_to_one:
        W = np.hstack([known, W[:, fixed:] * _scale_of(known, W[:, :fixed])])
    reason, notes = _BESIDE_KNOWN if fixed else _WEIGHTED, notes_on(fit.convergence, 0.0)
    refined = fit.noise if noise.gain else noise
    return Endmembers(W, "weighted", reason, convergence=fit.convergence, notes=notes, noise=refined)


def _scale_of(known: Floats, natural: Floats) -> float:
    """The factor from components at the data's brightness to the scale in which the known ones came."""
    return float(np.median(divided(column_norms(known), column_norms(natural)))) or 1.0


def _as_peaks(X: Matrix, found: Endmembers, noise: NoiseModel) -> Endmembers:
    W = as_peaks(X, found.W, noise)
    return found if W is None else Endmembers(W, "peaks", _PEAKS, notes=found.notes, noise=found.noise)


def _checked_known(known: Any, m: int, method: str, penalized: bool) -> Floats:
    if known is None:
        return np.empty((m, 0))
    if penalized or method in SEPARABLE_METHODS:
        raise InputError("known components need the default method, with no `target_error` or `penalty`")
    W = checks.finite_matrix("known", np.reshape(known, (-1, 1)) if np.ndim(known) == 1 else known)
    if len(W) != m or not (W > 0).any(axis=0).all():
        raise InputError(f"`known` must have {m} rows, as X has, and a positive entry in each column")
    return W


def _separable(
    X: Matrix,
    rank: int,
    noise: NoiseModel,
    has_gaps: bool,
    method: str,
    k: int | None,
    to_one: bool,
    seed: int,
) -> Endmembers:
    X = completed(X, min(rank, *X.shape), noise.on(X)) if has_gaps else X
    fit = separable_nmf(
        X, rank, method=method, k=k if method == "ssnmf" else None, sum_to_one=to_one, seed=seed
    )
    return Endmembers(fit.W, method, _ASKED, from_pixels=fit.indices is not None and not has_gaps)
