"""GeoTIFF, with band information from its own tags, an ENVI header or EnMAP's metadata file."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any
from xml.etree import ElementTree

import numpy as np

from unicone.io import georeferencing, limits
from unicone.io.arrays.axes import Hints
from unicone.io.arrays.sources import RawFile, Source, Window
from unicone.io.arrays.stored import Stored
from unicone.io.arrays.unpacked import decoded_once
from unicone.io.formats.detection import header_of
from unicone.io.formats.envi_header import Header, read_header
from unicone.io.locations import Location, reading, siblings

_ENMAP_IMAGE = re.compile(r"SPECTRAL_IMAGE(_COG)?$", re.IGNORECASE)
_ENMAP_FIELDS = {
    "wavelength": "wavelengthCenterOfBand",
    "fwhm": "FWHMOfBand",
    "data gain values": "GainOfBand",
    "data offset values": "OffsetOfBand",
}


class Tiff:
    """Each read opens the file anew: GDAL's handles are not for sharing, and closing one frees its cache."""

    chunks: tuple[int, ...] | None

    def __init__(self, location: Location, dataset: Any, count: int) -> None:
        from rasterio.enums import Interleaving, MaskFlags

        self.path = location.path
        flags = dataset.mask_flag_enums[0]
        self.masked = count < dataset.count if MaskFlags.alpha in flags else MaskFlags.per_dataset in flags
        self.roles = ("y", "x", "band") if dataset.interleaving is Interleaving.pixel else ("band", "y", "x")
        self.dtype = np.result_type(dataset.dtypes[0], *[np.float32] * self.masked)
        sizes = {"band": count, "y": dataset.height, "x": dataset.width}
        rows, columns = dataset.block_shapes[0]
        block = {"band": 1 if self.roles[0] == "band" else count, "y": rows, "x": columns}
        self.shape, self.chunks = (tuple(of[role] for role in self.roles) for of in (sizes, block))

    def read(self, window: Window, out: np.ndarray) -> None:
        import rasterio

        bands, rows, columns = (window[self.roles.index(dim)] for dim in ("band", "y", "x"))
        box = (rows.start, rows.stop), (columns.start, columns.stop)
        target = np.moveaxis(out, self.roles.index("band"), 0)
        with (
            rasterio.Env(GTIFF_DIRECT_IO=True),
            georeferencing.gdal_open(self.path, driver="GTiff") as dataset,
        ):
            dataset.read(range(bands.start + 1, bands.stop + 1), out=target, window=box)
            if self.masked:
                np.copyto(target, np.nan, where=dataset.read_masks(1, window=box) == 0)


class Pages:
    """A stack of pages of one band each, as microscopes and image libraries write a cube."""

    chunks: tuple[int, ...] | None

    def __init__(self, dataset: Any) -> None:
        # rasterio lists GTIFF_DIR:10:file before GTIFF_DIR:2:file.
        self.names = sorted(dataset.subdatasets, key=lambda name: int(name.split(":")[1]))
        self.dtype = np.dtype(dataset.dtypes[0])
        self.shape, self.chunks = (len(self.names), *dataset.shape), (1, *dataset.block_shapes[0])

    def read(self, window: Window, out: np.ndarray) -> None:
        box = tuple((part.start, part.stop) for part in window[1:])
        for name, layer in zip(self.names[window[0]], out, strict=True):
            with georeferencing.gdal_open(name, driver="GTiff") as page:
                page.read(1, out=layer, window=box)


def open_geotiff(location: Location, hints: Hints) -> Stored:
    with reading(location):
        _require_plain_mask(location)
        with _with_every_tag(location) as dataset:
            if dataset.dtypes[0].startswith("complex"):
                raise location.error("it must hold real numbers, not complex ones")
            _require_whole(location, dataset)
            if dataset.subdatasets:
                return _stack(location, dataset, hints)
            count = dataset.count - _ends_in_transparency(dataset)
            tiff, attrs = Tiff(location, dataset, count), georeferencing.of_dataset(dataset)
            source: Source = _as_raw(location, dataset, tiff) or tiff
            if dataset.compression:
                source = decoded_once(source, tiff.roles.index("band"))
            own, names = _own_fields(dataset, count), list(dataset.descriptions[:count])
        beside = _header_fields(location, count) or _enmap_fields(location, count)
    header = Header(location, beside | own)
    coords = header.band_coordinates(count, names if all(names) else None)
    return Stored(source, tiff.roles, header.calibration(count), coords, attrs or header.georeferencing())


