"""Maps as GeoTIFF or ENVI, on the grid of the image that they came from."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from unicone._core import checks, files
from unicone._core.errors import InputError
from unicone._core.threads import blocks
from unicone.io import georeferencing
from unicone.io.formats.detection import TIFF_SUFFIXES
from unicone.io.formats.envi_header import DATA_TYPES, Header, format_header, read_header
from unicone.io.locations import Spec, by, describe, locate

_ENVI_SUFFIXES = (".img", ".dat", ".bsq")
_BLOCK_VALUES = 2**21
# GDAL otherwise holds written blocks until they fill 5% of the machine's memory.
_GDAL_CACHE_BYTES = 2**25


def write_maps(
    path: Spec, maps: Any, names: Sequence[str], *, like: Any = None, dtype: str = "float32"
) -> None:
    """Write named layers as an image, whole or not at all, a block of rows at a time.

    Parameters
    ----------
    path : str or path
        Ending in ``.tif`` for GeoTIFF, or ``.img`` for ENVI, which adds a ``.hdr``.
    maps : array of shape (layers, y, x)
        NaN marks no data.
    names : sequence of str
    like : xarray.DataArray, optional
        The image, or a window of it, whose georeferencing the maps take.
    dtype : {"float32", "float64"}
    """
    path, names = Path(path).absolute(), [str(name) for name in names]
    checks.one_of("the ending of a map's file", path.suffix.lower(), (*TIFF_SUFFIXES, *_ENVI_SUFFIXES))
    stored = np.dtype(checks.one_of("dtype", dtype, ("float32", "float64")))
    maps = maps if hasattr(maps, "shape") else checks.real_array("maps", maps)
    grid = maps.shape[1:] if like is None else like.shape[1:]
    if len(grid) != 2 or maps.shape != (len(names), *grid) or 0 in maps.shape:
        raise InputError(
            f"maps must be {len(names)} layers on the image's grid, but their shape is {by(maps.shape)}"
        )
    write = _write_geotiff if path.suffix.lower() in TIFF_SUFFIXES else _write_envi
    write(path, maps, names, stored, georeferencing.profile_like(like))


def _strips(maps: Any, dtype: np.dtype[Any]) -> Iterator[tuple[slice, np.ndarray]]:
    layers, height, width = maps.shape
    for rows in blocks(height, max(1, _BLOCK_VALUES // (layers * width))):
        values = np.asarray(maps[:, rows])
        with np.errstate(over="ignore"):
            strip = np.ascontiguousarray(values, dtype)
        if strip.dtype != values.dtype and (np.isinf(strip) & np.isfinite(values)).any():
            raise InputError("the maps have values beyond the range of float32; write them as float64")
        yield rows, strip


def _write_geotiff(
    path: Path, maps: Any, names: list[str], dtype: np.dtype[Any], profile: dict[str, Any]
) -> None:
    import rasterio

    count, height, width = maps.shape
    layout = {"count": count, "height": height, "width": width, "dtype": dtype, "interleave": "band"}
    options = {"driver": "GTiff", "nodata": np.nan, "photometric": "MINISBLACK", **layout, **profile}
    with (
        files.replacing(path) as scratch,
        rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES, GDAL_PAM_ENABLED=False),
    ):
        scratch.touch()
        try:
            with georeferencing.gdal_open(scratch, "w", **options) as dataset:
                dataset.descriptions = [" ".join(name.replace("\0", " ").split()) for name in names]
                for rows, strip in _strips(maps, dtype):
                    dataset.write(strip, window=((rows.start, rows.stop), (0, width)))
            _require_written(scratch, maps, dtype)
        except InputError:
            raise
        except Exception as error:
            raise OSError(f"the disk may be full ({describe(error)})") from error


def _require_written(path: Path, maps: Any, dtype: np.dtype[Any]) -> None:
    """GDAL writes its last blocks on closing, and rasterio does not report a failure then."""
    with georeferencing.gdal_open(path, driver="GTiff") as dataset:
        for rows, strip in _strips(maps, dtype):
            found = dataset.read(window=((rows.start, rows.stop), (0, dataset.width)))
            if not ((found == strip) | (np.isnan(found) & np.isnan(strip))).all():
                raise OSError("the file does not read back")


def _write_envi(
    path: Path, maps: Any, names: list[str], dtype: np.dtype[Any], profile: dict[str, Any]
) -> None:
    count, height, width = maps.shape
    fields = {
        "file type": "ENVI Standard",
        "samples": width,
        "lines": height,
        "bands": count,
        "header offset": 0,
        "data type": next(code for code, name in DATA_TYPES.items() if name == dtype.str[1:]),
        "interleave": "bsq",
        "byte order": 0,
        "data ignore value": "nan",
        "band names": names,
    }
    with files.replacing(path.with_suffix(".hdr")) as header, files.replacing(path) as scratch:
        header.write_text(format_header(fields, _map_header(profile) if profile else None), "utf-8")
        with scratch.open("wb") as file:
            for rows, strip in _strips(maps, dtype.newbyteorder("<")):
                for layer, values in enumerate(strip):
                    file.seek((layer * height + rows.start) * width * dtype.itemsize)
                    file.write(values.data)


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
