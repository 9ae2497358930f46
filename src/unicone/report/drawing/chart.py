"""What a chart shows, in the data's own coordinates. A chart is a list of rows of plots or maps."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.records import record

BLUE, ORANGE, RED, GREY, INK, MASKED = "#1f77b4", "#ff7f0e", "#d62728", "#8a93a0", "#1c2430", "#d9d9d9"
#: Stops of the viridis scale, whose lightness rises evenly.
RAMP = ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725")

# The order of the class maps that a result folder holds, and then paler twins.
_COLOURS = (
    *(BLUE, ORANGE, "#2ca02c", RED, "#9467bd", "#8c564b", "#e377c2", "#7f7f7f", "#bcbd22", "#17becf"),
    *("#aec7e8", "#ffbb78", "#98df8a", "#ff9896", "#c5b0d5", "#c49c94", "#f7b6d2", "#dbdb8d", "#9edae5"),
)


def colour(place: int) -> str:
    return _COLOURS[place % len(_COLOURS)]


def short(name: str, longest: int = 36) -> str:
    name = " ".join(name.split())
    return name if len(name) <= longest else name[: longest - 3] + "..."


@record
class Mark:
    """Something drawn through `points`, which are rows of x and y. With a `label` it is in the legend."""

    points: Floats
    colour: str
    label: str = ""


@record
class Line(Mark):
    """It breaks at NaN."""

    dashed: bool = False


@record
class Dots(Mark):
    size: float = 6.0


@record
class Shade(Mark):
    """Filled polygons, with a row of NaN between them."""

    opacity: float = 1.0


@record
class Outline(Mark):
    """One polygon."""

    fill: str | None = None
    dashed: bool = False


@record
class Ring(Mark):
    """A circle about its one point."""

    radius: float = 1.0


@record
class Rule(Mark):
    """The endless, dashed line through two points."""


@record
class Caption(Mark):
    """Text above its one point, or below it."""

    text: str = ""
    below: bool = False


@record
class Axis:
    """`names` stand at their positions in place of numbers, and are set upright."""

    label: str = ""
    low: float | None = None
    high: float | None = None
    names: tuple[tuple[float, str], ...] | None = None
    log: bool = False
    whole: bool = False


@record
class Plot:
    """Without axes, it is a diagram whose two directions have one scale. `height` is in pixels."""

    marks: list[Mark]
    x: Axis | None = None
    y: Axis | None = None
    title: str = ""
    height: int = 240


@record
class Map:
    """Values on a grid, NaN where masked: from 0 to its row's `top`, or else indices into `classes`."""

    values: Floats
    title: str
    classes: tuple[str, ...] = ()

    @property
    def aspect(self) -> float:
        """Its width over its height. A thin strip is stretched."""
        return float(np.clip(self.values.shape[1] / self.values.shape[0], 1 / 8, 8))


@record
class Row:
    """Panels that wrap after `across`, and share a legend and, for maps, a scale of `quantity`."""

    panels: Sequence[Plot | Map]
    across: int = 1
    title: str = ""
    quantity: str = ""
    top: float = 1.0

    @property
    def legend(self) -> list[Mark]:
        marks: list[Mark] = []
        for panel in self.panels:
            if isinstance(panel, Plot):
                marks += panel.marks
            else:
                marks += [Shade(np.empty((0, 2)), colour(i), short(x)) for i, x in enumerate(panel.classes)]
        return list({(mark.label, mark.colour): mark for mark in marks if mark.label}.values())


Chart: TypeAlias = list[Row]


def points(x: object, y: object) -> Floats:
    return np.column_stack(np.broadcast_arrays(np.asarray(x, float), np.asarray(y, float)))


def pieces(rows: Floats) -> list[Floats]:
    """The runs of rows between those with NaN."""
    runs = np.split(rows, np.flatnonzero(np.isnan(rows).any(axis=1)))
    return [kept for run in runs if len(kept := run[~np.isnan(run).any(axis=1)])]


def band(x: Floats, low: Floats, high: Floats) -> Floats:
    """The polygons between two curves, which break where `x` is NaN."""
    gap = [[np.nan, np.nan]]
    runs = pieces(np.column_stack([x, low, high]))
    return np.vstack([gap, *(np.vstack([run[:, [0, 1]], run[::-1, [0, 2]], gap]) for run in runs)])


def bars(x: Floats, low: object, high: object, width: float = 0.8) -> Floats:
    """A rectangle at each position where it has any height."""
    x, bottom, top = np.broadcast_arrays(x, np.asarray(low, float), np.asarray(high, float))
    left, right, gap = x - width / 2, x + width / 2, np.full(len(x), np.nan)
    corners = np.column_stack([left, bottom, right, bottom, right, top, left, top, gap, gap])
    return corners[np.abs(top - bottom) > 0].reshape(-1, 2)


def evenly(count: int, most: int = 4) -> int:
    """How many panels to set across, so that the last line is nearly full."""
    return -(-count // -(-count // most))
