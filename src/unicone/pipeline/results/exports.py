"""A result as the files that other programs open: maps for an image, labelled tables for anything else."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from unicone import io
from unicone._core.arrays import Floats
from unicone.io.frames import on_grid, sample_names
from unicone.pipeline.options import Settings
from unicone.pipeline.results import layers, lists, store

if TYPE_CHECKING:
    from unicone.pipeline.results.unmixing import Unmixing

#: The first ending is the file that a map is written to.
MAP_ENDINGS = {"geotiff": (".tif",), "envi": (".img", ".hdr")}
_ALWAYS = (*store.FILES, "report.html", "overview.png", "endmembers.csv", "endmembers.sli", "endmembers.hdr")


def file_names(settings: Settings, maps: str | None) -> list[str]:
    """Every file that a run's folder may get. `maps` is None for data that is no image."""
    stems, others = ["abundances", "fractions", "residual", "material_count"], list(_ALWAYS)
    if settings.blind:
        others.append("certificate.json")
    elif settings.shortlist:
        stems += ["presence", "deviations", "unexplained"]
        others.append("present.csv")
    if settings.classes is not None:
        stems += [*layers.BY_CLASS, "dominant_class"]
        others += ["areas.csv", "dominant_class.tif.aux.xml"]
    if settings.name_from is not None:
        others.append("nearest.csv")
    endings = (".csv",) if maps is None else MAP_ENDINGS[maps]
    return others + [stem + ending for stem in stems for ending in endings]


def write_exports(result: "Unmixing", folder: Path, maps: str) -> None:
    frame, factors = result.frame, result.factors
    spectra = factors.W * factors.brightness
    for ending in (".csv", ".sli"):
        io.write_spectra(folder / f"endmembers{ending}", spectra, result.materials, like=frame)
    lists.write_lists(result, folder)
    if frame.ndim == 3:
        _write_maps(result, folder, MAP_ENDINGS[maps][0])
    else:
        _write_tables(result, folder)


def _write_maps(result: "Unmixing", folder: Path, ending: str) -> None:
    frame, dtype = result.frame, _map_type(result)
    for name in layers.ALL:
        if (values := layers.held(result, name, slice(None), dtype)) is not None:
            names = layers.names_of(result, name)
            if name in ("presence", "deviations"):
                # Compressing a large library's empty layers would take longer than all the rest.
                names = tuple(names[index] for index in result.factors.used)
            grids = on_grid(frame, values) if len(values) == len(names) else _with_unused(result, values)
            io.write_maps(folder / f"{name}{ending}", grids, names, like=frame, dtype=dtype)
            # Frees this map before the next is made.
            del values, grids
    if (cover := result.cover_by_class) is not None:
        dominant = on_grid(frame, cover.dominant)
        io.write_class_map(folder / f"dominant_class{ending}", dominant, cover.classes, like=frame)


def _with_unused(result: "Unmixing", values: Floats) -> Iterator[Floats]:
    """A layer for every component, one at a time."""
    rows = dict(zip(result.factors.used.tolist(), values, strict=True))
    empty = np.where(result.valid, 0, np.nan).astype(values.dtype)
    return (on_grid(result.frame, rows.get(index, empty)) for index in range(len(result.materials)))


def _write_tables(result: "Unmixing", folder: Path) -> None:
    samples = sample_names(result.frame)
    for name in layers.ALL:
        if (values := result.layers(name)) is None:
            continue
        file, names = folder / f"{name}.csv", layers.names_of(result, name)
        if result.frame.attrs.get("transposed"):
            io.write_table(file, values.T, rows=samples, columns=names, corner="sample", like=result.frame)
        else:
            io.write_table(file, values, rows=names, columns=samples)


def _map_type(result: "Unmixing") -> str:
    """Single precision, as GIS programs expect, unless the data's units are beyond it."""
    factors = result.factors
    largest = (np.fmax.reduce(factors.rows, axis=1) / factors.brightness[factors.used]).max(initial=0)
    sizes = largest, np.fmax.reduce(factors.residuals)
    return "float32" if all(size == 0 or 1e-30 < size < 1e30 for size in sizes) else "float64"
