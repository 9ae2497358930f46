"""Finds another factorization `(W S^-1, S H)` of the same product, and checks it exactly."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import TypeAlias, cast

import numpy as np

from unicone._core import checks, progress
from unicone._core.arrays import Floats
from unicone.identifiability import exact
from unicone.identifiability.alternatives import jumps, moves
from unicone.identifiability.alternatives.extremes import Extremes
from unicone.identifiability.alternatives.moves import Keeps, Sample
from unicone.identifiability.alternatives.working_set import WorkingSet
from unicone.identifiability.exact import Rationals
from unicone.identifiability.given import Given, Side
from unicone.identifiability.result import Alternative
from unicone.identifiability.theorems.models import Theorem
from unicone.ssc import Clock

Move: TypeAlias = Callable[[Sample], Floats | None]

_MOST_ROUNDS = 24
# Past this rank the far ends would take far longer than the verdict.
_HIGHEST_RANK_WIDENED = 12
_SIMPLE_DENOMINATOR = 1000
_COLUMNS_COMPARED = 20_000


def find_alternative(
    theorem: Theorem, H: Side, W: Side | None, witnesses: list[Floats], clock: Clock
) -> Alternative | None:
    """An alternative that the model allows, of smaller volume if it asks for the least, or None.

    `W` is the transpose of what must stay nonnegative under `S^-1`, in the inverse scaling of `H`.
    """
    first = [moves.move_facets, moves.move_one_facet] if theorem.least_volume else [moves.mix_two_components]
    repertoire = cast(list[Move], [*first, moves.flex, *_jumps(H, witnesses)])
    with progress.task("Looking for another factorization"):
        return next(_Search(theorem, H, W).alternatives(repertoire, clock), None)


def distant_alternatives(theorem: Theorem, H: Side, W: Side, clock: Clock) -> Iterator[Alternative]:
    """Those that no small move leads to."""
    return _Search(theorem, H, W).alternatives(_jumps(H, []), clock)


def widest_alternative(
    first: Alternative, theorem: Theorem, given: Given, H: Side, W: Side, clock: Clock
) -> Alternative:
    """Of `first` and the far ends of the nonnegative factorizations, the one whose W differs most."""
    all_in_use = all((side.matrix > 0).sum(axis=1).all() for side in (H, W))
    if theorem.keeps is Keeps.ORTHOGONALITY or H.columns.r > _HIGHEST_RANK_WIDENED or not all_in_use:
        return first
    extremes = Extremes(H, W, W.matrix.T.astype(np.float64), clock)
    extremes.include(exact.rationals(first.S))
    extremes.reach_shares()
    extremes.reach_bands(sides=[1], count=3)
    extremes.reach_changes(sides=[1])
    extremes.reach_changes(sides=[1])
    S = _normalised(extremes.restated(int(extremes.changes(1).max(axis=1).argmax())), theorem.keeps)
    candidates = [first] if S is None else [first, Alternative(exact.fractions(S))]
    return max(candidates, key=lambda candidate: largest_changes(candidate, given)[0])


def _jumps(H: Side, witnesses: list[Floats]) -> list[Move]:
    return [partial(jumps.jump, start=start) for start in jumps.starts(H.columns.r, witnesses)]


def largest_changes(alternative: Alternative, given: Given) -> list[float]:
    """The largest share of a column of W, and of a row of H, that moves. A very wide H is sampled."""
    H = Side(given.H, given.zero_tol).sample(_COLUMNS_COMPARED).matrix
    W, H = (matrix / (np.abs(matrix).max() or 1.0) for matrix in (given.W, checks.finite_matrix("H", H)))
    other = alternative.factors(W, H)

    def shares(columns: Floats) -> Floats:
        sums = np.abs(columns).sum(axis=0)
        return np.asarray(columns / np.where(sums > 0, sums, 1.0))

    pairs = ((W, other.W), (H.T, other.H.T))
    return [float(np.abs(shares(old) - shares(new)).sum(axis=0).max()) / 2 for old, new in pairs]


class _Search:
    def __init__(self, theorem: Theorem, H: Side, W: Side | None) -> None:
        self.theorem = theorem
        self.r = H.columns.r
        self.scale = H.scale or (Fraction(1),) * self.r
        self.H = WorkingSet(H.columns)
        self.W = None if W is None else WorkingSet(W.columns)

    def alternatives(self, repertoire: list[Move], clock: Clock) -> Iterator[Alternative]:
        for move in repertoire:
            S = self.feasible(move, clock)
            if S is not None and (alternative := self.proved(S)) is not None:
                yield alternative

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
