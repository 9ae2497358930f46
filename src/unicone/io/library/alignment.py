"""A library on the bands of the data: along an axis, by label, or by position."""

import dataclasses
import re
import unicodedata
from typing import Any

import numpy as np

from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.io import labels, wavelengths
from unicone.io.arrays.canonical import assemble
from unicone.io.frames import labelled
from unicone.io.library.reading import as_library
from unicone.io.library.resampling import resample
from unicone.io.locations import by, listing


@record
class AlignedLibrary:
    """Known spectra on the bands of the data.

    Attributes
    ----------
    W : ndarray
        With a row for each covered band and a column for each name. Finite, but for NaN in any `gaps`.
    covered : ndarray of bool
        For each band of the data, whether the library has it.
    names : tuple of str
    notes : tuple of str
        What was resampled or left out, in sentences.
    classes : tuple of str, or None
        One for each name.
    """

    W: Floats
    covered: Bools
    names: tuple[str, ...] = dataclasses.field(repr=False)
    notes: tuple[str, ...]
    classes: tuple[str, ...] | None = dataclasses.field(default=None, repr=False)

    def on(self, bands: Ints) -> Floats:
        """The rows of W for those of these bands of the data that are covered."""
        return self.W[np.isin(np.flatnonzero(self.covered), bands)]


def align_library(library: Any, data: Any, *, gaps: bool = False) -> AlignedLibrary:
    """Put a library on the bands of the data, and leave out the bands that it does not cover.

    Parameters
    ----------
    library : xarray.DataArray
        From `read_library`.
    data : xarray.DataArray or sparse array
        From `open_data` or `as_data`, or a result's frame. Its values are not read.
    gaps : bool
        Keep a band that only some components lack, with NaN for them.

    Returns
    -------
    AlignedLibrary

    Examples
    --------
    >>> import pandas as pd
    >>> from unicone import io
    >>> library = io.read_library(pd.DataFrame({"soil": [1.0, 2, 3]}, index=["B02", "B03", "B04"]))
    >>> data = io.as_data(pd.DataFrame({"plot": [8, 5, 4]}, index=["B4", "B2", "B8"]))
    >>> known = io.align_library(library, data)
    >>> known.W.ravel().tolist(), known.covered.tolist()
    ([3.0, 1.0], [True, True, False])
    """
    data = labelled(data)
    if library.attrs.get("undecided"):
        library = _oriented(library, data)
    notes = list(library.attrs.get("notes", ()))
    names = labels.labels_of(library, "material") or []
    if np.isinf(library.values).any():
        raise InputError(
            f"the library's {names[np.isinf(library.values).any(axis=0).argmax()]!r} is infinite"
        )
    spectra = _along_axis(library, data, notes)
    if spectra is None:
        spectra = _by_label(library, data, notes)
    if spectra is None:
        spectra = _by_position(library, data, notes)
    covered, kept = (_mostly_known if gaps else _complete_part)(np.isnan(spectra))
    if not covered.any():
        raise InputError("the library has no values on the bands of the data")
    if not kept.all():
        dropped = [name for name, keep in zip(names, kept, strict=True) if not keep]
        notes.append(
            f"{len(dropped)} components with too many missing values are left out: {listing(dropped, 3)}."
        )
    if not covered.all():
        notes.append(
            f"The library does not cover {np.sum(~covered)} of the {len(covered)} bands, which are left out."
        )
    W = np.ascontiguousarray(spectra[np.ix_(covered, kept)])
    classes = tuple(library["class"].values[kept]) if "class" in library.coords else None
    return AlignedLibrary(W, covered, tuple(np.array(names, dtype=object)[kept]), tuple(notes), classes)


def _coordinate(array: Any, name: str) -> Any:
    return array[name].values if name in getattr(array, "coords", ()) else None


def _oriented(library: Any, data: Any) -> Any:
    sides = labels.labels_of(library, "band"), labels.labels_of(library, "label")
    clues = (
        [labels.share_most(side, labels.labels_of(data, "band")) for side in sides],
        [size == data.shape[0] for size in library.shape],
    )
    bands_first = next((rows for rows, columns in clues if rows != columns), None)
    if bands_first is None and all(clues[-1]):
        raise InputError(
            f"the components of the {by(library.shape)} library could be its columns or its rows; "
            "pass `library_orientation='columns'` or `library_orientation='rows'`"
        )
    if bands_first is not False:
        return library
    notes = (
        *library.attrs["notes"],
        "The library's rows are taken as its components, since they match the data.",
    )
    return as_library(assemble(library.values.T, {"band": sides[1], "sample": sides[0]}, {"notes": notes}))


