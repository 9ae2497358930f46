"""Line plots of the trade-offs behind a choice of sparsity or of rank."""

from typing import TYPE_CHECKING, Any

from unicone._core.arrays import Floats
from unicone.report.drawing.chart import BLUE, GREY, RED, Axis, Chart, Dots, Line, Mark, Plot, Row, points

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEW_POINTS = 30


def curve_figure(curve: Any) -> "Figure":
    """The least error against the budget of nonzeros.

    Parameters
    ----------
    curve : Curve
        From `Fronts.curve`.

    Examples
    --------
    >>> import unicone
    >>> fronts = unicone.pareto_fronts([[1.0, 0.0], [1.0, 1.0]], [[1.0, 2.0], [3.0, 2.5]])
    >>> unicone.curve_figure(fronts.curve()).axes[0].get_xlabel()
    'nonzeros in H'
    """
    from unicone.report.drawing.as_figure import figure

    return figure(sparsity_chart(curve.budgets, curve.relative_errors, "nonzeros in H"), 7.0)


def rank_figure(estimate: Any) -> "Figure":
    """The evidence for an estimated rank: each component's strength, and the best fit at each rank.

    Parameters
    ----------
    estimate : RankEstimate
        From `estimate_rank`, or an `unmix` result's `rank_estimate`.

    Examples
    --------
    >>> import unicone
    >>> from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances
    >>> X = add_noise(smooth_spectra(30, 3) @ sparse_abundances(3, 200, 2), 0.01)
    >>> [axes.get_xlabel() for axes in unicone.rank_figure(unicone.estimate_rank(X)).axes]
    ['component', 'rank']
    """
    from unicone.report.drawing.as_figure import figure

    return figure(rank_chart(estimate))


def sparsity_chart(
    nonzeros: Floats, errors: Floats, label: str, chosen: tuple[float, float] | None = None
) -> Chart:
    marks = _joined(nonzeros, 100 * errors, "" if chosen is None else "least error found")
    if chosen is not None:
        marks.append(Dots(points(chosen[0], 100 * chosen[1]), RED, "this result", 10))
    # The error starts at 100%, and the choices that matter lie near its floor.
    return [Row([Plot(marks, Axis(label), Axis("relative error (%)", log=bool(errors.min() > 1e-6)))])]


def rank_chart(estimate: Any) -> Chart:
    ranks, chosen = estimate.ranks, estimate.ranks == estimate.rank

    def plot(values: Floats, x: str, y: Axis, more: list[Mark]) -> Plot:
        dot = Dots(points(ranks[chosen], values[chosen]), RED, f"rank {estimate.rank}", 10)
        return Plot([*_joined(ranks, values), *more, dot], Axis(x, whole=True), y)

    threshold = Line(points(ranks[[0, -1]], estimate.threshold), GREY, "threshold", dashed=True)
    strengths = plot(estimate.strengths, "component", Axis("strength", log=True), [threshold])
    return [
        Row([strengths, plot(100 * estimate.errors, "rank", Axis("least relative error (%)", 0.0), [])], 2)
    ]


def _joined(x: Floats, y: Floats, label: str = "") -> list[Mark]:
    line = Line(points(x, y), BLUE, label)
    return [line, Dots(line.points, BLUE)] if len(x) < _FEW_POINTS else [line]
