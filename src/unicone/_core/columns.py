"""Passes over the columns of a matrix of any type and memory order, which never copy it whole.

Those that take a `unit` work on `X / unit`, so that squares neither overflow nor vanish.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Ints, Matrix

#: Squared lengths between these lose nothing to underflow or overflow.
TINY, HUGE = 1e-280, 1e280

_BLOCK_ENTRIES = 1 << 18
_LEAST_BLOCK_WIDTH = 64
# Sums are kept per stripe of blocks, so their memory does not grow with the number of columns.
_STRIPES = 8
_SPARSE_VECTORS = 20


def power_of_two(size: float) -> float:
    """The first power of two above `size`, or 1 for zero. Dividing by it rounds nothing."""
    return math.ldexp(1.0, max(-1000, min(math.frexp(size)[1], 1000)))


def extent(X: Matrix) -> tuple[float, float]:
    """The least and the greatest of zero and the entries, NaN aside."""
    entries = X.data if checks.is_sparse(X) else X
    lowest, highest = float(entries.min(initial=0)), float(entries.max(initial=0))
    if math.isnan(lowest):
        return float(np.nanmin(entries, initial=0)), float(np.nanmax(entries, initial=0))
    return lowest, highest


def unit_of(X: Matrix) -> float:
    """A power of two near the largest magnitude in X."""
    lowest, highest = extent(X)
    return power_of_two(max(-lowest, highest))


def blocks_of(X: Matrix) -> list[slice]:
    """Runs of columns whose dense form fits in cache."""
    m = max(X.shape[0], 1)
    return threads.blocks(
        X.shape[1], max(min(_LEAST_BLOCK_WIDTH, 16 * _BLOCK_ENTRIES // m + 1), _BLOCK_ENTRIES // m)
    )


def float_columns(X: Matrix, which: Any) -> Matrix:
    """Some columns in float64, as a view where BLAS can read them in place. Sparse ones stay sparse."""
    columns = X[:, which]
    if checks.is_sparse(columns):
        return columns.astype(np.float64, copy=False)
    if columns.dtype == np.float64 and columns.itemsize in columns.strides and min(columns.strides) > 0:
        return columns
    return columns.astype(np.float64)


def dense_columns(X: Matrix, which: Any = slice(None)) -> Floats:
    """Some columns as a dense float64 array, which may be a view."""
    columns = float_columns(X, which)
    return columns.toarray() if checks.is_sparse(columns) else columns


def inner_products(U: Floats, columns: Matrix) -> Floats:
    """`U' columns`, for one block of float columns."""
    return np.ascontiguousarray((columns.T @ U).T) if checks.is_sparse(columns) else U.T @ columns


def project(U: Floats, X: Matrix, unit: float = 1.0) -> Floats:
    """`U' X / unit`."""
    scaled = U / unit
    product = np.empty((U.shape[1], X.shape[1]))

    def fill_rows(vectors: slice) -> None:
        product[vectors] = (X.T @ scaled[:, vectors]).T

    def fill_columns(block: slice) -> None:
        np.matmul(scaled.T, float_columns(X, block), out=product[:, block])

    if checks.is_sparse(X):
        threads.run(fill_rows, threads.blocks(U.shape[1], _SPARSE_VECTORS))
    else:
        threads.run(fill_columns, blocks_of(X))
    return product


def combine(X: Matrix, H: Floats, unit: float = 1.0) -> Floats:
    """`X H' / unit`."""
    if checks.is_sparse(X):
        return project(H.T, X.T, unit).T
    return _summed(lambda block: float_columns(X, block) @ (H[:, block].T / unit), X)


def gram(X: Matrix, unit: float = 1.0) -> Floats:
    """`X X' / unit^2`."""
    if checks.is_sparse(X):
        scaled = X.astype(np.float64) / unit
        return (scaled @ scaled.T).toarray()

    def of_block(block: slice) -> Floats:
        scaled = _scaled(X, block, unit)
        return scaled @ scaled.T

    return _summed(of_block, X)


def squared_norms(X: Matrix, unit: float = 1.0) -> Floats:
    """The squared length of each column of `X / unit`."""
    if checks.is_sparse(X):
        return _squares(X.astype(np.float64) / unit)
    return np.concatenate(threads.run(lambda block: _squares(_scaled(X, block, unit)), blocks_of(X)))


def column_norms(columns: Matrix) -> Floats:
    """Lengths of float columns at any scale: NaN with a NaN, and otherwise infinite with an infinity."""
    squares = _squares(columns)
    norms = np.sqrt(squares)
    if not (squares.min(initial=1.0) > TINY and squares.max(initial=1.0) < HUGE):
        extreme = np.flatnonzero((squares <= TINY) | (squares >= HUGE))
        # A power of two scales exactly.
        for scale, chosen in ((2.0**600, squares[extreme] < 1), (2.0**-600, squares[extreme] > 1)):
            norms[extreme[chosen]] = np.sqrt(_squares(columns[:, extreme[chosen]] * scale)) / scale
    return norms


def length(vector: Floats) -> float:
    """The Euclidean norm, without overflow."""
    square = np.vdot(vector, vector)
    if TINY < square < HUGE:
        return math.sqrt(square)
    with np.errstate(all="ignore"):
        return float(column_norms(vector[:, None])[0])


def residual_norms(W: Floats, X: Matrix, H: Floats, which: Ints | None = None) -> Floats:
    """The lengths of the columns of `X - WH`, or of `X[:, which] - WH` for rising indices."""
    norms = np.empty(H.shape[1])
    for part in threads.blocks(len(norms), max(_BLOCK_ENTRIES // len(W), 1)):
        chosen: Any = part
        if which is not None:
            first, last = which[part][[0, -1]]
            chosen = slice(first, last + 1) if last - first == part.stop - part.start - 1 else which[part]
        columns = X[:, chosen]
        columns = columns.toarray() if checks.is_sparse(columns) else columns
        by_rows = columns.strides[0] > columns.strides[1]
        with np.errstate(all="ignore"):
            residual = W @ H[:, part] if by_rows else (H[:, part].T @ W.T).T
            residual -= columns
            norms[part] = column_norms(residual)
    return norms


def _squares(columns: Matrix) -> Floats:
    if checks.is_sparse(columns):
        return np.asarray(columns.power(2).sum(axis=0))
    if columns.strides[0] == columns.itemsize:
        with np.errstate(over="ignore"):
            return np.vecdot(columns.T, columns.T)
    return np.einsum("ij,ij->j", columns, columns)


def _scaled(X: Matrix, block: slice, unit: float) -> Floats:
    return np.multiply(X[:, block], 1 / unit, dtype=np.float64)


def _summed(of_block: Callable[[slice], Floats], X: Matrix) -> Floats:
    blocks = blocks_of(X)

    def of_stripe(first: int) -> Floats:
        total = of_block(blocks[first])
        for block in blocks[first + _STRIPES :: _STRIPES]:
            threads.checkpoint()
            total += of_block(block)
        return total

    stripes = threads.run(of_stripe, range(min(_STRIPES, len(blocks))))
    return sum(stripes[1:], stripes[0])
