"""A library on the bands of the data: by wavelength, by label, or by position."""

import dataclasses
from collections import Counter
from typing import Any

import numpy as np

from unicone._core.arrays import Bools, Floats
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.io import labels
from unicone.io.arrays.canonical import assemble
from unicone.io.library.reading import as_library
from unicone.io.library.resampling import resample
from unicone.io.locations import by, listing


@record
class AlignedLibrary:
    """Known spectra on the bands of the data.

    Attributes
    ----------
    W : ndarray
        Finite, with a row for each covered band and a column for each name.
    covered : ndarray of bool
        For each band of the data, whether the library has it.
    names : tuple of str
    notes : tuple of str
        What was resampled or left out, in sentences.
    """

    W: Floats
    covered: Bools
    names: tuple[str, ...] = dataclasses.field(repr=False)
    notes: tuple[str, ...]


def align_library(library: Any, data: Any) -> AlignedLibrary:
    """Put a library on the bands of the data, and leave out the bands that it does not cover.

    Parameters
    ----------
    library : xarray.DataArray
        From `read_library`.
    data : xarray.DataArray or sparse array
        From `open_data` or `as_data`, with all its bands. Its values are not read.

    Returns
    -------
    AlignedLibrary
    """
    if library.attrs.get("undecided"):
        library = _oriented(library, data)
    notes = list(library.attrs.get("notes", ()))
    names = labels.labels_of(library, "material") or []
    if np.isinf(library.values).any():
        raise InputError(
            f"the library's {names[np.isinf(library.values).any(axis=0).argmax()]!r} is infinite"
        )
    spectra = _by_wavelength(library, data, notes)
    if spectra is None:
        spectra = _by_label(library, data, notes)
    if spectra is None:
        spectra = _by_position(library, data, notes)
    covered, kept = _complete_part(np.isnan(spectra))
    if not covered.any():
        raise InputError("the library has no values on the bands of the data")
    if not kept.all():
        dropped = [name for name, keep in zip(names, kept, strict=True) if not keep]
        notes.append(
            f"{len(dropped)} spectra with too many missing values are left out: {listing(dropped, 3)}."
        )
    if not covered.all():
        notes.append(
            f"The library does not cover {np.sum(~covered)} of the {len(covered)} bands, which are left out."
        )
    W = np.ascontiguousarray(spectra[np.ix_(covered, kept)])
    return AlignedLibrary(W, covered, tuple(np.array(names, dtype=object)[kept]), tuple(notes))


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
            f"cannot tell whether the spectra of the {by(library.shape)} library are its columns or "
            "its rows; pass --library-orientation columns or --library-orientation rows"
        )
    if bands_first is not False:
        return library
    notes = (
        *library.attrs["notes"],
        "The library's rows are taken as its spectra, since they match the data.",
    )
    return as_library(assemble(library.values.T, {"band": sides[1], "sample": sides[0]}, {"notes": notes}))


def _by_wavelength(library: Any, data: Any, notes: list[str]) -> Floats | None:
    centres, targets = _coordinate(library, "wavelength"), _coordinate(data, "wavelength")
    if centres is None or targets is None:
        return None
    widths, target_widths = _coordinate(library, "fwhm"), _coordinate(data, "fwhm")
    spectra, copied = resample(library.values, centres, widths, targets, target_widths)
    reached = ~np.isnan(spectra).all(axis=1)
    if not reached.any():
        raise InputError(
            f"the library ({centres.min():g} to {centres.max():g} nm) has no values on the bands of the data "
            f"({targets.min():g} to {targets.max():g} nm)"
        )
    if (reached & ~copied).any():
        notes.append(f"The library is resampled from its {len(centres)} bands to those of the data.")
    return spectra


def _by_label(library: Any, data: Any, notes: list[str]) -> Floats | None:
    known, wanted = labels.labels_of(library, "band"), labels.labels_of(data, "band")
    if not known or not wanted or known == wanted:
        return None
    known_keys, wanted_keys = labels.keys(known), labels.keys(wanted)
    shared = set(known_keys) & set(wanted_keys)
    # Band names in an image, and numbers from 0 or from 1, need not mean what a table's labels do.
    if data.ndim == 3 or labels.are_counters(known) or labels.are_counters(wanted):
        if len(shared) < min(len(known), len(wanted)):
            return None
    elif not shared:
        raise InputError(
            f"the labels of the library's bands ({listing(known, 3)}) match none of the data's "
            f"({listing(wanted, 3)})"
        )
    for owner, given, keys in (("library", known, known_keys), ("data", wanted, wanted_keys)):
        key, count = Counter(keys).most_common(1)[0]
        if count > 1:
            raise InputError(
                f"cannot join by label: the {owner} has {given[keys.index(key)]!r} {count} times"
            )
    notes.append("The library is joined to the data by label.")
    if len(shared) < len(known):
        notes.append(f"{len(known) - len(shared)} of the library's labels are not in the data.")
    position = {key: index for index, key in enumerate(known_keys)}
    padded = np.vstack([library.values, np.full(library.shape[1], np.nan)])
    return padded[[position.get(key, -1) for key in wanted_keys]]


def _by_position(library: Any, data: Any, notes: list[str]) -> Floats:
    spectra, count = library.values, data.shape[0]
    selected, sensor_band = _coordinate(library, "selected"), _coordinate(data, "sensor_band")
    good = _coordinate(data, "good")
    if len(spectra) == count:
        if ("wavelength" in library.coords) != (_coordinate(data, "wavelength") is not None):
            notes.append(
                "Only one of the library and the data has wavelengths, so bands are matched in order."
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
        hint = "if the library's spectra are its rows, pass --library-orientation rows"
    elif len(spectra) in data.shape[1:]:
        hint = "try --orientation " + ("bands-first" if data.ndim == 3 else "rows")
    raise InputError(f"the library has {len(spectra)} bands and the data {count}; {hint}")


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
