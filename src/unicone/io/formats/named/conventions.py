"""What the other variables and attributes of a file say about its main array.

This covers the CF conventions, EMIT's layout, and the habits of the MATLAB files that unmixing papers share.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from unicone._core import checks
from unicone.io import wavelengths
from unicone.io.arrays.axes import Hints, convention_notes, roles_of
from unicone.io.arrays.calibration import from_attributes
from unicone.io.arrays.sources import InMemory, Source, Squeezed
from unicone.io.arrays.stored import Stored
from unicone.io.arrays.unpacked import decoded_once
from unicone.io.formats.named.placement import placement
from unicone.io.formats.named.variables import NAMES, Catalogue, Variable, text_of

_WAVELENGTHS = re.compile(
    "(?:sensor)?(?:band)?(?:center|centre|central|radiation)*"
    "(?:wavelengths?|wavelen|wl|wvl|wav|lambda|bandcent(?:er|re)s)(?:nm|um|3d)?"
)


def interpret(catalogue: Catalogue, variable: Variable, hints: Hints) -> Stored:
    catalogue = catalogue.near(variable)
    source, backwards, dims = _source(catalogue, variable)
    shape = source.shape[::-1] if backwards else source.shape
    name = f"{catalogue.location.shown}: {variable.name}"
    grid = None if hints.is_library or len(shape) != 2 else _pixel_grid(catalogue, shape, hints)
    named, counts = band_clues(catalogue, variable, shape, dims)
    roles = roles_of(name, shape, named, hints, counts or ([shape[1 - grid[0]]] if grid else []))
    sizes, names = dict(zip(roles, shape, strict=True)), dict(zip(roles, dims, strict=False))
    attrs: dict[str, Any] = {"notes": variable.notes}
    attrs["notes"] += () if grid else convention_notes(shape, named, hints, counts)
    coords = band_coordinates(catalogue, variable, sizes["band"], names.get("band", ""))
    calibration = from_attributes(
        catalogue.location, variable.all_attrs, variable.dtype, sizes["band"], coords.get("good")
    )
    if "sensor_band" in coords and (total := catalogue.numbers("nbands?", 1)) is not None:
        attrs["sensor_bands"] = int(total[0])
    if "y" in roles:
        place, doubts = placement(catalogue, variable, sizes, names)
        attrs |= {**place, "notes": attrs["notes"] + doubts}
    elif grid and roles[grid[0]] == "sample":
        values = catalogue.load(variable)
        pixels = values if grid[0] == 0 else values.T
        image = InMemory(pixels.reshape(grid[2], grid[1], -1))
        return Stored(image, ("x", "y", "band"), calibration, coords, {**attrs, "pixel_order": "F"})
    else:
        coords["sample"] = _labels(catalogue, sizes["sample"], names.get("sample", ""), listed=True)
    roles = roles[::-1] if backwards else roles
    return Stored(decoded_once(source, roles.index("band")), roles, calibration, coords, attrs)


def _source(catalogue: Catalogue, variable: Variable) -> tuple[Source, bool, tuple[str, ...]]:
    """The source, as a matrix or a cube if it can be; whether its axes run backwards; and their names."""
    if len(variable.shape) == 1:
        return InMemory(catalogue.load(variable)[:, None]), False, (*(variable.dims or [""]), "sample")
    source, backwards, dims = variable.source, variable.column_major, variable.dims
    if source is None:
        values = catalogue.load(variable)
        backwards = values.flags.f_contiguous
        source = InMemory(values.T if backwards else values)
    kept = [axis for axis, size in enumerate(source.shape) if size > 1]
    if len(source.shape) > 3 and len(kept) == 3:
        return Squeezed(source, kept), backwards, dims and tuple(dims[axis] for axis in kept)
    return source, backwards, dims


def _pixel_grid(catalogue: Catalogue, shape: tuple[int, ...], hints: Hints) -> tuple[int, int, int] | None:
    """The axis of the pixels, and the image's rows and columns, where `nRow` and `nCol` give them."""
    found = [catalogue.numbers(key, 1) for key in ("nrows?", "ncols?")]
    sides = [float(side[0]) for side in found if side is not None and side[0] >= 1 and side[0] % 1 == 0]
    if len(sides) < 2 or sides[0] * sides[1] not in shape:
        return None
    last = shape[1] == sides[0] * sides[1] and (shape[0] != shape[1] or hints.bands_first is not False)
    return int(last), int(sides[0]), int(sides[1])


