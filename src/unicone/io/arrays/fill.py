"""Pixels that a file fills with one value and does not declare, such as -9999 beyond the swath.

No mixture of nonnegative spectra is one negative number in every band, and no measurement is the largest
number of its type in every band.
"""

import numpy as np

from unicone._core.arrays import Bools
from unicone.io.arrays.calibration import NETCDF_FILL, Calibration

_LARGEST = np.array([2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1, NETCDF_FILL["f4"], np.finfo("f4").max])
# White is the largest number in each band of a colour image.
_COLOUR_BANDS = 3
# In fewer bands, noise about zero repeats a small whole number by chance.
_MANY_BANDS = 16
_SMALL = 50
# Single precision's rounding, as stored numbers are worked back from physical ones.
_ROUNDING = 1e-6


def undeclared_fill(
    values: np.ndarray, calibration: Calibration, window: slice, count: int
) -> tuple[Bools, set[float]] | None:
    """The pixels that are fill in this window of the `count` bands, and what they store; or None if none is.

    `values` are physical, with the bands first.
    """
    good = np.arange(count) if calibration.good is None else np.flatnonzero(calibration.good)
    bands = good[(window.start <= good) & (good < window.stop)]
    if len(good) < 2 or not (bands.size and values.size):
        return None
    # Two bands rule out nearly every pixel, even if one of them is empty.
    pair = [calibration.stored(values[band - window.start], band) for band in bands[[0, len(bands) // 2]]]
    low, high = np.fmin(*pair), np.fmax(*pair)
    if not calibration.background and not (
        np.fmin.reduce(low, None) < 0 or np.fmax.reduce(low, None) > _LARGEST[0] - 1
    ):
        return None
    slack, floor = _ROUNDING * calibration.scales, calibration.offset is not None
    with np.errstate(invalid="ignore", over="ignore"):
        flat = np.subtract(high, low, dtype=np.float64) <= slack * (np.abs(low) + floor)
        physical = values[:, flat][bands - window.start]
        level = low[flat].astype(np.float64)
        near = slack * (np.abs(level) + floor)
        level = np.where(np.abs(level - level.round()) <= near, level.round(), level)
        by_chance = (level % 1 == 0) & (level > -_SMALL) & (len(good) < _MANY_BANDS)
        found = (level < 0) & ~(physical >= 0).any(axis=0) & ~by_chance
        found |= np.isin(level, _LARGEST) & (len(good) > _COLOUR_BANDS)
        found |= np.isin(level, calibration.background)
        stored = calibration.stored(physical[:, found], bands[:, None])
        agree = np.abs(stored - level[found]) <= near[found]
        found[found] = (agree | np.isnan(stored)).all(axis=0) & (2 * agree.sum(axis=0) > len(bands))
    flat[flat] = found
    return (flat, {float(f"{value:g}") for value in np.unique(level[found])[:4]}) if found.any() else None
