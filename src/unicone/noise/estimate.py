"""The simplest model of the noise that a sample of the data supports.

Weights help only where noise is what a fit leaves. So noise is said to vary only if, once it is evened out,
all that remains beside the components is white. A measured scene leaves smooth misfit, and stays unweighted.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Bools, Floats, Ints, Matrix
from unicone._core.columns import dense_columns, extent, unit_of
from unicone._core.errors import InputError
from unicone._core.sampling import sample_indices
from unicone.noise.model import NoiseModel
from unicone.noise.spectrum import white_edge
from unicone.noise.split import Split, split

# The sample has at most this many columns and entries, and its short side at most this length.
_MOST_COLUMNS, _MOST_ENTRIES, _SHORT_SIDE = 1500, 1 << 21, 450
# With fewer bands or samples than this, noise cannot be told from signal, let alone described.
_FEWEST = 8
# Exact data is given this much noise, relative to its entries.
_LEAST_NOISE = 1e-9
# Weights must raise the log-likelihood of an entry by half of this. Deviations then spread by about 15%.
_WORTHWHILE = 0.04
# Variation fades into the noise with more than this many directions within this factor of it.
_LINGERING, _NEAR_NOISE = 4, 3.0
# A residual is misfit if it holds this many times the energy of the noise in it.
_MISFIT = 1.5
# Counts are never quieter than Poisson's law. A measured variance may fall to this share of it.
_LEAST_DISPERSION = 0.4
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
    >>> estimate_noise(rng.normal(mean, 2.0)).describe()
    'white noise of deviation 2 (estimated)'
    """
    X = checks.matrix("X", X)
    rank = None if rank is None else checks.integer("rank", rank, low=1)
    Y, rows, _ = _sample(X)
    if not Y.size:
        return NoiseModel(estimated=True)
    with threads.limit():
        unit = unit_of(Y)
        plain = split(Y / unit)
        if plain.exact:
            model = _white(plain, rank).scaled(unit)
        else:
            model = _blind_counts(Y) or _blind_scales(plain, rank).scaled(unit)
    return _on_all_bands(model, rows, X.shape[0])


def noise_from_residuals(X: Matrix, W: Floats, H: Floats, like: NoiseModel | None = None) -> NoiseModel:
    """Estimates the noise from what the fit `WH` leaves.

    With `like`, the model that the fit used, only its level is estimated again: the deviation, or the
    dispersion of counts. Otherwise the kind is chosen afresh.
    """
    Y, rows, columns = _sample(X, ~np.isnan(H).any(axis=0))
    if not Y.size:
        return like or NoiseModel(estimated=True)
    mean = W[rows] @ H[:, columns]
    known = ~np.isnan(Y - mean)
    kept = np.clip(1 - np.count_nonzero(H[:, columns], axis=0) / np.maximum(known.sum(axis=0), 1), 0, 1)
    freedom = known * kept
    with threads.limit():
        if like is None:
            like = estimate_noise(X)
            if like.separable:
                like = _on_all_bands(_residual_scales(Y, mean, freedom, W[rows]), rows, len(W))
        if like.gain:
            squares = np.where(known, np.square((Y - mean) / like.gain), 0.0)
            dispersion = _dispersion(squares, np.where(known, mean / like.gain, 0.0), freedom)
            return replace(like, dispersion=dispersion, estimated=True)
        model = like.rows(rows).columns(columns).on(Y)
        residuals, sizes = model.standardized(Y, mean), model.standardized(Y, 0 * mean)
    variance = np.square(residuals).sum() / max(freedom[sizes != 0].sum(), 1)
    level = max(math.sqrt(variance), _LEAST_NOISE * math.sqrt(np.square(sizes).mean()))
    return replace(like.scaled(level or 1.0), estimated=True)


