"""MATLAB files. A field of a struct is the variable `struct/field`.

pymatreader drops axes of length one and loads everything, so it is kept for what only it decodes: the text
and sparse arrays of version 7.3. h5py streams the rest, and SciPy reads the earlier versions.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from unicone._core import checks
from unicone.io import limits
from unicone.io.formats.named import matlab_elements
from unicone.io.formats.named.variables import Variable, held, text_of
from unicone.io.locations import Location


def list_mat(location: Location) -> list[Variable]:
    from scipy.io.matlab import loadmat, matfile_version, whosmat

    size = location.path.stat().st_size
    with location.path.open("rb") as file:
        if file.read(1) in b"#":
            raise location.error("this is Octave's text format; save it with -v7")
        version, _ = matfile_version(file)
        if version == 2:
            return list(_version_73(location))
        if version == 0:
            for _, shape, kind in whosmat(file):
                limits.require_held(location, 0 if kind == "sparse" else math.prod(shape), size)
        contents = loadmat(matlab_elements.checked(location, file) if version else file, spmatrix=False)
    named = [(name, value) for name, value in contents.items() if not name.startswith("__")]
    return [variable for name, value in named for variable in _flattened(name, value)]


def _flattened(name: str, value: Any) -> Iterator[Variable]:
    if checks.is_sparse(value):
        yield held(name, value)
    elif not isinstance(value, np.ndarray):
        return
    elif value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _flattened(f"{name}/{field}", value[field].item())
    else:
        yield held(name, value)


def _version_73(location: Location) -> Iterator[Variable]:
    import h5py

    from unicone.io.formats.named.hdf5 import dataset_variable, walk

    with h5py.File(location.path) as file:
        for name, node in walk(file):
            kind = text_of(node.attrs.get("MATLAB_class", ""))
            load = partial(_decoded, location, name)
            if name.startswith("#") or "MATLAB_empty" in node.attrs or "MATLAB_sparse" in node.parent.attrs:
                continue
            if "MATLAB_sparse" in node.attrs:
                shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
                yield Variable(name, shape, np.dtype(float), load, sparse=True)
            elif isinstance(node, h5py.Dataset) and kind == "cell":
                yield Variable(name, node.shape[::-1], np.dtype(object), partial(_texts, location, name))
            elif (
                isinstance(node, h5py.Dataset) and kind != "char" and "MATLAB_object_decode" not in node.attrs
            ):
                yield dataset_variable(location, name, node, column_major=True)


def _decoded(location: Location, name: str) -> Any:
    from pymatreader import read_mat

    parts = name.split("/")
    value = read_mat(location.path, variable_names=parts[:1])
    for part in parts:
        value = value[part]
    return value


def _texts(location: Location, name: str) -> np.ndarray:
    return np.array(_decoded(location, name), dtype=object, ndmin=1)
