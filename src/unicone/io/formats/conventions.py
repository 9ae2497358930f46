"""What the other variables and attributes of a file say about its main array.

This covers the CF conventions, EMIT's layout, and the habits of the MATLAB files that unmixing papers share.
"""

from typing import Any

import numpy as np

from unicone._core import checks
from unicone.io import georeferencing, wavelengths
from unicone.io.arrays.axes import Hints, convention_notes, roles_of
from unicone.io.arrays.calibration import from_attributes
from unicone.io.arrays.sources import InMemory, Source, Squeezed
from unicone.io.arrays.stored import Stored
from unicone.io.arrays.unpacked import decoded_once
from unicone.io.formats.variables import NAMES, Catalogue, Variable, text_of

_WAVELENGTHS = (
    "(?:center|centre|band|radiation)?(?:wavelengths?|wavelen|wl|wvl|wav|lambda|bandcent(?:er|re)s)(?:nm|um)?"
)


def interpret(catalogue: Catalogue, variable: Variable, hints: Hints) -> Stored:
    source, backwards, dims = _source(catalogue, variable)
    shape = source.shape[::-1] if backwards else source.shape
    name = f"{catalogue.location.shown}: {variable.name}"
    grid = None if hints.is_library or len(shape) != 2 else _pixel_grid(catalogue, shape, hints)
    lists: list[Any] = [*catalogue.vectors(_WAVELENGTHS, shape), _attribute(variable, "wavelength")]
    counts = [found.size for found in lists if found.size > 1]
    roles = roles_of(name, shape, dims, hints, counts or ([shape[1 - grid[0]]] if grid else []))
    sizes, names = dict(zip(roles, shape, strict=True)), dict(zip(roles, dims, strict=False))
    attrs: dict[str, Any] = {"notes": () if grid else convention_notes(shape, dims, hints, counts)}
    coords = _band_coordinates(catalogue, variable, sizes["band"], names.get("band", ""))
    calibration = from_attributes(catalogue.location, variable.attrs, coords.get("good"))
    if "sensor_band" in coords and (total := catalogue.numbers("nbands?", 1)) is not None:
        attrs["sensor_bands"] = int(total[0])
    if "y" in roles:
        attrs |= _georeferencing(catalogue, variable, roles, sizes, names)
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


def _attribute(variable: Variable, name: str) -> np.ndarray:
    return np.ravel(variable.attrs.get(name, variable.attrs.get(f"{name}s", [])))


def _band_coordinates(catalogue: Catalogue, variable: Variable, count: int, dim: str) -> dict[str, Any]:
    def listed(key: str, attribute: str) -> np.ndarray | None:
        values = _attribute(variable, attribute)
        fits = values.size == count and values.dtype.kind in "biuf"
        return values if fits else catalogue.numbers(key, count)

    axis = next((found for found in catalogue.vectors(_WAVELENGTHS, [count]) if found.is_real), None)
    centres = listed(_WAVELENGTHS, "wavelength")
    units = variable.attrs.get("wavelength_units", axis.attrs.get("units", "") if axis else "")
    labels = _labels(catalogue, count, dim)
    coords: dict[str, Any] = (
        wavelengths.from_labels(labels or [], dim, listed("fwhm", "fwhm"))
        if centres is None
        else wavelengths.band_coordinates(centres, listed("fwhm", "fwhm"), text_of(units))
    ) or {"band": labels}
    if (good := listed("good|goodwavelengths|goodbands|bbl", "bbl")) is not None:
        coords["good"] = good != 0
    return coords | _band_selection(catalogue, count)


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
        own = variable.name.rpartition("/")[2] == dim and variable.shape == (count,)
        if not (own or (listed and NAMES.fullmatch(variable.key) and count in variable.shape)):
            continue
        if variable.size == count and (own or not variable.is_real):
            return [text_of(entry) for entry in catalogue.load(variable).ravel()]
        # A MATLAB character array that was saved as numbers.
        if variable.dtype == np.uint8 and variable.shape[0] == count and variable.size > count:
            codes = catalogue.load(variable)
            if not checks.is_sparse(codes) and np.median(codes) >= ord(" "):
                return [text_of(row.tobytes()) for row in codes]
    return None


def _georeferencing(
    catalogue: Catalogue,
    variable: Variable,
    roles: tuple[str, ...],
    sizes: dict[str, int],
    dims: dict[str, str],
) -> dict[str, Any]:
    mapping = text_of(variable.attrs.get("grid_mapping", "spatial_ref"))
    mappings = [found.attrs for found in catalogue.variables if found.name.rpartition("/")[2] == mapping]
    attrs = {
        key: text_of(value) if isinstance(value, bytes) else value
        for attributes in (variable.attrs, *mappings)
        for key, value in attributes.items()
    }
    y, x = (
        catalogue.numbers(dims[role].lower().replace("_", ""), sizes[role])
        if dims.get(role, "").isidentifier()
        else None
        for role in ("y", "x")
    )
    if found := georeferencing.of_grid(y, x, dims.get("y", ""), attrs):
        return found
    spatial = [role for role in roles if role != "band"]
    layers = {
        other.key[:3]: other
        for other in catalogue.variables
        if other.key in ("lat", "latitude", "lon", "longitude")
        and other.is_real
        and other.shape == tuple(sizes[role] for role in spatial)
    }
    if len(layers) < 2:
        return {}
    positions = [catalogue.calibrated(layers[key]) for key in ("lat", "lon")]
    return georeferencing.of_swath(*(layer if spatial[0] == "y" else layer.T for layer in positions))
