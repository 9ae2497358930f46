"""The fronts of a batch while they are searched: the best solutions known, and proven lower bounds."""

from typing import Any

import numpy as np

from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.records import record
from unicone.sparse.fronts.batch import ROUNDING, Batch
from unicone.sparse.fronts.supports import fit_supports

# A cost found through the Gram matrix is right to within this, if the weights are of moderate size.
_GRAM_ERROR = 2e-14
# Such a cost proves a solution optimal if that error is at most this fraction of it.
_GRAM_TOLERANCE = 1e-9


@record
class FrontTable:
    """One row for each column of a batch, and in it one entry for each level from 0 to `depth`.

    Attributes
    ----------
    costs : the least known cost with at most that many atoms, or infinity.
    lower : a proven bound on it.
    atoms : the support, padded with -1.
    weights : its entries of H, padded with 0.
    """

    costs: Floats
    lower: Floats
    atoms: Ints
    weights: Floats

    @classmethod
    def empty(cls, batch: Batch, depth: int) -> "FrontTable":
        shape = len(batch.scales), depth + 1
        costs, lower = np.full(shape, np.inf), np.repeat(batch.outside[:, None], depth + 1, axis=1)
        costs[:, 0] = lower[:, 0] = np.inf if batch.sum_to_one else np.square(batch.norms / batch.scales)
        return cls(costs, lower, np.full((*shape, depth), -1, np.int32), np.zeros((*shape, depth)))

    @property
    def depth(self) -> int:
        return int(self.atoms.shape[2])

    def take(self, which: Any) -> "FrontTable":
        return FrontTable(self.costs[which], self.lower[which], self.atoms[which], self.weights[which])

    def put(self, which: Any, part: "FrontTable") -> None:
        """Overwrites some rows, as deep as `part` goes."""
        rows, places = slice(part.depth + 1), slice(part.depth)
        self.costs[which, rows], self.lower[which, rows] = part.costs, part.lower
        self.atoms[which, rows, places], self.weights[which, rows, places] = part.atoms, part.weights

    def trimmed(self) -> "FrontTable":
        """With one level in place of all the last ones from which no column gains."""
        depth = int(np.flatnonzero((self.costs > self.costs[:, -1:]).any(axis=0)).max(initial=-1)) + 2
        if depth >= self.depth:
            return self
        rows, places = slice(depth + 1), slice(depth)
        lower = np.column_stack([self.lower[:, :depth], self.lower[:, -1]])
        atoms, weights = self.atoms[:, rows, places].copy(), self.weights[:, rows, places].copy()
        return FrontTable(self.costs[:, rows].copy(), lower, atoms, weights)

    def open_levels(self, cutoffs: Floats) -> Bools:
        return self.lower < np.minimum(self.costs, cutoffs)

    def offer(self, batch: Batch, columns: Ints, supports: Ints) -> Floats:
        """Fits each support to its column and keeps it if it is the best of its size. Returns the costs.

        A support with a weight that is not positive costs infinity, and is tried again without that atom.
        """
        supports = np.ascontiguousarray(supports, np.int32)
        weights, costs = fit_supports(batch, columns, supports)
        costs += batch.outside[columns]
        sizes = np.count_nonzero(supports >= 0, axis=1)
        better = (sizes <= self.depth) & (costs < self.costs[columns, np.minimum(sizes, self.depth)])
        at, places = (columns[better], sizes[better]), slice(min(self.depth, supports.shape[1]))
        self.costs[at], self.atoms[at], self.weights[at] = costs[better], -1, 0.0
        self.atoms[*at, places], self.weights[*at, places] = supports[better, places], weights[better, places]
        failed = np.isinf(costs) & ((weights == 0) & (supports >= 0)).any(axis=1)
        if failed.any():
            fewer = np.where(weights[failed] > 0, supports[failed], -1)
            self.offer(batch, columns[failed], np.sort(fewer, axis=1)[:, ::-1])
        return costs

    def bound(self, level: int, least: Floats) -> None:
        """Records that, in Gram arithmetic, no cost at this level is below `least`."""
        costs, lower = self.costs[:, : level + 1].min(axis=1), least - _GRAM_ERROR
        lower = np.where(lower >= costs * (1 - _GRAM_TOLERANCE), costs, lower)
        np.maximum(self.lower[:, level], lower, out=self.lower[:, level])

    def settle(self) -> None:
        """Carries solutions up the levels and bounds down, and closes the gaps that are only rounding."""
        lengths = np.sqrt(self.costs)
        for k in range(1, self.depth + 1):
            same = np.flatnonzero(lengths[:, k] >= lengths[:, k - 1] - ROUNDING)
            for array in (lengths, self.costs, self.atoms, self.weights) if same.size else ():
                array[same, k] = array[same, k - 1]
        lower = np.maximum.accumulate(self.lower[:, ::-1], axis=1)[:, ::-1]
        self.lower[:] = np.where(np.sqrt(lower) >= lengths - 2 * ROUNDING, self.costs, lower)

    def fill(self, levels: Ints, H: Floats, start: int = 0) -> None:
        at = np.arange(len(levels)), np.minimum(levels, self.depth, dtype=np.intp)
        atoms, weights = self.atoms[at], self.weights[at]
        used = atoms >= 0
        H[atoms[used], start + np.nonzero(used)[0]] = weights[used]
