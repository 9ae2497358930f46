"""Data from a file or from memory, in the one form that the rest of the package takes."""

import dataclasses
import os
import re
from typing import Any

import pandas as pd

from unicone._core import checks
from unicone._core.arrays import Floats
from unicone._core.errors import InputError
from unicone.io import labels, limits
from unicone.io.arrays.axes import Hints
from unicone.io.arrays.lazy import lazy_data
from unicone.io.arrays.memory import from_memory
from unicone.io.arrays.notes import notes_of
from unicone.io.formats import anndata
from unicone.io.formats.detection import Family, catalogue_of, family_of, read_variable
from unicone.io.formats.folders import read_folder
from unicone.io.formats.named.conventions import interpret
from unicone.io.formats.rasters.envi import open_envi
from unicone.io.formats.rasters.geotiff import open_geotiff
from unicone.io.frames import labelled
from unicone.io.locations import Location, Spec, locate, reading
from unicone.io.tables import runs
from unicone.io.tables.data_frames import from_frame
from unicone.io.tables.orientation import orient
from unicone.io.tables.reading import read_table
from unicone.io.tables.table import Table, TableOptions
from unicone.io.wavelengths import band_coordinates, is_heading, is_width_heading


def read(
    path: Spec,
    *,
    orientation: str | None = None,
    wavelengths: Any = None,
    header: bool | None = None,
    label_columns: int | None = None,
) -> Any:
    """Read an image or a table into memory, with physical values and NaN for no data.

    Parameters
    ----------
    path : str or path
        A local file, a folder with one spectrum in each file, or ``FILE:NAME`` to pick a variable, a sheet
        or a layer.
    orientation : {"columns", "rows", "bands-first", "bands-last"}, optional
        Where the samples of a table are, or the bands of a cube, if the file does not say.
    wavelengths : sequence or path, optional
        One for each band, in nm or micrometres, in place of any in the file. A file of them may have a
        column headed ``fwhm`` too.
    header : bool, optional
        Whether a table's first row of numbers is its header.
    label_columns : int, optional
        How many leading columns of a table are labels. The other columns of numbers are then data.

    Returns
    -------
    xarray.DataArray
        With dims ``band``, ``y``, ``x`` for an image and ``band``, ``sample`` for a table, and the
        coordinates ``wavelength`` and ``fwhm`` in nm where they are known. Scale factors and gains are
        applied, and bad bands are NaN. A sparse file gives a ``scipy.sparse.csc_array``, whose labels
        `labelled` gives.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import unicone
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "plots.csv")
    ...     _ = path.write_text("name;450;550;650\\nsoil;0,1;0,2;0,3\\n")
    ...     data = unicone.read(path)
    >>> data.dims, data.wavelength.values.tolist()
    (('band', 'sample'), [450.0, 550.0, 650.0])
    """
    location = locate(path)
    data = from_anywhere(path, Hints(orientation), TableOptions(header, label_columns), wavelengths)
    if checks.is_sparse(data):
        return data
    limits.require_memory(location, data.nbytes)
    data.load()
    data.attrs["notes"] = notes_of(data)
    return data


def open_data(spec: Spec, **options: Any) -> Any:
    """Open a file as `read` does, but read values only when they are indexed.

    The result can be read from several threads, and pickled.

    Parameters
    ----------
    spec : str or path
    **options
        Those of `as_data`.

    Returns
    -------
    xarray.DataArray or scipy.sparse.csc_array
        The attributes ``rows_per_read`` and ``columns_per_read`` give the size of the file's chunks.
    """
    locate(spec)
    return as_data(spec, **options)


def as_data(
    value: Any,
    *,
    orientation: str | None = None,
    library: Any = None,
    wavelengths: Any = None,
    header: bool | None = None,
    label_columns: int | None = None,
) -> Any:
    """Give an array, a DataFrame, a DataArray, an AnnData or a path the form that `open_data` returns.

    A matrix is bands by samples, and a cube rows by columns by bands. Values are not copied or cast
    unless some must change, and Dask arrays stay lazy.

    Parameters
    ----------
    value
    orientation, wavelengths, header, label_columns : optional
        As for `read`.
    library : xarray.DataArray, optional
        From `read_library`. Its labels and its number of bands are evidence of a table's orientation.

    Returns
    -------
    xarray.DataArray or scipy.sparse.csc_array

    Examples
    --------
    >>> from unicone import io
    >>> io.as_data([[1, 2, 3]], orientation="rows", wavelengths=[0.4, 0.5, 0.6]).wavelength.values
    array([400., 500., 600.])
    """
    return from_anywhere(value, Hints(orientation, library), TableOptions(header, label_columns), wavelengths)


