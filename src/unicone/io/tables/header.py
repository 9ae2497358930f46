"""Which rows of a grid are titles, the header, the body and footnotes.

The last rows show which columns hold numbers. The body reaches up from there to the first row with text in
those columns. No row that looks like the body is ever skipped.
"""

import re

import numpy as np

from unicone._core.arrays import Ints
from unicone._core.records import record
from unicone.io import wavelengths
from unicone.io.locations import listing
from unicone.io.tables import headings, runs
from unicone.io.tables.grid import BLANK, GAP, NUMBER, SPOILED, TEXT, Grid
from unicone.io.tables.table import TableOptions

_UNIT = re.compile(r"[(\[].*[)\]]|[-%1]?|.m|a\.?u\.?|counts|.*(?:/[^\d\s]+\d?|-1)", re.IGNORECASE)
_DAMAGED = re.compile(r"^#[A-Z/0]+[!?]|^[<>~]?\d\S*$|\s[-+]?\d[\d.,]*$")
# So many rows show what the body is like.
_ROWS = 5
# A shorter count is common in data.
_LONG_COUNT = 5


def find_body(grid: Grid, options: TableOptions) -> tuple[slice, list[str] | None, list[str]]:
    """The rows of the body, a heading for each column of the grid, and notes."""
    numbered = np.flatnonzero((grid.kinds == NUMBER).any(axis=1))
    if not numbered.size:
        raise grid.location.error("it holds no numbers")
    valued = (grid.kinds == NUMBER) | (grid.kinds == GAP)
    # The last rows may have gaps, as where spectra end at different bands.
    last = valued[numbered[grid.lengths[numbered] == grid.lengths[numbered[-1]]][-200:]]
    tail = last[2 * last.sum(axis=1) > last.sum(axis=1).max()][-_ROWS:].sum(axis=0)
    end = _end(grid, valued)
    numeric: Ints = np.flatnonzero(2 * tail >= tail.max())
    _line_up(grid, numeric, int(np.argmax(valued[:end, numeric].sum(axis=1))))
    top, numeric = _top(grid, numeric, end)
    first = top + int(np.argmax(valued[top:end, numeric].sum(axis=1)))
    above, notes = _Above(grid, options, numeric, first, end), []
    header, start = above.row_of_names(top), top
    if header is None:
        header = next(filter(above.is_header, range(max(top - 1, 0), first + 1)), None)
        start = top + int(np.argmax(valued[top:end, numeric].any(axis=1))) if header is None else header + 1
        corner = grid.texts[start - 1, 0].strip()
        plain = options.header or not (options.exact or (corner and not headings.names_labels(corner)))
        if header is not None and not plain:
            advice = f"if it is data, pass `{options.prefix}header=False`"
            notes.append(f"Line {grid.lines[header]} is taken as the header; {advice}.")
    above.require_nothing_lost(header, start, top)
    names = None if header is None else above.headings_in(header, start)
    # Under several rows of names, pandas gives the labels' heading a row of its own.
    for row in range(start, min(start + (1 if options.exact else 4), end - 1)):
        if not grid.kinds[row, 1:].any() and headings.names_labels(corner := grid.texts[row, 0].strip()):
            start, names = row + 1, names and [corner, *names[1:]]
    if skipped := [row for row in (*range(start), *range(end, len(valued))) if row != header]:
        openings = [repr(grid.texts[row, grid.opening(row)].strip()[:30]) for row in skipped]
        notes.append(f"Lines skipped as text: {listing(openings, 4)}.")
    return slice(start, end), names, notes


def is_counter(grid: Grid, line: np.ndarray, rest: np.ndarray, exact: bool) -> bool | None:
    """Whether the cells `line` are the 0, 1, 2 that pandas writes for no names. None if they may be data."""
    texts = [text.strip() for text in line]
    start = int(texts[0] == "1")
    long = len(texts) >= _LONG_COUNT * (1 + start)
    if len(texts) < 2 or (start and not long) or any(t != str(n) for n, t in enumerate(texts, start)):
        return False
    whole = [text.strip().isdigit() for text in rest[:200, :200].flat]
    # The program that wrote the other numbers would have written 1.0.
    if not any(whole):
        return len(whole) > 3
    if all(whole):
        return None if long and not start else False
    stands_out = long or (len(texts) > 2 and grid.kinds.size >= 30)
    # A sheet does not record how its numbers were written.
    return (None if long or not grid.separator else False) if exact and stands_out else stands_out


