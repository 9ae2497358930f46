"""Kernels that multiply X by a thin matrix and take its columns' lengths, in one pass.

With few rows in the product, BLAS takes three times as long as reading X, and the lengths would need a second
pass. Both kernels read X in its own type, put `weights @ X[:, start:stop]` in `products` and the lengths in
`norms`, and return whether every squared length is of ordinary size. Given `factors` for the rows, they
put the squared lengths under those in `scaled`.
"""

import math

from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import HUGE, TINY
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, read, spread, total, write


@kernel(allocates=False)
def stream_columns(
    transposed: Matrix,
    start: int,
    weights: Floats,
    products: Floats,
    norms: Floats,
    factors: Floats,
    scaled: Floats,
) -> bool:
    """For X stored by columns."""
    last, ordinary = len(weights) - 1, True
    for j in range(len(norms)):
        x, squares = transposed[start + j], spread(0.0)
        for k in range(0, len(weights), 4):
            k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
            w0, w1, w2, w3 = weights[k], weights[k1], weights[k2], weights[k3]
            squares = sum0 = sum1 = sum2 = sum3 = spread(0.0)
            for i in range(0, len(x), LANES):
                entries = read(x, i, len(x))
                squares += entries * entries
                sum0 += entries * read(w0, i, len(x))
                sum1 += entries * read(w1, i, len(x))
                sum2 += entries * read(w2, i, len(x))
                sum3 += entries * read(w3, i, len(x))
            products[k, j], products[k1, j] = total(sum0), total(sum1)
            products[k2, j], products[k3, j] = total(sum2), total(sum3)
        square, squares = total(squares), spread(0.0)
        if len(factors):
            for i in range(0, len(x), LANES):
                entries = read(x, i, len(x)) * read(factors, i, len(x))
                squares += entries * entries
            scaled[j] = total(squares)
        norms[j] = math.sqrt(square)
        ordinary &= TINY < square < HUGE
    return ordinary


@kernel(allocates=False)
def stream_rows(
    X: Matrix, start: int, weights: Floats, products: Floats, norms: Floats, factors: Floats, scaled: Floats
) -> bool:
    """For X stored by rows. The outputs start at zero."""
    m, n = len(X), len(norms)
    for i in range(0, m, 4):
        i1, i2, i3 = min(i + 1, m - 1), min(i + 2, m - 1), min(i + 3, m - 1)
        for j in range(0, n, LANES):
            x0 = read(X[i], start + j, start + n)
            x1 = read(X[i1], start + j, start + n) if i + 1 < m else spread(0.0)
            x2 = read(X[i2], start + j, start + n) if i + 2 < m else spread(0.0)
            x3 = read(X[i3], start + j, start + n) if i + 3 < m else spread(0.0)
            write(norms, j, n, read(norms, j, n) + x0 * x0 + x1 * x1 + x2 * x2 + x3 * x3)
            for k in range(len(weights)):
                sums = read(products[k], j, n) + weights[k, i] * x0 + weights[k, i1] * x1
                write(products[k], j, n, sums + weights[k, i2] * x2 + weights[k, i3] * x3)
            if len(factors):
                x0, x1, x2, x3 = x0 * factors[i], x1 * factors[i1], x2 * factors[i2], x3 * factors[i3]
                write(scaled, j, n, read(scaled, j, n) + x0 * x0 + x1 * x1 + x2 * x2 + x3 * x3)
    ordinary = True
    for j in range(n):
        ordinary &= TINY < norms[j] < HUGE
        norms[j] = math.sqrt(norms[j])
    return ordinary
