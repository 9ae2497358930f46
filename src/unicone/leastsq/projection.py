"""The one pass over X: a block of columns at a time, of any type and memory order."""

import math
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Bools, Floats, Matrix
from unicone._core.columns import (
    HUGE,
    TINY,
    column_norms,
    float_columns,
    inner_products,
    length,
    residual_norms,
)
from unicone._core.compiled.lanes import LANES
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.leastsq.kernels.streaming import stream_columns, stream_rows
from unicone.leastsq.scaled import RowScaled

# Entries of X in a block, which then stays in cache between the product and the norms.
_BLOCK_ENTRIES = 200_000
# BLAS is faster on a wider basis than this.
MOST_STREAMED = 16
# Each of these has its own compiled kernels. Other types are converted a block at a time.
_STREAMED_TYPES = {np.dtype(kind) for kind in (np.float64, np.float32, np.int16, np.uint16)}
# Below this, the part of a column outside a span keeps too few digits when found by subtraction.
_CANCELLED = 1e-6
_NONE = np.empty(0)


@record
class Projection:
    """A block of X seen through a basis. Columns with NaN are `missing`, and zero in the other fields."""

    coordinates: Floats
    norms: Floats
    missing: Bools


def checked_problem(W: Any, X: Any) -> tuple[Floats, Matrix, bool]:
    """W as a finite float64 matrix, X as a matrix that is not copied, and whether X was a vector."""
    W = checks.finite_matrix("W", W)
    X = X if checks.is_sparse(X) else checks.real_array("X", X)
    is_vector = X.ndim == 1
    X = checks.matrix("X", X.reshape((X.shape[0], 1)) if is_vector else X)
    if not W.size:
        raise InputError(f"W must have at least one row and one column, but its shape is {W.shape}")
    if not math.isfinite(max(float(W.max()), -float(W.min())) * math.sqrt(len(W))):
        raise InputError("W is so large that the lengths of its columns overflow")
    if len(W) != X.shape[0]:
        raise InputError(f"W and X must have the same number of rows, but have {len(W)} and {X.shape[0]}")
    return W, X, is_vector


def column_blocks(X: Matrix, r: int) -> list[slice]:
    """Even pieces of X that fit in cache, and that take little time to solve with r atoms."""
    X = X.X if isinstance(X, RowScaled) else X
    m, n = X.shape
    entries = X.nnz // max(n, 1) if checks.is_sparse(X) else m
    size = max(_BLOCK_ENTRIES // (entries + r * min(r, m, 50) + 1), LANES if min(m, r) <= 500 else 1)
    return threads.blocks(n, math.ceil(n / math.ceil(n / size))) if n else []


def project_block(basis: Floats, X: Matrix, block: slice) -> Projection:
    """`basis' X[:, block]` and the lengths of those columns. Refuses infinite entries."""
    return (
        _project_scaled(basis, X, block)
        if isinstance(X, RowScaled)
        else _project(basis, X, block, _NONE, _NONE)
    )


def squares_outside(
    basis: Floats, X: Matrix, block: slice, coordinates: Floats, scales: Floats, whole: Floats | float
) -> Floats:
    """The squared length outside an orthonormal basis of each column of a block, over its squared scale.

    `coordinates` and `whole`, the squared lengths, are of the columns over `scales`.
    """
    if len(coordinates) >= len(basis):
        return np.zeros(len(scales))
    outside = whole - np.einsum("ij,ij->j", coordinates, coordinates)
    close = np.flatnonzero(outside < _CANCELLED * whole)
    if close.size:
        lengths = residual_norms(basis, X, coordinates[:, close] * scales[close], block.start + close)
        outside[close] = np.square(lengths / scales[close])
    return outside


def _project_scaled(basis: Floats, X: RowScaled, block: slice) -> Projection:
    """One pass serves both the weighted problem and the unweighted shadow."""
    width, squares, shadow = basis.shape[1], np.zeros(block.stop - block.start), X.shadow
    both = _project(X.beside(basis), X.X, block, X.factors, squares)
    norms, scales = np.sqrt(squares), both.norms
    whole: Floats | float = 1.0
    if not TINY < squares.min() <= squares.max() < HUGE:
        live = both.norms > 0
        norms[~live], scales, whole = 0.0, np.where(live, scales, 1.0), np.sign(scales)
        unknown = np.flatnonzero(live & ~((squares > TINY) & (squares < HUGE)))
        with np.errstate(all="ignore"):
            norms[unknown] = column_norms(X[:, block.start + unknown])
    coordinates = np.divide(both.coordinates[width:], scales, out=shadow.coordinates[:, block])
    shadow.outside[block] = squares_outside(X.basis, X.X, block, coordinates, scales, whole)
    shadow.norms[block] = both.norms
    return Projection(both.coordinates[:width], norms, both.missing)


def _project(basis: Floats, X: Matrix, block: slice, factors: Floats, scaled: Floats) -> Projection:
    thin = basis.shape[1] <= MOST_STREAMED
    if (thin or factors.size) and not checks.is_sparse(X):
        coordinates, norms, ordinary = _stream(basis if thin else basis[:, :1], X, block, factors, scaled)
        if not thin:
            with np.errstate(all="ignore"):
                coordinates = inner_products(basis, float_columns(X, block))
        if ordinary:
            return Projection(coordinates, norms, np.zeros(len(norms), np.bool_))
        if X.itemsize >= 8:  # The squares of shorter types fit in float64.
            extreme = np.flatnonzero((norms <= math.sqrt(TINY)) | (norms >= math.sqrt(HUGE)))
            with np.errstate(all="ignore"):
                norms[extreme] = column_norms(float_columns(X, block.start + extreme))
    else:
        columns = float_columns(X, block)
        with np.errstate(all="ignore"):
            coordinates, norms = inner_products(basis, columns), column_norms(columns)
    missing = ~np.isfinite(norms)
    if missing.any():
        infinite = np.flatnonzero(np.isinf(norms))
        if infinite.size:
            column = block.start + infinite[0]
            raise InputError(f"X has an infinite entry, or overflows, in column {column} (counting from 0)")
        coordinates[:, missing] = norms[missing] = 0.0
    return Projection(coordinates, norms, missing)


def relative_error(residuals: Floats, norms: Floats) -> float:
    """The Frobenius norm of the residual over that of X, from their columns' lengths. Skips NaN residuals."""
    error = length(residuals)
    if math.isnan(error):
        kept = ~np.isnan(residuals)
        return relative_error(residuals[kept], norms[kept]) if kept.any() else math.nan
    return ratio(error, length(norms))


def ratio(error: float, norm: float) -> float:
    return error / norm if norm else math.inf if error else 0.0


def _stream(
    basis: Floats, X: Matrix, block: slice, factors: Floats, scaled: Floats
) -> tuple[Floats, Floats, bool]:
    start, n = block.start, block.stop - block.start
    if X.dtype not in _STREAMED_TYPES or not (X.flags.forc and X.flags.aligned):
        X, start = X[:, block].astype(np.float32 if X.itemsize <= 2 else np.float64), 0
    stream, stored = (stream_columns, X.T) if X.flags.f_contiguous else (stream_rows, X.view())
    stored.flags.writeable = False  # One compiled version then serves both kinds.
    coordinates, norms = np.zeros((basis.shape[1], n)), np.zeros(n)
    return coordinates, norms, stream(stored, start, basis.T.copy(), coordinates, norms, factors, scaled)
