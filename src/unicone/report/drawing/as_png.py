"""The overview as a PNG. It has only maps, and plots of lines, dots and shades."""

import importlib.util
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from unicone._core.arrays import Floats
from unicone.report.drawing import chart, layout
from unicone.report.drawing.chart import INK, Chart, Dots, Line, Map, Mark, Plot, Row, Shade

_WIDTH = 1100
_EDGE, _GAP, _LINE, _TICKS = 14, 12, 22, 58
_TALLEST_MAP = 380
_GRID = "#e6e9ee"
# Shapes are drawn this many times too large, which smooths their edges.
_FINER = 2


def png(rows: Chart) -> bytes:
    parts = [_strip(_EDGE / 2)]
    for row in rows:
        parts += [_text(row.title)] if row.title else []
        width = (_WIDTH - 2 * _EDGE + _GAP) // row.across - _GAP
        for first in range(0, len(row.panels), row.across):
            panels = row.panels[first : first + row.across]
            parts.append(
                _beside(
                    [_map(x, row, width) if isinstance(x, Map) else _plot(x, width) for x in panels], width
                )
            )
        parts += [*_keys(row), _strip(_GAP)]
    whole, top = _strip(sum(part.height for part in parts)), 0
    for part in parts:
        whole.paste(part, (0, top))
        top += part.height
    whole.save(stream := BytesIO(), "png", compress_level=1)
    return stream.getvalue()


@cache
def _font(size: int = 13) -> Any:
    """Matplotlib's, which knows many scripts. Finding it does not import Matplotlib."""
    package = importlib.util.find_spec("matplotlib")
    file = Path((package and package.origin) or "").parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return (
        ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)
        if file.exists()
        else ImageFont.load_default(size)
    )


def _strip(height: float, width: int = _WIDTH) -> Image.Image:
    return Image.new("RGB", (width, int(height)), "white")


def _write(image: Image.Image, x: float, y: float, text: str, anchor: str = "lm", size: int = 13) -> None:
    ImageDraw.Draw(image).text((x, y), text, INK, _font(size), anchor)


def _text(text: str) -> Image.Image:
    _write(strip := _strip(_LINE + 4), _EDGE, _LINE / 2, text, size=15)
    return strip


def _beside(panels: list[Image.Image], width: int) -> Image.Image:
    line = _strip(max(panel.height for panel in panels))
    for place, panel in enumerate(panels):
        line.paste(panel, (_EDGE + place * (width + _GAP), 0))
    return line


def _map(panel: Map, row: Row, width: int) -> Image.Image:
    height = min(round(width / panel.aspect), _TALLEST_MAP)
    size = round(height * panel.aspect), height
    image = _strip(_LINE + height + 6, width)
    image.paste(layout.picture(panel, row.top).resize(size, Image.Resampling.NEAREST), (0, _LINE))
    _write(image, 0, _LINE / 2, panel.title)
    return image


def _plot(plot: Plot, width: int) -> Image.Image:
    placed, size = layout.Placed(plot), np.array([width - _TICKS - _GAP, plot.height])
    across, up = placed.x.ticks(max(3, width // 110)), placed.y.ticks(max(4, plot.height // 40))
    upright = placed.x.axis.names is not None
    depth = int(max((_font(9).getlength(text) for _, text in across), default=0)) + 8 if upright else _LINE
    image = _strip(_LINE + plot.height + depth + _LINE * bool(placed.x.axis.label), width)
    shapes = Image.new("RGB", tuple(_FINER * size), "white")
    pen = ImageDraw.Draw(shapes, "RGBA")
    for place, text in up:
        pen.line(
            [(0, (1 - place) * shapes.height), (shapes.width, (1 - place) * shapes.height)], _GRID, _FINER
        )
        _write(image, _TICKS - 6, _LINE + (1 - place) * plot.height, text, "rm", 12)
    for mark in placed.marks:
        _draw(pen, mark, _FINER * size * mark.points)
    pen.rectangle((0, 0, shapes.width - 1, shapes.height - 1), outline=chart.GREY, width=_FINER)
    image.paste(shapes.reduce(_FINER), (_TICKS, _LINE))
    names = _strip(width, depth)
    for place, text in across:
        if upright:
            _write(names, depth - 4, _TICKS + place * size[0], text, "rm", 9)
        else:
            _write(image, _TICKS + place * size[0], _LINE + plot.height + 5, text, "mt", 12)
    if upright:
        turned = names.transpose(Image.Transpose.ROTATE_90).crop((_TICKS - 5, 0, width, depth))
        image.paste(turned, (_TICKS - 5, _LINE + plot.height))
    _write(image, _TICKS, _LINE / 2, ": ".join(filter(None, [plot.title, placed.y.axis.label])))
    _write(image, _TICKS + size[0] / 2, image.height - _LINE / 2, placed.x.axis.label, "mm")
    return image


def _draw(pen: ImageDraw.ImageDraw, mark: Mark, places: Floats) -> None:
    for piece in chart.pieces(places):
        if isinstance(mark, Shade):
            pen.polygon(piece.ravel().tolist(), (*ImageColor.getrgb(mark.colour), round(255 * mark.opacity)))
        elif isinstance(mark, Dots):
            reach = _FINER * mark.size / 2
            for box in np.hstack([piece - reach, piece + reach]).tolist():
                pen.ellipse(box, mark.colour)
        else:
            pen.line(piece.ravel().tolist(), mark.colour, 2 * _FINER)


def _keys(row: Row) -> list[Image.Image]:
    """The colour scale and the legend, wrapped into lines."""
    lines, left = [], float(_WIDTH)
    if row.quantity:
        lines.append(_strip(_LINE))
        _write(lines[0], _EDGE, _LINE / 2, text := f"{row.quantity}   0")
        left = _EDGE + _font().getlength(text) + 6
        lines[0].paste(
            layout.picture(Map(np.linspace(0, 1, 160) + np.zeros((10, 1)), ""), 1.0), (int(left), 6)
        )
        _write(lines[0], left + 166, _LINE / 2, layout.number(row.top))
        left += 230
    for mark in row.legend:
        length = 46 + _font().getlength(mark.label)
        if left + length > _WIDTH:
            lines.append(_strip(_LINE))
            left = _EDGE
        reach = 1 if isinstance(mark, Line) else 5
        ImageDraw.Draw(lines[-1]).rectangle(
            (left, _LINE / 2 - reach, left + 18, _LINE / 2 + reach), mark.colour
        )
        _write(lines[-1], left + 24, _LINE / 2, mark.label)
        left += length
    return lines
