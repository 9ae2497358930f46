"""ENVI images and spectral libraries: a text header beside raw numbers."""

import math

import numpy as np

from unicone.io.arrays.axes import Hints
from unicone.io.arrays.sources import RawFile
from unicone.io.arrays.stored import Stored
from unicone.io.formats.detection import TIFF_SUFFIXES, header_of
from unicone.io.formats.envi_header import DATA_TYPES, Header, read_header
from unicone.io.formats.geotiff import open_geotiff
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
    if "spectral library" in kind or (location.suffix == ".sli" and sizes["band"] == 1):
        source, count = _raw(location, header, (sizes["y"], sizes["x"])), sizes["x"]
        coords = {**header.band_coordinates(count, None), "sample": header.names("spectra names", sizes["y"])}
        return Stored(source, ("sample", "band"), header.calibration(count), coords, _surplus(source))
    interleave = header.text("interleave", "bsq").lower()
    if interleave not in _INTERLEAVES:
        raise header.location.error(f"'interleave' must be bsq, bil or bip, not {interleave[:40]!r}")
    roles, count = _INTERLEAVES[interleave], sizes["band"]
    source = _raw(location, header, tuple(sizes[role] for role in roles))
    coords = header.band_coordinates(count, header.names("band names", count))
    return Stored(
        source, roles, header.calibration(count), coords, header.georeferencing() | _surplus(source)
    )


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


def _surplus(source: RawFile) -> dict[str, tuple[str, ...]]:
    """Spare bytes are allowed, but often mean a wrong size or type in the header."""
    path = source.location.path
    spare = path.stat().st_size - source.offset - math.prod(source.shape) * source.dtype.itemsize
    return {"notes": (f"{path.name} has {spare:,} bytes more than its header describes.",)} if spare else {}
