"""Algorithm 1 of Gillis and Luce on the global solver SCIP, and its problem as an LP-format file.

Their problem (5) is `max |x|^2` subject to `e'x = 1`, `H'x >= 0` and `-1 <= x <= 1`. Given the necessary
condition, the SSC holds exactly when the unit vectors are its only optima.
"""

import dataclasses
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from unicone._core import files
from unicone._core.arrays import Floats, Ints
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.ssc.clock import Clock
from unicone.ssc.result import SSCResult, Step, Verdict, failure
from unicone.ssc.search.columns import Columns
from unicone.ssc.search.witness import climb, exact_witness

# The paper's early stop: a norm this large is clear of the solver's tolerances.
_CLEARLY_OUTSIDE = 1.0001
# SCIP keeps no pool of optima. Capping the entries removes the unit vectors, and the norm then falls to about
# the cap unless there is an optimum of a second kind.
_CAP = 0.999
_ON_THE_SPHERE = 1 - 1e-5
_FEASIBILITY = 1e-6
_COLUMNS_PER_ROUND = 2000
# Some readers of the LP format refuse long lines.
_TERMS_PER_LINE = 6


@record
class Maximum:
    """The best point that SCIP found, its norm, and whether SCIP ended before its time limit."""

    point: Floats | None
    norm: float
    finished: bool
    interrupted: bool


def solve_qp(columns: Columns, time_limit: float) -> SSCResult:
    """The second step of Algorithm 1, for a matrix that meets the necessary condition.

    `solver_verdict` is SCIP's opinion. The verdict follows it only with an exact witness.
    """
    clock = Clock(time_limit)
    working = np.arange(columns.n) if columns.n <= _COLUMNS_PER_ROUND else columns.seed()
    for cap, outside in ((1.0, _CLEARLY_OUTSIDE), (_CAP, _ON_THE_SPHERE)):
        while True:
            best = scip_maximum(columns.take(working), clock.left, largest_entry=cap)
            if best.interrupted or best.point is None or best.norm < outside:
                break
            violated = np.setdiff1d(_most_violated(columns, best.point), working)
            if not len(violated):
                return _refuted(columns, columns.take(working), best.point)
            working = np.union1d(working, violated)
        if not best.finished:
            reason = "Undecided: SCIP stopped before it had solved the problem, with no witness found."
            return _unproved(reason, Verdict.UNDECIDED, interrupted=best.interrupted)
    return _unproved(
        "SCIP finds that the SSC holds, but that rests on its tolerances and comes with no certificate; "
        "the default method gives a proof.",
        Verdict.HOLDS,
    )


def scip_maximum(rows: Floats, time_limit: float, *, largest_entry: float = 1.0) -> Maximum:
    """Solves problem (5) for the columns of H given as `rows`, stopping once the norm is clearly above 1."""
    try:
        from pyscipopt import Model, quicksum
    except ImportError as error:
        raise InputError("`method='qp'` needs SCIP: pip install 'unicone[scip]'") from error

    model = Model()
    model.hideOutput()
    x = [model.addVar(lb=-1.0, ub=largest_entry) for _ in range(rows.shape[1])]
    # SCIP takes only linear objectives.
    squared_norm = model.addVar(lb=0.0, ub=len(x))
    model.addCons(squared_norm <= quicksum(entry * entry for entry in x))
    model.addCons(quicksum(x) == 1)
    for row in rows:
        model.addCons(quicksum(row[i] * x[i] for i in np.flatnonzero(row)) >= 0)
    model.setObjective(squared_norm, "maximize")
    model.setParam("limits/time", min(max(time_limit, 0.0), model.infinity()))
    model.setParam("limits/primal", _CLEARLY_OUTSIDE**2)
    model.optimize()
    status = model.getStatus()
    point = np.array([model.getVal(entry) for entry in x]) if model.getNSols() else None
    norm = 0.0 if point is None else float(np.linalg.norm(point))
    return Maximum(point, norm, status in ("optimal", "primallimit", "infeasible"), status == "userinterrupt")


def write_lp(H: Any, path: str | os.PathLike[str], *, zero_tol: float = 0.0, row_scale: Any = None) -> None:
    """Writes problem (5) for H as an LP-format file, for a solver of nonconvex quadratic programs.

    Check `necessary_condition` first. Given that, the SSC holds exactly when the optimal value is 1 and only
    the unit vectors reach it. Variable `x0` is row 0, and constraint `h0` is column 0 scaled to sum to 1.
    `zero_tol` and `row_scale` are those of `check_ssc`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_lp([[1, 1], [0, 3]], path := pathlib.Path(folder, "ssc.lp"))
    ...     path.read_text().splitlines()[6]
    ' h1: 0.25 x0 + 0.75 x1 >= 0'
    """
    columns = Columns(H, zero_tol, row_scale)
    with files.replacing(path) as scratch, scratch.open("w", encoding="ascii") as file:
        file.writelines(f"{line}\n" for line in _lp_lines(columns))


def _lp_lines(columns: Columns) -> Iterator[str]:
    names = [f"x{i}" for i in range(columns.r)]
    yield "\\ The sufficiently scattered condition: problem (5) of Gillis and Luce, with the norm squared."
    yield "Maximize"
    yield f" norm: [ {_sum([f'2 {name}^2' for name in names])} ] / 2"
    yield "Subject To"
    yield f" total: {_sum(names)} = 1"
    for block in columns.blocks():
        for j, column in enumerate(columns.block(block).T.tolist(), block.start):
            if terms := [f"{entry!r} {name}" for entry, name in zip(column, names, strict=True) if entry]:
                yield f" h{j}: {_sum(terms)} >= 0"
    yield "Bounds"
    yield from (f" -1 <= {name} <= 1" for name in names)
    yield "End"


def _sum(terms: list[str]) -> str:
    lines = (" + ".join(terms[at : at + _TERMS_PER_LINE]) for at in range(0, len(terms), _TERMS_PER_LINE))
    return "\n   + ".join(lines)


def _most_violated(columns: Columns, point: Floats) -> Ints:
    products = np.concatenate(columns.scan(lambda block, _: point @ block))
    violated = np.flatnonzero(products < -_FEASIBILITY)
    return violated[np.argsort(products[violated], kind="stable")[:_COLUMNS_PER_ROUND]]


def _refuted(columns: Columns, rows: Floats, point: Floats) -> SSCResult:
    # SCIP's point is only near a vertex. Climbing reaches the vertex, which a witness of norm 1 has to be.
    witness = exact_witness(columns, point) or exact_witness(columns, climb(rows, point))
    if witness is None:
        reason = (
            "SCIP finds that the SSC fails, but that rests on its tolerances: its point is no exact witness."
        )
        return _unproved(reason, Verdict.FAILS)
    return dataclasses.replace(failure(witness, Step.QP), solver_verdict=Verdict.FAILS)


def _unproved(reason: str, opinion: Verdict, *, interrupted: bool = False) -> SSCResult:
    return SSCResult(Verdict.UNDECIDED, reason, Step.QP, interrupted=interrupted, solver_verdict=opinion)
