"""The data as tiles of pixels, with the window, the mask and the choice of bands applied.

Every kind of data is a grid of pixels, and the columns of X run through the grid row by row. A table is a
grid one pixel wide. An image that MATLAB stored column by column is transposed, so that X keeps the
file's order.
"""

import dataclasses
import itertools
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from unicone import io
from unicone._core import checks, threads
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.noise import NoiseModel, checked_noise
from unicone.pipeline.tiles.samples import Tile, TileLoader

# Entries of X in a tile: enough to hide the cost of a read, few enough to stay in the processor's cache.
_TILE_ENTRIES = 1 << 22
# A tile may grow to this to cover whole chunks of a file, which would otherwise be decoded repeatedly.
_LARGEST_TILE = 1 << 24


@record
class Scene:
    """`data` is a DataArray, lazy or not, or a sparse matrix. `bands` are the rows of it that are in use.

    `container` names the library that the data came in, and that results go back in. Tiles are divided
    by `unit` as they are read. The noise is a model on the bands in use, or `deviations` laid out as the
    data, or neither. `corner` is where the window starts.
    """

    data: Any
    container: str
    grid: tuple[int, int]
    keep: Bools | None
    tiles: list[Tile]
    bands: Ints
    noise: NoiseModel | None
    deviations: Any
    corner: tuple[int, int]
    unit: float = 1.0

    @property
    def pixels(self) -> int:
        return math.prod(self.grid)

    @property
    def labels(self) -> xr.DataArray:
        """Holds the coordinates and attributes of the data, sparse or not."""
        return io.labelled(self.data)

    @property
    def wavelengths(self) -> Floats | None:
        return self.labels["wavelength"].values[self.bands] if "wavelength" in self.labels.coords else None

    @property
    def along_an_axis(self) -> bool:
        """Whether the bands lie along wavelength, or another measured axis."""
        return self.wavelengths is not None or "band_axis" in self.labels.attrs

    @property
    def weighted(self) -> bool:
        return self.noise is not None or self.deviations is not None

    @property
    def chunked(self) -> bool:
        """Whether the data is a Dask array."""
        return getattr(self.data, "chunks", None) is not None

    def chunk_corners(self) -> list[tuple[int, int]]:
        """The first row and column of each of a Dask array's chunks, in their order."""
        return [(rows.start, columns.start) for rows, columns in _rectangles(self.data, self.grid)]

    def keeping(self, flags: Bools) -> "Scene":
        """The scene with only the flagged ones among its present bands."""
        return dataclasses.replace(self, bands=self.bands[flags], noise=self.noise and self.noise.rows(flags))

    def under(self, noise: NoiseModel) -> "Scene":
        """The scene under a model from a sample of it. Uncertainties of single samples stay as given."""
        own = self.noise
        if self.deviations is not None or (own and (own.samples is not None or own.entries is not None)):
            return self
        return dataclasses.replace(self, noise=noise)

    def in_one_tile(self) -> "Scene":
        whole = _tile(slice(0, self.grid[0]), slice(0, self.grid[1]), self.keep)
        return dataclasses.replace(self, tiles=[whole])

    def piece(self, tile: Tile) -> Any:
        """The tile's part of the data, not yet read."""
        return self.data[:, tile.rows] if checks.is_sparse(self.data) else self._part(self.data, tile)

    def loader(self, tile: Tile) -> TileLoader:
        noise = self.noise and self.noise.columns(tile.positions(self.grid[1]))
        deviations = None if self.deviations is None else self._part(self.deviations, tile)
        return TileLoader(tile, self.bands, self.unit, noise, deviations, _grid_dims(self.data), self.corner)

    def _part(self, array: xr.DataArray, tile: Tile) -> xr.Variable:
        return array.variable.isel(dict(zip(_grid_dims(self.data), (tile.rows, tile.columns), strict=False)))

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


def open_scene(data: Any, container: str, window: Sequence[int] | None, mask: Any, noise: Any) -> Scene:
    """`data` comes from `io.as_data`. The mask and the noise cover the whole of it, not just the window.

    `noise` is a DataArray like the data, anything else that `checked_noise` takes, or None.
    """
    if 0 in data.shape:
        raise InputError(f"the data is empty: its shape is {data.shape}")
    keep = None if mask is None else _read_mask(mask, data.shape[1:])
    arrays, corner = [data, noise] if isinstance(noise, xr.DataArray) else [data], (0, 0)
    if window is not None:
        rows, columns = _window_slices(window, data.shape[1:])
        arrays, corner = [array.isel(y=rows, x=columns) for array in arrays], (rows.start, columns.start)
        keep = None if keep is None else keep[rows, columns]
    dims = _grid_dims(data)
    if dims == ("x", "y"):
        corner, keep = corner[::-1], None if keep is None else keep.T
        # Reading a transposed file would take an index for every entry, so its tiles are turned once read.
        arrays = [array.transpose("band", *dims) if array.chunks else array for array in arrays]
    data, deviations = (*arrays, None)[:2]
    rows_and_columns = [io.labelled(data).sizes[dim] for dim in dims]
    grid = rows_and_columns[0], math.prod(rows_and_columns[1:])
    if keep is not None and not keep.any():
        raise InputError("the mask leaves no pixel: nonzero marks the pixels to use")
    keep = None if keep is None else keep.reshape(grid)
    tiles = [_tile(rows, columns, keep) for rows, columns in _rectangles(data, grid)]
    shape = data.shape[0], math.prod(grid)
    model = None if noise is None or deviations is not None else checked_noise(noise, shape)
    tiles = [tile for tile in tiles if tile.size]
    return Scene(data, container, grid, keep, tiles, np.arange(shape[0]), model, deviations, corner)


def _grid_dims(data: Any) -> tuple[str, ...]:
    if data.ndim == 2:
        return ("sample",)
    return ("x", "y") if data.attrs.get("pixel_order") == "F" else ("y", "x")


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


def _window_slices(window: Sequence[int], shape: tuple[int, ...]) -> tuple[slice, slice]:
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
