"""Which columns of a file or a DataFrame are data, and which are labels, axes or coordinates."""

import dataclasses
import functools
from typing import Any

import numpy as np

from unicone._core.arrays import Matrix
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.io import labels, wavelengths
from unicone.io.labels import Labels
from unicone.io.locations import listing
from unicone.io.tables import headings, runs
from unicone.io.tables.table import Table, TableOptions

#: The headings under which a map's coordinates are kept, and written.
COORDINATES = ("map_x", "map_y")
PIVOT = "pivot it to a column for each sample"


@record
class TableBody:
    """The body of the table `source`. Each column has its place in `values`, even one that is in `texts`.

    `spelling` gives a column of numbers as the file writes it.
    """

    source: str
    values: Matrix
    names: list[str] | None
    texts: dict[int, Labels]
    spelling: Any = None

    def name(self, column: int) -> str:
        return self.names[column] if self.names else ""

    def labels(self, column: int) -> Labels:
        if column in self.texts:
            return self.texts[column]
        numbers = self.values[:, column]
        if self.spelling:
            return self.spelling(column)
        if runs.counts(numbers):
            return np.arange(int(numbers[0]), int(numbers[0]) + len(numbers))
        return numbers.astype(np.int64) if runs.whole(numbers) and abs(numbers).max() < 2**53 else numbers

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.source}: {cause}")


def as_table(columns: TableBody, options: TableOptions) -> Table:
    width = columns.values.shape[1]
    if options.label_columns is None:
        leading = _leading(columns, options)
    else:
        leading = dict.fromkeys(range(min(options.label_columns, width)), "")
    keys = sorted({*leading, *columns.texts})
    axes, others = ([], []) if options.exact else _among(columns, keys)
    aside = sorted({*keys, *axes, *others})
    if len(aside) == width:
        raise columns.error("it has no column of numbers")
    kept = np.delete(np.arange(width), aside)
    run = slice(kept[0], kept[-1] + 1)
    columns = dataclasses.replace(columns, spelling=functools.cache(columns.labels))
    beside = {columns.name(column) or f"column {column + 1}": columns.labels(column) for column in aside}
    if place := coordinates(columns, aside):
        beside |= {name: columns.values[:, c] for name, c in zip(COORDINATES, place, strict=True)}
    used, rows = _row_labels(columns, axes or [column for column in keys if column not in place])
    for key in used if len(keys) > 1 and not options.exact and options.label_columns is None else ():
        if headings.names_bands(columns.name(key)) and 2 * len(set(columns.labels(key))) <= len(
            columns.values
        ):
            raise columns.error(f"its bands repeat, as in a long table; {PIVOT}")
    notes = [note for note in leading.values() if note]
    unused = [c for c in aside if c not in used and (columns.name(c) or c in (*place, *others))]
    if unused or len(used) > 1:
        names = [columns.name(column) or str(column + 1) for column in (aside if len(used) > 1 else unused)]
        notes.append(f"Columns taken as labels, not as data: {listing(names)}.")
    return Table(
        columns.values[:, run if len(kept) == run.stop - run.start else kept],
        labels.unless_default(rows),
        labels.unless_default(columns.names and [columns.names[column] for column in kept]),
        columns.name(used[0]) if used else "",
        tuple(notes),
        beside,
    )


def _leading(columns: TableBody, options: TableOptions) -> dict[int, str]:
    """The leading columns of numbers that are labels, each with a note."""
    numeric = [column for column in range(min(columns.values.shape[1], 64)) if column not in columns.texts]
    keys: dict[int, str] = {}
    for position, column in enumerate(numeric[:-1]):
        if column in keys:
            continue
        name, line, rest = columns.name(column), columns.values[:, column], numeric[position + 1 :][:8]
        before = [*keys, *(other for other in columns.texts if other < column)]
        if group := _place(columns, column, rest, options.exact) or _subkeys(columns, column, before):
            keys |= dict.fromkeys(group, "")
            continue
        verdict = _is_label(columns, column, columns.values[:, rest], before, options.exact)
        span = f"{repr(name) if name else column + 1}, {line[0]:g} to {line[-1]:g}"
        if verdict is None:
            last = max((other for other in columns.texts if other < numeric[-1]), default=0)
            raise columns.error(f"its column {span}, {options.labels_or_data(column, last)}")
        if not verdict:
            break
        obvious = (columns.names and not name) or (headings.names_bands(name) and not before)
        advice = f"if it is data, pass `{options.prefix}label_columns={column}`"
        keys[column] = (
            "" if obvious and not options.exact else f"Column {span}, is taken as labels; {advice}."
        )
    return keys


