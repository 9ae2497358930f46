"""The caller's question, checked: which matrix is to be judged."""

import numbers
from fractions import Fraction
from typing import Any

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Matrix
from unicone._core.errors import InputError
from unicone._core.records import record

_MOST_ROWS = 512
_WIDEST_SCALE = 10**200


@record
class SSCProblem:
    """Stands for `diag(scale) H`, once entries up to `zero_tol` times their column's largest are zero.

    The largest factor in `scale` is 1.
    """

    H: Matrix
    zero_tol: float
    scale: tuple[Fraction | int, ...]


def checked_problem(H: Any, zero_tol: float, row_scale: Any) -> SSCProblem:
    given, H = H, checks.matrix("H", H)
    r, n = H.shape
    if r > _MOST_ROWS:
        raise InputError(f"H has {r} rows, and the limit is {_MOST_ROWS}; samples must be its columns")
    checks.require_nonnegative("H", H)
    if r * n == 0 or not H.max() > 0:
        raise InputError(f"H ({r} x {n}) has no nonzero entry, so it spans no cone")
    if was_rounded(given, H):
        raise InputError("H has entries that a float would round; scale its columns to 64-bit integers")
    zero_tol = checks.number("zero_tol", zero_tol)
    if zero_tol >= 1:
        raise InputError(f"`zero_tol` is relative to each column, so it must be below 1, not {zero_tol}")
    return SSCProblem(H, zero_tol, (1,) * r if row_scale is None else _exact_scale(row_scale, r))


def was_rounded(given: Any, H: Matrix) -> bool:
    """Fractions and long integers become floats on the way in, which could change the verdict."""
    if checks.is_sparse(H) or H.dtype.kind != "f" or getattr(given, "dtype", object) == H.dtype:
        return False
    if float(H.max()) < 2.0**53 and np.asarray(given).dtype == H.dtype:
        return False
    exact = given.astype(object) if hasattr(given, "astype") else given
    return bool((np.asarray(exact, object) != H.astype(object)).any())


def _exact_scale(row_scale: Any, r: int) -> tuple[Fraction, ...]:
    try:
        scale = [
            Fraction(int(factor.numerator), int(factor.denominator))
            if isinstance(factor, numbers.Rational)
            else Fraction(*factor.as_integer_ratio())
            for factor in row_scale
        ]
    except (TypeError, ValueError, OverflowError, AttributeError) as error:
        raise InputError("`row_scale` must be a sequence of finite numbers") from error
    if len(scale) != r or min(scale) <= 0:
        raise InputError(f"`row_scale` must hold {r} positive numbers, one for each row of H")
    largest = max(scale)
    if largest > _WIDEST_SCALE * min(scale):
        raise InputError("the entries of `row_scale` must lie within a factor of 1e200 of each other")
    return tuple(factor / largest for factor in scale)
