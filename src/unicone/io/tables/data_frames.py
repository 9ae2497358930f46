"""A DataFrame, read as the same table in a file would be."""

import dataclasses

import numpy as np
import pandas as pd
import xarray as xr

from unicone._core.errors import InputError
from unicone.io import labels, wavelengths
from unicone.io.arrays.axes import Hints
from unicone.io.tables import headings, runs
from unicone.io.tables.columns import TableBody
from unicone.io.tables.grid import SPOILED
from unicone.io.tables.orientation import orient
from unicone.io.tables.reshaping import as_data_table
from unicone.io.tables.table import Table, TableOptions

_NUMERIC = ("integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty")
_WORDED = ("string", "categorical", "datetime64", "datetime", "date")


def from_frame(frame: pd.DataFrame, hints: Hints, options: TableOptions) -> xr.DataArray:
    name = hints.called
    rows, names = _labels(frame.index), _labels(frame.columns)
    columns = _columns(name, frame, None if names is None else labels.texts(names))
    named = isinstance(names, list) or options.label_columns or columns.texts
    if rows is not None and options.label_columns is None:
        # The index holds the labels, so only metadata can stand among the columns.
        options = dataclasses.replace(options, label_columns=0)
    table = as_data_table(columns, options) if named and frame.size else Table(columns.values, None, names)
    if table.rows is None or (rows is not None and not headings.names_spectrum_axis(table.corner)):
        corner = str(frame.index.name or frame.columns.name or "")
        table = (
            dataclasses.replace(table, rows=rows, corner=corner) if len(table.values) == len(frame) else table
        )
    if hints.orientation is None:
        hints = dataclasses.replace(hints, orientation=_orientation_of(frame, hints))
    data = orient(table, name, hints, in_memory=True)
    # Labels keep their own type, such as dates.
    own = [frame.index if table.rows is rows else None, frame.columns]
    kept = {
        dim: index.to_flat_index().to_numpy()
        for dim, index in zip(data.dims, own[::-1] if data.attrs.get("transposed") else own, strict=True)
        if index is not None and dim in data.coords and len(index) == data.sizes[dim]
        if f"{dim}_axis" not in data.attrs or index.dtype.kind in "iuf"
    }
    return data.assign_coords(kept)


def _columns(name: str, frame: pd.DataFrame, names: list[str] | None) -> TableBody:
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(frame.dtypes)):
        return TableBody(name, frame.to_numpy(), names, {})
    values, texts = np.full(frame.shape, np.nan, order="F"), dict[int, labels.Labels]()
    for position, (label, column) in enumerate(frame.items()):
        kind = pd.api.types.infer_dtype(column)
        if kind in _NUMERIC:
            values[:, position] = column.astype("Float64").to_numpy(np.float64, na_value=np.nan)
            continue
        texts[position] = words = ["" if pd.isna(cell) else str(cell) for cell in column.tolist()]
        # Numbers that pandas left as text are not labels.
        if kind not in _WORDED or (
            position
            and kind == "string"
            and any(map(SPOILED.fullmatch, words))
            and not any(word.endswith("+") for word in words)
        ):
            raise InputError(f"{name} must hold real numbers, but its column {label!r} does not")
    return TableBody(name, values, names, texts)


def _orientation_of(frame: pd.DataFrame, hints: Hints) -> str | None:
    """What the columns' own name and type say, which their labels as text do not."""
    if headings.names_bands(str(frame.columns.name)) and not headings.names_bands(str(frame.index.name)):
        return "rows"
    if hints.is_library or frame.columns.dtype.kind not in "iu" or not frame.columns.size:
        return None
    # A selection of numbered columns rises as wavelengths do, but by small or uneven steps.
    numbers = frame.columns.to_numpy(np.float64)
    spectral = len(numbers) >= runs.LONG and wavelengths.plausible(numbers) and runs.regular(numbers)
    fits = hints.library is None or len(hints.library) == len(frame)
    return "columns" if fits and not (spectral and np.median(np.abs(np.diff(numbers))) > 2) else None


def _labels(index: pd.Index) -> labels.Labels | None:
    if index.dtype.kind in "iuf":
        return labels.unless_default(index.to_numpy())
    return labels.unless_default(
        [" ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in index.tolist()]
    )
