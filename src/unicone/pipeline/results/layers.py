"""The values that a result has for every sample, by name: its maps or, for a table, its tables."""

from typing import TYPE_CHECKING, Any

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats
from unicone._core.errors import InputError

if TYPE_CHECKING:
    from unicone.pipeline.results.unmixing import Unmixing

BY_COMPONENT = ("abundances", "fractions", "presence", "deviations")
BY_CLASS = ("cover", "cover_deviations")
SINGLE = ("residual", "material_count", "unexplained")
ALL = BY_COMPONENT + BY_CLASS + SINGLE


def held(result: "Unmixing", name: str, pixels: Any, dtype: Any) -> Floats | None:
    """Layers x pixels, with layers only for the components in use. None if the run did not give them."""
    factors, cover = result.factors, result.cover_by_class
    residuals = factors.residuals[pixels]
    match name:
        case "abundances" | "fractions":
            brightness = factors.brightness[factors.used, None]
            return _weights(factors.rows[:, pixels], brightness, name == "fractions", dtype)
        case "residual":
            values = residuals / np.sqrt(len(factors.W))
        case "material_count":
            values = np.count_nonzero(factors.rows[:, pixels], axis=0)
        case "unexplained":
            if result.findings is None:
                return None
            values = np.zeros(len(factors.residuals))
            values[result.findings.unexplained] = 1
            values = values[pixels]
        case "presence":
            return _cut(result.presence_rows, pixels, dtype)
        case "deviations":
            return _cut(result.deviation_rows, pixels, dtype)
        case "cover":
            return None if cover is None else _cut(cover.fractions, pixels, dtype)
        case "cover_deviations":
            return None if cover is None else _cut(cover.deviations, pixels, dtype)
        case _:
            raise InputError(f"there is no layer {name!r}: name one of {', '.join(ALL)}")
    return np.where(np.isnan(residuals), np.nan, values)[None].astype(dtype)


def names_of(result: "Unmixing", name: str) -> tuple[str, ...]:
    if name in BY_CLASS and result.cover_by_class is not None:
        return result.cover_by_class.classes
    return result.materials if name in BY_COMPONENT else (name.replace("_", " "),)


def _cut(values: Floats | None, pixels: Any, dtype: Any) -> Floats | None:
    return None if values is None else values[:, pixels].astype(dtype, copy=False)


def _weights(rows: Floats, brightness: Floats, as_shares: bool, dtype: Any) -> Floats:
    layers = np.empty(rows.shape, dtype)
    for block in threads.blocks(rows.shape[1], 1 << 14):
        weights = rows[:, block] / brightness
        if as_shares:
            totals = weights.sum(axis=0)
            weights /= np.where(totals == 0, 1, totals)
        layers[:, block] = weights
    return layers
