"""Whether a table's samples are its rows or its columns, and what its labels say about the bands."""

import dataclasses
from typing import Any

import numpy as np
import xarray as xr

from unicone._core import checks
from unicone._core.errors import InputError
from unicone.io import labels, wavelengths
from unicone.io.arrays.axes import Hints
from unicone.io.arrays.canonical import assemble
from unicone.io.locations import by, listing
from unicone.io.tables import headings, runs
from unicone.io.tables.columns import COORDINATES, PIVOT
from unicone.io.tables.table import Table
from unicone.io.wavelengths import is_width_heading


def orient(table: Table, name: str, hints: Hints, *, in_memory: bool = False) -> Any:
    """The table as a DataArray of (band, sample), or as a sparse matrix whose `frame` is one.

    Without evidence, a table with no labels and a DataFrame have their samples in columns. A library is
    marked as undecided, for the data to settle. Any other table is refused.
    """
    table = _with_axis_row(table)
    bands_first = _evidence(table, hints) if hints.bands_first is None else hints.bands_first
    attrs: dict[str, Any] = {}
    if bands_first is None and hints.is_library:
        attrs = {} if table.rows is table.columns is None else {"undecided": True}
    elif bands_first is None:
        if not (in_memory or (labels.say_nothing(table.rows) and labels.say_nothing(table.columns))):
            columns, rows = ("" if s is None else f" ({listing(s, 2)})" for s in (table.columns, table.rows))
            raise InputError(
                f"{name}: the samples of this {by(table.values.shape)} table could be its columns{columns} "
                f"or its rows{rows}; pass `orientation='columns'` or `orientation='rows'`"
            )
        table = table.noting("No label says where the samples are, so they are taken to be the columns.")
    titles = _titles(table)
    if bands_first is False:
        table, titles, attrs["transposed"] = table.transposed(), titles[::-1], True
        if hints.orientation is None and not hints.is_library:
            table = table.noting("The table's rows are taken as the samples, going by its labels or size.")
    if hints.is_library and not bands_first:
        attrs["beside"] = table.beside
    return _as_data(table, name, titles, attrs)


def _titles(table: Table) -> tuple[str, str]:
    """The headings of the rows' and of the columns' labels. An axis's name goes with the side of numbers."""
    across = headings.names_spectrum_axis(table.corner) and labels.numbers(table.rows) is None
    return ("", table.corner) if across and labels.numbers(table.columns) is not None else (table.corner, "")


def _with_axis_row(table: Table) -> Table:
    """Wavelengths in one of the first rows, below other names for the bands, become the columns' labels."""
    first = table.rows[:3] if isinstance(table.rows, list) and not checks.is_sparse(table.values) else []
    for row in (row for row, label in enumerate(first) if headings.names_spectrum_axis(label)):
        line, others = table.values[row], np.delete(table.values[:9], row, axis=0).T
        if others.size and (runs.is_axis(line, others) or runs.one_way(line)):
            rest = table.transposed().without_columns([row]).transposed()
            return dataclasses.replace(rest, columns=line, corner=first[row], beside={})
    return table


def _evidence(table: Table, hints: Hints) -> bool | None:
    """Whether the rows are the bands, by the first clue that points one way only."""
    sides, titles, library = (table.rows, table.columns), _titles(table), hints.library
    if sum(sized := [size == hints.bands for size in table.values.shape]) == 1:
        return sized[0]
    if table.rows is table.columns is None and not table.beside:
        return None
    dims = [] if library is None else ["band", "label"] if library.attrs.get("undecided") else ["band"]
    counts = [library.shape[axis] for axis in range(len(dims))]
    axes = [runs.axis_of(side, title) is not None for side, title in zip(sides, titles, strict=True)]
    clues = (
        (axis and headings.names_spectrum_axis(title) for axis, title in zip(axes, titles, strict=True)),
        (any(labels.share_most(side, labels.labels_of(library, dim)) for dim in dims) for side in sides),
        map(labels.name_bands, sides),
        (False, COORDINATES[0] in table.beside),
        (bool(_wavelengths(side, title)) for side, title in zip(sides, titles, strict=True)),
        (any(map(headings.names_bands, [table.corner, *table.beside])), False),
        (axis and (hints.is_library or "band_axis" in getattr(library, "attrs", ())) for axis in axes),
        (size in counts for size in table.values.shape),
        # The data settles a library more surely than these do.
        (labels.name_samples(side) and not hints.is_library for side in reversed(sides)),
        (False, headings.names_samples(table.corner) and not hints.is_library),
        (False, axes[1] and table.rows is not None and (not axes[0] or headings.names_axis(table.corner))),
    )
    return next((rows for rows, columns in clues if rows != columns), None)


def _wavelengths(side: labels.Labels | None, title: str, widths: Any = None) -> dict[str, Any]:
    """Numbers under any other word for labels are not wavelengths, however they run."""
    if side is None or (headings.names_labels(title) and not headings.names_bands(title)):
        return {}
    other = headings.names_bands(title) and not (wavelengths.is_heading(title) or "band" in title.lower())
    return {} if other else wavelengths.from_labels(side, title, widths)


def _as_data(table: Table, name: str, titles: tuple[str, str], attrs: dict[str, Any]) -> Any:
    names = table.columns if isinstance(table.columns, list) and len(table.columns) > 1 else []
    widths = [c % len(names) for c in (*range(len(names))[:9], -1) if names and is_width_heading(names[c])]
    coords = _wavelengths(table.rows, titles[0], table.values[:, widths[0]] if widths else None)
    axis = runs.axis_of(table.rows, titles[0])
    if widths and (coords or axis is not None):
        table = table.without_columns(widths[:1])
    if axis is None and headings.names_spectrum_axis(titles[0]) and isinstance(table.rows, list):
        wrong = [label for label in table.rows if not wavelengths.is_label(label.lstrip("-"))]
        if 0 < 2 * len(wrong) < len(table.rows):
            raise InputError(f"{name}: it has {wrong[0][:40]!r} where a number of {titles[0]!r} should be")
    if axis is not None and (2 * runs.levels(axis) <= len(axis) or runs.restarts(axis)):
        raise InputError(f"{name}: its axis repeats, as in a long table; {PIVOT}")
    if not coords:
        coords["band"] = table.rows if axis is None else axis
    elif not wavelengths.is_heading(titles[0]) and (bare := labels.numbers(table.rows)) is not None:
        # They may be another axis, and can then be matched with one.
        coords["band"] = axis = bare
        table = table.noting(
            f"The bands' labels, {bare[0]:g} to {bare[-1]:g}, have no unit, and are taken as wavelengths "
            "unless they are matched with another kind of axis."
        )
    if "band" in coords and axis is not None:
        attrs["band_axis"] = (
            titles[0] if headings.names_axis(titles[0]) or not coords.keys() - {"band"} else ""
        )
    coords["sample"] = table.columns
    if (times := runs.axis_of(table.columns, titles[1])) is not None:
        coords["sample"], attrs["sample_axis"] = times, titles[1]
    for key in COORDINATES:
        if len(table.beside.get(key, ())) == table.values.shape[1]:
            coords[key] = xr.Variable("sample", table.beside[key])
    attrs["notes"] = table.notes
    if not checks.is_sparse(table.values):
        return assemble(table.values, coords, attrs)
    matrix = checks.matrix(name, table.values)
    matrix.frame = assemble(np.broadcast_to(np.float32(np.nan), matrix.shape), coords, attrs)
    matrix.attrs = matrix.frame.attrs
    return matrix
