"""Advice for a failure that comes from tiny entries where zeros were meant."""

from dataclasses import replace

import numpy as np

from unicone._core.arrays import Bools, Floats
from unicone.ssc.clock import Clock, OutOfTime
from unicone.ssc.result import Condition, SSCResult, Step, Verdict
from unicone.ssc.search.columns import Columns
from unicone.ssc.search.steps import decide

_TOLERANCES = (1e-12, 1e-9, 1e-6)
# The advice is a courtesy, so it may not take long.
_SECONDS = 3.0


def with_advice(result: SSCResult, columns: Columns, clock: Clock) -> SSCResult:
    """Adds the least of a few values of `zero_tol` under which the failure goes away, if there is one."""
    try:
        for tolerance in _that_change_something(columns.timed(clock)):
            again = decide(columns.with_zero_tol(tolerance), Clock(min(clock.left, _SECONDS)))
            if again.interrupted:
                return replace(result, interrupted=True)
            if again.verdict == Verdict.HOLDS:
                outcome = "the SSC holds"
            elif again.verdict == Verdict.FAILS or result.broken != Condition.NECESSARY:
                continue
            elif again.step in (Step.SEPARABLE, Step.NECESSARY):
                break
            else:
                outcome = "no such failure is found"
            advice = f"Tiny entries that are not zero cause this: with `zero_tol={tolerance:g}`, {outcome}."
            return replace(result, reason=f"{result.reason} {advice}", near_zeros=tolerance)
    except OutOfTime:
        pass
    except KeyboardInterrupt:
        return replace(result, interrupted=True)
    return result


def _that_change_something(columns: Columns) -> list[float]:
    """The tolerances that zero an entry which the one before leaves."""

    def bands_in(block: Floats, start: int) -> Bools:
        relative = block / np.maximum(block.max(axis=0), 1e-300)
        counts = [np.count_nonzero(relative <= tolerance) for tolerance in (0, *_TOLERANCES)]
        return np.diff(counts) > 0

    present = np.any(columns.unscaled().scan(bands_in), axis=0)
    return [tolerance for tolerance, changes in zip(_TOLERANCES, present, strict=True) if changes]
