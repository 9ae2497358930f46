"""One right-hand side, by Householder reflections on the matrix itself, with no preparation."""

import math

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, aligned_empty, read, store
from unicone.leastsq.dictionary import normalize_columns
from unicone.leastsq.kernels.active_set import drop_noise, optimize
from unicone.leastsq.kernels.lifting import begin, recover
from unicone.leastsq.kernels.tableau import FIRST, SIZE, TARGET, TRIAL, padded_width


def nnls_vector(A: Floats, b: Floats) -> Floats:
    """Minimizes `|b - Ah|` over `h >= 0`, for finite arrays, with no checks."""
    return solve_vector(A, b, False)[0]


def solve_vector(A: Floats, b: Floats, sum_to_one: bool) -> tuple[Floats, float, float]:
    """h, and the lengths of the residual and of b. The residual's is NaN if the input is not finite."""
    m, r = A.shape
    width = padded_width(r)
    h, support = np.zeros(r), np.empty(width, np.intp)
    # Aligning takes a microsecond.
    rows = aligned_empty(FIRST + m + 2, width) if m * width > 2000 else np.empty((FIRST + m + 2, width))
    A = A if A.dtype == np.float64 and A.flags.carray else np.array(A, np.float64, order="C")
    residual, norm = _solve(A, np.array(b, np.float64), sum_to_one, rows, support, h)
    return h, residual, norm


@kernel(allocates=False)
def _solve(
    A: Floats, b: Floats, sum_to_one: bool, rows: Floats, support: Ints, h: Floats
) -> tuple[float, float]:
    """`rows` has room for the lengths of the columns, and then a tableau."""
    m, r = A.shape
    norms, work, no_gram = rows[:1], rows[1:], rows[:0]
    for i in range(FIRST):
        store(work, i, work.shape[1] - LANES, 0.0)
    for i in range(m):
        for c in range(0, work.shape[1], LANES):
            store(work, FIRST + i, c, read(A[i], c, r))
        work[FIRST + i, TARGET] = b[i]
    normalize_columns(work[FIRST : FIRST + m], norms)
    for j in range(norms.shape[1]):
        if not norms[0, j] < math.inf:
            return math.nan, math.nan
    atom_norms, norm = norms[0, :r], norms[0, TARGET]
    unit = begin(work, support, no_gram, atom_norms, norm, sum_to_one, 0.0)
    optimize(work, support, no_gram)
    drop_noise(work, support, no_gram, m)
    error = recover(work, support, atom_norms, unit, sum_to_one, 0.0)
    for k in range(support[SIZE]):
        h[support[k]] = work[TRIAL, k]
    return unit * math.sqrt(error), norm
