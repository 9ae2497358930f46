"""A plot on the unit square, with its ticks, and a map as a picture: what the page and the PNG draw."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image, ImageColor

from unicone._core.arrays import Floats
from unicone.report.drawing import chart
from unicone.report.drawing.chart import Axis, Map, Mark, Outline, Plot, Ring, Rule

_MARGIN = 0.04
_DIAGRAM_MARGIN = 0.14
_SHADES = 255
_LEAST = 1e-300


class Scale:
    """One direction of a plot."""

    def __init__(self, axis: Axis, values: Floats, margin: float = _MARGIN) -> None:
        self.axis = axis
        seen = self._stretched(values[values > 0] if axis.log else values[np.isfinite(values)])
        low, high = (float(seen.min()), float(seen.max())) if len(seen) else (0.0, 1.0)
        low = low if axis.low is None else float(self._stretched(axis.low))
        # Values that differ only by rounding are one value.
        is_flat = high - low <= max(1e-7 * abs(low), _LEAST)
        room = margin * (
            10 * (abs(low) if abs(low) > _LEAST and not axis.log else 1.0) if is_flat else high - low
        )
        self.low = low - room * (axis.low is None)
        self.high = max(high, low) + room if axis.high is None else float(self._stretched(axis.high))

    @property
    def limits(self) -> tuple[float, float]:
        return (10**self.low, 10**self.high) if self.axis.log else (self.low, self.high)

    def place(self, values: object) -> Floats:
        return (self._stretched(values) - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Places, and their text."""
        marked = self.axis.names
        if marked is None:
            marked = tuple((value, number(value)) for value in self._round_values(most))
        return [
            (place, text)
            for value, text in marked
            if -1e-9 <= (place := float(self.place(value))) <= 1 + 1e-9
        ]

    def _round_values(self, most: int) -> list[float]:
        if self.axis.log and (decades := self.high - self.low) > 0.7:
            powers = range(math.floor(self.low), math.ceil(self.high), math.ceil(decades / most))
            return [lead * 10.0**power for power in powers for lead in ((1, 2, 5) if decades < 2.5 else (1,))]
        low, high = self.limits
        least = max((high - low) / most, float(self.axis.whole), 1e-300)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(lead * power for lead in (1, 2, 5, 10) if lead * power >= least * (1 - 1e-9))
        return [
            count * step for count in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        ]

    def _stretched(self, values: object) -> Floats:
        array = np.asarray(values, float)
        return np.log10(np.maximum(array, 1e-300)) if self.axis.log else array


class Placed:
    """A plot's marks on the unit square, y downward. Rings become outlines, and rules become lines."""

    def __init__(self, plot: Plot) -> None:
        marks = [_ring(mark) if isinstance(mark, Ring) else mark for mark in plot.marks]
        seen = np.vstack([np.empty((0, 2)), *(mark.points for mark in marks if not isinstance(mark, Rule))])
        if plot.x is None or plot.y is None:
            reach = np.ptp(seen, axis=0).max() or 1.0
            # A flat diagram still needs room for its captions.
            seen = np.vstack([seen, seen.mean(axis=0) - reach / 4, seen.mean(axis=0) + reach / 4])
            self.x, self.y = (Scale(Axis(names=()), values, _DIAGRAM_MARGIN) for values in seen.T)
        else:
            self.x, self.y = Scale(plot.x, seen[:, 0]), Scale(plot.y, seen[:, 1])
        self.aspect = (self.x.high - self.x.low) / (self.y.high - self.y.low) if plot.x is None else None
        self.marks = [self._placed(mark) for mark in marks]

    def _placed(self, mark: Mark) -> Mark:
        places = np.column_stack([self.x.place(mark.points[:, 0]), 1 - self.y.place(mark.points[:, 1])])
        if not isinstance(mark, Rule):
            return replace(mark, points=np.clip(places, 0, 1))
        along = (places[1] - places[0]) / np.linalg.norm(places[1] - places[0])
        return chart.Line(places[0] + np.outer([-3, 3], along), mark.colour, mark.label, dashed=True)


def number(value: float) -> str:
    return (
        f"{value:,.0f}" if 1e4 <= abs(value) < 1e7 and value % 1 == 0 else f"{value:.10g}".replace("e+0", "e")
    )


def picture(panel: Map, top: float) -> Image.Image:
    """One pixel for each value."""
    if panel.classes:
        shades, colours = panel.values % _SHADES, [ImageColor.getrgb(chart.colour(i)) for i in range(_SHADES)]
    else:
        stops = np.array([ImageColor.getrgb(stop) for stop in chart.RAMP])
        places = np.linspace(0, len(stops) - 1, _SHADES)
        colours = np.transpose([np.interp(places, range(len(stops)), part) for part in stops.T]).tolist()
        shades = np.rint(np.clip(panel.values / top, 0, 1) * (_SHADES - 1))
    image = Image.fromarray(np.nan_to_num(shades, nan=_SHADES).astype(np.uint8))
    image.putpalette(np.array([*colours, ImageColor.getrgb(chart.MASKED)], np.uint8).tobytes())
    return image


def _ring(ring: Ring) -> Outline:
    turns = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    return Outline(
        ring.points + ring.radius * chart.points(np.cos(turns), np.sin(turns)), ring.colour, ring.label
    )