def _sample(X: Matrix, usable: Bools | None = None) -> tuple[Floats, Ints, Ints]:
    """Some columns, dense and without the bands and samples that are empty, and where they come from."""
    m, n = X.shape
    most = _MOST_COLUMNS if m <= _SHORT_SIDE else min(_SHORT_SIDE, max(_MOST_ENTRIES // m, 4 * _FEWEST))
    pool = np.arange(n) if usable is None else np.flatnonzero(usable)
    columns = pool[sample_indices(len(pool), most)]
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


def _white(plain: Split, rank: int | None, misfit: bool = False) -> NoiseModel:
    rank = plain.rank if rank is None or not misfit else min(rank, plain.rank)
    least = _LEAST_NOISE * math.sqrt(plain.energies.sum() / plain.Y.size)
    return NoiseModel(least if plain.exact else max(math.sqrt(plain.variance(rank)), least), misfit=misfit)


def _blind_scales(plain: Split, rank: int | None) -> NoiseModel:
    m, n = plain.Y.shape
    if min(m, n) < _FEWEST:
        beyond = plain.rank if rank is None else min(rank, m - 1, n - 1)
        return _white(replace(plain, rank=beyond), None, misfit=True)
    if plain.flat and not any(_varies(plain.squares, plain.freedom, axis) for axis in (0, 1)):
        return _white(plain, rank, _has_misfit(plain, rank))
    even = plain
    for step in range(_ROUNDS):
        # The noisiest bands pass for signal at first, so the first steps assume no rank.
        even = even.rescaled(*(even.equalizers() if step < 2 else even.levels()))
        if step and _has_misfit(even, rank):
            return _white(plain, rank, misfit=True)
    squares = even.squares * np.square(np.outer(even.bands, even.samples))
    model = _scales(squares, even.freedom, even.basis * even.bands[:, None])
    return model


def _has_misfit(even: Split, rank: int | None) -> bool:
    if not even.flat:
        return True
    if rank is not None and even.rank <= rank + 1:
        return False
    m, n = even.Y.shape
    edge = white_edge(even.energies[even.rank :].sum(), m, n, even.rank)
    return bool(np.sum(even.energies[: even.rank] < (_NEAR_NOISE * edge) ** 2) > _LINGERING)


def _residual_scales(Y: Floats, mean: Floats, freedom: Floats, W: Floats) -> NoiseModel:
    unit = unit_of(Y)
    residuals = np.where(freedom > 0, (Y - mean) / unit, 0.0)
    if min(Y.shape) < _FEWEST or not residuals.any():
        return NoiseModel(unit)
    signal = split(np.where(freedom > 0, mean / unit, 0.0)).basis
    model = _scales(np.square(residuals), freedom, signal)
    even = split(residuals * model.whitening(np.where(freedom > 0, Y / unit, np.nan)))
    # A fit under the wrong weights leaves a few directions of its own.
    if not even.flat or even.variance(0) > _MISFIT * even.variance(even.rank):
        return NoiseModel(unit, misfit=True)
    return model.scaled(unit)


def _scales(squares: Floats, freedom: Floats, signal: Floats) -> NoiseModel:
    """The model of squared residuals, each of which has that share of a degree of freedom."""
    bands, samples = np.ones((len(squares), 1)), np.ones(squares.shape[1])
    for _ in range(3):
        bands = _variances(squares / samples, freedom, 1)[:, None]
        samples = _variances(squares / bands, freedom, 0)
    by_band, by_sample = _varies(squares / samples, freedom, 1), _varies(squares / bands, freedom, 0)
    if not by_sample:
        bands, samples = _variances(squares, freedom, 1)[:, None], np.ones(1)
    if not by_band:
        bands = np.full_like(bands, (squares / samples).sum() / freedom.sum())
    typical = float(np.median(bands))
    factors = np.sqrt(bands[:, 0] / typical) if by_band else None
    return NoiseModel(math.sqrt(typical * np.median(samples)), factors, signal=signal if by_sample else None)


def _variances(squares: Floats, freedom: Floats, axis: int) -> Floats:
    """Along one axis, with the typical one where too little is left to tell, and none that vanishes."""
    counts = freedom.sum(axis=axis)
    variances = squares.sum(axis=axis) / np.maximum(counts, 1)
    typical = float(np.median(variances)) or float(variances.mean())
    return np.where(counts > 2, np.maximum(variances, 1e-6 * typical), typical)


def _varies(squares: Floats, freedom: Floats, axis: int) -> bool:
    """Bartlett's test for unequal variances, of the bands (axis 1) or of the samples (axis 0)."""
    variances, counts = _variances(squares, freedom, axis), np.maximum(freedom.sum(axis=axis), 1)
    if np.median(counts) < _FEWEST:
        return False
    if axis == 0:  # A few odd samples are outliers, not a law.
        variances = np.clip(variances, *np.quantile(variances, [0.02, 0.98]))
    spread = math.log(np.average(variances, weights=counts)) - np.average(np.log(variances), weights=counts)
    chance = 1 / counts.mean()
    return bool(spread > chance * (1 + 4 * math.sqrt(2 / len(counts))) + _WORTHWHILE)


def _blind_counts(Y: Floats) -> NoiseModel | None:
    """Whole numbers are counts if their noise grows with their mean, and is nowhere under Poisson's."""
    lowest, highest = extent(Y)
    if lowest < 0 or not 1 < highest < 2**53 or (Y % 1 > 0).any():
        return None
    if 2 * np.count_nonzero(Y) < Y.size:
        return NoiseModel.counts()
    if min(Y.shape) < _FEWEST:
        return None
    model, known = NoiseModel.counts(), ~np.isnan(Y)
    mean = np.outer(np.nanmean(Y, axis=1), np.nanmean(Y, axis=0)) / np.nanmean(Y)
    for _ in range(_ROUNDS - 1):
        variances = model.variances(mean)
        samples = np.ones(Y.shape[1])
        for _ in range(3):
            bands = variances @ (1 / samples) / len(samples)
            samples = (1 / bands) @ variances / len(bands)
        even = split(Y, np.sqrt(bands), np.sqrt(samples))
        squares, mean = even.squares * np.outer(bands, samples), np.maximum(even.fitted(), 0.1)
        mean = np.where(known, mean, np.outer(bands, samples))
        if np.quantile(_variances(squares / mean, even.freedom, 1), 0.25) < _LEAST_DISPERSION:
            return None
        model = NoiseModel.counts(_dispersion(squares, mean, even.freedom))
    # Within a band, the brighter half of the entries is the noisier.
    brighter = mean > np.median(mean, axis=1, keepdims=True)
    rises = [
        np.log(
            _variances(values, even.freedom * brighter, 1) / _variances(others, even.freedom * ~brighter, 1)
        )
        for whole in (squares, mean * even.freedom)
        for values, others in [(whole * brighter, whole * ~brighter)]
    ]
    return model if np.median(rises[0]) > 0.6 * np.median(rises[1]) else None


def _dispersion(squares: Floats, mean: Floats, freedom: Floats) -> float:
    """The c at which residuals over `mean + c mean^2` have the size that they should, or 0 if Poisson's do.

    Each entry counts by what it says about c, and a wild one by no more than five deviations.
    """
    used = (mean > 1) & (freedom > 0)
    squares, mean, freedom = squares[used], mean[used], freedom[used]
    dispersion = 0.0
    for step in range(30 if used.any() else 0):
        variances = mean * (1 + dispersion * mean)
        say = mean * mean / variances if step else np.minimum(mean, np.median(mean))
        excess = float(say @ (np.minimum(squares / variances, 25) - freedom))
        if step == 0 and excess < 4 * math.sqrt(2 * say @ say) + _WORTHWHILE * say @ freedom:
            break
        change = excess / float((say * freedom) @ (mean * mean / variances))
        dispersion = max(dispersion + change, dispersion / 2)
        if abs(change) < 1e-3 * dispersion:
            break
    return dispersion
