"""The public checks: the SSC itself, and the two quick conditions that it implies."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Ints
from unicone._core.records import record
from unicone.ssc import verifier
from unicone.ssc.certificate import Witness
from unicone.ssc.clock import Clock, OutOfTime
from unicone.ssc.result import SSCResult, Step, Verdict, failure
from unicone.ssc.search.columns import Columns
from unicone.ssc.search.near_zeros import with_advice
from unicone.ssc.search.necessary import find_clear_breach, find_exact_breach, is_clearly_met
from unicone.ssc.search.reduction import WorkingColumns, separable
from unicone.ssc.search.steps import decide, undecided
from unicone.ssc.variants.qp import solve_qp


@record
class NecessaryCondition:
    """Whether `e - e_i` lies in `cone(H)` for every i. If not: such a row, and a witness of failure."""

    met: bool
    row: int | None = None
    witness: Floats | None = None
    certificate: Witness | None = None

    def __bool__(self) -> bool:
        return self.met


@record
class ZeroCounts:
    """Each row's zeros, whether every row has `r - 1` at least, and if not, the row with the fewest."""

    counts: Ints
    met: bool
    row: int | None = None

    def __bool__(self) -> bool:
        return self.met


def check_ssc(
    H: Any,
    *,
    time_limit: float = 300,
    zero_tol: float = 0.0,
    row_scale: Sequence[Any] | None = None,
    method: str = "certified",
    n_jobs: int | None = None,
) -> SSCResult:
    """Decides whether `e'x > |x|` for every x with `H'x >= 0`, bar multiples of the unit vectors.

    That is the sufficiently scattered condition (SSC). `holds` and `fails` are exact statements about H as
    given, and come with a certificate that `verify` has accepted.

    Parameters
    ----------
    H
        A nonnegative r x n matrix, dense or sparse, with at most 512 rows. It is not copied.
    time_limit
        Seconds, after which the verdict is `undecided`. So it is after Ctrl-C, with `interrupted` set.
    zero_tol
        Entries up to this fraction of their column's largest count as zero.
    row_scale
        r positive floats or fractions. The matrix judged is `diag(row_scale) H`, with no rounding.
        `zero_tol` is applied first.
    method
        `"certified"`, or `"qp"` for Algorithm 1 of Gillis and Luce on SCIP. That rests on the solver's
        tolerances, so it can prove only failure: see `solver_verdict`.
    n_jobs
        The number of threads; by default, every core.

    References
    ----------
    Gillis and Luce, Checking the sufficiently scattered condition using a global non-convex optimization
    software, 2024.

    Examples
    --------
    >>> check_ssc([[1, 3, 3, 1, 0, 0], [3, 1, 0, 0, 1, 3], [0, 0, 1, 3, 3, 1]]).verdict.value
    'holds'
    """
    clock = Clock.checked(time_limit)
    method = checks.one_of("method", method, ["certified", "qp"])
    columns = Columns(H, zero_tol, row_scale)
    with threads.limit(n_jobs):
        result = _algorithm_one(columns, clock) if method == "qp" else decide(columns, clock)
        return with_advice(result, columns, clock) if result.verdict == Verdict.FAILS else result


def necessary_condition(
    H: Any, *, zero_tol: float = 0.0, row_scale: Sequence[Any] | None = None, n_jobs: int | None = None
) -> NecessaryCondition:
    """Decides exactly whether `cone(H)` holds every `e - e_i`, as it must for the SSC.

    The parameters are those of `check_ssc`.

    Examples
    --------
    >>> result = necessary_condition([[1, 0, 0], [0, 1, 1], [0, 1, 2]])
    >>> result.met, result.row
    (False, 1)
    """
    columns = Columns(H, zero_tol, row_scale)
    with threads.limit(n_jobs):
        breach = _breach(columns, Clock(math.inf))
    if breach is None:
        return NecessaryCondition(True)
    return NecessaryCondition(False, breach.row, breach.witness, breach.certificate)  # type: ignore[arg-type]


def zeros_per_row(H: Any, *, zero_tol: float = 0.0, n_jobs: int | None = None) -> ZeroCounts:
    """Counts each row's zeros, of which the SSC needs `r - 1`. Zero columns add nothing, and are left out.

    The parameters are those of `check_ssc`.

    Examples
    --------
    >>> zeros = zeros_per_row([[1, 0, 0], [0, 1, 1], [0, 0, 2]])
    >>> zeros.counts.tolist(), zeros.met, zeros.row
    ([2, 1, 2], False, 1)
    """
    columns = Columns(H, zero_tol)
    with threads.limit(n_jobs):
        counts = columns.zero_counts()
    met = bool(counts.min() >= columns.r - 1)
    return ZeroCounts(counts, met, None if met else int(counts.argmin()))


def _breach(columns: Columns, clock: Clock) -> SSCResult | None:
    working = WorkingColumns(columns.timed(clock))
    if separable(working) or all(is_clearly_met(working, row, clock) for row in range(columns.r)):
        return None
    witness = find_clear_breach(working, clock) or find_exact_breach(working, clock)
    if witness is None:
        return None
    verifier.check(columns.problem, witness, clock.check)
    return failure(witness, Step.NECESSARY)


def _algorithm_one(columns: Columns, clock: Clock) -> SSCResult:
    try:
        breach = _breach(columns, clock)
    except OutOfTime:
        return undecided("the search reached its limit", Step.NECESSARY)
    except KeyboardInterrupt:
        return undecided("the search was interrupted", Step.NECESSARY, interrupted=True)
    if breach is not None:
        return replace(breach, solver_verdict=Verdict.FAILS)
    result = solve_qp(columns, clock.left)
    if result.certificate is not None:
        verifier.check(columns.problem, result.certificate, threads.checkpoint)
    return result
