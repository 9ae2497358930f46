"""GeoTIFF and JPEG 2000, with band information from their own tags, an ENVI header or EnMAP's metadata."""

import copy
import math
from typing import Any

import numpy as np

from unicone._core import threads
from unicone.io import georeferencing, limits
from unicone.io.arrays.axes import Hints
from unicone.io.arrays.sources import Joined, RawFile, Source, Window
from unicone.io.arrays.stored import IMAGE, Stored
from unicone.io.arrays.unpacked import decoded_once
from unicone.io.formats.detection import JPEG_2000_SUFFIXES, header_of
from unicone.io.formats.rasters import enmap, tiff_stacks
from unicone.io.formats.rasters.envi_header import Header, field_name, read_header
from unicone.io.formats.rasters.tiff_blocks import LargeTiles, TiffPage, read_pages
from unicone.io.locations import Location, reading, siblings

# A fourth band is alpha if this share of what it does not hide is fully opaque. The rest is a soft edge.
_MOSTLY_OPAQUE = 0.9
_ALPHA_SAMPLE = 2**22
# What a block that a sparse file leaves out counts for, against the limit on compression.
_ABSENT_BLOCK_BYTES = 2**10


class GdalImage:
    """Each read opens the file anew: GDAL's handles are not for sharing, and closing one frees its cache.

    `alpha` is the number of the band that only masks the others, or 0.
    """

    chunks: tuple[int, ...] | None

    def __init__(self, name: Any, dataset: Any, alpha: int = 0) -> None:
        from rasterio.enums import Interleaving, MaskFlags

        self.name, self.driver, self.alpha = name, dataset.driver, alpha
        self.bands = [band for band in dataset.indexes if band != alpha]
        self.has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        together = dataset.interleaving is Interleaving.pixel and dataset.count > 1
        self.roles = ("y", "x", "band") if together else IMAGE
        self.dtype = np.result_type(dataset.dtypes[0], *[np.float32] * bool(self.has_mask or alpha))
        sizes = {"band": len(self.bands), "y": dataset.height, "x": dataset.width}
        rows, columns = dataset.block_shapes[0]
        block = {"band": len(self.bands) if together else 1, "y": rows, "x": columns}
        self.shape, self.chunks = (tuple(of[role] for role in self.roles) for of in (sizes, block))

    def renamed(self, name: str) -> "GdalImage":
        """Another image of the same layout."""
        other = copy.copy(self)
        other.name = name
        return other

    def read(self, window: Window, out: np.ndarray) -> None:
        import rasterio

        bands, rows, columns = (window[self.roles.index(dim)] for dim in IMAGE)
        box = (rows.start, rows.stop), (columns.start, columns.stop)
        target = np.moveaxis(out, self.roles.index("band"), 0)
        with (
            rasterio.Env(GTIFF_DIRECT_IO=True, GDAL_NUM_THREADS=georeferencing.gdal_threads()),
            georeferencing.gdal_open(self.name, driver=self.driver) as dataset,
        ):
            dataset.read(self.bands[bands], out=target, window=box)
            if self.has_mask:
                np.copyto(target, np.nan, where=dataset.read_masks(1, window=box) == 0)
            if self.alpha:
                np.copyto(target, np.nan, where=~(dataset.read(self.alpha, window=box) > 0))


def open_geotiff(location: Location, hints: Hints) -> Stored:
    is_tiff = location.suffix not in JPEG_2000_SUFFIXES
    with reading(location):
        _require_plain_mask(location)
        pages = read_pages(location) if is_tiff else []
        with georeferencing.gdal_open(location.path, driver="GTiff" if is_tiff else "JP2OpenJPEG") as dataset:
            if dataset.dtypes[0].startswith("complex"):
                raise location.error("it must hold real numbers, not complex ones")
            _require_credible(location, dataset, pages)
            axes = tiff_stacks.stated_axes(dataset.tags().get("TIFFTAG_IMAGEDESCRIPTION", ""))
            if len(pages) > 1 or (pages and axes and dataset.count == 1):
                return _stack(location, dataset, pages, axes, hints)
            alpha, notes = _alpha_band(dataset)
            image = GdalImage(location.path, dataset, alpha)
            source = _without_gdal(location, pages[0], image) if pages else image
            if dataset.compression or not is_tiff:
                source = decoded_once(source, image.roles.index("band"))
            own, place = _own_fields(dataset, image.bands), georeferencing.of_dataset(dataset)
            names = [dataset.descriptions[band - 1] for band in image.bands]
        count = len(names)
        fields, more = enmap.with_metadata(location, _header_fields(location, count) | own, count)
    header = Header(location, fields)
    coords = header.band_coordinates(count, names if all(names) else None)
    attrs = {**(place or header.georeferencing()), "notes": notes + more}
    return Stored(source, image.roles, header.calibration(count), coords, attrs)


def _without_gdal(location: Location, page: TiffPage, image: GdalImage) -> Source:
    """A quicker source of the same values, if there is one."""
    if not (image.has_mask or image.alpha) and image.roles != IMAGE and page.has_large_tiles(image.dtype):
        return LargeTiles(location, page, image.dtype)
    return _raw(location, page, image) or image


def _raw(location: Location, page: TiffPage, image: GdalImage, skipped: int = 0) -> RawFile | None:
    """Plain strips that lie end to end are one raw array, which reads several times faster."""
    start = None if image.has_mask or image.alpha else page.raw_start(image.dtype)
    if start is None:
        return None
    start += skipped * math.prod(image.shape) * image.dtype.itemsize
    return RawFile(location, start, image.shape, image.dtype.newbyteorder(page.order))


