"""The fronts of all columns, and the solutions that they lead to."""

import bisect
import dataclasses
import math
from typing import Any, Protocol

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.columns import power_of_two
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.leastsq import NNLSResult, RowScaled
from unicone.sparse.fronts.batch import ColumnSet, SparseProblem
from unicone.sparse.fronts.unweighted import Unweighted
from unicone.sparse.results import CostTable, Curve, SparseResult
from unicone.sparse.selection.curve import error_curve
from unicone.sparse.selection.levels import (
    EXACT_FIT,
    Budget,
    Goal,
    checked_goal,
    chosen,
    out_of_reach,
    require_target,
    select,
)


class Solutions(Protocol):
    def fill(self, levels: Ints, H: Floats, start: int) -> None:
        """Writes each column's solution at its level into H, which is zero, from column `start` on."""


@record
class BlockFronts:
    """The fronts of one batch, in its scales. The last rows of `costs` and `lower` hold for deeper levels."""

    columns: ColumnSet
    scales: Floats
    norms: Floats
    missing: Bools
    costs: Floats
    lower: Floats | None
    solutions: Solutions


@record
class Fronts:
    """For each column and each number of components, the least error and the solution that reaches it.

    With `noise`, each cost is a chi-square, or for counts a deviance. Fronts can be pickled. They hold no
    reference to X, except under `noise` to the samples with gaps, with counts or with weights by entry.

    Attributes
    ----------
    table : CostTable
        The costs, in multiples of `unit ** 2`.
    unit : float
        1, unless the data is so large or small that its squares would overflow or lose digits.
    """

    table: CostTable
    unit: float
    _solutions: list[tuple[ColumnSet, Solutions]]
    _is_vector: bool
    _unweighted: Unweighted | None = None

    def __repr__(self) -> str:
        levels, n = self.table.costs.shape
        return f"Fronts(costs=<{levels} x {n}>, atoms={self.atoms}, optimal={self.optimal})"

    @property
    def costs(self) -> Floats:
        """`costs[k, j]` is the squared error of sample j with at most k components, or its weighted cost."""
        return self._squared(self.table.costs)

    @property
    def lower(self) -> Floats | None:
        """Proven lower bounds on `costs`, or None if every cost is proved optimal."""
        return None if self.table.lower is None else self._squared(self.table.lower)

    @property
    def optimal(self) -> bool:
        """Whether every cost is proved optimal."""
        return self.table.lower is None

    @property
    def squared_norm(self) -> float:
        """`|X|^2` over the entries that were fitted, or its weighted form: the cost of an H of zeros."""
        return self.table.squared_norm * self.unit * self.unit

    @property
    def bands(self) -> int:
        return self.table.bands

    @property
    def atoms(self) -> int:
        return self.table.atoms

    def select(
        self,
        *,
        budget: Budget = None,
        k: int | None = None,
        target_error: float | None = None,
        noise: float | None = None,
        rule: str = "exact",
        n_jobs: int | None = None,
    ) -> SparseResult:
        """Minimises the total error, taking one solution from each column's front.

        Parameters
        ----------
        budget, k, target_error, n_jobs
            As in `sparse_nnls`. No sample takes more components than the fronts' `max_k`.
        noise : float, optional
            For `budget="auto"`, the deviation of an entry in the units of the costs: by default 1 if the
            fronts were made with `noise`, and otherwise estimated.
        rule : {"exact", "greedy"}
            "greedy" repeatedly takes the best gain per nonzero that fits, and reports its bound in `gap`.

        Returns
        -------
        SparseResult
        """
        noise = 1.0 if noise is None and isinstance(budget, str) and self._unweighted else noise
        goal = checked_goal(budget, k, target_error, noise, rule)
        with threads.limit(n_jobs):
            return self._reach(goal)

    def at(self, levels: Any, *, n_jobs: int | None = None) -> SparseResult:
        """The best solution with at most `levels[j]` atoms in column j."""
        costs, levels = self.table.costs, checks.real_array("levels", levels)
        if levels.shape != costs.shape[1:] or (levels.size and levels.dtype.kind not in "iu"):
            raise InputError(f"levels must be {costs.shape[1]} whole numbers, one for each column")
        if levels.size and not 0 <= levels.min() <= levels.max() < len(costs):
            raise InputError(f"levels must lie between 0 and {len(costs) - 1}")
        if np.isinf(costs[0, levels == 0]).any():
            raise InputError("levels must be at least 1 when the weights sum to one")
        with threads.limit(n_jobs):
            return self._solution(levels.astype(np.intp))

    def curve(self, points: int | None = None, *, n_jobs: int | None = None) -> Curve:
        """The least error at every budget, or at no more than `points` of them."""
        curve = error_curve(self.table, points=points, n_jobs=n_jobs)
        return dataclasses.replace(curve, squared_errors=self._squared(curve.squared_errors))

    def _reach(self, goal: Goal) -> SparseResult:
        if not goal.couples_columns and goal.k != 0:
            deepest = len(self.table.costs) - 1
            return self._solution(np.full(self.table.costs.shape[1], min(goal.k or deepest, deepest)))
        if goal.target_error is not None and self._unweighted and not self._unweighted.loss.is_even:
            return self._reach_unweighted(goal, goal.target_error)
        selection = select(self.table, goal.in_units_of(self.unit))
        require_target(self.table, goal, selection)
        result = self._solution(selection.levels)
        return dataclasses.replace(
            result, optimal=selection.optimal, gap=selection.gap * self.unit * self.unit
        )

    def _reach_unweighted(self, goal: Goal, target: float) -> SparseResult:
        """The best weighted solution at the budget where its unweighted error falls to the target.

        The weighted costs cannot show that no smaller budget reaches it, so it is not called optimal.
        """

        def within(budget: int) -> SparseResult:
            return self._reach(dataclasses.replace(goal, budget=budget, target_error=None))

        whole = within(self.table.costs.size)
        if whole.relative_error > max(target, EXACT_FIT):
            raise out_of_reach(target, whole.relative_error)
        budgets = range(int(np.isinf(self.table.costs[0]).sum()), whole.nonzeros)
        first = bisect.bisect(
            budgets, False, key=lambda q: within(q).relative_error <= max(target, EXACT_FIT)
        )
        return dataclasses.replace(within(budgets[first]) if first < len(budgets) else whole, optimal=False)

    def _solution(self, levels: Ints) -> SparseResult:
        table = self.table
        H, errors = np.zeros((table.atoms, len(levels))), chosen(table.costs, levels)
        gaps = np.zeros(len(levels)) if table.lower is None else errors - chosen(table.lower, levels)

        def fill(block: tuple[ColumnSet, Solutions]) -> int:
            columns, solutions = block
            if isinstance(columns, slice):
                solutions.fill(levels[columns], H, columns.start)
            else:
                solutions.fill(levels[columns], part := np.zeros((len(H), len(columns))), 0)
                H[:, columns] = part
            return int(np.count_nonzero(H[:, columns] > 0))

        # Columns with gaps are in a slice too, which they overwrite.
        sliced = sum(isinstance(columns, slice) for columns, _ in self._solutions)
        nonzeros = sum(threads.run(fill, self._solutions[:sliced]))
        error, gap = float(errors.sum()), 0.0 if table.lower is None else float(np.nansum(gaps))
        if math.isnan(error) or sliced < len(self._solutions):
            threads.run(fill, self._solutions[sliced:])
            missing = np.isnan(errors)
            H[:, missing] = gaps[missing] = np.nan
            error, nonzeros = math.nan if missing.all() else float(np.nansum(errors)), int(np.sum(H > 0))
        if self._unweighted:
            fit = NNLSResult.of(H, *self._unweighted.measure(H, np.sqrt(errors) * self.unit))
        else:
            relative, squares = (
                math.nan if math.isnan(error) else float(table.relative(error)),
                self._squared(errors),
            )
            total = 0.0 if math.isnan(error) else error * self.unit * self.unit
            fit = NNLSResult(H, relative, squares, math.sqrt(table.squared_norm) * self.unit, total, squares)
        return SparseResult(
            H=H[:, 0] if self._is_vector else H,
            relative_error=fit.relative_error,
            nonzeros=nonzeros,
            optimal=gap == 0,
            gap=gap * self.unit * self.unit,
            chi_square=fit.chi_square,
            squared_errors=fit.squared_errors,
            gaps=self._squared(gaps),
            data_norm=fit.data_norm,
            chi_squares=fit.chi_squares,
        )

    def _squared(self, values: Floats) -> Floats:
        if self.unit == 1:
            return values
        with np.errstate(over="ignore", under="ignore"):
            return values * self.unit * self.unit


