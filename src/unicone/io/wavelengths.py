"""Wavelengths: their units, and how to tell them from other numbers and labels."""

import re
from typing import Any

import numpy as np

from unicone._core.arrays import Floats
from unicone.io import labels

_MICRO = "[u\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]m"
_UNIT_NAMES = {
    "nm|nanomet(?:er|re)s?": 1.0,
    f"{_MICRO}|microns?|micromet(?:er|re)s?": 1e3,
    "mm|millimet(?:er|re)s?": 1e6,
    r"(?<!/)cm(?!\W{0,3}1)|centimet(?:er|re)s?": 1e7,
    "m|met(?:er|re)s?": 1e9,
    "angstroms?": 0.1,
}
_UNIT = "|".join(_UNIT_NAMES)
_WAVENUMBER = re.compile(r"wave.?number|cm\W{0,3}1|1/cm|shift|m/?z|ppm|theta|energy|frequency", re.IGNORECASE)
_HEADING = re.compile(
    r"\W*(?:(?:cent(?:er|re|ral)|band|radiation)[ _]?)?"
    rf"(?:wave[ _]?lengths?|wavelen|wl|wls|wvl|wv|lambda|\N{{GREEK SMALL LETTER LAMDA}}|nm|{_MICRO}|microns?"
    r"|(?:nano|micro)met(?:er|re)s?)"
    rf"(?:[\W_]*(?:in )?(?:{_UNIT})\b.*|\W*)",
    re.IGNORECASE,
)
_WIDTH_HEADING = re.compile(rf"(?:fwhm|band[ _]?widths?|resolution)(?:[\W_]*(?:in )?(?:{_UNIT})\b.*)?", re.I)
_NUMBER = r"(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
# R puts an X before a number. Other prefixes are few, since sample names such as SP1008 end in numbers too.
_BARE_LABEL = re.compile(rf"(?:x|r|wl|wvl|nm|wavelength|band)?[ _]?{_NUMBER}", re.IGNORECASE)
_LABEL_WITH_UNIT = re.compile(rf"(?:.*[ (_]|[a-z]*){_NUMBER}[ _]?(nm|{_MICRO}|nanomet\w+|micro\w+)\)?", re.I)
# No imaging spectrometer works below 100 nm or above 100 micrometres, so size tells the two units apart.
_MICROMETRES_BELOW = 100


def is_heading(text: str) -> bool:
    return bool(_HEADING.fullmatch(text))


def is_width_heading(text: str) -> bool:
    return bool(_WIDTH_HEADING.fullmatch(text))


def band_coordinates(centres: Any, widths: Any = None, units: str = "") -> dict[str, Floats]:
    """`wavelength` and `fwhm` in nm, as far as the numbers given are wavelengths and widths."""
    centres = np.asarray(centres, np.float64).ravel()
    if not (centres.size and np.isfinite(centres).all() and centres.min() > 0):
        return {}
    if units.strip().lower() == "wavenumber":
        wavelength, stretch = 1e7 / centres, 1e7 / centres**2
    elif (factor := _factor(centres, units)) is not None:
        wavelength, stretch = centres * factor, np.full(centres.shape, factor)
    else:
        return {}
    # Rounding keeps 0.4174 micrometres from becoming 417.40000000000003 nm.
    found = {"wavelength": wavelength if (stretch == 1).all() else wavelength.round(9)}
    widths = np.asarray([] if widths is None else widths, np.float64).ravel()
    if widths.shape == centres.shape and np.isfinite(widths).all() and widths.min() > 0:
        found["fwhm"] = (widths * stretch).round(9)
    return found


def _factor(centres: Floats, units: str) -> float | None:
    for names, factor in _UNIT_NAMES.items():
        if re.search(rf"(?<![a-z])(?:{names})(?![a-z])", units, re.IGNORECASE):
            return factor
    if re.search("index|hz", units, re.IGNORECASE) or _WAVENUMBER.search(units):
        return None
    if centres.size > 1 and np.array_equal(centres, np.arange(1, centres.size + 1)):
        return None
    return 1e3 if np.median(centres) < _MICROMETRES_BELOW else 1.0


def is_label(text: str) -> bool:
    return bool(_BARE_LABEL.fullmatch(text) or _LABEL_WITH_UNIT.fullmatch(text))


def from_labels(side: labels.Labels, heading: str = "", widths: Any = None) -> dict[str, Floats]:
    """`band_coordinates` of labels such as `450.5`, `X450` or `0.45 um`, if they stand for wavelengths."""
    numbers = labels.numbers(side) if isinstance(side, np.ndarray) else None
    for pattern in (_LABEL_WITH_UNIT, _BARE_LABEL) if isinstance(side, list) and side else ():
        if all(map(pattern.fullmatch, side)):
            matches = [match for match in map(pattern.fullmatch, side) if match]
            numbers = np.array([float(match[1].replace(",", ".")) for match in matches])
            if pattern is _LABEL_WITH_UNIT:
                return band_coordinates(numbers, widths, matches[0][2])
    if numbers is not None and (
        is_heading(heading) or (plausible(numbers) and not _WAVENUMBER.search(heading))
    ):
        return band_coordinates(numbers, widths, heading if is_heading(heading) else "")
    return {}


def plausible(numbers: Floats) -> bool:
    """Whether unnamed numbers run as wavelengths do. Where detectors overlap, they step back."""
    if numbers.size < 3 or not np.isfinite(numbers).all():
        return False
    low, high, steps = numbers.min(), numbers.max(), np.diff(numbers)
    in_range = (low >= 0.19 and high <= 30 and (numbers % 1).any()) or (low >= 190 and high <= 30_000)
    one_way = min((steps <= 0).sum(), (steps >= 0).sum()) <= steps.size // 20
    # A short run of whole numbers is a count, or years.
    counting = numbers.size < 100 and (np.abs(steps) == 1).all()
    return bool(in_range and one_way and not counting)
