"""Three ways to choose the penalty: as given, to meet a target error, or from the noise."""

import math
from abc import ABC, abstractmethod

import numpy as np

from unicone._core.arrays import Floats
from unicone.factor.minvol.fit import VolumeFit

_LARGEST_FACTOR = 10.0
# A target counts as met when the squared error is at most this fraction under it.
_WINDOW = 1e-3
# The error can jump over the window as the penalty varies, so after this many overshoots it only falls.
_PATIENCE = 8
_USUAL_SLOPE = 1.3
# The logdet is at its floor if a doubled penalty shrinks W by less than this share.
_FLOOR = 2e-4
# The weakest direction collapses at a penalty of about a fifth of its share of the data.
_SAFE_SHARE, _TIE_SHARE = 0.04, 1 / 8
_EXACT, _PLAIN_TOLERANCE = 1e-16, 5e-4
# Fewer zeros than this in a row of H vary too much to tell noise by.
_TELLING_ZEROS = 40
_LEAST_MASS = 0.1
_MEAN_HALF_NORMAL = math.sqrt(2 / math.pi)


class PenaltyRule(ABC):
    #: The largest squared relative error that the answer may have.
    limit = math.inf
    #: A change of the logdet this small counts as none.
    resolution = 1e-11
    #: Whether the answer only has to be as good as the data, and not a given problem's exact minimum.
    is_free = False

    @abstractmethod
    def first(self, fit: VolumeFit) -> float:
        """The penalty for the first step from `fit`."""

    def following(self, fit: VolumeFit, penalty: float, gain: float) -> float:
        """The penalty for the next step, after one that lowered the objective by `gain`."""
        return penalty

    def negligible(self, fit: VolumeFit, penalty: float) -> float:
        """A gain of one Newton step that other samples of the same scene would not bear out."""
        if not (self.is_free and fit.model.has_misfit):
            return 0.0
        return penalty * fit.rank**3 / fit.H.shape[1] if penalty else _PLAIN_TOLERANCE * fit.squared_error


class Fixed(PenaltyRule):
    def __init__(self, penalty: float) -> None:
        self._penalty, self.is_free = penalty, penalty == 0

    def first(self, fit: VolumeFit) -> float:
        return self._penalty


class Target(PenaltyRule):
    """The secant method on the logarithms of the penalty and of the error in excess of the least possible."""

    resolution = 1e-6

    def __init__(self, target_error: float) -> None:
        self.limit = target_error**2
        self._last: tuple[float, float] | None = None
        self._overshoots = 0
        self._last_logdet = math.inf

    def first(self, fit: VolumeFit) -> float:
        """The penalty that trades the error to spare for a third of the spread of W's columns."""
        leverage = float(fit.leverage.sum())
        spread = leverage - float(fit.gram.mean(axis=0) @ fit.inverse.sum(axis=1))
        # A distant target is approached in stages, lest W collapse at the first step.
        spare = min(max(self._room(fit), 0), max(fit.excess, fit.model.tail.weakest**2))
        return float(3 * spare / max(spread, 0.01 * leverage))

    def following(self, fit: VolumeFit, penalty: float, gain: float) -> float:
        over = fit.squared_error - self.limit
        # The margin absorbs the rounding of the final fit.
        under = over < -1e-6 * self.limit
        if gain > 0.3 * abs(over) or (
            under and (over > -_WINDOW * self.limit or self._overshoots > _PATIENCE)
        ):
            return penalty
        if self._room(fit) <= 0 or penalty * fit.leverage.sum() < 1e-4 * over:
            return 0.0
        if penalty == 0:
            return self.first(fit) / _LARGEST_FACTOR**2
        # The offset puts a floor under the logdet. Once there, more error buys nothing.
        doubled = self._last is not None and penalty > 2 * self._last[0]
        if under and doubled and abs(self._last_logdet - fit.logdet) < _FLOOR * fit.leverage.sum():
            return penalty
        last, self._last, self._last_logdet = self._last, (penalty, fit.excess), fit.logdet
        slope = _USUAL_SLOPE
        if last is not None and last[0] != penalty:
            slope = min(max(math.log(fit.excess / last[1]) / math.log(penalty / last[0]), 0.5), 2.0)
            self._overshoots += not under and penalty > last[0]
        wanted = max(1 - (over + self.limit * _WINDOW / 2) / fit.excess, 1e-6)
        return penalty * _bounded(wanted ** (1 / slope))

    def _room(self, fit: VolumeFit) -> float:
        return self.limit - fit.model.least_error


class Noise(PenaltyRule):
    """Lowers the penalty until the columns outside the cone are only as far out as noise would put them.

    Where the spectrum does not show the noise, the zeros of H do. A tenth of the penalty leaves a third of
    them or more if the data ends sharply at the facets, and a sixth or fewer in the tail of Gaussian noise.
    """

    is_free = True

    def __init__(self) -> None:
        self._last_penalty, self._last_zeros, self._in_tail = 0.0, 0, False

    def first(self, fit: VolumeFit) -> float:
        safe = _SAFE_SHARE * fit.model.tail.weakest**2
        if fit.model.has_misfit and not fit.model.suits_newton:
            # As with faces or text, the rank is far from explaining X, and the volume only breaks ties.
            safe *= _TIE_SHARE
        if not fit.model.shows_noise and fit.squared_error > _EXACT:
            return safe
        # Facets travel slowly under a small penalty, so a start that fits badly gets a large one.
        return min(safe, max(self._balanced(fit), fit.excess))

    def following(self, fit: VolumeFit, penalty: float, gain: float) -> float:
        if self._in_tail or gain > min(0.02 * penalty, fit.excess):
            return penalty
        zeros = fit.H.size - int(np.count_nonzero(fit.H))
        if not fit.model.shows_noise and self._last_zeros > max(5 * zeros, _TELLING_ZEROS * fit.rank):
            self._in_tail = True
            return self._last_penalty
        self._last_penalty, self._last_zeros = penalty, zeros
        factor = self._balanced(fit) / penalty
        return penalty * _bounded(factor) if factor < 0.7 else penalty

    @staticmethod
    def _balanced(fit: VolumeFit) -> float:
        """The penalty that columns pushed out of the cone by noise would balance.

        At a minimum, for each facet and each source on it, the penalty is the facet's height times the sum
        over the columns beyond it of distance times abundance. Thin directions and rare sources are the
        first to suffer from too large a penalty, so their means are harmonic.
        """
        model, H = fit.model, fit.H
        beyond = max(H.size - np.count_nonzero(H), fit.rank) / (H.shape[1] * max(fit.rank - 1, 1))
        mass = _harmonic_mean(np.maximum(H.sum(axis=1), _LEAST_MASS))
        distance = _MEAN_HALF_NORMAL * model.deviation
        return float(_harmonic_mean(fit.heights) * beyond * distance * mass / model.total)


def _harmonic_mean(values: Floats) -> float:
    return float(1 / np.mean(1 / values))


def _bounded(factor: float) -> float:
    return float(min(max(factor, 1 / _LARGEST_FACTOR), _LARGEST_FACTOR))
