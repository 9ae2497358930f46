"""The search's view of H: a few columns at a time, or one pass over all of them in blocks."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Ints, Matrix
from unicone._core.compiled.jit import kernel
from unicone.ssc.clock import Clock
from unicone.ssc.exact import dot, rounded, whole
from unicone.ssc.problem import checked_problem

Result = TypeVar("Result")

#: No nonzero entry is rounded below this, because the search turns on which entries are zero.
SMALLEST = 2.0**-200
_BLOCK_ENTRIES = 2**16


class Columns:
    """The columns of the matrix judged, scaled to sum 1. H is dense or sparse, and is never copied whole."""

    def __init__(self, H: Any, zero_tol: float = 0.0, row_scale: Any = None) -> None:
        self.problem = checked_problem(H, zero_tol, row_scale)
        self.r, self.n = self.problem.H.shape
        self._scale = None if row_scale is None else np.array(self.problem.scale, np.float64)[:, None]
        self._pause: Callable[[], None] = threads.checkpoint

    def timed(self, clock: Clock) -> "Columns":
        """The same columns, whose passes stop with the clock."""
        other = copy.copy(self)
        other._pause = clock.check
        return other

    def with_zero_tol(self, zero_tol: float) -> "Columns":
        other = copy.copy(self)
        other.problem = replace(self.problem, zero_tol=zero_tol)
        return other

    def unscaled(self) -> "Columns":
        other = copy.copy(self)
        other.problem, other._scale = replace(self.problem, scale=(1,) * self.r), None
        return other

    def blocks(self) -> list[slice]:
        return threads.blocks(self.n, max(_BLOCK_ENTRIES // self.r, 1024))

    def scan(self, function: Callable[[Floats, int], Result]) -> list[Result]:
        """`function` of each block and the number of its first column, in order."""

        def visit(block: slice) -> Result:
            self._pause()
            return function(self.block(block), block.start)

        return threads.run(visit, self.blocks())

    def block(self, which: slice | Ints) -> Floats:
        """Those columns as an r x b array. A zero column stays zero."""
        stored = self._stored(which)
        block, nonzero = self._relative(stored)
        if self._scale is not None:
            block *= self._scale
        sums = block.sum(axis=0)
        block /= sums + (sums == 0)
        np.maximum(block, SMALLEST, out=block)
        block *= nonzero
        return block

    def take(self, indices: Ints) -> Floats:
        """Those columns as rows."""
        return np.ascontiguousarray(self.block(indices).T)

    def integers(self, indices: Ints | Sequence[int]) -> list[list[int]]:
        """Those columns exactly, each up to a positive factor."""
        stored = self._stored(np.asarray(indices, np.intp))
        kept = stored * self._relative(stored)[1]
        return [
            list(
                whole(
                    Fraction(*entry.as_integer_ratio()) * factor
                    for entry, factor in zip(column, self.problem.scale, strict=True)
                )
            )
            for column in kept.T.tolist()
        ]

    @property
    def are_few(self) -> bool:
        """Whether working on all columns at once is cheaper than finding the ones that matter."""
        return self.n <= max(12 * self.r, 64)

    def seed(self) -> Ints:
        """Distinct nonzero columns to start from: all if they are few, or else the purest.

        For each row these are its purest column, and its purest among those that are zero in another row.
        """
        if self.are_few:
            return self.distinct(np.arange(self.n))
        best, where = np.zeros((self.r, self.r)), np.zeros((self.r, self.r), np.intp)
        blocks = self.blocks()
        # In groups, to stop early on the many real matrices that are separable.
        for group in threads.blocks(len(blocks), 16):
            self._pause()
            for shares, indices in threads.run(self._purest, blocks[group]):
                better = shares > best
                best[better], where[better] = shares[better], indices[better]
            if (best.diagonal() > 1).all():
                break
        return self.distinct(np.unique(where[best > 0]))

    def distinct(self, indices: Ints) -> Ints:
        """Without zero columns, and without those that round to an earlier one."""
        rows, first = self.take(indices), {bytes(8 * self.r): -1}
        for index, row in zip(indices.tolist(), rows.view(f"V{8 * self.r}").ravel().tolist(), strict=True):
            first.setdefault(row, index)
        return np.array(list(first.values())[1:], np.intp)

    def lowest(self, points: Floats) -> tuple[Floats, Ints]:
        """For each row x of `points`, the least `h'x` over all columns h, and that column."""
        each = np.arange(len(points))

        def lowest_in(block: Floats, start: int) -> tuple[Floats, Ints]:
            products = points @ block
            where = products.argmin(axis=1)
            return products[each, where], where + start

        values, indices = map(np.array, zip(*self.scan(lowest_in), strict=True))
        blocks = values.argmin(axis=0)
        return values[blocks, each], indices[blocks, each]

    def violated(self, points: Floats, tol: float = 1e-12) -> Ints:
        """The column that each point violates most, where by more than `tol`."""
        values, indices = self.lowest(points)
        return np.unique(indices[values < -tol])

    def violated_exactly(self, x: Sequence[int], zero_in: int | None = None) -> int | None:
        """A column with `h'x < 0`, optionally among those that are zero in one row."""
        point = rounded(x)
        negative = np.array([entry < 0 for entry in x])

        def doubtful(block: Floats, start: int) -> tuple[Floats, Ints]:
            products = point @ block
            close = (products <= 1e-12 * (np.abs(point) @ block) + 1e3 * SMALLEST) & block[negative].any(0)
            where = np.flatnonzero(close if zero_in is None else close & (block[zero_in] == 0))
            return products[where], where + start

        values, indices = map(np.concatenate, zip(*self.scan(doubtful), strict=True))
        indices = indices[values.argsort(kind="stable")]
        for chunk in [slice(1), *threads.blocks(len(indices), 4096)]:
            self._pause()
            stored = self._stored(indices[chunk])
            candidates = indices[chunk][np.sort(np.unique(stored, axis=1, return_index=True)[1])]
            for index, column in zip(candidates, self.integers(candidates), strict=True):
                if dot(column, x) < 0:
                    return int(index)
        return None

    def zero_counts(self) -> Ints:
        """Each row's zeros, over the columns that are not zero throughout."""

        def count_in(which: slice) -> Ints:
            stored = self._stored(which)
            nonzero = self._relative(stored)[1] if self.problem.zero_tol else stored > 0
            return np.count_nonzero(nonzero.any(axis=0)) - np.count_nonzero(nonzero, axis=1)

        return np.sum(threads.run(count_in, self.blocks()), axis=0)

    def depth(self, row: int) -> int:
        """A number b such that each nonzero entry of the row is at least `2^-b` of its column's largest."""

        def depth_in(which: slice) -> int:
            self._pause()
            stored = self._stored(which)
            wide = stored.astype(np.result_type(stored.dtype, np.float64), copy=False)
            gaps = np.frexp(wide.max(axis=0))[1] - np.frexp(wide[row])[1]
            return int(gaps.max(where=self._relative(stored)[1][row], initial=0))

        return (
            max(threads.run(depth_in, self.blocks()))
            + 1
            + math.ceil(1 / self.problem.scale[row]).bit_length()
        )

    def _stored(self, which: slice | Ints) -> Matrix:
        stored = self.problem.H[:, which]
        return np.ascontiguousarray(stored.toarray() if checks.is_sparse(stored) else stored)

    def _relative(self, stored: Matrix) -> tuple[Floats, Matrix]:
        """Entries over their column's largest, and which of them count as nonzero."""
        largest = stored.max(axis=0).astype(np.result_type(stored.dtype, np.float64))
        with np.errstate(under="ignore"):
            relative = stored / (largest + (largest == 0))
        if self.problem.zero_tol == 0:
            return relative.astype(np.float64, copy=False), stored > 0
        nonzero = relative > self.problem.zero_tol
        return (relative * nonzero).astype(np.float64, copy=False), nonzero

    def _purest(self, which: slice) -> tuple[Floats, Ints]:
        shares, where = np.zeros((self.r, self.r)), np.zeros((self.r, self.r), np.intp)
        _find_purest(self.block(which), shares, where, np.empty(self.r + 1, np.intp), np.zeros(self.r))
        return shares, where + which.start


@kernel
def _find_purest(block: Floats, shares: Floats, where: Ints, zeros: Ints, to_beat: Floats) -> None:
    """`shares[a, i]` becomes the largest share of row a in a column that is zero in row i, or any if i = a.

    An exactly pure column scores 2, since one with tiny other entries also has a share that rounds to 1.
    """
    r, b = block.shape
    for j in range(b):
        count = 0
        for i in range(r):
            zeros[count] = i
            count += block[i, j] == 0
        for a in range(r):
            share = block[a, j] * (2.0 if count == r - 1 else 1.0)
            if share > to_beat[a]:
                zeros[count] = a
                improved = False
                for position in range(count + 1):
                    i = zeros[position]
                    if share > shares[a, i]:
                        shares[a, i], where[a, i], improved = share, j, True
                if improved:
                    for i in range(r):
                        share = shares[a, i] if shares[a, i] < share else share
                    to_beat[a] = share
