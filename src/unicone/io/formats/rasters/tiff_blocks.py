"""Where a TIFF's blocks lie in its file: whether they are all there, and can be read without GDAL.

GDAL reads a block with no place as empty, whether a sparse file left it out or a damaged one lost it, and
passes over tags and pages beyond the end of the file. So the file's own tables are read here.
"""

import math
import struct
from typing import IO, Any

import numpy as np

from unicone._core.arrays import Ints
from unicone._core.records import record
from unicone.io import limits
from unicone.io.arrays.sources import Window, overlaps
from unicone.io.locations import Location

# TIFF 6.0's tags. The tables of strips and of tiles serve alike.
_TAGS = {254: "kind", 256: "columns", 257: "rows", 258: "bits", 259: "compression", 262: "colours"}
_TAGS |= {
    266: "bit order",
    277: "bands",
    284: "planar",
    317: "predictor",
    339: "format",
    322: "block columns",
}
_TAGS |= {278: "block rows", 323: "block rows", 273: "offsets", 324: "offsets", 279: "sizes", 325: "sizes"}
# Bytes in one value of each type of field, and the types that are unsigned integers.
_TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8), 1))
_UNSIGNED = (1, 3, 4, 16)
_OVERVIEW_OR_MASK = 0b101
# Grey or RGB. GDAL converts other colour spaces as it reads.
_PLAIN_COLOURS = (0, 1, 2, 3)
_CODECS = {8: "zlib", 32946: "zlib", 50000: "zstd"}
_DIFFERENCES = 2
_LARGE_TILE_BYTES = 2**24


@record
class TiffPage:
    """One image of a file. `start` is where its tags are, and `sizes` is 0 for a block that is left out."""

    start: int
    order: Any
    fields: dict[str, int]
    offsets: Ints
    sizes: Ints

    @property
    def planes(self) -> int:
        return self.fields.get("bands", 1) if self.fields.get("planar") == 2 else 1

    @property
    def grid(self) -> tuple[int, int]:
        return self.fields["rows"], self.fields["columns"]

    @property
    def block(self) -> tuple[int, int]:
        return self.fields.get("block rows") or self.grid[0], self.fields.get("block columns") or self.grid[1]

    @property
    def layout(self) -> tuple[Any, ...]:
        return self.grid, *(self.fields.get(name, 1) for name in ("bands", "bits", "format"))

    @property
    def is_sparse(self) -> bool:
        return not self.sizes.all()

    def is_plain(self, dtype: np.dtype[Any]) -> bool:
        """Whether every block, once it is decompressed, holds values of this type as they are meant."""
        whole_bytes = self.fields.get("bits") == 8 * dtype.itemsize and self.fields.get("bit order", 1) == 1
        return whole_bytes and self.fields.get("colours", 1) in _PLAIN_COLOURS and not self.is_sparse

    def has_large_tiles(self, dtype: np.dtype[Any]) -> bool:
        size = math.prod(self.block) * self.fields.get("bands", 1) * dtype.itemsize
        known = self.fields.get("compression") in _CODECS and self.fields.get("predictor", 1) <= _DIFFERENCES
        return known and "block columns" in self.fields and size >= _LARGE_TILE_BYTES and self.is_plain(dtype)

    def raw_start(self, dtype: np.dtype[Any]) -> int | None:
        """Where the values start, if they are plain strips that lie end to end."""
        (rows, columns), fields = self.grid, self.fields
        if fields.get("compression", 1) != 1 or "block columns" in fields or not self.is_plain(dtype):
            return None
        tops = np.add.outer(np.arange(self.planes) * rows, np.arange(0, rows, self.block[0])).ravel()
        pitch = fields.get("bands", 1) // self.planes * columns * dtype.itemsize
        start = int(self.offsets[0])
        return start if np.array_equal(self.offsets[: len(tops)], start + tops * pitch) else None


