"""Stored arrays, read a window at a time. A source holds no open file, so threads and pickle are safe."""

import bisect
import io
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from unicone._core import threads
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


def overlaps(window: Window, block: Sequence[int]) -> Iterator[tuple[tuple[int, ...], Window, Window]]:
    """For each block that a window touches: its corner, and their overlap in the window and in the block."""

    def along(part: slice, step: int) -> Iterator[tuple[int, slice, slice]]:
        for edge in range(part.start - part.start % step, part.stop, step):
            low, high = max(part.start, edge), min(part.stop, edge + step)
            yield edge, slice(low - part.start, high - part.start), slice(low - edge, high - edge)

    for axes in itertools.product(*map(along, window, block)):
        corner, in_window, in_block = zip(*axes, strict=True)
        yield corner, in_window, in_block


def read_chunks(
    window: Window, chunks: Sequence[int], out: np.ndarray, decode: Callable[[tuple[int, ...]], np.ndarray]
) -> None:
    """Fills `out` on every thread, from the chunks that `decode` gives by their corners."""

    def copy(overlap: tuple[tuple[int, ...], Window, Window]) -> None:
        out[overlap[1]] = decode(overlap[0])[overlap[2]]

    threads.run(copy, overlaps(window, chunks))


class InMemory:
    def __init__(self, array: Any, chunks: tuple[int, ...] | None = None) -> None:
        self.array, self.shape, self.dtype, self.chunks = array, array.shape, array.dtype, chunks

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


class Joined:
    """Sources of one type, end to end along an axis."""

    def __init__(self, sources: Sequence[Source], axis: int) -> None:
        self.sources, self.axis = sources, axis
        self.edges = list(itertools.accumulate((source.shape[axis] for source in sources), initial=0))
        self.shape = _with(sources[0].shape, axis, self.edges[-1])
        self.dtype, self.chunks = sources[0].dtype, sources[0].chunks

    def read(self, window: Window, out: np.ndarray) -> None:
        start, stop = window[self.axis].start, window[self.axis].stop
        for index in range(bisect.bisect_right(self.edges, start) - 1, bisect.bisect_left(self.edges, stop)):
            source, edge = self.sources[index], self.edges[index]
            low, high = max(start, edge), min(stop, self.edges[index + 1])
            target = out[(slice(None),) * self.axis + (slice(low - start, high - start),)]
            direct = target.flags.c_contiguous and source.dtype == self.dtype
            part = target if direct else np.empty(target.shape, source.dtype)
            source.read(_with(window, self.axis, slice(low - edge, high - edge)), part)
            if not direct:
                target[...] = part


class Picked:
    """Some of a source's positions along an axis, in any order."""

    def __init__(self, source: Source, axis: int, picks: np.ndarray) -> None:
        self.source, self.axis, self.picks, self.dtype = source, axis, picks, source.dtype
        self.shape, self.chunks = _with(source.shape, axis, len(picks)), source.chunks

    def read(self, window: Window, out: np.ndarray) -> None:
        picks = self.picks[window[self.axis]]
        low, high = int(picks.min()), int(picks.max()) + 1
        span = np.empty(_with(out.shape, self.axis, high - low), self.dtype)
        self.source.read(_with(window, self.axis, slice(low, high)), span)
        np.take(span, picks - low, self.axis, out, "clip")


def _with(entries: tuple[Any, ...], axis: int, entry: Any) -> tuple[Any, ...]:
    return (*entries[:axis], entry, *entries[axis + 1 :])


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
            for part in threads.blocks(len(out), max(1, PIECE_BYTES // pitch)):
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
