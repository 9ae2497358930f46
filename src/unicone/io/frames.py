"""A frame is the data's coordinates and attributes without its values: what results are laid out by."""

from typing import Any

import numpy as np
import xarray as xr


def empty_frame(sizes: dict[Any, int], coords: dict[Any, Any], attrs: dict[str, Any]) -> xr.DataArray:
    values = np.broadcast_to(np.float32(np.nan), tuple(sizes.values()))
    return xr.DataArray(values, coords, tuple(sizes), attrs=attrs)


def on_grid(frame: xr.DataArray, values: Any) -> Any:
    """A view of per-pixel values, the last axis, as (y, x) for an image."""
    grid = frame.shape[1:]
    if frame.attrs.get("pixel_order") == "F" and len(grid) == 2:
        return values.reshape(*values.shape[:-1], *grid[::-1]).swapaxes(-1, -2)
    return values.reshape(*values.shape[:-1], *grid)


def sample_names(frame: xr.DataArray) -> list[str]:
    if "sample" in frame.coords:
        return [str(name) for name in frame["sample"].values]
    return [f"sample {number}" for number in range(1, frame.shape[1] + 1)]


def labelled(data: Any) -> xr.DataArray:
    """The labels and notes of what `as_data` returns: dense data itself, or a sparse matrix's frame.

    Examples
    --------
    >>> import scipy.sparse
    >>> from unicone import io
    >>> io.labelled(io.as_data(scipy.sparse.eye_array(2, 3))).dims
    ('band', 'sample')
    """
    if isinstance(data, xr.DataArray):
        return data
    if (frame := getattr(data, "frame", None)) is not None:
        return frame
    return empty_frame(dict(zip(("band", "sample"), data.shape, strict=True)), {}, {"notes": ()})
