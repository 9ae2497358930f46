"""Step 1: work on a few columns, and bring in others only when a candidate violates them.

A proof for some columns is a proof for all, since more columns only shrink `{x : H'x >= 0}`.
"""

import numpy as np

from unicone._core.arrays import Bools, Floats, Ints
from unicone.ssc.certificate import Separable
from unicone.ssc.search.columns import Columns


class WorkingColumns:
    """Columns `indices` of H, held as `rows`. It only grows, so positions in it stay valid."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.indices = columns.seed()
        self.rows = columns.take(self.indices)

    def admit(self, points: Floats, tolerance: Floats | float = 1e-11) -> Bools:
        """Adds the column that each point violates most, and says which points found one."""
        if self.columns.are_few or not len(points):
            return np.zeros(len(points), bool)
        values, indices = self.columns.lowest(points)
        found = (values < -tolerance) & ~np.isin(indices, self.indices)
        self.add(indices[found])
        return found

    def add(self, indices: Ints) -> None:
        new = np.setdiff1d(indices, self.indices)
        self.indices = np.concatenate([self.indices, new])
        self.rows = np.vstack([self.rows, self.columns.take(new)])


def separable(working: WorkingColumns) -> Separable | None:
    pure = np.flatnonzero(np.count_nonzero(working.rows, axis=1) == 1)
    columns = np.full(working.columns.r, -1)
    columns[working.rows[pure].argmax(axis=1)] = working.indices[pure]
    return Separable(columns) if columns.min() >= 0 else None


def purest(columns: Columns, count: int) -> Ints:
    """For each row, the `count` columns in which it has the largest share, purest first."""

    def leaders(shares: Floats) -> Ints:
        kept = min(count, shares.shape[1])
        return np.argpartition(-shares, kept - 1, axis=1)[:, :kept]

    def leaders_in(block: Floats, start: int) -> tuple[Floats, Ints]:
        where = leaders(block)
        return np.take_along_axis(block, where, 1), where + start

    shares, indices = map(np.hstack, zip(*columns.scan(leaders_in), strict=True))
    where = leaders(shares)
    shares, indices = np.take_along_axis(shares, where, 1), np.take_along_axis(indices, where, 1)
    return np.take_along_axis(indices, np.lexsort((indices, -shares)), 1)
