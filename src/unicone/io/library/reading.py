"""A library of known spectra, from a file or from memory."""

import re
from typing import Any

import numpy as np
import xarray as xr

from unicone._core import checks
from unicone._core.errors import InputError
from unicone.io import labels, limits, wavelengths
from unicone.io.arrays.axes import Hints
from unicone.io.data import from_anywhere
from unicone.io.locations import by

# The USGS libraries store these records among their spectra, and mark a deleted value with -1.23e34.
_USGS_RECORD = re.compile(r"(Wavelengths|Resolution) +in microns|Data value = channel|error bars to prec")
_USGS_DELETED = (-1.24e34, -1.22e34)


def read_library(library: Any, *, orientation: str | None = None) -> xr.DataArray:
    """Read known spectra, and give each a name of its own.

    Parameters
    ----------
    library : path, array, DataFrame or DataArray
        A bare matrix is bands by materials.
    orientation : {"columns", "rows"}, optional
        Where the spectra are. If a labelled table does not show it, `align_library` settles it by the data.

    Returns
    -------
    xarray.DataArray
        Of float64, with dims ``band`` and ``material``, and NaN for missing values.
    """
    data = from_anywhere(library, Hints(orientation, is_library=True))
    if data.ndim != 2 or not 0 < data.shape[0] * data.shape[1] <= limits.TABLE_CELLS:
        raise InputError(
            f"the library must be a matrix of bands by materials with 1 to {limits.TABLE_CELLS:,} values, "
            f"but its shape is {by(data.shape)}"
        )
    if checks.is_sparse(data):
        data = from_anywhere(data.toarray(), Hints())
    return as_library(data)


def as_library(data: xr.DataArray) -> xr.DataArray:
    """The coordinate `label` keeps the names as they were given."""
    values = np.array(data.values, np.float64)
    values[(values > _USGS_DELETED[0]) & (values < _USGS_DELETED[1])] = np.nan
    given = labels.labels_of(data, "sample")
    names = [" ".join(name.split()) for name in given or [""] * values.shape[1]]
    names = [name or f"material {index}" for index, name in enumerate(names, 1)]
    coords: dict[Any, Any] = {
        key: coord.variable for key, coord in data.coords.items() if coord.dims == ("band",)
    }
    records = list(map(_USGS_RECORD.match, names))
    axes = {match[1]: values[:, index] for index, match in enumerate(records) if match and match[1]}
    if "Wavelengths" in axes and "wavelength" not in coords:
        found = wavelengths.band_coordinates(axes["Wavelengths"], axes.get("Resolution"), "microns")
        coords |= {key: ("band", value) for key, value in found.items()}
    kept = [index for index, match in enumerate(records) if not match]
    coords["material"] = np.array(labels.made_unique([names[index] for index in kept]), dtype=object)
    if given:
        coords["label"] = ("material", np.array(given, dtype=object)[kept])
    notes = data.attrs["notes"]
    if len(kept) < len(names):
        notes += (f"{len(names) - len(kept)} records of the library are not spectra, and are left out.",)
    attrs = {"notes": notes, **({"undecided": True} if data.attrs.get("undecided") else {})}
    return xr.DataArray(values[:, kept], coords, ("band", "material"), attrs=attrs)
