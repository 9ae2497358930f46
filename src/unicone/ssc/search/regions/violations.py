"""The kernel of the first-order solver."""

import numpy as np
from numpy.typing import NDArray

from unicone._core.arrays import Floats
from unicone._core.compiled.jit import kernel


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
