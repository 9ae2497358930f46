"""The three ways of drawing a chart, and the placing that two of them share."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor

from unicone import InputError
from unicone.identifiability import ambiguity
from unicone.report.ambiguity_figure import ambiguity_figure
from unicone.report.drawing import as_html, chart, layout
from unicone.report.drawing.as_figure import figure
from unicone.report.drawing.as_png import png
from unicone.report.drawing.chart import Axis, Dots, Line, Map, Plot, Row, Shade
from unicone.report.profiles import Along


@given(
    st.lists(st.floats(-1e290, 1e290).filter(lambda x: not 0 < abs(x) < 1e-280), min_size=1, max_size=4),
    st.booleans(),
)
def test_any_values_fall_on_the_axis_between_distinct_ticks(values, log):
    values = np.array(values)
    scale = layout.Scale(Axis(log=log), values)
    places = scale.place(values[values > 0] if log else values)
    assert ((places >= 0) & (places <= 1)).all()
    texts = [text for _, text in scale.ticks(6)]
    assert len(set(texts)) == len(texts) <= 10


@pytest.mark.parametrize(
    ("ends", "log"),
    [((400, 2500), False), ((-1e-7, 3e-7), False), ((0.02, 5e4), True), ((1e6, 1e6 + 2), False)],
)
def test_a_tick_stands_where_its_number_belongs(ends, log):
    scale = layout.Scale(Axis(log=log), np.array(ends, float))
    ticks = scale.ticks(6)
    assert len(ticks) >= 3
    assert [place for place, _ in ticks] == pytest.approx(
        [scale.place(float(text.replace(",", ""))) for _, text in ticks]
    )


def test_a_path_starts_again_after_a_gap():
    line = Line(chart.points([0, 1, np.nan, 3, 4], [0, 4, 0, 2, 2]), chart.RED)
    placed = layout.Placed(Plot([line], Axis("", 0, 4), Axis("", 0, 4)))
    assert as_html.path(placed.marks[0]) == "M0 4000 1000 0M3000 2000 4000 2000"


def test_a_map_runs_through_the_scale_and_greys_what_is_masked():
    picture = layout.picture(Map(np.array([[0, 1, 2, 9, np.nan]]), ""), top=2).convert("RGB")
    expected = [chart.RAMP[0], chart.RAMP[4], chart.RAMP[-1], chart.RAMP[-1], chart.MASKED]
    assert np.array(picture)[0].tolist() == [list(ImageColor.getrgb(colour)) for colour in expected]


def test_the_png_and_the_figure_put_a_bar_in_the_same_corner():
    bar = Shade(chart.bars(np.array([0.9]), 0.8, 1.0, 0.2), chart.RED)
    rows = [Row([Plot([bar], Axis("", 0, 1), Axis("", 0, 1))])]
    figure(rows).savefig(drawn := BytesIO())
    for file in (BytesIO(png(rows)), drawn):
        red = (np.array(Image.open(file).convert("RGB")) == ImageColor.getrgb(chart.RED)).all(axis=2)
        down, across = np.argwhere(red).mean(axis=0) / red.shape
        assert down < 0.25
        assert across > 0.85


def test_a_curve_breaks_where_bands_were_left_out_and_keeps_a_lone_one():
    numbers = np.r_[0:15, 20, 25:40]
    line, dots = Along(400.0 + 10 * numbers, numbers, "band").curve(np.ones(31), chart.RED)
    assert [len(piece) for piece in chart.pieces(line.points)] == [15, 1, 15]
    assert isinstance(dots, Dots)
    assert dots.points.tolist() == [[600, 1]]


def test_a_long_curve_is_thinned_but_keeps_its_spike():
    values = np.zeros(50_000)
    values[31_415] = 7
    points = Along(None, np.arange(50_000), "band").curve(values, chart.RED)[0].points
    assert len(points) <= 1500
    assert [31_416, 7] in points.tolist()


def test_of_many_names_the_largest_get_bars():
    plot = Along([f"word {i}" for i in range(500)], np.arange(500), "band").bars(
        np.arange(500.0), chart.RED, ""
    )
    assert [name for _, name in plot.x.names][:2] == ["word 499", "word 498"]


def test_the_bands_figure_has_bars_under_names_and_curves_along_numbers():
    W = pd.DataFrame([[2.0, 1.0], [1.0, 2.0], [1.0, 1.0]], ["Na", r"$\oops$", "K"], ["tea", "coffee"])
    H = pd.DataFrame([[1.0, 0.0, 1.0], [0.0, 1.0, 1.0]], W.columns, [0.5, 1.0, 2.0])
    result = ambiguity(W, H)
    drawn = ambiguity_figure(W, H, result)
    drawn.savefig(BytesIO(), dpi=20)
    bars, curves = drawn.axes[:2]
    assert (bars.get_title(), [text.get_text() for text in bars.get_xticklabels()]) == ("tea", list(W.index))
    edge = curves.collections[0].get_paths()[0].vertices
    assert edge[:3] == pytest.approx(np.column_stack([H.columns, result.H_low[0]]))
    with pytest.raises(InputError, match="these factors"):
        ambiguity_figure(W[:2], H, result)
