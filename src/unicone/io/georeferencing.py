"""Where an image lies. It travels as plain attributes: `crs` (WKT), `transform` or `gcps`, and `rpcs`.

`transform` is the affine map (a, b, c, d, e, f) from a pixel's corner (column, row) to
x = a column + b row + c and y = d column + e row + f. Each of `gcps` is (row, column, x, y).
`rpcs` has the fields of a rational polynomial camera, by rasterio's names. All count pixels as the file does.
"""

import os
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from unicone._core import threads
from unicone._core.errors import InputError

ATTRIBUTES = ("crs", "transform", "gcps", "rpcs")

_POINTS_A_SIDE = 11
# A projection that keeps areas to within this share, as UTM does, is taken at its word.
_NEARLY_EQUAL_AREA = 0.01
# Warning filters are global, so threads take turns to change them.
_filters = threading.RLock()
_FIRST_PROCESS = os.getpid()


@contextmanager
def gdal_open(path: Any, mode: str = "r", **options: Any) -> Iterator[Any]:
    """`rasterio.open`, without its warning that an image has no georeferencing."""
    import rasterio

    with _filters, warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        dataset = rasterio.open(path, mode, **options)
    with dataset:
        yield dataset


def gdal_threads() -> int:
    """How many threads GDAL may use. Its pool does not survive a fork."""
    return threads.count() if os.getpid() == _FIRST_PROCESS else 1


def of_dataset(dataset: Any) -> dict[str, Any]:
    points, points_crs = dataset.gcps
    found: dict[str, Any] = {"rpcs": dataset.rpcs.to_dict()} if dataset.rpcs else {}
    if not dataset.transform.is_identity:
        found["transform"] = tuple(dataset.transform)[:6]
    elif points:
        found["gcps"] = tuple((point.row, point.col, point.x, point.y) for point in points)
    crs = points_crs if "gcps" in found else dataset.crs
    return {**found, "crs": crs.to_wkt()} if crs else found


def of_centres(y: np.ndarray, x: np.ndarray) -> tuple[float, ...] | None:
    """The transform, if the coordinates of the pixels' centres are evenly spaced."""
    height, width = _step(y), _step(x)
    if not (height and width):
        return None
    return width, 0.0, float(x[0]) - width / 2, 0.0, height, float(y[0]) - height / 2


def from_cf(projection: str, parameters: Mapping[str, Any], unit: float) -> str | None:
    """GDAL's reading of a CF grid mapping, which it is shown as a small file. Lengths are `unit` metres."""
    from rasterio.errors import RasterioError
    from scipy.io import netcdf_file

    with tempfile.TemporaryDirectory() as folder:
        with netcdf_file(path := f"{folder}/grid.nc", "w") as file:
            for axis in "yx":
                file.createDimension(axis, 2)
                centres = file.createVariable(axis, "d", [axis])
                centres[:], centres.standard_name = (0, 1), f"projection_{axis}_coordinate"
            file.createVariable("image", "b", "yx").grid_mapping = "mapping"
            mapping = file.createVariable("mapping", "b", ["x"])
            mapping.grid_mapping_name = projection.encode()
            for key, value in parameters.items():
                if key == "sweep_angle_axis":
                    mapping.sweep_angle_axis = value
                elif "_" in key.strip("_") and np.asarray(value).dtype.kind in "iuf":
                    scale = unit if key.startswith("false_") else 1
                    setattr(mapping, key, np.ravel(value).astype(np.float64) * scale)
        with suppress(RasterioError), gdal_open(f'NETCDF:"{path}":image', driver="netCDF") as dataset:
            return dataset.crs.to_wkt() if dataset.crs else None
    return None


def per_metre(crs: str) -> float:
    """How many of a projected system's units make a metre. It is 0 for any other."""
    from rasterio.crs import CRS

    system = CRS.from_wkt(crs)
    return 1 / system.linear_units_factor[1] if system.is_projected else 0.0


def of_swath(latitude: np.ndarray, longitude: np.ndarray) -> dict[str, Any]:
    """Control points for an image in the sensor's own geometry, from the position of each pixel."""
    rows, columns = (
        np.unique(np.linspace(0, size - 1, _POINTS_A_SIDE).astype(int)) for size in latitude.shape
    )
    points = tuple(
        (row + 0.5, column + 0.5, float(longitude[row, column]), float(latitude[row, column]))
        for row in rows.tolist()
        for column in columns.tolist()
        if abs(latitude[row, column]) <= 90 and abs(longitude[row, column]) <= 360
    )
    return {"crs": geographic(), "gcps": points} if len(points) >= 3 else {}


def geographic() -> str | None:
    return wkt("EPSG:4326")


