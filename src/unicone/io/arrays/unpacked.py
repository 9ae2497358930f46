"""Compressed chunks that are too large for one block of work, decoded once into a scratch file.

A file with one chunk for each band would otherwise be decoded whole for every block of pixels.
"""

import copy
import math
import tempfile
import threading
import weakref
from typing import IO, Any

import numpy as np

from unicone._core import threads
from unicone._core.errors import InputError
from unicone.io.arrays.sources import Source, Window, overlaps

# The most values that `unmix` reads at once, over all the bands.
_LARGEST_WINDOW = 2**24
# Chunks of a few bands are decoded together up to this many values, since each read opens the file.
_GROUP = 2**22


def decoded_once(source: Source, band: int) -> Source:
    """The source itself, unless a chunk's pixels are too many to read with all the bands, on axis `band`."""
    if source.chunks is None:
        return source
    block = list(map(min, source.chunks, source.shape))
    if math.prod(block) * source.shape[band] <= _LARGEST_WINDOW * block[band]:
        return source
    block[band] *= max(1, _GROUP // math.prod(block))
    return _Unpacked(source, block)


class _Unpacked:
    def __init__(self, source: Source, block: list[int]) -> None:
        self.source, self.block = source, block
        self.shape, self.dtype, self.chunks = source.shape, source.dtype, source.chunks
        self.lock = threading.Lock()
        self.file: IO[bytes] | None = None
        self.offsets: dict[tuple[int, ...], int] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process cannot share the scratch file, and gets the plain source."""
        return copy.copy, (self.source,)

    def read(self, window: Window, out: np.ndarray) -> None:
        if out.shape == self.shape:
            self.source.read(window, out)
            return
        for corner, in_window, in_block in overlaps(window, self.block):
            with self.lock:
                threads.checkpoint()
                block = self._mapped(corner)
            out[in_window] = block[in_block]

    def _mapped(self, corner: tuple[int, ...]) -> np.ndarray:
        """The block at this corner. Each map is brief, so that it leaves nothing resident."""
        end = np.minimum(np.add(corner, self.block), self.shape)
        shape = tuple((end - corner).tolist())
        if corner not in self.offsets:
            values = np.empty(shape, self.dtype)
            self.source.read(tuple(map(slice, corner, end.tolist())), values)
            self.offsets[corner] = self._append(values)
        assert self.file is not None
        return np.memmap(self.file, self.dtype, "r", self.offsets[corner], shape)

    def _append(self, values: np.ndarray) -> int:
        try:
            if self.file is None:
                self.file = tempfile.TemporaryFile(prefix="unicone-")  # noqa: SIM115
                weakref.finalize(self, self.file.close)
            offset = self.file.seek(0, 2)
            self.file.write(values.data)
            self.file.flush()
        except OSError as error:
            raise InputError(
                f"cannot write scratch files in {tempfile.gettempdir()}: {error.strerror}"
            ) from error
        return offset
