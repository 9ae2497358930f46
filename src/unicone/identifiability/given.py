"""The checked input, and the matrices made from it whose SSC is asked for."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Bools, Floats, Ints, Matrix
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone._core.sampling import sample_indices
from unicone.ssc import Clock, Columns, SSCResult, check_ssc, decide, uninterrupted, whole, zeros_per_row

Result = TypeVar("Result")

_BLOCK_ENTRIES = 1 << 18


@record
class Given:
    """Checked factors. `precision` is the relative rounding of the type that W came in.

    `W` and `dense` give floats, for searches and figures. Proofs read `true_W` and `true_H`, which hold
    fractions where a float would round an entry.
    """

    W: Floats
    H: Matrix
    true_W: Matrix
    true_H: Matrix
    precision: float
    zero_tol: float = 0.0
    bounds: Any = None

    @classmethod
    def checked(cls, W: Any, H: Any, zero_tol: float = 0.0, bounds: Any = None) -> "Given":
        stated_W, stated_H = W, H
        W, H = checks.matrix("W", W), checks.matrix("H", H)
        if W.shape[1] != H.shape[0]:
            raise InputError(f"W has {W.shape[1]} columns but H has {H.shape[0]} rows; they must match")
        if 0 in W.shape + H.shape:
            raise InputError(f"W and H must not be empty, but their shapes are {W.shape} and {H.shape}")
        checks.require_nonnegative("H", H)
        precision = max(float(np.finfo(W.dtype if W.dtype.kind == "f" else float).eps), 2.0**-52)
        zero_tol = checks.number("zero_tol", zero_tol, high=1.0)
        floats = checks.finite_matrix("W", W)
        true_W, true_H = unrounded("W", stated_W, W), unrounded("H", stated_H, H)
        if true_W is None:
            true_W = floats
        elif W.dtype.itemsize <= 8:
            precision = 0.0
        return cls(floats, H, true_W, H if true_H is None else true_H, precision, zero_tol, bounds)

    @cached_property
    def rays_of_W(self) -> Matrix:
        """W in a machine type, exact but for a positive factor in each row."""
        return _rays("W", "rows", self.true_W) if self.true_W.dtype == object else self.W

    @cached_property
    def rays_of_H(self) -> Matrix:
        """H in a machine type, exact but for a positive factor in each column."""
        is_exact = self.true_H.dtype != object or self.H.dtype != np.float64
        return self.H if is_exact else _rays("H", "columns", self.true_H.T).T

    def true_columns(self, block: slice) -> Matrix:
        """`dense`, with no entry rounded."""
        part = self.dense(block)
        return np.where(part > 0, self.true_H[:, block], 0) if self.true_H.dtype == object else part

    def blocks(self) -> list[slice]:
        return threads.blocks(self.H.shape[1], max(1, _BLOCK_ENTRIES // self.H.shape[0]))

    def dense(self, block: slice) -> Floats:
        """These columns of H, with the entries that `zero_tol` covers set to zero."""
        part = checks.finite_matrix("H", self.H[:, block])
        return part * Side(self.rays_of_H[:, block], self.zero_tol).kept() if self.zero_tol else part

    def over_blocks(self, function: Callable[[Floats], Result]) -> list[Result]:
        return threads.run(lambda block: function(self.dense(block)), self.blocks())

    def has_one_entry_per_column(self) -> bool:
        return all(np.count_nonzero(self.dense(block), axis=0).max() <= 1 for block in self.blocks())


def component_names(names: Iterable[object] | None, r: int) -> list[str]:
    """Each name on one line. Bare numbers, such as a DataFrame's default columns, say what they number."""
    texts = [" ".join(str(name).split()) for name in (range(1, r + 1) if names is None else names)]
    if len(texts) != r:
        raise InputError(f"`names` must have {r} entries, not {len(texts)}")
    return [f"component {text}" if text.isdigit() else text for text in texts]


