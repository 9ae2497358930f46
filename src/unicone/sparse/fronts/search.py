"""Exact fronts on large dictionaries: bound every level cheaply, then branch only where it matters.

The NNLS error bounds every level from below and a greedy path from above. Under a budget, the price of a
nonzero then shows which levels of which columns could still be chosen, and only those are searched.
"""

import math
import time
from collections.abc import Callable

import numpy as np

from unicone._core import checks, progress, threads
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.records import record
from unicone.leastsq import nnls_lengths
from unicone.sparse.fronts.batch import Batch, ColumnSet, SparseProblem
from unicone.sparse.fronts.branch_and_bound import branch_and_bound
from unicone.sparse.fronts.heuristics import offer_greedy_paths
from unicone.sparse.fronts.result import BlockFronts, Fronts, join
from unicone.sparse.fronts.table import FrontTable
from unicone.sparse.fronts.work import Allowance, search_block
from unicone.sparse.selection.hulls import Hulls
from unicone.sparse.selection.levels import Goal, select, squared_target

# Up to this level, branch and bound costs little more than NNLS.
_SHALLOW = 3
_FIRST_DEPTH = 8
# Levels are searched this fraction of the price beyond need, so that they stay closed when the price moves.
_MARGIN = 0.25
_ROUNDING = 1e-12


@record
class SearchLimits:
    """The nodes for each column, or None for the default, and the `time.monotonic()` at which to stop."""

    nodes: float | None
    deadline: float

    def expired(self) -> bool:
        return time.monotonic() >= self.deadline


def checked_limits(time_limit: float | None, node_limit: float | None) -> SearchLimits:
    seconds = math.inf if time_limit is None else checks.number("time_limit", time_limit, high=math.inf)
    if node_limit is None:
        return SearchLimits(None if time_limit is None else math.inf, time.monotonic() + seconds)
    unlimited = isinstance(node_limit, float) and node_limit == math.inf
    return SearchLimits(
        math.inf if unlimited else checks.integer("node_limit", node_limit), time.monotonic() + seconds
    )


class _Block:
    """Some columns and their fronts so far. Their projection, as large as X, is redone when needed."""

    def __init__(
        self, problem: SparseProblem, columns: ColumnSet, deepest: int, first_depth: int, limits: SearchLimits
    ) -> None:
        self.problem, self.columns, self.limits = problem, columns, limits
        batch = problem.batch(columns)
        self.scales, self.norms, self.missing = batch.weighted()
        self.table = FrontTable.empty(batch, 0)
        #: The node limit at which each column was last cut short.
        self.stopped_at = np.full(len(self.scales), -1.0)
        #: No level costs less than `floor`, which the supports in `relaxed` reach.
        self.floor, self.deepest = batch.outside, deepest
        self.relaxed: Ints | None = None
        # Even when time is up: without the size of its supports, the table would be as deep as W is tall.
        if deepest > _SHALLOW:
            first_depth = min(first_depth, self._relax(batch))
        self._deepen(batch, first_depth)

    def _relax(self, batch: Batch) -> int:
        """Solves with no limit on the atoms, and returns the most that a column uses."""
        H, _, _ = nnls_lengths(
            batch.dictionary.reduced, batch.coordinates * batch.scales, sum_to_one=batch.sum_to_one
        )
        used = H.T > 0
        width = max(1, int(used.sum(axis=1).max()))
        atoms = np.argsort(~used, axis=1, kind="stable")[:, :width]
        self.relaxed = np.where(np.take_along_axis(used, atoms, axis=1), atoms, -1).astype(np.int32)
        costs = self.table.offer(batch, np.arange(len(used)), self.relaxed)
        # Rounding can spoil the refit of a support. Such a column keeps its weaker bound.
        reached = np.isfinite(costs)
        self.floor = np.where(reached, costs, self.floor)
        if reached.all():
            self.deepest = min(self.deepest, width)
        return width

    def _deepen(self, batch: Batch, depth: int) -> None:
        table = FrontTable.empty(batch, min(depth, self.deepest))
        table.put(slice(None), self.table)
        np.maximum(table.lower, self.floor[:, None], out=table.lower)
        if self.relaxed is not None:
            table.offer(batch, np.arange(len(self.scales)), self.relaxed)
        offer_greedy_paths(batch, table)
        self.table = table

    def deepen(self) -> None:
        self._deepen(self.problem.batch(self.columns), 2 * self.table.depth)

    def needs_depth(self, cutoffs: Floats) -> bool:
        beyond = np.minimum(cutoffs[:, -1], self.table.costs[:, -1])
        return self.table.depth < self.deepest and bool((self.floor < beyond).any())

    def waiting(self, cutoffs: Floats, nodes: float) -> Bools:
        """The columns with a level that matters and is open, unless half as many nodes failed them."""
        return self.table.open_levels(cutoffs[:, :-1]).any(axis=1) & (self.stopped_at < nodes / 2)

    def branch(self, cutoffs: Floats, nodes: float) -> int:
        which = np.flatnonzero(self.waiting(cutoffs, nodes))
        if not which.size or self.limits.expired():
            return 0
        batch, table = self.problem.batch(self.columns).take(which), self.table.take(which)
        cutoffs, used, share = np.ascontiguousarray(cutoffs[which, :-1]), 0, nodes
        shallow = np.where(np.arange(table.depth + 1) <= _SHALLOW, cutoffs, -np.inf)
        # A search that may be cut short proves the cheap levels first.
        if (
            nodes < math.inf
            and table.open_levels(shallow).any()
            and table.open_levels(cutoffs)[:, _SHALLOW + 1 :].any()
        ):
            share = nodes // 2
            used = int(branch_and_bound(batch, table, shallow, nodes - share, self.limits.deadline).sum())
            table.settle()
        used += int(branch_and_bound(batch, table, cutoffs, share, self.limits.deadline).sum())
        table.settle()
        self.table.put(which, table)
        self.stopped_at[which[table.open_levels(cutoffs).any(axis=1)]] = nodes
        return used

    def part(self) -> BlockFronts:
        table = self.table
        beyond = self.floor if table.depth < self.deepest else table.lower[:, -1]
        lower = np.vstack([table.lower.T, np.minimum(beyond, table.lower[:, -1])])
        return BlockFronts(self.columns, self.scales, self.norms, self.missing, table.costs.T, lower, table)


