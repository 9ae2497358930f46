"""The picture of two factorizations of one product."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from unicone._core import checks
from unicone._core.arrays import Floats
from unicone._core.errors import InputError
from unicone.identifiability import Alternative
from unicone.identifiability.given import Given
from unicone.report.ssc_figure import component_names, draw_simplex, outline, plane_through, projected
from unicone.ssc.search.columns import Columns

_MOST_COMPONENTS = 6


def alternative_figure(
    W: Any,
    H: Any,
    alternative: Alternative,
    *,
    names: Sequence[object] | None = None,
    wavelengths: Any = None,
) -> Figure:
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
    """
    if not isinstance(alternative, Alternative):
        raise InputError("there is no alternative factorization to draw")
    given = Given.checked(W, H)
    (m, r), inverse = given.W.shape, alternative.inverse(given.W.shape[1])
    labels = component_names(names, r)
    position = np.arange(1, m + 1) if wavelengths is None else checks.real_array("wavelengths", wavelengths)
    if position.shape != (m,):
        raise InputError(f"wavelengths must have {m} entries, but its shape is {position.shape}")
    other_W = given.W @ inverse
    first, second = given.W / _sizes(given.W), other_W / _sizes(other_W)
    moved = np.argsort(-np.abs(first - second).sum(axis=0), kind="stable")

    figure = Figure(figsize=(11, 4.4), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    shown = np.sort(moved[:_MOST_COMPONENTS])
    for place, j in enumerate(shown):
        left.plot(position, first[:, j], color=f"C{place}")
        left.plot(position, second[:, j], color=f"C{place}", ls="--")
    left.set(xlabel="row of W" if wavelengths is None else "wavelength (nm)", ylabel="share of the column")
    left.set_title("Columns of W: given (solid) and alternative (dashed)")
    for text in left.legend(
        left.lines[::2], [labels[j] for j in shown], loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    ).get_texts():
        text.set_parse_math(False)

    plane = plane_through(*np.eye(r)[np.sort(np.resize(moved, 2))])
    draw_simplex(right, projected(Columns(given.H, 0.0, _sizes(given.W)), [plane])[0], plane, labels)
    corners = _sizes(given.W)[:, None] * inverse
    # With W of either sign a corner may lie past infinity, where no picture has a place for it.
    if (corners.sum(axis=0) > 0).all():
        other = outline((plane @ (corners / corners.sum(axis=0))).T)
        right.add_patch(
            Polygon(other, fill=False, color="tab:red", ls="--", lw=1.5, zorder=3, label="alternative")
        )
        right.autoscale_view()
    right.set_title("Both simplices hold every column" + "\n(a projection)" * (r > 3))
    figure.legend(*right.get_legend_handles_labels(), loc="outside lower right", ncols=4, frameon=False)
    return figure


def _sizes(W: Floats) -> Floats:
    sums = np.abs(W).sum(axis=0)
    return np.where(sums > 0, sums, sums.max() or 1.0)
