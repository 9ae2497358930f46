"""The matrix being judged: H, less its entries within `zero_tol`, with its rows scaled exactly."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Floats, Matrix
from unicone._core.errors import InvalidCertificate
from unicone.ssc.problem import SSCProblem

#: `rounded` raises smaller nonzero entries to this, so that underflow never makes a zero.
FLOOR = 2.0**-200


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise InvalidCertificate(complaint)


def require_array(array: Any, kinds: str, ndim: int, name: str) -> None:
    sound = type(array) is np.ndarray and array.dtype.kind in kinds and array.ndim == ndim
    require(sound and (kinds != "f" or array.dtype.itemsize == 8), f"malformed {name} in the certificate")


class JudgedMatrix:
    """Reads columns of the problem's matrix without copying the rest."""

    def __init__(self, problem: SSCProblem) -> None:
        self.H, self.zero_tol, self.scale = problem.H, problem.zero_tol, problem.scale
        self.r, self.n = self.H.shape
        self.rounded_scale = np.array(self.scale, np.float64)

    def stored(self, columns: Any) -> Matrix:
        """These columns before scaling, in H's own type."""
        block = self.H[:, columns]
        block = np.ascontiguousarray(block.toarray() if checks.is_sparse(block) else block)
        if self.zero_tol == 0:
            return block
        wide = widened(block)
        largest = wide.max(axis=0)
        return np.where(wide / (largest + (largest == 0)) > self.zero_tol, block, block.dtype.type(0))

    def named(self, columns: Any, most: int) -> Matrix:
        """`stored`, for column numbers that come from a certificate."""
        require_array(columns, "iu", 1, "column numbers")
        require(0 < len(columns) <= most, f"this kind of certificate must name 1 to {most} columns")
        require(columns.min() >= 0 and columns.max() < self.n, "the certificate names a column that H lacks")
        block = self.stored(columns)
        require(block.any(axis=0).all(), "the certificate names a zero column")
        return block

    def exact(self, column: Matrix) -> list[int]:
        """A positive multiple of one stored column, after scaling."""
        entries = [
            Fraction(*entry.as_integer_ratio()) * factor
            for entry, factor in zip(column.tolist(), self.scale, strict=True)
        ]
        common = math.lcm(*(entry.denominator for entry in entries))
        return [int(entry * common) for entry in entries]

    def rounded(self, block: Matrix) -> Floats:
        """Nonzero stored columns after scaling, as rows that sum to about 1.

        Each is a positive multiple of the true column, but for six roundings and `FLOOR` in each entry.
        Its zeros are the true zeros.
        """
        wide = widened(block)
        scaled = (wide / wide.max(axis=0)).astype(np.float64) * self.rounded_scale[:, None]
        return np.where(block > 0, np.maximum(scaled / scaled.sum(axis=0), FLOOR), 0.0).T


def widened(block: Matrix) -> Matrix:
    """As floats of at least double precision. Only integers beyond 2**53 are rounded."""
    return block.astype(np.result_type(block.dtype, np.float64), copy=False)