@contextmanager
def _with_every_tag(location: Location) -> Iterator[Any]:
    """The open file. GDAL only logs it when a tag, such as the scales, lies past the end of the file."""
    logger, heard = logging.getLogger("rasterio"), BufferingHandler(1000)
    logger.addHandler(heard)
    try:
        with georeferencing.gdal_open(location.path, driver="GTiff") as dataset:
            messages = [record.getMessage() for record in heard.buffer]
            if any("IO error" in message and location.path.name in message for message in messages):
                raise location.error("the file is truncated: some of its tags are missing")
            yield dataset
    finally:
        logger.removeHandler(heard)


def _stack(location: Location, first: Any, hints: Hints) -> Stored:
    pages = Pages(first)
    for number, name in enumerate(pages.names, 1):
        with georeferencing.gdal_open(name, driver="GTiff") as page:
            if (page.shape, page.dtypes) != (first.shape, first.dtypes[:1]):
                raise location.error(
                    f"its pages must be single bands of one size and type, and page {number} is not; "
                    "extract the image with gdal_translate"
                )
            _require_whole(location, page)
    calibration = Header(location, _own_fields(first, 1)).calibration(1)
    if hints.bands_first is False:
        return Stored(pages, ("y", "x", "band"), calibration)
    note = f"The {len(pages.names)} pages are taken as bands; if they are rows, use --orientation bands-last."
    attrs = georeferencing.of_dataset(first) | {"notes": () if hints.orientation else (note,)}
    return Stored(decoded_once(pages, 0), ("band", "y", "x"), calibration, attrs=attrs)


def _ends_in_transparency(dataset: Any) -> bool:
    """GDAL marks the last of any four bands of bytes as alpha, near infrared too, so the values decide."""
    from rasterio.enums import ColorInterp

    if dataset.count == 1 or dataset.colorinterp[-1] is not ColorInterp.alpha:
        return False
    if dataset.dtypes != ("uint8",) * 4:
        return True
    middle = dataset.height // 2
    values = dataset.read(4, window=((middle, middle + 1), (0, dataset.width)))
    return bool(np.mean((values > 0) & (values < 255)) < 0.1)


def _as_raw(location: Location, dataset: Any, tiff: Tiff) -> RawFile | None:
    """Uncompressed strips that lie end to end are one raw array, which reads several times faster."""
    rows, columns = dataset.block_shapes[0]
    if set(dataset.tags(ns="IMAGE_STRUCTURE")) - {"INTERLEAVE"} or dataset.tags(1, ns="IMAGE_STRUCTURE"):
        return None
    if (
        tiff.masked
        or columns != dataset.width
        or math.prod(tiff.shape) != dataset.count * math.prod(dataset.shape)
    ):
        return None
    planes = dataset.count if tiff.roles[0] == "band" else 1
    pitch = dataset.count // planes * columns * tiff.dtype.itemsize
    start = int(dataset.get_tag_item("BLOCK_OFFSET_0_0", "TIFF", 1) or 0)
    for plane in range(planes):
        for strip, top in enumerate(range(0, dataset.height, rows)):
            offset = dataset.get_tag_item(f"BLOCK_OFFSET_0_{strip}", "TIFF", plane + 1)
            if offset != str(start + (plane * dataset.height + top) * pitch):
                return None
    with location.path.open("rb") as file:
        dtype = tiff.dtype.newbyteorder("<" if file.read(2) == b"II" else ">")
    return RawFile(location, start, tiff.shape, dtype)


