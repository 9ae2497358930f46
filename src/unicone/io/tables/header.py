"""Which rows of a grid are titles, the header, the body and footnotes.

The last rows show which columns hold numbers. The body reaches up from there to the first row with text in
those columns. No row that looks like the body is ever skipped.
"""

import re

import numpy as np

from unicone._core.arrays import Ints
from unicone._core.records import record
from unicone.io import wavelengths
from unicone.io.tables import headings, runs
from unicone.io.tables.grid import BLANK, GAP, NUMBER, SPOILED, TEXT, Grid
from unicone.io.tables.table import Layout

_UNIT = re.compile(r"[(\[].*[)\]]|[-%1]?|.m|a\.?u\.?|counts|.*(?:/[^\d\s]+\d?|-1)", re.IGNORECASE)
_DAMAGED = re.compile(r"^#[A-Z/0]+[!?]|^\d\S*$|\s[-+]?\d[\d.,]*$")
_HEADER = "Line {} is taken as the header; if it is data, pass `{}header=False`."
# So many rows show what the body is like.
_ROWS = 5
# A shorter count is common in data.
_LONG_COUNT = 5


@record
class Extent:
    """The rows of the body, a heading for each column of the grid, and the rows that are neither."""

    body: slice
    names: list[str] | None
    skipped: list[int]
    note: str = ""


def find_extent(grid: Grid, layout: Layout) -> Extent:
    numbered = np.flatnonzero((grid.kinds == NUMBER).any(axis=1))
    if not numbered.size:
        raise grid.location.error("it holds no numbers")
    valued = (grid.kinds == NUMBER) | (grid.kinds == GAP)
    # The last rows may have gaps, as where spectra end at different bands.
    last = [row for row in numbered[-200:] if len(grid.cells.rows[row]) == len(grid.cells.rows[numbered[-1]])]
    counts = valued[last].sum(axis=1)
    tail = valued[last][2 * counts > counts.max()][-_ROWS:].sum(axis=0)
    end = _end(grid, valued)
    top, numeric = _top(grid, np.flatnonzero(2 * tail >= tail.max()), end)
    first = top + int(np.argmax(valued[top:end, numeric].sum(axis=1)))
    above = _Above(grid, layout, numeric, first, end)
    header, names = above.worded(top)
    start, note = top, ""
    if names is None:
        start += int(np.argmax(valued[top:end, numeric].any(axis=1)))
        for row in range(max(top - 1, 0), first + 1):
            if names := above.numbered(row):
                header, start = row, row + 1
                plain = not layout.exact and (not names[0] or headings.names_labels(names[0]))
                note = "" if plain or layout.header else _HEADER.format(grid.cells.lines[row], layout.prefix)
                break
    above.require_nothing_lost(header, start, top)
    # Under several rows of names, pandas gives the labels' heading a row of its own.
    for row in range(start, min(start + (1 if layout.exact else 4), end - 1)):
        if not grid.kinds[row, 1:].any() and headings.names_labels(corner := grid.texts[row, 0].strip()):
            start, names = row + 1, names and [corner, *names[1:]]
    skipped = [row for row in (*range(start), *range(end, len(valued))) if row != header]
    return Extent(slice(start, end), names, skipped, note)


def is_counter(
    grid: Grid, line: tuple[slice | int, ...], rest: tuple[slice, ...], exact: bool
) -> bool | None:
    """Whether `line` is the 0, 1, 2 that pandas writes for no names. None if it could as well be data."""
    numbers, texts = grid.values[line], grid.texts[line]
    long = len(numbers) >= _LONG_COUNT * (1 + (numbers[0] == 1))
    if len(numbers) < 2 or not runs.counts(numbers[:2]) or not all(text.strip().isdigit() for text in texts):
        return False
    if not (long or numbers[0] == 0) or (isinstance(line[0], int) and not runs.counts(numbers)):
        return False
    whole = [text.strip().isdigit() for text in grid.texts[rest][:200, :200].flat]
    # The program that wrote the other numbers would have written 1.0.
    if not any(whole):
        return len(whole) > 3
    if all(whole):
        return None if long and numbers[0] == 0 and isinstance(line[0], int) else False
    stands_out = long or (len(numbers) > 2 and grid.kinds.size >= 30)
    # A sheet does not record how its numbers were written.
    return (None if long or not grid.cells.separator else False) if exact and stands_out else stands_out


