"""Choosing some of the columns, the same ones in every run."""

import numpy as np
from numpy.typing import ArrayLike

from unicone._core.arrays import Floats, Ints, Matrix


def sample_indices(n: int, most: int, *, including: ArrayLike = (), seed: int = 0) -> Ints:
    """`most` of `range(n)` at random, or all of it, joined with `including` and sorted."""
    if n <= most:
        return np.arange(n)
    drawn = np.random.default_rng(seed).choice(n, most, replace=False)
    return np.union1d(drawn, np.asarray(including, np.intp))


def sample_columns(X: Matrix, most: int) -> Matrix:
    """At most that many columns of X, which is not copied if it has no more."""
    return X if X.shape[1] <= most else X[:, sample_indices(X.shape[1], most)]


def lottery(positions: Ints) -> Floats:
    """A number in [0, 1) for each position, to compare with its chance of being drawn.

    It serves data that comes in tiles, since it depends on the position alone. Steps of the golden ratio
    spread any share of the positions evenly.
    """
    return positions.astype(np.float64) * 0.6180339887498949 % 1.0
