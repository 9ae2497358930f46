"""Values along the bands or the samples: curves along a numeric axis, and bars under labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.errors import InputError
from unicone.report.drawing import chart
from unicone.report.drawing.chart import INK, Axis, Dots, Line, Mark, Plot, Row, Shade

MOST_NAMES = 100

_MOST_POINTS = 1500
_FEW_POINTS = 20
_LONGEST_NAME = 18
_LARGEST_BARS = 20
_DATES = 12
_FEW_BARS = 40
_LOG_SPAN = 1e-5


class Along:
    """The entries on one axis of the data. `labels` are numbers, dates, names or None.

    `numbers` count the entries in the input from 0, so that a curve breaks where some were left out.
    """

    def __init__(self, labels: Any, numbers: Ints, noun: str, title: str = "") -> None:
        values = numbers + 1.0 if labels is None else np.asarray(labels)
        if values.shape != numbers.shape:
            raise InputError(f"there are {len(numbers)} {noun}s, but their labels' shape is {values.shape}")
        self.noun = noun
        self.names: list[str] | None = None
        self.axis = Axis(title or noun, whole=labels is None)
        if values.dtype.kind == "M":
            self.positions = (values - values.min()) / np.timedelta64(1, "s")
            marked = np.linspace(0, len(values) - 1, _DATES).astype(int)
            dates = np.datetime_as_string(values[marked], unit="auto")
            self.axis = Axis(
                title, names=tuple(zip(self.positions[marked].tolist(), dates.tolist(), strict=True))
            )
        elif values.dtype.kind in "iuf":
            self.positions = values.astype(np.float64)
        else:
            self.names, self.positions = [str(label) for label in values], numbers + 1.0
            self.axis = self.named(np.arange(len(values)), self.positions)
        # A sensor's next detector may step back.
        steps = np.diff(self.positions) * np.sign(self.positions[-1] - self.positions[0])
        self._runs = np.r_[0, np.cumsum((np.diff(numbers) > 1) | (steps < 0))]

    def named(self, entries: Ints, positions: Floats) -> Axis:
        """An axis with these entries at these positions, each under its name if there is room."""
        limits = positions[0] - 0.6, positions[-1] + 0.6
        if self.names is None or len(entries) > MOST_NAMES:
            return Axis(self.noun, *limits, whole=True)
        names = [chart.short(self.names[entry], _LONGEST_NAME) for entry in entries]
        return Axis("", *limits, names=tuple(zip(positions.tolist(), names, strict=True)))

    def curve(
        self, values: Floats, colour: str, label: str = "", limits: Any = None, dashed: bool = False
    ) -> list[Mark]:
        """A line, over a band if `limits` gives its two edges."""
        kept = peaks(np.nan_to_num(values))
        breaks = np.flatnonzero(np.diff(self._runs[kept])) + 1
        x, y, *edges = (
            np.insert(each[kept], breaks, np.nan) for each in (self.positions, values, *(limits or ()))
        )
        marks: list[Mark] = [Shade(chart.band(x, *edges), colour, opacity=0.22)] if edges else []
        marks.append(Line(chart.points(x, y), colour, label, dashed))
        # A point between two breaks has no line to show it.
        present = np.pad(~np.isnan(y), 1)
        alone = present[1:-1] & ((len(kept) < _FEW_POINTS and not dashed) | ~(present[:-2] | present[2:]))
        return [*marks, Dots(chart.points(x[alone], y[alone]), colour, size=5)] if alone.any() else marks

    def bars(
        self, values: Floats, colour: str, title: str, label: str = "", limits: Any = None, log: bool = False
    ) -> Plot:
        """A bar for each entry or, of very many, the largest, with whiskers if `limits` gives their ends."""
        many, log = len(values) > MOST_NAMES, log and values.max() > 0
        entries = np.argsort(-values, kind="stable")[:_LARGEST_BARS] if many else np.arange(len(values))
        x, floor = np.arange(1.0, len(entries) + 1), _LOG_SPAN * values.max() * log
        marks: list[Mark] = [
            Shade(
                chart.bars(x, floor, np.maximum(values[entries], floor) if log else values[entries]), colour
            )
        ]
        if limits is not None:
            low, high = (np.maximum(edge[entries], floor) for edge in limits)
            marks.append(Shade(chart.bars(x, low, high, min(0.2, len(x) / 400)), INK, opacity=0.7))
        label = (
            f"{label} (the {len(entries)} largest of {len(values):,} {self.noun}s)".lstrip()
            if many
            else label
        )
        return Plot(
            marks,
            self.named(entries, x),
            Axis(label, floor if values.min() >= 0 or log else None, log=log),
            title,
            110,
        )

    def bar_plots(self, columns: Floats, titles: list[str], title: str, limits: Any, log: bool) -> Row:
        """One plot for each column. Of wide, stacked plots only every third and the last has the names."""
        stacked, plots = _FEW_BARS < len(columns) <= MOST_NAMES, []
        for k, name in enumerate(titles):
            plot = self.bars(
                columns[:, k], chart.colour(k), name, "", limits and [edge[:, k] for edge in limits], log
            )
            if stacked and k % 3 < 2 and k < len(titles) - 1 and plot.x is not None:
                plot = replace(plot, x=replace(plot.x, names=()))
            plots.append(plot)
        return Row(plots, 1 if stacked else 2, title)


def peaks(values: Floats) -> Ints:
    """All the entries or, of very many, the least and the greatest of each run."""
    if len(values) <= _MOST_POINTS:
        return np.arange(len(values))
    width = -(-2 * len(values) // _MOST_POINTS)
    runs = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    return np.unique(np.arange(len(runs)) * width + [runs.argmin(axis=1), runs.argmax(axis=1)])
