"""The charts of what `unmix` found."""

from typing import TYPE_CHECKING

import numpy as np

from unicone._core.arrays import Floats
from unicone.report.drawing import chart
from unicone.report.drawing.chart import Axis, Chart, Map, Mark, Plot, Row, Shade
from unicone.report.profiles import MOST_NAMES
from unicone.report.view import MOST_DRAWN, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from unicone.pipeline.results.unmixing import Unmixing

# Samples whose neighbours correlate this well follow a course, as in a chromatogram.
_SMOOTH = 0.8
# Under this their order tells nothing, and they are grouped instead.
_UNORDERED = 0.2
# Fewer bands than this are an instrument's channels, and read best as curves even if they have names.
_FEW_BANDS = 16
_MARKED = 12
_VISIBLE = 0.02


def overview_figure(result: "Unmixing") -> "Figure":
    from unicone.report.drawing.as_figure import figure

    return figure(overview(View(result)))


def overview(view: View) -> Chart:
    """Where each class or component is, above the components' profiles."""
    return (cover(view) or abundances(view)) + profiles(view)


def abundances(view: View) -> Chart:
    if view.is_image:
        return [_maps(view, "fractions", "share of the pixel")]
    title = _some_of(view, len(view.drawn)) or "Contributions"
    rows, along = view.result.factors.rows, view.samples
    amounts = rows[:, view.pixels] * view.units[:, None]
    has_axis = "sample_axis" in view.result.frame.attrs or along.axis.names
    if along.names is None and len(view.pixels) > 2 and (has_axis or _continuity(amounts) > _SMOOTH):
        marks: list[Mark] = []
        for place, (index, name) in enumerate(zip(view.drawn, view.titles, strict=True)):
            marks += along.curve(rows[index] * view.units[index], chart.colour(place), name)
        return [Row([Plot(marks, along.axis, Axis("summed over the bands" * view.is_blind, 0.0), title)])]
    totals = amounts.sum(axis=0)
    return [_stacked(view, amounts[view.drawn] / np.where(totals > 0, totals, np.nan), view.titles, title)]


def cover(view: View) -> Chart:
    if (classes := view.result.cover_by_class) is None:
        return []
    fractions = view.layers("cover")
    if not view.is_image:
        return [_stacked(view, fractions, list(map(chart.short, classes.classes)), "Cover")]
    drawn = np.sort(
        np.argsort(-classes.areas, kind="stable")[: min(MOST_DRAWN - 1, np.count_nonzero(classes.areas))]
    )
    dominant = Map(
        np.where(np.isnan(fractions[0]), np.nan, fractions.argmax(axis=0)), "dominant class", classes.classes
    )
    maps = [dominant, *(Map(fractions[index], chart.short(classes.classes[index])) for index in drawn)]
    return [Row(maps, chart.evenly(len(maps), 5), quantity="cover")]


def presence(view: View) -> Chart:
    if not view.is_image or view.result.presence_rows is None:
        return []
    return [_maps(view, "presence", "probability of presence")]


def profiles(view: View) -> Chart:
    """The columns of W, each with the band that `trust` gives it."""
    factors, trust = view.result.factors, view.result.trust
    columns = factors.used[view.drawn]
    W = factors.W * factors.brightness
    if view.is_blind and not view.is_image:
        W = W / np.maximum(np.abs(W).sum(axis=0), np.finfo(float).tiny)
    limits = None if trust is None or not trust.radius.any() else [edge[:, columns] for edge in trust.band(W)]
    return [_profiles(view, W[:, columns], view.titles, "Spectra" if view.is_image else "Profiles", limits)]


def lacking(view: View) -> Chart:
    findings = view.result.findings
    if findings is None or not findings.lacking.size:
        return []
    titles = [f"unknown {number + 1}" for number in range(findings.lacking.shape[1])]
    return [_profiles(view, findings.lacking, titles, "What the library seems to lack")]


def _maps(view: View, layer: str, quantity: str) -> Row:
    """Of a library, none that would look empty."""
    maps = [
        Map(values, name) for values, name in zip(view.layers(layer)[view.drawn], view.titles, strict=True)
    ]
    maps = [each for each in maps if view.is_blind or (each.values > _VISIBLE).any()] or maps[:1]
    title = _some_of(view, len(maps))
    return Row(maps, max(chart.evenly(len(maps), 5 if len(maps) < 11 else 4), 2), title, quantity)


def _some_of(view: View, count: int) -> str:
    return f"{count} of the {len(view.listed)} components" * (count < len(view.listed))


def _profiles(
    view: View, W: Floats, titles: list[str], title: str, limits: list[Floats] | None = None
) -> Row:
    along = view.bands
    if along.names is not None and not (view.is_image and len(W) < _FEW_BANDS):
        return along.bar_plots(W, titles, title, limits, view.has_uneven_bands)
    marks = [
        mark
        for place, name in enumerate(titles)
        for mark in along.curve(
            W[:, place], chart.colour(place), name, limits and [edge[:, place] for edge in limits]
        )
    ]
    marks.sort(key=lambda mark: not isinstance(mark, Shade))
    return Row([Plot(marks, along.axis, Axis(low=0.0 if W.min() >= 0 else None), title, 260)])


def _stacked(view: View, shares: Floats, titles: list[str], title: str) -> Row:
    """A bar for each sample, divided among the rows of `shares`."""
    shares, count = np.nan_to_num(shares), len(view.result.valid)
    x = np.arange(1.0, len(view.pixels) + 1)
    axis = view.samples.named(view.pixels, x)
    if axis.names is None and count > MOST_NAMES:
        label = f"{count:,} samples" if len(x) == count else f"{len(x):,} of {count:,} samples"
        marked: list[tuple[float, str]] = []
        if _continuity(shares) < _UNORDERED:
            shares = shares[:, np.lexsort((-shares.max(axis=0), shares.argmax(axis=0), ~shares.any(axis=0)))]
            label += ", grouped by their largest part"
        else:
            some = np.linspace(0, len(x) - 1, _MARKED).astype(int)
            marked = list(view.samples.named(view.pixels[some], x[some]).names or ())
            label += ", in their order"
        axis = Axis(label, 0.5, len(x) + 0.5, tuple(marked))
    tops, width = np.cumsum(shares, axis=0), 0.85 if len(x) <= MOST_NAMES else 1.0
    marks: list[Mark] = [
        Shade(chart.bars(x, tops[place] - shares[place], tops[place], width), chart.colour(place), name)
        for place, name in enumerate(titles)
    ]
    if (rest := np.where(tops[-1] > 0, 1 - tops[-1], 0.0)).max() > _VISIBLE:
        marks.append(Shade(chart.bars(x, 1 - rest, 1.0, width), chart.MASKED, "all others"))
    return Row([Plot(marks, axis, Axis("share of the sample", 0.0, 1.0), title, 200)])


def _continuity(rows: Floats) -> float:
    """The correlation of each sample with the next."""
    rows = np.nan_to_num(rows)
    rows = rows / (np.abs(rows).max() or 1.0)
    centred = rows - rows.mean(axis=1, keepdims=True)
    return float((centred[:, 1:] * centred[:, :-1]).sum() / ((centred * centred).sum() or 1.0))