def _is_label(columns: TableBody, column: int, others: Matrix, before: list[int], exact: bool) -> bool | None:
    """Whether a column of numbers is labels, like those `before` it. None if it could as well be data."""
    name, line = columns.name(column), columns.values[:, column]
    word, several = headings.names_labels(name), len(line) > 2
    if columns.names and not any(columns.names[: column + 1]):
        return True
    if headings.names_keys(name) and runs.one_way(line, 2 if line.min() > 0 else 3):
        return runs.whole(line) or headings.names_bands(name)
    if word and exact:
        doubt = runs.one_way(line) or (several and runs.whole(line) and runs.distinct(line))
        return (runs.are_ids(line, others) or None) if doubt else False
    if headings.names_axis(name) and several:
        return runs.one_way(line, 3) or headings.only_names_axis(name) or runs.restarts(line)
    if word and several and runs.whole(line):
        # Among counts, it may be a term or a gene.
        return runs.distinct(line) or not runs.whole(others) or None
    last = next(c for c in reversed(range(columns.values.shape[1])) if c not in columns.texts)
    if runs.whole(line) and any(column < other < last for other in columns.texts):
        # Whole numbers amid the columns of text describe the rows too, or the text is a remark.
        return (several and runs.counts(line)) or None
    if exact or any(headings.names_axis(columns.name(key)) for key in before):
        return False
    if columns.names and several and runs.counts(line) and not runs.whole(others):
        return True
    if before and not (len(before) == 1 and labels.say_nothing(columns.labels(before[0]))):
        return False
    axis = runs.is_axis(line, others, named=bool(name))
    return None if axis is False and name and runs.stands_apart(line, others) else axis


def _place(columns: TableBody, column: int, rest: list[int], exact: bool) -> list[int]:
    """This column and the next if they are x and y, with any z."""
    pair, names = [column, column + 1], (columns.name(column), columns.name(column + 1))
    if column + 1 not in rest[:-1] or not coordinates(columns, pair) or (exact and names != COORDINATES):
        return []
    if not ((names[0] and len(rest) > 2) or runs.is_lattice(*columns.values[:, pair].T)):
        return []
    high = not exact and len(rest) > 2 and headings.names_z(columns.name(column + 2))
    return [*pair, column + 2] if high else pair


def _subkeys(columns: TableBody, first: int, before: list[int]) -> list[int]:
    """Columns of a few digits, from `first` on, that count within repeated labels until the rows differ."""
    count, found = len(columns.values), []
    worded = [column for column in sorted(columns.texts) if column < first + 3]
    if count < runs.LONG or not (worded and columns.names) or not runs.whole(columns.values[:, first]):
        return []
    keys = list(zip(*map(columns.labels, sorted({*before, *worded})), strict=True))
    for column in range(first, min(first + 4, columns.values.shape[1] - 1)):
        if len(set(keys)) == count:
            break
        line = columns.values[:, column]
        if column not in columns.texts:
            if not runs.whole(line) or line.max() > 9 or 2 * len(np.unique(line)) > count:
                return []
            found.append(column)
            keys = list(zip(keys, line.tolist(), strict=True))
    return found if len(set(keys)) == count else []


def coordinates(columns: TableBody, candidates: list[int]) -> tuple[int, ...]:
    """The columns of x and y: two that are named so, or an unnamed pair."""
    numeric = [column for column in candidates if column not in columns.texts]
    if numeric[:2] == [0, 1] and not (columns.name(0) or columns.name(1)):
        return 0, 1
    x, y = ([c for c in numeric if names(columns.name(c))] for names in (headings.names_x, headings.names_y))
    return (x[0], y[0]) if x and y else ()


def _among(columns: TableBody, keys: list[int]) -> tuple[list[int], list[int]]:
    """Other columns that are not data: an axis out of place, and metadata beside headings that are bands."""
    names = columns.names or []
    rest = [column for column in range(len(names)) if column not in keys]
    if len(rest) < 2 or any(headings.names_bands(names[key]) for key in keys):
        return [], []
    for column in rest if len(rest) < 1000 else (rest[0], rest[-1]):
        if headings.names_spectrum_axis(names[column]) and runs.one_way(columns.values[:, column], 3):
            return [column], []
    place = list(coordinates(columns, rest[-3:])) if len(rest) > 4 else []
    bands = {c: names[c] for c in rest if wavelengths.is_label(names[c]) or labels.is_band(names[c])}
    others, kept = [c for c in rest if c not in bands and c not in place], list(bands.values())
    if not 0 < len(others) < len(bands) or (keys and labels.name_bands(columns.labels(keys[0]))):
        return [], place
    if not (wavelengths.from_labels(kept) or labels.name_bands(kept) or runs.axis_of(kept) is not None):
        return [], place
    if among := [names[column] for column in others if min(bands) < column < max(bands)]:
        raise columns.error(f"the heading {among[0][:40]!r} stands among bands, and is not one")
    return [], place + others


def _row_labels(columns: TableBody, keys: list[int]) -> tuple[list[int], Labels | None]:
    """The columns that label the rows: an axis, or else the first that tell them apart, alone or joined."""
    axes = [key for key in keys if headings.names_spectrum_axis(columns.name(key))]
    named = [
        key for key in keys if key in columns.texts or labels.unless_default(columns.labels(key)) is not None
    ]
    if len(keys := axes[:1] or named or keys) < 2:
        return keys, columns.labels(keys[0]) if keys else None
    worded = [key for key in keys if key in columns.texts]
    # A name serves better than an ID, even if it repeats. Digits with no such heading are part of the name.
    parts = [key for key in keys if key in worded or not headings.names_keys(columns.name(key))]
    for choice in filter(None, [*([key] for key in worded), worded, parts]):
        rows = list(map(" ".join, zip(*(labels.texts(columns.labels(key)) for key in choice), strict=True)))
        if len(set(rows)) == len(rows):
            return choice, list(map(str.strip, rows))
    first = (worded or keys)[0]
    return [first], columns.labels(first)