def _end(grid: Grid, valued: np.ndarray) -> int:
    """Where the footnotes begin: text that is alone on its line, a comment, or below an empty line."""
    end = int(np.flatnonzero(valued.any(axis=1))[-1]) + 1
    if end < len(valued):
        filled = np.flatnonzero(grid.kinds[end])
        text = grid.texts[end, filled[0]].strip()
        alone = len(filled) == 1 and np.count_nonzero(grid.kinds[end - 1]) > 1
        # An unclosed quotation mark gathers the rest of the file into one cell.
        damaged = "\n" in text or SPOILED.fullmatch(text)
        if damaged or not (alone or grid.lines[end] > grid.lines[end - 1] + 1 or text[0] == "#"):
            raise grid.not_a_number(end, filled[-1])
    return end


def _line_up(grid: Grid, numeric: Ints, full: int) -> None:
    """Moves headings over their columns, if the last line of another length than the row `full` has them."""
    usual = grid.lengths[full]
    odd = np.flatnonzero(grid.lengths[:full] != usual)
    if not odd.size or (grid.kinds[odd[-1] + 1, numeric] == TEXT).any() or not grid.kinds[full, usual - 1]:
        return
    row = odd[-1]
    kinds, short = grid.kinds[row, : grid.lengths[row]], usual - grid.lengths[row]
    labelled = grid.kinds[full, 0] == TEXT and not headings.names_labels(grid.texts[row, 0].strip())
    counted = len(kinds) > 1 and grid.values[full:, 0][:3].tolist() == [1, 2, 3]
    # R and aligned text leave out the heading of the labels, and some maps those of x and y.
    worded = short == 1 and (labelled or counted) and 2 * (kinds == TEXT).sum() > len(kinds)
    numbers = short in (1, 2) and len(kinds) > 1 and (kinds == NUMBER).all()
    numbers = numbers and not (row and grid.lengths[row - 1] == usual)
    if worded or (numbers and (labelled or runs.one_way(grid.values[row, : len(kinds)]))):
        grid.rearrange(row, np.roll(np.arange(grid.kinds.shape[1]), short), usual)
    elif np.count_nonzero(kinds) == np.count_nonzero(kinds == TEXT) == usual:
        grid.rearrange(row, np.argsort(grid.kinds[row] == BLANK, kind="stable"), usual)


def _top(grid: Grid, numeric: Ints, end: int) -> tuple[int, Ints]:
    """The row below the last text, and the numeric columns without leading ones that are mixed labels."""
    worded = grid.kinds[:end, numeric] == TEXT
    top, wider = (int(np.flatnonzero(np.r_[True, part.any(axis=1)])[-1]) for part in (worded, worded[:, 1:]))
    if len(numeric) > 1 and top > wider:
        # Words that open the first column are a corner or keys of metadata, or labels if under a header.
        column, under = numeric[0], grid.kinds[wider:top, numeric]
        opens = top < end and NUMBER not in under[:, 0] and not grid.kinds[end - 1, :column].any()
        headed = wider and grid.kinds[wider - 1, numeric[1:]].all() and (under[:, 1:] == NUMBER).any()
        cornered = any(grid.kinds[row, column] == BLANK for row in (max(wider - 1, 0), wider))
        if not opens or cornered or (headed and runs.axis_of(grid.values[top:end, column]) is None):
            return _top(grid, numeric[1:], end)
    if top == end:
        raise grid.not_a_number(end - 1, numeric[np.argmax(worded[-1])])
    return top, numeric


