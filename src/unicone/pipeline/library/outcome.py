"""From the posterior on a shortlist to the fields of a result, which are numbered as the library is."""

from dataclasses import replace
from typing import Any

import numpy as np

from unicone import library
from unicone._core.arrays import Floats, Ints
from unicone.pipeline.library.passes import ScenePosterior
from unicone.pipeline.tiles.abundances import SceneFit
from unicone.trust import library_trust

# A look-alike gets maps of its own presence and deviation from this probability on.
_MAPPED = 0.2
# Counts with a dispersion beyond this follow the library in no real sense.
_WILD = 3.0


def shortlisted(
    learnt: library.Learnt, found: ScenePosterior, fit: SceneFit, listed: Ints, names: tuple[str, ...]
) -> tuple[SceneFit, dict[str, Any]]:
    """`fit` has a row for each of the components `listed`, which are the members and perhaps shade."""
    rivals = [other for other in learnt.lookalikes if other.probability >= _MAPPED]
    used = np.union1d(listed, [other.component for other in rivals]).astype(np.intp)
    H, masked = _on_rows(fit.H, listed, used), np.isnan(fit.residuals)
    presence, deviations = (
        _on_rows(rows, learnt.members, used) for rows in (found.presence, found.deviations)
    )
    rows = np.searchsorted(used, learnt.members)
    for other in rivals:
        row, source = np.searchsorted(used, other.component), np.searchsorted(learnt.members, other.of)
        presence[row] = np.minimum(presence[row] + other.probability * found.presence[source], 1.0)
        deviations[row] = np.hypot(deviations[row], np.sqrt(other.probability) * found.fit.H[source])
    for member, (row, identity) in enumerate(zip(rows, learnt.identity, strict=True)):
        # Deviations are about the abundances that are reported, which a limit may have moved.
        moved = np.hypot(H[row] - found.fit.H[member], np.sqrt(1 - identity) * H[row])
        presence[row], deviations[row] = identity * presence[row], np.hypot(deviations[row], moved)
    for row in np.searchsorted(used, np.setdiff1d(listed, learnt.members)):
        presence[row], deviations[row] = H[row] > 0, np.hypot.reduce(found.deviations, axis=0)
    presence[:, masked] = deviations[:, masked] = np.nan

    at = np.searchsorted(used, listed)
    sums, frequency = np.nansum(fit.H, axis=1), np.nansum(presence, axis=1)[at] / max(np.sum(~masked), 1)
    probability = np.ones(len(listed))
    probability[np.searchsorted(listed, learnt.members)] = learnt.probability
    findings = library.Findings(
        listed,
        probability,
        frequency,
        sums / (sums.sum() or 1.0),
        learnt.lookalikes,
        found.unexplained,
        learnt.lacking,
        learnt.prior.spread,
        learnt.misfit is not None,
    )
    doubt = float(np.nansum(found.deviations) / (np.nansum(found.fit.H) or 1.0))
    wild = findings.misfit or learnt.noise.dispersion > _WILD or 2 * len(found.unexplained) > np.sum(~masked)
    fits = not wild or found.fit.relative_error**2 < 0.5 or bool(learnt.lacking.size)
    return replace(fit, H=H), {
        "used": used,
        "findings": findings,
        "presence_rows": presence,
        "deviation_rows": deviations,
        "trust": library_trust(findings, names, int(np.sum(~masked)), doubt, fits),
    }


def _on_rows(values: Floats, rows: Ints, used: Ints) -> Floats:
    if len(rows) == len(used):
        return values
    spread = np.zeros((len(used), values.shape[1]))
    spread[:, np.isnan(values[0])] = np.nan
    spread[np.searchsorted(used, rows)] = values
    return spread
