"""Many plain numbers at once, by NumPy or pandas. Anything irregular raises `ValueError`."""

import itertools
import sys

import numpy as np

from unicone._core.arrays import Floats
from unicone.io import limits
from unicone.io.labels import Labels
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
    separator = next((mark for mark in b",\t " if mark in raw), 0)
    if not raw[:1].isdigit() or raw.count(separator) + raw.count(b"\n") > limits.TABLE_CELLS:
        raise ValueError("not plain")
    values = np.loadtxt(raw.splitlines(), delimiter=chr(separator), comments=None, ndmin=2)
    counted = any(line[:2].tolist() in ([0, 1], [1, 2]) for line in (values[0], values[:, 0]))
    if counted or not max(values.max(), -values.min()) < 2**53:
        raise ValueError("not plain")
    return values


def opening(location: Location) -> bytes:
    """The first lines of a file, if it is long enough to repay pandas."""
    size = location.path.stat().st_size
    with location.path.open("rb") as file:
        lines = file.read(_BYTES) + b"".join(itertools.islice(file, _LINES))
    if size < max(3 * len(lines), _WORTH_A_CALL if "pandas" in sys.modules else _WORTH_AN_IMPORT):
        raise ValueError("not long")
    return lines


def parse(grid: Grid, body: slice, width: int, worded: list[int]) -> tuple[Floats, dict[int, Labels]]:
    """The whole of the body that `grid` opens: its values, and the columns `worded` as text."""
    import pandas as pd

    location, skipped = grid.location, grid.lines[body.start] - 1
    large = location.path.stat().st_size > limits.TABLE_CELLS
    if large and read_bytes(location).count(b"\n") * width > limits.TABLE_CELLS:
        raise ValueError("too large")
    frame = pd.read_csv(
        location.path,
        sep=r"\s+" if grid.separator == " " else grid.separator,
        decimal=grid.mark,
        header=None,
        skiprows=skipped,
        dtype=dict.fromkeys(worded, object) or np.float64,
        na_values=_GAPS,
        keep_default_na=False,
        compression=None,
        encoding=grid.encoding,
        # Before 3.1, the default parser is off by a bit in the last place.
        float_precision="round_trip" if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else None,
    )
    kinds = frame.dtypes.drop(worded, errors="ignore")
    if frame.shape[1] != width or any(kind.kind not in "iuf" for kind in set(kinds)):
        raise ValueError("irregular")
    words = {column: frame[column].tolist() for column in worded}
    if not all(set(map(type, cells)) == {str} for cells in words.values()):
        raise ValueError("pandas took a label for a gap")
    texts = {column: cleaned(cells) for column, cells in words.items()}
    frame[worded] = np.nan
    values = np.require(frame.to_numpy(np.float64), requirements="W")
    # pandas pads short rows, and keeps rows of nothing but separators.
    if width - 1 not in worded and (padded := np.isnan(values[:, -1])).any():
        raw, mark = read_bytes(location).split(b"\n", skipped)[-1], grid.separator
        quoted = sum("".join(cells).count(mark) for cells in words.values())
        count = len(raw.split()) if mark == " " else raw.count(mark.encode()) + len(values)
        if count - quoted != values.size or (not worded and np.isnan(values[padded]).all(axis=1).any()):
            raise ValueError("irregular")
    seen, count = np.delete(grid.values[body, :width], worded, axis=1), body.stop - body.start
    same = np.array_equal(np.delete(values[:count], worded, axis=1), seen, equal_nan=True)
    if not same or any(texts[column][:count] != grid.labels(body, column) for column in worded):
        raise ValueError("pandas reads the opening in another way")
    return values, dict(texts)
