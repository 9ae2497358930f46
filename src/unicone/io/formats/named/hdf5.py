"""HDF5, and NetCDF: version 4 is HDF5, and SciPy reads version 3."""

import math
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from unicone.io import limits
from unicone.io.arrays.calibration import NETCDF_FILL
from unicone.io.arrays.sources import RawFile, Source, Window, read_chunks
from unicone.io.formats.named.sensors import restated
from unicone.io.formats.named.variables import Catalogue, Variable, held, text_of, windowed
from unicone.io.locations import Location

_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_NETCDF_MARKS = ("_NCProperties", "_nc3_strict", "_Netcdf4Dimid", "_Netcdf4Coordinates")
_DEFLATE, _SHUFFLE = 1, 2
# A smaller chunk takes Python longer to fetch than HDF5 to inflate.
_SMALLEST_INFLATED = 2**15


class Dataset:
    """h5py lets one thread read at a time, so chunks that are merely deflated are inflated here."""

    def __init__(self, location: Location, node: Any) -> None:
        self.path, self.name = location.path, node.name
        self.shape, self.dtype, self.chunks = node.shape, node.dtype, node.chunks
        self.filters = []
        if (
            node.chunks
            and math.prod(node.chunks) * node.dtype.itemsize >= _SMALLEST_INFLATED
            and _is_plain(node)
        ):
            properties = node.id.get_create_plist()
            self.filters = [properties.get_filter(index)[0] for index in range(properties.get_nfilters())]

    def read(self, window: Window, out: np.ndarray) -> None:
        import h5py

        with h5py.File(self.path) as file:
            node = file[self.name]
            if self.filters in ([_DEFLATE], [_SHUFFLE, _DEFLATE]):
                read_chunks(window, self.chunks, out, partial(self._inflated, node))
            elif self.dtype.hasobject or not window:
                out[...] = node[window]
            else:
                node.read_direct(out, window)

    def _inflated(self, node: Any, corner: tuple[int, ...]) -> np.ndarray:
        try:
            skipped, packed = node.id.read_direct_chunk(corner)
        except (RuntimeError, OSError, MemoryError):
            # The chunk was never written.
            skipped = True
        if skipped:
            return node[
                tuple(slice(edge, edge + step) for edge, step in zip(corner, self.chunks, strict=True))
            ]
        size = self.dtype.itemsize
        flat = np.frombuffer(zlib.decompress(packed, bufsize=math.prod(self.chunks) * size), np.uint8)
        if _SHUFFLE in self.filters:
            flat = np.stack(list(flat.reshape(size, -1)), axis=1)
        return flat.view(self.dtype).reshape(self.chunks)


def list_hdf5(location: Location) -> list[Variable]:
    with location.path.open("rb") as stream:
        magic = stream.read(4)
    if magic.startswith(b"CDF"):
        return _list_classic(location)
    if magic == b"\x0e\x03\x13\x01":
        raise location.error("this is HDF4, which is not read; convert it with gdal_translate or h4toh5")
    import h5py

    with h5py.File(location.path) as file:
        groups, variables = {"": _attributes(file)}, []
        for name, node in walk(file):
            inherited, attrs = groups[name.rpartition("/")[0]], _attributes(node)
            if not isinstance(node, h5py.Dataset):
                groups[name] = {**inherited, **attrs}
            elif node.shape is not None and not text_of(attrs.get("NAME", "")).startswith(_BARE_DIMENSION):
                if any(mark in inherited or mark in attrs for mark in _NETCDF_MARKS):
                    attrs = _with_default_fill(attrs, node.dtype)
                fields = {"dims": _dims(node), "attrs": attrs, "inherited": inherited}
                variables.append(dataset_variable(location, name, node, **fields))
    return restated(Catalogue(location, variables))


def _with_default_fill(attrs: Mapping[str, Any], dtype: np.dtype[Any]) -> Mapping[str, Any]:
    """Where `_Unsigned` gives the bytes another meaning, the default is an ordinary value."""
    default = None if "_Unsigned" in attrs else NETCDF_FILL.get(dtype.str[1:])
    return attrs if default is None else {"_FillValue": default, **attrs}


def walk(file: Any) -> list[tuple[str, Any]]:
    """Every group and dataset. Links to other files are not followed."""
    nodes: list[tuple[str, Any]] = []
    file.visititems(lambda name, node: nodes.append((name, node)))
    return nodes


def dataset_variable(location: Location, name: str, node: Any, **fields: Any) -> Variable:
    offset, stored = node.id.get_offset(), node.id.get_storage_size()
    source: Source = Dataset(location, node)
    # Plain reads need no lock, while h5py lets one thread read at a time.
    if offset is not None and stored == node.nbytes > 0 and _is_plain(node):
        source = RawFile(location, offset, node.shape, node.dtype)
    return windowed(name, source, stored_bytes=None if node.is_virtual else lambda: stored, **fields)


def _is_plain(node: Any) -> bool:
    """Whether the bytes on disk are those of the NumPy type: HDF5 also has 12-bit integers and the like."""
    import h5py

    return node.dtype.kind in "iuf" and bool(node.id.get_type() == h5py.h5t.py_create(node.dtype))


def _dims(node: Any) -> tuple[str, ...]:
    if node.is_scale and node.ndim == 1:
        return (node.name.rpartition("/")[2],)
    return tuple(axis[0].name.rpartition("/")[2] if len(axis) else axis.label for axis in node.dims)


def _attributes(node: Any) -> Mapping[str, Any]:
    found = {}
    for key in node.attrs:
        # h5py cannot decode every type, and none that it cannot is of use here.
        with suppress(OSError, TypeError):
            found[key] = node.attrs[key]
    return found


def _list_classic(location: Location) -> list[Variable]:
    from scipy.io import netcdf_file

    # Mapping the file checks each variable's extent, and reads none of it.
    with location.path.open("rb") as stream:
        try:
            file = netcdf_file(stream, mmap=True)
        except (ValueError, IndexError, TypeError) as error:
            raise location.error("the file is truncated, or is not NetCDF 3 or 4") from error
        with file:
            return [_classic_variable(location, file, name) for name in file.variables]


def _classic_variable(location: Location, file: Any, name: str) -> Variable:
    variable = file.variables[name]
    data = variable.data
    attrs = _with_default_fill(variable._attributes, data.dtype)
    fields = {"dims": variable.dimensions, "attrs": attrs, "inherited": file._attributes}
    if data.dtype.kind == "S" and data.ndim == 2:
        return held(name, np.array([row.tobytes() for row in data]), dims=variable.dimensions[:1])
    if data.size and data.flags.c_contiguous:
        offset = data.ctypes.data - file._mm_buf.ctypes.data
        return windowed(name, RawFile(location, offset, data.shape, data.dtype), **fields)
    limits.require_memory(location, math.prod(data.shape) * data.itemsize)
    return held(name, data.copy(), **fields)
