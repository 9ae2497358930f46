"""AnnData, as an object, an .h5ad file or a Zarr store, without the anndata package."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from unicone._core import checks
from unicone._core.errors import InputError
from unicone.io import limits
from unicone.io.formats.named.variables import checked_sparse, text_of
from unicone.io.locations import Location, listing, reading
from unicone.io.tables.table import Table

_NOTE = "AnnData's cells are the samples and its genes the bands; the values are those of {}."


def is_object(value: Any) -> bool:
    return all(hasattr(value, name) for name in ("X", "obs_names", "var_names"))


def is_file(location: Location) -> bool:
    """An .h5ad, or its layout in a Zarr store, or in HDF5 under another name unless a variable is picked."""
    if location.path.is_dir():
        return all((location.path / name).is_dir() for name in ("obs", "var"))
    if location.suffix not in (".h5", ".hdf5") or location.name is not None:
        return location.suffix == ".h5ad"
    with _opened(location) as file:
        return "obs" in file and "var" in file


def from_object(value: Any) -> Table:
    X = value.X
    if X is None:
        raise InputError("the AnnData has no X; pass one of its layers, with `orientation='rows'`")
    X = X.to_memory() if hasattr(X, "to_memory") else X
    values = checks.matrix("X", X.T if checks.is_sparse(X) else np.asarray(X).T)
    genes, cells = (list(map(str, names)) for names in (value.var_names, value.obs_names))
    return Table(values, genes, cells, "gene", (_NOTE.format("X"),))


def from_file(location: Location) -> Table:
    """`FILE:NAME` picks a layer, or `raw`. An embedding is never read."""
    with _opened(location) as file:
        choices = {name: path for name, path in (("X", "X"), ("raw", "raw/X")) if path in file}
        choices |= {name: f"layers/{name}" for name in file.get("layers", ())}
        name = (location.name or "X").removeprefix("layers/").removesuffix("/X")
        if name not in choices:
            raise location.error(
                f"this AnnData has no matrix {name!r} of cells by genes; choose among "
                f"{listing(list(choices)) or 'none'}, as {location.shown}:NAME"
            )
        values = _transposed(location, file[choices[name]])
        genes, cells = _index(file["raw/var" if name == "raw" else "var"]), _index(file["obs"])
    if values.shape != (len(genes), len(cells)):
        raise location.error(
            f"it names {len(cells)} cells and {len(genes)} genes, which {name} does not have"
        )
    others = f" It also has {listing([key for key in choices if key != name])}, read as FILE:NAME."
    return Table(values, genes, cells, "gene", (_NOTE.format(name) + others * (len(choices) > 1),))


@contextmanager
def _opened(location: Location) -> Iterator[Any]:
    with reading(location):
        if location.path.is_dir():
            import zarr

            yield zarr.open_group(zarr.storage.LocalStore(location.path, read_only=True), mode="r")
        else:
            import h5py

            with h5py.File(location.path, "r") as file:
                yield file


def _load(location: Location, dataset: Any) -> np.ndarray:
    stored = dataset.nbytes_stored() if location.path.is_dir() else dataset.id.get_storage_size()
    limits.require_credible(location, dataset.nbytes, stored)
    limits.require_memory(location, dataset.nbytes)
    return dataset[()]


def _transposed(location: Location, node: Any) -> Any:
    if hasattr(node, "shape"):
        return checks.matrix(location.shown, _load(location, node).T)
    import scipy.sparse

    by_cell = text_of(node.attrs.get("encoding-type", node.attrs.get("h5sparse_format"))).startswith("csr")
    parts = tuple(_load(location, node[part]) for part in ("data", "indices", "indptr"))
    shape = tuple(node.attrs.get("shape", node.attrs.get("h5sparse_shape")))[::-1]
    return checked_sparse(
        location, (scipy.sparse.csc_array if by_cell else scipy.sparse.csr_array)(parts, shape)
    )


def _index(frame: Any) -> list[str]:
    # Before anndata 0.7 a frame was one array of records, with the index first.
    names = frame[
        frame.dtype.names[0] if hasattr(frame, "dtype") else text_of(frame.attrs.get("_index", "_index"))
    ]
    if not hasattr(names, "shape"):
        names = names["values"] if "values" in names else names["categories"][()][names["codes"][()]]
    return list(map(text_of, names[()]))