def from_anywhere(value: Any, hints: Hints, options: TableOptions, wavelengths: Any = None) -> Any:
    given = None if wavelengths is None else _band_coordinates(wavelengths, f"`{options.prefix}wavelengths`")
    if given:
        hints = dataclasses.replace(hints, bands=len(given["wavelength"]))
    if isinstance(value, str | os.PathLike):
        data = _from_file(locate(value), hints, options)
    elif isinstance(value, pd.DataFrame | pd.Series):
        data = from_frame(pd.DataFrame(value), hints, options)
    elif anndata.is_object(value):
        data = _by_columns(anndata.from_object(value), hints.called, hints)
    else:
        data = from_memory(value, hints)
    if not given:
        return data if checks.is_sparse(data) else _with_axis(data)
    if hints.bands != data.shape[0]:
        raise InputError(f"`{options.prefix}wavelengths` has {hints.bands} values, for {data.shape[0]} bands")
    frame = labelled(data).drop_vars("fwhm", errors="ignore")
    frame = frame.assign_coords({name: ("band", values) for name, values in given.items()})
    frame.attrs = {key: value for key, value in frame.attrs.items() if key not in ("undecided", "band_axis")}
    if not checks.is_sparse(data):
        return frame
    data.frame = frame
    return data


def _with_axis(data: Any) -> Any:
    """Marks the numbers that label an array's bands as an axis, if they are one and are not wavelengths."""
    known = "wavelength" in data.coords or "band_axis" in data.attrs
    if known or "band" not in data.coords or data["band"].dtype.kind not in "iuf":
        return data
    title = data.attrs.get("dims", ["band"])[0]
    if runs.axis_of(data["band"].values, title) is not None:
        unit = data["band"].attrs.get("units")
        data.attrs["band_axis"] = "" if title == "band" else f"{title} ({unit})" if unit else title
    return data


def _band_coordinates(given: Any, option: str) -> dict[str, Floats]:
    """From numbers, from text such as "400,500", or from a file of one row or column."""
    unit, widths = "", None
    if isinstance(given, str) and re.fullmatch(r"[\d. ]+(?:,[\d. ]+)+", given):
        given = labels.numbers(given.split(","))
    elif isinstance(given, str | os.PathLike) and family_of(locate(given)) is Family.VARIABLES:
        given = read_variable(locate(given), vector=True)
    elif isinstance(given, str | os.PathLike):
        table = read_table(locate(given), TableOptions(label_columns=0, exact=True))
        table = table.transposed() if len(table.values) == 1 else table
        names = [] if table.columns is None else labels.texts(table.columns)
        named = [
            [column for column, name in enumerate(names) if heads(name)]
            for heads in (is_heading, is_width_heading)
        ]
        given, unit = (table.values[:, named[0][0]], names[named[0][0]]) if named[0] else (table.values, "")
        widths = table.values[:, named[1][0]] if named[1] else None
    centres = checks.real_array(option, given)
    found = band_coordinates(centres, widths, unit) if centres.size == max(centres.shape, default=0) else {}
    if not found:
        raise InputError(f"{option} must be one row or column of positive numbers, in nm or micrometres")
    return found


def _by_columns(table: Table, name: str, hints: Hints) -> Any:
    """For formats that say where their samples are."""
    return orient(table, name, dataclasses.replace(hints, orientation="columns"))


def _from_file(location: Location, hints: Hints, options: TableOptions) -> Any:
    family = family_of(location)
    if family is Family.TABLE:
        return orient(read_table(location, options), location.shown, hints)
    if family in (Family.FOLDER, Family.ANNDATA):
        table = read_folder(location, options) if family is Family.FOLDER else anndata.from_file(location)
        return _by_columns(table, location.shown, hints)
    if family is not Family.VARIABLES:
        return lazy_data(location, (open_envi if family is Family.ENVI else open_geotiff)(location, hints))
    catalogue = catalogue_of(location)
    variable = catalogue.choose()
    if variable.sparse:
        return from_memory(catalogue.load(variable), hints)
    with reading(location):
        stored = interpret(catalogue, variable, hints)
    return lazy_data(location, stored)