def _end(grid: Grid, valued: np.ndarray) -> int:
    """Where the footnotes begin: text that is alone on its line, a comment, or below an empty line."""
    end, lines = int(np.flatnonzero(valued.any(axis=1))[-1]) + 1, grid.cells.lines
    if end < len(valued):
        filled = np.flatnonzero(grid.kinds[end] != BLANK)
        text = grid.texts[end, filled[0]].strip()
        alone = len(filled) == 1 and (grid.kinds[end - 1] != BLANK).sum() > 1
        # An unclosed quotation mark gathers the rest of the file into one cell.
        damaged = "\n" in text or SPOILED.fullmatch(text)
        if damaged or not (alone or lines[end] > lines[end - 1] + 1 or text[0] == "#"):
            raise grid.not_a_number(end, filled[-1])
    return end


def _top(grid: Grid, numeric: Ints, end: int) -> tuple[int, Ints]:
    """The row below the last text, and the numeric columns without leading ones that are mixed labels."""
    worded = grid.kinds[:end, numeric] == TEXT
    top, wider = (int(np.flatnonzero(np.r_[True, part.any(axis=1)])[-1]) for part in (worded, worded[:, 1:]))
    if len(numeric) > 1 and top > wider:
        column, semi = numeric[0], worded[wider:top, 0]
        leading = (grid.kinds[:end, :column] == TEXT).sum(axis=0)
        below = grid.values[top:end, column]
        # Above an axis, a word and then numbers is metadata, or the header.
        keyed = top < end and not (grid.kinds[wider:top, column] == NUMBER).any()
        described = runs.one_way(below) and not runs.counts(below)
        named = described or not wider or headings.names_labels(grid.texts[top - 1, column].strip())
        cornered = any(
            grid.kinds[row, column] == BLANK and grid.kinds[row, numeric[1:]].all()
            for row in range(max(wider - 1, 0), wider + 1)
        )
        titled = semi.sum() == 1 and not grid.kinds[wider - 1, numeric].all()
        if cornered or (2 * leading > end).any() or not (keyed and (named or titled)):
            return _top(grid, numeric[1:], end)
    if top == end:
        raise grid.not_a_number(end - 1, numeric[np.argmax(worded[-1])])
    return top, numeric