def unrounded(name: str, stated: Any, matrix: Matrix) -> Matrix | None:
    """The entries of `stated` as fractions, if a float would round any. `matrix` is its checked form."""
    ordinary = matrix.dtype.itemsize <= 8 and (checks.is_sparse(stated) or np.asarray(stated).dtype != object)
    as_stated = matrix.dtype.kind == "f" and getattr(stated, "dtype", object) == matrix.dtype
    if ordinary and (as_stated or max(float(matrix.max()), -float(matrix.min())) < 2.0**53):
        return None
    stated = matrix.toarray() if checks.is_sparse(matrix) else stated
    entries = np.asarray(stated.astype(object) if hasattr(stated, "astype") else stated, object)
    true, floats = np.frompyfunc(_fraction, 1, 1)(entries), checks.finite_matrix(name, matrix)
    if ((true != 0) & (np.abs(floats) < np.finfo(float).tiny) & (true != floats)).any():
        raise InputError(f"{name} has entries too close to 0 for a float; scale it up")
    return true if (true != floats).any() else None


def _fraction(entry: Any) -> Fraction:
    entry = entry.item() if isinstance(entry, np.generic) else entry
    return Fraction(*entry.as_integer_ratio()) if isinstance(entry, np.floating) else Fraction(entry)


def _rays(name: str, lines: str, rows: Matrix) -> Ints:
    try:
        return np.array([whole(row) for row in rows], np.int64)
    except OverflowError:
        raise InputError(
            f"{name} has entries that a float would round, and its {lines} are no multiples of 64-bit "
            "integers; convert it to floats to judge the rounded matrix"
        ) from None


@record
class Side:
    """A nonnegative matrix as the SSC sees it: small entries dropped, and then its rows scaled exactly."""

    matrix: Matrix
    zero_tol: float
    scale: tuple[Fraction, ...] | None = None

    @property
    def row_scale(self) -> tuple[Fraction, ...] | None:
        """The scaling, where it can make a difference."""
        return None if self.scale is None or len(set(self.scale)) == 1 else self.scale

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.matrix, self.zero_tol, self.row_scale)

    def kept(self) -> Bools:
        """The entries that count as nonzero. At a tie with `zero_tol` it rounds as the verifier does."""
        stored = self.matrix.toarray() if checks.is_sparse(self.matrix) else self.matrix
        largest = stored.max(axis=0).astype(np.result_type(stored.dtype, np.float64))
        return np.asarray(
            stored / (largest + (largest == 0)) > self.zero_tol if self.zero_tol else stored > 0
        )

    def scaled(self, scale: tuple[Fraction, ...] | None) -> "Side":
        return Side(self.matrix, self.zero_tol, scale)

    def subset(self, indices: Ints) -> "Side":
        return Side(self.matrix[:, indices], self.zero_tol, self.scale)

    def sample(self, most: int) -> "Side":
        """At most `most` columns."""
        n = self.matrix.shape[1]
        if n <= most:
            return self
        # One column that is surely not zero keeps the sample a valid input.
        return self.subset(sample_indices(n, most - 1, including=self.columns.seed()[:1]))

    def rows(self) -> Floats:
        """Every column, as a row with a sum of 1 or 0."""
        return self.columns.take(np.arange(self.matrix.shape[1]))

    def has_enough_zeros(self) -> bool:
        return zeros_per_row(self.matrix, zero_tol=self.zero_tol).met

    def check_ssc(self, clock: Clock) -> SSCResult:
        options: dict[str, Any] = {"zero_tol": self.zero_tol, "row_scale": self.row_scale}
        return uninterrupted(check_ssc(self.matrix, time_limit=clock.left, **options))

    def try_ssc(self, clock: Clock) -> SSCResult:
        """The same check, but `undecided` after a fixed amount of work."""
        return uninterrupted(decide(self.columns, Clock(clock.left, most_nodes=_most_nodes(self.columns.r))))


def _most_nodes(r: int) -> int:
    """A few for each of the r regions. Their cost grows so fast with the rank that past 16 none is tried."""
    return 4 * r if r <= 16 else 0
