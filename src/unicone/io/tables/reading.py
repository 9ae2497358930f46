"""A file's table: its numbers, and the labels of its rows and columns."""

import dataclasses
import itertools
import re
from contextlib import suppress

import numpy as np

from unicone._core.arrays import Floats, Matrix
from unicone.io import labels, limits
from unicone.io.labels import Labels
from unicone.io.locations import Location, listing, reading
from unicone.io.tables import bulk, headings, runs
from unicone.io.tables.cells import WORKBOOKS, read_bytes, read_cells
from unicone.io.tables.columns import TableBody
from unicone.io.tables.grid import NUMBER, SPOILED, TEXT, Grid, parse_grid
from unicone.io.tables.header import Extent, find_extent, is_counter
from unicone.io.tables.reshaping import as_data_table
from unicone.io.tables.table import Layout, Table

_WITH_UNIT = re.compile(rf"{SPOILED.pattern}(?:(?<= )[^\d\s]{{1,6}}\d?)?")


def read_table(location: Location, layout: Layout) -> Table:
    with reading(location):
        size = location.path.stat().st_size
        if layout.exact and not (layout.header or layout.label_columns) and location.suffix not in WORKBOOKS:
            with suppress(ValueError):
                return Table(_unlabelled(location))
        # A long file is judged by its ends. If that fails in any way, its cells are looked at one by one.
        found = None
        if bulk.repays(size) and location.suffix not in WORKBOOKS:
            with suppress(ValueError):
                found = _columns(parse_grid(location, read_cells(location, abridged=True)), layout)
        columns, notes = found or _columns(parse_grid(location, read_cells(location)), layout)
    table = as_data_table(columns, layout)
    table = _without_total(_without_total(table, layout).transposed(), layout).transposed()
    notes += table.notes
    if missing := np.count_nonzero(np.isnan(table.values)):
        notes.append(f"Cells with no value: {missing:,}.")
    return dataclasses.replace(table, notes=tuple(f"{location.path.name}: {note}" for note in notes))


def _unlabelled(location: Location) -> Floats:
    """A matrix in which nothing could be a label or be rounded, which most factors are."""
    values = bulk.plain_matrix(read_bytes(location))
    limits.require_within(location, "cells", values.size, limits.TABLE_CELLS)
    counted = any(line[:2].tolist() in ([0, 1], [1, 2]) for line in (values[0], values[:, 0]))
    if counted or not max(values.max(), -values.min()) < 2**53:
        raise ValueError("needs a closer look")
    return values