class LargeTiles:
    """Compressed tiles of all the bands. GDAL would part and rejoin the bands, in three copies."""

    chunks: tuple[int, ...] | None

    def __init__(self, location: Location, page: TiffPage, dtype: np.dtype[Any]) -> None:
        self.path, self.page, self.dtype = location.path, page, dtype
        self.shape: tuple[int, ...] = (*page.grid, page.fields["bands"])
        self.chunks = self.tile = (*page.block, page.fields["bands"])

    def read(self, window: Window, out: np.ndarray) -> None:
        for corner, in_window, in_tile in overlaps(window, self.tile):
            out[in_window] = self._decoded(*corner[:2])[in_tile]

    def _decoded(self, top: int, left: int) -> np.ndarray:
        from numcodecs import get_codec

        page, (rows, columns, _) = self.page, self.tile
        index = top // rows * -(-self.shape[1] // columns) + left // columns
        packed = np.fromfile(self.path, np.uint8, page.sizes[index], offset=page.offsets[index])
        content = get_codec({"id": _CODECS[page.fields["compression"]]}).decode(packed)
        words = np.frombuffer(content, f"{page.order}u{self.dtype.itemsize}").reshape(self.tile)
        if page.fields.get("predictor") == _DIFFERENCES:
            return np.cumsum(words, axis=1, dtype=words.dtype.newbyteorder("=")).view(self.dtype)
        return words.view(self.dtype.newbyteorder(page.order))


def read_pages(location: Location) -> list[TiffPage]:
    """The file's images, without overviews and masks. A file that lacks any part of one is refused."""
    pages: dict[int, TiffPage] = {}
    with location.path.open("rb") as file:
        reader = _PageReader(location, file)
        offset = reader.first
        while offset and offset not in pages:
            pages[offset], following = reader.page(offset)
            offset = following
    first, *others = pages.values()
    return [first, *(page for page in others if not page.fields.get("kind", 0) & _OVERVIEW_OR_MASK)]


class _PageReader:
    def __init__(self, location: Location, file: IO[bytes]) -> None:
        self.location, self.file, self.size = location, file, location.path.stat().st_size
        if (mark := file.read(2)) not in (b"II", b"MM"):
            raise location.error("cannot be read: this is not a TIFF")
        self.order = "<" if mark == b"II" else ">"
        big = self._numbers(2, "H") == (43,)
        self.word, self.counter = ("Q", "Q") if big else ("I", "H")
        (self.first,) = self._numbers(8 if big else 4, self.word)

    def page(self, offset: int) -> tuple[TiffPage, int]:
        """The page at this offset, and the offset of the next."""
        (count,) = self._numbers(offset, self.counter)
        word = struct.calcsize(self.word)
        entry = struct.Struct(f"{self.order}HH{self.word}{self.word}")
        start = offset + struct.calcsize(self.counter)
        tags = {}
        for index, (tag, kind, length, place) in enumerate(
            entry.iter_unpack(self._bytes(start, count * entry.size)), 1
        ):
            width = _TYPE_BYTES.get(kind, 0)
            if length * width <= word:
                place = start + index * entry.size - word
            limits.require_held(self.location, place + length * width, self.size)
            if tag in _TAGS and kind in _UNSIGNED and length:
                tags[_TAGS[tag]] = np.frombuffer(self._bytes(place, length * width), f"{self.order}u{width}")
        offsets, sizes = (tags.pop(name, np.ones(0)).astype(np.int64) for name in ("offsets", "sizes"))
        # Some writers leave out the sizes, which libtiff then works out.
        sizes = sizes if sizes.size else np.sign(offsets)
        page = TiffPage(
            offset, self.order, {name: int(values[0]) for name, values in tags.items()}, offsets, sizes
        )
        blocks = page.planes * math.prod(
            -(-side // step) for side, step in zip(page.grid, page.block, strict=True)
        )
        if not blocks <= len(offsets) == len(sizes):
            raise self.location.error("the file is truncated or its header is wrong: some blocks are missing")
        limits.require_held(self.location, int((offsets + sizes).max()), self.size)
        return page, self._numbers(start + count * entry.size, self.word)[0]

    def _numbers(self, offset: int, code: str) -> tuple[int, ...]:
        return struct.unpack(self.order + code, self._bytes(offset, struct.calcsize(code)))

    def _bytes(self, offset: int, count: int) -> bytes:
        limits.require_held(self.location, offset + count, self.size)
        self.file.seek(offset)
        return self.file.read(count)
