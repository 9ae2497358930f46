"""Matrices as they are stored, for checking and identifying factors. This path imports little."""

import dataclasses

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Matrix
from unicone.io.formats.detection import Family, family_of, read_variable
from unicone.io.labels import labels_of, texts
from unicone.io.locations import Spec, locate
from unicone.io.tables.reading import read_table
from unicone.io.tables.table import Table, TableOptions


def read_matrix(spec: Spec, *, header: bool | None = None, label_columns: int | None = None) -> Matrix:
    """Read a matrix with its rows and columns as the file has them. No number is left out on a guess.

    Parameters
    ----------
    spec : str or path
        A local file, or ``FILE:NAME`` to pick a variable or a sheet.
    header, label_columns : optional
        As for `read`.

    Returns
    -------
    ndarray or scipy.sparse.csc_array
        Without any labels. An image gives its layers by its unmasked pixels. A table gives integers if
        doubles cannot hold its whole numbers.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from unicone import io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "H.csv")
    ...     _ = path.write_text("type,price\\n1,0\\n0,1\\n")
    ...     io.read_matrix(path).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    return _stored(spec, TableOptions(header, label_columns, exact=True)).values


def read_labelled(spec: Spec, *, header: bool | None = None, label_columns: int | None = None) -> Table:
    """Read a matrix as `read_matrix` does, with its labels as text, and notes on what was left out.

    Returns
    -------
    Table

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from unicone import io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "H.csv")
    ...     _ = path.write_text("Run 4\\n,May,June\\nore,1,0\\n")
    ...     table = io.read_labelled(path)
    >>> table.rows, table.notes
    (['ore'], ("H.csv: Lines skipped as text: 'Run 4'.",))
    """
    table = _stored(spec, TableOptions(header, label_columns, exact=True))
    return table if table.rows is None else dataclasses.replace(table, rows=texts(table.rows))


def _stored(spec: Spec, options: TableOptions) -> Table:
    location = locate(spec)
    family = family_of(location)
    if family is Family.TABLE:
        return read_table(location, options)
    if family is Family.VARIABLES:
        return Table(read_variable(location))
    image = read_pixels(spec)
    if checks.is_sparse(image.values) or not (masked := np.isnan(image.values).all(axis=0)).any():
        return image
    note = f"Pixels with no values, which are left out: {masked.sum():,}."
    return image.without_columns(np.flatnonzero(masked).tolist()).noting(note)


def read_mask(spec: Spec) -> np.ndarray:
    """Read one value for each pixel or sample, as stored: a matrix, a vector or an image of one band.

    Returns
    -------
    ndarray
        NaN where the file has no data.
    """
    location = locate(spec)
    family = family_of(location)
    if family is Family.TABLE:
        return read_table(location, TableOptions(exact=True)).values
    if family is Family.VARIABLES:
        values = read_variable(location, vector=True)
        return values.toarray() if checks.is_sparse(values) else values
    from unicone.io.data import open_data

    image = open_data(spec)
    if len(image) != 1:
        raise location.error(f"a mask has one band, not {len(image)}")
    return image.values[0]


def read_pixels(spec: Spec, *, by_columns: bool = False) -> Table:
    """Data as bands by pixels, row after row. `by_columns` keeps the order of a file that has its own."""
    from unicone.io.data import read
    from unicone.io.frames import labelled

    data = read(spec)
    frame = labelled(data)
    if not checks.is_sparse(data):
        data = data.values.reshape(
            len(data), -1, order=frame.attrs.get("pixel_order", "C") if by_columns else "C"
        )
    bands = labels_of(frame, "wavelength") or labels_of(frame, "band")
    corner = "wavelength (nm)" if "wavelength" in frame.coords else ""
    return Table(data, bands, labels_of(frame, "sample"), corner, frame.attrs["notes"])
