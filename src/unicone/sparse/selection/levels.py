"""The second step of Salmon: one level for each column, so that the total error is least."""

import dataclasses
import math
from typing import Literal, TypeAlias

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.noise import nonzero_price
from unicone.sparse.results import CostTable, Selection
from unicone.sparse.selection.hulls import CHUNK, Hulls
from unicone.sparse.selection.repair import repair_exactly, repair_greedily

Budget: TypeAlias = int | Literal["auto"] | None

_RULES = {"exact": repair_exactly, "greedy": repair_greedily}
# Sums of costs that agree this closely count as equal.
_ROUNDING = 1e-12
#: A relative error this small counts as zero.
EXACT_FIT = 1e-13


@record
class Goal:
    """What a selection is asked for, checked. With no budget and no target it takes all that `k` allows."""

    budget: Budget = None
    k: int | None = None
    target_error: float | None = None
    noise: float | None = None
    rule: str = "exact"

    @property
    def couples_columns(self) -> bool:
        return self.budget is not None or self.target_error is not None

    def in_units_of(self, unit: float) -> "Goal":
        return self if self.noise is None else dataclasses.replace(self, noise=self.noise / unit)


def checked_goal(
    budget: Budget, k: int | None, target_error: float | None, noise: float | None, rule: str = "exact"
) -> Goal:
    if budget is not None and target_error is not None:
        raise InputError("give budget or target_error, not both")
    if isinstance(budget, str):
        if budget != "auto":
            raise InputError(f"budget must be a whole number or 'auto', not {budget!r}")
    elif noise is not None:
        raise InputError("noise is used only with budget='auto'")
    elif budget is not None:
        budget = checks.integer("budget", budget)
    return Goal(
        budget,
        None if k is None else checks.integer("k", k),
        None if target_error is None else checks.number("target_error", target_error),
        None if noise is None else checks.number("noise", noise),
        checks.one_of("rule", rule, _RULES),
    )


def select_levels(
    table: CostTable,
    *,
    budget: Budget = None,
    k: int | None = None,
    target_error: float | None = None,
    noise: float | None = None,
    rule: str = "exact",
    n_jobs: int | None = None,
) -> Selection:
    """Minimises `sum(costs[levels[j], j])` subject to `sum(levels) <= budget` and `levels <= k`.

    This is `Fronts.select` on bare costs, for data that is processed in blocks: join the blocks' costs,
    select once, and pass each block's levels to its `Fronts.at`. Ties go to the earlier column.

    Parameters
    ----------
    table : CostTable
    budget, k, target_error, noise, rule
        As in `Fronts.select`.
    n_jobs : int, optional
        Threads. The default is every core.

    Returns
    -------
    Selection

    Examples
    --------
    >>> import numpy as np
    >>> from unicone.sparse import CostTable, select_levels
    >>> costs = np.array([[9.0, 8.0], [1.0, 5.0], [0.5, 1.0]])
    >>> select_levels(CostTable(costs, 17.0, bands=10, atoms=2), budget=3).levels.tolist()
    [1, 2]
    """
    goal = checked_goal(budget, k, target_error, noise, rule)
    with threads.limit(n_jobs):
        selection = select(table, goal)
    require_target(table, goal, selection)
    return selection


