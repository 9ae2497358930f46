"""NumPy's .npy and .npz files, SciPy's sparse .npz, and Matrix Market. Nothing is unpickled."""

import gzip
import io
import math
import zipfile
from functools import partial
from typing import IO, Any

import numpy as np

from unicone.io import limits
from unicone.io.arrays.sources import RawFile
from unicone.io.formats.named.variables import Variable, held, windowed
from unicone.io.locations import Location

_SPARSE_MEMBERS = {"format", "shape", "data"}


def list_npy(location: Location) -> list[Variable]:
    with location.path.open("rb") as file:
        shape, column_major, dtype = _header(file)
        offset = file.tell()
    if dtype.hasobject:
        raise location.error("it holds pickled Python objects, which are never loaded; save plain numbers")
    source = RawFile(location, offset, shape[::-1] if column_major else shape, dtype)
    return [windowed("the array", source, column_major=column_major)]


def list_npz(location: Location) -> list[Variable]:
    if not zipfile.is_zipfile(location.path):
        raise location.error("the file is truncated, or is not a NumPy archive")
    variables = []
    with zipfile.ZipFile(location.path) as archive:
        for member in archive.infolist():
            if not member.filename.endswith(".npy"):
                continue
            with archive.open(member) as file:
                shape, _, dtype = _header(file)
            most = min(member.file_size, limits.DEFLATE_RATIO * location.path.stat().st_size)
            if not dtype.hasobject:
                limits.require_held(location, math.prod(shape) * dtype.itemsize, most)
            name = member.filename.removesuffix(".npy")
            load = partial(_member, location, name)
            # Pickled members are listed, so that a message can name them, but match no length.
            variables.append(Variable(name, (0,) if dtype.hasobject else shape, dtype, load))
    if {variable.name for variable in variables} >= _SPARSE_MEMBERS:
        from scipy.sparse import load_npz

        return [held("the matrix", load_npz(location.path))]
    return variables


def list_matrix_market(location: Location) -> list[Variable]:
    from scipy.io import mminfo, mmread

    with (gzip.open if location.suffix == ".gz" else open)(location.path, "rb") as file:
        text = file.read(limits.TEXT_BYTES + 1)
    limits.require_within(location, "bytes of text or more", len(text), limits.TEXT_BYTES)
    # SciPy crashes on a NUL or on a last line that is cut short, and reads 0,5 as 0.
    text += b"\n"
    body = text.find(b"\n", text.rfind(b"\n%") + 1)
    if b"\0" in text or text.find(b",", body) >= 0:
        raise location.error("Matrix Market entries must be plain numbers with decimal points")
    rows, columns, entries, layout, _, symmetry = mminfo(io.BytesIO(text))
    if layout == "array":
        entries = rows * columns if symmetry == "general" else rows * (columns - 1) // 2
    # An entry takes at least a digit and a line end.
    limits.require_held(location, 2 * entries, len(text))
    return [held("the matrix", mmread(io.BytesIO(text), spmatrix=False))]


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    major, _ = np.lib.format.read_magic(file)
    parse = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    shape, column_major, dtype = parse(file)
    if min(shape, default=0) < 0:
        raise ValueError(f"the header gives the shape {shape}")
    return shape, column_major, dtype


def _member(location: Location, name: str) -> np.ndarray:
    with np.load(location.path, allow_pickle=False) as archive:
        return archive[name]