def join(problem: SparseProblem, parts: list[BlockFronts], depth: int) -> Fronts:
    """Puts the parts side by side in one scale, down to level `depth`."""
    # A zero column's scale is arbitrary, unless its weights must sum to one.
    sizes = [part.scales if problem.sum_to_one else part.norms for part in parts]
    largest = max((float(size.max()) for size in sizes), default=0.0)
    unit = 1.0 if largest == 0 or 1e-100 < largest < 1e100 else power_of_two(largest)
    shape, (bands, atoms) = (depth + 1, problem.n), problem.loss.W.shape
    costs, squared_norm = np.empty(shape) if problem.shared else np.full(shape, np.nan), 0.0
    exact = all(part.lower is None or _is_closed(part.costs, part.lower, depth) for part in parts)
    lower = None if exact else np.full(shape, np.nan)
    for part, size in zip(parts, sizes, strict=True):
        squares, norms = np.square(size / unit), part.norms / unit
        squared_norm += float(norms @ norms)
        squares[part.missing] = np.nan
        _spread(part.costs, squares, problem.sum_to_one, costs, part.columns)
        if lower is not None:
            _spread(
                part.costs if part.lower is None else part.lower,
                squares,
                problem.sum_to_one,
                lower,
                part.columns,
            )
    table = CostTable(costs, squared_norm, bands, atoms, lower, problem.gaps)
    solutions = [(part.columns, part.solutions) for part in parts]
    return Fronts(table, unit, solutions, problem.loss.is_vector, _unweighted(problem, parts))