@record
class _Above:
    """Judges the rows above the body, whose fullest row is `first`."""

    grid: Grid
    layout: Layout
    numeric: Ints
    first: int
    end: int

    def worded(self, top: int) -> tuple[int | None, list[str] | None]:
        """The row of names above `top`, past any rows of units or types, and its headings."""
        grid, numeric = self.grid, self.numeric
        block = {row: names for row in range(top - 1, max(top - 4, -1), -1) if (names := self._aligned(row))}
        if not block or (top - 1 not in block and len(grid.cells.rows[top - 1]) != len(grid.cells.rows[top])):
            return None, None
        header = max(block)
        if header < top - 1 and (grid.kinds[header + 1 : top, numeric] == NUMBER).any():
            return None, None
        kinds = grid.kinds[header, numeric]
        if (kinds[1:] == NUMBER).all() and len(kinds) > 1 and not grid.kinds[self.first, : numeric[0]].any():
            return self._over_metadata(header, block[header])
        if not (kinds == TEXT).any() and not self._are_names(header):
            return None, None
        while header - 1 in block and self._are_units(block[header]) and self._are_names(header - 1):
            header -= 1
        names = block[header]
        if (grid.kinds[header, numeric] == NUMBER).any() or any(SPOILED.fullmatch(names[c]) for c in numeric):
            self._require_heading(header, names, header - 1 in block)
        if header + 1 < top and (unit := grid.texts[header + 1, numeric[0]].strip("()[]- ")):
            names[numeric[0]] += f" ({unit})" if headings.names_axis(names[numeric[0]]) else ""
        # Some spectrometers name each pair of an axis and a spectrum once, on the line above.
        used = np.flatnonzero(grid.kinds[self.first])
        if header and len(set(names) - {""}) == 2 and len(used) > 3:
            over = grid.labels(header - 1, slice(None))
            if all(over[c] for c in used[::2]) and not any(over[c] for c in used[1::2]):
                names = [over[c - 1] if c in used[1::2] else name for c, name in enumerate(names)]
        return header, names

    def numbered(self, row: int) -> list[str] | None:
        """The headings in a row of numbers, if it is the header."""
        grid, layout = self.grid, self.layout
        if row + 1 >= self.end or layout.header is False or not (grid.kinds[row] == NUMBER).any():
            return None
        below = slice(row + 1, min(self.end, row + 1 + 2 * runs.LONG))
        used = np.flatnonzero(grid.kinds[below].any(axis=0))
        short = len(grid.cells.rows[row + 1]) - len(grid.cells.rows[row])
        if 0 < short <= 2 and len(grid.cells.rows[row]) > 1 and grid.kinds[row + 1, -1]:
            numbers = grid.values[row, :-short]
            if not np.isnan(numbers).any() and (grid.kinds[row + 1, 0] == TEXT or runs.one_way(numbers)):
                return ([""] * short + grid.labels(row, slice(None)))[: grid.kinds.shape[1]]
        named = self.numeric[self.numeric > used[0]]
        named = named[np.argmax(grid.kinds[row, named] != BLANK) :] if named.size else named
        numbers = grid.kinds[row, named] == NUMBER
        unfit = short > 0 or (short and grid.kinds[row, used[0]] == TEXT)
        if unfit or (grid.kinds[row, named] == TEXT).any() or 4 * numbers.sum() < 3 * len(named):
            return None
        named = named[numbers]
        names = grid.labels(row, slice(None))
        corner, kind = names[used[0]], grid.kinds[row, used[0]]
        line, others = grid.values[row, named], grid.values[below, named].T
        axis = runs.is_axis(line, others)
        verdict: bool | None
        if layout.header or not named.size:
            verdict = bool(layout.header)
        elif kind == BLANK:
            gaps = (grid.kinds[row + 1 : self.end, used] == BLANK).any() or 2 * len(named) < len(used) - 2
            labelled = grid.kinds[row + 1, used[0]] == TEXT or runs.one_way(line, 3)
            verdict = True if labelled or not gaps else None
        elif kind == TEXT:
            verdict = self._under_corner(row, used[0], line, others, axis)
        else:
            verdict = is_counter(
                grid, (row, slice(used[0], used[-1] + 1)), (below, slice(None)), layout.exact
            )
            if verdict is False and not layout.exact:
                # Some programs fill the corner with zeros, above an axis or above x and y.
                sides = grid.values[row + 1 : self.end, used[:2]].T
                if runs.one_way(line) and runs.is_axis(sides[0, : runs.LONG * 2], others.T):
                    names[used[0]], verdict = "", axis
                elif runs.one_way(line[1:]) and runs.is_lattice(*sides):
                    names[used[0]], names[used[1]], verdict = "", "", runs.is_axis(line[1:], others[1:])
                else:
                    verdict = runs.is_axis(grid.values[row, used], grid.values[below, used].T)
        if verdict is None:
            raise grid.error(
                row, f"has {corner[:40]!r} to {names[named[-1]]!r}, and {layout.header_or_data()}"
            )
        return names if verdict else None

    def require_nothing_lost(self, header: int | None, start: int, top: int) -> None:
        """Refuses to skip a row of the body's kind, or a header that does not fit."""
        grid, numeric = self.grid, self.numeric
        length, opening = len(grid.cells.rows[self.first]), int(np.argmax(grid.kinds[self.first] != BLANK))
        same = (grid.kinds[:start, opening] == TEXT) == (grid.kinds[self.first, opening] == TEXT)
        numbers = (grid.kinds[:start, numeric] == NUMBER).sum(axis=1)
        # Keys and values above a table of labels and one number look like its rows, but have a header below.
        for row in np.flatnonzero(same & (2 * numbers >= len(numeric) + (header is not None))):
            spoiled = np.argwhere(grid.kinds[row:top, numeric] == TEXT)
            fits = len(grid.cells.rows[row]) == length and (len(numeric) > 1 or header is None or not row)
            if row != header and (fits or numbers[row] > 2) and spoiled.size:
                raise grid.not_a_number(row + spoiled[0, 0], numeric[spoiled[0, 1]])
        # The key of metadata is a word. This would be a damaged label of the body's first row.
        last = start - 1
        full = start and numbers[last] + 1 == len(numeric) > 1 and len(grid.cells.rows[last]) == length
        if full and last != header and _DAMAGED.search(grid.texts[last, opening]):
            raise grid.not_a_number(last, opening)
        if header is None and start and grid.cells.separator != " ":
            count, cells = len(grid.cells.rows[start - 1]), grid.texts[self.first, numeric]
            whole = all(text.strip(" -\r").isdigit() for text in cells) and grid.cells.separator == ","
            if 1 < count < length and (whole or 2 * count > length + 1):
                hint = "; decimal commas need another separator" if whole else ""
                line = grid.cells.lines[self.first]
                raise grid.error(start - 1, f"names {count} columns, but line {line} has {length}{hint}")

    def _aligned(self, row: int) -> list[str] | None:
        """The row's cells over the body's columns, if it has one for the numeric ones, give or take a few."""
        grid, numeric, width = self.grid, self.numeric, self.grid.kinds.shape[1]
        names = grid.labels(row, slice(None))
        length, usual = len(grid.cells.rows[row]), len(grid.cells.rows[self.first])
        filled = [name for name in names if name]
        if length > usual == len(filled) and not all(names[:usual]):
            return filled + [""] * (width - usual)
        # R and aligned text leave out the heading of the labels' column.
        if length + 1 == usual and grid.kinds[self.first, length] != BLANK:
            labelled = grid.kinds[self.first, 0] == TEXT and not headings.names_labels(names[0])
            if labelled or (length > 1 and np.array_equal(grid.values[self.first :, 0][:3], [1, 2, 3])):
                return ["", *names[:-1]]
        if length <= numeric[-1] or (grid.cells.separator == " " and length != usual):
            return None
        named = grid.kinds[row, numeric] != BLANK
        return names if named[len(named) > 1 :].all() or named.mean() >= 0.75 else None

    def _are_units(self, names: list[str]) -> bool:
        """Units repeat or look like units. Text that was meant as a number is neither."""
        cells = [names[column] for column in self.numeric]
        alike = len(set(cells)) < len(cells) or all(map(_UNIT.fullmatch, cells[len(cells) > 1 :]))
        return alike and not any(SPOILED.fullmatch(cell) for cell in cells if cell != "1")

    def _are_names(self, row: int) -> bool:
        numbers = self.grid.values[row, self.numeric]
        numbers = numbers[~np.isnan(numbers)]
        first = not row or self._aligned(row - 1) is None
        return 2 * len(numbers) < len(self.numeric) or (first and runs.one_way(numbers, 3))

    def _over_metadata(self, row: int, names: list[str]) -> tuple[int | None, list[str] | None]:
        """`row` is a word and then numbers. Such rows may stand between the names and an axis."""
        grid, numeric = self.grid, self.numeric
        if len(numeric) > 2 and not headings.names_labels(names[numeric[0]]):
            for above in reversed(range(row)):
                if (grid.kinds[above, numeric] == TEXT).all() and headings.names_axis(
                    grid.texts[above, numeric[0]]
                ):
                    return above, self._aligned(above)
        return None, None

    def _require_heading(self, row: int, names: list[str], covered: bool) -> None:
        """A row of text and numbers is the header only if it cannot be a damaged row of the body."""
        grid = self.grid
        kinds = grid.kinds[row, self.numeric]
        texts, numbers = self.numeric[kinds == TEXT], grid.values[row, self.numeric[kinds == NUMBER]]
        corner = names[int(np.argmax(grid.kinds[self.first] != BLANK))]
        spoiled = any(SPOILED.fullmatch(names[column]) for column in texts)
        if not corner or headings.names_labels(corner) or self.layout.header or not texts.size:
            return
        axis = runs.one_way(numbers) or wavelengths.plausible(numbers)
        if not axis and (covered or spoiled or len(texts) <= len(numbers)):
            advice = f"; if this line is the header, pass `{self.layout.prefix}header=True`"
            raise grid.not_a_number(row, texts[0], "" if covered else advice)

    def _under_corner(
        self, row: int, column: int, line: np.ndarray, others: np.ndarray, axis: bool | None
    ) -> bool | None:
        """Whether a word and then numbers is the header."""
        grid, exact = self.grid, self.layout.exact
        corner = grid.texts[row, column].strip()
        word, ids = headings.names_labels(corner) and runs.distinct(line), runs.are_ids(line, others)
        if grid.kinds[row + 1, column] != TEXT:
            side = grid.values[row + 1 : self.end, column]
            if SPOILED.fullmatch(corner):
                raise grid.not_a_number(row, column)
            if word or axis or runs.one_way(line) or (ids and runs.one_way(side)):
                return True
            # A key and its value end the metadata above an axis.
            return False if (row or corner[-1] in ":=") and runs.one_way(side, 3) else None
        if word and (not exact or ids or (runs.one_way(line, 2) and line.min() > 0)):
            return True
        if word or (ids and line.min() > 1):
            return None if word or exact or len(line) < runs.LONG else True
        return (None if axis else False) if exact else axis
