"""The race of simplices from several starts, under one score: the likelihood of the samples."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from unicone._core import progress
from unicone._core.arrays import Floats
from unicone.factor.auto.likelihood import SIZED, Cloud, Simplex, evidence, likeliest
from unicone.factor.auto.mean_shift import NEARLY_PURE, draw_sample
from unicone.factor.auto.outliers import noise_reach
from unicone.factor.auto.prior import DirichletPrior
from unicone.factor.auto.survey import Overview
from unicone.factor.separable.extremes import snpa, spa
from unicone.leastsq import nnls_gram

# The starts race on a few samples. The winner goes on with more, to this step of the cooling.
_RACE_SAMPLES, _FINAL_SAMPLES, _LAST_STEP = 500, 4000, 48
# The race has this many starts over the rank, unless its first few score the same to within so many nats.
_EFFORT, _FEW, _SAME = 130, 4, 0.5
# Samples are shaded if they scatter about the nearest plane with this many times the variance of the noise.
_SHADED = 5.0
# A sample is rare if it has this many times the average leverage.
_RARE = 6.0


def best_simplex(
    survey: Overview, rng: np.random.Generator, hint: Floats | None = None
) -> tuple[Floats, bool]:
    """The likeliest vertices found, in the survey's coordinates, and whether abundances on them sum to one.

    A `hint` holds vertices that are known to be good. One other start then races it.
    """
    plane = _Plane(survey)
    with progress.task("Fitting the components"):
        cloud, rank = plane.cloud(_RACE_SAMPLES, rng), survey.rank
        starts, scores, field = _starts(cloud, rank, rng), [], []
        most = max(2, _EFFORT // rank)
        for start in islice(starts, most) if hint is None else [plane.onto(hint), next(starts)]:
            field.append(likeliest(cloud, Simplex(start, DirichletPrior.vague(rank)), SIZED))
            # What is scored is what would be returned, with no negative entry.
            clipped = plane.onto(survey.basis.T @ np.maximum(survey.basis @ field[-1].vertices, 0))
            scores.append(round(evidence(cloud, replace(field[-1], vertices=clipped)), 4))
            enough = 2 if _has_pure_samples(cloud, clipped) else _FEW
            if len(field) >= enough and np.ptp(scores) < _SAME:
                break
        winner = likeliest(plane.cloud(_FINAL_SAMPLES, rng), field[int(np.argmax(scores))], _LAST_STEP)
    return winner.vertices * plane.deviation, not plane.is_shaded


def _starts(cloud: Cloud, rank: int, rng: np.random.Generator) -> Iterator[Floats]:
    """Extreme samples, as they are and with all directions equally wide, then simplices turned at random."""
    bright = cloud.points * np.sqrt(cloud.precisions)
    yield cloud.points[:, snpa(bright[:rank], rank)]
    yield cloud.points[:, spa((bright * cloud.focus(0))[:rank], rank)]
    weights = cloud.weights * cloud.precisions / (cloud.weights @ cloud.precisions)
    centre = (cloud.points @ weights)[:, None]
    spreads, axes = np.linalg.eigh((cloud.points - centre) * weights @ (cloud.points - centre).T)
    axes = (axes * np.sqrt(np.maximum(spreads, 0)))[:, 1 - rank :]
    while True:
        turned = rng.standard_normal((rank, rank - 1))
        yield centre + rank * axes @ np.linalg.qr(turned - turned.mean(axis=0))[0].T


def _has_pure_samples(cloud: Cloud, vertices: Floats) -> bool:
    """Whether every vertex is near a sample. The extreme samples are then sure to lead to it."""
    H = nnls_gram(vertices.T @ vertices, vertices.T @ cloud.points)
    return bool(H.max(axis=1).min() > NEARLY_PURE)


class _Plane:
    """The plane on which the abundances sum to one, and the samples brought to it in units of the noise."""

    def __init__(self, survey: Overview) -> None:
        self.deviation, self._rank, levels = survey.deviation, survey.rank, survey.levels
        self._Y = survey.coordinates / self.deviation
        # A sample that holds nothing but noise has no place on the plane.
        lit = (self._Y[0] > 0) & (np.square(self._Y[: survey.rank]).sum(axis=0) > noise_reach(survey.rank))
        if survey.rank <= lit.sum() < len(lit):
            self._Y, levels = self._Y[:, lit], levels[lit]
        Y = self._Y[: survey.rank]
        normal = np.linalg.lstsq(Y @ Y.T, Y @ (1 / levels), rcond=1e-15)[0]
        self.is_shaded = bool(np.mean((normal @ Y - 1 / levels) ** 2) > _SHADED * normal @ normal)
        # Dividing each sample by its own brightness disturbs the noise least on the plane across the mean.
        self._normal = np.eye(len(Y))[0] / np.abs(Y[0] * levels).mean() if self.is_shaded else normal
        self._scales = np.maximum(self._normal @ Y, 1e-9 / levels) if self.is_shaded else 1 / levels

    def onto(self, vertices: Floats) -> Floats:
        heights = self._normal @ vertices[: self._rank]
        return vertices / np.maximum(heights, 1e-3 * abs(heights).max() + 1e-300)

    def cloud(self, size: int, rng: np.random.Generator) -> Cloud:
        sample = draw_sample(self._Y, self._rank, size, rng)
        Y, scales = self._Y[:, sample.index], self._scales[sample.index]
        weights = sample.counts / sample.counts.sum()
        # The few samples of a rare component must together weigh enough to hold its vertex.
        dimmed = Y[: self._rank] / np.maximum(scales / np.average(scales, weights=weights), 1)
        leverages = np.sum(dimmed * (np.linalg.pinv(dimmed * weights @ dimmed.T) @ dimmed), axis=0)
        weights *= np.maximum(leverages / (_RARE * self._rank), 1)
        weights /= weights.sum()
        return Cloud(Y / scales, scales**2, weights, np.maximum(np.square(Y) @ weights - 1, 0))
