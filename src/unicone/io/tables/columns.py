"""Which columns of a file or a DataFrame are data, and which are labels, axes or coordinates."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from unicone._core.arrays import Matrix
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.io import labels, wavelengths
from unicone.io.labels import Labels
from unicone.io.locations import listing
from unicone.io.tables import headings, runs
from unicone.io.tables.table import Layout, Table

#: The headings under which a map's coordinates are kept, and written.
COORDINATES = ("map_x", "map_y")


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


def as_table(columns: TableBody, layout: Layout) -> Table:
    width = columns.values.shape[1]
    if layout.label_columns is None:
        leading = dict(_leading(columns, layout))
    else:
        leading = dict.fromkeys(range(min(layout.label_columns, width)), "")
    keys = sorted({*leading, *columns.texts})
    others = {} if layout.exact else _among(columns, keys)
    aside = sorted({*keys, *others})
    if len(aside) == width:
        raise columns.error("it has no column of numbers")
    kept = np.delete(np.arange(width), aside)
    run = slice(kept[0], kept[-1] + 1)
    columns = dataclasses.replace(columns, spelling=functools.cache(columns.labels))
    beside = {columns.name(column) or f"column {column + 1}": columns.labels(column) for column in aside}
    if place := _coordinates(columns, aside):
        beside |= {name: columns.values[:, c] for name, c in zip(COORDINATES, place, strict=True)}
    axes = [column for column in aside if others.get(column) == "axis"]
    used, rows = _row_labels(columns, axes or [column for column in keys if column not in place])
    if (
        len(used) > 1
        and not layout.exact
        and any(
            headings.names_bands(columns.name(key))
            and 2 * len(set(columns.labels(key))) <= len(columns.values)
            for key in used
        )
    ):
        raise columns.error("its bands repeat, as in a long table; pivot it to a column for each sample")
    notes = [note for note in leading.values() if note]
    unused = [
        column
        for column in aside
        if column not in used and (columns.name(column) or column in (*place, *others))
    ]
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


def _leading(columns: TableBody, layout: Layout) -> Iterator[tuple[int, str]]:
    """The leading columns of numbers that are labels, each with a note."""
    values, exact = columns.values, layout.exact
    numeric = [column for column in range(min(values.shape[1], 64)) if column not in columns.texts]
    worded = [column for column in columns.texts if numeric and column < numeric[-1]]
    keys: list[int] = []
    for position, column in enumerate(numeric[:-1]):
        if column in keys:
            continue
        name, line, others = columns.name(column), values[:, column], values[:, numeric[position + 1 :][:8]]
        before = [*keys, *(other for other in worded if other < column)]
        word = headings.names_labels(name)
        pair = _coordinates(columns, [column, column + 1]) if column + 1 in numeric[:-1] else ()
        mapped = bool(pair) and (
            runs.is_lattice(line, values[:, column + 1]) or (bool(name) and others.shape[1] > 2)
        )
        found: list[int] = [column]
        verdict: bool | None
        if mapped and (not exact or (name, columns.name(column + 1)) == COORDINATES):
            found, verdict = [column, column + 1], True
            found += [column + 2] * (
                not exact and others.shape[1] > 2 and headings.names_z(columns.name(column + 2))
            )
        elif columns.names and not name and not any(columns.names[:column]):
            verdict = True
        elif headings.names_keys(name) and runs.one_way(line, 2 if line.min() > 0 else 3):
            verdict = runs.whole(line) or headings.names_bands(name)
        elif word and exact:
            doubt = runs.one_way(line) or (len(line) > 2 and runs.whole(line) and runs.distinct(line))
            verdict = (runs.are_ids(line, others) or None) if doubt else False
        elif headings.names_axis(name) and len(line) > 2:
            verdict = runs.one_way(line, 3) or headings.only_names_axis(name) or runs.cycles(line)
        elif word and len(line) > 2 and runs.whole(line):
            # Among counts, it may be a term or a gene.
            verdict = runs.distinct(line) or not runs.whole(others) or None
        elif columns.names and (subkeys := _subkeys(columns, column, before)):
            found, verdict = subkeys, True
        elif worded and column < max(worded) and runs.whole(line):
            # Whole numbers amid the columns of text describe the rows too, or the text is a remark.
            verdict = (runs.counts(line) and len(line) > 2) or None
        elif exact or any(headings.names_axis(columns.name(key)) for key in keys):
            verdict = False
        elif runs.counts(line) and len(line) > 2 and not runs.whole(others) and columns.names:
            verdict = True
        elif before and not (len(before) == 1 and labels.say_nothing(columns.labels(before[0]))):
            verdict = False
        else:
            verdict = runs.is_axis(line, others, named=bool(name))
            if verdict is False and name and len(line) >= runs.LONG and runs.whole(line) and np.ptp(line):
                apart = runs.distinct(line) and line.min() > 10 * np.abs(others).max()
                verdict = None if apart or not any(map(runs.whole, others.T)) else False
        span = f"{repr(name) if name else column + 1}, {line[0]:g} to {line[-1]:g}"
        if verdict is None:
            raise columns.error(f"its column {span}, {layout.labels_or_data(column, max(worded, default=0))}")
        if not verdict:
            return
        keys += found
        obvious = (columns.names and not name) or (headings.names_bands(name) and not before)
        plain = len(found) > 1 or (obvious and not exact)
        note = (
            f"Column {span}, is taken as labels; if it is data, pass `{layout.prefix}label_columns={column}`."
        )
        yield from ((key, "" if plain else note) for key in found)


def _subkeys(columns: TableBody, first: int, before: list[int]) -> list[int]:
    """Columns of a few digits, from `first` on, that count within repeated labels until the rows differ."""
    count, found = len(columns.values), []
    worded = [column for column in sorted(columns.texts) if column < first + 3]
    if count < runs.LONG or not worded or not runs.whole(columns.values[:, first]):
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


def _coordinates(columns: TableBody, candidates: list[int]) -> tuple[int, ...]:
    """The columns of x and y: two that are named so, or an unnamed pair."""
    numeric = [column for column in candidates if column not in columns.texts]
    if numeric[:2] == [0, 1] and not (columns.name(0) or columns.name(1)):
        return 0, 1
    x, y = ([c for c in numeric if names(columns.name(c))] for names in (headings.names_x, headings.names_y))
    return (x[0], y[0]) if x and y else ()


def _among(columns: TableBody, keys: list[int]) -> dict[int, str]:
    """Other columns that are not data: an axis out of place, or metadata beside headings that are bands."""
    names, values = columns.names or [], columns.values
    rest = [column for column in range(len(names)) if column not in keys]
    if len(rest) < 2 or any(headings.names_bands(names[key]) for key in keys):
        return {}
    for column in rest if len(rest) < 1000 else (rest[0], rest[-1]):
        line = values[:, column]
        if headings.names_spectrum_axis(names[column]) and runs.one_way(line, 3):
            return {column: "axis"}
    if len(rest) > 4 and (place := _coordinates(columns, rest[-3:])):
        rest = [column for column in rest if column not in place]
    else:
        place = ()
    spectral = [
        column for column in rest if wavelengths.is_label(names[column]) or labels.is_band(names[column])
    ]
    kept = [names[column] for column in spectral]
    if not len(spectral) < len(rest) < 2 * len(spectral) or (
        keys and labels.name_bands(columns.labels(keys[0]))
    ):
        return dict.fromkeys(place, "")
    if wavelengths.from_labels(kept) or labels.name_bands(kept) or runs.axis_of(kept) is not None:
        others = sorted(set(rest) - set(spectral))
        if among := [names[column] for column in others if spectral[0] < column < spectral[-1]]:
            raise columns.error(f"the heading {among[0][:40]!r} stands among bands, and is not one")
        place = (*place, *others)
    return dict.fromkeys(place, "")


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