def _unweighted(problem: SparseProblem, parts: list[BlockFronts]) -> Unweighted | None:
    loss, shared = problem.loss, problem.shared
    if loss.noise is None:
        return None
    norms = np.zeros(problem.n)
    for part in parts:
        norms[part.columns] = part.norms
    if shared is None:
        return Unweighted(norms, None, None, slice(None), loss.take(slice(None)))
    others = np.concatenate(
        [np.arange(0), *(part.columns for part in parts if not isinstance(part.columns, slice))]
    )
    shadow = shared.X.shadow if isinstance(shared.X, RowScaled) else None
    return Unweighted(norms, shared.deviations, shadow, others, loss.take(others))


def _is_closed(costs: Floats, lower: Floats, depth: int) -> bool:
    levels = np.arange(min(len(lower), depth + 1))
    return np.array_equal(lower[levels], costs[np.minimum(levels, len(costs) - 1)])


def _spread(source: Floats, squares: Floats, sum_to_one: bool, whole: Floats, columns: ColumnSet) -> None:
    target = whole[:, columns]
    rows = min(len(source), len(target))
    np.multiply(source[sum_to_one:rows], squares, out=target[sum_to_one:rows])
    if sum_to_one:
        target[0] = squares + np.inf
    target[rows:] = target[rows - 1]
    if not isinstance(columns, slice):
        whole[:, columns] = target
