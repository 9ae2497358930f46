"""How abundances are distributed: each is absent by some chance, and those present are Dirichlet.

That spans sparse mixtures, uniform ones and well-mixed ones, and the data says which it is.
"""

import math
from functools import cache, cached_property

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.records import record
from unicone.factor.auto.propagation import REACH, STEP

# The Dirichlet shapes allowed. Under a larger one, no component would be nearly absent anywhere.
_SHAPES = (0.1, 3.0)
_SCORES = np.arange(-REACH, REACH + 2 * STEP, STEP)
# The integrals over h >= 0 take the trapezoid rule in t, where h = log(1 + e^t), at this spacing.
_SPACING = 0.5


@record
class DirichletPrior:
    """For each component, the logarithms of its Dirichlet shape and of the odds that it is absent."""

    logs: Floats

    @classmethod
    def vague(cls, rank: int) -> "DirichletPrior":
        return cls(np.array([np.zeros(rank), np.full(rank, -2.0)]))

    @cached_property
    def shapes(self) -> Floats:
        return np.exp(self.logs[0]).clip(*_SHAPES)

    @cached_property
    def _totals(self) -> Floats:
        """The sum of the shapes in a typical sample that holds each component."""
        shapes, present = self.shapes, 1 / (1 + np.exp(self.logs[1]))
        return present @ shapes + (1 - present) * shapes

    @cached_property
    def table(self) -> Floats:
        """The posterior of an abundance that is measured with unit noise, by component and by score.

        It holds the mean and the variance if present, the odds of absence, the mean logarithm less that of
        the mean, and the logarithm of the evidence for presence, short of its Gaussian factor.
        """
        shapes, (nodes, kernel) = self.shapes, _quadrature()
        powers, logs = nodes ** (shapes[:, None] - 1), np.log(nodes)
        mass, first, second, log = (
            np.stack([powers, powers * nodes, powers * nodes**2, powers * logs]) @ kernel
        )
        # Below the first node, the terms are a geometric series.
        ratio = np.exp(-_SPACING * shapes[:, None])
        rest = powers[:, :1] * ratio / (1 - ratio) * kernel[0]
        mass, log = mass + rest, log + rest * (logs[0] - _SPACING / (1 - ratio))
        mean, odds = first / mass, self.logs[1, :, None]
        evidence = np.log(mass) + (self._slopes - _lgamma(shapes))[:, None]
        absent = np.exp(odds - evidence - 0.5 * np.maximum(_SCORES, 0) ** 2)
        parts = (
            mean,
            second / mass - mean**2,
            absent,
            log / mass - np.log(mean),
            evidence - np.logaddexp(0, odds),
        )
        return np.stack(parts, axis=2)

    @cached_property
    def _slopes(self) -> Floats:
        """The density has a factor of gamma(the sum of the shapes present), which is split among them."""
        return self.shapes * _digamma(self._totals - self.shapes / 2)

    def unsplit(self, present: Floats) -> Floats:
        """What that split leaves out of the log-density of samples with these chances, one in each row."""
        totals = np.maximum(present @ self.shapes, self.shapes.min())
        return _lgamma(totals) - present @ self._slopes

    def refitted(self, present: Floats, mean_logs: Floats) -> "DirichletPrior":
        """Nearer to the share of samples where each is `present`, and its mean logarithm there."""
        shapes, totals = self.shapes, self._totals
        slopes, curves = mean_logs - _digamma(shapes) + _digamma(totals), _trigamma(shapes)
        # Newton's step for a Dirichlet distribution, whose Hessian is diagonal plus a constant.
        shared = present @ (slopes / curves) / (1 / _trigamma(totals).min() - present @ (1 / curves))
        shapes = shapes * np.exp(((slopes + shared) / curves / shapes).clip(-0.3, 0.3))
        present = present.clip(0.02, 0.999)
        return DirichletPrior(np.log([shapes.clip(*_SHAPES), (1 - present) / present]))


@cache
def _quadrature() -> tuple[Floats, Floats]:
    """Nodes, and their weights times a Gaussian about each score, scaled so that none underflows."""
    t = np.arange(-10, REACH + 8, _SPACING)[:, None]
    nodes = np.logaddexp(0, t)
    exponents = 0.5 * (np.minimum(_SCORES, 0) ** 2 - (nodes - _SCORES) ** 2)
    return nodes[:, 0], np.exp(np.maximum(exponents, -200)) * _SPACING / (1 + np.exp(-t))


# SciPy's special functions take longer to import than a fit takes.
def _lgamma(x: Floats) -> Floats:
    return np.array([math.lgamma(value) for value in x.tolist()])


def _digamma(x: Floats) -> Floats:
    return (_lgamma(1.001 * x) - _lgamma(0.999 * x)) / (0.002 * x)


def _trigamma(x: Floats) -> Floats:
    return 1 / x**2 + 1 / (x + 0.55)
