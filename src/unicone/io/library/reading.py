"""A library of known spectra, from a file or from memory."""

import os
import re
from typing import Any

import numpy as np
import xarray as xr

from unicone._core import checks
from unicone._core.errors import InputError
from unicone.io import labels, limits
from unicone.io.arrays.axes import Hints
from unicone.io.data import from_anywhere
from unicone.io.frames import labelled
from unicone.io.library.classes import classes_of
from unicone.io.locations import by, locate
from unicone.io.tables.table import TableOptions
from unicone.io.wavelengths import band_coordinates

# The USGS libraries store these records among their spectra, and mark a deleted value with -1.23e34.
_USGS_RECORD = re.compile(r"(Wavelengths|Resolution) +in microns|Data value = channel|error bars to prec")
_USGS_DELETED = (-1.24e34, -1.22e34)


def read_library(
    library: Any,
    *,
    orientation: str | None = None,
    wavelengths: Any = None,
    header: bool | None = None,
    label_columns: int | None = None,
    classes: Any = None,
) -> xr.DataArray:
    """Read known components, and give each a name of its own.

    Parameters
    ----------
    library : path, array, DataFrame or DataArray
        A bare matrix is bands by components. A folder has one in each file.
    orientation : {"columns", "rows"}, optional
        Where the components are. If a labelled table does not show it, `align_library` goes by the data.
    wavelengths, header, label_columns : optional
        As for `read`.
    classes : str, sequence or mapping, optional
        A column of the library's table, or of the CSV file of the same name beside it; or a class for each
        component, in order or by name.

    Returns
    -------
    xarray.DataArray
        Of float64, with dims ``band`` and ``material``, NaN for missing values, and any classes as the
        coordinate ``class``.

    Examples
    --------
    >>> import pandas as pd
    >>> from unicone import io
    >>> table = pd.DataFrame({"name": ["oak", "clay"], "cover": ["tree", "soil"], "B1": 0.1, "B2": 0.2})
    >>> library = io.read_library(table, classes="cover")
    >>> library["material"].values.tolist(), library["class"].values.tolist()
    (['oak', 'clay'], ['tree', 'soil'])
    """
    options = TableOptions(header, label_columns, prefix="library_")
    data = from_anywhere(library, Hints(orientation, is_library=True), options, wavelengths)
    if classes is not None and labelled(data).attrs.get("undecided"):
        # Classes are those of the components, which shows where they are.
        by_row = isinstance(classes, str) or data.shape[0] == len(classes) != data.shape[1]
        data = from_anywhere(
            library, Hints("rows" if by_row else "columns", is_library=True), options, wavelengths
        )
    if data.ndim != 2 or not 0 < data.shape[0] * data.shape[1] <= limits.TABLE_CELLS:
        raise InputError(
            f"the library must be a matrix of bands by components with 1 to {limits.TABLE_CELLS:,} values, "
            f"but its shape is {by(data.shape)}"
        )
    if checks.is_sparse(data):
        data = labelled(data).copy(data=data.toarray())
    known = as_library(data)
    if classes is None:
        return known
    names = labels.labels_of(known, "label") or labels.labels_of(known, "material") or []
    file = locate(library) if isinstance(library, str | os.PathLike) else None
    found = classes_of(classes, names, data.attrs.get("beside", {}), file)
    return known.assign_coords({"class": ("material", np.array(found, dtype=object))})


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
        found = band_coordinates(axes["Wavelengths"], axes.get("Resolution"), "microns")
        coords |= {key: ("band", value) for key, value in found.items()}
    kept = [index for index, match in enumerate(records) if not match]
    coords["material"] = np.array(labels.made_unique([names[index] for index in kept]), dtype=object)
    if given:
        coords["label"] = ("material", np.array(given, dtype=object)[kept])
    if "class" in data.coords:
        coords["class"] = ("material", data["class"].values[kept])
    notes = data.attrs["notes"]
    if len(kept) < len(names):
        notes += (f"{len(names) - len(kept)} records of the library are not spectra, and are left out.",)
    attrs = {key: data.attrs[key] for key in ("undecided", "band_axis") if key in data.attrs} | {
        "notes": notes
    }
    return xr.DataArray(values[:, kept], coords, ("band", "material"), attrs=attrs)
