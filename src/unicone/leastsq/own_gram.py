"""NNLS where each column has a Gram matrix of its own, as it does when each entry has a weight."""

import math
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import aligned_zeros
from unicone._core.records import record
from unicone.leastsq.kernels.active_set import GRAM_FLOOR
from unicone.leastsq.kernels.each_column import UNSOLVED, solve_columns
from unicone.leastsq.kernels.tableau import new_tableau, padded_width

#: A tableau and its support, the Gram matrix, vectors by atom, the guess at the support, and the norms.
GramSpace: TypeAlias = tuple[Floats, Ints, Floats, Floats, Bools, Floats]
#: The vectors: the inner products with x and the lengths of the atoms, which the caller fills; the answer.
PRODUCTS, LENGTHS, ANSWER, _DATA, _SCALARS = range(5)
#: Added to a unit Gram matrix, this makes it safe to solve on.
RIDGE = 4 * GRAM_FLOOR


def new_gram_space(r: int) -> GramSpace:
    return (
        *new_tableau(r, r),
        aligned_zeros(r, padded_width(r)),
        np.zeros((5, r + 1, 1)),
        np.zeros((r, 1), np.bool_),
        np.zeros(r),
    )


@lru_cache
def gram_pairs(r: int) -> tuple[Ints, Ints]:
    """The row and the column of each entry of a packed Gram matrix."""
    first, second = np.triu_indices(r)
    return first, second


def column_pairs(W: Floats) -> Floats:
    """The entrywise product of each two columns, in the order of `gram_pairs`."""
    first, second = gram_pairs(W.shape[1])
    return (W.T[first] * W.T[second]).T


def weighted_grams(W: Floats, weights: Floats) -> Floats:
    """`W' diag(w) W` for each column w of `weights`, as columns in the order of `gram_pairs`."""
    return (weights.T @ column_pairs(W)).T