@record
class _Above:
    """Judges the rows above the body, whose fullest row is `first`."""

    grid: Grid
    options: TableOptions
    numeric: Ints
    first: int
    end: int

    def row_of_names(self, top: int) -> int | None:
        """The header above `top`, past rows of units, types or metadata, unless it is a row of numbers."""
        grid, numeric = self.grid, self.numeric
        rows: list[int] = []
        for row in range(top - 1, max(top - 5, -1), -1):
            kinds, spare = grid.kinds[row, numeric], grid.lengths[row] - grid.lengths[self.first]
            keyed = len(kinds) > 1 and kinds[0] == TEXT and (kinds[1:] == NUMBER).all() and not rows
            corner = keyed and (len(kinds) == 2 or headings.names_labels(grid.texts[row, numeric[0]].strip()))
            if corner or grid.lengths[row] <= numeric[-1] or (spare and grid.separator == " "):
                break
            if not keyed and (kinds[len(kinds) > 1 :].all() or np.mean(kinds != BLANK) >= 0.75):
                rows.append(row)
        if not rows:
            return None
        header = rows[0]
        while header - 1 in rows and self._are_units(header) and self._are_names(header - 1):
            header -= 1
        if TEXT not in grid.kinds[header, numeric] and not self._are_names(header):
            return None
        self._require_heading(header, covered=header - 1 in rows)
        return header

    def headings_in(self, header: int, start: int) -> list[str]:
        grid, axis = self.grid, self.numeric[0]
        names, used = grid.labels(header, slice(None)), np.flatnonzero(grid.kinds[self.first])
        unit = grid.texts[header + 1, axis].strip("()[]- ")
        is_unit = header + 1 < start and NUMBER not in grid.kinds[header + 1] and len(unit.split()) == 1
        if is_unit and headings.names_axis(names[axis]):
            names[axis] += f" ({unit})"
        # Some spectrometers name each pair of an axis and a spectrum once, on the line above.
        over = grid.labels(header - 1, used) if header and len(set(names) - {""}) == 2 else []
        if len(over) > 3 and all(over[::2]) and not any(over[1::2]):
            names[used[1] : used[-1] + 1 : 2] = over[:-1:2]
        return names

    def is_header(self, row: int) -> bool:
        """Whether a row of numbers is the header, going by its corner."""
        grid, options, exact = self.grid, self.options, self.options.exact
        if row + 1 >= self.end or options.header is False or NUMBER not in grid.kinds[row]:
            return False
        below = slice(row + 1, min(self.end, row + 1 + 2 * runs.LONG))
        used = np.flatnonzero(grid.kinds[below].any(axis=0))
        kind, short = grid.kinds[row, used[0]], grid.lengths[row + 1] - grid.lengths[row]
        heads = self.numeric[self.numeric > used[0]]
        heads = heads[np.cumsum(grid.kinds[row, heads]) > 0]
        named = heads[grid.kinds[row, heads] == NUMBER]
        if short > 0 or (short and kind == TEXT) or TEXT in grid.kinds[row, heads]:
            return False
        if 4 * len(named) < 3 * len(heads):
            return False
        if options.header or not named.size:
            return bool(options.header)
        line, others = grid.values[row, named], grid.values[below, named].T
        verdict: bool | None
        if kind == BLANK:
            gaps = BLANK in grid.kinds[row + 1 : self.end, used] or 2 * len(named) < len(used) - 2
            verdict = grid.kinds[row + 1, used[0]] == TEXT or runs.one_way(line, 3) or not gaps or None
        elif kind == TEXT:
            verdict = self._under_word(row, used[0], line, others)
        else:
            verdict = is_counter(grid, grid.texts[row, used], grid.texts[below], exact)
            if verdict is False and not exact:
                axis = runs.is_axis(grid.values[row, used], grid.values[below, used].T)
                verdict = self._clear_corner(row, used) or axis
        if verdict is None:
            cells = [grid.texts[row, column].strip()[:40] for column in (used[0], named[-1])]
            raise grid.error(row, f"has {cells[0]!r} to {cells[1]!r}, and {options.header_or_data()}")
        return bool(verdict)

    def require_nothing_lost(self, header: int | None, start: int, top: int) -> None:
        """Refuses to skip a row of the body's kind, or a header that does not fit."""
        grid, numeric = self.grid, self.numeric
        length, opening = grid.lengths[self.first], grid.opening(self.first)
        labelled = grid.kinds[self.first, opening] == TEXT
        numbers = (grid.kinds[:start, numeric] == NUMBER).sum(axis=1)
        for row in np.flatnonzero(2 * numbers >= len(numeric) + (header is not None)):
            spoiled = np.argwhere(grid.kinds[row:top, numeric] == TEXT)
            # Keys and values look like the rows of labels and one number, but have a header below.
            fits = grid.lengths[row] == length and (len(numeric) > 1 or header is None or not row)
            alike = (grid.kinds[row, opening] == TEXT) == labelled and (fits or numbers[row] > 2)
            # The key of metadata is a word. This would be a damaged label of the body's first row.
            damaged = fits and row + 1 == start and _DAMAGED.search(grid.texts[row, opening])
            if row != header and (alike or damaged) and spoiled.size:
                raise grid.not_a_number(row + spoiled[0, 0], numeric[spoiled[0, 1]])
        if header is None and start and grid.separator != " ":
            count, cells = grid.lengths[start - 1], grid.texts[self.first, numeric]
            whole = all(text.strip(" -\r").isdigit() for text in cells) and grid.separator == ","
            if 1 < count < length and (whole or 2 * count > length + 1):
                hint = "; decimal commas need another separator" if whole else ""
                cause = f"names {count} columns, but line {grid.lines[self.first]} has {length}{hint}"
                raise grid.error(start - 1, cause)

    def _are_units(self, row: int) -> bool:
        """Units repeat or look like units. Text that was meant as a number is neither."""
        cells = self.grid.labels(row, self.numeric)
        alike = len(set(cells)) < len(cells) or all(map(_UNIT.fullmatch, cells[len(cells) > 1 :]))
        return alike and not any(SPOILED.fullmatch(cell) for cell in cells if cell != "1")

    def _are_names(self, row: int) -> bool:
        numbers = self.grid.values[row, self.numeric[self.grid.kinds[row, self.numeric] == NUMBER]]
        return 2 * len(numbers) < len(self.numeric) or runs.one_way(numbers, 3)

    def _require_heading(self, row: int, covered: bool) -> None:
        """A row of text and numbers is the header only if it cannot be a damaged row of the body."""
        grid, kinds = self.grid, self.grid.kinds[row, self.numeric]
        texts, numbers = self.numeric[kinds == TEXT], grid.values[row, self.numeric[kinds == NUMBER]]
        corner = grid.texts[row, grid.opening(self.first)].strip()
        if not corner or headings.names_labels(corner) or self.options.header or not texts.size:
            return
        spoiled = any(map(SPOILED.fullmatch, grid.labels(row, texts)))
        axis = runs.one_way(numbers) or wavelengths.plausible(numbers)
        if not axis and (spoiled or len(texts) <= len(numbers) or (covered and numbers.size)):
            advice = f"; if this line is the header, pass `{self.options.prefix}header=True`"
            raise grid.not_a_number(row, texts[0], "" if covered else advice)

    def _clear_corner(self, row: int, used: Ints) -> bool:
        """Empties a corner that a program filled with 0 or NaN, between an axis and another, or x and y."""
        values = self.grid.values[row : self.end, used]
        count = 2 if runs.is_lattice(*values[1:, :2].T) else 1
        line, side, inner = values[0, count:], values[1:, 0], values[1:, count:]
        axes = runs.one_way(line, 3) and (count == 2 or runs.one_way(side, 3))
        if not axes or np.nan_to_num(values[0, :count]).any():
            return False
        if found := bool(runs.is_axis(line, inner.T) or runs.is_axis(side, inner)):
            self.grid.texts[row, used[:count]], self.grid.values[row, used[:count]] = "", np.nan
        return found

    def _under_word(self, row: int, column: int, line: np.ndarray, others: np.ndarray) -> bool | None:
        """Whether a word and then numbers is the header."""
        grid, exact = self.grid, self.options.exact
        corner, axis = grid.texts[row, column].strip(), runs.is_axis(line, others)
        word, ids = headings.names_labels(corner) and runs.distinct(line), runs.are_ids(line, others)
        if grid.kinds[row + 1, column] != TEXT:
            side = grid.values[row + 1 : self.end, column]
            if SPOILED.fullmatch(corner):
                raise grid.not_a_number(row, column)
            if word or axis or runs.one_way(line) or (ids and runs.one_way(side)):
                return True
            # A key and its value end the metadata above an axis.
            return False if (row or corner[-1] in ":=") and runs.one_way(side, 3) else None
        if word:
            return not exact or ids or (runs.one_way(line, 2) and line.min() > 0) or None
        if ids and line.min() > 1:
            return (not exact and len(line) >= runs.LONG) or None
        if axis:
            return None if exact else True
        # Among counts, only a corner that is not written as the labels below it are hints at IDs.
        cases = [(text.isupper(), text.islower()) for text in grid.texts[row : self.end, column][:50]]
        odd = (
            len(cases) > runs.LONG and cases.count(cases[0]) == 1 and runs.whole(line) and runs.distinct(line)
        )
        return None if (odd and len(line) > 2) or (axis is None and not exact) else False
