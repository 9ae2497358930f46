"""The input's labels, kept apart from its values and put back on the results."""

from typing import Any

import pandas as pd
import xarray as xr

from unicone._core.arrays import Floats
from unicone.io.frames import empty_frame, on_grid
from unicone.pipeline.tiles.scene import Scene

_KEPT = ("crs", "transform", "gcps", "rpcs", "band_axis", "sample_axis", "pixel_order", "transposed", "dims")


def container_of(X: Any) -> str:
    """The library that results should come back in: "xarray", "pandas" or "numpy"."""
    if isinstance(X, xr.DataArray):
        return "xarray"
    return "pandas" if isinstance(X, pd.DataFrame) else "numpy"


def frame_of(scene: Scene) -> xr.DataArray:
    """The scene's coordinates and attributes, on values that take no memory."""
    data = scene.labels.transpose("band", "y", "x") if scene.data.ndim == 3 else scene.labels
    used = {"band": scene.bands}
    coords = {name: c.variable.isel(used, missing_dims="ignore").compute() for name, c in data.coords.items()}
    attrs = {name: data.attrs[name] for name in _KEPT if name in data.attrs} | {"container": scene.container}
    return empty_frame(dict(data.sizes) | {"band": len(scene.bands)}, coords, attrs)


def per_pixel(frame: xr.DataArray, values: Any, names: tuple[str, ...], dim: str = "material") -> Any:
    """A vector over the pixels, or one for each of the names, with its labels."""
    layers = (dim,) if values.ndim == 2 else ()
    coords = {name: coord.variable for name, coord in frame.coords.items() if "band" not in coord.dims}
    placed = {name: frame.attrs[name] for name in ("crs", "transform") if name in frame.attrs}
    array = xr.DataArray(on_grid(frame, values), coords, (*layers, *frame.dims[1:]), attrs=placed)
    return _as_given(frame, array.assign_coords({dim: list(names)}) if layers else array)


def per_band(frame: xr.DataArray, W: Floats, materials: tuple[str, ...]) -> Any:
    coords = {name: coord.variable for name, coord in frame.coords.items() if coord.dims == ("band",)}
    return _as_given(frame, xr.DataArray(W, coords | {"material": list(materials)}, ("band", "material")))


def _as_given(frame: xr.DataArray, array: xr.DataArray) -> Any:
    if frame.attrs["container"] == "pandas":
        table = array.to_pandas()
        for axis, index in enumerate(table.axes):
            table = table.set_axis(pd.Index(index.tolist(), name=index.name), axis=axis)
        return table
    if frame.attrs["container"] != "xarray":
        return array
    own = dict(zip(frame.dims, frame.attrs["dims"], strict=True))
    # A dimension's own coordinate comes last, to displace one that was derived under the same name.
    kept = sorted(set(array.coords) - {"row", "column"}, key=lambda name: (name in own, str(name)))
    coords = {
        own.get(name, name): ([own.get(dim, dim) for dim in array[name].dims], array[name].values)
        for name in kept
    }
    return xr.DataArray(array.values, coords, [own.get(dim, dim) for dim in array.dims], attrs=array.attrs)