def nnls_grams(
    grams: Floats, correlations: Floats, *, start: Floats | None = None, sum_to_one: bool = False
) -> Floats:
    """`nnls_gram` with one of `weighted_grams` for each column, for the inner steps of a factorization.

    A singular one gets a ridge of 4e-8. Nothing is checked; call it inside `threads.limit`.
    """
    r, n = correlations.shape
    packed, products = np.ascontiguousarray(grams.T), np.ascontiguousarray(correlations.T)
    norms = _lengths_in_span(packed, correlations) if sum_to_one else np.zeros(n)
    H = np.full((n, r), float(not sum_to_one)) if start is None else np.array(start.T, np.float64, order="C")
    problems = OwnGrams(packed, products, norms, np.ones(r), r, bool(sum_to_one))

    def solve(block: slice) -> None:
        problems.solve(np.arange(block.start, block.stop), None, H[block], ridge=RIDGE)

    threads.run(solve, threads.blocks(n, 1 + 200_000 // (r * r + 30)))
    return np.ascontiguousarray(H.T)


@record
class OwnGrams:
    """A row for each column x: its packed Gram matrix, its `products` with the atoms, and its length.

    The atoms, which have `rows` entries, are then stretched by `lengths`.
    """

    packed: Floats
    products: Floats
    norms: Floats
    lengths: Floats
    rows: int
    sum_to_one: bool
    l1: float = 0.0

    def solve(self, columns: Ints, allowed: Bools | None, H: Floats, ridge: float = 0.0) -> Floats:
        """Solves each of `columns` on its `allowed` atoms, into a row of H, whose support is the first guess.

        Returns the lengths of the residuals. One is negative if it is lost to cancellation, and `UNSOLVED` if
        the Gram matrix cannot tell, even with the `ridge`.
        """
        r, residuals = len(self.lengths), np.empty(len(H))
        allowed = np.empty((0, r), np.bool_) if allowed is None else allowed
        _solve_packed(
            new_gram_space(r), self.packed, self.products, self.norms, self.lengths, self.rows,
            self.sum_to_one, self.l1, ridge, np.array(columns, np.intp), allowed, np.empty(r, np.intp),
            H, residuals,
        )  # fmt: skip
        return residuals


def _lengths_in_span(packed: Floats, products: Floats) -> Floats:
    """The length of each x within the span of its atoms, which the lifting for sum-to-one needs."""
    r, n = products.shape
    full, (first, second) = np.empty((n, r, r)), gram_pairs(r)
    full[:, first, second] = full[:, second, first] = packed
    diagonal = np.einsum("jii->ji", full)
    diagonal[:] = np.where(diagonal > 0, diagonal * (1 + 1e-12), 1.0)
    return np.sqrt(np.abs(np.vecdot(products.T, np.linalg.solve(full, products.T[..., None])[..., 0])))


@kernel(allocates=False)
def _solve_packed(
    space: GramSpace,
    packed: Floats,
    products: Floats,
    norms: Floats,
    lengths: Floats,
    rows: int,
    sum_to_one: bool,
    l1: float,
    ridge: float,
    columns: Ints,
    allowed: Bools,
    members: Ints,
    H: Floats,
    residuals: Floats,
) -> None:
    gram, vectors, start, r = space[2], space[3], space[4], len(lengths)
    for task in range(len(columns)):
        column, size = columns[task], 0
        for atom in range(r):
            if not len(allowed) or allowed[task, atom]:
                members[size], start[size, 0] = atom, H[task, atom] > 0.0
                vectors[PRODUCTS, size, 0], vectors[LENGTHS, size, 0] = products[column, atom], lengths[atom]
                size += 1
            H[task, atom] = 0.0
        for attempt in range(1 + (ridge > 0.0)):
            for i in range(size):
                row = members[i] * (2 * r - 1 - members[i]) // 2
                for j in range(i, size):
                    gram[i, np.uintp(j)] = packed[column, np.uintp(row + members[j])]
            if not size or solve_own_gram(space, size, rows, norms[column], sum_to_one, l1, attempt * ridge):
                break
        residuals[task] = vectors[_SCALARS, 1, 0] if size else norms[column]
        for i in range(size):
            H[task, members[i]] = vectors[ANSWER, i, 0]


@kernel(inner=True, allocates=False, inline=True)
def solve_own_gram(
    space: GramSpace, r: int, rows: int, norm: float, sum_to_one: bool, l1: float, ridge: float
) -> bool:
    """Solves on the first r atoms into `ANSWER`. Returns False if the Gram matrix cannot tell.

    It reads the upper triangle, which it overwrites, and stretches each atom by its entry of `LENGTHS`.
    `norm` is the length of x, or 0 if nothing depends on it.
    """
    work, support, gram, vectors, start, norms = space
    peak = 0.0
    for i in range(r):
        root = math.sqrt(max(gram[i, i], 0.0))
        shrink = vectors[ANSWER, i, 0] = 1.0 / root if root > 0.0 else 0.0
        norms[i] = root * vectors[LENGTHS, i, 0]
        vectors[_DATA, i, 0] = vectors[PRODUCTS, i, 0] * shrink
        peak = max(peak, abs(vectors[_DATA, i, 0]))
        for j in range(i):
            gram[i, j] = gram[j, i] = gram[j, i] * shrink * vectors[ANSWER, j, 0] * (1.0 - ridge)
        gram[i, i] = 1.0
    for i in range(r):
        vectors[ANSWER, i, 0] = 0.0
    scalars = vectors[_SCALARS]
    scalars[0, 0], scalars[1, 0] = max(norm, peak), UNSOLVED
    solve_columns(
        work, support, gram, gram[:0], norms[:r], rows, vectors[_DATA, :r], scalars[0],
        start[:r], sum_to_one, l1, vectors[ANSWER], scalars[1], 0,
    )  # fmt: skip
    return scalars[1, 0] != UNSOLVED
