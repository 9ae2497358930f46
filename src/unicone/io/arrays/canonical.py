"""The one form that data takes: a DataArray of (band, y, x) or (band, sample), with fixed names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from unicone.io.arrays.stored import dims_for

#: The dimension of each coordinate whose name is not a dimension's.
_DIMENSION = {"row": "y", "column": "x"}


def assemble(values: Any, coords: Mapping[str, Any], attrs: Mapping[str, Any]) -> xr.DataArray:
    """Coordinates that are None are left out. Those with no dimension of their own belong to the bands."""
    dims = dims_for(len(values.shape))
    given = {name: value for name, value in coords.items() if value is not None}
    if "y" in dims:
        rows, columns = map(np.arange, values.shape[1:])
        given = {"row": rows, "column": columns, **_centres(attrs.get("transform"), rows, columns), **given}
    variables = {
        name: value
        if isinstance(value, xr.Variable)
        else xr.Variable(name if name in dims else _DIMENSION.get(name, "band"), _vector(value))
        for name, value in given.items()
    }
    data = xr.DataArray(xr.Variable(dims, values), variables)
    data.attrs = {"notes": (), "rows_per_read": 1, **attrs}
    return data


def _vector(values: Any) -> Any:
    # One long label would widen every entry of a fixed-width array.
    return np.array(values, dtype=object) if isinstance(values, list) else values


def _centres(transform: Any, rows: np.ndarray, columns: np.ndarray) -> dict[str, np.ndarray]:
    """Map coordinates of the pixels' centres, unless the grid is rotated."""
    if transform is None or transform[1] or transform[3]:
        return {}
    width, _, left, _, height, top = transform
    return {"y": top + height * (rows + 0.5), "x": left + width * (columns + 0.5)}