def pixel_areas(like: Any) -> np.ndarray | None:
    """The ground area of an image's pixels, in square metres.

    Parameters
    ----------
    like : xarray.DataArray
        An image from `read` or `open_data`, or a window of one.

    Returns
    -------
    ndarray of shape (y, x), or None
        None unless the image lies on a grid in a known coordinate system. The area is that of the grid's
        cells, unless the system distorts it by over 1%, as latitudes and Mercator do.

    Examples
    --------
    >>> import numpy as np, xarray as xr
    >>> from unicone import io
    >>> grid = {"y": [4e6, 4e6 - 30], "x": [5e5, 5e5 + 30]}
    >>> scene = xr.DataArray(np.ones((3, 2, 2)), grid, ("band", "y", "x"), attrs={"crs": "EPSG:32633"})
    >>> float(io.pixel_areas(io.as_data(scene)).sum())
    3600.0
    """
    profile = profile_like(like)
    if "transform" not in profile or not (profile["crs"].is_geographic or profile["crs"].is_projected):
        return None
    crs, grid, shape = profile["crs"], profile["transform"], like.shape[1:]
    ground = _ground_areas(crs, grid, shape)
    if crs.is_projected:
        nominal = abs(grid.determinant) * crs.linear_units_factor[1] ** 2
        if ground is None or np.abs(ground / nominal - 1).max() <= _NEARLY_EQUAL_AREA:
            ground = np.array(nominal)
    return None if ground is None else np.broadcast_to(ground, shape)


def _ground_areas(crs: Any, grid: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    """Of the middle pixel of each row, measured in an equal-area projection that is centred on the image."""
    from rasterio import Env, warp

    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])[:, :, None]
    column, row = shape[1] // 2 + corners[:, 0], np.arange(shape[0]) + corners[:, 1]
    x, y = grid.a * column + grid.b * row + grid.c, grid.d * column + grid.e * row + grid.f
    try:
        with Env():
            (longitude,), (latitude,) = warp.transform(crs, "EPSG:4326", [x.mean()], [y.mean()])
            flat = f"+proj=laea +datum=WGS84 +lon_0={longitude} +lat_0={latitude}"
            x, y = np.reshape(warp.transform(crs, flat, x.ravel(), y.ravel()), (2, 4, -1))
    # rasterio has no public class for GDAL's errors, such as a point off the Earth.
    except Exception:
        return None
    areas = np.abs((x[2] - x[0]) * (y[3] - y[1]) - (x[3] - x[1]) * (y[2] - y[0])) / 2
    return areas[:, None] if np.isfinite(areas).all() else None


def profile_like(like: Any) -> dict[str, Any]:
    """rasterio's arguments for an image on the grid of `like`, which may be a window of its file."""
    from rasterio.control import GroundControlPoint
    from rasterio.crs import CRS
    from rasterio.rpc import RPC
    from rasterio.transform import Affine

    attrs = getattr(like, "attrs", {})
    if attrs.keys().isdisjoint(ATTRIBUTES[1:]):
        return {}
    (height, top), (width, left) = _placement(like, "row"), _placement(like, "column")
    crs = CRS.from_user_input(attrs["crs"]) if attrs.get("crs") else CRS()
    profile: dict[str, Any] = {}
    if "transform" in attrs:
        a, b, c, d, e, f = attrs["transform"]
        x, y = c + a * left + b * top, f + d * left + e * top
        profile = {"crs": crs, "transform": Affine(a * width, b * height, x, d * width, e * height, y)}
    elif "gcps" in attrs:
        points = [
            GroundControlPoint((row - top) / height, (column - left) / width, x, y)
            for row, column, x, y in attrs["gcps"]
        ]
        profile = {"crs": crs, "gcps": points}
    if "rpcs" in attrs:
        camera = dict(attrs["rpcs"])
        # A camera counts from the centre of the first pixel, not from its corner.
        for axis, step, edge in (("line", height, top), ("samp", width, left)):
            camera[f"{axis}_off"] = (camera[f"{axis}_off"] + 0.5 - edge) / step - 0.5
            camera[f"{axis}_scale"] /= step
        profile["rpcs"] = RPC(**camera)
    return profile


def _placement(like: Any, name: str) -> tuple[float, float]:
    """The size of a pixel and the first one's edge, in the file's pixels. Centres stay where they are."""
    positions = like[name].values if name in like.coords else np.zeros(1)
    step = _step(positions) if positions.size > 1 else 1.0
    if not step:
        raise InputError(f"maps with georeferencing need evenly spaced {name}s")
    return step, float(positions[0]) + (1 - step) / 2


def _step(centres: Any) -> float | None:
    if centres is None or centres.dtype.kind not in "iuf" or centres.size < 2:
        return None
    even, step = np.linspace(float(centres[0]), float(centres[-1]), centres.size, retstep=True)
    # Single precision leaves longitudes uneven.
    return float(step) if np.abs(centres - even).max() <= 0.1 * abs(step) else None


def wkt(crs: str) -> str | None:
    """GDAL would fetch a system that is given as a URL, so only WKT, PROJ text and EPSG codes pass."""
    from rasterio import Env
    from rasterio.crs import CRS

    try:
        with Env():
            if crs.upper().startswith("EPSG:"):
                return CRS.from_epsg(int(crs[5:])).to_wkt()
            return (CRS.from_proj4(crs) if crs.startswith("+") else CRS.from_wkt(crs)).to_wkt()
    except ValueError:
        return None
