"""The picture of two factorizations of one product."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.errors import InputError
from unicone.identifiability import Alternative, Given, component_names
from unicone.report.drawing import chart
from unicone.report.drawing.chart import Axis, Chart, Mark, Outline, Plot, Row
from unicone.report.profiles import Along
from unicone.report.ssc_figure import outline, plane_through, projected, simplex
from unicone.ssc import Columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COMPONENTS = 6


def alternative_figure(
    W: Any,
    H: Any,
    alternative: Alternative,
    *,
    names: Sequence[object] | None = None,
    wavelengths: Any = None,
) -> "Figure":
    """Draws both sets of columns of W, and both simplices around the same columns of H.

    Columns of W are drawn with their absolute values summing to 1. At high rank, those that differ most are
    shown.

    Parameters
    ----------
    W, H
        The factors given to `identifiability`.
    alternative : Alternative
        The `alternative` of its result.
    names : sequence, optional
        One for each component.
    wavelengths : array_like, optional
        In nm, one for each row of W.

    Examples
    --------
    >>> import unicone
    >>> W, H = [[2.0, 1.0], [1.0, 2.0]], [[1.0, 0.0, 1.0], [0.0, 1.0, 1.0]]
    >>> other = unicone.identifiability(W, H, model="nmf").alternative
    >>> len(unicone.alternative_figure(W, H, other).axes)
    2
    """
    from unicone.report.drawing.as_figure import figure

    if not isinstance(alternative, Alternative):
        raise InputError("there is no alternative factorization to draw")
    given = Given.checked(W, H)
    along = Along(
        wavelengths, np.arange(len(given.W)), "band", "" if wavelengths is None else "wavelength (nm)"
    )
    return figure(alternative_chart(given, alternative, names, along), 13.0)


def alternative_chart(
    given: Given, alternative: Alternative, names: Sequence[object] | None, along: Along
) -> Chart:
    r = given.W.shape[1]
    inverse, labels = alternative.inverse(r), component_names(names, r)
    other_W = given.W @ inverse
    first, second = given.W / _sizes(given.W), other_W / _sizes(other_W)
    moved = np.argsort(-np.abs(first - second).sum(axis=0), kind="stable")

    curves: list[Mark] = []
    for place, j in enumerate(np.sort(moved[:_MOST_COMPONENTS])):
        curves += along.curve(first[:, j], chart.colour(place), chart.short(labels[j]))[:1]
        curves += along.curve(second[:, j], chart.colour(place), dashed=True)[:1]

    plane = plane_through(*np.eye(r)[np.sort(np.resize(moved, 2))])
    shapes = simplex(projected(Columns(given.H, 0.0, _sizes(given.W)), [plane])[0], plane, labels)
    corners = _sizes(given.W)[:, None] * inverse
    # With W of either sign a corner may lie past infinity, where no picture has a place for it.
    if (corners.sum(axis=0) > 0).all():
        other = outline((plane @ (corners / corners.sum(axis=0))).T)
        shapes.append(Outline(other, chart.RED, "alternative", dashed=True))
    plots = [
        Plot(curves, along.axis, Axis("share of the column"), "Given (solid) and alternative (dashed)", 330),
        Plot(shapes, title="Both simplices hold every column" + " (a projection)" * (r > 3)),
    ]
    return [Row(plots, 2)]


def _sizes(W: Floats) -> Floats:
    sums = np.abs(W).sum(axis=0)
    return np.where(sums > 0, sums, sums.max() or 1.0)
