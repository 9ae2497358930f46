"""A text file or a sheet as rows of cells."""

import csv
import re
import warnings
import zipfile
from collections.abc import Iterable
from typing import Any

from unicone._core.records import record
from unicone.io import limits
from unicone.io.locations import Location, listing

WORKBOOKS = (".xlsx", ".xlsm")

_SAMPLE_LINES = 12
_NUMBER = r"\s*[-+]?(?:(?:\d+|[1-9]\d?\d?(?:[{1} ']\d\d\d)+)(?:[{0}]\d*)?|[{0}]\d+)(?:[eE][-+]?\d+)?\s*"
#: A number, perhaps in groups of thousands, by its decimal mark.
NUMBERS = {mark: re.compile(_NUMBER.format(mark, group)) for mark, group in (".,", ",.")}
_TWO_NUMBERS = re.compile(r"\d+(?:[eE][-+]?\d+)? +[-+]?\d+")
_ENVI_COLUMN = re.compile(r"Column\s\d+:\s(.*?)(?:~~\d+)?\s*$")
_COMMENT = re.compile(r"#(\s|$)")


@record
class Cells:
    """The rows that are not empty, and their line numbers. A sheet has no separator, and may hold floats."""

    rows: list[list[Any]]
    lines: list[int]
    separator: str = ""
    encoding: str | None = None


def read_bytes(location: Location) -> bytes:
    size = location.path.stat().st_size
    what = "bytes, to be read as text (an ENVI image needs its .hdr)"
    limits.require_within(location, what, size, limits.TEXT_BYTES)
    return location.path.read_bytes()


def read_cells(location: Location, opening: bytes = b"") -> Cells:
    """The cells of the file, or of its `opening`."""
    cells = (
        _sheet(location) if location.suffix in WORKBOOKS else _text(location, opening or read_bytes(location))
    )
    size = len(cells.rows) * max(map(len, cells.rows), default=0)
    limits.require_within(location, "cells", size, limits.TABLE_CELLS)
    return cells


def split(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _text(location: Location, raw: bytes) -> Cells:
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(raw, user_encodings=["utf-8", "cp1252", "latin-1"])
    text = decoded.unicode_markup
    if not text or "\0" in text:
        raise location.error(
            "this is not text or a known format; uncompress a table, keep an ENVI image beside its .hdr "
            "file, and convert other images with gdal_translate"
        )
    text = text if "\n" in text else text.replace("\r", "\n")
    separator = _separator(text.rstrip(" \t,;|\r\n").rsplit("\n", 3 * _SAMPLE_LINES)[-3 * _SAMPLE_LINES :])
    if len(text) > limits.TABLE_CELLS:
        size = sum(1 for _ in re.finditer(r"\S+", text)) if separator == " " else text.count(separator)
        limits.require_within(location, "cells", max(size, text.count("\n")), limits.TABLE_CELLS)
    return Cells(*_rows(text, separator), separator, decoded.original_encoding)


def _rows(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """Without Excel's `sep=` line and comments, but for the last opening one, where NumPy puts a header."""
    lines = text.split("\n")
    if re.fullmatch(r"sep=.\r?", lines[0]):
        lines[0] = ""
    opening = next((index for index, line in enumerate(lines) if not _COMMENT.match(line)), 0)
    if opening:
        last = lines[opening - 1][2:]
        lines[:opening] = [""] * (opening - 1) + ["" if _is_number(last.split(separator)[0]) else last]
    if "ENVI ASCII Plot" in lines[0]:
        names = [match[1].replace('"', '""') for match in map(_ENVI_COLUMN.match, lines) if match]
        lines[: len(names) + 1] = [""] * len(names) + [separator.join(f'"{name}"' for name in names)]
    reader = split((line + "\n" for line in lines), separator)
    found = [(row, reader.line_num) for row in reader if any(map(str.strip, row))]
    return [row for row, _ in found], [line for _, line in found]


def _separator(lines: list[str]) -> str:
    """The separator that leaves the most digits in cells that are numbers, on the last lines.

    Labels have spaces in them, so spaces separate only where nothing else does.
    """
    sample = [line[:300].rstrip("\r") for line in lines if line.strip(" \t,;|\r")][-_SAMPLE_LINES:]
    text = "".join(sample)
    trials = {
        mark: [next(split([line], mark)) for line in sample] for mark in "\t;|, " if mark in f"{text}, "
    }

    def merit(separator: str) -> tuple[int, bool]:
        rows = [(row, numbers) for row in trials[separator] if (numbers := "".join(filter(_is_number, row)))]
        digits = sum(map(str.isdigit, "".join(numbers for _, numbers in rows)))
        return digits, 2 * sum(len(row) > 1 for row, _ in rows) > len(rows)

    merits = {separator: merit(separator) for separator in trials}
    best = max((separator for separator in trials if separator != " "), key=merits.__getitem__)
    # Decimal commas between spaces leave cells such as "5 2".
    torn = best == "," and any(_TWO_NUMBERS.fullmatch(cell) for row in trials[best] for cell in row[1:])
    return best if (merits[best][1] and not torn) or merits[best] >= merits[" "] else " "


def _is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in NUMBERS.values())


def _sheet(location: Location) -> Cells:
    import openpyxl

    with zipfile.ZipFile(location.path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limits.require_within(location, "bytes once unpacked", unpacked, limits.TEXT_BYTES)
    with location.path.open("rb") as file, warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it leaves out.
        warnings.simplefilter("ignore", UserWarning)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        name = location.name and location.name.casefold()
        wanted = [sheet for sheet in book.worksheets if name in (None, sheet.title.casefold())]
        if not wanted:
            raise location.error(f"it has no sheet {location.name!r}, only {listing(book.sheetnames)}")
        found = {sheet.title: _sheet_cells(location, sheet) for sheet in wanted}
    tables = [title for title, cells in found.items() if _has_numbers(cells)]
    if len(tables) > 1:
        raise location.error(
            f"it has several sheets of numbers: {listing(tables)}; choose one as {location.shown}:{tables[0]}"
        )
    return found[tables[0] if tables else wanted[0].title]


def _sheet_cells(location: Location, sheet: Any) -> Cells:
    # Some programs record a wrong extent, at which openpyxl would stop.
    sheet.reset_dimensions()
    rows: list[list[Any]] = []
    lines, width = [], 0
    for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else value if type(value) is float else str(value) for value in row]
        if any(str(cell).strip() for cell in cells):
            rows.append(cells)
            lines.append(line)
            width = max(width, len(cells))
            limits.require_within(location, "cells or more", len(rows) * width, limits.TABLE_CELLS)
    return Cells([row + [""] * (width - len(row)) for row in rows], lines)


def _has_numbers(cells: Cells) -> bool:
    numbered = sum(any(_is_number(str(cell)) for cell in row) for row in cells.rows[-_SAMPLE_LINES:])
    return numbered >= min(2, len(cells.rows) or 1)
