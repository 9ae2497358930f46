"""A chart as a Matplotlib figure. Names come from users' files, so they are never parsed as mathematics."""

import math
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch, Polygon
from matplotlib.ticker import MaxNLocator

from unicone.report.drawing import chart, layout
from unicone.report.drawing.chart import (
    Caption,
    Chart,
    Dots,
    Line,
    Map,
    Mark,
    Outline,
    Plot,
    Ring,
    Row,
    Rule,
    Shade,
)

_WIDTH = 11.0
_PIXELS_PER_INCH = 100


def figure(rows: Chart, width: float = _WIDTH) -> Figure:
    heights = [_height(row, width) for row in rows]
    whole = Figure(figsize=(width, sum(heights)), layout="constrained")
    grid = whole.add_gridspec(len(rows), 1, height_ratios=heights)
    for place, row in enumerate(rows):
        _draw_row(whole.add_subfigure(grid[place]), row)
    return whole


def _height(row: Row, width: float) -> float:
    def of(panel: Plot | Map) -> float:
        if isinstance(panel, Map):
            return float(np.clip((width - 1) / row.across / panel.aspect, 1.2, 3.8)) + 0.4
        longest = max((len(text) for _, text in (panel.x and panel.x.names) or ()), default=0)
        return panel.height / _PIXELS_PER_INCH + 0.6 + 0.06 * longest

    return sum(map(of, row.panels[:: row.across])) + 0.3 * bool(row.title)


def _draw_row(part: Any, row: Row) -> None:
    down = math.ceil(len(row.panels) / row.across)
    image, every = None, [part.add_subplot(down, row.across, place + 1) for place in range(len(row.panels))]
    for axes, panel in zip(every, row.panels, strict=True):
        axes.set_title(panel.title, parse_math=False)
        if isinstance(panel, Map):
            image = _draw_map(axes, panel, row.top)
        else:
            _draw_plot(axes, panel)
    if row.quantity:
        part.colorbar(image, ax=every, label=row.quantity, shrink=0.8, pad=0.01)
    if row.title:
        part.suptitle(row.title, parse_math=False)
    if marks := row.legend:
        entries = [_key(mark) for mark in marks], [mark.label for mark in marks]
        legend = every[min(row.across, len(every)) - 1].legend(
            *entries, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)


def _draw_map(axes: Any, panel: Map, top: float) -> Any:
    axes.set(xticks=[], yticks=[], facecolor=chart.MASKED)
    colours: Any = LinearSegmentedColormap.from_list("ramp", chart.RAMP)
    limits = 0.0, top
    if count := len(panel.classes):
        colours, limits = ListedColormap([chart.colour(i) for i in range(count)]), (-0.5, count - 0.5)
    aspect = panel.values.shape[1] / panel.values.shape[0] / panel.aspect
    return axes.imshow(panel.values, cmap=colours, clim=limits, interpolation="nearest", aspect=aspect)


def _draw_plot(axes: Any, plot: Plot) -> None:
    for mark in plot.marks:
        _draw_mark(axes, mark)
    placed = layout.Placed(plot)
    for side, name, scale in ((axes.xaxis, "x", placed.x), (axes.yaxis, "y", placed.y)):
        axes.set(**{f"{name}scale": "log" if scale.axis.log else "linear", f"{name}lim": scale.limits})
        side.set_label_text(scale.axis.label, parse_math=False)
        if (names := scale.axis.names) is not None:
            side.set_ticks(
                [x for x, _ in names], [text for _, text in names], rotation=90, size=7, parse_math=False
            )
        elif scale.axis.whole:
            side.set_major_locator(MaxNLocator(integer=True))
    if plot.x is None:
        axes.set_aspect("equal")
        axes.set_axis_off()


def _draw_mark(axes: Any, mark: Mark) -> None:
    look: dict[str, Any] = {"color": mark.colour, "label": mark.label or None}
    match mark:
        case Line():
            axes.plot(*mark.points.T, ls="--" if mark.dashed else "-", **look)
        case Dots():
            axes.plot(*mark.points.T, "o", ms=0.72 * mark.size, mew=0, **look)
        case Shade():
            axes.add_collection(PolyCollection(chart.pieces(mark.points), alpha=mark.opacity, lw=0, **look))
        case Outline():
            style: dict[str, Any] = {
                "fc": mark.fill or "none",
                "ec": mark.colour,
                "ls": "--" if mark.dashed else "-",
            }
            axes.add_patch(Polygon(mark.points, label=mark.label, zorder=1 if mark.fill else 3, **style))
        case Ring():
            axes.add_patch(Circle(tuple(mark.points[0]), mark.radius, fill=False, lw=2, zorder=3, **look))
        case Rule():
            axes.axline(*mark.points, ls="--", zorder=4, **look)
        case Caption():
            offset = 0, -11 if mark.below else 9
            axes.annotate(
                mark.text,
                mark.points[0],
                offset,
                textcoords="offset points",
                ha="center",
                va="center",
                parse_math=False,
            )


def _key(mark: Mark) -> Any:
    if isinstance(mark, Shade):
        return Patch(color=mark.colour, alpha=mark.opacity, lw=0)
    if isinstance(mark, Dots):
        return Line2D([], [], color=mark.colour, marker="o", ls="")
    return Line2D(
        [], [], color=mark.colour, ls="--" if getattr(mark, "dashed", isinstance(mark, Rule)) else "-"
    )
