"""Zarr folders, versions 2 and 3: a bare array, or groups such as xarray writes."""

import base64
import json
import operator
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unicone.io.arrays.sources import Window, read_chunks
from unicone.io.formats.named.variables import Variable, windowed
from unicone.io.locations import Location


class _Chunked:
    """zarr spends longer on a chunk than reading it takes, so those of its usual codecs are decoded here."""

    def __init__(self, array: Any, folder: Path) -> None:
        self.array, self.shape, self.dtype, self.chunks = array, array.shape, array.dtype, array.chunks
        self.folder, self.compressors = folder, _compressors(array.metadata.to_dict())

    def read(self, window: Window, out: np.ndarray) -> None:
        from zarr.core.buffer.cpu import NDBuffer

        if self.compressors is not None and window and self.dtype.kind in "iuf":
            read_chunks(window, self.chunks, out, self._decoded)
        else:
            self.array.get_basic_selection(window, out=NDBuffer.from_numpy_array(out))

    def _decoded(self, corner: tuple[int, ...]) -> np.ndarray:
        from numcodecs import get_codec

        key = self.array.metadata.encode_chunk_key(tuple(map(operator.floordiv, corner, self.chunks)))
        try:
            content = (self.folder / key).read_bytes()
        except FileNotFoundError:
            return np.broadcast_to(np.array(self.array.fill_value or 0, self.dtype), self.chunks)
        for name in self.compressors or ():
            content = get_codec({"id": name}).decode(content)
        return np.frombuffer(content, self.dtype).reshape(self.chunks)


def _compressors(metadata: dict[str, Any]) -> list[str] | None:
    """What to undo, if a chunk is its values in C order, perhaps compressed. These need no settings."""
    if metadata["zarr_format"] == 2:
        plain = metadata["order"] == "C" and not metadata.get("filters")
        names = [metadata["compressor"]["id"]] if metadata.get("compressor") else []
    else:
        first, *others = metadata["codecs"]
        order = first.get("configuration", {}).get("endian", sys.byteorder)
        plain = (
            first["name"] == "bytes" and order == sys.byteorder and not metadata.get("storage_transformers")
        )
        names = [codec["name"] for codec in reversed(others)]
    return names if plain and set(names) <= {"zstd", "blosc", "gzip", "zlib"} else None


def list_zarr(location: Location) -> list[Variable]:
    import zarr

    store = zarr.storage.LocalStore(location.path, read_only=True)
    root = zarr.open(store, mode="r")
    if isinstance(root, zarr.Array):
        return [_variable(location, "the array", root, {})]
    members = sorted(root.members(max_depth=None), key=lambda member: member[0])
    groups, variables = {"": dict(root.attrs)}, []
    for name, node in members:
        inherited = groups.get(name.rpartition("/")[0], groups[""])
        if isinstance(node, zarr.Array):
            variables.append(_variable(location, name, node, inherited))
        else:
            groups[name] = {**inherited, **node.attrs}
    return variables


def _variable(location: Location, name: str, array: Any, inherited: dict[str, Any]) -> Variable:
    metadata = array.metadata.to_dict()
    codecs = [metadata.get(key) for key in ("codecs", "filters", "compressor")]
    if "pickle" in json.dumps(codecs, default=repr).lower():
        raise location.error(f"{name} is stored with pickle, which is never loaded")
    attrs = dict(array.attrs)
    dims = metadata.get("dimension_names") or attrs.get("_ARRAY_DIMENSIONS") or ()
    # xarray keeps the no-data value in version 2's own field, and in version 3 as an encoded double.
    if "_ARRAY_DIMENSIONS" in attrs and array.fill_value is not None:
        attrs.setdefault("_FillValue", array.fill_value)
    if isinstance(attrs.get("_FillValue"), str) and array.dtype.kind == "f":
        attrs["_FillValue"] = _fill_number(attrs["_FillValue"])
    folder = location.path / array.path
    return windowed(
        name,
        _Chunked(array, folder),
        dims=tuple(dim or "" for dim in dims),
        attrs=attrs,
        inherited=inherited,
        stored_bytes=partial(_folder_bytes, folder),
    )


def _fill_number(text: str) -> float:
    """JSON has no NaN or Infinity, so other writers spell them out."""
    with suppress(ValueError):
        return float(text)
    return float(np.frombuffer(base64.b64decode(text), "<f8")[0])


def _folder_bytes(path: Path) -> int:
    return sum(os.path.getsize(Path(folder, file)) for folder, _, files in os.walk(path) for file in files)
