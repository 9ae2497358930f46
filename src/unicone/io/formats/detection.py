"""Which reader a file needs, by its name."""

import enum
from collections.abc import Callable

from unicone._core.arrays import Matrix
from unicone.io.formats import anndata
from unicone.io.formats.named.arrays import list_matrix_market, list_npy, list_npz
from unicone.io.formats.named.hdf5 import list_hdf5
from unicone.io.formats.named.matlab import list_mat
from unicone.io.formats.named.variables import Catalogue, Variable
from unicone.io.formats.named.zarr_store import list_zarr
from unicone.io.locations import Location, by, reading, siblings
from unicone.io.tables.cells import WORKBOOKS

TIFF_SUFFIXES = (".tif", ".tiff", ".gtiff")
JPEG_2000_SUFFIXES = (".jp2", ".jpeg2000")

_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
_OTHER_SHEETS = (".xls", ".xlsb", ".ods", ".numbers")
_LISTERS: dict[str, Callable[[Location], list[Variable]]] = {
    ".npy": list_npy,
    ".npz": list_npz,
    ".mat": list_mat,
    **dict.fromkeys((".mtx", ".mm", ".mtx.gz"), list_matrix_market),
    **dict.fromkeys((".nc", ".nc4", ".cdf", ".netcdf", ".h5", ".hdf5", ".he5", ".hdf"), list_hdf5),
}


class Family(enum.Enum):
    VARIABLES = enum.auto()
    ENVI = enum.auto()
    TIFF = enum.auto()
    TABLE = enum.auto()
    FOLDER = enum.auto()
    ANNDATA = enum.auto()


def family_of(location: Location) -> Family:
    if location.path.is_dir() and not is_zarr(location):
        return Family.FOLDER
    if anndata.is_file(location):
        return Family.ANNDATA
    if _lister(location):
        return Family.VARIABLES
    if location.suffix in WORKBOOKS:
        return Family.TABLE
    if location.suffix in _OTHER_SHEETS:
        raise location.error("this kind of spreadsheet is not read; save it as .xlsx or CSV")
    if location.name is not None:
        raise location.error(f"this format has no variables or sheets, so leave out ':{location.name}'")
    if location.suffix in (*TIFF_SUFFIXES, *JPEG_2000_SUFFIXES):
        return Family.TIFF
    if location.suffix not in _TEXT_SUFFIXES and header_of(location):
        return Family.ENVI
    return Family.TABLE


def is_zarr(location: Location) -> bool:
    markers = ("zarr.json", ".zarray", ".zgroup")
    return location.suffix == ".zarr" or any((location.path / name).exists() for name in markers)


def header_of(location: Location) -> Location | None:
    """The ENVI header that goes with a file."""
    if location.suffix == ".hdr":
        return location
    with reading(location):
        found = siblings(location.path, [f"{location.path.name}.hdr", f"{location.path.stem}.hdr"])
    return location.beside(found[0]) if found else None


def catalogue_of(location: Location) -> Catalogue:
    lister = _lister(location)
    assert lister is not None
    with reading(location):
        return Catalogue(location, lister(location))


def read_variable(location: Location, *, vector: bool = False) -> Matrix:
    catalogue = catalogue_of(location)
    variable = catalogue.choose()
    if len(variable.shape) != 2 and not (vector and len(variable.shape) == 1):
        raise location.error(f"{variable.name} must be a matrix, but its shape is {by(variable.shape)}")
    return catalogue.calibrated(variable)


def _lister(location: Location) -> Callable[[Location], list[Variable]] | None:
    if location.path.is_dir():
        return list_zarr
    name = location.path.name.lower()
    return next((lister for suffix, lister in _LISTERS.items() if name.endswith(suffix)), None)
