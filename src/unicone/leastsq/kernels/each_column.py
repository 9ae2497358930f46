"""The kernel that solves a block of columns."""

import math

import numpy as np

from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone.leastsq.kernels.active_set import GRAM_FLOOR, drop_noise, optimize
from unicone.leastsq.kernels.lifting import begin, load_column, recover
from unicone.leastsq.kernels.tableau import DISTANCE, OPEN, SIZE, SOLUTION, TRIAL, add_atom

#: A difference below this fraction of its terms has fewer than eight good digits.
CANCELLATION = 3e-8
#: In place of a residual: H is solved, but its error is lost to cancellation; or H is not solved.
CANCELLED, UNSOLVED = -1.0, -2.0
NO_START = np.empty((0, 0), np.bool_)


@kernel(allocates=False)
def solve_columns(
    work: Floats,
    support: Ints,
    gram: Floats,
    atoms: Floats,
    atom_norms: Floats,
    rows: int,
    data: Floats,
    norms: Floats,
    start: Bools,
    sum_to_one: bool,
    l1: float,
    H: Floats,
    residuals: Floats,
    offset: int,
) -> int:
    """Solves the columns of `data` (see `load_column`) into H and `residuals`, from `offset` on.

    Only `UNSOLVED` columns are touched, and H must be zero there. `start` is a guess at the support, which
    needs a Gram matrix, or `NO_START`. Returns the number of columns that end as `CANCELLED` or `UNSOLVED`.
    """
    unfinished = 0
    for column in range(len(norms)):
        if residuals[offset + column] != UNSOLVED:
            unfinished += residuals[offset + column] < 0.0
            continue
        load_column(work, gram, atoms, data, column, norms[column])
        unit = begin(work, support, gram, atom_norms, norms[column], sum_to_one, l1)
        for j in range(len(start)):
            if start[j, column] and work[OPEN, j] > 0.0 and work[DISTANCE, j] > GRAM_FLOOR:
                add_atom(work, support, gram, j)
                work[SOLUTION, support[SIZE] - 1] = 1.0
        residual = UNSOLVED
        if optimize(work, support, gram):
            mass = 1.0 + drop_noise(work, support, gram, rows)
            error = recover(work, support, atom_norms, unit, sum_to_one, l1)
            for k in range(support[SIZE]):
                H[support[k], offset + column] = work[TRIAL, k]
            accurate = error > CANCELLATION * mass * mass
            residual = unit * math.sqrt(error) if accurate else CANCELLED if unit > 0.0 else 0.0
        residuals[offset + column] = residual
        unfinished += residual < 0.0
    return unfinished
