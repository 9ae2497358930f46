"""The result of a blind search, and the scale in which its components are given."""

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.columns import column_norms
from unicone._core.records import record
from unicone.factor.metrics import directions, divided
from unicone.factor.minvol import Convergence, MinVolResult, MinVolStatus, Normalization
from unicone.factor.rank import RankEstimate
from unicone.leastsq import nnls
from unicone.noise import NoiseModel

# Where abundances cannot be made to sum to one, each component still reaches this much somewhere.
_LEAST_PEAK = 0.25


@record
class Endmembers:
    """The result of `find_endmembers`.

    Attributes
    ----------
    W : ndarray
        Nonnegative, in the units of X and as bright as a typical pure sample. Known components come first,
        and then the brightest.
    method : str
        The method used. "auto" becomes "purest", "likelihood", "spa", "minvol", "weighted" or "peaks".
    reason : str
        One sentence on why.
    from_pixels : bool
        Whether each column of W is a single column of X.
    convergence : Convergence or None
        The course of a minimum-volume or weighted run.
    normalization : Normalization or None
        The scaling in which a minimum-volume run measured volume.
    notes : tuple of str
        Anything else that the user should know.
    rank_estimate : RankEstimate or None
        The evidence for `rank="auto"`.
    noise : NoiseModel or None
        The model that was given or estimated. Pass it on to `nnls` and `assess_trust`.
    known : int
        How many columns of W were given.
    """

    W: Floats
    method: str
    reason: str
    from_pixels: bool = False
    convergence: Convergence | None = None
    normalization: Normalization | None = None
    notes: tuple[str, ...] = ()
    rank_estimate: RankEstimate | None = None
    noise: NoiseModel | None = None
    known: int = 0


def from_minvol(fit: MinVolResult, reason: str) -> Endmembers:
    W = fit.W if fit.normalization is Normalization.SIMPLEX else at_natural_brightness(fit.W, fit.H)
    notes = notes_on(fit.convergence, fit.relative_error)
    return Endmembers(W, "minvol", reason, False, fit.convergence, fit.normalization, notes)


def notes_on(convergence: Convergence, error: float) -> tuple[str, ...]:
    notes = {
        MinVolStatus.MAX_ITER: "The iteration reached its limit before it settled.",
        MinVolStatus.TARGET_UNREACHABLE: "The target error is out of reach at this rank: "
        f"the best fit found has {error:.2%}.",
        MinVolStatus.UNDER_TARGET: f"The error stays at {error:.2%}, under the target, "
        "since a smaller volume would make components merge.",
        MinVolStatus.RANK_DEFICIENT: "The components are linearly dependent, so the rank may be too high.",
    }
    return (notes[convergence.status],) if convergence.status in notes else ()


def at_natural_brightness(W: Floats, H: Floats) -> Floats:
    """W with the column scales under which the abundances sum most nearly to one."""
    peaks = H.max(axis=1)
    rows = divided(H, peaks[:, None])
    new_peaks = np.maximum(nnls(rows.T, np.ones(H.shape[1])).H, _LEAST_PEAK)
    # A component that nothing uses has no brightness of its own, so it takes that of the brightest.
    W = W * np.where(peaks > 0, peaks / new_peaks, 1.0)
    unused = peaks == 0
    W[:, unused] = directions(W[:, unused]) * column_norms(W[:, ~unused]).max(initial=0)
    return W
