"""Fronts under any loss, from its exact fits on subsets of the atoms.

Stepwise sweeps find good supports, and branch and bound then proves or improves them. A node holds the
supports that have its `forced` atoms, one more at least, and only `allowed` ones. The fit on all that are
allowed bounds it. The nodes of many columns go to the loss together.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.columns import column_norms
from unicone.noise import Loss, nonzero_price
from unicone.sparse.fronts.result import BlockFronts
from unicone.sparse.fronts.table import FrontTable
from unicone.sparse.selection.levels import Goal

_SWEEPS = 3
# Costs that agree this closely count as equal.
_TOLERANCE = 1e-10
# Levels are searched this fraction of the price beyond need, so that ties stay closed.
_MARGIN = 0.01
# Entries of H in the tasks of one round.
_ROUND = 300_000


class _Nodes(NamedTuple):
    samples: Ints
    allowed: Bools
    forced: Bools
    H: Floats
    bounds: Floats

    def take(self, which: Bools | slice) -> "_Nodes":
        return _Nodes._make(part[which] for part in self)


def subset_fronts(
    loss: Loss, columns: Ints, depth: int, goal: Goal | None, nodes: float, deadline: float
) -> BlockFronts:
    """Fronts to level `depth`, proved where `goal` can use them unless `nodes` for each column run out."""
    search = _SubsetSearch(loss, columns, depth, goal)
    search.sweep()
    table = search.conclude(search.branch(nodes, deadline))
    none = np.zeros(len(columns), np.bool_)
    return BlockFronts(columns, search.scales, search.norms, none, table.costs.T, table.lower.T, table)


class _SubsetSearch:
    """`H[j, s]` is column j's best solution with exactly s atoms. Its cost is over `scales ** 2`."""

    def __init__(self, loss: Loss, columns: Ints, depth: int, goal: Goal | None) -> None:
        (m, r), n = loss.W.shape, len(columns)
        self.fitter, self.first, self.goal = loss.fitter(columns), int(loss.sum_to_one), goal
        whole, self.lengths = self.fitter(None, None, None), column_norms(loss.W)
        self.norms = self.fitter(None, np.zeros((n, r), np.bool_), None).roots
        self.scales = np.maximum(self.norms, whole.roots)
        self.scales[self.scales == 0] = self.scales.max() or 1.0
        self.floor, self.proved = np.square(whole.roots / self.scales), whole.proved
        most = max(1, int(np.count_nonzero(whole.H, axis=1).max()))
        self.depth, self.price = min(depth, most), nonzero_price(m, r)
        self.costs, self.H = np.full((n, most + 1), np.inf), np.zeros((n, most + 1, r))
        #: Whether a solution has yet to be tried with one atom less, and with one more.
        self.fresh = np.zeros((2, n, most + 1), np.bool_)
        self.fresh[1, :, 0] = True
        if not self.first:
            self.costs[:, 0] = np.square(self.norms / self.scales)
        self._keep(np.arange(n), whole.H, self.floor)
        self.root = _Nodes(
            np.arange(n), np.ones((n, r), np.bool_), np.zeros((n, r), np.bool_), whole.H, self.floor
        )

    def sweep(self) -> None:
        """Drops each atom of the best solutions in turn, from the deepest down, and then adds each."""
        most = self.costs.shape[1] - 1
        for _ in range(_SWEEPS):
            for adds, size in [(0, s) for s in range(most, 1, -1)] + [(1, s) for s in range(self.depth)]:
                matters = self.floor < self._bars()[:, size + 1 if adds else 1] if size else True
                which = np.flatnonzero(self.fresh[adds, :, size] & matters)
                self.fresh[adds, which, size] = False
                H = self.H[which, size]
                self._flip(which, H > 0, (H > 0) != adds, H)

    def branch(self, limit: float, deadline: float) -> Floats:
        """Returns, for each column and size of support, the least bound of the nodes that it left open."""
        (n, r), stack = self.root.H.shape, [self.root]
        left, spent, most = np.full((n, self.depth + 2), np.inf), np.zeros(n), max(1, _ROUND // (r * r))
        while stack:
            threads.checkpoint()
            nodes = stack.pop()
            if len(nodes.samples) > most:
                stack.append(nodes.take(slice(most, None)))
                nodes = nodes.take(slice(most))
            sizes, bars = nodes.forced.sum(axis=1) + 1, self._bars()
            weights = nodes.H * self.lengths + (nodes.H > 0) * 1e-300
            live = (nodes.bounds < bars[nodes.samples, sizes]) & (weights * ~nodes.forced).any(axis=1)
            stopped = live & ((spent[nodes.samples] >= limit) | (time.monotonic() >= deadline))
            np.minimum.at(left, (nodes.samples[stopped], sizes[stopped]), nodes.bounds[stopped])
            live &= ~stopped
            spent += np.bincount(nodes.samples[live], minlength=n)
            # Where only one more atom can help, trying each costs less than bounding them.
            last = live & (nodes.bounds >= bars[nodes.samples, sizes + 1])
            leaves = nodes.take(last & (sizes > 1))
            self._flip(leaves.samples, leaves.forced, leaves.allowed & ~leaves.forced, leaves.H)
            if (live & ~last).any():
                stack.append(self._split(nodes.take(live & ~last), weights[live & ~last]))
        return left

    def conclude(self, left: Floats) -> FrontTable:
        rows = slice(self.depth + 1)
        lower = np.minimum(self._targets(), np.minimum.accumulate(left[:, rows], axis=1))
        lower[:, 1:2] = self.costs[:, :2].min(axis=1, keepdims=True)  # The sweeps try every single atom.
        lower = np.where(self.proved[:, None], np.maximum(lower, self.floor[:, None]), 0.0)
        lower[:, 0] = self.costs[:, 0]
        atoms = np.argsort(self.H[:, rows] == 0, axis=2, kind="stable")[:, :, : self.depth]
        weights = np.take_along_axis(self.H[:, rows], atoms, axis=2)
        table = FrontTable(
            self.costs[:, rows], lower, np.where(weights > 0, atoms, -1).astype(np.int32), weights
        )
        table.settle()
        np.copyto(table.lower, table.costs, where=table.lower >= table.costs * (1 - 2 * _TOLERANCE))
        return table

    def _split(self, nodes: _Nodes, weights: Floats) -> _Nodes:
        """The children that do without the heaviest free atom, and those that are forced to have it."""
        chosen = np.arange(len(self.lengths)) == (weights * ~nodes.forced).argmax(axis=1)[:, None]
        allowed, forced = nodes.allowed & ~chosen, nodes.forced | chosen
        self._fit(nodes.samples, forced, nodes.H)
        without = _Nodes(nodes.samples, allowed, nodes.forced, *self._fit(nodes.samples, allowed, nodes.H))
        return _Nodes._make(map(np.concatenate, zip(nodes._replace(forced=forced), without, strict=True)))

    def _flip(self, samples: Ints, supports: Bools, atoms: Bools, H: Floats) -> None:
        """Fits each support with each of its row of `atoms` added or removed."""
        rows, flipped = np.nonzero(atoms)
        if rows.size:
            threads.checkpoint()
            self._fit(samples[rows], supports[rows] ^ (np.arange(H.shape[1]) == flipped[:, None]), H[rows])

    def _fit(self, samples: Ints, allowed: Bools, start: Floats) -> tuple[Floats, Floats]:
        fits = self.fitter(samples, allowed, start)
        costs = np.square(fits.roots / self.scales[samples])
        self.proved[samples[~fits.proved]] = False
        self._keep(samples, fits.H, costs)
        return fits.H, costs

    def _keep(self, samples: Ints, H: Floats, costs: Floats) -> None:
        sizes = np.count_nonzero(H, axis=1)
        better = np.flatnonzero((sizes > 0) & (sizes < self.costs.shape[1]))
        better = better[costs[better] < self.costs[samples[better], sizes[better]] * (1 - _TOLERANCE)]
        # Of several for one place, the last assigned stays.
        better = better[np.argsort(costs[better], kind="stable")[::-1]]
        at = samples[better], sizes[better]
        self.costs[at], self.H[at], self.fresh[:, *at] = costs[better], H[better], True

    def _targets(self) -> Floats:
        """At each level, the cost below which a solution matters."""
        best, goal = np.minimum.accumulate(self.costs[:, : self.depth + 1], axis=1), self.goal
        if goal is not None and not goal.couples_columns:
            best[:, :-1] = -math.inf
        elif goal is not None and goal.noise is not None:
            with np.errstate(over="ignore"):
                price = np.minimum(self.price * np.square(goal.noise / self.scales), 1e200)[:, None]
            rent = price * np.arange(self.depth + 1)
            best = np.minimum(best, (best + rent).min(axis=1, keepdims=True) - rent + _MARGIN * price)
        return best

    def _bars(self) -> Floats:
        """For each size, the cost below which a support of that many atoms or more would improve a level."""
        bars = np.full((len(self.costs), self.depth + 3), -math.inf)
        bars[:, self.depth :: -1] = np.maximum.accumulate(self._targets()[:, ::-1], axis=1) * (1 - _TOLERANCE)
        return bars
