"""What a minimum-volume factorization returns."""

from dataclasses import field
from enum import StrEnum

from unicone._core.arrays import Floats
from unicone._core.records import record
from unicone.noise import NoiseModel


class Normalization(StrEnum):
    """The constraint that fixes the scale of W, without which any volume could shrink to nothing."""

    #: `W'e = e`: each column of W sums to one.
    ENDMEMBERS = "endmembers"
    #: `He = e`: each row of H sums to one.
    ABUNDANCES = "abundances"
    #: `H'e = e`: each column of H sums to one.
    SIMPLEX = "simplex"


class MinVolStatus(StrEnum):
    """Why the iteration ended."""

    #: The objective stopped falling, and any target error is met.
    CONVERGED = "converged"
    #: The iterations ran out first.
    MAX_ITER = "max_iter"
    #: Even the best fit found, which is the one returned, is above the target error.
    TARGET_UNREACHABLE = "target_unreachable"
    #: The error stays over 1% short of the target: more penalty would cost W its rank, overshoot or be idle.
    UNDER_TARGET = "under_target"
    #: The columns of W are dependent: the rank is too high for the data, or the given penalty too large.
    RANK_DEFICIENT = "rank_deficient"


@record
class Convergence:
    """The course of the iteration. Each array has an entry for the start and one for each iteration.

    Attributes
    ----------
    status : MinVolStatus
    iterations : int
    errors : ndarray
        `|X - WH| / |X|`, with the weights of the fit. For counts, the deviance is the squared residual.
    logdets : ndarray
        `logdet(W'W + offset I)`, with W in the scale of the objective.
    penalties : ndarray
        The penalty under which each iterate was reached.
    """

    status: MinVolStatus
    iterations: int
    errors: Floats = field(repr=False)
    logdets: Floats = field(repr=False)
    penalties: Floats = field(repr=False)


@record
class MinVolResult:
    """A minimum-volume factorization `X ~ WH`.

    Attributes
    ----------
    W : ndarray, m x rank
    H : ndarray, rank x n
        The best fit of X by W under the noise model, so its zeros are exact. A sample with too few entries
        left to determine it has NaN.
    relative_error : float
        `|X - WH| / |X|` in the Frobenius norm, unweighted, over the entries that are not missing.
    normalization : Normalization
    penalty, offset : float
        Those of the final objective. Passing them back, with `init=W`, resumes from this answer.
    convergence : Convergence
    chi_square : float
        The sum of the squared residuals over their variances, which are 1 if no `noise` was given.
    noise : NoiseModel or None
        The model of the fit. For counts it holds the dispersion that was found.
    """

    W: Floats
    H: Floats
    relative_error: float
    normalization: Normalization
    penalty: float
    offset: float
    convergence: Convergence
    chi_square: float
    noise: NoiseModel | None
