"""ENVI headers, read and written.

GDAL refuses spectral libraries and long lines, and spectral's reader fails on a BOM or a Latin-1 description,
so the fields are split here. GDAL still interprets the map information.
"""

import re
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unicone._core.arrays import Bools, Floats
from unicone._core.records import record
from unicone.io import georeferencing, limits, wavelengths
from unicone.io.arrays.calibration import Calibration, calibrate
from unicone.io.locations import Location, reading

DATA_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}

_FIELD = re.compile(r"^([^=;\n]+)=[ \t]*(\s*\{[^}]*\}?|.*)", re.MULTILINE)
_COMMENT = re.compile(r"^;.*", re.MULTILINE)
# A name may hold a comma, which writers do not quote. Line ends or spaces may still show the true ones.
_NAME_SEPARATORS = (",", r",[ \t]*\n", r",\s", r"\s,")
_MAP_FIELDS = ("map info", "projection info", "coordinate system string", "geo points", "rpc info")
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
        for separator in _NAME_SEPARATORS:
            names = [name.strip() for name in re.split(separator, self.text(key).removesuffix(","))]
            if len(names) == count and any(names):
                return names
        return None

    def numbers(self, key: str, count: int) -> Floats | None:
        words = re.sub(r"\n[ \t]*;.*", "", "\n" + self.text(key)).replace(",", " ").split()
        if not words:
            return None
        if len(words) != count:
            raise self.location.error(f"{key!r} has {len(words)} values, and should have {count}")
        try:
            return np.array([float(word) for word in words])
        except ValueError as error:
            raise self.location.error(f"{key!r} must be numbers ({error})") from error

    def band_coordinates(self, count: int, names: list[str] | None) -> dict[str, Any]:
        centres = self.numbers("wavelength" if "wavelength" in self.fields else "wavelengths", count)
        coords: dict[str, Any] = (
            wavelengths.from_labels(names or [])
            if centres is None
            else wavelengths.band_coordinates(
                centres, self.numbers("fwhm", count), self.text("wavelength units")
            )
        )
        # GDAL's own field, which keeps its unit whatever that of the wavelengths.
        if "wavelength" in coords and (widths := self.numbers("fwhm um", count)) is not None and widths.all():
            coords.setdefault("fwhm", (widths * 1e3).round(9))
        return {**coords, "band": names, "good": self.good(count)}

    def good(self, count: int) -> Bools | None:
        """By ENVI's list, and by the one that NASA's converters write for EMIT."""
        lists = [self.numbers(key, count) for key in ("bbl", "good wavelengths")]
        given = [flags != 0 for flags in lists if flags is not None]
        return np.logical_and.reduce(given) if given else None

    def calibration(self, count: int) -> Calibration:
        kind = "data reflectance" if self.text("data reflectance gain values") else "data"
        terms = {
            "no_data": self.numbers("data ignore value", 1),
            "gain": self.numbers(f"{kind} gain values", count),
            "offset": self.numbers(f"{kind} offset values", count),
            "divisor": self.numbers("reflectance scale factor", 1),
            "good": self.good(count),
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
    fields = {field_name(key): value.strip() for key, value in _FIELD.findall(_COMMENT.sub("", text))}
    for key, value in fields.items():
        if value.startswith("{") and not value.endswith("}"):
            raise location.error(f"the header is truncated: {key!r} has no closing brace")
    return Header(location, fields)


def field_name(key: str) -> str:
    return " ".join(key.lower().replace("_", " ").split())


def format_header(fields: Mapping[str, Any], map_source: Header | None = None) -> str:
    """A header with these fields, and the map fields of `map_source`. No entry of a list can end the list."""
    lines = [
        f"{key} = {value if isinstance(value, str | int) else _braced(value)}\n"
        for key, value in fields.items()
        if value is not None
    ]
    return "ENVI\n" + "".join(lines) + (_map_lines(map_source.fields) if map_source else "")


def rpc_info(camera: Mapping[str, Any]) -> list[float]:
    """ENVI's list for a rational polynomial camera. The last three place it on this very image."""
    axes = ("line", "samp", "lat", "long", "height")
    terms = [camera[f"{axis}_{term}"] for term in ("off", "scale") for axis in axes]
    lists = [camera[f"{axis}_{part}_coeff"] for axis in axes[:2] for part in ("num", "den")]
    return [*terms, *np.ravel(lists).tolist(), 0, 0, 0]


def _braced(values: Sequence[Any]) -> str:
    # One entry a line, since GDAL stops at a line of 10,000 characters.
    entries = (" ".join(str(value).replace("\0", " ").translate(_STAND_INS).split()) for value in values)
    return "{\n " + ",\n ".join(entries) + "}"


def _map_lines(fields: Mapping[str, str]) -> str:
    return "".join(f"{key} = {fields[key]}\n" for key in _MAP_FIELDS if fields.get(key, "").strip("{} "))
