"""Telling counts from other whole numbers, such as an image's, and measuring their dispersion."""

import math

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.columns import extent
from unicone.noise.model import NoiseModel
from unicone.noise.split import FEWEST, Split, split
from unicone.noise.variances import WORTHWHILE, variances

# Counts are never quieter than Poisson's law. A measured variance may fall to this share of it.
_LEAST_DISPERSION = 0.4
# Their variance must rise with the mean at this share of Poisson's rate, or more.
_LEAST_RISE = 0.6
# Residuals that correlate this much between neighbouring bands are misfit.
_SMOOTH = 0.4
# Mostly empty counts in more bands than this are taken as Poisson, whose zeros cost no time.
_MOST_DISPERSED_BANDS = 450
# No sensor's values are often this small, have this dispersion, or jump so far between this many bands.
_SMALL, _OFTEN, _OVERDISPERSED, _JUMP, _MANY_BANDS = 5, 0.05, 0.005, 0.2, 32
_ROUNDS = 3


def are_whole(Y: Floats) -> bool:
    """Whether Y could hold counts. Zeros and ones alone mark presence."""
    lowest, highest = extent(Y)
    return lowest >= 0 and 1 < highest < 2**53 and not (np.floor(Y) < Y).any()


def blind_counts(Y: Floats, plain: Split) -> NoiseModel | None:
    """Whole numbers are counts if most are zero, or if their noise grows with their mean and is nowhere under
    Poisson's. `plain` is their unscaled split.
    """
    empty = 2 * np.count_nonzero(Y > 0) < np.count_nonzero(plain.known)
    if min(Y.shape) < FEWEST or (empty and len(Y) > _MOST_DISPERSED_BANDS):
        return NoiseModel.counts() if empty else None
    if not empty and _too_quiet(4 * plain.raw_squares(), np.fmax(Y, 1.0), plain.freedom):
        return None
    model = NoiseModel.counts()
    mean = np.outer(np.nanmean(Y, axis=1), np.nanmean(Y, axis=0)) / np.nanmean(Y)
    for _ in range(_ROUNDS):
        expected, samples = model.variances(mean), np.ones(Y.shape[1])
        for _ in range(3):
            bands = expected @ (1 / samples) / len(samples)
            samples = (1 / bands) @ expected / len(bands)
        even = split(Y, np.sqrt(bands), np.sqrt(samples))
        squares, mean, freedom = even.raw_squares(), np.maximum(even.fitted(), 0.1), even.freedom
        model = NoiseModel.counts(dispersion(squares, mean, freedom))
        if not model.dispersion:
            break
    if empty:
        return model
    # An image's noise may grow with its mean too, but it leaves misfit.
    if even.has_misfit() and not _unlike_an_image(Y, model):
        return None
    brighter = mean > np.median(mean, axis=1, keepdims=True)

    def rise(values: Floats) -> float:
        upper, lower = (variances(values * half, freedom * half, 1) for half in (brighter, ~brighter))
        return float(np.median(np.log(upper / lower)))

    grows = rise(squares) > _LEAST_RISE * rise(mean * freedom)
    return model if grows and not _too_quiet(squares, mean, freedom) else None


def fitted_counts(Y: Floats, mean: Floats, freedom: Floats) -> bool:
    """The same question of a few samples, with a fit: are its residuals rough, and likelier as counts'?"""
    mean, used = np.fmax(mean, 0.5), freedom > 0
    residuals = np.where(used, Y - mean, 0.0)
    scaled = residuals / np.sqrt(mean)
    pearson = np.square(scaled).sum()
    if pearson <= _LEAST_DISPERSION * freedom.sum() or (scaled[1:] * scaled[:-1]).sum() > _SMOOTH * pearson:
        return False
    return bool(math.log(pearson / np.square(residuals).sum()) + np.log(mean[used]).mean() < -WORTHWHILE)


def dispersion(squares: Floats, mean: Floats, freedom: Floats) -> float:
    """The c at which residuals over `mean + c mean^2` have the size that they should, or 0 if Poisson's do.

    Each entry counts by what it says about c, and a wild one by no more than five deviations.
    """
    used = (mean > 1) & (freedom > 0)
    squares, mean, freedom = squares[used], mean[used], freedom[used]
    c = 0.0
    for step in range(30 if used.any() else 0):
        expected = mean * (1 + c * mean)
        say = mean * mean / expected if step else np.minimum(mean, np.median(mean))
        excess = float(say @ (np.minimum(squares / expected, 25) - freedom))
        if step == 0 and excess < 4 * math.sqrt(2 * say @ say) + WORTHWHILE * say @ freedom:
            break
        change = excess / float((say * freedom) @ (mean * mean / expected))
        c = max(c + change, c / 2)
        if abs(change) < 1e-3 * c:
            break
    return c


def _unlike_an_image(Y: Floats, model: NoiseModel) -> bool:
    jumps = len(Y) >= _MANY_BANDS and np.median(np.abs(np.diff(np.log(np.nanmean(Y, axis=1))))) > _JUMP
    return bool(jumps or model.dispersion > _OVERDISPERSED or np.mean(Y <= _SMALL) > _OFTEN)


def _too_quiet(squares: Floats, mean: Floats, freedom: Floats) -> bool:
    """In a quarter of the bands that are bright enough to show it."""
    bright = freedom * (mean > 2)
    shown = bright.sum(axis=1) > 2
    ratios = variances(squares * (bright > 0) / mean, bright, 1)[shown]
    return bool(ratios.size and np.quantile(ratios, 0.25) < _LEAST_DISPERSION)
