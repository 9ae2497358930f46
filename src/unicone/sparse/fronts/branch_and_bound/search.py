"""Branch and bound for `min |x - Wh|` over `h >= 0` with at most k atoms, for one k or many at once.

It suits dictionaries too large to enumerate. One tree serves all the wanted levels, so each NNLS solve bounds
all of them and each solution found tightens the levels above it.
"""

import time

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.compiled.lanes import aligned_empty
from unicone.leastsq import FIRST, NO_GRAM, padded_width
from unicone.sparse.fronts.batch import Batch
from unicone.sparse.fronts.branch_and_bound.tree import COLUMN, UNSURE, explore
from unicone.sparse.fronts.table import FrontTable

# Entries of the tableau, times nodes, between looks at the clock: a few milliseconds.
_SLICE = 50_000_000
_NO_LIMIT = 2**62
# Stands for an infinite cost. Those of feasible solutions are near 1.
_NO_COST = 1e15


def branch_and_bound(
    batch: Batch, table: FrontTable, cutoffs: Floats, node_limit: float, deadline: float
) -> Ints:
    """Improves the solutions and bounds of `table` in place, and returns the nodes used for each column.

    At each level, only solutions cheaper than `cutoffs` are sought. A column stops after `node_limit` nodes,
    and all of them when `time.monotonic()` passes `deadline`; the bounds then show how far off they can be.
    """
    nodes, pending = np.zeros(len(cutoffs), np.int64), np.ones(len(cutoffs), np.bool_)
    for on_gram in (True, False):
        columns = np.flatnonzero(pending & table.open_levels(cutoffs).any(axis=1))
        if columns.size:
            search = _TreeSearch(batch.take(columns), table.take(columns), cutoffs[columns], on_gram)
            search.run(int(min(node_limit, _NO_LIMIT)), deadline)
            pending[columns] = search.conclude()
            table.put(columns, search.table)
            nodes[columns] += search.nodes
    return nodes


class _TreeSearch:
    """One pass over some columns, on the Gram matrix or on the QR factorization (see `explore`)."""

    def __init__(self, batch: Batch, table: FrontTable, cutoffs: Floats, on_gram: bool) -> None:
        self.batch, self.table, self.cutoffs, self.on_gram = batch, table, cutoffs, on_gram
        wanted = table.open_levels(cutoffs)
        self.depth = int(np.flatnonzero(wanted.any(axis=0))[-1])
        self.wanted = wanted[:, : self.depth + 1]
        # The QR factorization does not see the part of x outside its span.
        self.unseen = 0.0 if on_gram else batch.outside[:, None]
        costs = np.clip(np.where(self.wanted, self._targets() - self.unseen, 0.0), 0.0, _NO_COST)
        self.best = np.ascontiguousarray(costs / (1 + costs) if batch.sum_to_one else costs)
        self.found = np.full((*costs.shape, self.depth), -1, np.int32)
        self.bounds, self.nodes = np.zeros(len(costs)), np.zeros(len(costs), np.int64)

    def run(self, node_limit: int, deadline: float) -> None:
        batch, dictionary = self.batch, self.batch.dictionary
        data = np.multiply(batch.coordinates, batch.scales, order="C")
        count, height, width = 2 * self.depth + 1, FIRST + len(data) + 1, padded_width(len(dictionary.norms))
        if self.on_gram:
            problem = dictionary.padded_gram, NO_GRAM, dictionary.norms, dictionary.triangle.T @ data
            node_cost = width * max(height, width // 4)
        else:
            problem = NO_GRAM, dictionary.padded_triangle, dictionary.norms, data
            node_cost = width * height * 16
        stack = aligned_empty(count * height, width).reshape(count, height, width)
        stack[0, :FIRST] = 0.0
        tree = stack, np.zeros((count, width), np.intp), np.zeros(self.depth + 4), np.zeros((1, width))
        repeated, cursor = dictionary.repeated(batch.sum_to_one), np.array([0, -1])
        while cursor[COLUMN] < len(self.best) and time.monotonic() < deadline:
            threads.checkpoint()
            explore(
                *tree, *problem, batch.norms, repeated, batch.sum_to_one,
                self.best, self.found, self.bounds, self.nodes, node_limit, cursor, 1 + _SLICE // node_cost,
            )  # fmt: skip

    def conclude(self) -> Bools:
        """Puts the solutions and bounds in the table. Returns the columns that need more precision."""
        table, imprecise = self.table, self.bounds == UNSURE
        columns, sizes = np.nonzero(self.found[:, :, 0] >= 0)
        # Only rounding can make a weight that was positive in the tree negative in the final fit.
        imprecise[columns[np.isinf(table.offer(self.batch, columns, self.found[columns, sizes]))]] = True
        table.settle()
        proved = self.bounds[:, None] >= self.best
        proved[:, 1] |= self.nodes > 0  # The root tries every single atom.
        least = np.clip(np.minimum(self.best, self.bounds[:, None]), 0.0, _NO_COST / (1 + _NO_COST))
        least = (least / (1 - least) if self.batch.sum_to_one else least) + self.unseen
        lower = np.where(proved & ~imprecise[:, None], self._targets(), least)
        known = table.lower[:, : self.depth + 1]
        np.maximum(known, lower, out=known, where=self.wanted)
        table.settle()
        return imprecise

    def _targets(self) -> Floats:
        return np.minimum(self.table.costs, self.cutoffs)[:, : self.depth + 1]
