"""The iteration from one start: steps on W, with the penalty revised between them."""

import math

import numpy as np

from unicone._core import progress, threads
from unicone._core.records import record
from unicone.factor.minvol.alternating import Alternating
from unicone.factor.minvol.fit import VolumeFit
from unicone.factor.minvol.newton import Newton
from unicone.factor.minvol.penalties import Fixed, PenaltyRule
from unicone.factor.minvol.result import Convergence, MinVolStatus

LARGEST_PENALTY = 1e9
_RETREATS = 6
_CALM_STEPS, _WARMING_STEPS = 2, 8
_NEAR_TARGET = 0.98


@record
class Descent:
    fit: VolumeFit
    penalty: float
    convergence: Convergence


def descend(fit: VolumeFit, rule: PenaltyRule, max_iter: int, penalty: float | None = None) -> Descent:
    """Lowers the objective from `fit`, at first under `penalty` if one is known to be about right."""
    method, guard = _method(fit), _RankGuard(fit, active=not isinstance(rule, Fixed))
    penalty = min(rule.first(fit) if penalty is None else penalty, guard.ceiling)
    history, calm_steps = [(fit.squared_error, fit.logdet, penalty)], 0
    last_within_limit = None
    with progress.task("Minimizing the volume") as advance:
        while calm_steps < _CALM_STEPS and len(history) <= max_iter:
            threads.checkpoint()
            if fit.squared_error <= rule.limit:
                last_within_limit = fit, penalty
            better = method.step(fit, penalty)
            gain, fit = fit.gain(better, penalty), better
            history.append((fit.squared_error, fit.logdet, penalty))
            advance(1)
            slack = rule.negligible(fit, penalty) if isinstance(method, Newton) else 0.0
            calm = gain <= method.tolerance * fit.excess + rule.resolution * penalty + slack
            following = min(rule.following(fit, penalty, 0.0 if calm else gain), guard.ceiling)
            if (calm or following != penalty) and guard.objects_to(fit, penalty):
                fit, method, following = guard.sound, _method(fit), min(following, guard.ceiling)
                if guard.is_spent and fit.squared_error <= rule.limit:
                    penalty, calm_steps = guard.sound_penalty, _CALM_STEPS
                    break
            calm_steps = calm_steps + 1 if calm and following == penalty else 0
            penalty = following

    if fit.squared_error > rule.limit and last_within_limit is not None:
        fit, penalty = last_within_limit
    status = _status(fit, rule.limit) if calm_steps == _CALM_STEPS else MinVolStatus.MAX_ITER
    squared_errors, logdets, penalties = np.transpose(history)
    course = Convergence(status, len(history) - 1, np.sqrt(squared_errors), logdets, penalties)
    return Descent(fit, penalty, course)


def _status(fit: VolumeFit, limit: float) -> MinVolStatus:
    if fit.squared_error > limit:
        return MinVolStatus.TARGET_UNREACHABLE
    if not fit.has_full_rank:
        return MinVolStatus.RANK_DEFICIENT
    if fit.squared_error < _NEAR_TARGET * limit < math.inf:
        return MinVolStatus.UNDER_TARGET
    return MinVolStatus.CONVERGED


def warmed(fit: VolumeFit, penalty: float) -> VolumeFit:
    """The fit after a few alternating steps. Far from a minimum they gain as much as Newton's, for less."""
    method = Alternating()
    for _ in range(_WARMING_STEPS):
        fit = method.step(fit, penalty)
    return fit


def _method(fit: VolumeFit) -> Newton | Alternating:
    return Newton() if fit.model.suits_newton else Alternating()


class _RankGuard:
    """Keeps the last fit of full rank to retreat to, and a ceiling on the penalty that made W lose rank."""

    def __init__(self, start: VolumeFit, *, active: bool) -> None:
        self.sound, self.ceiling = start, LARGEST_PENALTY
        self.sound_penalty = 0.0
        self._retreats = _RETREATS if active and start.has_full_rank else 0

    @property
    def is_spent(self) -> bool:
        return self._retreats == 0

    def objects_to(self, fit: VolumeFit, penalty: float) -> bool:
        if fit.has_full_rank:
            self.sound, self.sound_penalty = fit, penalty
            return False
        if self.is_spent or penalty == 0:
            return False
        self._retreats -= 1
        self.ceiling = penalty * min(max(math.sqrt(self.sound_penalty / penalty), 0.2), 0.7)
        return True
