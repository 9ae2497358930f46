"""Uncertainties in the data's own form: an entry for each of its entries, or for each band."""

import os
from typing import Any

import numpy as np
import xarray as xr

from unicone._core import checks
from unicone._core.arrays import Ints
from unicone._core.errors import InputError
from unicone.io import labels
from unicone.io.arrays.axes import Hints
from unicone.io.data import from_anywhere
from unicone.io.formats.detection import Family, family_of
from unicone.io.frames import labelled
from unicone.io.locations import by, listing, locate
from unicone.io.tables.table import TableOptions

_OWNERS = ("`noise`", "the data")
_NOUNS = {"band": "bands", "sample": "samples", "y": "rows", "x": "columns"}


def align_noise(noise: Any, data: Any, *, orientation: str | None = None) -> xr.DataArray:
    """Give uncertainties the order of the data's bands and samples, by label where both have labels.

    Parameters
    ----------
    noise : path, array, Series, DataFrame or DataArray
        Shaped like the data, or with one value for each band. The values are not checked, and those of
        a cube are not read.
    data : xarray.DataArray or sparse array
        From `open_data` or `as_data`.
    orientation : str, optional
        As it was given for the data.

    Returns
    -------
    xarray.DataArray
        With the data's dims, or with ``band`` alone. ``attrs["notes"]`` says what was assumed.

    Examples
    --------
    >>> import pandas as pd
    >>> from unicone import io
    >>> data = io.as_data(pd.DataFrame([[4, 5], [6, 7]], index=["Fe", "Zn"]))
    >>> io.align_noise(pd.Series({"Zn": 0.2, "Fe": 0.1}), data).values
    array([0.1, 0.2])
    """
    frame = labelled(data)
    found = _facing(noise, frame, orientation)
    if found.ndim == 2 and found.shape[1] == 1 and frame.shape[1:] != (1,):
        found = found[:, 0]
    if found.ndim not in (1, frame.ndim):
        raise _misshapen(found, frame)
    notes, orders = list(found.attrs["notes"]), {}
    for dim in map(str, found.dims):
        order = _order(found, frame, dim)
        if order is None and found.sizes[dim] != frame.sizes[dim]:
            raise _misshapen(found, frame)
        if order is None and dim in ("band", "sample") and (_named(found, dim) or _named(frame, dim)):
            notes.append(
                f"The uncertainties share no labels with the data's {dim}s, and are matched in order."
            )
        if order is not None and not np.array_equal(order, np.arange(found.sizes[dim])):
            orders[dim] = order
    coords = {name: c.variable for name, c in frame.coords.items() if set(c.dims) <= set(found.dims)}
    aligned = xr.DataArray(found.variable.isel(orders), coords)
    aligned.attrs = {**found.attrs, "notes": tuple(notes)}
    return aligned


def _facing(noise: Any, frame: xr.DataArray, orientation: str | None) -> xr.DataArray:
    """Turned as the data was, unless its labels or its shape say otherwise."""

    def read(turn: str | None) -> xr.DataArray:
        found = from_anywhere(noise, Hints(turn, name="`noise`"), TableOptions())
        if checks.is_sparse(found):
            raise InputError("`noise` must have a value for every entry, so it cannot be sparse")
        return found

    is_path = isinstance(noise, str | os.PathLike)
    if frame.ndim == 3 and (family_of(locate(noise)) is not Family.TABLE if is_path else np.ndim(noise) > 2):
        found = read(orientation if np.ndim(noise) > 2 or is_path else None)
        if found.ndim == 3:
            return found
    turned = frame.attrs.get("transposed", orientation == "rows")
    found = read("rows" if turned else "columns")
    bands = labels.labels_of(frame, "band") or labels.labels_of(frame, "wavelength")
    clues = (
        [labels.share_most(labels.labels_of(found, dim), bands) for dim in ("band", "sample")],
        [found.shape[::step] in (frame.shape, (len(frame), 1)) for step in (1, -1)],
        [size > 1 for size in found.shape],
    )
    as_it_is = next((first for first, second, *_ in clues if first != second), True)
    return found if as_it_is or found.ndim == 3 else read("columns" if turned else "rows")


def _named(array: xr.DataArray, dim: str) -> bool:
    return dim in array.coords or (dim == "band" and "wavelength" in array.coords)


def _order(found: xr.DataArray, frame: xr.DataArray, dim: str) -> Ints | None:
    name = (
        "wavelength"
        if dim == "band" and "wavelength" in found.coords and "wavelength" in frame.coords
        else dim
    )
    if name not in found.coords or name not in frame.coords:
        sides = [labels.labels_of(array, dim) for array in (found, frame)]
        if _named(found, dim) and _named(frame, dim) and not all(map(labels.say_nothing, sides)):
            raise InputError(
                "only one of `noise` and the data has wavelengths, so their bands cannot be joined"
            )
        return None
    known, wanted = found[name].values, frame[name].values
    order: Ints | None
    if known.dtype.kind == wanted.dtype.kind == "f" and not np.array_equal(known, wanted):
        # Two files round one axis differently.
        rising = np.argsort(known)
        order = rising[np.searchsorted((known[rising][1:] + known[rising][:-1]) / 2, wanted)]
        reach = 0.02 * np.median(np.diff(known[rising])) if len(known) > 1 else 0
        order[np.abs(known[order] - wanted) > reach] = -1
    else:
        order = labels.matched(_spelt(known), _spelt(wanted), _OWNERS, _NOUNS[dim])
    if order is not None and (order < 0).any():
        lacking = listing(wanted[order < 0], 3)
        raise InputError(f"`noise` lacks {(order < 0).sum():,} of the data's {_NOUNS[dim]}: {lacking}")
    return order


def _spelt(values: np.ndarray) -> list[str]:
    """Dates as a file would have them."""
    if values.dtype.kind == "M":
        import pandas as pd

        return pd.DatetimeIndex(values).astype(str).tolist()
    return list(map(str, values.tolist()))


def _misshapen(found: xr.DataArray, frame: xr.DataArray) -> InputError:
    return InputError(
        f"`noise` must be shaped like the data ({by(frame.shape)}, bands first) or have one value for each "
        f"band, but it is {by(found.shape)}"
    )
