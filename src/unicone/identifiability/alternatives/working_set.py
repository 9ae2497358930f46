"""The few columns that a search sees, and the checks of its candidates against all of them."""

from collections import Counter

import numpy as np

from unicone._core.arrays import Bools, Floats, Ints, Matrix
from unicone.identifiability import exact
from unicone.identifiability.exact import Rationals
from unicone.ssc import Columns


class WorkingSet:
    """The columns that a search sees. It grows by those that a candidate violates."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.indices: Ints = columns.seed()

    def rows(self) -> Floats:
        return self.columns.take(self.indices)

    def add(self, indices: Ints) -> bool:
        before, self.indices = len(self.indices), np.union1d(self.indices, indices)
        return len(self.indices) > before

    def grow(self, points: Matrix) -> bool:
        return self.add(self.columns.violated(points / np.abs(points).max(axis=1, keepdims=True)))

    def admits(self, points: Rationals) -> bool:
        """Whether `points @ matrix >= 0`, exactly. Floats settle every product that is far from zero."""
        rows = exact.integer_rows(points)
        near, negative = np.array([_floats(row) for row in rows]), np.array(rows, object) < 0
        # The margin covers the rounding of both sides, and the floor under the columns' entries.
        worst = near - 1e-13 * np.abs(near)

        def doubtful(block: Floats, start: int) -> Bools:
            return np.asarray(((worst @ block <= 1e-55) & (negative.astype(float) @ block > 0)).any(axis=1))

        unsure = np.flatnonzero(np.any(self.columns.scan(doubtful), axis=0))
        return all(self.columns.violated_exactly(rows[i]) is None for i in unsure)

    def is_changed_by(self, points: Rationals) -> bool:
        """Whether `points @ matrix` is more than the matrix with its rows reordered and rescaled."""
        spanning = self.indices[exact.spanning_rows(self.rows())]
        before = exact.rationals(self.columns.integers(spanning)).transpose()
        return _directions(points * before) != _directions(before)


def _floats(row: list[int]) -> list[float]:
    largest = max(map(abs, row)) or 1
    return [entry / largest for entry in row]


def _directions(matrix: Rationals) -> Counter[tuple[object, ...]]:
    """The rows of a nonnegative matrix, up to their order and scale."""
    return Counter(tuple(entry / (max(row) or 1) for entry in row) for row in matrix.tolist())