def _require_plain_mask(location: Location) -> None:
    """GDAL opens a mask file in any format, and some of its formats refer to servers."""
    for path in siblings(location.path, [f"{location.path.name}.msk"]):
        with georeferencing.gdal_open(path, driver="GTiff"):
            pass


def _require_whole(location: Location, dataset: Any) -> None:
    """Checks where each band's first and last blocks lie. GDAL reads a block with no place as empty."""
    size = location.path.stat().st_size
    claimed = dataset.count * dataset.height * dataset.width * np.dtype(dataset.dtypes[0]).itemsize
    limits.require_credible(location, claimed, size)
    down, across = (
        math.ceil(side / block) for side, block in zip(dataset.shape, dataset.block_shapes[0], strict=True)
    )
    # GDAL shows one long compressed strip of bytes as many blocks, of which only the first has a place.
    split = dataset.compression and dataset.dtypes[0] == "uint8" and down == dataset.height > 2000
    # Writers may leave out blocks that hold no data.
    sparse = dataset.nodata is not None and (dataset.compression or across > 1)
    for band in dataset.indexes:
        for block in ("0_0", f"{across - 1}_{down - 1}"):
            place = [
                dataset.get_tag_item(f"BLOCK_{item}_{block}", "TIFF", band) for item in ("OFFSET", "SIZE")
            ]
            if all(place):
                limits.require_held(location, sum(map(int, place)), size)
            elif not (sparse or split):
                raise location.error("the file is truncated or its header is wrong: some blocks are missing")


def _own_fields(dataset: Any, count: int) -> dict[str, str]:
    """The file's tags as the fields of an ENVI header, which is where GDAL took most of them from."""

    def fields(tags: dict[str, str]) -> dict[str, str]:
        return {key.lower().replace("_", " "): value for key, value in tags.items()}

    shared = fields(dataset.tags() | dataset.tags(ns="ENVI"))
    bands = [fields(dataset.tags(band) | dataset.tags(band, ns="IMAGERY")) for band in range(1, count + 1)]
    lists = ("wavelength", "fwhm", "bbl")
    own = {key: shared[key] for key in lists if shared.get(key, "").count(",") == count - 1 and key in shared}
    own |= {key: shared[key] for key in ("reflectance scale factor", "wavelength units") if key in shared}
    suffix = "" if "wavelength" in bands[0] or "wavelength" in own else " um"
    for key, tag in zip(
        lists, ("central wavelength um" if suffix else "wavelength", f"fwhm{suffix}", "bbl"), strict=True
    ):
        if all(tag in band for band in bands):
            own[key] = ",".join(band[tag] for band in bands)
    if "wavelength" in own:
        own["wavelength units"] = suffix or bands[0].get("wavelength units", own.get("wavelength units", ""))
    if dataset.nodata is not None:
        own["data ignore value"] = repr(dataset.nodata)
    if set(dataset.scales) != {1} or any(dataset.offsets):
        own["data gain values"] = ",".join(map(repr, dataset.scales[:count]))
        own["data offset values"] = ",".join(map(repr, dataset.offsets[:count]))
    return own


def _header_fields(location: Location, count: int) -> dict[str, str]:
    """A header of the same name may belong to an ENVI copy, so it must say that it describes a TIFF."""
    found = header_of(location)
    if found is None:
        return {}
    header = read_header(found)
    ours = header.text("file type").lower() == "tiff" or found.path.stem == location.path.name
    return dict(header.fields) if ours and header.integer("bands") == count else {}


def _enmap_fields(location: Location, count: int) -> dict[str, str]:
    stem, found = _ENMAP_IMAGE.subn("METADATA", location.path.stem)
    for path in siblings(location.path, [f"{stem}.XML"]) if found else []:
        with reading(location.beside(path)):
            bands = ElementTree.parse(path).findall("specific/bandCharacterisation/bandID")
        if len(bands) == count:
            return {
                key: ",".join(band.findtext(tag, "") for band in bands) for key, tag in _ENMAP_FIELDS.items()
            }
    return {}