def search_fronts(problem: SparseProblem, depth: int, goal: Goal | None, limits: SearchLimits) -> Fronts:
    """Fronts that are exact, within the limits, wherever `goal` can use them. None wants every level."""
    deepest, n = min(depth, problem.most_atoms), problem.n
    lazy = goal is not None and goal.couples_columns and goal.budget != "auto"
    first_depth = _FIRST_DEPTH if lazy else deepest
    blocks = problem.map(
        "Bounding the fronts",
        lambda columns: _Block(problem, columns, deepest, first_depth, limits),
        search_block(problem, deepest),
    )
    allowance = Allowance(len(problem.dictionary.norms), n, limits.nodes, timed=limits.deadline < math.inf)
    while True:
        rows = (
            depth if goal is None else min(depth, max((block.table.depth + 1 for block in blocks), default=1))
        )
        fronts = join(problem, [block.part() for block in blocks], rows)
        cutoffs = _cutoffs(fronts, goal)
        too_shallow = [block for block in blocks if block.needs_depth(cutoffs(block))]
        if too_shallow:
            threads.run(_Block.deepen, too_shallow)
        elif limits.expired() or not _branch(blocks, cutoffs, allowance):
            return fronts


def _branch(blocks: list[_Block], cutoffs: Callable[[_Block], Floats], allowance: Allowance) -> bool:
    """One round of branch and bound. Returns False if no column can take part."""

    def waiting(nodes: float) -> int:
        return sum(int(block.waiting(cutoffs(block), nodes).sum()) for block in blocks)

    if not waiting(allowance.nodes):
        allowance.grow(waiting(math.inf))
        if not waiting(allowance.nodes):
            return False
    with progress.task("Branch and bound", len(blocks)) as advance:

        def branch(block: _Block) -> int:
            used = block.branch(cutoffs(block), allowance.nodes)
            advance(1)
            return used

        allowance.spent += sum(threads.run(branch, blocks))
    return True


def _cutoffs(fronts: Fronts, goal: Goal | None) -> Callable[[_Block], Floats]:
    """For each level of a block, and one level more, the cost below which a solution can matter."""
    if goal is None or not goal.couples_columns:

        def fixed(block: _Block) -> Floats:
            cutoffs = np.full((len(block.scales), block.table.depth + 2), np.inf)
            cutoffs[:, : 0 if goal is None else block.table.depth] = -np.inf
            return cutoffs

        return fixed

    # A better selection cannot hold a level whose regret exceeds this one's gap to the Lagrangian bound.
    table = fronts.table
    selection = select(table.without_bounds(), goal.in_units_of(fronts.unit))
    price, target = selection.price, squared_target(table, goal)
    shortens = selection.squared_error <= target < math.inf and selection.budget > 0
    if shortens:
        # A rival with one nonzero less need only reach the target. The last nonzero's gain prices that best.
        hulls = Hulls(table.costs)
        price = hulls.price(max(0, selection.budget - hulls.first * hulls.columns - 1))
    bound = np.nansum(np.min(table.costs + price * np.arange(len(table.costs))[:, None], axis=0))
    rival = selection.squared_error + price * (
        goal.budget if isinstance(goal.budget, int) else selection.budget
    )
    if shortens:
        rival = max(rival, target + price * (selection.budget - 1))
    slack = max(rival - bound, 0.0) + _MARGIN * price + _ROUNDING * rival * (price > 0)

    def priced(block: _Block) -> Floats:
        # Columns this far below the price take no atom, and those this far above it take all they can.
        stretch = (
            np.clip(fronts.unit / np.maximum(block.scales, 1e-140 * fronts.unit), 1e-140, None)[:, None] ** 2
        )
        with np.errstate(over="ignore"):
            rent = np.minimum(price * stretch, 1e200) * np.arange(block.table.depth + 2)
            margin = np.minimum(slack * stretch, 1e200)
        return np.min(block.table.costs + rent[:, :-1], axis=1, keepdims=True) - rent + margin

    return priced