def _columns(grid: Grid, layout: Layout) -> tuple[TableBody, list[str]]:
    extent = find_extent(grid, layout)
    body, names, cells = extent.body, extent.names, grid.cells
    notes = [extent.note] if extent.note else []
    if extent.skipped:
        openings = [next(filter(None, map(str.strip, grid.texts[row]))) for row in extent.skipped]
        notes.append(f"Lines skipped as text: {listing([repr(text[:30]) for text in openings], 4)}.")
    used = np.asarray(grid.kinds[body].any(axis=0))
    lengths = np.array([len(row) for row in cells.rows[body]])
    if lengths.min() <= np.flatnonzero(used)[-1]:
        usual = int(np.argmax(lengths == np.sort(lengths)[len(lengths) // 2]))
        odd = int(np.argmin(lengths) if lengths.min() < lengths[usual] else np.argmax(lengths))
        line = cells.lines[body.start + usual]
        raise grid.error(body.start + odd, f"has {lengths[odd]} cells, but line {line} has {lengths[usual]}")
    width, worded = int(lengths.max()), _worded(grid, extent, layout)
    values, used = grid.values[body, :width], used[:width]
    texts: dict[int, Labels] = {column: grid.labels(body, column) for column in worded}
    if cells.middle:
        values = _with_middle(grid, body, values, texts)
        used[~used] = ~np.isnan(values[:, ~used]).all(axis=0)
    # An empty column with a name is a sample or a band that has no values.
    for column in np.flatnonzero(~used) if names else ():
        used[column] = bool(names and names[column] and not headings.names_labels(names[column]))
    kept = np.flatnonzero(used)
    first = kept[0]
    if (
        not names
        and len(kept) > 1
        and layout.label_columns is None
        and len(values) > 2
        and runs.counts(values[:, first])
    ):
        counter = is_counter(grid, (body, first), (body, slice(kept[1], None)), layout.exact)
        if counter is None:
            raise grid.location.error(f"its first column counts the rows, and {layout.labels_or_data(0)}")
        if counter:
            texts[first] = values[:, first].astype(np.int64)
            notes.append("The first column counts the rows, and is left out.")
        elif layout.exact:
            notes.append(
                "The first column is kept as data; if it only counts the rows, pass `label_columns=1`."
            )
    if layout.exact and (np.abs(values) >= 2**53).any():
        values = _unrounded(grid, body, values, [column for column in kept.tolist() if column not in worded])
    place = {column: position for position, column in enumerate(kept.tolist())}
    return TableBody(
        grid.location.shown,
        values if len(kept) == width else values[:, kept],
        names and [names[column] for column in kept],
        {place[column]: text for column, text in texts.items()},
        None if cells.middle else lambda column: grid.labels(body, int(kept[column])),
    ), notes


def _worded(grid: Grid, extent: Extent, layout: Layout) -> list[int]:
    """The columns of text. Text among numbers, or numbers with units, is an error."""
    kinds, start = grid.kinds[extent.body], extent.body.start
    used = np.flatnonzero(kinds.any(axis=0))
    texts, numbers = (kinds == TEXT).sum(axis=0), (kinds == NUMBER).sum(axis=0)
    worded = np.flatnonzero(texts).tolist()
    for column in worded:
        cells = grid.texts[extent.body, column]
        row = int(np.argmax(kinds[:, column] == TEXT))
        name = extent.names[column] if extent.names else None
        position = int(np.searchsorted(used, column))
        leads, mostly = texts[used[:position]].all(), texts[column] > numbers[column]
        if not position and name is not None:
            sound = mostly or not name or headings.names_labels(name)
            sound |= texts[column] == 1 and headings.names_total(cells[-1].strip())
        elif name is not None and re.fullmatch(r"\d\+", cells[row].strip()):
            # The last of a few classes, such as "5 or more".
            sound = texts[used[:position]].any() and not (grid.values[extent.body, column] > 9).any()
        else:
            sound = mostly and not _WITH_UNIT.fullmatch(cells[row].strip())
            sound &= leads or (name is not None and not numbers[column])
        if not sound and position >= (layout.label_columns or 0):
            advice = f"; if the column is labels, pass `{layout.prefix}label_columns={position + 1}`"
            could = column < used[-1] and (not position or (position < 4 and mostly))
            raise grid.not_a_number(start + row, column, advice if could else "")
    # Zeros in front make a number a code.
    coded = extent.names and any(
        re.fullmatch(r"0\d+", text) for text in grid.texts[extent.body, used[0]][:50]
    )
    return sorted({*worded, int(used[0])}) if coded and len(used) > 1 and not layout.exact else worded


def _with_middle(grid: Grid, body: slice, ends: Floats, texts: dict[int, Labels]) -> Floats:
    """All the rows of a long file. The middle's labels are put into `texts`."""
    cells, width = grid.cells, ends.shape[1]
    cut = cells.cut - body.start
    if not 0 < cut < len(ends):
        raise ValueError("the ends are not enough")
    parts = bulk.parse(cells, grid.mark, width, list(texts))
    numeric = [column for column in range(width) if column not in texts]
    values = np.empty((len(ends) + sum(len(numbers[0]) for numbers, _ in parts), width), order="F")
    values[:cut], values[cut - len(ends) :] = ends[:cut], ends[cut:]
    values[:, list(texts)], row = np.nan, cut
    for numbers, _ in parts:
        values.T[numeric, row : row + numbers.shape[1]] = numbers
        row += len(numbers[0])
    for index, (column, own) in enumerate(texts.items()):
        texts[column] = list(itertools.chain(own[:cut], *(part[1][index] for part in parts), own[cut:]))
    return values


def _unrounded(grid: Grid, body: slice, values: Floats, numeric: list[int]) -> Matrix:
    """As integers, if doubles cannot hold the whole numbers that are written."""
    if grid.cells.middle:
        raise ValueError("the ends are not enough")
    exact = np.zeros(values.shape, object)
    exact[:, numeric] = values[:, numeric]
    for row, column in np.argwhere(np.abs(exact.astype(float)) >= 2**53):
        digits = re.sub(f"[^-\\w{grid.mark}]", "", grid.texts[body][row, column]).partition(grid.mark)[0]
        if digits.lstrip("-").isdigit() and len(digits) > 15:
            exact[row, column] = int(digits)
    rounded = [
        (row, numeric[c])
        for row, c in np.argwhere(
            (exact != values.astype(object))[:, numeric] & np.isfinite(values[:, numeric])
        )
    ]
    if not rounded:
        return values
    for dtype in (np.int64, np.uint64) if runs.whole(values[:, numeric]) else ():
        with suppress(OverflowError):
            return np.array([list(map(int, row)) for row in exact], dtype)
    cause = "which would be rounded; only a table of whole numbers below 2**64 can hold it"
    raise grid.error(body.start + rounded[0][0], f"has {exact[rounded[0]]}, {cause}")


def _without_total(table: Table, layout: Layout) -> Table:
    """Without a last column that is called a total and is one."""
    if table.columns is None or len(table.columns) < 3 or not headings.names_total(str(table.columns[-1])):
        return table
    parts, total = table.values[:, :-1], table.values[:, -1]
    if layout.exact:
        found = np.allclose(np.nansum(parts, axis=1), total, rtol=1e-12, atol=0)
    else:
        found = not (parts > total[:, None]).any() or labels.numbers(table.columns[:-1]) is not None
        found |= labels.name_bands(table.columns[:-1])
    if not found:
        return table.noting(f"{table.columns[-1]!r} is not the sum of the others, and is kept.")
    note = f"{table.columns[-1]!r} is taken as a total, and is left out."
    return table.without_columns([len(table.columns) - 1]).noting(note)
