"""Maps as GeoTIFF or ENVI, on the grid of the image that they came from."""

import dataclasses
import itertools
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree import ElementTree

import numpy as np

from unicone._core import checks, files, threads
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.io import georeferencing
from unicone.io.formats.detection import TIFF_SUFFIXES
from unicone.io.formats.rasters.envi_header import DATA_TYPES, Header, format_header, read_header, rpc_info
from unicone.io.formats.rasters.tiff_blocks import read_pages
from unicone.io.locations import Spec, by, describe, locate, reading

_ENVI_SUFFIXES = (".img", ".dat", ".bsq")
_PIECE_VALUES = 2**21
# A GeoTIFF is compressed in strips of this many values, one to a thread.
_STRIP_VALUES = 2**16
# GDAL otherwise holds written blocks until they fill 5% of the machine's memory.
_GDAL_CACHE_BYTES = 2**25
_NO_CLASS = "no class"

#: The first layer and the first row of some values, and the values, layers x rows x columns.
_Piece: TypeAlias = tuple[int, int, np.ndarray]


@record
class _MapLayout:
    """`legend` has the name and the colour of each value of a map of classes."""

    names: list[str]
    grid: tuple[int, ...]
    dtype: np.dtype[Any]
    legend: list[tuple[str, tuple[int, ...]]] = dataclasses.field(default_factory=list)

    @property
    def strip_rows(self) -> int:
        return min(self.grid[0], max(1, _STRIP_VALUES // self.grid[1]))


def write_maps(
    path: Spec, maps: Any, names: Sequence[str], *, like: Any = None, dtype: str = "float32"
) -> None:
    """Write named layers as an image, whole or not at all, a piece at a time.

    Parameters
    ----------
    path : str or path
        Ending in ``.tif`` for a compressed GeoTIFF, or ``.img`` for ENVI, which adds a ``.hdr``.
    maps : array of shape (layers, y, x), or an iterable of arrays of shape (y, x)
        NaN marks no data. An iterable is read once, and one layer is held at a time.
    names : sequence of str
    like : xarray.DataArray, optional
        The image, or a window of it, whose georeferencing the maps take.
    dtype : {"float32", "float64"}

    Examples
    --------
    >>> import numpy as np, tempfile
    >>> from unicone import io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     io.write_maps(f"{folder}/maps.tif", (np.full((4, 5), i) for i in (1, 2)), ["soil", "grass"])
    ...     io.read(f"{folder}/maps.tif").band.values.tolist()
    ['soil', 'grass']
    """
    stored = np.dtype(checks.one_of("dtype", dtype, ("float32", "float64")))
    if hasattr(maps, "shape"):
        shape, stacks = maps.shape[1:], iter([maps])
    else:
        stacks = (checks.real_array("maps", layer)[None] for layer in maps)
        first = next(stacks, np.empty(0))
        shape, stacks = first.shape[1:], itertools.chain([first], stacks)
    layout = _MapLayout(list(map(_one_line, names)), shape if like is None else like.shape[1:], stored)
    _write(path, stacks, layout, like)


def write_class_map(
    path: Spec, classes: Any, names: Sequence[str], *, like: Any = None, colours: Sequence[Any] | None = None
) -> None:
    """Write each pixel's class as an image with a legend.

    The file holds 1 for the first class, and 0 for none. A GeoTIFF's names are also in an ``.aux.xml``
    beside it, which is where GDAL and QGIS look for them.

    Parameters
    ----------
    path : str or path
        As for `write_maps`.
    classes : array of shape (y, x)
        Indices into `names`. A negative number or NaN marks a pixel with no class.
    names : sequence of str
    like : xarray.DataArray, optional
    colours : sequence, optional
        One for each name, in any form that Matplotlib takes.

    Examples
    --------
    >>> import tempfile
    >>> from unicone import io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     io.write_class_map(f"{folder}/cover.tif", [[0, 1, -1]], ["soil", "grass"])
    ...     io.read_mask(f"{folder}/cover.tif").tolist()
    [[1.0, 2.0, nan]]
    """
    from matplotlib import color_sequences
    from matplotlib.colors import to_rgb

    classes = checks.real_array("classes", classes)
    codes = np.where(classes >= 0, classes + 1.0, 0)
    if not 0 < len(names) < 2**16 or codes.max(initial=0) > len(names) or (codes % 1).any():
        raise InputError(f"`classes` must be indices into the {len(names)} names, of which 65,535 fit a map")
    if colours is not None and len(colours) != len(names):
        raise InputError(f"there are {len(names)} names and {len(colours)} colours")
    paired = color_sequences["tab20"]
    palette = itertools.cycle([*paired[::2], *paired[1::2]] if colours is None else colours)
    legend: list[tuple[str, tuple[int, ...]]] = [(_NO_CLASS, (0, 0, 0))]
    for name, colour in zip(names, palette, strict=False):
        legend.append((_one_line(name), tuple(round(255 * part) for part in to_rgb(colour))))
    grid = codes.shape if like is None else like.shape[1:]
    _write(path, [codes[None]], _MapLayout(["class"], grid, np.min_scalar_type(len(names)), legend), like)


def _one_line(name: Any) -> str:
    return " ".join("".join(letter if letter.isprintable() else " " for letter in str(name)).split())


def _write(spec: Spec, stacks: Iterable[Any], layout: _MapLayout, like: Any) -> None:
    path = Path(spec).absolute()
    checks.one_of("the ending of a map's file", path.suffix.lower(), (*TIFF_SUFFIXES, *_ENVI_SUFFIXES))
    if len(layout.grid) != 2 or 0 in (len(layout.names), *layout.grid):
        raise InputError(
            f"maps must be layers of rows and columns, not {len(layout.names)} of {by(layout.grid)}"
        )
    write = _write_geotiff if path.suffix.lower() in TIFF_SUFFIXES else _write_envi
    write(path, _pieces(stacks, layout), layout, georeferencing.profile_like(like))


def _pieces(stacks: Iterable[Any], layout: _MapLayout) -> Iterator[_Piece]:
    """Whole strips in the stored type. Each stack is an array, lazy or not, of some of the layers."""
    (height, width), done = layout.grid, 0
    wanted = f"maps must be {len(layout.names)} layers of {by(layout.grid)}"
    strips = max(1, _PIECE_VALUES // (layout.strip_rows * width))
    for stack in stacks:
        if stack.shape[1:] != layout.grid or done + stack.shape[0] > len(layout.names):
            raise InputError(f"{wanted}, but their shape is {by((done + stack.shape[0], *stack.shape[1:]))}")
        for layers in threads.blocks(stack.shape[0], strips):
            for rows in threads.blocks(height, layout.strip_rows * (strips // (layers.stop - layers.start))):
                values = np.asarray(stack[layers, rows])
                try:
                    with np.errstate(over="raise"):
                        piece = np.ascontiguousarray(values, layout.dtype)
                except FloatingPointError:
                    raise InputError("the maps pass the range of float32; pass `dtype='float64'`") from None
                yield done + layers.start, rows.start, piece
        done += stack.shape[0]
    if done < len(layout.names):
        raise InputError(f"{wanted}, but there are only {done}")


def _write_geotiff(path: Path, pieces: Iterator[_Piece], layout: _MapLayout, profile: dict[str, Any]) -> None:
    import rasterio
    from rasterio.errors import RasterioError

    height, width = layout.grid
    options = {
        "driver": "GTiff",
        "count": len(layout.names),
        "height": height,
        "width": width,
        "dtype": layout.dtype,
        "nodata": 0 if layout.legend else np.nan,
        "photometric": "PALETTE" if layout.legend else "MINISBLACK",
        "interleave": "band",
        "blockysize": layout.strip_rows,
        # Every reader of TIFF has Deflate. Its higher levels take twice as long, and gain little on floats.
        "compress": "deflate",
        "zlevel": 1,
        "num_threads": georeferencing.gdal_threads(),
        "bigtiff": "if_safer",
    }
    with (
        files.replacing(path) as scratch,
        rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES, GDAL_PAM_ENABLED=False),
    ):
        scratch.touch()
        try:
            with georeferencing.gdal_open(scratch, "w", **options, **profile) as dataset:
                dataset.descriptions = layout.names
                if layout.legend:
                    names, colours = zip(*layout.legend, strict=True)
                    dataset.write_colormap(1, dict(enumerate(colours)))
                    dataset.update_tags(1, **{f"CLASS_{code}": name for code, name in enumerate(names)})
                for layer, top, values in pieces:
                    bands = list(range(layer + 1, layer + 1 + len(values)))
                    dataset.write(values, bands, ((top, top + values.shape[1]), (0, width)))
        except RasterioError as error:
            raise OSError(f"the disk may be full ({describe(error)})") from error
        if not _is_whole(scratch):
            raise OSError("the disk may be full, since the file does not read back")
        if layout.legend:
            _write_category_names(path.with_name(f"{path.name}.aux.xml"), layout)


def _is_whole(path: Path) -> bool:
    """GDAL writes its last blocks on closing, and rasterio does not report a failure then."""
    try:
        with reading(location := locate(path)):
            return not read_pages(location)[0].is_sparse
    except InputError:
        return False


def _write_category_names(path: Path, layout: _MapLayout) -> None:
    root = ElementTree.Element("PAMDataset")
    names = ElementTree.SubElement(ElementTree.SubElement(root, "PAMRasterBand", band="1"), "CategoryNames")
    for name, _ in layout.legend:
        ElementTree.SubElement(names, "Category").text = name
    with files.replacing(path) as scratch:
        ElementTree.ElementTree(root).write(scratch, "utf-8")


def _write_envi(path: Path, pieces: Iterator[_Piece], layout: _MapLayout, profile: dict[str, Any]) -> None:
    (height, width), dtype = layout.grid, layout.dtype
    fields: dict[str, Any] = {
        "file type": "ENVI Classification" if layout.legend else "ENVI Standard",
        "samples": width,
        "lines": height,
        "bands": len(layout.names),
        "header offset": 0,
        "data type": next(code for code, name in DATA_TYPES.items() if name == dtype.str[1:]),
        "interleave": "bsq",
        "byte order": int(not np.little_endian),
        "data ignore value": 0 if layout.legend else "nan",
        "band names": layout.names,
    }
    if layout.legend:
        names, colours = zip(*layout.legend, strict=True)
        fields |= {"classes": len(names), "class names": names, "class lookup": np.ravel(colours).tolist()}
    if rpcs := profile.pop("rpcs", None):
        fields["rpc info"] = rpc_info(rpcs.to_dict())
    with files.replacing(path.with_suffix(".hdr")) as header, files.replacing(path) as scratch:
        header.write_text(format_header(fields, _map_header(profile) if profile else None), "utf-8")
        with scratch.open("wb") as file:
            for first, top, values in pieces:
                for layer, strip in enumerate(values, first):
                    file.seek((layer * height + top) * width * dtype.itemsize)
                    file.write(strip.data)


def _map_header(profile: dict[str, Any]) -> Header:
    """The header that GDAL gives one pixel with this georeferencing, if ENVI's fields can express it."""
    with tempfile.TemporaryDirectory() as folder:
        pixel = Path(folder, "map.img")
        with georeferencing.gdal_open(
            pixel, "w", driver="ENVI", count=1, height=1, width=1, dtype="uint8", **profile
        ):
            pass
        header = read_header(locate(pixel.with_suffix(".hdr")))
    found = header.georeferencing()
    if "gcps" in profile:
        fits = profile["crs"].is_geographic and "gcps" in found
    else:
        fits = np.allclose(
            found.get("transform", (1, 0, 0, 0, 1, 0)), tuple(profile["transform"])[:6], 1e-9, 1e-12
        )
    if not fits:
        raise InputError("an ENVI header cannot hold this image's georeferencing; write GeoTIFF instead")
    return header
