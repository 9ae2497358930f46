"""A result's short lists as CSV: what is present, the areas of the classes, and names for what was found."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from unicone import io
from unicone.io.frames import on_grid, sample_names

if TYPE_CHECKING:
    from unicone.pipeline.results.unmixing import Unmixing


def write_lists(result: "Unmixing", folder: Path) -> None:
    if result.findings is not None:
        io.write_columns(folder / "present.csv", _present(result))
    if result.cover_by_class is not None:
        io.write_columns(folder / "areas.csv", _areas(result))
        if result.frame.ndim == 2:
            dominant: dict[str, Any] = {
                "sample": sample_names(result.frame),
                "class": np.asarray(result.dominant_class),
            }
            io.write_columns(folder / "dominant_class.csv", dominant)
    if (nearest := result.nearest) is not None:
        columns = {
            "component": np.repeat(result.materials, nearest.angles.shape[1]),
            "library entry": np.ravel(nearest.names),
            "angle (rad)": nearest.angles.ravel(),
        }
        io.write_columns(folder / "nearest.csv", columns)


def _present(result: "Unmixing") -> dict[str, Any]:
    findings, names = result.findings, result.materials
    assert findings is not None
    order = np.argsort(-findings.share, kind="stable")
    components = findings.shortlist[order]
    return {
        "component": [names[index] for index in components],
        "share": findings.share[order],
        "frequency": findings.frequency[order],
        "probability": findings.probability[order],
        "look-alikes": [
            " | ".join(names[twin.component] for twin in findings.lookalikes if twin.of == index)
            for index in components
        ],
    }


def _areas(result: "Unmixing") -> dict[str, Any]:
    cover, frame = result.cover_by_class, result.frame
    assert cover is not None
    columns: dict[str, Any] = {
        "class": cover.classes,
        "share": cover.area_shares,
        "pixels" if frame.ndim == 3 else "samples": cover.areas,
    }
    if frame.ndim == 3 and (areas := io.pixel_areas(frame)) is not None:
        columns["square metres"] = [np.nansum(layer * areas) for layer in on_grid(frame, cover.fractions)]
    return columns
