"""HDF5, and NetCDF: version 4 is HDF5, and SciPy reads version 3."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from unicone.io import limits
from unicone.io.arrays.sources import RawFile, Source, Window
from unicone.io.formats.variables import Variable, held, text_of, windowed
from unicone.io.locations import Location

_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"


class Dataset:
    def __init__(self, location: Location, node: Any) -> None:
        self.path, self.name = location.path, node.name
        self.shape, self.dtype, self.chunks = node.shape, node.dtype, node.chunks

    def read(self, window: Window, out: np.ndarray) -> None:
        import h5py

        with h5py.File(self.path) as file:
            if self.dtype.hasobject or not window:
                out[...] = file[self.name][window]
            else:
                file[self.name].read_direct(out, window)


def list_hdf5(location: Location) -> list[Variable]:
    with location.path.open("rb") as stream:
        magic = stream.read(4)
    if magic.startswith(b"CDF"):
        return _list_classic(location)
    if magic == b"\x0e\x03\x13\x01":
        raise location.error("this is HDF4, which is not read; convert it with gdal_translate or h4toh5")
    import h5py

    with h5py.File(location.path) as file:
        shared = _attributes(file)
        return [
            dataset_variable(location, name, node, dims=_dims(node), attrs={**shared, **_attributes(node)})
            for name, node in walk(file)
            if isinstance(node, h5py.Dataset)
            and node.shape is not None
            and not text_of(node.attrs.get("NAME", "")).startswith(_BARE_DIMENSION)
        ]


def walk(file: Any) -> list[tuple[str, Any]]:
    """Every group and dataset. Links to other files are not followed."""
    nodes: list[tuple[str, Any]] = []
    file.visititems(lambda name, node: nodes.append((name, node)))
    return nodes


def dataset_variable(location: Location, name: str, node: Any, **fields: Any) -> Variable:
    offset, stored = node.id.get_offset(), node.id.get_storage_size()
    source: Source = Dataset(location, node)
    # Plain reads need no lock, while h5py lets one thread read at a time.
    if offset is not None and stored == node.nbytes > 0 and node.dtype.kind in "iuf" and _is_plain(node):
        source = RawFile(location, offset, node.shape, node.dtype)
    return windowed(name, source, stored_bytes=None if node.is_virtual else lambda: stored, **fields)


def _is_plain(node: Any) -> bool:
    """Whether the bytes on disk are those of the NumPy type: HDF5 also has 12-bit integers and the like."""
    import h5py

    return bool(node.id.get_type() == h5py.h5t.py_create(node.dtype))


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
    attrs = {**file._attributes, **variable._attributes}
    # Version 3 has no unsigned types, and marks them so.
    if data.dtype.kind == "i" and text_of(attrs.get("_Unsigned")) == "true":
        data = data.view(data.dtype.str.replace("i", "u"))
        attrs |= {key: np.asarray(attrs[key]).astype(data.dtype) for key in ("_FillValue",) if key in attrs}
    fields = {"dims": variable.dimensions, "attrs": attrs}
    if data.dtype.kind == "S" and data.ndim == 2:
        return held(name, np.array([row.tobytes() for row in data]), dims=variable.dimensions[:1])
    if data.size and data.flags.c_contiguous:
        offset = data.ctypes.data - file._mm_buf.ctypes.data
        return windowed(name, RawFile(location, offset, data.shape, data.dtype), **fields)
    limits.require_memory(location, math.prod(data.shape) * data.itemsize)
    return held(name, data.copy(), **fields)
