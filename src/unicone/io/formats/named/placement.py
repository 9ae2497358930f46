"""Where a named array lies: by a CF grid mapping, or by each pixel's latitude and longitude."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from unicone.io import georeferencing
from unicone.io.formats.named.variables import Catalogue, Variable, text_of

_CRS_ATTRIBUTES = ("crs_wkt", "spatial_ref", "crs")
_METRES = {
    "m|met(?:er|re)s?": 1.0,
    "km|kilomet(?:er|re)s?": 1000.0,
    "ft|foot|feet": 0.3048,
    "us_survey_f(?:oo|ee)t": 1200 / 3937,
}
_LATITUDE = re.compile("lat|latitude|degrees?_?n(?:orth)?", re.IGNORECASE)


def placement(
    catalogue: Catalogue, variable: Variable, sizes: dict[str, int], dims: dict[str, str]
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The georeferencing, and notes. `sizes` and `dims` are by role, in the order of the array's axes."""
    name, mapping = _grid_mapping(catalogue, variable, dims)
    attrs = {**variable.all_attrs, **mapping}
    y, x = (catalogue.coordinate(dims.get(role, ""), sizes[role]) for role in ("y", "x"))
    unit = None if x is None else _metres(text_of(x.attrs.get("units", "")), attrs)
    stated = next((attrs[key] for key in _CRS_ATTRIBUTES if isinstance(attrs.get(key), str | bytes)), None)
    crs = georeferencing.wkt(text_of(stated)) if stated else None
    if crs is None and "grid_mapping_name" in attrs:
        crs = georeferencing.from_cf(text_of(attrs["grid_mapping_name"]), mapping or attrs, unit or 1.0)
    clues = [dims.get("y", ""), *(y.attrs.get(key, "") for key in ("units", "standard_name") if y)]
    if crs is None and any(_LATITUDE.fullmatch(text_of(clue)) for clue in clues):
        crs = georeferencing.geographic()
    grid = None
    if y is not None and x is not None and y.is_real and x.is_real and (crs or name):
        scale = (crs and unit and georeferencing.per_metre(crs) * unit) or 1
        grid = georeferencing.of_centres(*(catalogue.calibrated(axis) * np.float64(scale) for axis in (y, x)))
    elif crs and y is x is None and "GeoTransform" in attrs:
        c, a, b, f, d, e = map(float, text_of(attrs["GeoTransform"]).split())
        grid = (a, b, c, d, e, f)
    if grid and crs:
        return {"crs": crs, "transform": grid}, ()
    if swath := _swath(catalogue, sizes):
        return swath, ()
    if grid:
        return {"transform": grid}, (
            f"The grid mapping {name!r} is not understood, so maps lack its system.",
        )
    uneven = crs and y is not None and x is not None
    return {}, ("The coordinates are not an even grid, so maps have no georeferencing.",) if uneven else ()


def _grid_mapping(
    catalogue: Catalogue, variable: Variable, dims: dict[str, str]
) -> tuple[str, Mapping[str, Any]]:
    """The attribute names one variable, or several with their coordinates, as in `utm: x y wgs: lat lon`."""
    name = text_of(variable.all_attrs.get("grid_mapping", ""))
    if choices := re.findall(r"(\S+):((?:\s+[^\s:]+(?!\S))*)", name):
        name = next((key for key, axes in choices if dims.get("x") in axes.split()), choices[0][0])
    leaf = name.rpartition("/")[2] or "spatial_ref"
    found = [other for other in catalogue.variables if other.leaf == leaf]
    found.sort(key=lambda other: f"/{other.name}" != name)
    return name, found[0].attrs if found else {}


def _metres(units: str, attrs: Mapping[str, Any]) -> float | None:
    if units.startswith("rad") and "perspective_point_height" in attrs:
        # A geostationary scanner's angles.
        return float(np.ravel(attrs["perspective_point_height"])[0])
    return next((size for names, size in _METRES.items() if re.fullmatch(names, units, re.IGNORECASE)), None)


def _swath(catalogue: Catalogue, sizes: dict[str, int]) -> dict[str, Any]:
    spatial = {role: size for role, size in sizes.items() if role != "band"}
    layers = []
    for names in ("lat(?:itude)?(?:vnir)?", "lon(?:gitude)?(?:vnir)?"):
        for other in catalogue.variables:
            if re.fullmatch(names, other.key) and other.is_real and other.shape == tuple(spatial.values()):
                layers.append(other)
                break
    if len(layers) < 2:
        return {}
    positions = map(catalogue.calibrated, layers)
    return georeferencing.of_swath(*(layer if next(iter(spatial)) == "y" else layer.T for layer in positions))
