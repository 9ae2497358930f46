"""The elements of a MATLAB file of version 5 to 7, checked before SciPy reads them.

SciPy's compiled reader trusts the type of each element, and a wrong one kills the process.
"""

import io
import math
import mmap
import struct
import zlib
from collections.abc import Iterator
from typing import IO, Any

from unicone.io import limits
from unicone.io.locations import Location

_HEADER_BYTES = 128
_TAG_BYTES = 8
# Types of elements and classes of arrays, from MathWorks' "MAT-File Format".
_MATRIX, _COMPRESSED = 14, 15
_VALUES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CONTAINERS, _CHAR, _SPARSE, _NUMERIC = (1, 2, 3), 4, 5, range(6, 16)
_COMPLEX = 0x800


def checked(location: Location, file: IO[bytes]) -> IO[bytes]:
    """The file, or a copy with nothing compressed, so that it is not inflated twice."""
    content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    checker = _ElementChecker(location, "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">")
    variables = list(checker.elements(content[_HEADER_BYTES:], padded=False))
    if all(kind == _MATRIX for kind, _ in variables):
        for _, body in variables:
            checker.check(body)
        return file
    copy = io.BytesIO()
    copy.write(content[:_HEADER_BYTES])
    for kind, body in variables:
        inner = checker.elements(memoryview(zlib.decompress(body))) if kind == _COMPRESSED else [(kind, body)]
        for inner_kind, matrix in inner:
            checker.require(inner_kind == _MATRIX)
            checker.check(matrix)
            copy.writelines((checker.tag.pack(_MATRIX, len(matrix)), matrix))
    return copy


class _ElementChecker:
    def __init__(self, location: Location, order: str) -> None:
        self.location, self.order, self.tag = location, order, struct.Struct(f"{order}II")

    def elements(self, content: memoryview, *, padded: bool = True) -> Iterator[tuple[int, Any]]:
        """The type and the bytes of each."""
        start = 0
        while start < len(content):
            limits.require_held(self.location, start + _TAG_BYTES, len(content))
            kind, size = self.tag.unpack_from(content, start)
            start += _TAG_BYTES
            if kind >> 16:
                # Up to four bytes share the tag.
                yield kind & 0xFFFF, content[start - 4 : start][: kind >> 16]
                continue
            limits.require_held(self.location, start + size, len(content))
            yield kind, content[start : start + size]
            start += size + (-size % _TAG_BYTES if padded else 0)

    def check(self, matrix: memoryview) -> None:
        """An array has its flags, its shape and its name, and then as many parts as its class needs."""
        if not matrix:
            return
        parts = list(self.elements(matrix))
        self.require(len(parts) >= 3 and len(parts[0][1]) == _TAG_BYTES)
        flags = self.tag.unpack(parts[0][1])[0]
        kind = flags & 0xFF
        shape = struct.unpack_from(f"{self.order}{len(parts[1][1]) // 4}i", parts[1][1])
        if kind in (_CHAR, _SPARSE) or kind in _NUMERIC:
            needed = 4 + 2 * (kind == _SPARSE) + (kind != _CHAR and bool(flags & _COMPLEX))
            self.require(
                len(parts) == needed and len(shape) > 0 and all(part in _VALUES for part, _ in parts)
            )
        if kind in (*_CONTAINERS, _CHAR, *_NUMERIC):
            limits.require_held(self.location, math.prod(shape), len(matrix))
        for part, body in parts:
            self.require(part in _VALUES or part == _MATRIX)
            if part == _MATRIX:
                self.check(body)

    def require(self, holds: bool) -> None:
        if not holds:
            raise self.location.error("the file is damaged: it has a part that no MATLAB array has")
