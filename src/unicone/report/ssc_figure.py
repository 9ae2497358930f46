"""The picture of the SSC: the simplex, the columns of H, the inscribed circle and a witness."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Ints
from unicone._core.errors import InputError
from unicone._core.sampling import sample_indices
from unicone.identifiability import component_names
from unicone.report.drawing import chart
from unicone.report.drawing.chart import Caption, Chart, Dots, Mark, Outline, Plot, Ring, Row, Rule
from unicone.ssc import Columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DOTS = 2000
_MOST_PANELS = 6
_HULL_DIRECTIONS = 36
_SIEVE_DIRECTIONS = 12
_OUTLINE_DIRECTIONS = 360
# About the width of a line in the picture.
_UNSEEN = 1e-3
_LONGEST_NAME = 18
_NAME_WIDTH = 0.05


def ssc_figure(
    H: Any,
    *,
    witness: Any = None,
    row_scale: Any = None,
    zero_tol: float = 0.0,
    names: Sequence[object] | None = None,
) -> "Figure":
    """Draws the columns of H in the simplex, with the circle that their hull must contain.

    Above rank 3, each panel is an orthogonal projection. A circle that leaves the hull there shows a failure,
    but one that stays inside proves nothing.

    Parameters
    ----------
    H : array_like or sparse, r x n
    witness : array_like, optional
        The `witness` of a failed check. It is drawn as the line that has every column on one side, and
        cuts or touches the circle.
    row_scale, zero_tol
        As given to `check_ssc`.
    names : sequence, optional
        One for each row of H.

    Examples
    --------
    >>> import unicone
    >>> H = [[0, 1, 1], [1, 0, 1], [1, 1, 0]]
    >>> len(unicone.ssc_figure(H, witness=unicone.check_ssc(H).witness).axes)
    1
    """
    from unicone.report.drawing.as_figure import figure

    rows = ssc_chart(Columns(H, zero_tol, row_scale), witness, names)
    return figure(rows, 3.7 * rows[0].across + 3)


def ssc_chart(columns: Columns, witness: Any, names: Sequence[object] | None) -> Chart:
    r, labels = columns.r, component_names(names, columns.r)
    # The components without a nearly pure column are the likeliest to fail, so they are shown first.
    order = np.argsort(columns.take(_drawn(columns)).max(axis=0), kind="stable")
    pairs = np.resize(order, (min(_MOST_PANELS, math.ceil(r / 2)), 2)) if r > 3 else [(0, min(1, r - 1))]
    planes = [plane_through(*np.eye(r)[sorted(pair)]) for pair in pairs]
    normal = None if witness is None else _checked_witness(witness, r)
    if normal is not None and r > 3:
        planes = [plane_through(normal, np.eye(r)[np.argsort(normal)[1]]), *planes[: _MOST_PANELS - 1]]
    ring = Ring(
        np.zeros((1, 2)), chart.ORANGE, "inscribed cone", 1 / math.sqrt(r * (r - 1)) if r > 2 else 0.0
    )
    plots = [
        Plot([*simplex(dots, plane, labels), ring], height=330)
        for plane, dots in zip(planes, projected(columns, planes), strict=True)
    ]
    if normal is not None:
        plots[0].marks.append(_witness(planes[0], normal))
    title = "The SSC asks the hull of the columns to contain the circle" + " (projections)" * (r > 3)
    return [Row(plots, chart.evenly(len(plots), 3), title)]


def plane_through(first: Floats, second: Floats) -> Floats:
    """Two orthonormal rows, orthogonal to e, that span these directions and put them at the bottom."""
    left, right = (_unit(direction - direction.mean()) for direction in (first, second))
    return np.array([_unit(right - left), _unit(-right - left)])


def projected(columns: Columns, planes: list[Floats]) -> list[Floats]:
    """For each plane, some of the columns in it, among them the outermost of all."""
    drawn = _drawn(columns)
    sample = _nonzero(columns.take(drawn))
    fences = np.vstack([_fences(sample @ plane.T, plane) for plane in planes])
    outward = np.vstack([_directions(_HULL_DIRECTIONS) @ plane for plane in planes])
    H, zero_tol = columns.problem.H, columns.problem.zero_tol
    scaled_fences = fences * np.array(columns.problem.scale, dtype=np.float64)

    def outermost(indices: Ints) -> Ints:
        rows = columns.take(indices)
        reach = np.where(rows.any(axis=1), outward @ rows.T, -np.inf)
        return np.unique(indices[reach.argmax(axis=1)])

    @np.errstate(over="ignore", invalid="ignore")
    def beyond_sample(block: slice) -> Ints:
        # A column's side of a fence does not depend on its sum, so most are never normalised.
        sides = fences @ columns.block(block) if zero_tol else scaled_fences @ H[:, block]
        beyond = block.start + np.flatnonzero(sides.min(axis=0) < 0)
        return outermost(beyond) if len(beyond) > len(outward) else beyond

    with threads.limit(None):
        beyond = np.concatenate([drawn[:1], *threads.run(beyond_sample, columns.blocks())])
    rows = _nonzero(columns.take(np.union1d(drawn, outermost(beyond))))
    return [rows @ plane.T for plane in planes]


def simplex(dots: Floats, plane: Floats, labels: list[str]) -> list[Mark]:
    """The simplex with its named corners, the dots, and their hull."""
    marks: list[Mark] = [
        Outline(outline(dots), chart.BLUE, "hull of the columns", "#dbe9f6"),
        Outline(outline(plane.T), chart.INK, "simplex"),
        Dots(dots, chart.BLUE, "columns of H", 2.5 if len(dots) > 300 else 6),
    ]
    # Corners too close for a name each share one.
    groups = (np.linalg.norm(plane.T[:, None] - plane.T, axis=2) < _NAME_WIDTH).argmax(axis=1)
    leaders = np.unique(groups)
    places = plane.T[leaders].round(6)
    for leader, place in zip(leaders, places, strict=True):
        members = np.flatnonzero(groups == leader)
        if len(places) <= 6 or np.linalg.norm(place) >= np.sort(np.linalg.norm(places, axis=1))[-4]:
            text = labels[members[0]] if len(members) == 1 else f"{len(members)} others"
            marks.append(
                Caption(place[None], chart.INK, text=chart.short(text, _LONGEST_NAME), below=place[1] < 0)
            )
    return marks


def outline(points: Floats) -> Floats:
    """The corners of the convex hull in order, but for those too blunt to see."""
    farthest = (_directions(_OUTLINE_DIRECTIONS) @ points.T).argmax(axis=1)
    return np.asarray(points[list(dict.fromkeys(farthest.tolist()))])


def _drawn(columns: Columns) -> Ints:
    """A sample of the columns, of which one at least is not zero."""
    drawn = sample_indices(columns.n, _MOST_DOTS)
    return drawn if columns.take(drawn).any() else columns.seed()


def _nonzero(rows: Floats) -> Floats:
    return np.asarray(rows[rows.any(axis=1)])


def _directions(count: int) -> Floats:
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _fences(dots: Floats, plane: Floats) -> Floats:
    """A few rows f, such that a column with every `f'h >= 0` adds nothing visible to the dots' hull."""
    compass = _directions(_SIEVE_DIRECTIONS)
    corners = dots[(compass @ dots.T).argmax(axis=1)]
    edges = np.roll(corners, -1, axis=0) - corners
    edges = edges[np.linalg.norm(edges, axis=1) > 1e-9]
    inward = edges[:, ::-1] * [-1, 1] / np.linalg.norm(edges, axis=1, keepdims=True)
    # Edges alone do not close off a polygon that is flat.
    if len(inward) < 3 or (corners @ inward.T).std(axis=0).min() < 10 * _UNSEEN:
        inward = np.vstack([inward, compass])
    return np.asarray(inward @ plane - ((corners @ inward.T).min(axis=0) - _UNSEEN)[:, None])


def _checked_witness(witness: Any, r: int) -> Floats:
    normal = checks.real_array("witness", witness).astype(np.float64)
    if normal.shape != (r,) or not np.isfinite(normal).all() or normal.min() == normal.max():
        raise InputError(f"witness must be {r} finite numbers that are not all equal")
    return np.asarray(normal / np.abs(normal).max())


def _witness(plane: Floats, normal: Floats) -> Rule:
    """The line `normal'x = 0`, where x is the centre of the simplex plus a point of the plane."""
    a, b = plane @ normal
    foot = -normal.mean() / (a * a + b * b) * np.array([a, b])
    return Rule(np.array([foot, foot + 0.05 * _unit(np.array([-b, a]))]), chart.RED, "witness")


def _unit(vector: Floats) -> Floats:
    length = np.linalg.norm(vector)
    return vector / length if length > 1e-9 else 0 * vector
