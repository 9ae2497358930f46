"""Blind endmembers by any method, at natural brightness, with a default that the data chooses."""

from dataclasses import replace
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Bools, Floats, Matrix
from unicone._core.columns import column_norms, combine, squared_norms
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.factor import data
from unicone.factor.auto.choice import Signal, find_outliers
from unicone.factor.auto.exact import polished
from unicone.factor.auto.mean_shift import draw_sample
from unicone.factor.auto.purest import purest_columns
from unicone.factor.auto.sharpen import HIGHEST_RANK, TIE, affordable_columns, sharpen
from unicone.factor.compress import Compressed, compress
from unicone.factor.metrics import divided
from unicone.factor.minvol import Convergence, MinVolResult, MinVolStatus, Normalization
from unicone.factor.rank import RankEstimate, estimate_rank
from unicone.factor.refit import best_spectra
from unicone.factor.separable.extremes import spa
from unicone.factor.separable.nmf import SEPARABLE_METHODS, separable_nmf
from unicone.factor.volume import minvol_nmf
from unicone.leastsq import nnls

METHODS = ("auto", "minvol", *SEPARABLE_METHODS)

# Directions kept beyond the rank. The variation of materials and the level of noise show in them.
_SPARE_DIMENSIONS = 10
# Where abundances cannot be made to sum to one, each component still reaches this much somewhere.
_LEAST_PEAK = 0.25
_ASKED = "This method was asked for."
_MANY_PURE = (
    "The purest pixels account for the others, up to noise and natural variation, "
    "so each endmember is the typical spectrum of its purest pixels."
)
_FEW_PURE = (
    "The data is nearly free of noise and its most extreme pixels enclose it, so they are the endmembers."
)
_NONE_PURE = (
    "The data reaches farther outside the cone of its purest pixels than noise explains, "
    "so the endmembers come from minimum volume."
)
_PURE_FIT_BEST = "The purest pixels lead to a closer and sparser fit than minimum volume does."
_SHARPENED = " They were then refitted without the abundances that noise explains."


@record
class Endmembers:
    """The result of `find_endmembers`.

    Attributes
    ----------
    W : ndarray
        Nonnegative, in the units of X and as bright as a typical pure column. The brightest comes first.
    method : str
        The method used. "auto" becomes "purest", "spa" or "minvol".
    reason : str
        One sentence on why.
    from_pixels : bool
        Whether each column of W is a single column of X.
    convergence : Convergence or None
        The course of a minimum-volume run.
    normalization : Normalization or None
        The scaling in which that run measured volume.
    notes : tuple of str
        Anything else that the user should know.
    rank_estimate : RankEstimate or None
        The evidence for `rank="auto"`.
    """

    W: Floats
    method: str
    reason: str
    from_pixels: bool = False
    convergence: Convergence | None = None
    normalization: Normalization | None = None
    notes: tuple[str, ...] = ()
    rank_estimate: RankEstimate | None = None


