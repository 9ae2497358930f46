"""Many plain numbers at once, with no Python string for each. Anything irregular raises `ValueError`."""

import io
import sys
from functools import partial
from typing import Any

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats
from unicone.io.tables.cells import Cells, split
from unicone.io.tables.grid import MISSING, cleaned

# pandas's time for each column outweighs that for its cells beyond this.
_WIDE = 100
# Python parses fewer bytes than these faster than pandas is called, or imported.
_WORTH_A_CALL, _WORTH_AN_IMPORT = 40_000, 10_000_000
_GAPS = ["", "nan", "NaN", *MISSING, *map(str.upper, MISSING)]


def repays(size: int) -> bool:
    return size > (_WORTH_A_CALL if "pandas" in sys.modules else _WORTH_AN_IMPORT)


def plain_matrix(raw: bytes) -> Floats:
    """A file of nothing but numbers, with one comma, tab or space between them."""
    skeleton = raw.translate(None, b"0123456789.eE+-\r").rstrip(b"\n") + b"\n"
    line = skeleton[: skeleton.index(b"\n") + 1]
    rows = len(skeleton) // len(line)
    if set(line[:-1]) not in ({44}, {9}, {32}) or skeleton != line * rows:
        raise ValueError("not plain")
    if repays(len(raw)):
        return _flat(raw.replace(line[:1], b"\n"), ".").reshape(rows, len(line))
    return np.array(raw.replace(b",", b" ").split(), np.float64).reshape(rows, len(line))


def parse(cells: Cells, mark: str, width: int, worded: list[int]) -> list[Any]:
    """For each piece of the middle, its columns of numbers, and those at the positions `worded` as text."""
    reader = _wide if width > _WIDE and cells.separator != " " else _tall

    def read(part: slice) -> Any:
        piece = cells.text[part]
        if '"' in piece and piece.count('"') % 2:
            raise ValueError("a cell spans two pieces")
        return reader(piece, cells.separator, mark, width, worded)

    return threads.run(read, cells.middle)


def _read(raw: bytes, mark: str, gaps: Any, **options: Any) -> tuple[Any, bool]:
    """The frame, and whether it needed the `gaps`, which are slow to look for."""
    import pandas as pd

    # Before 3.1, the default parser is off by a bit in the last place.
    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
        options["float_precision"] = "round_trip"
    read = partial(pd.read_csv, header=None, decimal=mark, keep_default_na=False, **options)
    try:
        return read(io.BytesIO(raw), na_filter=False), False
    except ValueError:
        return read(io.BytesIO(raw), na_values=gaps), True


def _flat(raw: bytes, mark: str, **options: Any) -> Floats:
    """Numbers as one column, which spares pandas its work for each."""
    return _read(raw, mark, _GAPS, sep="\1", dtype=np.float64, **options)[0].to_numpy(copy=True)


def _tall(piece: str, separator: str, mark: str, width: int, worded: list[int]) -> Any:
    numeric = [column for column in range(width) if column not in worded]
    frame, gaps = _read(
        piece.encode(),
        mark,
        dict.fromkeys(numeric, _GAPS),
        sep=r"\s+" if separator == " " else separator,
        skipinitialspace='"' in piece,
        dtype=dict.fromkeys(numeric, np.float64) | dict.fromkeys(worded, object) if worded else np.float64,
    )
    if frame.shape[1] != width:
        raise ValueError("irregular")
    texts = [cleaned(frame.pop(column).tolist()) for column in worded]
    # pandas pads short rows, and keeps rows of nothing but separators.
    padded = "" in texts[-1] if width - 1 in worded else gaps and frame[width - 1].hasnans
    if padded and any(
        len(row) != width or not any(row) for row in split(piece.split("\n"), separator) if row
    ):
        raise ValueError("irregular")
    return frame.to_numpy().T, texts


def _wide(piece: str, separator: str, mark: str, width: int, worded: list[int]) -> Any:
    count = len(worded)
    lines = [line.split(separator, count) for line in piece.split("\n")[:-1]]
    if worded != list(range(count)) or any(line[-1].count(separator) != width - count - 1 for line in lines):
        raise ValueError("irregular")
    labels = list(split((separator.join([*line[:-1], ""]) for line in lines), separator))
    raw = separator.join([*(line[-1].rstrip("\r") for line in lines), ""]).encode()
    values = _flat(raw, mark, skip_blank_lines=False, lineterminator=separator).reshape(len(lines), -1)
    if np.isnan(values).all(axis=1).any():
        raise ValueError("irregular")
    return values.T, [cleaned([row[column] for row in labels]) for column in worded]
