"""Zarr folders, versions 2 and 3: a bare array, or groups such as xarray writes."""

import base64
import json
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unicone.io.arrays.sources import Window
from unicone.io.formats.variables import Variable, windowed
from unicone.io.locations import Location

_METADATA = ("zarr.json", ".zarray", ".zgroup")


class _Chunked:
    chunks: tuple[int, ...] | None

    def __init__(self, array: Any) -> None:
        self.array, self.shape, self.dtype, self.chunks = array, array.shape, array.dtype, array.chunks

    def read(self, window: Window, out: np.ndarray) -> None:
        from zarr.core.buffer.cpu import NDBuffer

        self.array.get_basic_selection(window, out=NDBuffer.from_numpy_array(out))


def list_zarr(location: Location) -> list[Variable]:
    if not any((location.path / name).is_file() for name in _METADATA):
        raise location.error(
            "this is a folder, and not a Zarr store; name a file in it, such as a result's H.npy"
        )
    import zarr

    store = zarr.storage.LocalStore(location.path, read_only=True)
    root = zarr.open(store, mode="r")
    if isinstance(root, zarr.Array):
        return [_variable(location, "the array", root, {})]
    members = sorted(root.members(max_depth=None), key=lambda member: member[0])
    shared = dict(root.attrs)
    return [_variable(location, name, node, shared) for name, node in members if isinstance(node, zarr.Array)]


def _variable(location: Location, name: str, array: Any, shared: dict[str, Any]) -> Variable:
    metadata = array.metadata.to_dict()
    codecs = [metadata.get(key) for key in ("codecs", "filters", "compressor")]
    if "pickle" in json.dumps(codecs, default=repr).lower():
        raise location.error(f"{name} is stored with pickle, which is never loaded")
    attrs = {**shared, **array.attrs}
    dims = metadata.get("dimension_names") or attrs.get("_ARRAY_DIMENSIONS") or ()
    # xarray keeps the no-data value in version 2's own field, and in version 3 as an encoded double.
    if "_ARRAY_DIMENSIONS" in attrs and array.fill_value is not None:
        attrs.setdefault("_FillValue", array.fill_value)
    if isinstance(attrs.get("_FillValue"), str) and array.dtype.kind == "f":
        attrs["_FillValue"] = np.frombuffer(base64.b64decode(attrs["_FillValue"]), "<f8")
    return windowed(
        name,
        _Chunked(array),
        dims=tuple(dim or "" for dim in dims),
        attrs=attrs,
        stored_bytes=partial(_folder_bytes, location.path / array.path),
    )


def _folder_bytes(path: Path) -> int:
    return sum(os.path.getsize(Path(folder, file)) for folder, _, files in os.walk(path) for file in files)
