"""Data from a file or from memory, in the one form that the rest of the package takes."""

import os
from typing import Any

from unicone._core import checks
from unicone.io import limits
from unicone.io.arrays.axes import Hints
from unicone.io.arrays.lazy import lazy_data
from unicone.io.arrays.memory import from_memory
from unicone.io.formats.conventions import interpret
from unicone.io.formats.detection import Family, catalogue_of, family_of
from unicone.io.formats.envi import open_envi
from unicone.io.formats.geotiff import open_geotiff
from unicone.io.locations import Location, Spec, locate, reading
from unicone.io.tables.layout import read_table
from unicone.io.tables.orientation import orient


def read(path: Spec, *, orientation: str | None = None) -> Any:
    """Read an image or a table into memory, with physical values and NaN for no data.

    Parameters
    ----------
    path : str or path
        A local file, or ``FILE:NAME`` to pick a variable or a sheet.
    orientation : {"columns", "rows", "bands-first", "bands-last"}, optional
        Where the samples of a table are, or the bands of a cube, if the file does not say.

    Returns
    -------
    xarray.DataArray
        With dims ``band``, ``y``, ``x`` for an image and ``band``, ``sample`` for a table, and the
        coordinates ``wavelength`` and ``fwhm`` in nm where they are known. Scale factors and gains are
        applied, and bad bands are NaN. A sparse file gives a ``scipy.sparse.csc_array``.
    """
    data = open_data(path, orientation=orientation)
    if checks.is_sparse(data):
        return data
    limits.require_memory(locate(path), data.nbytes)
    return data.load()


def open_data(spec: Spec, *, orientation: str | None = None, library: Any = None) -> Any:
    """Open a file as `read` does, but read values only when they are indexed.

    The result can be read from several threads, and pickled.

    Parameters
    ----------
    spec : str or path
    orientation : str, optional
    library : xarray.DataArray, optional
        From `read_library`. Its labels and its number of bands are evidence of a table's orientation.

    Returns
    -------
    xarray.DataArray or scipy.sparse.csc_array
        The attributes ``rows_per_read`` and ``columns_per_read`` give the size of the file's chunks.
    """
    return _from_file(locate(spec), Hints(orientation, library))


def as_data(value: Any, *, orientation: str | None = None, library: Any = None) -> Any:
    """Give an array, a DataFrame, a DataArray or a path the form that `open_data` returns.

    A matrix is bands by samples, and a cube rows by columns by bands. Values are not copied or cast,
    and Dask arrays stay lazy.

    Returns
    -------
    xarray.DataArray or scipy.sparse.csc_array
    """
    return from_anywhere(value, Hints(orientation, library))


def from_anywhere(value: Any, hints: Hints) -> Any:
    return (
        _from_file(locate(value), hints)
        if isinstance(value, str | os.PathLike)
        else from_memory(value, hints)
    )


def _from_file(location: Location, hints: Hints) -> Any:
    family = family_of(location)
    if family is Family.TABLE:
        return orient(read_table(location), location.shown, hints)
    if family is not Family.VARIABLES:
        return lazy_data(location, (open_envi if family is Family.ENVI else open_geotiff)(location, hints))
    catalogue = catalogue_of(location)
    variable = catalogue.choose()
    if variable.sparse:
        return from_memory(catalogue.load(variable), hints)
    with reading(location):
        stored = interpret(catalogue, variable, hints)
    return lazy_data(location, stored)