def band_clues(
    catalogue: Catalogue, variable: Variable, shape: Sequence[int], dims: Sequence[str]
) -> tuple[list[str], list[int]]:
    """The names of the axes, with `band` for one that wavelengths lie along; and how many there are."""
    axes = _wavelength_axes(catalogue, shape)
    along = next((axis.dims[0] for axis in axes if len(axis.dims) == 1 and axis.dims[0] in dims), "")
    counts = [axis.size for axis in axes] + [_attribute(variable, "wavelength").size]
    return ["band" if dim == along != "" else dim for dim in dims], [count for count in counts if count > 1]


def band_coordinates(catalogue: Catalogue, variable: Variable, count: int, dim: str) -> dict[str, Any]:
    def stated(attribute: str) -> np.ndarray | None:
        values = _attribute(variable, attribute)
        return values if values.size == count and values.dtype.kind in "biuf" else None

    def listed(key: str, *attributes: str) -> np.ndarray | None:
        found = [values for values in map(stated, attributes) if values is not None]
        return found[0] if found else catalogue.numbers(key, count)

    axis = next((found for found in _wavelength_axes(catalogue, [count]) if found.is_real), None)
    centres, units = stated("wavelength"), variable.all_attrs.get("wavelength_units", "")
    if centres is None and axis is not None:
        centres, units = catalogue.calibrated(axis), axis.attrs.get("units", units or axis.leaf)
    labels, widths = _labels(catalogue, count, dim), listed("fwhm", "fwhm")
    coords: dict[str, Any] = (
        wavelengths.from_labels(labels or [], dim, widths)
        if centres is None
        else wavelengths.band_coordinates(centres, widths, text_of(units))
    ) or {"band": labels}
    if (good := listed("good|goodwavelengths|goodbands|bbl", "bbl", "good_wavelengths")) is not None:
        coords["good"] = good != 0
    return coords | _band_selection(catalogue, count)


def _wavelength_axes(catalogue: Catalogue, lengths: Sequence[int]) -> list[Variable]:
    """Vectors that hold wavelengths, by their own names or their standard ones."""
    return [
        vector
        for vector in catalogue.vectors(".*", lengths)
        if _WAVELENGTHS.fullmatch(vector.key)
        or wavelengths.is_heading(vector.leaf)
        or _WAVELENGTHS.fullmatch(text_of(vector.attrs.get("standard_name", "")).replace("_", ""))
    ]


def _attribute(variable: Variable, name: str) -> np.ndarray:
    attrs = variable.all_attrs
    return np.ravel(attrs.get(name, attrs.get(f"{name}s", [])))


def _band_selection(catalogue: Catalogue, count: int) -> dict[str, np.ndarray]:
    """The sensor's bands, counted from 1, that the array has or that its scene keeps."""
    for found in catalogue.vectors("se?le?cte?d?ba?nds", range(2, count + 1)):
        numbers = catalogue.load(found).ravel() if found.is_real else np.zeros(1)
        if numbers.min() >= 1 and (numbers % 1 == 0).all() and (np.diff(numbers.astype(float)) > 0).all():
            if found.size == count:
                return {"sensor_band": numbers.astype(int)}
            return {"selected": np.isin(np.arange(1, count + 1), numbers)}
    return {}


def _labels(catalogue: Catalogue, count: int, dim: str, *, listed: bool = False) -> list[str] | None:
    """The coordinate of a dimension, or else, if `listed`, a list of names of the right length."""
    for variable in catalogue.variables:
        own = variable.leaf == dim and variable.shape == (count,)
        if not (own or (listed and NAMES.fullmatch(variable.key) and count in variable.shape)):
            continue
        if variable.size == count and (own or not variable.is_real):
            entries = catalogue.calibrated(variable) if variable.is_real else catalogue.load(variable)
            return [text_of(entry) for entry in entries.ravel()]
        # A MATLAB character array that was saved as numbers.
        if variable.dtype == np.uint8 and variable.shape[0] == count and variable.size > count:
            codes = catalogue.load(variable)
            if not checks.is_sparse(codes) and np.median(codes) >= ord(" "):
                return [text_of(row.tobytes()) for row in codes]
    return None
