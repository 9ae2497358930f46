"""The steps in order, cheapest first. Nothing is reported that the verifier has not accepted."""

import threading
from collections.abc import Iterator
from contextlib import suppress

from unicone._core import progress
from unicone._core.errors import InvalidCertificate
from unicone.ssc import verifier
from unicone.ssc.certificate import Certificate, Witness
from unicone.ssc.clock import Clock, OutOfTime
from unicone.ssc.exact import breaks_ssc1
from unicone.ssc.result import SSCResult, Step, Verdict, failure, success
from unicone.ssc.search import regions
from unicone.ssc.search.columns import Columns
from unicone.ssc.search.enumeration import OutOfReach, settle
from unicone.ssc.search.necessary import find_clear_breach, find_exact_breach
from unicone.ssc.search.pairs import propose_pairs
from unicone.ssc.search.reduction import WorkingColumns, separable

# Once the SSC is known to fail, telling SSC1 from SSC2 is worth only a short enumeration.
_BUDGET_FOR_SSC1 = 1e7


def decide(columns: Columns, clock: Clock) -> SSCResult:
    """The verdict. At the clock's limit or on Ctrl-C it is `undecided`."""
    search, interrupted = _Proposer(columns.timed(clock), clock), False
    try:
        for result in search.proposals():
            with suppress(InvalidCertificate):
                verifier.check(columns.problem, result.certificate, clock.check)  # type: ignore[arg-type]
                return result
        why = (
            f"rank {columns.r} is beyond the search by regions, which stops at {regions.MOST_ROWS}"
            if columns.r > regions.MOST_ROWS
            else "floating point cannot settle part of the cone, and it is too large to enumerate exactly"
        )
    except OutOfTime:
        why = "the search reached its limit"
    except KeyboardInterrupt:
        why, interrupted = "the search was interrupted", True
    return undecided(why, search.step, min(search.proved, 1.0), interrupted=interrupted)


def uninterrupted(ssc: SSCResult) -> SSCResult:
    """Passes on a Ctrl-C that the check caught, for callers that have more to do."""
    if ssc.interrupted:
        raise KeyboardInterrupt
    return ssc


def undecided(why: str, step: Step, proved: float = 0.0, *, interrupted: bool = False) -> SSCResult:
    early = step in (Step.SEPARABLE, Step.NECESSARY)
    met = "" if early else "no breach of the necessary condition was found, and "
    # Rounded down, so that nearly all is never shown as all.
    share = min(int(proved * 1000), 999) / 1000
    reason = f"The SSC is undecided: {why}; {met}{share:.1%} of the dual cone is proved free of witnesses."
    return SSCResult(Verdict.UNDECIDED, reason, step, proved=proved, interrupted=interrupted)


class _Proposer:
    """Proposes unverified results, and knows how far it has come."""

    def __init__(self, columns: Columns, clock: Clock) -> None:
        self.columns, self.clock = columns, clock
        self.step, self.proved = Step.SEPARABLE, 0.0
        self._lock = threading.Lock()

    def proposals(self) -> Iterator[SSCResult]:
        self.clock.check()
        working = WorkingColumns(self.columns)
        if certificate := separable(working):
            yield success(certificate)
        self.step = Step.NECESSARY
        if witness := find_clear_breach(working, self.clock):
            yield failure(witness, self.step)
        self.step = Step.PAIRS
        yield from map(success, propose_pairs(working, self.clock))
        if self.columns.r <= regions.MOST_ROWS:
            yield from self._hard_part(working)

    def _hard_part(self, working: WorkingColumns) -> Iterator[SSCResult]:
        self.step = Step.REGIONS
        search = regions.RegionSearch(working, self.clock, self._count_proved)
        yield from self._explained(self._prove_regions(search, until_close_call=True))
        self.step = Step.ENUMERATION
        if witness := find_exact_breach(working, self.clock):
            yield failure(witness, Step.NECESSARY)
        yield from self._enumerated()
        self.step = Step.REGIONS
        yield from self._explained(self._prove_regions(search, until_close_call=False))

    def _prove_regions(self, search: regions.RegionSearch, *, until_close_call: bool) -> Certificate | None:
        with progress.task("Checking the SSC", 1.0) as self._advance:
            return search.run(until_close_call=until_close_call)

    def _count_proved(self, share: float) -> None:
        with self._lock:
            self.proved += share
            self._advance(share)

    def _explained(self, found: Certificate | None) -> Iterator[SSCResult]:
        if isinstance(found, Witness):
            if not breaks_ssc1(found.x):
                with suppress(OutOfTime):
                    yield from self._enumerated(_BUDGET_FOR_SSC1)
            yield failure(found, Step.WITNESS)
        elif found is not None:
            yield success(found)

    def _enumerated(self, budget: float = 1e8) -> Iterator[SSCResult]:
        with suppress(OutOfReach):
            found = settle(self.columns, self.clock, budget)
            yield (
                failure(found, Step.ENUMERATION, ssc1_holds=True)
                if isinstance(found, Witness)
                else success(found)
            )
