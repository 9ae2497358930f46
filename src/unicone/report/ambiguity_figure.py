"""The picture of the feasible bands."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Floats
from unicone._core.errors import InputError
from unicone.identifiability import Ambiguity, Given, component_names, percentages
from unicone.report.drawing import chart
from unicone.report.drawing.chart import Axis, Plot, Row
from unicone.report.profiles import Along

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COMPONENTS = 12


def ambiguity_figure(
    W: Any,
    H: Any,
    ambiguity: Ambiguity,
    *,
    names: Sequence[object] | None = None,
    bands: Any = None,
    samples: Any = None,
) -> "Figure":
    """Draws each column of W and each row of H inside its feasible band.

    Of more than 12 components, those whose shares range most widely are shown.

    Parameters
    ----------
    W, H
        The factors given to `ambiguity`.
    ambiguity : Ambiguity
        Its result.
    names : sequence, optional
        One for each component.
    bands, samples : array_like, optional
        Numbers or names for the rows of W and for the columns of H. Names give bars in place of curves.
        DataFrames bring their own.

    Examples
    --------
    >>> import unicone
    >>> W, H = [[2.0, 1.0], [1.0, 2.0]], [[1.0, 0.0, 1.0], [0.0, 1.0, 1.0]]
    >>> len(unicone.ambiguity_figure(W, H, unicone.ambiguity(W, H)).axes)
    4
    """
    from unicone.report.drawing.as_figure import figure

    given = Given.checked(W, H)
    if not isinstance(ambiguity, Ambiguity) or (ambiguity.W_low.shape, ambiguity.H_low.shape) != (
        given.W.shape,
        given.H.shape,
    ):
        raise InputError("`ambiguity` must be the result of `ambiguity(W, H)` for these factors")
    (m, r), n = given.W.shape, given.H.shape[1]
    labels = component_names(_or_own(names, W, "columns"), r)
    sides = (
        (
            Along(_or_own(bands, W, "index"), np.arange(m), "band"),
            given.W.T,
            ambiguity.W_low.T,
            ambiguity.W_high.T,
        ),
        (
            Along(_or_own(samples, H, "columns"), np.arange(n), "sample"),
            checks.finite_matrix("H", given.H),
            ambiguity.H_low,
            ambiguity.H_high,
        ),
    )
    plots = []
    shown = np.sort(np.argsort(-np.ptp(ambiguity.share, axis=1), kind="stable")[:_MOST_COMPONENTS])
    for place, k in enumerate(shown):
        share = "its abundance: {} to {} of the total".format(*percentages(*ambiguity.share[k]))
        for title, (along, *rows) in zip((chart.short(labels[k]), share), sides, strict=True):
            plots.append(_plot(along, [row[k] for row in rows], chart.colour(place), title))
    return figure([Row(plots, 2, "Every end of these bands is attained by a factorization of WH")], 14.0)


def _or_own(labels: Any, factor: Any, axis: str) -> Any:
    return getattr(factor, axis) if labels is None and hasattr(factor, "columns") else labels


def _plot(along: Along, curves: list[Floats], colour: str, title: str) -> Plot:
    if along.names is not None:
        return along.bars(curves[0], colour, title, limits=curves[1:])
    return Plot(along.curve(curves[0], colour, limits=curves[1:]), along.axis, Axis(low=0.0), title, 130)
