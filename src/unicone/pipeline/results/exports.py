"""A result as the files that other programs open: maps for an image, labelled tables for anything else."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from unicone import io
from unicone.io.frames import on_grid, sample_names
from unicone.pipeline.options import Settings
from unicone.pipeline.results import store

if TYPE_CHECKING:
    from unicone.pipeline.results.unmixing import Unmixing

#: The first ending is the file that a map is written to.
MAP_ENDINGS = {"geotiff": (".tif",), "envi": (".img", ".hdr")}


def file_names(settings: Settings, maps: str | None) -> list[str]:
    """Every file that a run's folder may get. `maps` is None for data that is no image."""
    endings = (".csv",) if maps is None else MAP_ENDINGS[maps]
    names = [name + ending for name in _layers(settings) for ending in endings]
    names += [
        *store.FILES,
        "report.html",
        "overview.png",
        "endmembers.csv",
        "endmembers.sli",
        "endmembers.hdr",
    ]
    return names + ["certificate.json"] * settings.blind


def write_exports(result: "Unmixing", folder: Path, maps: str) -> None:
    frame, factors = result.frame, result.factors
    for ending in (".csv", ".sli"):
        io.write_spectra(
            folder / f"endmembers{ending}", factors.W * factors.brightness, result.materials, like=frame
        )
    dtype = _map_type(result)
    for name in _layers(result.settings):
        names = (name.replace("_", " "),) if name in ("residual", "material_count") else result.materials
        if frame.ndim == 3:
            file = folder / f"{name}{MAP_ENDINGS[maps][0]}"
            io.write_maps(
                file, on_grid(frame, result.layers(name, dtype=dtype)), names, like=frame, dtype=dtype
            )
        elif frame.attrs.get("transposed"):
            values = result.layers(name).T
            io.write_table(
                folder / f"{name}.csv", values, rows=sample_names(frame), columns=names, corner="sample"
            )
        else:
            io.write_table(
                folder / f"{name}.csv", result.layers(name), rows=names, columns=sample_names(frame)
            )


def _layers(settings: Settings) -> list[str]:
    return ["abundances", "fractions", "residual", "material_count"]


def _map_type(result: "Unmixing") -> str:
    """Single precision, as GIS programs expect, unless the data's units are beyond it."""
    factors = result.factors
    largest = (np.fmax.reduce(factors.rows, axis=1) / factors.brightness[factors.used]).max()
    sizes = largest, np.fmax.reduce(factors.residuals)
    return "float32" if all(size == 0 or 1e-30 < size < 1e30 for size in sizes) else "float64"
