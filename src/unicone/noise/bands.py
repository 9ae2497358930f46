"""Bands that hold only noise, such as a sensor's water bands.

Signal shows in several bands, so what no other band predicts of a band is its noise. A band is flagged if
that is far above the usual band's, and rivals the signal: least squares would spend components on it.
"""

import numpy as np
from numpy.typing import ArrayLike

from unicone._core import checks
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.sampling import sample_columns

# With fewer, there is no usual band to compare with, or no telling prediction from chance.
_FEWEST_BANDS = 16
_FEWEST_SAMPLES = 20
_MOST_SAMPLES = 1000
_PREDICTORS = 8
_FAR_ABOVE = 5
_RIVALS = 0.4
# Past this share of its deviation, a band has more noise than signal.
_MOSTLY_NOISE = 0.5**0.5
# Each band is clipped by this share of its samples at either end: a spike or a rare material is not noise.
_RARE = 0.05
_SELDOM = 0.01
_WIDEST_LINE = 2


def noise_only_bands(X: ArrayLike) -> Bools:
    """Flag the bands of spectra that hold only noise, or one negative number that stands for no data.

    Parameters
    ----------
    X : array of shape (bands, samples)
        Spectra with their bands in order, in one unit. NaN is a missing entry.

    Returns
    -------
    ndarray of bool
        No band is flagged as noise unless most bands are mostly signal, and there are at least 16 bands
        and 20 samples.

    Examples
    --------
    >>> import numpy as np
    >>> from unicone.noise import noise_only_bands
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((30, 3)) @ rng.random((3, 200)) + rng.normal(0, 0.01, (30, 200))
    >>> X[10:13] = rng.normal(0, 1, (3, 200))
    >>> np.flatnonzero(noise_only_bands(X)).tolist()
    [10, 11, 12]
    """
    X = checks.real_array("X", X)
    sample = np.array(sample_columns(X, _MOST_SAMPLES), np.float64)
    sample[np.isinf(sample)] = np.nan
    sample = sample[:, (np.abs(sample) > 0).any(axis=0)]
    if not sample.size:
        return np.zeros(len(X), bool)
    rising, counts = np.sort(sample, axis=1), np.sum(~np.isnan(sample), axis=1)
    places = np.outer(counts - 1, [0, _RARE, 1 - _RARE, 1]).round().astype(int)
    least, low, high, most = np.take_along_axis(rising, places, axis=1).T
    varies = (low < high) & (counts >= _FEWEST_SAMPLES)
    flags = (least == most) & (most < 0) & (2 * np.sum(least < most) > len(X))
    if varies.sum() >= _FEWEST_BANDS:
        unit = np.maximum(high, -low)[varies].max()
        flags[varies] = _noisy(sample.clip(low[:, None], high[:, None])[varies] / unit)
        # Clipping bends a bright band away from those that predict it, so the plain values must agree.
        if flags[varies].any():
            flags[varies] &= _noisy(sample[varies] / unit)
    return flags


def _noisy(X: Floats) -> Bools:
    X = X[:, ~np.isnan(X).all(axis=0)]
    spread = np.nanstd(X, axis=1)
    scores = _without_gaps((X - np.nanmean(X, axis=1, keepdims=True)) / spread[:, None])
    share = _unexplained(scores)
    noise = share * spread
    usual_share, usual_noise, usual_spread = np.median([share, noise, spread], axis=1)
    flags = noise > np.maximum(_FAR_ABOVE * usual_noise, _RIVALS * np.minimum(spread, usual_spread))
    # A bright line has more noise than the usual band too, but no greater share of it.
    flags &= (share > min(_FAR_ABOVE * usual_share, _MOSTLY_NOISE)) & (usual_share < _MOSTLY_NOISE)
    is_plain = (share > _MOSTLY_NOISE) | (_RIVALS * noise > usual_spread)
    found = np.flatnonzero(flags)
    for run in np.split(found, np.flatnonzero(np.diff(found) > _WIDEST_LINE + 1) + 1):
        # One or two bands on their own need more evidence than a whole window.
        if 0 < len(run) <= _WIDEST_LINE:
            flags[run] = is_plain[run].any() and not _could_be_a_line(X, run, _FAR_ABOVE * usual_noise)
    return flags


def _without_gaps(scores: Floats) -> Floats:
    """A missing entry takes the score of the band before it, so that a gap does not pass for noise."""
    for _ in range(2 * bool(np.isnan(scores).any())):
        known = np.where(np.isnan(scores), 0, np.arange(len(scores))[:, None])
        scores = np.take_along_axis(scores, np.maximum.accumulate(known), axis=0)[::-1]
    return scores


def _unexplained(scores: Floats) -> Floats:
    """The share of each band's deviation that is left by a regression on others, like it and unlike."""
    bands, samples = scores.shape
    products = scores @ scores.T / samples
    likeness = np.abs(products)
    np.fill_diagonal(likeness, -1)
    count = min(_PREDICTORS, samples // 20)
    alike = np.argpartition(likeness, -count, axis=1)[:, -count:]
    spaced = (np.arange(bands)[:, None] + np.linspace(0, bands, count + 2)[1:-1].astype(int)) % bands
    others = np.hstack([alike, spaced])
    grams = products[others[:, :, None], others[:, None, :]] + 1e-10 * np.eye(2 * count)
    shared = np.take_along_axis(products, others, axis=1)
    weights = np.linalg.solve(grams, shared[:, :, None])[:, :, 0]
    left = np.diag(products) - np.sum(weights * shared, axis=1)
    return np.sqrt(np.maximum(left, 1e-12))


def _could_be_a_line(X: Floats, run: Ints, margin: float) -> bool:
    """No other band predicts a line this narrow. But it stays above zero, and is a peak or else a dip."""
    beside = X[[band for band in (run[0] - 1, run[-1] + 1) if 0 <= band < len(X)]]

    def seldom(found: Bools) -> bool:
        return bool(found.mean() < _SELDOM)

    one_sided = seldom(X[run] < beside.min(axis=0) - margin) or seldom(X[run] > beside.max(axis=0) + margin)
    return one_sided and seldom(X[run] < -margin)
