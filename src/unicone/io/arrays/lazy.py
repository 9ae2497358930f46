"""A stored array as xarray's lazy array: indexing reads the window, and calibrates it on the way."""

import math
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from unicone._core import threads
from unicone.io.arrays.calibration import Calibration
from unicone.io.arrays.canonical import assemble
from unicone.io.arrays.fill import undeclared_fill
from unicone.io.arrays.notes import FILL_SEEN, band_ranges, notes_of
from unicone.io.arrays.sources import PIECE_BYTES, InMemory, RawFile, Window
from unicone.io.arrays.stored import Stored, dims_for
from unicone.io.locations import Location, by, reading

# Values that are used as they are read need not stay in the processor's cache.
_UNTOUCHED_BYTES = 2**22
# An array of more pixels, such as a memory map, is searched for fill a window at a time, as a file is.
_MOST_HELD = 2**25


def lazy_data(location: Location, stored: Stored) -> xr.DataArray:
    array = _Calibrated(location, stored)
    if 0 in array.shape:
        raise location.error(f"it holds no values: its shape is {by(array.shape)}")
    attrs = dict(zip(("rows_per_read", "columns_per_read"), array.chunks[1:], strict=False))
    if stored.roles[-1] == "y" and isinstance(stored.source, RawFile):
        # Column-major storage: a few rows would cost as much to read as all of them.
        attrs["rows_per_read"] = array.shape[1]
    values = indexing.LazilyIndexedArray(array)
    return _noted(
        location, assemble(values, stored.coords, stored.attrs | attrs), stored.calibration, array.seen
    )


def calibrated_data(
    location: Location,
    variable: xr.Variable,
    roles: tuple[str, ...],
    calibration: Calibration,
    coords: dict[str, Any],
    attrs: dict[str, Any],
    seen: set[float] | None = None,
) -> xr.DataArray:
    """An array of the caller's, which stays lazy if it is, and is not copied unless its values change.

    `seen` is the record of fill that it has if it came from `lazy_data`.
    """
    # `_data` is the one way to hand on a lazy array of a file without loading it.
    values: Any = variable.transpose(*(variable.dims[roles.index(dim)] for dim in dims_for(len(roles))))._data
    count = values.shape[0]
    is_held = isinstance(values, np.ndarray) and math.prod(values.shape[1:]) <= _MOST_HELD
    changes = calibration.changes_values or (
        undeclared_fill(values, calibration, slice(0, count), count) if is_held else seen is None
    )
    seen = set() if seen is None else seen
    if changes and variable.size and variable.chunks is not None:
        dtype = calibration.dtype_for(variable.dtype)
        block = partial(_calibrated_block, calibration=calibration, seen=seen)
        values = values.rechunk({0: -1}).map_blocks(
            block, dtype=dtype, meta=np.empty([0] * len(roles), dtype)
        )
    elif changes and variable.size and is_held:
        values = _calibrated_block(values, calibration, seen)
    elif changes and variable.size:
        # Its own library decides how to read a window.
        source = InMemory(variable, chunks=(1,) * len(roles))
        values = indexing.LazilyIndexedArray(_Calibrated(location, Stored(source, roles, calibration), seen))
    return _noted(location, assemble(values, coords, attrs), calibration, seen)


def _calibrated_block(stored: np.ndarray, calibration: Calibration, seen: set[float]) -> np.ndarray:
    dtype, out = calibration.dtype_for(stored.dtype), stored
    if calibration.changes_values or dtype != stored.dtype:
        out = np.empty_like(stored, dtype)
        calibration.apply(stored, out)
    if fill := undeclared_fill(out, calibration, slice(0, len(out)), len(out)):
        out = out.copy("K") if out is stored else out
        np.copyto(out, np.nan, where=fill[0])
        seen |= fill[1]
    return out


def _noted(
    location: Location, data: xr.DataArray, calibration: Calibration, seen: set[float]
) -> xr.DataArray:
    data.encoding[FILL_SEEN] = seen
    notes, name = list(notes_of(data)), location.path.name or location.shown
    if calibration.good is not None:
        where = band_ranges(~calibration.good, data.coords.get("wavelength"))
        notes.append(f"Left out as marked bad in {name}: {np.sum(~calibration.good)} of the bands ({where}).")
    if calibration.valid:
        notes.append(f"Values outside the valid range that {name} states are taken as no data.")
    data.attrs["notes"] = tuple(notes)
    return data


class _Calibrated(BackendArray):
    def __init__(self, location: Location, stored: Stored, seen: set[float] | None = None) -> None:
        self.seen = set() if seen is None else seen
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
        out, count = self._read(window), self.shape[0]
        if fill := undeclared_fill(out, self.calibration, window[0], count):
            if len(out) < count:
                # Only all the bands can tell.
                return self._window((slice(0, count), *window[1:]))[window[0]].copy("K")
            np.copyto(out, np.nan, where=fill[0])
            self.seen |= fill[1]
        return out

    def _read(self, window: Window) -> np.ndarray:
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
        untouched = direct and not self.calibration.changes_values
        piece_bytes = _UNTOUCHED_BYTES if untouched else PIECE_BYTES
        step = len(as_stored) if self.source.chunks else max(1, piece_bytes // as_stored[0].nbytes)

        def read(part: slice) -> None:
            piece = (slice(outer.start + part.start, outer.start + part.stop), *inner)
            raw = as_stored[part] if direct else np.empty(as_stored[part].shape, self.source.dtype)
            self.source.read(piece, raw)
            if not untouched:
                target = as_stored[part].transpose(self.axes)
                stored = target if direct else raw.transpose(self.axes)
                self.calibration.apply(stored, target, piece[self.axes[0]])

        threads.run(read, threads.blocks(len(as_stored), step))
        return out


def _bounds(pick: Any) -> slice:
    return slice(int(pick[0]), int(pick[-1]) + 1)
