"""Exact arithmetic on floats, which are rationals: sums, ranks and FLINT's rational matrices."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from unicone._core.arrays import Floats, Ints, Matrix

#: A `flint.fmpq_mat`. FLINT is imported on first use.
Rationals: TypeAlias = Any

_HALF_MANTISSA = 27


def rational(value: float | Fraction) -> Any:
    from flint import fmpq

    return fmpq(*value.as_integer_ratio())


def fraction(value: Any) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def rationals(rows: Iterable[Iterable[Any]]) -> Rationals:
    from flint import fmpq_mat

    return fmpq_mat([[rational(entry) for entry in row] for row in rows])


def diagonal(entries: Iterable[Any]) -> Rationals:
    values = list(entries)
    matrix = rationals([[0] * len(values)] * len(values))
    for i, value in enumerate(values):
        matrix[i, i] = rational(value) if isinstance(value, Fraction) else value
    return matrix


def fractions(matrix: Rationals) -> tuple[tuple[Fraction, ...], ...]:
    return tuple(tuple(map(fraction, row)) for row in matrix.tolist())


def floats(matrix: Rationals) -> Floats:
    return np.array(fractions(matrix), dtype=np.float64)


def integer_rows(matrix: Rationals) -> list[list[int]]:
    """The rows of a positive multiple of `matrix`."""
    return [[int(entry) for entry in row] for row in matrix.numer_denom()[0].tolist()]


def total(values: Matrix) -> Fraction:
    """The exact sum of fractions, or of up to 2^26 finite floats."""
    if not values.size or values.dtype == object:
        return sum(values, Fraction(0))
    mantissas, exponents = np.frexp(values)
    lowest = int(exponents.min())
    low, high = np.modf(np.ldexp(mantissas, _HALF_MANTISSA))
    # Half mantissas that share an exponent add up without rounding.
    highs, lows = (np.bincount(exponents - lowest, half).tolist() for half in (high, low))
    whole = sum(
        ((int(upper) << _HALF_MANTISSA) + int(lower * 2**_HALF_MANTISSA)) << shift
        for shift, (upper, lower) in enumerate(zip(highs, lows, strict=True))
        if upper or lower
    )
    return whole * Fraction(2) ** (lowest - 2 * _HALF_MANTISSA)


def equilibrated(matrix: Matrix) -> Floats:
    """`matrix` with its nonzero columns, and then its nonzero rows, scaled to a largest entry of 1."""
    matrix = matrix.astype(np.float64, copy=False)
    for axis in (0, 1):
        largest = np.abs(matrix).max(axis=axis, keepdims=True, initial=0.0)
        matrix = matrix / np.where(largest > 0, largest, 1.0)
    return matrix


def has_independent_columns(matrix: Matrix, precision: float) -> bool:
    """Whether the columns are proved independent, and by more than a relative rounding of `precision`.

    Columns that were meant to be dependent are often independent once rounded. That proves nothing that a
    user could rely on, so it does not count. A `precision` of 0 is for entries that were never rounded.
    """
    m, r = matrix.shape
    if m < r:
        return False
    if not precision:
        return bool(rationals(matrix.tolist()).rank() == r)
    singular_values = np.linalg.svd(equilibrated(matrix), compute_uv=False)
    if not singular_values[-1] > 4 * np.sqrt(r) * precision * singular_values[0]:
        return False
    return bool(rationals(matrix[spanning_rows(matrix)].tolist()).rank() == r)


def spanning_rows(matrix: Matrix) -> Ints:
    """As many rows as there are columns, chosen by pivoted QR to be far from dependent."""
    from scipy.linalg import qr

    return np.asarray(qr(equilibrated(matrix).T, mode="r", pivoting=True)[1][: matrix.shape[1]])
