"""The data as tiles of pixels, with the window, the mask and the choice of bands applied.

Every kind of data is a grid of pixels, and the columns of X run through the grid row by row. A table is a
grid one pixel wide. An image that MATLAB stored column by column is transposed, so that X keeps the
file's order.
"""

import dataclasses
import itertools
import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from unicone import io
from unicone._core import checks, threads
from unicone._core.arrays import Bools, Floats, Ints, Matrix
from unicone._core.errors import InputError
from unicone._core.records import record

# Entries of X in a tile: enough to hide the cost of a read, few enough to stay in the processor's cache.
_TILE_ENTRIES = 1 << 22
# A tile may grow to this to cover whole chunks of a file, which would otherwise be decoded repeatedly.
_LARGEST_TILE = 1 << 24


@record
class Tile:
    """A rectangle of the grid. `keep` flags its unmasked pixels, or is None where all are."""

    rows: slice
    columns: slice
    keep: Bools | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    @property
    def size(self) -> int:
        return math.prod(self.shape) if self.keep is None else int(self.keep.sum())

    def positions(self, width: int) -> Ints:
        """The column of X that each of the tile's unmasked pixels is."""
        every = (np.r_[self.rows][:, None] * width + np.r_[self.columns]).ravel()
        return every if self.keep is None else every[self.keep.ravel()]


@record
class Scene:
    """`data` is a DataArray, lazy or not, or a sparse matrix. `bands` are the rows of it that are in use.

    `container` names the library that the data came in, and that results go back in. Tiles are divided
    by `unit` as they are read.
    """

    data: Any
    container: str
    grid: tuple[int, int]
    keep: Bools | None
    tiles: list[Tile]
    bands: Ints
    unit: float = 1.0

    @property
    def pixels(self) -> int:
        return math.prod(self.grid)

    @property
    def wavelengths(self) -> Floats | None:
        known = "wavelength" in getattr(self.data, "coords", ())
        return self.data["wavelength"].values[self.bands] if known else None

    @property
    def chunked(self) -> bool:
        """Whether the data is a Dask array."""
        return getattr(self.data, "chunks", None) is not None

    def chunk_corners(self) -> list[tuple[int, int]]:
        """The first row and column of each of a Dask array's chunks, in their order."""
        return [(rows.start, columns.start) for rows, columns in _rectangles(self.data, self.grid)]

    def keeping(self, flags: Bools) -> "Scene":
        """The scene with only the flagged ones among its present bands."""
        return dataclasses.replace(self, bands=self.bands[flags])

    def in_one_tile(self) -> "Scene":
        whole = _tile(slice(0, self.grid[0]), slice(0, self.grid[1]), self.keep)
        return dataclasses.replace(self, tiles=[whole])

    def piece(self, tile: Tile) -> Any:
        """The tile's part of the data, not yet read."""
        if checks.is_sparse(self.data):
            return self.data[:, tile.rows]
        return self.data.variable[(slice(None), tile.rows, tile.columns)[: self.data.ndim]]

    def loader(self, tile: Tile) -> Callable[[Any], Matrix]:
        """A function that turns the tile's piece into columns of X, and holds no reference to the data."""
        return partial(_columns, bands=self.bands, keep=tile.keep, unit=self.unit)

    def blank(self, layers: int) -> Floats:
        """Room for `layers` values a pixel, all masked."""
        return np.full((layers, self.pixels), np.nan)

    def place(self, whole: Floats, tile: Tile, values: Floats) -> None:
        """Writes a tile's values into an array from `blank`."""
        rectangle = whole.reshape(-1, *self.grid)[:, tile.rows, tile.columns]
        if tile.keep is None:
            rectangle[...] = values.reshape(rectangle.shape)
        else:
            rectangle[:, tile.keep] = values


