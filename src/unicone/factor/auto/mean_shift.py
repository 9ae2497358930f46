"""Moving each source to the densest part of the columns that it nearly owns.

In a measured scene each material is a cloud, not a point. Its extreme pixels are its oddest ones, and a cone
that holds them all is too wide. The mode of its nearly pure pixels is the spectrum that people mean.
"""

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats, Ints
from unicone._core.columns import column_norms
from unicone._core.records import record
from unicone.factor.metrics import directions, divided
from unicone.leastsq import nnls_gram

# A column starts to count for a source at the first share of its abundance, and counts fully at the second.
NEARLY_PURE, _PURE = 0.8, 0.9
# In the misfit, the weight of the squared distance to the nearest source beside that to the cone.
_NEARNESS = 0.03
_SETTLED_RADIANS = 3e-4


@record
class Draw:
    """Nonzero columns, as unit `directions` with their `lengths`. Each stands for `counts` columns."""

    index: Ints
    directions: Floats
    lengths: Floats
    counts: Floats


@record
class Shifted:
    """Unit `sources`, the `weights` on the directions that make them, and the misfit a step earlier."""

    sources: Floats
    weights: Floats
    misfit: float


def draw_sample(Y: Floats, rank: int, size: int, rng: np.random.Generator) -> Draw:
    """About `size` columns of Y. Half are drawn by leverage, so that rare materials are among them."""
    lengths, size = column_norms(Y), max(size, 50 * rank)
    chance = (lengths > 1e-9 * lengths.max()).astype(np.float64)
    if chance.sum() > size:
        squares = Y[: rank + 2] ** 2
        leverage = (1 / (squares.sum(axis=1) + 1e-12 * squares.sum())) @ squares
        chance *= np.minimum(size / 2 * (1 / chance.sum() + leverage / leverage.sum()), 1)
    index = np.flatnonzero(rng.random(len(chance)) < chance)
    return Draw(index, np.ascontiguousarray(Y[:, index] / lengths[index]), lengths[index], 1 / chance[index])


def shift(sample: Draw, sources: Floats, steps: int, *, broad: bool = False) -> Shifted:
    """Up to `steps` steps. A `broad` kernel lets a source leave the stray column where it started.

    The misfit adds up distances, not their squares, so that a few odd columns cannot buy a source.
    """
    # A bright column has less noise in its direction, but its material varies just as much.
    importance = sample.counts * np.sqrt(sample.lengths)
    mass = sample.counts * sample.lengths
    H = None
    for _ in range(steps):
        threads.checkpoint()
        cosines = sources.T @ sample.directions
        H = nnls_gram(sources.T @ sources, cosines, start=H)
        unexplained = np.maximum(1 - np.einsum("ij,ij->j", H, cosines), 0)
        distances = np.maximum(2 - 2 * cosines, 0)
        # Student's kernel, as wide as the scatter about the cone: a plain mean would follow the tails.
        kernel = 1 / (1 + distances / (2 * _middle(unexplained) + 1e-12))
        weights = _membership(H, distances) * importance * (kernel if broad else kernel**2)
        previous, sources = sources, directions(sample.directions @ weights.T)
        if column_norms(sources - previous).max() < _SETTLED_RADIANS:
            break
    misfit = mass @ np.sqrt(unexplained + _NEARNESS * distances.min(axis=0)) / mass.sum()
    return Shifted(sources, weights, float(misfit))


def _middle(values: Floats) -> float:
    """A median, without the checks that make NumPy's slow on short vectors."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _membership(H: Floats, distances: Floats) -> Floats:
    purity = divided(H, H.sum(axis=0))
    membership = np.clip((purity - NEARLY_PURE) / (_PURE - NEARLY_PURE), 0, 1)
    # A source that owns no column, as when the rank is too high, moves to the nearest one.
    for source in np.flatnonzero(~membership.any(axis=1)):
        membership[source, np.argmin(distances[source])] = 1
    return membership