def find_endmembers(
    X: Any,
    rank: int | str,
    *,
    method: str = "auto",
    target_error: float | None = None,
    penalty: float | None = None,
    sum_to_one: bool = False,
    k: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Endmembers:
    """Estimates the spectra W >= 0 of which the columns of X are nonnegative mixtures.

    By default each spectrum is the typical one among the nearly pure columns of its material. If the data
    reaches well outside the cone of those, it has no such columns, and minimum volume is used instead.

    Parameters
    ----------
    X : array_like or sparse matrix, (m, n)
        Finite data, one sample a column.
    rank : int or "auto"
        The number of spectra. "auto" takes it from `estimate_rank`.
    method : str
        "auto", "minvol", or a method of `separable_nmf`.
    target_error, penalty : float, optional
        As in `minvol_nmf`. Either one implies that method.
    sum_to_one : bool
        Whether the abundances of each column are known to sum to one. The default method does not rely on it.
    k : int, optional
        The most sources in one column, which "ssnmf" needs. The other methods do not use it.
    seed : int
        For samples and random starts.
    n_jobs : int, optional
        The number of threads. The default is every core.

    Returns
    -------
    Endmembers
    """
    method = checks.one_of("method", method, METHODS)
    seed = checks.integer("seed", seed)
    weighted = target_error is not None or penalty is not None
    if weighted and method in SEPARABLE_METHODS:
        raise InputError(f"a target error or a penalty applies to method minvol, not to {method}")
    with threads.limit(n_jobs):
        estimate = None
        if isinstance(rank, str):
            if rank != "auto":
                raise InputError(f"rank must be a whole number or 'auto', not {rank!r}")
            estimate = estimate_rank(X)
            rank = estimate.rank
        if method in SEPARABLE_METHODS:
            k = k if method == "ssnmf" else None
            fit = separable_nmf(X, rank, method=method, k=k, sum_to_one=sum_to_one, seed=seed)
            found = Endmembers(fit.W, method, _ASKED, from_pixels=fit.indices is not None)
        elif method == "minvol" or weighted:
            reason = _ASKED if method == "minvol" else "A target error or a penalty implies minimum volume."
            scaling = Normalization.SIMPLEX if sum_to_one else Normalization.ENDMEMBERS
            smallest = minvol_nmf(
                X, rank, target_error=target_error, penalty=penalty, normalization=scaling, seed=seed
            )
            found = _from_minvol(smallest, reason)
        else:
            found = _by_default(*data.checked(X, rank), seed)
    order = np.argsort(-column_norms(found.W), kind="stable")
    return replace(found, W=np.ascontiguousarray(found.W[:, order]), rank_estimate=estimate)


def _by_default(X: Matrix, rank: int, seed: int) -> Endmembers:
    """Sets isolated outliers aside, and lets the other columns choose the method."""
    compressed = compress(X, rank + _SPARE_DIMENSIONS)
    outliers = find_outliers(compressed, squared_norms(X, compressed.unit), rank)
    kept = ~outliers.isolated
    if kept.all():
        return _by_evidence(X, compressed, ~outliers.grouped, rank, seed)
    X = X[:, kept]
    found = _by_evidence(X, compress(X, rank + _SPARE_DIMENSIONS), ~outliers.grouped[kept], rank, seed)
    note = f"The endmembers were fitted without {np.sum(~kept)} of the pixels, which are isolated outliers."
    return replace(found, notes=(*found.notes, note))


def _by_evidence(X: Matrix, compressed: Compressed, ordinary: Bools, rank: int, seed: int) -> Endmembers:
    """The first of three models that accounts for the `ordinary` columns: many pure ones, a few, or none."""
    Y, unit, rng = compressed.coordinates, compressed.unit, np.random.default_rng(seed)
    signal = Signal(X, compressed, rank, ordinary)
    weights = purest_columns(Y, rank, rng, rough=signal.is_linear)
    sources, single = Y @ weights.T, bool(np.all(weights.max(axis=1) > 1 - 1e-6))
    W = np.maximum(combine(X, weights, unit), 0) * unit
    purest = Endmembers(W, "purest", _MANY_PURE, from_pixels=single)
    # A source made of outlying columns is a small target, which a fit of the others would lose.
    has_target = (weights @ ordinary).min() < 0.5
    if has_target and Signal(X, compressed, rank, np.ones_like(ordinary)).is_inside(sources):
        return purest
    many_pure = signal.is_inside(sources)
    if many_pure and not signal.is_linear:
        return purest
    if not ordinary.all():
        X, compressed = X[:, ordinary], replace(compressed, coordinates=Y[:, ordinary])
    found = purest if many_pure else _enclosing(X, compressed, signal, seed)
    if signal.deviation == 0:
        found = found if found.method == "minvol" else replace(found, W=polished(found.W, X))
    elif found.method != "spa" and 1 < rank <= HIGHEST_RANK:
        rivals = [replace(purest, reason=_PURE_FIT_BEST)] if not many_pure and signal.is_near(sources) else []
        found = _sharpest([found, *rivals], X, compressed, signal.deviation, rng)
    if ordinary.all():
        return found
    note = f"The endmembers were fitted without {np.sum(~ordinary)} of the pixels, which are unlike the rest."
    return replace(found, notes=(*found.notes, note))


def _enclosing(X: Matrix, compressed: Compressed, signal: Signal, seed: int) -> Endmembers:
    """A cone that holds the data: that of its most extreme columns if it will do, or else the smallest."""
    rank = len(signal.coordinates)
    starts: list[Floats | None] = [None]
    if signal.is_clean:
        corners = signal.basis @ signal.coordinates[:, spa(data.on_simplex(signal.coordinates, X), rank)]
        W = np.maximum(compressed.basis @ corners, 0) * compressed.unit
        if signal.is_well_inside(corners):
            return Endmembers(W, "spa", _FEW_PURE, from_pixels=True)
        # Without noise to smooth it, the volume has local minima, and a dark source can trap one start.
        starts += [W] if W.any(axis=0).all() else []
    # Under the other normalizations, whether the truth has the least volume depends on its brightness.
    fits = [minvol_nmf(X, rank, normalization=Normalization.ABUNDANCES, init=W, seed=seed) for W in starts]
    return _from_minvol(_smallest(fits), _NONE_PURE)


def _sharpest(
    starts: list[Endmembers], X: Matrix, compressed: Compressed, deviation: float, rng: np.random.Generator
) -> Endmembers:
    """The start that sharpens to the least cost, sharpened. The first wins a tie."""
    rank, unit = starts[0].W.shape[1], compressed.unit
    index = draw_sample(compressed.coordinates, rank, affordable_columns(rank), rng).index
    Y = compressed.coordinates[:, index]
    fits = [sharpen(Y, compressed.basis.T @ (start.W / unit), deviation) for start in starts]
    least = min(fit.cost for fit in fits)
    found, H = next(
        (start, fit.H) for start, fit in zip(starts, fits, strict=True) if fit.cost <= least + TIE
    )
    W = best_spectra(found.W, H, X[:, index], unit, keep_lengths=False)
    return replace(found, W=_at_natural_brightness(W, H), reason=found.reason + _SHARPENED, from_pixels=False)


def _smallest(fits: list[MinVolResult]) -> MinVolResult:
    """The first of least volume, among those that fit about as well as the best."""
    allowed = 1.1 * min(fit.relative_error for fit in fits) + 1e-6
    close = [fit for fit in fits if fit.relative_error <= allowed]
    volumes = np.array([fit.convergence.logdets[-1] for fit in close])
    return close[int(np.argmax(volumes <= volumes.min() + 1e-3))]


def _from_minvol(fit: MinVolResult, reason: str) -> Endmembers:
    notes = {
        MinVolStatus.MAX_ITER: "The minimum-volume iteration reached its limit before it settled.",
        MinVolStatus.TARGET_UNREACHABLE: "The target error is out of reach at this rank: "
        f"the best fit found has {fit.relative_error:.2%}.",
        MinVolStatus.UNDER_TARGET: f"The error stays at {fit.relative_error:.2%}, under the target, "
        "since a smaller volume would make endmembers merge.",
        MinVolStatus.RANK_DEFICIENT: "The endmembers are linearly dependent, so the rank may be too high.",
    }
    status = fit.convergence.status
    W = fit.W if fit.normalization is Normalization.SIMPLEX else _at_natural_brightness(fit.W, fit.H)
    said = (notes[status],) if status in notes else ()
    return Endmembers(
        W, "minvol", reason, convergence=fit.convergence, normalization=fit.normalization, notes=said
    )


def _at_natural_brightness(W: Floats, H: Floats) -> Floats:
    """W with the column scales under which the abundances sum most nearly to one."""
    peaks = H.max(axis=1)
    rows = divided(H, peaks[:, None])
    new_peaks = np.maximum(nnls(rows.T, np.ones(H.shape[1])).H, _LEAST_PEAK)
    # A component that nothing uses has no brightness of its own, so it takes that of the brightest.
    W = W * np.where(peaks > 0, peaks / new_peaks, 1.0)
    unused = peaks == 0
    W[:, unused] = divided(W[:, unused], column_norms(W[:, unused])) * column_norms(W[:, ~unused]).max(
        initial=0
    )
    return W
