"""The simplest model of the noise that a sample of the data supports.

Weights help only where noise is what a fit leaves. So noise is said to vary only if, once it is evened out,
all that remains beside the components is white. A measured scene leaves smooth misfit, and stays unweighted.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Ints, Matrix
from unicone._core.columns import dense_columns, length, unit_of
from unicone._core.errors import InputError
from unicone._core.sampling import sample_indices
from unicone.noise.counting import are_whole, blind_counts, dispersion, fitted_counts
from unicone.noise.model import NoiseModel
from unicone.noise.split import FEWEST, Split, split
from unicone.noise.variances import separable_model, varies

# The sample has about this many entries, within these numbers of columns, and its short side is bounded.
_ENTRIES, _COLUMNS, _SHORT_SIDE, _MOST_ENTRIES = 150_000, (450, 1500), 450, 1 << 21
# Exact data is given this much noise, relative to its entries.
_LEAST_NOISE = 1e-9
# A residual is misfit if it holds this many times the energy of the noise in it.
_MISFIT = 1.5
_ROUNDS = 4


def estimate_noise(X: Any, rank: int | None = None) -> NoiseModel:
    """Estimates the noise of X before any fit: white, varying between bands or samples, or that of counts.

    Parameters
    ----------
    X : array_like or sparse array of shape (m, n)
        The data, or a sample of its columns. NaN is a missing entry.
    rank : int, optional
        The number of components, if it is known. What so many leave unexplained then counts as noise.

    Returns
    -------
    NoiseModel
        It applies to any samples with these bands.

    Examples
    --------
    >>> import numpy as np
    >>> from unicone.noise import estimate_noise
    >>> rng = np.random.default_rng(0)
    >>> mean = 50 * rng.random((40, 3)) @ rng.random((3, 500))
    >>> estimate_noise(rng.poisson(mean)).describe()
    'Poisson counts (estimated)'
    >>> model = estimate_noise(rng.normal(mean, 2.0))
    >>> model.kind.value, round(model.deviation, 1)
    ('white', 2.0)
    """
    X = checks.matrix("X", X)
    rank = None if rank is None else checks.integer("rank", rank, low=1)
    Y, rows, _ = _sample(X)
    if not Y.size:
        return NoiseModel(estimated=True)
    with threads.limit():
        plain = split(Y, np.full(len(Y), unit_of(Y)))
        if plain.is_exact(rank):
            model = NoiseModel(_LEAST_NOISE * length(Y[plain.known]) / math.sqrt(Y.size))
        else:
            model = (blind_counts(Y, plain) if are_whole(Y) else None) or _blind_scales(plain, rank)
    return _on_all_bands(model, rows, X.shape[0])


def noise_from_residuals(X: Matrix, W: Floats, H: Floats, like: NoiseModel | None = None) -> NoiseModel:
    """Estimates the noise from what the fit `WH` leaves.

    With `like`, the model that the fit used, only its level is estimated again: the deviation, or the
    dispersion of counts. Otherwise the kind is chosen afresh.
    """
    Y, rows, columns = _sample(X, np.flatnonzero(~np.isnan(H).any(axis=0)))
    if not Y.size:
        return like or NoiseModel(estimated=True)
    mean = W[rows] @ H[:, columns]
    known = ~np.isnan(Y - mean)
    if like is not None and like.entries is not None:
        known &= np.isfinite(like.rows(rows).columns(columns).deviations(Y))
    Y, mean = np.where(known, Y, np.nan), np.nan_to_num(mean)
    freedom = known * np.clip(
        1 - np.count_nonzero(H[:, columns], axis=0) / np.maximum(known.sum(axis=0), 1), 0, 1
    )
    with threads.limit():
        like = like or _on_all_bands(_residual_kind(Y, mean, freedom), rows, len(W))
        if like.gain:
            squares = np.where(known, np.square((Y - mean) / like.gain), 0.0)
            return replace(like, dispersion=dispersion(squares, mean / like.gain, freedom), estimated=True)
        model = like.rows(rows).columns(columns).on(Y)
        residuals, sizes = (length(model.standardized(Y, each).ravel()) for each in (mean, 0 * mean))
    level = max(residuals / math.sqrt(max(freedom.sum(), 1)), _LEAST_NOISE * sizes / math.sqrt(Y.size))
    # Factors that are measured on each sample already follow the residuals, in units of the deviation.
    return replace(like if like.signal is not None else like.scaled(level or 1.0), estimated=True)


def _sample(X: Matrix, pool: Ints | None = None) -> tuple[Floats, Ints, Ints]:
    """Some columns, dense and without the bands and samples that are empty, and where they come from."""
    m, n = X.shape
    most = int(np.clip(_ENTRIES // max(m, 1), *_COLUMNS))
    most = most if m <= _SHORT_SIDE else min(_SHORT_SIDE, max(_MOST_ENTRIES // m, 4 * FEWEST))
    columns = sample_indices(n, most) if pool is None else pool[sample_indices(len(pool), most)]
    Y = np.ascontiguousarray(dense_columns(X, columns))
    if np.isinf(Y).any():
        raise InputError("X has an infinite entry")
    filled = np.abs(Y) > 0
    rows, live = np.flatnonzero(filled.any(axis=1)), filled.any(axis=0)
    return Y if len(rows) == m and live.all() else Y[np.ix_(rows, live)], rows, columns[live]


def _on_all_bands(model: NoiseModel, rows: Ints, m: int) -> NoiseModel:
    """A band that was empty in the sample gets the typical deviation."""
    bands = signal = None
    if model.bands is not None:
        bands = np.ones(m)
        bands[rows] = model.bands
    if model.signal is not None:
        signal = np.zeros((m, model.signal.shape[1]))
        signal[rows] = model.signal
    return replace(model, bands=bands, signal=signal, estimated=True)


def _white(plain: Split, rank: int | None, misfit: bool) -> NoiseModel:
    rank = min(rank, len(plain.energies) - 1) if rank and misfit else plain.rank
    least = _LEAST_NOISE**2 * plain.energies.sum() / plain.Y.size
    return NoiseModel(float(plain.bands[0]) * math.sqrt(max(plain.variance(rank), least)), misfit=misfit)


def _blind_scales(plain: Split, rank: int | None) -> NoiseModel:
    if min(plain.Y.shape) < FEWEST:
        return _white(plain, rank, misfit=True)
    # A band that others give exactly, such as a copy or a total, would seem to have no noise.
    if plain.vanishing or (
        plain.flat and not any(varies(plain.squares, plain.freedom, axis) for axis in (0, 1))
    ):
        return _white(plain, rank, plain.has_misfit(rank))
    even = plain
    for step in range(_ROUNDS):
        # The noisiest bands pass for signal at first, so the first steps assume no rank.
        even = even.rescaled(*(even.equalizers() if step < 2 else even.levels()))
        if step and even.has_misfit(rank):
            return _white(plain, rank, misfit=True)
    unit = float(plain.bands[0])
    signal = even.basis * (even.bands / unit)[:, None]
    return separable_model(even.raw_squares(unit), even.freedom, signal).scaled(unit)


def _residual_kind(Y: Floats, mean: Floats, freedom: Floats) -> NoiseModel:
    unit, few = unit_of(Y), min(Y.shape) < FEWEST or np.isnan(Y).all(axis=1).any()
    residuals = np.where(freedom > 0, (Y - mean) / unit, 0.0)
    if length(residuals.ravel()) <= _LEAST_NOISE:
        return NoiseModel(unit)
    if are_whole(Y) and (fitted_counts(Y, mean, freedom) if few else blind_counts(Y, split(Y))):
        return NoiseModel.counts()
    if few:
        return NoiseModel(unit)
    fit = split(mean / unit)
    signal = fit.singular_vectors(min(len(fit.energies) - fit.vanishing, len(Y) // 4))[0]
    model = separable_model(np.square(residuals), freedom, signal)
    even = split(residuals * model.whitening(Y / unit))
    # A fit under the wrong weights leaves a few directions of its own.
    if not even.flat or even.variance(0) > _MISFIT * even.variance(even.rank):
        return NoiseModel(unit, misfit=True)
    return model.scaled(unit)
