"""The definition of the SSC by orthogonal matrices, due to Fu, Ma, Huang and Sidiropoulos.

It keeps SSC1, and asks that only permutations be orthogonal matrices Q with cone(H) inside cone(Q). Given
SSC1, the columns of such a Q are extreme rays of the dual cone with `e'x = |x|`, which are finitely many.
"""

from dataclasses import field
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from unicone._core import threads
from unicone._core.records import record
from unicone.ssc.certificate import Witness
from unicone.ssc.clock import Clock, OutOfTime
from unicone.ssc.exact import breaks_ssc, breaks_ssc1, dot
from unicone.ssc.result import Condition, SSCResult, Step, Verdict, failure
from unicone.ssc.search.columns import Columns
from unicone.ssc.search.enumeration import ExtremeRays, OutOfReach
from unicone.ssc.search.steps import decide, uninterrupted
from unicone.ssc.verdict import ThreeOutcomes

Ray: TypeAlias = tuple[int, ...]


@record
class OrthogonalResult(ThreeOutcomes):
    """The outcome of `check_orthogonal`.

    Attributes
    ----------
    verdict : Verdict
    reason : str
    ssc : SSCResult
        The usual SSC. Its certificate is the evidence where that holds, or where SSC1 fails.
    Q : tuple of tuples of Fraction, or None
        Row by row, an exactly orthogonal matrix with `Q'H >= 0` that is no permutation, if that is the cause.
    """

    verdict: Verdict
    reason: str
    ssc: SSCResult = field(repr=False)
    Q: tuple[tuple[Fraction, ...], ...] | None = field(default=None, repr=False)


def check_orthogonal(
    H: Any,
    *,
    time_limit: float = 300,
    zero_tol: float = 0.0,
    row_scale: Any = None,
    n_jobs: int | None = None,
) -> OrthogonalResult:
    """Decides whether SSC1 holds and no orthogonal Q but a permutation has cone(H) inside cone(Q).

    This is slightly weaker than the SSC: the two differ only where SSC1 holds and SSC2 fails, and there the
    answer comes from exact enumeration. The arguments are those of `check_ssc`.

    References
    ----------
    Fu, Ma, Huang and Sidiropoulos, Blind separation of quasi-stationary sources: exploiting convex geometry
    in covariance domain, 2015.

    Examples
    --------
    >>> H = [[2, 2, 1, 1, 0, 0, 1], [1, 0, 2, 0, 2, 1, 0], [0, 1, 0, 2, 1, 2, 0]]
    >>> result = check_orthogonal(H)
    >>> result.verdict.value, result.ssc.verdict.value
    ('holds', 'fails')
    """
    clock = Clock.checked(time_limit)
    with threads.limit(n_jobs):
        columns = Columns(H, zero_tol, row_scale)
        return orthogonal_verdict(columns, uninterrupted(decide(columns, clock)), clock)


def orthogonal_verdict(columns: Columns, ssc: SSCResult, clock: Clock) -> OrthogonalResult:
    """`check_orthogonal`, given the outcome of the usual SSC."""
    if ssc.broken is not Condition.SSC2:
        return OrthogonalResult(ssc.verdict, ssc.reason, ssc)
    try:
        return _on_the_boundary(columns.timed(clock), ssc, clock)
    except (OutOfReach, OutOfTime):
        reason = "SSC2 fails, and the dual cone has too many extreme rays to settle the rest."
        return OrthogonalResult(Verdict.UNDECIDED, reason, ssc)


def _on_the_boundary(columns: Columns, ssc: SSCResult, clock: Clock) -> OrthogonalResult:
    witnesses = _extreme_witnesses(columns, clock)
    if (outside := next(filter(breaks_ssc1, witnesses), None)) is not None:
        ssc = failure(Witness(outside), Step.ENUMERATION)
        return OrthogonalResult(Verdict.FAILS, ssc.reason, ssc)
    units = [tuple(row) for row in np.eye(columns.r, dtype=int).tolist()]
    basis = _orthogonal_basis([], witnesses + units, columns.r, clock)
    # The witnesses come first, so the unit vectors alone are the last basis to be found.
    if basis is None or basis == units:
        reason = "SSC1 holds, and though SSC2 fails, its witnesses complete no orthogonal matrix."
        return OrthogonalResult(Verdict.HOLDS, reason, ssc)
    Q = tuple(zip(*([Fraction(entry, sum(ray)) for entry in ray] for ray in basis), strict=True))
    reason = "SSC1 holds, but cone(H) lies in the cone of an orthogonal matrix that is no permutation."
    return OrthogonalResult(Verdict.FAILS, reason, ssc, Q)


def _extreme_witnesses(columns: Columns, clock: Clock) -> list[Ray]:
    """Every extreme ray of the dual cone that is a witness, or some that include one against SSC1."""
    cone, confirmed = ExtremeRays(columns.r, clock), list[Ray]()
    while suspects := [ray for ray in cone.rays if breaks_ssc(ray) and ray not in confirmed]:
        for ray in suspects:
            clock.check()
            if (cut := columns.violated_exactly(ray)) is not None:
                cone.add(columns.integers(np.array([cut]))[0])
                break
            confirmed.append(ray)
            if breaks_ssc1(ray):
                return confirmed
    return confirmed


def _orthogonal_basis(chosen: list[Ray], candidates: list[Ray], r: int, clock: Clock) -> list[Ray] | None:
    """The first way to extend `chosen` to r orthogonal rays. Each candidate is orthogonal to all of them."""
    if len(chosen) == r:
        return chosen
    clock.check()
    for index, ray in enumerate(candidates[: max(0, len(candidates) + len(chosen) - r + 1)]):
        rest = [other for other in candidates[index + 1 :] if dot(ray, other) == 0]
        if (basis := _orthogonal_basis([*chosen, ray], rest, r, clock)) is not None:
            return basis
    return None