def select(table: CostTable, goal: Goal) -> Selection:
    """The selection for `goal`. A target out of reach gives the least error."""
    rows = slice(None if goal.k is None else goal.k + 1)
    costs = table.costs[rows]
    hulls = Hulls(costs)
    if hulls.depth < 0:
        raise InputError("k must be at least 1 when the weights sum to one")
    target = squared_target(table, goal)
    budget = _first_budget(table, goal, hulls)
    while True:
        levels, price, gap = _spend(hulls, budget, goal.rule)
        error = _total(costs, levels)
        # The hulls promise the target at the first budget; the fronts keep it at most one edge later.
        if error <= target or price == 0:
            break
        budget += 1
    spent = int(levels.sum(dtype=np.int64))
    proved = True
    if table.lower is not None:
        lower = table.lower[rows]
        relaxed = Hulls(lower)
        gap = _total(costs, levels) - _total(lower, _spend(relaxed, budget, "exact")[0])
        proved = not any(
            (chosen(costs, levels[chunk], chunk.start) > chosen(lower, levels[chunk], chunk.start)).any()
            for chunk in hulls.chunks
        )
    if goal.target_error is not None and spent > hulls.first * hulls.columns:
        if table.lower is not None:
            proved &= _total(lower, _spend(relaxed, spent - 1, "exact")[0]) > target
        elif goal.rule != "exact":
            proved &= _total(costs, _spend(hulls, spent - 1, "exact")[0]) > target
    optimal = bool(proved and gap <= _ROUNDING * error)
    return Selection(levels, spent, error, optimal, 0.0 if optimal else max(gap, 0.0), price)


def require_target(table: CostTable, goal: Goal, selection: Selection) -> None:
    if selection.squared_error > squared_target(table, goal):
        raise out_of_reach(goal.target_error, float(table.relative(selection.squared_error)))


def out_of_reach(target: float | None, least: float) -> InputError:
    return InputError(f"`target_error={target:g}` is out of reach: the least found is {least:.6g}")


def _require_one_each(budget: int, columns: int) -> None:
    if budget < columns:
        raise InputError(
            f"weights that sum to one need a budget of at least {columns}, one a column, not {budget}"
        )


def chosen(costs: Floats, levels: Ints, start: int = 0) -> Floats:
    """The entries at `levels` of the columns from `start` on."""
    entries = np.empty(len(levels))
    _pick(costs, levels.astype(np.intp, copy=False), start, entries)
    return entries


@kernel(allocates=False)
def _pick(costs: Floats, levels: Ints, start: int, entries: Floats) -> None:
    for j in range(len(levels)):
        entries[j] = costs[levels[j], start + j]


def _total(costs: Floats, levels: Ints) -> float:
    parts = (chosen(costs, levels[chunk], chunk.start) for chunk in threads.blocks(len(levels), CHUNK))
    return math.fsum(np.nansum(part) if np.isnan(total := part.sum()) else total for part in parts)


def squared_target(table: CostTable, goal: Goal) -> float:
    if goal.target_error is None:
        return math.inf
    fraction = max(goal.target_error, EXACT_FIT)
    return fraction * table.squared_norm * fraction * (1 + _ROUNDING)


def _first_budget(table: CostTable, goal: Goal, hulls: Hulls) -> int:
    compulsory = hulls.first * hulls.columns
    if goal.target_error is not None:
        return compulsory + hulls.steps_within(max(0.0, squared_target(table, goal) - hulls.least_error()))
    if goal.budget is None:
        return compulsory + hulls.steps
    if goal.budget == "auto":
        return compulsory + hulls.steps_above(_noise_price(table, goal.noise, hulls))
    _require_one_each(goal.budget, compulsory)
    return goal.budget


def _noise_price(table: CostTable, noise: float | None, hulls: Hulls) -> float:
    """The gain that an atom must bring to be told from noise."""
    if noise is None:
        # All-zero columns hold no noise, and each step of a front uses one degree of freedom.
        live = sum(hulls.map(lambda chunk: int(np.count_nonzero(hulls.costs[0, chunk] > 0))))
        freedom = table.bands * live - table.gaps - hulls.steps_above(0.0)
        variance = hulls.least_error() / max(freedom, 1)
    else:
        variance = noise * noise
    return variance * nonzero_price(table.bands, table.atoms)


def _spend(hulls: Hulls, budget: int, rule: str) -> tuple[Ints, float, float]:
    """The levels for `budget`, its price, and the gap that the rule leaves."""
    steps = budget - hulls.first * hulls.columns
    price = hulls.price(steps)
    levels = hulls.vertices(price, steps)
    spare = steps - int(levels.sum(dtype=np.int64))
    gap = _RULES[rule](hulls, levels, price, spare) if spare and price else 0.0
    if hulls.first:
        levels += hulls.present
    return levels, price, float(gap)
