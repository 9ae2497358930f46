"""What `check_ssc` returns, and the sentence that goes with each outcome."""

from enum import StrEnum

from unicone._core.arrays import Floats
from unicone._core.records import record
from unicone.ssc.certificate import Certificate, Leaf, Regions, Witness
from unicone.ssc.exact import breaks_ssc1, rounded
from unicone.ssc.verdict import ThreeOutcomes, Verdict

__all__ = ["Condition", "SSCResult", "Step", "Verdict", "failure", "success"]


class Condition(StrEnum):
    """The part of the SSC that a witness breaks. Breaking the necessary condition breaks SSC1 too."""

    NECESSARY = "necessary"
    SSC1 = "ssc1"
    SSC2 = "ssc2"


class Step(StrEnum):
    """The steps of the search, cheapest first."""

    SEPARABLE = "separable"
    NECESSARY = "necessary"
    PAIRS = "pairs"
    REGIONS = "regions"
    WITNESS = "witness"
    ENUMERATION = "enumeration"
    QP = "qp"


@record
class SSCResult(ThreeOutcomes):
    """The outcome of `check_ssc`. `bool()` raises, so that `undecided` is never taken for an answer.

    Attributes
    ----------
    verdict
        `holds`, `fails` or `undecided`.
    reason
        The outcome in plain words.
    step
        The step that decided, or that was running when the search stopped.
    broken, row
        On failure, the condition that the witness breaks, and its row (from 0): the row whose necessary
        condition fails, or else the one where the witness is most negative.
    witness
        On failure, a point `x` with `H'x >= 0` and `e'x <= |x|`, rounded. It has `e'x = 1`, or length 1
        where `e'x` is near or below 0. `certificate.x` is the exact one.
    certificate
        The evidence, which the verifier has accepted.
    proved
        The share of the cone proved free of witnesses: each region counts `1/r`, and each cut halves.
    interrupted
        Whether Ctrl-C ended the search. A caller with more to do should stop too.
    near_zeros
        A `zero_tol` that removes this failure, when tiny entries are its cause.
    solver_verdict
        With `method="qp"`, the solver's own opinion, which rests on its tolerances.
    """

    verdict: Verdict
    reason: str
    step: Step
    broken: Condition | None = None
    row: int | None = None
    witness: Floats | None = None
    certificate: Certificate | None = None
    proved: float = 0.0
    interrupted: bool = False
    near_zeros: float | None = None
    solver_verdict: Verdict | None = None


def success(certificate: Certificate) -> SSCResult:
    step = Step(certificate.kind)
    if isinstance(certificate, Regions):
        pieces = sum(isinstance(node, Leaf) for node in certificate.nodes)
        why = f"each of the {pieces} pieces that cover the dual cone is proved free of witnesses"
    else:
        why = {
            Step.SEPARABLE: "H is separable, as every unit vector is one of its columns up to scale",
            Step.PAIRS: "products of columns with disjoint supports prove it",
            Step.ENUMERATION: "the extreme rays of the dual cone were enumerated exactly, and none breaks it",
        }[step]
    return SSCResult(Verdict.HOLDS, f"The SSC holds: {why}.", step, certificate=certificate, proved=1.0)


def failure(witness: Witness, step: Step, *, ssc1_holds: bool = False) -> SSCResult:
    """Claims no more than the witness shows, and `ssc1_holds` where that was proved apart."""
    x, point = witness.x, rounded(witness.x)
    row = x.index(min(x))
    if max(x) > sum(x):
        broken, row = Condition.NECESSARY, x.index(max(x))
        why = (
            f"the necessary condition breaks in row {row} (counting from 0), as the columns that are zero "
            "in that row do not surround the centre of their face"
        )
    elif breaks_ssc1(x):
        broken = Condition.SSC1
        why = (
            "SSC1 breaks, as cone(H) leaves out part of the inscribed cone, "
            f"on the side where row {row} (counting from 0) is large"
        )
    else:
        broken = Condition.SSC2
        why = (
            "SSC2 breaks, as a plane that bounds cone(H) touches the inscribed cone away from the faces of "
            f"the orthant, on the side where row {row} (counting from 0) is large; "
            + ("SSC1 holds" if ssc1_holds else "whether SSC1 holds is open")
        )
    if point.sum() > 1e-6:
        point /= point.sum()
    return SSCResult(Verdict.FAILS, f"The SSC fails: {why}.", step, broken, row, point, witness)
