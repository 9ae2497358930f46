"""The grade of a library run: whether the data settles which components it holds."""

from collections.abc import Sequence

import numpy as np

from unicone.library import Findings
from unicone.trust.result import Grade, Trust

# A component is named as doubtful under this probability, if it has this share of the abundances.
_SURE, _MATTERS = 0.9, 0.01
# A result is loose beyond this share of unexplained samples, or of deviations in the sum of the abundances.
_FEW_SAMPLES, _PRECISE = 0.005, 0.3
_NAMED = 3


def library_trust(findings: Findings, names: Sequence[str], samples: int, doubt: float, fits: bool) -> Trust:
    """`doubt` is the sum of the abundances' deviations over that of the abundances. `fits` is false if the
    library leaves most of the data, and not as noise.
    """
    if not fits:
        sentence = (
            "The library does not fit this data, and leaves most of it: check that the two have the same "
            "bands, in the same order."
        )
        return _trust(Grade.UNSUPPORTED, sentence, [], 0)
    order = [i for i in np.argsort(-findings.share, kind="stable") if findings.share[i] > 0]
    stand_ins = {other.of: other.component for other in reversed(findings.lookalikes)}
    likely = [i for i in order if findings.probability[i] >= 0.5 or findings.shortlist[i] in stand_ins]
    present = [int(findings.shortlist[i]) for i in likely]
    weak = [
        int(findings.shortlist[i])
        for i in order
        if findings.probability[i] < _SURE and findings.share[i] >= _MATTERS
    ]
    unexplained, doubts = len(findings.unexplained), []
    if not present:
        sentence = "None of the library's components can be told from noise in this data."
        return _trust(Grade.UNSUPPORTED, sentence, present, 0)
    if unexplained:
        which = "the sample holds" if samples == 1 else f"{unexplained:,} of the {samples:,} samples hold"
        doubts.append(f"{which}{'s' * (unexplained == 1 < samples)} something that the library lacks")
    if findings.misfit:
        doubts.append("the library matches the data only roughly, so rely on groups of like components")
    elif weak:
        named = [
            f"{names[i]} may be {names[stand_ins[i]]}" if i in stand_ins else f"{names[i]} may be absent"
            for i in weak[:_NAMED]
        ]
        doubts.append(
            ", ".join(named) + (f" ({len(weak) - _NAMED} more are in doubt)" * (len(weak) > _NAMED))
        )
    if doubt > _PRECISE and not findings.misfit:
        doubts.append(f"single abundances are uncertain by about {min(doubt, 1):.0%}")
    loose = weak or findings.misfit or doubt > _PRECISE or unexplained > _FEW_SAMPLES * samples
    leading = ", ".join(names[i] for i in present[:_NAMED])
    listed = f", mostly {leading}" if len(present) > _NAMED else f" ({leading})"
    count = f"{len(present)} of the library's {len(names)} components"
    sentence = f"The {'fit uses' if findings.misfit else 'data holds'} {count}{listed}"
    settled = ", and rules out their look-alikes" * (len(present) < len(names) and not stand_ins)
    sentence += f", but {'; '.join(doubts)}." if doubts else f"{settled}."
    return _trust(Grade.LOOSE if loose else Grade.FIRM, sentence, weak[:_NAMED], len(present))


def _trust(grade: Grade, sentence: str, weak: list[int], rank: int) -> Trust:
    return Trust(grade, np.zeros(0), sentence, tuple(weak), np.zeros((0, 0)), rank)
