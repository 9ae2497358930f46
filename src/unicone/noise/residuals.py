"""Sums over each sample's entries of what a fit leaves, a block at a time. Sparse data stays sparse."""

from collections.abc import Callable

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import blocks_of, column_norms, dense_columns, unit_of

_STORED_AT_ONCE = 1 << 18


def by_block(X: Matrix, W: Floats, H: Floats, of_block: Callable[[Floats, Floats, slice], Floats]) -> Floats:
    """Joins `of_block(dense columns, their means, where they are)` along its last axis."""
    blocks = blocks_of(X) or [slice(0, 0)]
    return np.hstack(threads.run(lambda at: of_block(dense_columns(X, at), W @ H[:, at], at), blocks))


def over_stored(X: Matrix, W: Floats, H: Floats, term: Callable[[Floats, Floats], Floats]) -> Floats:
    """For each column of a sparse X, how far its stored entries move the sum of `term(x, mean)` from that
    of zeros. A NaN takes its term away.
    """
    columns, sums = np.repeat(np.arange(X.shape[1]), np.diff(X.indptr)), np.zeros(X.shape[1])
    for part in threads.blocks(X.nnz, 1 + _STORED_AT_ONCE // len(H)):
        mean, x = np.vecdot(W[X.indices[part]], H.T[columns[part]]), X.data[part].astype(np.float64)
        change = np.where(np.isnan(x), 0.0, term(x, mean)) - term(np.zeros_like(x), mean)
        sums += np.bincount(columns[part], change, len(sums))
    return sums


def plain_norms(X: Matrix, W: Floats, H: Floats, entries: Floats | None = None) -> tuple[Floats, Floats]:
    """The lengths of the residuals and of the samples, where X is not NaN and `entries` is finite."""
    if checks.is_sparse(X) and entries is None:
        unit = unit_of(X)
        fitted = np.square(np.linalg.qr(W / unit, mode="r") @ H).sum(axis=0)
        errors = fitted + over_stored(X, W, H, lambda x, mean: np.square((x - mean) / unit))
        norms = over_stored(X, W[:, :1], np.zeros((1, X.shape[1])), lambda x, _: np.square(x / unit))
        return unit * np.sqrt(np.maximum(errors, 0.0)), unit * np.sqrt(norms)

    def of_block(x: Floats, mean: Floats, at: slice) -> Floats:
        gaps = np.isnan(x) if entries is None else np.isnan(x) | ~np.isfinite(entries[:, at])
        with np.errstate(over="ignore"):
            return np.array([column_norms(np.where(gaps, 0.0, part)) for part in (x - mean, x)])

    errors, norms = by_block(X, W, H, of_block)
    return errors, norms
