"""Like neighbours in an image share evidence.

Each pixel is reduced to its coordinates in the shortlist's span, where noise is white. It is then averaged
with the neighbours that differ from it by noise alone. A pixel's answer depends on nothing beyond `REACH`.
"""

import itertools
import math

import numpy as np

from unicone._core.arrays import Floats, Matrix
from unicone.library.inference import Part, for_each_part
from unicone.library.learning import Learnt
from unicone.library.sampler.likelihood import times
from unicone.noise import NoiseModel

#: In pixels, each way.
REACH = 2
# Two pixels are alike within this many deviations of a chi-square.
_ALIKE = 3.0
# With fewer like neighbours than this a pixel is on a slope, where they would drag it along.
_FEWEST = 6
# A pixel stays alone if any one abundance is this many deviations from that of its like neighbours.
_APART = 4.0


def coordinates(learnt: Learnt, X: Matrix, noise: NoiseModel) -> Floats:
    """A column for each sample, whose last entry is the variance of the others. NaN if it has no value."""
    found = np.full((len(learnt.metric) + 1, X.shape[1]), np.nan)

    def reduce(part: Part) -> None:
        own = part.likelihood
        maps = learnt.metric @ own.inverses()
        found[:-1, part.at] = times(maps, own.correlations()).T
        levels = part.levels / (1.0 if learnt.misfit is None else learnt.misfit.inflation)
        found[-1, part.at] = (
            (maps * learnt.metric).sum(axis=(1, 2)) / len(learnt.metric) * levels / own.weights
        )

    for_each_part(learnt, X, noise, reduce)
    return found


def pool(learnt: Learnt, image: Floats) -> Floats:
    """From `coordinates` as layers with a margin of `REACH`, what `infer` needs of the pixels within it.

    That is how far each one's coordinates move and, last, how many times more precise they become.
    """
    k, rows, columns = len(image) - 1, image.shape[1] - 2 * REACH, image.shape[2] - 2 * REACH
    variances, Z = np.nan_to_num(image[-1], nan=np.inf), np.nan_to_num(image[:-1])
    inner = np.s_[..., REACH:-REACH, REACH:-REACH]
    own, variance = Z[inner], np.nan_to_num(image[-1][inner], nan=1.0)
    moves, (say, scatter, count) = np.zeros_like(own), np.zeros((3, rows, columns))
    for down, right in itertools.product(range(2 * REACH + 1), repeat=2):
        if (down, right) != (REACH, REACH):
            near = np.s_[..., down : down + rows, right : right + columns]
            steps = Z[near] - own
            distances = np.einsum("kij,kij->ij", steps, steps)
            alike = distances < (k + _ALIKE * math.sqrt(2 * k)) * (variance + variances[near])
            weights = alike / variances[near]
            moves += np.multiply(steps, weights, out=steps)
            say, scatter, count = say + weights, scatter + weights * distances, count + (weights > 0)
    # The neighbours' mean estimates this pixel, to within their noise and what they scatter by beyond it.
    moves /= np.maximum(say, 1e-300)
    freedom = k * np.maximum(count - 1, 1)
    scatter -= say * np.einsum("kij,kij->ij", moves, moves)
    excess = np.maximum(scatter / freedom - 1 - np.sqrt(2 / freedom), 0.0)
    ratios = say * variance / (1 + excess * say * variance)
    ratios *= count >= _FEWEST
    # A small target differs from its surroundings in one component, which a sum over all would hide.
    probes = np.hstack([learnt.metric, np.linalg.pinv(learnt.metric).T])
    apart = np.abs(np.tensordot(probes / np.linalg.norm(probes, axis=0), moves, (0, 0))).max(axis=0)
    ratios *= apart**2 * ratios < _APART**2 * variance * (1 + ratios)
    # Misfit is shared by neighbours, so it does not average out.
    gains = 1 + ratios * (learnt.misfit is None)
    return np.concatenate([moves * (ratios / (1 + ratios)), gains[None]])
