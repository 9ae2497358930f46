"""A stored array as xarray's lazy array: indexing reads the window, and calibrates it on the way."""

import math
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from unicone._core.threads import blocks
from unicone.io.arrays.canonical import assemble
from unicone.io.arrays.sources import PIECE_BYTES, RawFile, Window
from unicone.io.arrays.stored import Stored
from unicone.io.locations import Location, by, reading


def lazy_data(location: Location, stored: Stored) -> xr.DataArray:
    array = _Calibrated(location, stored)
    if 0 in array.shape:
        raise location.error(f"it holds no values: its shape is {by(array.shape)}")
    attrs = dict(zip(("rows_per_read", "columns_per_read"), array.chunks[1:], strict=False))
    if stored.roles[-1] == "y" and isinstance(stored.source, RawFile):
        # Column-major storage: a few rows would cost as much to read as all of them.
        attrs["rows_per_read"] = array.shape[1]
    return assemble(indexing.LazilyIndexedArray(array), stored.coords, {**stored.attrs, **attrs})


class _Calibrated(BackendArray):
    def __init__(self, location: Location, stored: Stored) -> None:
        self.location, self.source, self.calibration = location, stored.source, stored.calibration
        #: The stored axis of each dimension, and the dimension of each stored axis.
        self.axes = [stored.roles.index(dim) for dim in stored.dims]
        self.dimensions = [stored.dims.index(role) for role in stored.roles]
        self.shape = tuple(self.source.shape[axis] for axis in self.axes)
        self.chunks = tuple(self.source.chunks[axis] if self.source.chunks else 1 for axis in self.axes)
        self.dtype = self.calibration.dtype_for(self.source.dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        with reading(self.location):
            return indexing.explicit_indexing_adapter(
                key, self.shape, indexing.IndexingSupport.OUTER, self._select
            )

    def _select(self, key: tuple[Any, ...]) -> np.ndarray:
        """Each part of `key` is an integer, a rising slice or a rising array."""
        picks = [
            range(size)[part] if isinstance(part, slice) else np.atleast_1d(part) % size
            for part, size in zip(key, self.shape, strict=True)
        ]
        if not all(map(len, picks)):
            out = np.empty([len(pick) for pick in picks], self.dtype)
        elif all(len(pick) == 1 or (isinstance(pick, range) and pick.step == 1) for pick in picks):
            out = self._window(tuple(map(_bounds, picks)))
        else:
            out = self._scattered([np.asarray(pick) for pick in picks])
        return out[tuple(0 if isinstance(part, int | np.integer) else slice(None) for part in key)]

    def _scattered(self, picks: list[np.ndarray]) -> np.ndarray:
        """Reads the box around each group of nearby rows, and takes from it what is wanted."""
        out = np.empty([len(pick) for pick in picks], self.dtype)
        row_bytes = math.prod(self.shape) // self.shape[1] * self.dtype.itemsize
        span = self.chunks[1] * max(1, PIECE_BYTES // (row_bytes * self.chunks[1]))
        for group in np.split(np.arange(len(picks[1])), np.flatnonzero(np.diff(picks[1] // span)) + 1):
            near = [picks[0], picks[1][group], *picks[2:]]
            box = self._window(tuple(map(_bounds, near)))
            out[:, _bounds(group)] = box[np.ix_(*(pick - pick[0] for pick in near))]
        return out

    def _window(self, window: Window) -> np.ndarray:
        """Bands stay last in memory if they are stored so, and otherwise come first.

        Either way the pixels flatten into a matrix without another copy.
        """
        shape = [part.stop - part.start for part in window]
        if self.dimensions[-1] == 0:
            out = np.empty([shape[dim] for dim in self.dimensions], self.dtype).transpose(self.axes)
        else:
            out = np.empty(shape, self.dtype)
        as_stored = out.transpose(self.dimensions)
        direct = self.source.dtype == self.dtype and as_stored.flags.c_contiguous
        outer, *inner = (window[dim] for dim in self.dimensions)
        step = len(as_stored) if self.source.chunks else max(1, PIECE_BYTES // as_stored[0].nbytes)
        for part in blocks(len(as_stored), step):
            piece = (slice(outer.start + part.start, outer.start + part.stop), *inner)
            raw = as_stored[part] if direct else np.empty(as_stored[part].shape, self.source.dtype)
            self.source.read(piece, raw)
            target = as_stored[part].transpose(self.axes)
            self.calibration.apply(
                target if direct else raw.transpose(self.axes), target, piece[self.axes[0]]
            )
        return out


def _bounds(pick: Any) -> slice:
    return slice(int(pick[0]), int(pick[-1]) + 1)
