"""ENVI headers, read and written.

GDAL refuses spectral libraries and long lines, and spectral's reader fails on a BOM or a Latin-1 description,
so the fields are split here. GDAL still interprets the map information.
"""

import re
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.records import record
from unicone.io import georeferencing, limits, wavelengths
from unicone.io.arrays.calibration import Calibration, calibrate
from unicone.io.locations import Location, reading

DATA_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}

_FIELD = re.compile(r"^([^=;\n]+)=[ \t]*(\s*\{[^}]*\}?|.*)", re.MULTILINE)
_MAP_FIELDS = ("map info", "projection info", "coordinate system string", "geo points")
_ONE_PIXEL = "ENVI\nsamples = 1\nlines = 1\nbands = 1\ndata type = 1\ninterleave = bsq\n"
_LARGEST_HEADER = 2**26
# A header has no way to quote these.
_STAND_INS = str.maketrans({",": ";", "{": "(", "}": ")", "=": ":"})


@record
class Header:
    """Fields by their lower-case names. A list keeps its braces."""

    location: Location
    fields: Mapping[str, str]

    def text(self, key: str, default: str = "") -> str:
        return self.fields.get(key, "").strip("{} \t\n") or default

    def integer(self, key: str, default: int | None = None, *, low: int = 0) -> int:
        text = self.text(key, "" if default is None else str(default))
        if not text:
            raise self.location.error(f"the header has no {key!r}")
        if not re.fullmatch(r"[0-9]{1,18}", text) or int(text) < low:
            raise self.location.error(f"{key!r} must be a whole number from {low} up, not {text[:40]!r}")
        return int(text)

    def names(self, key: str, count: int) -> list[str] | None:
        names = [name.strip() for name in self.text(key).split(",")]
        return names if len(names) == count and any(names) else None

    def numbers(self, key: str, count: int) -> Floats | None:
        words = self.text(key).replace(",", " ").split()
        if not words:
            return None
        if len(words) != count:
            raise self.location.error(f"{key!r} has {len(words)} values, and should have {count}")
        try:
            return np.array([float(word) for word in words])
        except ValueError as error:
            raise self.location.error(f"{key!r} must be numbers ({error})") from error

    def band_coordinates(self, count: int, names: list[str] | None) -> dict[str, Any]:
        centres, good = self.numbers("wavelength", count), self.numbers("bbl", count)
        coords: dict[str, Any] = (
            wavelengths.from_labels(names or [])
            if centres is None
            else wavelengths.band_coordinates(
                centres, self.numbers("fwhm", count), self.text("wavelength units")
            )
        )
        return {**coords, "band": names, "good": None if good is None else good != 0}

    def calibration(self, count: int) -> Calibration:
        kind = "data reflectance" if self.text("data reflectance gain values") else "data"
        terms = {
            "no_data": self.numbers("data ignore value", 1),
            "gain": self.numbers(f"{kind} gain values", count),
            "offset": self.numbers(f"{kind} offset values", count),
            "divisor": self.numbers("reflectance scale factor", 1),
            "good": self.numbers("bbl", count),
        }
        return calibrate(self.location, **{name: term for name, term in terms.items() if term is not None})

    def georeferencing(self) -> dict[str, Any]:
        """GDAL's reading of the map fields, which it is shown as the header of one pixel."""
        lines = _map_lines(self.fields)
        if not lines:
            return {}
        from rasterio.io import MemoryFile

        folder = uuid.uuid4().hex
        with (
            reading(self.location),
            MemoryFile((_ONE_PIXEL + lines).encode(), dirname=folder, filename="map.hdr"),
            MemoryFile(bytes(8), dirname=folder, filename="map.img") as pixel,
            georeferencing.gdal_open(pixel.name, driver="ENVI") as dataset,
        ):
            found = georeferencing.of_dataset(dataset)
        if "gcps" in found and "crs" not in found:
            # ENVI's tie points are latitudes and longitudes.
            found["crs"] = georeferencing.geographic()
        return found


def read_header(location: Location) -> Header:
    with reading(location):
        limits.require_within(location, "bytes", location.path.stat().st_size, _LARGEST_HEADER)
        text = location.path.read_text("utf-8-sig", errors="replace")
    if not text.lstrip().upper().startswith("ENVI"):
        raise location.error("this is not an ENVI header, which starts with the word ENVI")
    return parse_header(location, text)


def parse_header(location: Location, text: str) -> Header:
    fields = {" ".join(key.lower().split()): value.strip() for key, value in _FIELD.findall(text)}
    for key, value in fields.items():
        if value.startswith("{") and not value.endswith("}"):
            raise location.error(f"the header is truncated: {key!r} has no closing brace")
    return Header(location, fields)


def format_header(fields: Mapping[str, Any], map_source: Header | None = None) -> str:
    """A header with these fields, and the map fields of `map_source`. No entry of a list can end the list."""
    lines = [
        f"{key} = {value if isinstance(value, str | int) else _braced(value)}\n"
        for key, value in fields.items()
        if value is not None
    ]
    return "ENVI\n" + "".join(lines) + (_map_lines(map_source.fields) if map_source else "")


def _braced(values: Sequence[Any]) -> str:
    # One entry a line, since GDAL stops at a line of 10,000 characters.
    entries = (" ".join(str(value).replace("\0", " ").translate(_STAND_INS).split()) for value in values)
    return "{\n " + ",\n ".join(entries) + "}"


def _map_lines(fields: Mapping[str, str]) -> str:
    return "".join(f"{key} = {fields[key]}\n" for key in _MAP_FIELDS if fields.get(key, "").strip("{} "))
