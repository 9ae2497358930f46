"""NEON's and PRISMA's HDF5 products, restated in the attributes that any other file would use."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from unicone.io.arrays.sources import Joined, Picked, Source
from unicone.io.formats.named.variables import Catalogue, Variable, text_of, windowed
from unicone.io.formats.rasters.envi_header import Header

_PRISMA_PARTS = {"VNIR_Cube": "Vnir", "SWIR_Cube": "Swir"}
_PRISMA_BAND_AXIS = 1
_PRISMA_LARGEST = 65535


def restated(catalogue: Catalogue) -> list[Variable]:
    """The file's variables, with each of a known product's cubes described, and marked as the main one."""
    variables, swaths = list(catalogue.variables), dict[str, list[Variable]]()
    for index, variable in enumerate(variables):
        if len(variable.shape) != 3:
            continue
        if variable.leaf in ("Reflectance_Data", "Reflectance"):
            variables[index] = _neon(catalogue.near(variable), variable)
        elif f"List_Cw_{_PRISMA_PARTS.get(variable.leaf)}" in variable.inherited:
            swaths.setdefault(variable.group, []).append(variable)
            variables[index] = _prisma(variable.name, [variable])
    return variables + [_prisma(f"{group}/VNIR_SWIR", parts, whole=True) for group, parts in swaths.items()]


def _neon(catalogue: Catalogue, cube: Variable) -> Variable:
    def text(key: str) -> str:
        found = next(catalogue.vectors(key, [1]), None)
        return "" if found is None else " ".join(text_of(catalogue.load(found)).strip("{}").split())

    attrs = dict(cube.attrs)
    centres = next(catalogue.vectors("wavelength", cube.shape), None)
    windows = [np.ravel(ends) for key, ends in cube.all_attrs.items() if key.startswith("Band_Window_")]
    if centres is not None and windows:
        nm = catalogue.load(centres).ravel()
        attrs["bbl"] = ~np.any([(ends.min() <= nm) & (nm <= ends.max()) for ends in windows], axis=0)
    # Map_Info is the field of an ENVI header.
    place = Header(catalogue.location, {"map info": f"{{{text('mapinfo')}}}"}).georeferencing()
    if "transform" in place:
        code = text("epsgcode").removesuffix(".0")
        attrs |= _grid(f"EPSG:{code}" if code.isdigit() else place.get("crs", ""), place["transform"])
    is_current = cube.leaf == "Reflectance_Data"
    dims = ("y", "x", "band") if is_current and centres and centres.size == cube.shape[2] else cube.dims
    return dataclasses.replace(cube, attrs=attrs, dims=dims, is_main=is_current)


def _prisma(name: str, parts: list[Variable], *, whole: bool = False) -> Variable:
    """Cubes are rows x bands x columns, with the wavelengths falling, and 0 for a band that is not in use."""
    given = parts[0].inherited
    bands = np.hstack([_prisma_bands(given, part) for part in parts])
    picks = np.flatnonzero(bands[0] > 0)
    notes = [f"{bands.shape[1] - len(picks)} bands that PRISMA does not use are left out."]
    notes = notes if len(picks) < bands.shape[1] else []
    if whole:
        picks = picks[np.argsort(bands[0, picks], kind="stable")]
        notes.append("PRISMA's VNIR and SWIR cubes are joined, with their bands in order of wavelength.")
    sources = [part.source for part in parts if part.source is not None]
    source: Source = Picked(Joined(sources, _PRISMA_BAND_AXIS), _PRISMA_BAND_AXIS, picks)
    attrs: dict[str, Any] = dict(
        zip(("wavelength", "fwhm", "scales", "offsets"), bands[:, picks], strict=True)
    )
    attrs |= {"wavelength_units": "nm", "background_value": 0}
    corners = [
        f"Product_{corner}corner_{axis}" for corner in ("UL", "LR") for axis in ("easting", "northing")
    ]
    rows, _, columns = source.shape
    if "_L2D_" in name and min(rows, columns) > 1 and all(key in given for key in ("Epsg_Code", *corners)):
        # The corners are the centres of pixels, in single precision, on a grid of whole metres.
        left, top, right, bottom = (_number(given, key) for key in corners)
        width, height = round((right - left) / (columns - 1), 2), round((bottom - top) / (rows - 1), 2)
        transform = (width, 0, left - width / 2, 0, height, top - height / 2)
        attrs |= _grid(f"EPSG:{_number(given, 'Epsg_Code'):.0f}", transform)
    return windowed(
        name,
        source,
        dims=("y", "band", "x"),
        attrs=attrs,
        stored_bytes=parts[0].stored_bytes,
        # Level 1 also has the cubes before their co-registration.
        is_main=whole and "_HRC" not in name,
        notes=tuple(notes),
    )


def _prisma_bands(given: Mapping[str, Any], cube: Variable) -> np.ndarray:
    """The wavelength, width, gain and offset of each band."""
    part = _PRISMA_PARTS[cube.leaf]
    centres = given[f"List_Cw_{part}"] * (given.get(f"List_Cw_{part}_Flags", 1) != 0)
    if f"L2Scale{part}Max" in given:
        offset = _number(given, f"L2Scale{part}Min")
        gain = (_number(given, f"L2Scale{part}Max") - offset) / _PRISMA_LARGEST
    else:
        gain, offset = 1 / _number(given, f"ScaleFactor_{part}"), -_number(given, f"Offset_{part}")
    terms = (centres, given.get(f"List_Fwhm_{part}", 0), gain, offset)
    return np.array([np.broadcast_to(term, cube.shape[_PRISMA_BAND_AXIS]) for term in terms], np.float64)


def _number(attrs: Mapping[str, Any], key: str) -> float:
    return float(np.ravel(attrs[key])[0])


def _grid(crs: str, transform: tuple[float, ...]) -> dict[str, str]:
    a, b, c, d, e, f = transform
    return {"crs": crs, "GeoTransform": " ".join(map(repr, (c, a, b, f, d, e)))}
