"""Columns of X in the coordinates of the dictionary, each scaled to a length near 1."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from unicone._core import progress, threads
from unicone._core.arrays import Bools, Floats, Matrix
from unicone._core.columns import dense_columns
from unicone._core.records import record
from unicone.leastsq import Dictionary, padded, project_block, squares_outside

Result = TypeVar("Result")

#: Residuals whose lengths differ by less than this fraction of the column's are equally good.
ROUNDING = 1e-14


@record
class AtomRows:
    """The unit atoms in a batch's coordinates, as rows padded to whole lanes, and their original lengths."""

    rows: Floats
    norms: Floats


@record
class Batch:
    """Columns ready for a front method. Its costs are squared errors over `scales ** 2`.

    Attributes
    ----------
    coordinates : `dictionary.basis' x / scale` for each column.
    outside : the cost of the part of x that no atom reaches.
    norms : the lengths of the columns. A `missing` column counts as zero.
    scales : the same, plus the shortest atom's length if the weights sum to one, and never zero.
    """

    dictionary: Dictionary
    atoms: AtomRows
    sum_to_one: bool
    coordinates: Floats
    outside: Floats
    norms: Floats
    scales: Floats
    missing: Bools

    def take(self, which: Any) -> "Batch":
        vectors = (vector[which] for vector in (self.outside, self.norms, self.scales, self.missing))
        coordinates = np.ascontiguousarray(self.coordinates[:, which])
        return Batch(self.dictionary, self.atoms, self.sum_to_one, coordinates, *vectors)

    def correlations(self) -> Floats:
        """The inner products of the unit atoms with the scaled columns, one row for each column."""
        return self.coordinates.T @ self.atoms.rows[:, : len(self.coordinates)].T


@record
class SparseProblem:
    """Checked input. Unless `rotates`, batches keep X's coordinates, which only the heuristics accept."""

    dictionary: Dictionary
    X: Matrix
    sum_to_one: bool
    is_vector: bool = False
    rotates: bool = True

    @property
    def most_atoms(self) -> int:
        """No optimal solution needs more, by Caratheodory's theorem."""
        m, r = self.dictionary.W.shape
        return min(r, m + self.sum_to_one)

    @cached_property
    def atoms(self) -> AtomRows:
        dictionary = self.dictionary
        return AtomRows(
            padded((dictionary.triangle if self.rotates else dictionary.atoms).T), dictionary.norms
        )

    def map(self, description: str, function: Callable[[slice], Result], blocks: list[slice]) -> list[Result]:
        with progress.task(description, self.X.shape[1]) as advance:

            def report(block: slice) -> Result:
                result = function(block)
                advance(block.stop - block.start)
                return result

            return threads.run(report, blocks)

    def batch(self, block: slice) -> Batch:
        dictionary, X = self.dictionary, self.X
        # Without a rotation, the projection only measures and checks the columns.
        basis = dictionary.basis if self.rotates else dictionary.atoms[:, :1]
        projection = project_block(basis, X, block)
        coordinates, norms, missing = projection.coordinates, projection.norms, projection.missing
        if not self.rotates:
            coordinates = np.array(dense_columns(X, block))
            coordinates[:, missing] = 0.0
        scales = norms + dictionary.norms.min() if self.sum_to_one else norms
        if not scales.all():
            scales = np.where(scales > 0, scales, shortest_length(dictionary))
        coordinates /= scales
        whole = 1.0 if scales is norms else np.square(norms / scales)
        outside = squares_outside(basis, X, block, coordinates, scales, whole)
        return Batch(dictionary, self.atoms, self.sum_to_one, coordinates, outside, norms, scales, missing)


def shortest_length(dictionary: Dictionary) -> float:
    """The length of the shortest atom that is not zero, or 1 if there is none."""
    lengths = dictionary.norms[dictionary.norms > 0]
    return float(lengths.min()) if lengths.size else 1.0
