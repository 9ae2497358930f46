"""The scatter level of H, and the definition of the SSC by a larger cone.

The level is the least p for which `{x >= 0 : e'x >= p |x|}` lies in cone(H). A vector v of the dual cone
cuts off `{x >= 0 : v'x <= 0}`, and the level is the largest norm of the projection of e on such a set. So
any v gives a lower bound, and the extreme rays for any subset of the columns give an upper bound.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import field
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone._core.sampling import sample_indices
from unicone.ssc.certificate import Witness
from unicone.ssc.clock import Clock, OutOfTime
from unicone.ssc.exact import whole
from unicone.ssc.result import SSCResult, Step, Verdict
from unicone.ssc.search.columns import Columns
from unicone.ssc.search.enumeration import ExtremeRays, OutOfReach
from unicone.ssc.search.steps import decide, uninterrupted
from unicone.ssc.search.witness import project
from unicone.ssc.verdict import ThreeOutcomes

_BUDGET = 100_000_000
_FEWEST_CLIMBS, _MOST_CLIMBS = 4, 32
_CLIMB_ROUNDS, _CLIMB_STEPS = 4, 12
_CLIMB_ENTRIES, _CLIMB_WORK = 40_000, 3_000_000
# A step this long acts much like a linear program, and lands on a facet.
_TILT = 10.0


@record
class ScatterLevel:
    """Proved bounds on the scatter level, which are equal if `exact`.

    The level is 1 for separable H and at most `sqrt(r)`. From rank 3 on, the SSC holds exactly when it
    is below `threshold`, which is `sqrt(r - 1)`.
    """

    lower: float
    upper: float
    exact: bool
    threshold: float

    def __str__(self) -> str:
        return f"{self.lower:.4g}" if self.exact else f"between {self.lower:.4g} and {self.upper:.4g}"


@record
class LargerConeResult(ThreeOutcomes):
    """Whether cone(H) contains the larger cone. On failure, `witness` is an integer v with `H'v >= 0` and
    `v'x < 0` for some x in that cone."""

    verdict: Verdict
    reason: str
    scatter: ScatterLevel
    witness: tuple[int, ...] | None = field(default=None, repr=False)


def scatter_level(
    H: Any,
    *,
    time_limit: float = 300,
    zero_tol: float = 0.0,
    row_scale: Any = None,
    n_jobs: int | None = None,
) -> ScatterLevel:
    """Finds the least p for which `{x >= 0 : e'x >= p |x|}` lies in cone(H): the lower, the more scattered.

    It is exact where the extreme rays that matter can be enumerated, and bounded elsewhere. The arguments
    are those of `check_ssc`.

    Examples
    --------
    >>> level = scatter_level([[1, 3, 3, 1, 0, 0], [3, 1, 0, 0, 1, 3], [0, 0, 1, 3, 3, 1]])
    >>> level.exact, round(level.upper, 3), round(level.threshold, 3)
    (True, 1.298, 1.414)
    """
    with threads.limit(n_jobs):
        return _bounded(Columns(H, zero_tol, row_scale), time_limit).level()


def check_larger_cone(
    H: Any,
    q: float,
    *,
    time_limit: float = 300,
    zero_tol: float = 0.0,
    row_scale: Any = None,
    n_jobs: int | None = None,
) -> LargerConeResult:
    """Decides whether `{x >= 0 : e'x >= q |x|}` lies in cone(H), for a given `1 <= q < sqrt(r - 1)`.

    This is the definition of Lin et al., and it implies the SSC. The other arguments are those of
    `check_ssc`.

    References
    ----------
    Lin, Ma, Li, Chi and Ambikapathi, Identifiability of the simplex volume minimization criterion for blind
    hyperspectral unmixing: the no-pure-pixel case, 2015.

    Examples
    --------
    >>> H = [[1, 3, 3, 1, 0, 0], [3, 1, 0, 0, 1, 3], [0, 0, 1, 3, 3, 1]]
    >>> check_larger_cone(H, 1.4).verdict.value, check_larger_cone(H, 1.2).verdict.value
    ('holds', 'fails')
    """
    with threads.limit(n_jobs):
        columns = Columns(H, zero_tol, row_scale)
        q = checked_cone("q", q, columns.r)
        return larger_cone_verdict(_bounded(columns, time_limit), q)


def checked_cone(name: str, q: float, r: int) -> float:
    q = checks.number(name, q, low=1.0)
    if q > 1 and Fraction(q) ** 2 >= r - 1:
        raise InputError(f"`{name}` must be 1, or below sqrt(r - 1) = {math.sqrt(r - 1):.6g}, not {q}")
    return q


def larger_cone_verdict(bounds: "ScatterBounds", q: float) -> LargerConeResult:
    level, squared, cone = bounds.level(), Fraction(q) ** 2, f"the cone for q = {q:.6g}"
    if bounds.upper <= squared:
        reason = f"cone(H) contains {cone}, as the scatter level is at most {level.upper:.6g}."
        return LargerConeResult(Verdict.HOLDS, reason, level)
    if bounds.lower > squared:
        reason = f"cone(H) leaves out part of {cone}, as the scatter level is at least {level.lower:.6g}."
        return LargerConeResult(Verdict.FAILS, reason, level, bounds.ray)
    reason = f"The scatter level is only known to lie between {level.lower:.6g} and {level.upper:.6g}."
    return LargerConeResult(Verdict.UNDECIDED, reason, level)


def _bounded(columns: Columns, time_limit: float) -> "ScatterBounds":
    clock = Clock.checked(time_limit)
    return ScatterBounds(columns, uninterrupted(decide(columns, clock)), clock).tightened()


class ScatterBounds:
    """Exact bounds on the squared level, at first from the SSC's outcome. `ray` attains the lower one."""

    def __init__(self, columns: Columns, ssc: SSCResult, clock: Clock) -> None:
        self.columns, self.clock, r = columns.timed(clock), clock, columns.r
        self.ray: tuple[int, ...] | None = None
        self.lower, self.upper = Fraction(1), Fraction(r)
        if ssc.verdict is Verdict.HOLDS:
            self.upper = Fraction(1 if ssc.step is Step.SEPARABLE else max(1, r - 1))
        if isinstance(ssc.certificate, Witness):
            self._offer(ssc.certificate.x)

    def tightened(self) -> "ScatterBounds":
        """Brings the bounds as close as the usual budget of work and the clock allow."""
        self.enumerate(_BUDGET)
        self.climb()
        return self

    def enumerate(self, budget: int) -> bool:
        """Lowers the upper bound until it meets the level. False if the budget or the time ran out first."""
        try:
            if self.lower < self.upper:
                self.clock.check()
                self._enumerate(ExtremeRays(self.columns.r, self.clock, budget=budget))
        except (OutOfReach, OutOfTime):
            return False
        return True

    def climb(self) -> None:
        """Raises the lower bound by a local search."""
        if self.lower < self.upper and self.clock.left:
            with suppress(OutOfTime):
                self._climb()

    def level(self) -> ScatterLevel:
        lower, upper = math.sqrt(self.lower), math.sqrt(self.upper)
        return ScatterLevel(lower, upper, self.lower == self.upper, math.sqrt(self.columns.r - 1))

    def _offer(self, ray: tuple[int, ...]) -> None:
        if (squared := _squared_level(ray)) > self.lower:
            self.lower, self.ray = squared, ray

    def _enumerate(self, cone: ExtremeRays) -> None:
        """Adds the columns that cut off the worst rays, until the very worst belongs to the dual cone."""
        columns, squared_level = self.columns, cache(_squared_level)
        working = columns.seed()
        rows, added = columns.take(working), set[int]()
        while True:
            self.clock.check()
            rays = cone.rays
            # A ray on the wall of the starting cone may hide worse ones behind that wall.
            walled = np.array([max(ray) == 2 * sum(ray) for ray in rays])
            levels = np.array([float(squared_level(ray)) for ray in rays])
            order = np.lexsort((-levels, ~walled))[: 2 * columns.r]
            worst = rays[order[0]]
            if not walled.any():
                worst = max((rays[i] for i in np.flatnonzero(levels == levels.max())), key=squared_level)
                self.upper = min(self.upper, squared_level(worst))
            points = cone.points()[order]
            products = points @ rows.T
            cuts = set(working[products.argmin(axis=1)[products.min(axis=1) < -1e-12]].tolist()) - added
            if products[0].min() >= -1e-12 or not cuts:
                cut = columns.violated_exactly(worst)
                if cut is None:
                    self._offer(worst)
                    return
                cuts = {cut, *columns.violated(points).tolist()} - added
            for column in columns.integers(np.array(sorted(cuts))):
                cone.add(column)
            added |= cuts

    def _climb(self) -> None:
        """Looks for a deep facet from scattered points, those by the emptiest corners first."""
        columns, r = self.columns, self.columns.r
        rng = np.random.default_rng(0)
        # Deep facets rest on ordinary columns too, not only on the purest.
        working = sample_indices(columns.n, _CLIMB_ENTRIES // r, including=columns.seed())
        corners = np.argsort(columns.take(working).max(axis=0), kind="stable")
        count = np.clip(_CLIMB_WORK // (r * r * len(working)), _FEWEST_CLIMBS, _MOST_CLIMBS)
        # Each start leans from a corner toward the centre of a face. The faces are of every size.
        faces = rng.random((count, r)) < np.geomspace(1 / r, 0.8, count)[:, None]
        points = np.maximum(np.eye(r)[np.resize(corners, count)], faces * rng.uniform(0.6, 0.9, (count, r)))
        for _ in range(_CLIMB_ROUNDS):
            atoms = columns.block(working)
            found = [self._deepest_normal(atoms, point) for point in points]
            normals = np.array(sorted(found, key=lambda v: -np.linalg.norm(_projection(v))))
            lowest, violated = columns.lowest(normals)
            if lowest[0] > -1e-12:
                break
            working = np.union1d(working, violated)
        # Columns sum to 1, so adding a multiple of e lifts every product by that much.
        inside = normals + (1e-12 - np.minimum(lowest, 0))[:, None]
        ray = max((whole(map(Fraction, normal)) for normal in inside.tolist()), key=_squared_level)
        if columns.violated_exactly(ray) is None:
            self._offer(ray)

    def _deepest_normal(self, atoms: Floats, point: Floats) -> Floats:
        """Tilts the normal against the point, moves the point as far as that allows, and repeats."""
        best, height = np.ones(len(point)), 0.0
        normal = np.zeros(len(point))
        for _ in range(_CLIMB_STEPS):
            self.clock.check()
            normal = project(atoms, normal - _TILT * point / np.linalg.norm(point))
            if (size := np.linalg.norm(normal)) < 1e-9:
                # The point is inside cone(H), so it moves toward its corner.
                point = (point / point.max()) ** 2
                continue
            normal = normal / size + 1e-12
            point = _projection(normal)
            if point @ point < height + 1e-9:
                break
            best, height = normal, float(point @ point)
        return best


def _projection(v: Floats) -> Floats:
    """Of e on `{x >= 0 : v'x <= 0}`."""
    _, total, squares = _active_sums(v.tolist())
    return np.asarray(np.maximum(1 - max(total, 0) / squares * v, 0))


def _squared_level(ray: tuple[int, ...]) -> Fraction:
    if min(ray) >= 0:
        return Fraction(1)
    count, total, squares = _active_sums(ray)
    return Fraction(count * squares - max(total, 0) ** 2, squares)


def _active_sums(v: Sequence[Any]) -> tuple[int, Any, Any]:
    """The count, sum and sum of squares of the entries of v where `(e - t v)+`, the projection, is positive.

    The multiplier t is that sum over that sum of squares, or 0 if the sum is negative.
    """
    entries = sorted(v)
    total, squares = sum(entries), sum(entry * entry for entry in entries)
    while total > 0 and total * entries[-1] > squares:
        entries.pop()
        total, squares = sum(entries), sum(entry * entry for entry in entries)
    return len(entries), total, squares
