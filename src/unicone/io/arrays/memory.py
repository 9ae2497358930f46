"""Arrays and DataArrays in the form that files are opened in."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from unicone._core import checks
from unicone._core.errors import InputError
from unicone.io import georeferencing, labels, wavelengths
from unicone.io.arrays.axes import Hints, roles_of
from unicone.io.arrays.canonical import assemble
from unicone.io.arrays.stored import dims_for
from unicone.io.locations import listing

# What a DataArray that came from `open_data` keeps.
_OUR_ATTRIBUTES = (
    "notes",
    "pixel_order",
    "rows_per_read",
    "columns_per_read",
    "sensor_bands",
    "undecided",
    "band_axis",
    "sample_axis",
)


def from_memory(value: Any, hints: Hints) -> Any:
    name = hints.called
    if checks.is_sparse(value):
        return checks.matrix(name, value.T if hints.bands_first is False else value)
    if isinstance(value, xr.Dataset):
        arrays = [array for array in value.data_vars.values() if array.ndim > 1]
        if len(arrays) != 1:
            raise InputError(
                f"{name} is a Dataset; pass one of its variables: {listing(list(value.data_vars))}"
            )
        value = arrays[0]
    if isinstance(value, xr.DataArray):
        return _from_data_array(name, value, hints)
    array = value if hasattr(value, "__dask_graph__") else checks.real_array(name, value)
    _require_real(name, array)
    array = array[:, None] if array.ndim == 1 else array
    roles = roles_of(name, array.shape, (), hints)
    return assemble(array.transpose([roles.index(dim) for dim in dims_for(array.ndim)]), {}, {})


def _require_real(name: str, array: Any) -> None:
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    if np.isnan(array.shape).any():
        raise InputError(f"{name} has chunks of unknown size; call its compute_chunk_sizes() first")


def _from_data_array(name: str, array: xr.DataArray, hints: Hints) -> xr.DataArray:
    _require_real(name, array)
    if array.ndim == 1:
        array = array.expand_dims("sample" if array.dims != ("sample",) else "spectrum", axis=1)
    if array.ndim > 3 and sum(size > 1 for size in array.shape) == 3:
        array = array.squeeze()
    array = array.reset_index(
        [dim for dim in array.dims if isinstance(array.indexes.get(dim), pd.MultiIndex)]
    )
    axis = next(
        (
            coord
            for key, coord in array.coords.items()
            if coord.ndim == 1 and wavelengths.is_heading(str(key))
        ),
        None,
    )
    names = [str(dim) for dim in array.dims]
    roles = roles_of(
        name,
        array.shape,
        ["band" if axis is not None and (dim,) == axis.dims else dim for dim in names],
        hints,
    )
    own = {role: array.dims[roles.index(role)] for role in dims_for(array.ndim)}
    renamed = {dim: role for role, dim in own.items()}
    coords: dict[str, Any] = {
        renamed.get(key, str(key)): xr.Variable([renamed[dim] for dim in coord.dims], coord.data, coord.attrs)
        for key, coord in array.coords.items()
        if key in renamed or key not in (*own, "wavelength", "fwhm")
    }
    coords |= _spectral(array, own["band"], axis)
    attrs = {key: array.attrs[key] for key in _OUR_ATTRIBUTES if key in array.attrs}
    attrs |= {"dims": tuple(map(str, own.values())), "source_dims": tuple(names)}
    if "y" in own:
        attrs |= _georeferencing(array, own)
    # `_data` is the one way to hand on a lazy array of a file without loading it.
    return assemble(_masked(array).variable.transpose(*own.values())._data, coords, attrs)


def _spectral(array: xr.DataArray, dim: Any, axis: xr.DataArray | None) -> dict[str, Any]:
    widths = array.coords.get("fwhm")
    if axis is not None and axis.dims == (dim,) and axis.dtype.kind in "iuf":
        ours = axis.name == "wavelength" and "notes" in array.attrs
        return wavelengths.band_coordinates(
            axis, widths, str(axis.attrs.get("units", "nm" if ours else axis.name))
        )
    return wavelengths.from_labels(labels.labels_of(array, dim) or [], str(dim), widths)


def _masked(array: xr.DataArray) -> xr.DataArray:
    """Applies the no-data value, scaling and bad bands that a reader has left as attributes."""
    packed = array.dtype.kind in "iu" and ("scale_factor" in array.attrs or "add_offset" in array.attrs)
    gain, offset = array.attrs.get("scale_factor", 1), array.attrs.get("add_offset", 0)
    for key in ("_FillValue", "missing_value"):
        if not pd.isna(marks := np.ravel(array.attrs.get(key, []))).all():
            array = array.where(~array.isin(marks))
    if "good_wavelengths" in array.coords:
        array = array.where(array["good_wavelengths"] != 0)
    return array * np.float64(gain) + offset if packed and (gain != 1 or offset) else array


def _georeferencing(array: xr.DataArray, own: dict[str, Any]) -> dict[str, Any]:
    if "row" in array.coords and "column" in array.coords and "notes" in array.attrs:
        return {key: array.attrs[key] for key in georeferencing.ATTRIBUTES if key in array.attrs}
    mapping = array.coords.get(
        array.attrs.get("grid_mapping", array.encoding.get("grid_mapping", "spatial_ref"))
    )
    y, x = (array[own[role]].values if own[role] in array.coords else None for role in ("y", "x"))
    return georeferencing.of_grid(
        y, x, str(own["y"]), array.attrs | ({} if mapping is None else mapping.attrs)
    )
