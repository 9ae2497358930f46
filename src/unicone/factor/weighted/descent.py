"""Alternating weighted steps with momentum, under a penalty that follows the noise."""

import math
from dataclasses import replace

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats
from unicone.factor.weighted.fit import WeightedFit, WeightedModel

# Penalties are per sample. This one suits data that fades out at the facets of its cone.
_SOFT_PENALTY = 0.4
# The push on a facet of one sample that lies on it, for each deviation that its abundances reach.
_PUSH = math.sqrt(2 / math.pi)
# Data that is farther from the fit than its stated noise allows keeps this share of the penalty.
_UNDER_MISFIT = 1 / 8
_LEAST_LEVEL = 1e-14
_FIRST_MOMENTUM, _MOST_MOMENTUM = 0.5, 0.99
#: The steps between two looks at the gain and at the penalty.
ROUND = 8
# A round is calm if it gains less than this share of the deviance.
_CALM = 1e-4


class WeightedDescent:
    """A run from one start, which can go on in stages. A given `penalty` is in units of deviance."""

    def __init__(self, model: WeightedModel, W: Floats, penalty: float | None = None) -> None:
        self.fit = WeightedFit(model, model.normalized(W), None, 0.0)
        self._fixed, self._misfit = penalty is not None, False
        self.penalty = _SOFT_PENALTY * model.table.shape[1] if penalty is None else penalty
        self.converged = model.known == W.shape[1]
        self.history = [(self.fit.deviance, self.fit.volume, self.penalty)]
        self._previous: Floats | None = None
        self._momentum = _FIRST_MOMENTUM

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    @property
    def objective(self) -> float:
        return self.fit.objective(self.penalty)

    def advance(self, steps: int) -> None:
        for _ in range(steps):
            threads.checkpoint()
            self.fit = self._step()
            self.history.append((self.fit.deviance, self.fit.volume, self.penalty))

    def finish(self, max_iter: int) -> "WeightedDescent":
        """Goes on until the objective and the penalty rest."""
        self._revise(calm=False)
        while not self.converged and self.iterations < max_iter:
            before = self.objective
            self.advance(min(ROUND, max_iter - self.iterations))
            least = _LEAST_LEVEL * self.fit.model.table.size
            calm = before - self.objective <= _CALM * max(self.fit.deviance, least)
            self.converged = not self._revise(calm) and calm
        return self

    def _step(self) -> WeightedFit:
        fit, model, penalty = self.fit, self.fit.model, self.penalty
        W, objective = fit.improved(penalty), fit.objective(penalty)
        previous, self._previous = self._previous, W
        if previous is not None:
            trial = WeightedFit(model, np.maximum(W + self._momentum * (W - previous), 0), fit, penalty)
            if trial.objective(penalty) < objective:
                self._momentum = min(self._momentum + 0.15 * (1 - self._momentum), _MOST_MOMENTUM)
                return trial
            self._momentum /= 1.5
        trial = WeightedFit(model, W, fit, penalty)
        # The weights of counts move with the mean, so a whole step can overshoot.
        if trial.objective(penalty) > objective and model.table.noise.gain:
            return WeightedFit(model, (W + fit.W) / 2, fit, penalty)
        return trial

    def _revise(self, calm: bool) -> bool:
        """Moves to the penalty that noise would balance, if that is clearly another."""
        if self._fixed:
            return False
        fit, table = self.fit, self.fit.model.table
        level = _level(fit)
        # The true factors leave about one for each entry, so no fit beyond that is given up for volume.
        misfit = not (table.noise.estimated or table.noise.gain) and fit.deviance > table.size
        self._misfit |= misfit and self.iterations > 0 and (calm or self._is_slow())
        misfit = self._misfit or (misfit and self.iterations == 0 and fit.deviance < 10 * table.size)
        wanted = level * table.shape[1] * _balanced(fit, level) * (_UNDER_MISFIT if misfit else 1.0)
        if 0.75 * self.penalty <= wanted <= self.penalty / 0.75:
            return False
        self.penalty = wanted
        self.fit = WeightedFit(replace(fit.model, level=level), fit.W, fit, wanted)
        return True

    def _is_slow(self) -> bool:
        """Whether another ten rounds at this pace would leave the deviance above the number of entries."""
        gain = self.history[max(len(self.history) - 1 - ROUND // 2, 0)][0] - self.fit.deviance
        return self.fit.deviance - 10 * gain > self.fit.model.table.size


def _level(fit: WeightedFit) -> float:
    """The squared residual over its stated variance, for each degree of freedom."""
    table = fit.model.table
    freedom = table.size - np.count_nonzero(fit.H) - np.count_nonzero(fit.W[:, fit.model.known :])
    if table.noise.gain or 10 * freedom < table.size:
        return 1.0
    return max(fit.deviance / freedom, _LEAST_LEVEL)


def _balanced(fit: WeightedFit, level: float) -> float:
    """The penalty that the samples on the facets would balance, if only noise pushed them out."""
    used, n = fit.H.any(axis=1), fit.H.shape[1]
    if used.sum() < 2:
        return _SOFT_PENALTY
    deviations = np.sqrt(np.abs(fit.blurs[used]) * level / (fit.model.level * fit.model.table.surplus))
    beyond = np.count_nonzero(fit.H[used] == 0) / (n * (used.sum() - 1))
    return max(_SOFT_PENALTY, _PUSH * beyond / float(deviations.mean()))
