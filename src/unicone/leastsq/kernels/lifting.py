"""Sets up one column's problem in a tableau, and reads its answer back.

The variants become plain NNLS by exact changes of variables that keep the support. Each adds one row, and
takes `(0, 1)` as its target. With `u` the solution and `D` the squared residual of the lifted problem:

- Sum-to-one: `Wh - x = (W - x e')h`, so the atoms are `(w_j - x, unit)`, and `h = u / sum(u)`. The squared
  error is `unit^2 D / (1 - D)`, which grows with `D`, so sparse problems carry over as well.
- l1: the dual is a least-distance problem. The atoms are `(w_j, (w_j'x - l1 / 2) / unit)`, and `h = u / D`.

`unit` is of the size of x, so the new row is no heavier than the others. All atoms are scaled to lengths near
1.
"""

import math

from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, count_from, if_greater, load, read, spread, store
from unicone.leastsq.kernels.tableau import (
    DISTANCE,
    FIRST,
    GRADIENT,
    LEFT,
    OPEN,
    RIGHT,
    SHRINK,
    SIZE,
    SOLUTION,
    TARGET,
    TRIAL,
    measure,
)


@kernel(inner=True, allocates=False)
def load_column(work: Floats, gram: Floats, atoms: Floats, data: Floats, column: int, norm: float) -> None:
    """Copies in a column of `data`, scaled by `norm`. Call `begin` next.

    With a Gram matrix, `data` holds inner products with the unit atoms. Without, it holds the targets in the
    coordinates of `atoms`, which has the tableau's width.
    """
    norm = norm if norm > 0.0 else 1.0
    for i in range(len(data)):
        if len(gram):
            work[GRADIENT, i] = data[i, column] / norm
        else:
            for c in range(0, work.shape[1], LANES):
                store(work, FIRST + i, c, load(atoms, i, c))
            work[FIRST + i, TARGET] = data[i, column] / norm


@kernel(inner=True, allocates=False)
def begin(
    work: Floats, support: Ints, gram: Floats, norms: Floats, norm: float, sum_to_one: bool, l1: float
) -> float:
    """Starts from an empty support, given the lengths of the atoms and the target. Returns the unit."""
    height, width = work.shape
    support[SIZE] = 0
    if not len(gram):
        for c in range(0, width, LANES):
            store(work, height - 1, c, 0.0)
        measure(work, support)
    unit = norm
    if sum_to_one:
        shortest = math.inf
        for j in range(len(norms)):
            shortest = min(shortest, norms[j])
        unit += shortest
    length = norm / unit if unit > 0.0 else 0.0
    lifted = sum_to_one or l1 > 0.0
    for c in range(0, width, LANES):
        lengths, is_atom = read(norms, c, len(norms)), if_greater(float(len(norms)), count_from(c), 1.0, 0.0)
        product = if_greater(lengths, 0.0, load(work, GRADIENT, c) * length, 0.0)
        shrink, left, right = if_greater(lengths, 0.0, 1.0, 0.0), product, spread(0.0)
        if sum_to_one:
            shrink = if_greater(lengths, 0.0, lengths / (lengths + unit), 0.0)
            left = if_greater(lengths, 0.0, unit / (lengths + unit), is_atom)
            right = left * ((1.0 + length * length) / 2) - shrink * product
        elif lifted:
            # Below -1 an atom cannot enter, whatever the value.
            left = product - l1 / lengths / (2.0 * unit)
            left = if_greater(left, -2.0, left, -2.0) * is_atom
            right = 0.5 * left
        distance = shrink * shrink + 2.0 * left * right
        store(work, SHRINK, c, shrink)
        store(work, LEFT, c, left)
        store(work, RIGHT, c, right)
        store(work, OPEN, c, if_greater(distance, 0.0, 1.0 if norm > 0.0 or sum_to_one else 0.0, 0.0))
        if len(gram):
            store(work, GRADIENT, c, left)
            store(work, DISTANCE, c, distance)
    work[RIGHT, TARGET] = 1.0
    if len(gram):
        work[DISTANCE, TARGET] = 1.0 if lifted else length
    if lifted and not len(gram):
        for i in range(FIRST, height - 1):
            pull = work[i, TARGET] * length if sum_to_one else 0.0
            for c in range(0, width, LANES):
                store(work, i, c, load(work, SHRINK, c) * load(work, i, c) - pull * load(work, LEFT, c))
        for c in range(0, width, LANES):
            store(work, height - 1, c, load(work, LEFT, c))
        work[height - 1, TARGET] = 1.0
        measure(work, support)
    return unit


@kernel(inner=True, allocates=False)
def recover(work: Floats, support: Ints, norms: Floats, unit: float, sum_to_one: bool, l1: float) -> float:
    """Puts the coefficients of the original problem in `TRIAL`. Returns its squared error over `unit^2`."""
    error = work[DISTANCE, TARGET]
    weight = mass = 0.0
    for k in range(support[SIZE]):
        weight += work[SOLUTION, k] * work[LEFT, support[k]]
    for k in range(support[SIZE]):
        value, atom = work[SOLUTION, k], support[k]
        if sum_to_one:
            work[TRIAL, k] = value * work[LEFT, atom] / weight
        else:
            work[TRIAL, k] = (value / error if l1 > 0.0 else value) * unit / norms[atom]
        mass += work[TRIAL, k]
    if l1 > 0.0:
        return 1.0 - weight / error - (l1 / unit) * (mass / unit)
    return error / weight if sum_to_one else error
