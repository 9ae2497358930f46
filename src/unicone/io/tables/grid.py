"""Cells as numbers. Python's `float` rounds correctly, so a double printed in full comes back exactly."""

import array
import math
import re

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.io.locations import Location
from unicone.io.tables.cells import NUMBERS, Cells

#: The kinds of cell. A gap is a word for a missing number.
BLANK, NUMBER, GAP, TEXT = range(4)
MISSING = {"na", "n/a", "#n/a", "<na>", "null", "none"}
#: Where a spreadsheet could find a formula in a label, whichever separator it splits at. An apostrophe is
#: written there.
FORMULA = r"""(^|[;|\t\r\n]){}(?=['"\s]*[-=+@])"""
#: Text that was meant as a number, such as 12%, <0.1 or 1/3.
SPOILED = re.compile(
    r"(?!\d+\.\d\d?\.\d)[-+($€£<>~'=\s]*[.,]?\d[\d.,' ]*(?:[eE][-+]?\d*)?(?:/\d+)?\s*[%)€*-]?"
)

# Full-width characters, the minus sign, and the spaces and apostrophes that group thousands.
_PLAIN = {code + 0xFEE0: code for code in range(33, 127)} | {0x2212: 45, 0xA0: 32, 0x202F: 32, 0x2019: 39}

_NOT_DIGITS = re.compile("[ '.,]")


@record
class Grid:
    """A rectangle of cells, with the text and the kind of each, and its value or NaN."""

    location: Location
    separator: str
    encoding: str | None
    mark: str
    #: For each row, its line in the file and how many cells it has there.
    lines: list[int]
    lengths: Ints
    texts: np.ndarray
    values: Floats
    kinds: np.ndarray

    def labels(self, rows: int | slice, columns: int | slice | Ints) -> list[str]:
        """One row or column as text, but a number such as 1.008,5 as Python writes it."""
        texts = cleaned(self.texts[rows, columns].tolist())
        local = re.compile("[.,]|[^ -~]" if self.mark == "," else ",|[^ -~]| ")
        numbers = self.values[rows, columns].tolist()
        return [
            repr(number).removesuffix(".0") if not math.isnan(number) and local.search(text) else text
            for text, number in zip(texts, numbers, strict=True)
        ]

    def opening(self, row: int) -> int:
        return int(np.argmax(self.kinds[row] != BLANK))

    def rearrange(self, row: int, order: Ints, length: int) -> None:
        self.lengths[row] = length
        for cells in (self.texts, self.values, self.kinds):
            cells[row] = cells[row, order]

    def error(self, row: int, cause: str) -> InputError:
        return self.location.error(f"line {self.lines[row]} {cause}")

    def not_a_number(self, row: int, column: int, advice: str = "") -> InputError:
        text = self.texts[row, column].strip()
        mixed = any(pattern.fullmatch(text) for pattern in NUMBERS.values())
        cause = "whose decimal mark is not the one in other cells" if mixed else "which is not a number"
        return self.error(row, f"has {text[:40]!r} in column {column + 1}, {cause}{advice}")


def cleaned(texts: list[str]) -> list[str]:
    texts = list(map(str.strip, texts))
    return [re.sub(FORMULA.format("'"), r"\1", text) for text in texts] if "'" in "".join(texts) else texts


def parse_grid(location: Location, cells: Cells) -> Grid:
    lengths = np.array([len(row) for row in cells.rows], int)
    shape = len(lengths), int(lengths.max(initial=0))
    flat = [cell for row in cells.rows for cell in row + [""] * (shape[1] - len(row))]
    mark = _decimal_mark(location, cells, flat, shape[1])
    if not cells.separator:
        flat = [cell if isinstance(cell, str) else repr(cell).replace(".", mark) for cell in flat]
    # `float` would take 1_2 for twelve. With decimal commas, a point needs a closer look too.
    if mark == ",":
        plain = ("?" if "_" in cell or "." in cell else cell.replace(",", ".") for cell in flat)
    else:
        plain = ("?" if "_" in cell else cell for cell in flat)
    numbers, odd = array.array("d"), {}
    # Runs of numbers stay in C.
    while len(numbers) < len(flat):
        try:
            numbers.extend(map(float, plain))
        except ValueError:
            odd[len(numbers)], value = _interpret(flat[len(numbers)], mark)
            numbers.append(value)
    values = np.array(numbers)
    kinds = np.where(np.isnan(values), np.uint8(GAP), np.uint8(NUMBER))
    kinds[list(odd)] = list(odd.values())
    arrays = (part.reshape(shape) for part in (np.array(flat, object), values, kinds))
    return Grid(location, cells.separator, cells.encoding, mark, cells.lines, lengths, *arrays)


def _interpret(cell: str, mark: str) -> tuple[int, float]:
    cell = (cell if cell.isascii() else cell.translate(_PLAIN)).strip()
    if not NUMBERS[mark].fullmatch(cell):
        return (BLANK if not cell else GAP if cell.lower() in MISSING else TEXT), math.nan
    return NUMBER, float(_NOT_DIGITS.sub(lambda match: "." if match[0] == mark else "", cell))


def _decimal_mark(location: Location, cells: Cells, flat: list[str], width: int) -> str:
    """The mark that the cells prove. 1,234 and 1.234 prove nothing: either could group thousands."""
    texts = flat if cells.separator else [cell for cell in flat if isinstance(cell, str)]
    if cells.separator != ";" and "," not in "".join(texts):
        return "."
    votes, doubtful = {".": 0, ",": 0}, []
    for marked in ([cell for cell in texts if sign in cell] for sign in ",."):
        stride = 1 + len(marked) // 500
        for cell in marked[::stride]:
            fits = [mark for mark, pattern in NUMBERS.items() if pattern.fullmatch(cell)]
            if len(fits) == 1:
                votes[fits[0]] += stride
            elif fits:
                doubtful.append(cell)
    if any(votes.values()) or not doubtful:
        return max(votes, key=votes.__getitem__)
    mark = "," if "," in doubtful[0] else "."
    # Semicolons are there to make room for decimal commas. Grouped counts come with small plain ones.
    if cells.separator == ";" and (mark == "," or not any(map(str.isdigit, flat[width:]))):
        return mark
    raise location.error(
        f"line {cells.lines[flat.index(doubtful[0]) // width]} has {doubtful[0].strip()!r}, which could be "
        "a decimal or a number of thousands; save the table with commas between cells, decimal points "
        "and no thousands separators"
    )
