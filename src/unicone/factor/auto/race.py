"""The race of simplices from several starts, under one score: the likelihood of the samples."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from unicone._core import progress
from unicone._core.arrays import Floats
from unicone.factor.auto.likelihood import Cloud, Simplex, evidence, likeliest
from unicone.factor.auto.mean_shift import draw_sample
from unicone.factor.auto.outliers import noise_reach
from unicone.factor.auto.prior import Prior
from unicone.factor.auto.survey import Survey
from unicone.factor.separable.extremes import smoothed_spa, smoothed_vca, snpa

# Starts run to the first step on so many samples, and the winner goes on to the second on more.
_RACE, _FINAL = (20, 800), (48, 4000)
# The race ends when the best score, in nats for each sample, is reached twice to within this.
_SAME = 0.1
# It has at most this many starts, over the rank.
_EFFORT = 60
# Samples are shaded if they scatter about the nearest plane with this many times the variance of the noise.
_SHADED = 5.0
# A sample is rare if it has this many times the average leverage.
_RARE = 6.0


def best_simplex(survey: Survey, rng: np.random.Generator, hint: Floats | None = None) -> tuple[Floats, bool]:
    """The likeliest vertices found, in the survey's coordinates, and whether abundances on them sum to one.

    A `hint` holds vertices that are known to be good. One other start then races it.
    """
    plane = _Plane(survey)
    with progress.task("Fitting the components"):
        cloud = plane.cloud(_RACE[1], rng)
        field: list[tuple[float, int, Simplex]] = []
        starts, most = _starts(cloud, survey.rank, rng), max(2, _EFFORT // survey.rank)
        for start in islice(starts, most) if hint is None else chain([plane.onto(hint)], islice(starts, 1)):
            simplex = likeliest(cloud, Simplex(start, Prior.vague(survey.rank)), _RACE[0])
            # What is scored is what would be returned, with no negative entry.
            clipped = plane.onto(survey.basis.T @ np.maximum(survey.basis @ simplex.vertices, 0))
            field.append(
                (round(-evidence(cloud, replace(simplex, vertices=clipped)), 4), len(field), simplex)
            )
            field.sort()
            if len(field) > 1 and field[1][0] < field[0][0] + _SAME:
                break
        winner = likeliest(plane.cloud(_FINAL[1], rng), field[0][2], _FINAL[0])
    return winner.vertices * plane.deviation, not plane.is_shaded


def _starts(cloud: Cloud, rank: int, rng: np.random.Generator) -> Iterator[Floats]:
    """Extreme samples: among the bright ones, and then with every direction made equally wide."""
    bright = cloud.points * np.sqrt(cloud.precisions)
    yield cloud.points[:, snpa(bright[:rank], rank)]
    wide = (bright * cloud.focus(0))[:rank]
    yield cloud.points[:, smoothed_spa(wide, rank, 1)[:, 0]]
    while True:
        yield cloud.points[:, smoothed_vca(wide, rng.standard_normal((rank, rank)), 1)[:, 0]]


class _Plane:
    """The plane on which the abundances sum to one, and the samples brought to it in units of the noise."""

    def __init__(self, survey: Survey) -> None:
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