def open_scene(data: Any, container: str, window: tuple[int, ...] | None, mask: Any) -> Scene:
    """`data` comes from `io.as_data`. The mask covers the whole of it, not just the window."""
    if 0 in data.shape:
        raise InputError(f"the data is empty: its shape is {data.shape}")
    keep = None if mask is None else _read_mask(mask, data.shape[1:])
    if window is not None:
        rows, columns = _window_slices(window, data.shape[1:])
        data, keep = data.isel(y=rows, x=columns), None if keep is None else keep[rows, columns]
    if data.ndim == 3 and data.attrs.get("pixel_order") == "F":
        data, keep = data.transpose("band", "x", "y"), None if keep is None else keep.T
    grid = data.shape[1], math.prod(data.shape[2:])
    if keep is not None and not keep.any():
        raise InputError("the mask leaves no pixel: nonzero marks the pixels to use")
    keep = None if keep is None else keep.reshape(grid)
    tiles = [_tile(rows, columns, keep) for rows, columns in _rectangles(data, grid)]
    return Scene(data, container, grid, keep, [tile for tile in tiles if tile.size], np.arange(data.shape[0]))


def _columns(piece: Any, bands: Ints, keep: Bools | None, unit: float) -> Matrix:
    X = piece if checks.is_sparse(piece) else np.asarray(piece).reshape(piece.shape[0], -1)
    if len(bands) < X.shape[0]:
        X = X[bands] if checks.is_sparse(X) or not X.flags.f_contiguous else X.T.take(bands, axis=1).T
    if keep is not None:
        X = X[:, keep.ravel()]
    return X if unit == 1 else X / unit


def _tile(rows: slice, columns: slice, keep: Bools | None) -> Tile:
    flags = None if keep is None else keep[rows, columns]
    return Tile(rows, columns, None if flags is None or flags.all() else flags)


def _rectangles(data: Any, grid: tuple[int, int]) -> list[tuple[slice, slice]]:
    if checks.is_sparse(data):
        return [(slice(0, grid[0]), slice(0, 1))]
    if data.chunks is not None:
        edges = [np.cumsum((0, *sizes)).tolist() for sizes in (*data.chunks[1:], (1,))[:2]]
        rows, columns = ([slice(*pair) for pair in itertools.pairwise(e)] for e in edges)
    else:
        height, width = _tile_shape(data, grid)
        rows, columns = threads.blocks(grid[0], height), threads.blocks(grid[1], width)
    return [(row, column) for row in rows for column in columns]


def _tile_shape(data: Any, grid: tuple[int, int]) -> tuple[int, int]:
    bands = data.shape[0]
    height, width = (
        data.attrs.get("rows_per_read", 1),
        min(data.attrs.get("columns_per_read", grid[1]), grid[1]),
    )
    width = min(grid[1], width * max(1, _TILE_ENTRIES // (bands * height * width)))
    height *= max(1, _TILE_ENTRIES // (bands * height * width))
    most_pixels = max(1, _LARGEST_TILE // bands)
    return min(height, max(1, most_pixels // width)), min(width, most_pixels)


def _window_slices(window: tuple[int, ...], shape: tuple[int, ...]) -> tuple[slice, slice]:
    if len(shape) != 2:
        raise InputError("a window needs an image, but the data is a table or a plain matrix")
    row, column, height, width = window
    if row + height > shape[0] or column + width > shape[1]:
        raise InputError(
            f"the window of {height} x {width} pixels from row {row}, column {column} "
            f"runs past the image of {shape[0]} x {shape[1]}"
        )
    return slice(row, row + height), slice(column, column + width)


def _read_mask(mask: Any, shape: tuple[int, ...]) -> Bools:
    values = io.read_mask(mask) if isinstance(mask, str | os.PathLike) else checks.real_array("mask", mask)
    if np.squeeze(values).shape != tuple(size for size in shape if size != 1):
        raise InputError(f"the mask's shape is {values.shape}, but the data's pixels have the shape {shape}")
    return ((values != 0) & ~np.isnan(values)).reshape(shape)
