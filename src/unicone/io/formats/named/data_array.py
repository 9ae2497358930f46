"""A DataArray or a Dataset in memory, read by the conventions that it would be read by in a file."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from unicone._core.errors import InputError
from unicone.io import georeferencing
from unicone.io.arrays.axes import Hints, roles_of
from unicone.io.arrays.calibration import from_attributes, valid_range
from unicone.io.arrays.lazy import calibrated_data
from unicone.io.arrays.notes import FILL_SEEN
from unicone.io.arrays.stored import dims_for
from unicone.io.formats.named.conventions import band_clues, band_coordinates
from unicone.io.formats.named.placement import placement
from unicone.io.formats.named.variables import Catalogue, Variable
from unicone.io.locations import Location, listing

# What a DataArray that came from `open_data` keeps.
_OUR_ATTRIBUTES = {"pixel_order", "rows_per_read", "columns_per_read", "sensor_bands", "undecided"}
_OUR_ATTRIBUTES |= {"band_axis", "sample_axis"}
_RANGE_ATTRIBUTES = ("valid_range", "valid_min", "valid_max")


def main_array(name: str, dataset: xr.Dataset) -> xr.DataArray:
    """The one plausible variable, with those that could describe it as its coordinates."""
    variables = [_variable(key, array.variable) for key, array in dataset.data_vars.items()]
    wide = [variable for variable in variables if len(variable.shape) > 1]
    found = Catalogue(Location(Path(), name), wide).plausible()
    if len(found) != 1:
        raise InputError(
            f"{name} is a Dataset; pass one of its variables: {listing(list(dataset.data_vars))}"
        )
    main = next(key for key in dataset.data_vars if str(key) == found[0].name)
    small = [key for key, array in dataset.data_vars.items() if array.ndim < 2 or key in ("lat", "lon")]
    array = dataset.set_coords(small)[main]
    return array.assign_attrs(dataset.attrs | array.attrs)


def from_data_array(name: str, array: xr.DataArray, hints: Hints) -> xr.DataArray:
    if array.ndim == 1:
        array = array.expand_dims("sample" if array.dims != ("sample",) else "spectrum", axis=1)
    if array.ndim > 3 and sum(size > 1 for size in array.shape) == 3:
        array = array.squeeze()
    seen, attrs = array.encoding.get(FILL_SEEN), _attributes(array)
    array = array.reset_index([dim for dim in array.dims if hasattr(array.indexes.get(dim), "levels")])
    location, is_ours = Location(Path(), name), "notes" in attrs
    variable = dataclasses.replace(_variable("", array.variable), attrs=attrs)
    catalogue = Catalogue(location, [_variable(key, coord.variable) for key, coord in array.coords.items()])
    named, counts = band_clues(catalogue, variable, array.shape, variable.dims)
    roles = roles_of(name, array.shape, named, hints, counts)
    sizes, dims = dict(zip(roles, array.shape, strict=True)), dict(zip(roles, variable.dims, strict=True))
    renamed = dict(zip(array.dims, roles, strict=True))
    coords: dict[str, Any] = {
        renamed.get(key, str(key)): xr.Variable([renamed[dim] for dim in coord.dims], coord.data, coord.attrs)
        for key, coord in array.coords.items()
        if key in renamed or key not in (*roles, "wavelength", "fwhm")
    }
    described = band_coordinates(catalogue, variable, sizes["band"], dims["band"])
    coords |= {key: value for key, value in described.items() if key != "band"}
    kept = {key: value for key, value in attrs.items() if key in _OUR_ATTRIBUTES}
    kept |= {"dims": tuple(dims[role] for role in dims_for(array.ndim)), "source_dims": variable.dims}
    # The bad bands of data from `open_data` are NaN already.
    good = None if is_ours and "good" in array.coords else described.get("good")
    calibration = from_attributes(location, attrs, array.dtype, sizes["band"], good)
    notes = list(attrs["notes"]) if isinstance(attrs.get("notes"), tuple | list) else []
    if array.dtype.kind == "f" and calibration.scales:
        notes.append(f"{name} is scaled as its attributes say; remove them if that was done already.")
    if is_ours and "row" in array.coords and "column" in array.coords:
        kept |= {key: attrs[key] for key in georeferencing.ATTRIBUTES if key in attrs}
    elif "y" in roles:
        place, doubts = placement(catalogue, variable, sizes, dims)
        kept, notes = kept | place, [*notes, *doubts]
    kept["notes"] = tuple(notes)
    return calibrated_data(location, array.variable, roles, calibration, coords, kept, seen)


def _variable(name: Any, held: xr.Variable) -> Variable:
    dims = tuple(map(str, held.dims))
    dtype = held.dtype if isinstance(held.dtype, np.dtype) else np.dtype(object)
    return Variable(str(name), held.shape, dtype, held.to_numpy, dims=dims, attrs=held.attrs)


def _attributes(array: xr.DataArray) -> dict[str, Any]:
    """As a file would have them. xarray moves some to `encoding`, and leaves a valid range packed."""
    encoding = array.encoding
    attrs = {key: value for key, value in array.attrs.items() if key not in _RANGE_ATTRIBUTES}
    if "grid_mapping" in encoding:
        attrs.setdefault("grid_mapping", encoding["grid_mapping"])
    if "notes" in attrs and "wavelength" in array.coords and "units" not in array["wavelength"].attrs:
        attrs["wavelength_units"] = "nm"
    # Arithmetic keeps attributes and drops the encoding, and the range would then be in other units.
    if "dtype" in encoding or array.dtype.kind != "f":
        ranges = {key: array.attrs[key] for key in _RANGE_ATTRIBUTES if key in array.attrs}
        stored = np.dtype(encoding.get("dtype", array.dtype))
        gain, offset = encoding.get("scale_factor", 1), encoding.get("add_offset", 0)
        if (gain, offset) == (1, 0):
            attrs |= ranges
        elif ends := valid_range({**encoding, **ranges}, stored):
            attrs["valid_range"] = np.sort(
                np.add(ends, [-0.5, 0.5] if stored.kind != "f" else 0) * gain + offset
            )
    return attrs
