"""The fronts of all columns, and the solutions that they lead to."""

import dataclasses
import math
from typing import Any, Protocol

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.columns import power_of_two
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.sparse.fronts.batch import SparseProblem
from unicone.sparse.results import CostTable, Curve, SparseResult
from unicone.sparse.selection.curve import error_curve
from unicone.sparse.selection.levels import Budget, Goal, checked_goal, chosen, require_target, select


class Solutions(Protocol):
    def fill(self, levels: Ints, H: Floats, start: int) -> None:
        """Writes each column's solution at its level into H, which is zero, from column `start` on."""


@record
class BlockFronts:
    """The fronts of one batch, in its scales. The last rows of `costs` and `lower` hold for deeper levels."""

    columns: slice
    scales: Floats
    norms: Floats
    missing: Bools
    costs: Floats
    lower: Floats | None
    solutions: Solutions


@record
class Fronts:
    """For each column and each number of atoms, the least error and the solution that reaches it.

    Fronts can be pickled, and hold no reference to X.

    Attributes
    ----------
    table : CostTable
        The costs, in multiples of `unit ** 2`.
    unit : float
        1, unless the data is so large or small that its squares would overflow or lose digits.
    """

    table: CostTable
    unit: float
    _solutions: list[tuple[slice, Solutions]]
    _is_vector: bool

    def __repr__(self) -> str:
        levels, n = self.table.costs.shape
        return f"Fronts(costs=<{levels} x {n}>, atoms={self.atoms}, optimal={self.optimal})"

    @property
    def costs(self) -> Floats:
        """`costs[k, j]` is the squared error of column j with at most k atoms."""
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
        """`|X|^2` over the columns without NaN."""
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
        budget, k, target_error, noise, n_jobs
            As in `sparse_nnls`. No column takes more atoms than the fronts' `max_k`.
        rule : {"exact", "greedy"}
            "greedy" repeatedly takes the best gain per nonzero that fits, and reports its bound in `gap`.

        Returns
        -------
        SparseResult
        """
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
        selection = select(self.table, goal.in_units_of(self.unit))
        require_target(self.table, goal, selection)
        result = self._solution(selection.levels)
        return dataclasses.replace(
            result, optimal=selection.optimal, gap=selection.gap * self.unit * self.unit
        )

    def _solution(self, levels: Ints) -> SparseResult:
        table, n = self.table, len(levels)
        H, errors, gaps = np.zeros((table.atoms, n)), np.empty(n), np.zeros(n)

        def fill(block: tuple[slice, Solutions]) -> int:
            columns, solutions = block
            solutions.fill(levels[columns], H, columns.start)
            errors[columns] = chosen(table.costs, levels[columns], columns.start)
            if table.lower is not None:
                gaps[columns] = errors[columns] - chosen(table.lower, levels[columns], columns.start)
            return int(np.count_nonzero(H[:, columns] > 0))

        nonzeros, missing = sum(threads.run(fill, self._solutions)), np.isnan(errors)
        error, gap = float(errors.sum()), float(gaps.sum())
        if missing.any():
            nonzeros -= int(np.count_nonzero(H[:, missing]))
            error, gap = errors[~missing].sum() if not missing.all() else math.nan, gaps[~missing].sum()
            H[:, missing] = gaps[missing] = np.nan
        return SparseResult(
            H=H[:, 0] if self._is_vector else H,
            relative_error=math.nan if math.isnan(error) else float(table.relative(error)),
            nonzeros=nonzeros,
            optimal=bool(gap == 0),
            gap=float(gap) * self.unit * self.unit,
            squared_errors=self._squared(errors),
            gaps=self._squared(gaps),
            data_norm=math.sqrt(table.squared_norm) * self.unit,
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
    costs = np.empty((depth + 1, problem.X.shape[1]))
    exact = all(part.lower is None or _is_closed(part.costs, part.lower, depth) for part in parts)
    lower = None if exact else np.empty_like(costs)
    squared_norm = 0.0
    for part, size in zip(parts, sizes, strict=True):
        squares, norms = np.square(size / unit), part.norms / unit
        squares[part.missing] = np.nan
        squared_norm += float(norms @ norms)
        for source, target in (
            (part.costs, costs),
            (part.costs if part.lower is None else part.lower, lower),
        ):
            if target is not None:
                _spread(source, squares, problem.sum_to_one, target[:, part.columns])
    bands, atoms = problem.dictionary.W.shape
    table = CostTable(costs, squared_norm, bands, atoms, lower)
    return Fronts(table, unit, [(part.columns, part.solutions) for part in parts], problem.is_vector)


def _is_closed(costs: Floats, lower: Floats, depth: int) -> bool:
    levels = np.arange(min(len(lower), depth + 1))
    return np.array_equal(lower[levels], costs[np.minimum(levels, len(costs) - 1)])


def _spread(source: Floats, squares: Floats, sum_to_one: bool, target: Floats) -> None:
    rows = min(len(source), len(target))
    np.multiply(source[sum_to_one:rows], squares, out=target[sum_to_one:rows])
    if sum_to_one:
        target[0] = squares + np.inf
    target[rows:] = target[rows - 1]
