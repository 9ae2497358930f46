"""What templates/chart.html needs. Shapes are SVG that stretches, and text is HTML, to suit any width."""

import base64
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from unicone._core.arrays import Bools
from unicone.report.drawing import chart, layout
from unicone.report.drawing.chart import Dots, Mark, Outline

_UNITS = 4000


def path(mark: Mark) -> str:
    """The `d` of a placed mark."""
    if isinstance(mark, Dots):
        places = np.rint(_UNITS * mark.points[~np.isnan(mark.points).any(axis=1)]).astype(int)
        return "".join(f"M{x} {y}h0" for x, y in places.tolist())
    present: Bools = ~np.isnan(mark.points.sum(axis=1))
    first = present & ~np.r_[False, present[:-1]]
    places = np.rint(_UNITS * mark.points[present]).astype(int).tolist()
    steps = (
        f"{'M' if new else ' '}{x} {y}" for new, (x, y) in zip(first[present].tolist(), places, strict=True)
    )
    return "".join(steps) + "z" * isinstance(mark, Outline)


def embedded(image: Image.Image | bytes) -> str:
    if isinstance(image, Image.Image):
        image.save(stream := BytesIO(), "png", compress_level=3)
        image = stream.getvalue()
    return "data:image/png;base64," + base64.b64encode(image).decode("ascii")


#: The names that the template uses.
HELPERS: dict[str, Any] = {
    "Placed": layout.Placed,
    "picture": layout.picture,
    "number": layout.number,
    "embedded": embedded,
    "path": path,
    "kind": lambda shown: type(shown).__name__,
    "UNITS": _UNITS,
    "RAMP": chart.RAMP,
}
