"""How the SSC and the scatter level stand as the purest columns of H are set aside."""

import itertools
import math

import numpy as np

from unicone._core import progress
from unicone._core.arrays import Floats
from unicone._core.records import record
from unicone.identifiability.given import Side
from unicone.identifiability.result import Rung
from unicone.ssc import Clock, ScatterBounds, SSCResult

SHARES = (0.01, 0.05, 0.1, 0.25)

_MOST_COLUMNS = 20_000
_MOST_ENTRIES = 1_000_000
_ENUMERATION_BUDGET = 1_000_000
# Where no exact level is in reach, bounds within this factor of each other are left as they are.
_CLOSE_ENOUGH = 1.1
# Past this rank even the cheapest proof takes seconds, so only the first rung is given.
_HIGHEST_RANK = 50


@record
class Ladder:
    """The rungs past the first are cut from `pool` nonzero columns, which may be a sample of H."""

    rungs: tuple[Rung, ...] = ()
    pool: int = 0
    sampled: bool = False


def ladder(H: Side, ssc: SSCResult, clock: Clock) -> Ladder:
    """The first rung is all of H, whose SSC is known. The work on each is limited by counts, not by time."""
    sample = H.sample(min(_MOST_COLUMNS, _MOST_ENTRIES // H.columns.r))
    places = _places(sample.rows())
    bounds, verdicts = [ScatterBounds(H.columns, ssc, clock)], [ssc.verdict]
    with progress.task("Setting the purest columns aside"):
        for share in SHARES if H.columns.r <= _HIGHEST_RANK else ():
            kept = np.flatnonzero(places > share)
            if not (len(kept) and clock.left):
                break
            rest = sample.subset(kept)
            ssc = rest.try_ssc(clock)
            bounds.append(ScatterBounds(rest.columns, ssc, clock))
            verdicts.append(ssc.verdict)
        # A very wide H is not passed over again: the other rungs bound its level.
        _tighten(bounds, first=int(sample is not H))
    rungs = tuple(
        Rung(share, each.columns.n, verdict, each.level())
        for share, each, verdict in zip((0.0, *SHARES), bounds, verdicts, strict=False)
    )
    return Ladder(rungs, int(np.count_nonzero(places >= 0)), sample is not H)


def _tighten(bounds: list[ScatterBounds], first: int) -> None:
    """Works on the rungs from `first` on. The last leads, since its upper bound serves them all."""
    if first == len(bounds):
        return
    in_reach = bounds[-1].enumerate(_ENUMERATION_BUDGET)
    bounds[-1].climb()
    for each in bounds[first:-1]:
        _pass_on(bounds)
        if not in_reach and _is_loose(each):
            each.climb()
        if in_reach or _is_loose(each):
            each.enumerate(_ENUMERATION_BUDGET)
        if in_reach:
            each.climb()
    _pass_on(bounds)


def _pass_on(bounds: list[ScatterBounds]) -> None:
    """Fewer columns cannot have a lower level."""
    for more, fewer in itertools.combinations(bounds, 2):
        more.upper, fewer.lower = min(more.upper, fewer.upper), max(more.lower, fewer.lower)


def _is_loose(bounds: ScatterBounds) -> bool:
    return bounds.upper > _CLOSE_ENOUGH**2 * bounds.lower


def _places(rows: Floats) -> Floats:
    """The share at which each column goes, when all components give up equally many of their purest.

    Zero columns go first, and then the purest of each component, however few the columns are.
    """
    n, r = rows.shape
    most = math.ceil(SHARES[-1] * n / r)
    places = np.where(rows.any(axis=1), 1.0, -1.0)
    steps = np.r_[0, 2 : most + 1] * r / max(np.count_nonzero(places > 0), 1)
    for shares in rows.T:
        purest = np.argsort(-shares, kind="stable")[:most]
        places[purest] = np.minimum(places[purest], steps)
    return places
