"""A file's table: its numbers, and the labels of its rows and columns."""

import dataclasses
import re
from contextlib import suppress

import numpy as np

from unicone._core.arrays import Floats, Matrix
from unicone.io import labels
from unicone.io.labels import Labels
from unicone.io.locations import Location, reading
from unicone.io.tables import bulk, headings, runs
from unicone.io.tables.cells import WORKBOOKS, read_cells
from unicone.io.tables.columns import TableBody
from unicone.io.tables.grid import NUMBER, SPOILED, TEXT, Grid, parse_grid
from unicone.io.tables.header import find_body, is_counter
from unicone.io.tables.reshaping import as_data_table
from unicone.io.tables.table import Table, TableOptions

_WITH_UNIT = re.compile(rf"{SPOILED.pattern}(?:(?<= )[^\d\s]{{1,6}}\d?)?")


def read_table(location: Location, options: TableOptions) -> Table:
    with reading(location):
        found = None
        # If a quick way fails in any way, the cells are looked at one by one.
        if location.suffix not in WORKBOOKS:
            with suppress(ValueError):
                if options.exact and not (options.header or options.label_columns):
                    return Table(bulk.plain_matrix(location))
            with suppress(ValueError):
                found = _read_body(location, options, bulk.opening(location))
        body, notes = found or _read_body(location, options)
    table = as_data_table(body, options)
    table = _without_total(_without_total(table, options).transposed(), options).transposed()
    notes += table.notes
    if missing := np.count_nonzero(np.isnan(table.values)):
        notes.append(f"Cells with no value: {missing:,}.")
    return dataclasses.replace(table, notes=tuple(f"{location.path.name}: {note}" for note in notes))


def _read_body(
    location: Location, options: TableOptions, opening: bytes = b""
) -> tuple[TableBody, list[str]]:
    """Given the file's `opening`, only that is looked at cell by cell."""
    grid = parse_grid(location, read_cells(location, opening))
    body, names, notes = find_body(grid, options)
    lengths = grid.lengths[body]
    if grid.kinds[body, lengths.min() :].any():
        usual = int(np.argmax(lengths == np.sort(lengths)[len(lengths) // 2]))
        odd = int(np.argmin(lengths) if lengths.min() < lengths[usual] else np.argmax(lengths))
        line = grid.lines[body.start + usual]
        raise grid.error(body.start + odd, f"has {lengths[odd]} cells, but line {line} has {lengths[usual]}")
    width, worded = int(lengths.max()), _worded(grid, body, names, options)
    texts: dict[int, Labels] = {column: grid.labels(body, column) for column in worded}
    values, used = grid.values[body, :width], np.asarray(grid.kinds[body, :width].any(axis=0))
    if opening:
        values, texts = bulk.parse(grid, body, width, worded)
    # An empty column with a name is a sample or a band that has no values.
    for column in np.flatnonzero(~used):
        named = names and names[column] and not headings.names_labels(names[column])
        used[column] = named or not np.isnan(values[:, column]).all()
    kept = np.flatnonzero(used).tolist()
    unsettled = not names and options.label_columns is None and len(kept) > 1 and len(values) > 2
    if unsettled and runs.counts(values[:, kept[0]]):
        counter = is_counter(grid, grid.texts[body, kept[0]], grid.texts[body, kept[1] :], options.exact)
        if counter is None:
            raise location.error(f"its first column counts the rows, and {options.labels_or_data(0)}")
        if counter:
            texts[kept[0]] = values[:, kept[0]].astype(np.int64)
            notes.append("The first column counts the rows, and is left out.")
        elif options.exact:
            notes.append("The first column is kept as data; if it only counts rows, pass `label_columns=1`.")
    if options.exact and (np.abs(values) >= 2**53).any():
        if opening:
            raise ValueError("pandas may have rounded")
        values = _unrounded(grid, body, values, [column for column in kept if column not in worded])
    return TableBody(
        location.shown,
        values if len(kept) == width else values[:, kept],
        names and [names[column] for column in kept],
        {kept.index(column): text for column, text in texts.items()},
        None if opening else lambda column: grid.labels(body, kept[column]),
    ), notes


def _worded(grid: Grid, body: slice, names: list[str] | None, options: TableOptions) -> list[int]:
    """The columns of text. Text among numbers, or numbers with units, is an error."""
    kinds = grid.kinds[body]
    used = np.flatnonzero(kinds.any(axis=0))
    texts, numbers = (kinds == TEXT).sum(axis=0), (kinds == NUMBER).sum(axis=0)
    worded = np.flatnonzero(texts).tolist()
    for column in worded:
        row, position = int(np.argmax(kinds[:, column] == TEXT)), int(np.searchsorted(used, column))
        text, mostly = grid.texts[body][row, column].strip(), texts[column] > numbers[column]
        if names and not position:
            total = row == len(kinds) - 1 and headings.names_total(text)
            sound = mostly or total or not names[column] or headings.names_labels(names[column])
        elif names and re.fullmatch(r"\d\+", text):
            # The last of a few classes, such as "5 or more".
            sound = texts[:column].any() and not (grid.values[body, column] > 9).any()
        else:
            placed = texts[used[:position]].all() or (names and not numbers[column])
            sound = mostly and placed and not _WITH_UNIT.fullmatch(text)
        if not sound and position >= (options.label_columns or 0):
            advice = f"; if the column is labels, pass `{options.prefix}label_columns={position + 1}`"
            could = column < used[-1] and (not position or (position < 4 and mostly))
            raise grid.not_a_number(body.start + row, column, advice if could else "")
    # Zeros in front make a number a code.
    coded = names and any(re.fullmatch(r"0\d+", text) for text in grid.texts[body, used[0]][:50])
    return sorted({*worded, int(used[0])}) if coded and len(used) > 1 and not options.exact else worded


def _unrounded(grid: Grid, body: slice, values: Floats, numeric: list[int]) -> Matrix:
    """As integers, if doubles cannot hold the whole numbers that are written."""
    exact, cause = np.zeros(values.shape, object), None
    exact[:, numeric] = values[:, numeric]
    for row, column in np.argwhere(np.abs(exact.astype(float)) >= 2**53):
        digits = re.sub(f"[^-\\w{grid.mark}]", "", grid.texts[body][row, column]).partition(grid.mark)[0]
        if re.fullmatch(r"-?\d{16,}", digits) and int(digits) != exact[row, column]:
            exact[row, column] = int(digits)
            cause = f"it has {digits}, which would be rounded"
    if cause is None:
        return values
    for dtype in (np.int64, np.uint64) if runs.whole(values[:, numeric]) else ():
        with suppress(OverflowError):
            return np.array([list(map(int, row)) for row in exact], dtype)
    raise grid.location.error(f"{cause}; only a table of whole numbers below 2**64 can hold it")


def _without_total(table: Table, options: TableOptions) -> Table:
    """Without a last column that is called a total and is one."""
    if table.columns is None or len(table.columns) < 3 or not headings.names_total(str(table.columns[-1])):
        return table
    parts, total = table.values[:, :-1], table.values[:, -1]
    if options.exact:
        found = np.allclose(np.nansum(parts, axis=1), total, rtol=1e-12, atol=0)
    else:
        found = not (parts > total[:, None]).any() or labels.numbers(table.columns[:-1]) is not None
        found |= labels.name_bands(table.columns[:-1])
    if not found:
        return table.noting(f"{table.columns[-1]!r} is not the sum of the others, and is kept.")
    note = f"{table.columns[-1]!r} is taken as a total, and is left out."
    return table.without_columns([len(table.columns) - 1]).noting(note)
