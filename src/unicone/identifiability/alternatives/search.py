"""Finds another factorization `(W S^-1, S H)` of the same product, and checks it exactly."""

from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import TypeAlias, cast

import numpy as np

from unicone._core import checks, progress
from unicone._core.arrays import Floats, Ints, Matrix
from unicone.identifiability import exact
from unicone.identifiability.alternatives import jumps, moves
from unicone.identifiability.alternatives.moves import Keeps, Sample
from unicone.identifiability.exact import Rationals
from unicone.identifiability.given import Given, Side
from unicone.identifiability.result import Alternative
from unicone.identifiability.theorems.models import Theorem
from unicone.ssc.clock import Clock
from unicone.ssc.search.columns import Columns

Move: TypeAlias = Callable[[Sample], Floats | None]

_MOST_ROUNDS = 24
_SIMPLE_DENOMINATOR = 1000
_COLUMNS_COMPARED = 20_000


def find_alternative(
    theorem: Theorem, H: Side, W: Side | None, witnesses: list[Floats], clock: Clock
) -> Alternative | None:
    """An alternative that the model allows, of smaller volume if it asks for the least, or None.

    `W` is the transpose of what must stay nonnegative under `S^-1`, in the inverse scaling of `H`.
    """
    search = _Search(theorem, H, W)
    first = [moves.move_facets, moves.move_one_facet] if theorem.least_volume else [moves.mix_two_components]
    last = [partial(jumps.jump, start=start) for start in jumps.starts(H.columns.r, witnesses)]
    repertoire = cast(list[Move], [*first, moves.flex, *last])
    with progress.task("Looking for another factorization"):
        for move in repertoire:
            S = search.feasible(move, clock)
            if S is not None and (alternative := search.proved(S)) is not None:
                return alternative
    return None


def largest_change(alternative: Alternative, given: Given) -> float:
    """The largest share of a column of W, or of a row of H, that moves. A very wide H is sampled."""
    H = Side(given.H, given.zero_tol).sample(_COLUMNS_COMPARED).matrix
    W, H = (matrix / (np.abs(matrix).max() or 1.0) for matrix in (given.W, checks.finite_matrix("H", H)))
    other = alternative.factors(W, H)

    def shares(columns: Floats) -> Floats:
        sums = np.abs(columns).sum(axis=0)
        return np.asarray(columns / np.where(sums > 0, sums, 1.0))

    pairs = ((W, other.W), (H.T, other.H.T))
    return max(float(np.abs(shares(old) - shares(new)).sum(axis=0).max()) / 2 for old, new in pairs)