def _stack(
    location: Location, first: Any, pages: list[TiffPage], axes: list[tuple[str, int]], hints: Hints
) -> Stored:
    """Pages of one band each, as microscopes and image libraries write a cube."""
    image, layers = GdalImage(location.path, first), list[Source]()
    for number, page in enumerate(pages, 1):
        if first.count > 1 or page.layout != pages[0].layout:
            raise location.error(
                f"its pages must be single bands of one size and type, and page {number} is not; "
                "extract the image with gdal_translate"
            )
        layers.append(
            _raw(location, page, image) or image.renamed(f"GTIFF_DIR:off:{page.start}:{image.name}")
        )
    if len(pages) == 1:
        # Past 4 GB, ImageJ describes the first page alone, and the others follow it.
        for skipped in range(1, math.prod(size for _, size in axes)):
            if (layer := _raw(location, pages[0], image, skipped)) is None:
                raise location.error("it states several pages, but has one")
            layers.append(layer)
    table, notes = tiff_stacks.arrange(location, axes, len(layers))
    source = Joined([Joined([layers[page] for page in planes], 1) for planes in table], 0)
    calibration = Header(location, _own_fields(first, [1])).calibration(1)
    if table.shape[1] > 1:
        return Stored(decoded_once(source, 0), IMAGE, calibration, attrs={"notes": notes})
    if hints.bands_first is False:
        return Stored(source, ("y", "x", "band"), calibration)
    attrs = georeferencing.of_dataset(first) | {"notes": () if hints.orientation else notes}
    return Stored(decoded_once(source, 0), IMAGE, calibration, attrs=attrs)


def _alpha_band(dataset: Any) -> tuple[int, tuple[str, ...]]:
    """GDAL marks the last of any four bands of bytes as alpha, near infrared too, so its values decide."""
    from rasterio.enums import ColorInterp

    if dataset.count == 1 or ColorInterp.alpha not in dataset.colorinterp:
        return 0, ()
    band = dataset.colorinterp.index(ColorInterp.alpha) + 1
    if band == dataset.count == 4:
        strips = threads.blocks(dataset.height, dataset.block_shapes[0][0])
        stride = math.ceil(math.prod(dataset.shape) / _ALPHA_SAMPLE)
        boxes = [
            ((rows.start, rows.stop), (0, dataset.width))
            for rows in strips[len(strips) // 2 % stride :: stride]
        ]
        values = np.concatenate([dataset.read(band, window=box) for box in boxes])
        shown = values[values > 0]
        if not shown.size or np.mean(shown == shown.max()) < _MOSTLY_OPAQUE:
            return 0, ("Band 4 is marked as alpha, but its values are not those of a mask, so it is data.",)
    return band, (f"Band {band} is alpha: it is left out, and so are the pixels that it makes transparent.",)


def _require_credible(location: Location, dataset: Any, pages: list[TiffPage]) -> None:
    claimed = dataset.count * math.prod(dataset.shape) * np.dtype(dataset.dtypes[0]).itemsize
    absent = sum(int(np.sum(page.sizes == 0)) for page in pages)
    stored = location.path.stat().st_size + absent * _ABSENT_BLOCK_BYTES
    limits.require_credible(location, claimed * max(1, len(pages)), stored)


def _require_plain_mask(location: Location) -> None:
    """GDAL opens a mask file in any format, and some of its formats refer to servers."""
    for path in siblings(location.path, [f"{location.path.name}.msk"]):
        with georeferencing.gdal_open(path, driver="GTiff"):
            pass


def _own_fields(dataset: Any, numbers: list[int]) -> dict[str, str]:
    """The tags of these bands as the fields of an ENVI header, which is where GDAL took most of them from."""

    def fields(tags: dict[str, str]) -> dict[str, str]:
        return {field_name(key): value for key, value in tags.items()}

    shared = fields(dataset.tags() | dataset.tags(ns="ENVI"))
    bands = [fields(dataset.tags(band) | dataset.tags(band, ns="IMAGERY")) for band in numbers]
    lists = ("wavelength", "fwhm", "bbl", "good wavelengths", "central wavelength um", "fwhm um")
    own = {key: shared[key] for key in lists if key in shared and shared[key].count(",") == len(bands) - 1}
    own |= {key: ",".join(band[key] for band in bands) for key in lists if all(key in band for band in bands)}
    own |= {key: shared[key] for key in ("reflectance scale factor", "wavelength units") if key in shared}
    if "wavelength" in own:
        own["wavelength units"] = bands[0].get("wavelength units", own.get("wavelength units", ""))
    elif "central wavelength um" in own:
        own |= {"wavelength": own["central wavelength um"], "fwhm": "", "wavelength units": "um"}
    if dataset.nodata is not None:
        own["data ignore value"] = repr(dataset.nodata)
    if set(dataset.scales) != {1} or any(dataset.offsets):
        for key, terms in (("data gain values", dataset.scales), ("data offset values", dataset.offsets)):
            own[key] = ",".join(repr(terms[band - 1]) for band in numbers)
    return own


def _header_fields(location: Location, count: int) -> dict[str, str]:
    """A header of the same name may belong to an ENVI copy, so it must say that it describes a TIFF."""
    found = header_of(location)
    if found is None:
        return {}
    header = read_header(found)
    ours = header.text("file type").lower() == "tiff" or found.path.stem == location.path.name
    return dict(header.fields) if ours and header.integer("bands") == count else {}