def _along_axis(library: Any, data: Any, notes: list[str]) -> Floats | None:
    name, unit = "wavelength", " nm"
    if not (name in library.coords and name in data.coords):
        name, unit = "band", ""
    axes = [_axis(side, name) for side in (library, data)]
    centres, targets = axes
    if centres is None or targets is None:
        return None
    titles = [side.attrs.get("band_axis", "wavelength (nm)") for side in (library, data)]
    if not unit and _in_other_units(*titles):
        raise InputError(
            f"the library's axis is {titles[0]!r} and the data's {titles[1]!r}; convert one of them"
        )
    widths, target_widths = (_coordinate(side, "fwhm") if unit else None for side in (library, data))
    spectra, copied = resample(library.values, centres, widths, targets, target_widths)
    reached = ~np.isnan(spectra).all(axis=1)
    if not reached.any():
        raise InputError(
            f"the library ({centres.min():g} to {centres.max():g}{unit}) has no values on the bands of the "
            f"data ({targets.min():g} to {targets.max():g}{unit})"
        )
    # Numbers with no unit may be wavenumbers, so they meet wavelengths only where the ranges agree.
    bare, stated = "" in titles, any("band_axis" not in side.attrs for side in (library, data))
    shared = min(centres.max(), targets.max()) - max(centres.min(), targets.min())
    if bare and (shared < 0.75 * min(np.ptp(centres), np.ptp(targets)) if unit else stated):
        owner, option = ("library", "library_") if titles[1] else ("data", "")
        raise InputError(
            f"the {owner}'s axis has no unit, and may not measure what the other's does; give it a "
            f"heading such as nm or cm-1, or pass `{option}wavelengths`"
        )
    if (reached & ~copied).any():
        notes.append(f"The library is resampled from its {len(centres)} bands to those of the data.")
    return spectra


def _axis(side: Any, name: str) -> Floats | None:
    if name == "wavelength" or "band_axis" not in side.attrs:
        return _coordinate(side, "wavelength")
    return np.asarray(side["band"].values, np.float64)


def _in_other_units(*titles: str) -> bool:
    """Whether both headings say what they measure, and differ. Brackets hold a unit."""
    if all(titles) and "axis" not in titles and len(set(map(wavelengths.is_heading, titles))) > 1:
        return True
    units = [re.search(r"[(\[](.+)[)\]]", unicodedata.normalize("NFKC", title).lower()) for title in titles]
    return all(units) and len({"".join(sorted(re.findall(r"\w", unit[1])))[:9] for unit in units if unit}) > 1


def _by_label(library: Any, data: Any, notes: list[str]) -> Floats | None:
    known, wanted = labels.labels_of(library, "band"), labels.labels_of(data, "band")
    measured = ["wavelength" in side.coords or "band_axis" in side.attrs for side in (library, data)]
    for side, axis, other in ((known, measured[0], wanted), (wanted, measured[1], known)):
        if axis and (side is None or labels.numbers(side) is not None):
            if labels.say_nothing(other):
                return None
            if side is None:
                owner, option = ("library", "library_") if other is known else ("data", "")
                raise InputError(
                    f"the {owner} has labels for its bands ({listing(other, 3)}) but no wavelengths to match "
                    f"the other's by; pass `{option}wavelengths`"
                )
    order = labels.matched(known, wanted, ("the library", "the data"), "bands")
    if order is None or known == wanted:
        return None if order is None else library.values
    notes.append("The library is joined to the data by label.")
    if spare := len(library) - (order >= 0).sum():
        notes.append(f"{spare} of the library's labels are not in the data.")
    return np.vstack([library.values, np.full(library.shape[1], np.nan)])[order]


def _by_position(library: Any, data: Any, notes: list[str]) -> Floats:
    spectra, count = library.values, data.shape[0]
    selected, sensor_band = _coordinate(library, "selected"), _coordinate(data, "sensor_band")
    good = _coordinate(data, "good")
    if len(spectra) == count:
        if any(name in side.coords for name in ("wavelength", "band") for side in (library, data)):
            notes.append(
                "The library and the data share no labels or wavelengths, so bands are matched in order."
            )
        return spectra
    if selected is not None and selected.sum() == count:
        notes.append(f"The library's file selects {count} of its {len(spectra)} bands, and those are used.")
        return spectra[selected]
    if sensor_band is not None and len(spectra) == data.attrs.get("sensor_bands") >= sensor_band.max():
        notes.append(f"The data's file lists which of the library's {len(spectra)} bands it has.")
        return spectra[sensor_band - 1]
    if good is not None and good.sum() == len(spectra):
        notes.append(f"The library's {len(spectra)} bands are matched in order to the data's good bands.")
        spread = np.full((count, spectra.shape[1]), np.nan)
        spread[good] = spectra
        return spread
    hint = "they have no wavelengths or labels in common to match them by"
    if spectra.shape[1] == count:
        hint = "if the library's components are its rows, pass `library_orientation='rows'`"
    elif len(spectra) in data.shape[1:]:
        hint = f"try `orientation={'bands-first' if data.ndim == 3 else 'rows'!r}`"
    raise InputError(f"the library has {len(spectra)} bands and the data {count}; {hint}")


def _mostly_known(missing: Bools) -> tuple[Bools, Bools]:
    """The components that have at least half of the library's bands, and the bands that any of them has."""
    known = np.sum(~missing, axis=0)
    kept = (known > 0) & (2 * known >= known.max())
    return np.asarray(~missing[:, kept].all(axis=1)), kept


def _complete_part(missing: Bools) -> tuple[Bools, Bools]:
    """Bands and spectra with no missing value among them.

    Every spectrum that has values stays if that costs at most half of the bands. Otherwise the spectra with
    the most gaps go, as many as leaves the most values.
    """
    reached = ~missing.all(axis=1)
    order = np.argsort(missing.sum(axis=0), kind="stable")[: np.sum(~missing.all(axis=0))]
    kept = np.zeros(missing.shape[1], bool)
    if order.size:
        bands = np.sum(~np.logical_or.accumulate(missing[:, order], axis=1), axis=0)
        most_values = np.argmax(bands * np.arange(1, len(order) + 1)) + 1
        kept[order[: len(order) if 2 * bands[-1] >= reached.sum() else most_values]] = True
    return np.asarray(reached & ~missing[:, kept].any(axis=1)), kept
