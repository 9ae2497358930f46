"""The charts of what a fit leaves."""

import numpy as np

from unicone.report.drawing.chart import BLUE, Axis, Chart, Dots, Map, Plot, Row, points
from unicone.report.profiles import peaks
from unicone.report.view import View

_RMS = "root mean square"


def sample_residuals(view: View) -> Chart:
    """Where the fit is poor, and how many components each sample uses."""
    titles = f"Residual of each {view.noun}", f"Components in each {view.noun}"
    if not view.is_image:
        return [
            _dots(view, "residual", Axis(_RMS, 0.0), titles[0]),
            _dots(view, "material_count", Axis("", 0.0, whole=True), titles[1]),
        ]
    residual, count = (view.layers(name)[0] for name in ("residual", "material_count"))
    # A few wild pixels must not darken all the rest.
    top = float(f"{np.quantile(np.nan_to_num(residual), 0.999):.2g}") or 1.0
    rows = [
        Row([Map(residual, titles[0])], quantity=_RMS, top=top),
        Row([Map(count, titles[1])], quantity="count", top=float(np.nanmax(count, initial=1))),
    ]
    if view.summary.get("unexplained"):
        unfitted = Map(view.layers("unexplained")[0], "What the library cannot fit", ("fitted", "not fitted"))
        rows.append(Row([unfitted]))
    return rows


def band_residuals(view: View) -> Chart:
    values, along, title = view.result.band_residuals, view.bands, "Residual of each band"
    if values is None:
        return []
    if along.names is not None:
        return [Row([along.bars(values, BLUE, title, _RMS, log=view.has_uneven_bands)])]
    return [Row([Plot(along.curve(values, BLUE), along.axis, Axis(_RMS, 0.0), title, 150)])]


def _dots(view: View, layer: str, y: Axis, title: str) -> Row:
    """Of many samples, the worst are always among those drawn."""
    values, along = view.result.layers(layer)[0], view.samples
    kept = peaks(np.nan_to_num(values))
    x = along.axis if along.names is None else Axis("sample", whole=True)
    return Row([Plot([Dots(points(along.positions[kept], values[kept]), BLUE, size=5)], x, y, title, 170)])
