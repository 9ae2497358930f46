"""The kernels of the first-order solver."""

import math

import numpy as np
from numpy.typing import NDArray

from unicone._core.arrays import Floats
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lapack import factor_leading, multiply_transposed, solve_leading

#: The entries of `figures`: `<Q, Y> - barrier log det Y`, the trace of Y, and the length of what remains
#: at the apex, which is infinite unless the rest of the remainder is definite.
VALUE, TRACE, MISFIT = range(3)


@kernel(reorder=True, allocates=False)
def gather_violations(products: NDArray[np.float32], B: Floats, mixed: Floats, counts: Floats) -> float:
    """Gives each pair j < k the weight `max(0, -products[j, k])`, and returns the sum of their squares.

    Row j of `mixed` gains the weighted rows k of B, and `counts` the number of pairs that each row is in.
    Few weights are positive, so this is far quicker than a matrix product.
    """
    squares = 0.0
    for j in range(products.shape[0]):
        row, total = products[j], mixed[j]
        for k in range(np.uintp(j + 1), np.uintp(len(row))):
            if row[k] < 0:
                weight = -np.float64(row[k])
                squares += weight * weight
                counts[j] += 1
                counts[k] += 1
                for a in range(B.shape[1]):
                    total[a] += weight * B[k, a]
    return squares


@kernel(reorder=True, allocates=False)
def measure_remainder(
    B: Floats, mixed: Floats, Y: Floats, barrier: float, squares: Floats, gradient: Floats, figures: Floats
) -> bool:
    """Fills the remainder, the inverse of Y, the gradient and `figures`. False if Y is not definite.

    The last coordinate is the apex, and is left out of inverses, traces and tests of definiteness.
    """
    Q, R, inverse, scratch, n = squares[0], squares[1], squares[2], squares[3], len(Y)
    for a in range(n):
        for b in range(n):
            scratch[a, b], inverse[a, b] = Y[a, b], 1.0 if a == b and a < n - 1 else 0.0
    if not factor_leading(scratch):
        return False
    value = trace = misfit = 0.0
    for a in range(n - 1):
        solve_leading(scratch, inverse[a])
        value -= 2 * barrier * math.log(scratch[a, a])
        trace += Y[a, a]
    multiply_transposed(B, mixed, gradient)
    for a in range(n):
        for b in range(n):
            R[a, b] = scratch[a, b] = Q[a, b] - 0.5 * (gradient[a, b] + gradient[b, a])
            value += Q[a, b] * Y[a, b]
        misfit += R[a, n - 1] * R[a, n - 1]
    for a in range(n):
        for b in range(n):
            gradient[a, b] = R[a, b] - barrier * inverse[a, b]
    figures[VALUE], figures[TRACE] = value, trace
    figures[MISFIT] = math.sqrt(misfit) if factor_leading(scratch) else math.inf
    return True
