"""Columns of X in the coordinates of the dictionary, each scaled to a length near 1."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from unicone._core import checks, progress, threads
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.columns import dense_columns
from unicone._core.records import record
from unicone.leastsq import Dictionary, padded, project_block, squares_outside
from unicone.noise import FEWEST_SHARING, Loss, SquaredLoss


class _Solved(Protocol):
    @property
    def missing(self) -> Bools: ...


Result = TypeVar("Result", bound=_Solved)
ColumnSet: TypeAlias = slice | Ints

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
    deviations : what the loss divides each column's residual by, or None for 1.
    """

    dictionary: Dictionary
    atoms: AtomRows
    sum_to_one: bool
    coordinates: Floats
    outside: Floats
    norms: Floats
    scales: Floats
    missing: Bools
    deviations: Floats | None = None

    def weighted(self) -> tuple[Floats, Floats, Bools]:
        """The scales and the norms in the units of the loss, and `missing`."""
        if self.deviations is None:
            return self.scales, self.norms, self.missing
        return self.scales / self.deviations, self.norms / self.deviations, self.missing

    def take(self, which: Any) -> "Batch":
        vectors = (vector[which] for vector in (self.outside, self.norms, self.scales, self.missing))
        coordinates = np.ascontiguousarray(self.coordinates[:, which])
        return Batch(self.dictionary, self.atoms, self.sum_to_one, coordinates, *vectors)

    def correlations(self) -> Floats:
        """The inner products of the unit atoms with the scaled columns, one row for each column."""
        return self.coordinates.T @ self.atoms.rows[:, : len(self.coordinates)].T


class SparseProblem:
    """A loss in blocks of columns: slices of those that share weights, and then index arrays of the others.

    Unless `rotates`, batches keep X's coordinates, which only the heuristics accept. No column will take more
    than `k` atoms.
    """

    def __init__(self, loss: Loss, k: int | None = None, rotates: bool = True) -> None:
        self.loss, self.k, self.rotates, self.shared = loss, k, rotates, loss.shared()
        self.sum_to_one, self.n = loss.sum_to_one, loss.X.shape[1]
        self.dictionary = Dictionary(self.shared.W if self.shared else loss.W)
        m, r = loss.W.shape
        #: The numbers that a batch reads for each column.
        self.entries = max(loss.X.nnz // max(self.n, 1), min(m, r)) if checks.is_sparse(loss.X) else m
        #: No optimal solution needs more, by Caratheodory's theorem.
        self.most_atoms = min(r, m + self.sum_to_one)
        #: The entries that are missing from the columns which are kept.
        self.gaps = 0
        self._atoms = self._rows(self.dictionary) if self.shared else None

    def map(
        self,
        description: str,
        function: Callable[[ColumnSet], Result],
        size: float,
        alone: Callable[[Ints], Result] | None = None,
    ) -> list[Result]:
        """`function` of blocks of about `size` columns, of which those with enough entries are then redone if
        they have gaps. Columns that share weights with few others, or none, go to `alone` if it is given.
        """
        loss = self.loss
        with progress.task(description, self.n) as advance:

            def report(solve: Callable[[Any], Result], block: ColumnSet) -> Result:
                result = solve(block)
                advance(len(result.missing) - int(np.count_nonzero(result.missing)))
                return result

            results = threads.run(partial(report, function), even_blocks(self.n, size) if self.shared else [])
            gapped = [result.missing for result in results]
            if self.shared and not any(map(np.count_nonzero, gapped)):
                return results
            left, self.gaps = loss.determined(
                np.flatnonzero(np.concatenate(gapped)) if gapped else np.arange(self.n), self.k
            )
            groups = loss.alike(left, FEWEST_SHARING if alone else 1) if isinstance(loss, SquaredLoss) else []
            # These are made dense.
            size *= self.entries / len(loss.W)
            blocks = [group[block] for group in groups for block in even_blocks(len(group), size)]
            results += threads.run(partial(report, function), blocks)
            if alone:
                left = np.setdiff1d(left, np.concatenate([left[:0], *groups]), assume_unique=True)
                results += threads.run(
                    partial(report, alone), [left[at] for at in loss.blocks(len(left), searched=True)]
                )
            return results

    def batch(self, columns: ColumnSet) -> Batch:
        if isinstance(columns, slice):
            assert self.shared
            assert self._atoms
            group, dictionary, atoms, block = self.shared, self.dictionary, self._atoms, columns
        else:
            assert isinstance(self.loss, SquaredLoss)
            group, block = self.loss.group(columns), slice(0, len(columns))
            atoms = self._rows(dictionary := Dictionary(group.W))
        # Without a rotation, the projection only measures and checks the columns.
        basis = dictionary.basis if self.rotates else dictionary.atoms[:, :1]
        projection = project_block(basis, group.X, block)
        coordinates, norms, missing = projection.coordinates, projection.norms, projection.missing
        if not self.rotates:
            coordinates = np.array(dense_columns(group.X, block))
            coordinates[:, missing] = 0.0
        scales = norms + dictionary.norms.min() if self.sum_to_one else norms
        if np.count_nonzero(scales) < len(scales):
            scales = np.where(scales > 0, scales, shortest_length(dictionary))
        coordinates /= scales
        whole = 1.0 if scales is norms else np.square(norms / scales)
        outside = squares_outside(basis, group.X, block, coordinates, scales, whole)
        deviations = None if group.deviations is None else group.deviations[block]
        return Batch(
            dictionary, atoms, self.sum_to_one, coordinates, outside, norms, scales, missing, deviations
        )

    def _rows(self, dictionary: Dictionary) -> AtomRows:
        return AtomRows(
            padded((dictionary.triangle if self.rotates else dictionary.atoms).T), dictionary.norms
        )


def even_blocks(n: int, size: float) -> list[slice]:
    count = math.ceil(n / max(size, 1))
    if n >= 1024:
        count += count % 2
    return threads.blocks(n, math.ceil(n / count)) if n else []


def shortest_length(dictionary: Dictionary) -> float:
    """The length of the shortest atom that is not zero, or 1 if there is none."""
    lengths = dictionary.norms[dictionary.norms > 0]
    return float(lengths.min()) if lengths.size else 1.0
