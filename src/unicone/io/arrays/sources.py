"""Stored arrays, read a window at a time. A source holds no open file, so threads and pickle are safe."""

import io
import math
from typing import Any, Protocol, TypeAlias

import numpy as np

from unicone._core.threads import blocks
from unicone.io import limits
from unicone.io.locations import Location

Window: TypeAlias = tuple[slice, ...]

#: Small enough to be converted while it is still in the processor's cache.
PIECE_BYTES = 2**20
# A gap shorter than this is cheaper to read than to skip.
_SEEK_BYTES = 2**15


class Source(Protocol):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    #: The shape of the blocks that are decoded whole, or None where any window is as cheap as another.
    chunks: tuple[int, ...] | None

    def read(self, window: Window, out: np.ndarray) -> None:
        """Fills `out`, which is C-ordered and has the source's type and the window's shape."""


def read_whole(source: Source) -> np.ndarray:
    out = np.empty(source.shape, source.dtype)
    if out.size:
        source.read(tuple(slice(0, size) for size in source.shape), out)
    return out


class InMemory:
    chunks: tuple[int, ...] | None = None

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def read(self, window: Window, out: np.ndarray) -> None:
        out[...] = self.array[window]


class Squeezed:
    """A source without some axes of length one."""

    def __init__(self, source: Source, kept: list[int]) -> None:
        self.source, self.kept, self.dtype = source, kept, source.dtype
        self.shape = tuple(source.shape[axis] for axis in kept)
        self.chunks = source.chunks and tuple(source.chunks[axis] for axis in kept)

    def read(self, window: Window, out: np.ndarray) -> None:
        parts = dict(zip(self.kept, window, strict=True))
        whole = tuple(parts.get(axis, slice(0, 1)) for axis in range(len(self.source.shape)))
        self.source.read(whole, out.reshape([part.stop - part.start for part in whole]))


class RawFile:
    """An uncompressed C-ordered array. Plain reads leave nothing resident, as a memory map would."""

    chunks: tuple[int, ...] | None = None

    def __init__(self, location: Location, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        limits.require_held(
            location, offset + math.prod(shape) * dtype.itemsize, location.path.stat().st_size
        )
        self.location, self.offset, self.shape, self.dtype = location, offset, shape, dtype

    def read(self, window: Window, out: np.ndarray) -> None:
        with io.FileIO(self.location.path) as file:
            self._gather(file, self.offset, self.shape, window, out)

    def _gather(
        self, file: io.FileIO, offset: int, shape: tuple[int, ...], window: Window, out: np.ndarray
    ) -> None:
        pitch = math.prod(shape[1:]) * self.dtype.itemsize
        start = offset + window[0].start * pitch if window else offset
        if out.shape[1:] == shape[1:]:
            self._fill(file, start, out)
        elif pitch - out[0].nbytes < _SEEK_BYTES:
            for part in blocks(len(out), max(1, PIECE_BYTES // pitch)):
                wide = np.empty((part.stop - part.start, *shape[1:]), self.dtype)
                self._fill(file, start + part.start * pitch, wide)
                out[part] = wide[:, *window[1:]]
        else:
            for index, slab in enumerate(out):
                self._gather(file, start + index * pitch, shape[1:], window[1:], slab)

    def _fill(self, file: io.FileIO, offset: int, out: np.ndarray) -> None:
        file.seek(offset)
        rest = out.reshape(-1).view(np.uint8).data
        while len(rest):
            count = file.readinto(rest)
            if not count:
                raise self.location.error("the file was cut short while it was being read")
            rest = rest[count:]
