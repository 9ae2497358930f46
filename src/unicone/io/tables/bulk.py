"""Many plain numbers at once, with no Python string for each. Anything irregular raises `ValueError`."""

import io
import itertools
import sys
import warnings
from typing import Any

import numpy as np

from unicone._core.arrays import Floats
from unicone.io.labels import Labels
from unicone.io.limits import TABLE_CELLS
from unicone.io.locations import Location
from unicone.io.tables.cells import read_bytes
from unicone.io.tables.grid import MISSING, Grid, cleaned

# Python parses fewer bytes than these faster than pandas is called, or imported.
_WORTH_A_CALL, _WORTH_AN_IMPORT = 40_000, 10_000_000
# The layout of a long file is found from so many bytes, and then so many lines.
_BYTES, _LINES = 12_000, 8
_GAPS = ["", "nan", "NaN", *MISSING, *map(str.upper, MISSING)]


def plain_matrix(location: Location) -> Floats:
    """A matrix in which nothing could be a label or be rounded, which most factors are."""
    raw = read_bytes(location)
    skeleton = raw.translate(None, b"0123456789.eE+-\r").rstrip(b"\n") + b"\n"
    line = skeleton[: skeleton.index(b"\n") + 1]
    rows = len(skeleton) // len(line)
    if set(line[:-1]) not in ({44}, {9}, {32}) or skeleton != line * rows or len(skeleton) > TABLE_CELLS:
        raise ValueError("not plain")
    # As one column, which spares pandas its work for each.
    cells = raw.replace(line[:1], b"\n")
    flat = (
        _read_csv(io.BytesIO(cells), dtype=np.float64, na_filter=False)
        if _repays(len(raw))
        else cells.split()
    )
    values = np.array(flat, np.float64).reshape(rows, len(line))
    counted = any(line[:2].tolist() in ([0, 1], [1, 2]) for line in (values[0], values[:, 0]))
    if counted or not max(values.max(), -values.min()) < 2**53:
        raise ValueError("not plain")
    return values


def opening(location: Location) -> bytes:
    """The first lines of a file, if it is long enough to repay pandas."""
    size = location.path.stat().st_size
    with location.path.open("rb") as file:
        lines = file.read(_BYTES) + b"".join(itertools.islice(file, _LINES))
    if size < 3 * len(lines) or not _repays(size):
        raise ValueError("not long")
    return lines


def parse(grid: Grid, body: slice, width: int, worded: list[int]) -> tuple[Floats, dict[int, Labels]]:
    """The whole of the body that `grid` opens: its values, and the columns `worded` as text."""
    location, skipped = grid.location, grid.lines[body.start] - 1
    large = location.path.stat().st_size > TABLE_CELLS
    if large and read_bytes(location).count(b"\n") * width > TABLE_CELLS:
        raise ValueError("too large")
    frame = _read_csv(
        location.path,
        sep=r"\s+" if grid.separator == " " else grid.separator,
        decimal=grid.mark,
        skiprows=skipped,
        encoding=grid.encoding,
        # The space keeps a label such as NA from being a gap. Options for each column are slow.
        converters=dict.fromkeys(worded, " ".__add__),
        dtype=None if worded else np.float64,
        na_values=_GAPS,
    )
    if frame.shape[1] != width or any(kind.kind not in "iuf" for kind in set(frame.dtypes.drop(worded))):
        raise ValueError("irregular")
    texts = {column: cleaned(frame[column].tolist()) for column in worded}
    frame[worded] = np.nan
    values = np.require(frame.to_numpy(np.float64), requirements="W")
    # pandas pads short rows, and keeps rows of nothing but separators.
    if "" in texts[width - 1] if width - 1 in worded else np.isnan(values[:, -1]).any():
        raw, mark = read_bytes(location).split(b"\n", skipped)[-1], grid.separator
        count = len(raw.split()) if mark == " " else raw.count(mark.encode()) + len(values)
        count -= sum("".join(cells).count(mark) for cells in texts.values())
        empty = np.flatnonzero(np.isnan(values).all(axis=1))
        if count != values.size or any(not any(cells[row] for cells in texts.values()) for row in empty):
            raise ValueError("irregular")
    seen, count = np.delete(grid.values[body, :width], worded, axis=1), body.stop - body.start
    same = np.array_equal(np.delete(values[:count], worded, axis=1), seen, equal_nan=True)
    if not same or any(texts[column][:count] != grid.labels(body, column) for column in worded):
        raise ValueError("pandas reads the opening in another way")
    return values, dict(texts)


def _repays(size: int) -> bool:
    return size > (_WORTH_A_CALL if "pandas" in sys.modules else _WORTH_AN_IMPORT)


def _read_csv(source: Any, **options: Any) -> Any:
    import pandas as pd

    # Before 3.1, the default parser is off by a bit in the last place.
    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
        options["float_precision"] = "round_trip"
    # Text among numbers is reported by the caller.
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(source, header=None, keep_default_na=False, compression=None, **options)
