"""Many plain numbers at once, with no Python string for each. Anything irregular raises `ValueError`."""

import io
import sys
from typing import Any

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats
from unicone.io.tables.cells import split
from unicone.io.tables.grid import MISSING

# pandas's time for each column outweighs that for its cells beyond this.
_WIDE = 300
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


def parse(pieces: tuple[str, ...], separator: str, mark: str, width: int, worded: list[int]) -> list[Any]:
    """For each piece, the columns of numbers, and the columns at the positions `worded` as lists of text."""
    reader = _wide if width > _WIDE and separator != " " else _tall
    return threads.run(lambda piece: reader(piece, separator, mark, width, worded), pieces)


def _read(raw: bytes, mark: str, **options: Any) -> Any:
    import pandas as pd

    # Before 3.1, the default parser is off by a bit in the last place.
    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
        options["float_precision"] = "round_trip"
    return pd.read_csv(io.BytesIO(raw), header=None, decimal=mark, keep_default_na=False, **options)


def _flat(raw: bytes, mark: str, **options: Any) -> Floats:
    return _read(raw, mark, sep="\0", dtype=np.float64, na_values=_GAPS, **options).to_numpy(copy=True)


def _tall(piece: str, separator: str, mark: str, width: int, worded: list[int]) -> Any:
    numeric = [column for column in range(width) if column not in worded]
    frame = _read(
        piece.encode(),
        mark,
        sep=r"\s+" if separator == " " else separator,
        skipinitialspace=True,
        dtype=dict.fromkeys(numeric, np.float64) | dict.fromkeys(worded, object),
        na_values=dict.fromkeys(numeric, _GAPS),
    )
    if frame.shape[1] != width:
        raise ValueError("irregular")
    columns = [frame[column].to_numpy() for column in range(width)]
    texts = [columns[column].tolist() for column in worded]
    # pandas pads short rows, and keeps rows of nothing but separators.
    if (columns[-1] == "" if width - 1 in worded else np.isnan(columns[-1])).any():
        rows = piece.split("\n")[:-1]
        if any(len(row) != width or not any(row) for row in split(rows, separator) if row):
            raise ValueError("irregular")
    return [columns[column] for column in numeric], texts


def _wide(piece: str, separator: str, mark: str, width: int, worded: list[int]) -> Any:
    count = len(worded)
    lines = [line.split(separator, count) for line in piece.split("\n")[:-1]]
    if worded != list(range(count)) or any(line[-1].count(separator) != width - count - 1 for line in lines):
        raise ValueError("irregular")
    labels = list(split((separator.join(line[:-1]) + separator for line in lines), separator))
    raw = "".join(line[-1] + "\n" for line in lines).replace(separator, "\n").encode()
    values = _flat(raw, mark, skip_blank_lines=False).reshape(len(lines), -1)
    if np.isnan(values).all(axis=1).any():
        raise ValueError("irregular")
    return values.T, [[row[column] for row in labels] for column in worded]
