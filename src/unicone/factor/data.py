"""The data matrix of a blind factorization: its checks, and its columns pooled or on the simplex."""

import math
from typing import Any

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Floats, Ints, Matrix
from unicone._core.columns import dense_columns, project, unit_of
from unicone._core.errors import InputError


def checked(X: Any, rank: Any, *, beyond_rows: bool = False) -> tuple[Matrix, int]:
    """X as a finite matrix with something to factor, and a rank that its shape allows."""
    X = checks.matrix("X", X)
    m, n = X.shape
    if m == 0 or n == 0:
        raise InputError(f"X is empty: its shape is {m} x {n}")
    rank = checks.integer("rank", rank, low=1)
    most = n if beyond_rows else min(m, n)
    if rank > most:
        raise InputError(f"rank must be at most {most} for a {m} x {n} matrix, not {rank}")
    entries = X.data if checks.is_sparse(X) else X
    lowest, highest = float(entries.min(initial=0)), float(entries.max(initial=0))
    if not (math.isfinite(lowest) and math.isfinite(highest)):
        checks.require_finite("X", X)
    if highest <= 0:
        raise InputError("X has no positive entry, so there is nothing to factor")
    return X, rank


def median_column(X: Matrix, index: Ints) -> Floats:
    """The entrywise median of some columns of X."""
    if len(index) == 1:
        return dense_columns(X, index)[:, 0]
    if not checks.is_sparse(X):
        return np.median(dense_columns(X, index), axis=1)
    chosen, median = X[:, index], np.zeros(X.shape[0])
    # Only a row that is at least half filled can have a median other than zero.
    filled = np.flatnonzero(2 * np.bincount(chosen.indices, minlength=len(median)) >= len(index))
    median[filled] = np.median(dense_columns(chosen[filled]), axis=1)
    return median


def on_simplex(Y: Matrix, X: Matrix) -> Matrix:
    """A copy of Y, whose columns stand for those of X, each divided by the sum of its column of X.

    Columns whose sum is not clearly positive become zero.
    """
    sums = project(np.ones((X.shape[0], 1)), X, unit_of(X))[0]
    factors = 1 / np.where(sums > 1e-12 * abs(sums).max(), sums, np.inf)
    return (Y * factors).tocsc() if checks.is_sparse(Y) else Y * factors


def scaled(X: Matrix, bands: Floats, samples: Floats) -> Matrix:
    """A copy of X over `outer(bands, samples)`. Sparse data stays sparse."""
    if checks.is_sparse(X):
        return (X * (1 / bands[:, None]) * (1 / samples)).tocsc()
    even = X / bands[:, None]
    return np.divide(even, samples, out=even)


def has_gaps(X: Matrix) -> bool:
    return bool(np.isnan((X.data if checks.is_sparse(X) else X).min(initial=0)))
