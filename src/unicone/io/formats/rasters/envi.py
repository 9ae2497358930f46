"""ENVI images and spectral libraries: a text header beside raw numbers."""

import math

import numpy as np

from unicone.io.arrays.axes import Hints
from unicone.io.arrays.sources import RawFile
from unicone.io.arrays.stored import Stored
from unicone.io.formats.detection import TIFF_SUFFIXES, header_of
from unicone.io.formats.rasters import enmap
from unicone.io.formats.rasters.envi_header import DATA_TYPES, Header, read_header
from unicone.io.formats.rasters.geotiff import open_geotiff
from unicone.io.locations import Location, listing, reading, siblings

_INTERLEAVES = {"bsq": ("band", "y", "x"), "bil": ("y", "band", "x"), "bip": ("y", "x", "band")}
_DATA_SUFFIXES = ("", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin", ".envi", ".sli", ".lib")
_UNSUPPORTED = ("file compression", "major frame offsets", "minor frame offsets")


def open_envi(location: Location, hints: Hints) -> Stored:
    """`location` is the header or the data file."""
    header = read_header(header_of(location) or location)
    kind = header.text("file type").lower()
    if location.suffix == ".hdr":
        location = _data_file(location, TIFF_SUFFIXES if kind == "tiff" else _DATA_SUFFIXES)
    if location.suffix in TIFF_SUFFIXES:
        return open_geotiff(location, hints)
    for key in _UNSUPPORTED:
        if header.text(key).strip("0, "):
            raise header.location.error(f"{key!r} is not supported; convert the image with gdal_translate")
    sizes = {
        role: header.integer(key, low=1)
        for role, key in (("y", "lines"), ("x", "samples"), ("band", "bands"))
    }
    roles: tuple[str, ...]
    shape: tuple[int, ...]
    if "spectral library" in kind or (location.suffix == ".sli" and sizes["band"] == 1):
        roles, shape = ("sample", "band"), (sizes["y"], sizes["x"])
    else:
        roles = _INTERLEAVES[_interleave(header, sizes)]
        # Some programs keep a library as an image that is one pixel wide, or one high.
        if hints.is_library and 1 in (sizes["y"], sizes["x"]):
            roles = tuple(role for role in roles if role != ("x" if sizes["x"] == 1 else "y"))
        shape = tuple(sizes[role] for role in roles)
        if len(roles) == 2:
            roles = tuple("band" if role == "band" else "sample" for role in roles)
    source, count = _raw(location, header, shape), shape[roles.index("band")]
    fields, notes = enmap.with_metadata(location, header.fields, count)
    header = Header(header.location, fields)
    key, named = ("spectra names", "sample") if "sample" in roles else ("band names", "band")
    names = header.names(key, shape[roles.index(named)])
    if names is None and header.text(key).strip(", \n"):
        notes += (f"The header's {key} are not used, since there is not one for each.",)
    coords = header.band_coordinates(count, None if named == "sample" else names) | {named: names}
    place = header.georeferencing() if "y" in roles else {}
    attrs = {**place, "notes": notes + _doubts(header, source)}
    return Stored(source, roles, header.calibration(count), coords, attrs)


def _interleave(header: Header, sizes: dict[str, int]) -> str:
    all_alike = sizes["band"] == 1 or sizes["y"] == sizes["x"] == 1
    interleave = header.text("interleave", "bsq" if all_alike else "").lower()
    if not interleave:
        raise header.location.error("the header has no 'interleave'; add interleave = bsq, bil or bip")
    if interleave not in _INTERLEAVES:
        raise header.location.error(f"'interleave' must be bsq, bil or bip, not {interleave[:40]!r}")
    return interleave


def _data_file(header: Location, suffixes: tuple[str, ...]) -> Location:
    stem = header.path.stem
    with reading(header):
        found = siblings(header.path, [stem]) or siblings(header.path, [stem + suffix for suffix in suffixes])
    if not found:
        raise header.error(f"its data file is missing: there is no {stem}{suffixes[1]} or the like beside it")
    if len(found) > 1:
        raise header.error(f"it could describe {listing([path.name for path in found])}; name the data file")
    return header.beside(found[0])


def _raw(location: Location, header: Header, shape: tuple[int, ...]) -> RawFile:
    code, order = header.integer("data type"), header.integer("byte order", 0)
    if code not in DATA_TYPES:
        raise header.location.error(f"'data type' {code} is not one of ENVI's types of real numbers")
    if order > 1:
        raise header.location.error(f"'byte order' must be 0 or 1, not {order}")
    return RawFile(
        location, header.integer("header offset", 0), shape, np.dtype("<>"[order] + DATA_TYPES[code])
    )


def _doubts(header: Header, source: RawFile) -> tuple[str, ...]:
    """Spare bytes are allowed, but often mean a wrong size or type in the header."""
    path, notes = source.location.path, []
    if spare := path.stat().st_size - source.offset - math.prod(source.shape) * source.dtype.itemsize:
        notes.append(f"{path.name} has {spare:,} bytes more than its header describes.")
    if source.dtype.itemsize > 1 and not header.text("byte order"):
        notes.append(f"The header of {path.name} has no byte order, so it is taken as 0, little-endian.")
    return tuple(notes)