class _WorkingSet:
    """The columns that a search sees. It grows by those that a candidate violates."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.indices: Ints = columns.seed()

    def rows(self) -> Floats:
        return self.columns.take(self.indices)

    def grow(self, points: Matrix) -> bool:
        violated = self.columns.violated(points / np.abs(points).max(axis=1, keepdims=True))
        before, self.indices = len(self.indices), np.union1d(self.indices, violated)
        return len(self.indices) > before

    def admits(self, points: Rationals) -> bool:
        return all(self.columns.violated_exactly(point) is None for point in exact.integer_rows(points))

    def is_changed_by(self, points: Rationals) -> bool:
        """Whether `points @ matrix` is more than the matrix with its rows reordered and rescaled."""
        spanning = self.indices[exact.spanning_rows(self.rows())]
        before = exact.rationals(self.columns.integers(spanning)).transpose()
        return _directions(points * before) != _directions(before)


class _Search:
    def __init__(self, theorem: Theorem, H: Side, W: Side | None) -> None:
        self.theorem = theorem
        self.r = H.columns.r
        self.scale = H.scale or (Fraction(1),) * self.r
        self.H = _WorkingSet(H.columns)
        self.W = None if W is None else _WorkingSet(W.columns)

    def feasible(self, move: Move, clock: Clock) -> Floats | None:
        """The result of `move`, once it violates nothing outside the working sets."""
        for _ in range(_MOST_ROUNDS):
            if clock.left <= 0:
                return None
            W = np.empty((0, self.r)) if self.W is None else self.W.rows()
            S = move(Sample(self.H.rows(), W, self.theorem.keeps, self.theorem.least_volume))
            if S is None or np.linalg.cond(S) > 1e12:
                return None
            if not (self.H.grow(S) | (self.W is not None and self.W.grow(np.linalg.inv(S).T))):
                return S
        return None

    def proved(self, rounded: Floats) -> Alternative | None:
        for S in self._exact_candidates(rounded):
            if S.det() == 0:
                continue
            sides = [(self.H, S)] + ([] if self.W is None else [(self.W, S.inv().transpose())])
            if (
                all(side.admits(points) for side, points in sides)
                and any(side.is_changed_by(points) for side, points in sides)
                and (alternative := self._in_model(S)) is not None
            ):
                return alternative
        return None

    def _exact_candidates(self, S: Floats) -> Iterator[Rationals]:
        """S itself, then the nearest simple fractions, which an isolated alternative has to hit exactly."""
        if self.theorem.keeps is Keeps.ORTHOGONALITY:
            yield _exactly_orthogonal(S)
            yield exact.rationals([[_simple(Fraction(entry)) for entry in row] for row in S.tolist()])
            return
        yield exact.rationals(S.tolist())
        D = exact.diagonal(self.scale)
        unscaled = exact.fractions(exact.rationals(S.tolist()) * D)
        yield (
            exact.rationals([[_simple(entry / max(map(abs, row))) for entry in row] for row in unscaled])
            * D.inv()
        )

    def _in_model(self, S: Rationals) -> Alternative | None:
        """Normalises S as the model requires, and restates it for the factors as they were given."""
        D = exact.diagonal(self.scale)
        if not self.theorem.least_volume:
            S = _normalised(D.inv() * S * D, self.theorem.keeps)
            return None if S is None else Alternative(exact.fractions(S))
        S = _normalised(S, self.theorem.keeps)
        if S is None or abs(S.det()) <= 1:
            return None
        return Alternative(exact.fractions(S * D), float(exact.fraction(1 / abs(S.det()))))


def _normalised(S: Rationals, keeps: Keeps) -> Rationals | None:
    """S with its rows scaled by positive factors to meet `keeps`, or None if none do."""
    if keeps is Keeps.NOTHING:
        return S
    if keeps is Keeps.ORTHOGONALITY:
        return S if S * S.transpose() == exact.diagonal([1] * S.nrows()) else None
    sums = [sum(row) for row in (S if keeps is Keeps.ROW_SUMS else S.inv().transpose()).tolist()]
    if min(sums) <= 0:
        return None
    return exact.diagonal(1 / total if keeps is Keeps.ROW_SUMS else total for total in sums) * S


def _exactly_orthogonal(S: Floats) -> Rationals:
    """A product of rational reflections near S, whose rows must be nearly orthogonal."""
    r = len(S)
    packed, weights = np.linalg.qr(S.T, mode="raw")
    Q = exact.diagonal([1] * r)
    for normal in (np.triu(packed, 1) + np.eye(r))[weights != 0]:
        v = exact.rationals([normal.tolist()])
        Q -= v.transpose() * (v * Q) * (2 / (v * v.transpose())[0, 0])
    return exact.diagonal(1 if entry > 0 else -1 for entry in packed.diagonal()) * Q


def _simple(value: Fraction) -> Fraction:
    return value.limit_denominator(_SIMPLE_DENOMINATOR)


def _directions(matrix: Rationals) -> Counter[tuple[object, ...]]:
    """The rows of a nonnegative matrix, up to their order and scale."""
    return Counter(tuple(entry / (max(row) or 1) for entry in row) for row in matrix.tolist())
