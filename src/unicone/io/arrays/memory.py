"""Arrays and DataArrays in the form that files are opened in."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from unicone._core import checks
from unicone._core.errors import InputError
from unicone.io.arrays.axes import Hints, roles_of
from unicone.io.arrays.calibration import Calibration
from unicone.io.arrays.lazy import calibrated_data
from unicone.io.formats.named.data_array import from_data_array, main_array
from unicone.io.locations import Location


def from_memory(value: Any, hints: Hints) -> Any:
    name = hints.called
    if checks.is_sparse(value):
        return checks.matrix(name, value.T if hints.bands_first is False else value)
    if isinstance(value, xr.Dataset):
        value = main_array(name, value)
    if isinstance(value, xr.DataArray):
        _require_real(name, value)
        return from_data_array(name, value, hints)
    array = value if hasattr(value, "__dask_graph__") else checks.real_array(name, value)
    _require_real(name, array)
    array = array[:, None] if array.ndim == 1 else array
    roles = roles_of(name, array.shape, (), hints)
    return calibrated_data(Location(Path(), name), xr.Variable(roles, array), roles, Calibration(), {}, {})


def _require_real(name: str, array: Any) -> None:
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    if np.isnan(array.shape).any():
        raise InputError(f"{name} has chunks of unknown size; call its compute_chunk_sizes() first")
