"""A QR factorization of the atoms in use, updated one atom at a time and applied to all the others.

The state is two arrays. `support[:support[SIZE]]` lists the atoms in use. `work` has a column for each atom,
padding up to a multiple of `LANES`, and the target in its last column. Row `FIRST + i` holds every column's
coordinate along the i-th vector of the support's orthonormal basis; the rows before `FIRST` are named below.

There are two forms. Given a Gram matrix, a new row is a step of Cholesky's method, which is fast but squares
the condition number. Given `NO_GRAM`, `work` holds whole atoms from row `FIRST` down, and Householder
reflections act on them, which is backward stable.
"""

import math

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, aligned_empty, load, spread, store

# Rows indexed by atom.
GRADIENT = 0  # Inner product with the residual.
DISTANCE = 1  # Squared distance from the span of the support. The target's is the squared residual.
OPEN = 2  # 1 if the atom may enter the support, else 0.
# The Gram matrix in use is `gram[i, j] * SHRINK[i] * SHRINK[j] + LEFT[i] * RIGHT[j] + RIGHT[i] * LEFT[j]`.
SHRINK, LEFT, RIGHT = 3, 4, 5
# Rows indexed by position in the support.
SOLUTION = 6
TRIAL = 7  # What `back_substitute` found.
RECIPROCAL = 8  # Of the triangle's diagonal.
FIRST = 9

SIZE = -1
TARGET = -1
NO_GRAM = np.empty((0, 0))


def padded_width(r: int) -> int:
    return (r // LANES + 1) * LANES


def new_tableau(rows: int, r: int) -> tuple[Floats, Ints]:
    """`work` and `support` for r atoms with `rows` entries each. One more row is kept for lifting."""
    width = padded_width(r)
    work = aligned_empty(FIRST + rows + 1, width)
    work[:FIRST] = 0.0
    return work, np.zeros(width, np.intp)


@kernel(inner=True, allocates=False)
def copy_tableau(work: Floats, support: Ints, gram: Floats, to_work: Floats, to_support: Ints) -> None:
    to_support[SIZE] = support[SIZE]
    for k in range(support[SIZE]):
        to_support[k] = support[k]
    for i in range(FIRST + support[SIZE] if len(gram) else len(work)):
        for c in range(0, work.shape[1], LANES):
            store(to_work, i, c, load(work, i, c))


@kernel(inner=True, allocates=False)
def measure(work: Floats, support: Ints) -> None:
    """Computes gradients and distances afresh, in the Householder form."""
    height, width = work.shape
    for c in range(0, width, LANES):
        gradient = distance = other_gradient = other_distance = spread(0.0)
        for i in range(FIRST + support[SIZE], height):
            entries = load(work, i, c)
            gradient, other_gradient = other_gradient + entries * work[i, width - 1], gradient
            distance, other_distance = other_distance + entries * entries, distance
        store(work, GRADIENT, c, gradient + other_gradient)
        store(work, DISTANCE, c, distance + other_distance)


@kernel(inner=True, allocates=False)
def add_atom(work: Floats, support: Ints, gram: Floats, atom: int) -> None:
    """Appends an atom, whose distance must be positive, to the support with a coefficient of zero."""
    height, width = work.shape
    size = support[SIZE]
    row = FIRST + size
    support[size], support[SIZE] = atom, size + 1
    work[OPEN, atom] = work[SOLUTION, size] = 0.0
    if len(gram):
        reciprocal = work[RECIPROCAL, size] = 1.0 / math.sqrt(work[DISTANCE, atom])
        along = work[GRADIENT, atom] * reciprocal
        shrink, left, right = work[SHRINK, atom], work[LEFT, atom], work[RIGHT, atom]
        for c in range(0, width, LANES):
            entries = shrink * load(work, SHRINK, c) * load(gram, atom, c)
            entries = entries + left * load(work, RIGHT, c) + right * load(work, LEFT, c)
            for i in range(FIRST, row):
                entries -= work[i, atom] * load(work, i, c)
            entries *= reciprocal
            store(work, row, c, entries)
            store(work, GRADIENT, c, load(work, GRADIENT, c) - along * entries)
            store(work, DISTANCE, c, load(work, DISTANCE, c) - entries * entries)
        return
    diagonal = -math.copysign(math.sqrt(work[DISTANCE, atom]), work[row, atom])
    head = work[row, atom] - diagonal
    work[RECIPROCAL, size] = 1.0 / diagonal
    # The atom's own column is the reflector, so its group of lanes comes last.
    c = atom - atom % LANES
    for _ in range(width // LANES):
        c = c + LANES if c + LANES < width else 0
        weights = head * load(work, row, c)
        others = spread(0.0)
        for i in range(row + 1, height):
            # Two sums take turns, so that neither waits for its last addition.
            weights, others = others + work[i, atom] * load(work, i, c), weights
        weights = (weights + others) * (1.0 / (diagonal * head))
        store(work, row, c, load(work, row, c) + head * weights)
        for i in range(row + 1, height):
            store(work, i, c, load(work, i, c) + work[i, atom] * weights)
    measure(work, support)


@kernel(inner=True, allocates=False)
def drop_atom(work: Floats, support: Ints, position: int) -> None:
    """Removes the atom at `position` by Givens rotations, and opens it again."""
    width = work.shape[1]
    size = support[SIZE] = support[SIZE] - 1
    work[OPEN, support[position]] = 1.0
    for k in range(position, size):
        atom = support[k] = support[k + 1]
        work[SOLUTION, k] = work[SOLUTION, k + 1]
        row = FIRST + k
        above, below = work[row, atom], work[row + 1, atom]
        reciprocal = work[RECIPROCAL, k] = 1.0 / math.sqrt(above * above + below * below)
        cosine, sine = above * reciprocal, below * reciprocal
        for c in range(0, width, LANES):
            upper, lower = load(work, row, c), load(work, row + 1, c)
            store(work, row, c, cosine * upper + sine * lower)
            store(work, row + 1, c, cosine * lower - sine * upper)
    along = work[FIRST + size, TARGET]
    for c in range(0, width, LANES):
        entries = load(work, FIRST + size, c)
        store(work, GRADIENT, c, load(work, GRADIENT, c) + along * entries)
        store(work, DISTANCE, c, load(work, DISTANCE, c) + entries * entries)


@kernel(inner=True, allocates=False)
def back_substitute(work: Floats, support: Ints, column: int) -> float:
    """Puts the least-squares coefficients of a column on the support in `TRIAL`. Returns their l1 norm."""
    # Unsigned indices spare Numba's test for negative ones.
    size, one = np.uintp(support[SIZE]), np.uintp(1)
    mass = 0.0
    i = size
    while i:
        k, i = size - one, i - one
        row = i + np.uintp(FIRST)
        value = work[row, column]
        while k > i:
            value -= work[row, np.uintp(support[k])] * work[TRIAL, k]
            k -= one
        value = work[TRIAL, i] = value * work[RECIPROCAL, i]
        mass += abs(value)
    return mass
