"""The simplex under which the samples are most likely, with their abundances integrated out.

Noise scatters samples to both sides of a facet, so the purest samples give too narrow a cone and the least
volume too wide a one. The likelihood has neither bias. It is climbed by expectation maximization, with the
noise inflated at first so that distant facets feel the data.
"""

from dataclasses import replace

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats
from unicone._core.columns import length
from unicone._core.records import record
from unicone.factor.auto.prior import DirichletPrior
from unicone.factor.auto.propagation import LANES, REACH, STEP, SUM, propagate

# The noise starts with this share of the data's own covariance added, and that falls by a factor a step.
_FIRST_BLUR, _COOLING = 0.1, 0.8
#: By this step the simplex has the size of the data and has chosen its facets. The prior is then learnt.
SIZED = 10
# Steps are lengthened where few samples lie near a facet: by at most this factor, and this share of a height.
_MOST_BOOST, _MOST_MOVE = 10.0, 0.15
_FIRST_SWEEPS = 3
_BLOCKS_AT_ONCE = 16


@record
class Cloud:
    """`points` in columns, on a plane, with the `precisions` of their noise and `weights` that sum to one.

    `variances` are those of the signal along each axis.
    """

    points: Floats
    precisions: Floats
    weights: Floats
    variances: Floats

    def focus(self, step: int) -> Floats:
        """One over the deviation of the noise along each axis, as it is inflated at that step."""
        return (1 + _FIRST_BLUR * _COOLING**step * self.variances[:, None]) ** -0.5


@record
class Simplex:
    """The `vertices` in columns and the `prior` of the abundances, after so many `steps`."""

    vertices: Floats
    prior: DirichletPrior
    steps: int = 0


def likeliest(cloud: Cloud, start: Simplex, until: int) -> Simplex:
    """Climbs from `start` until that step of the cooling."""
    posterior, settled, ahead, run = _Propagation(cloud, start.vertices.shape[1]), start, start, 0
    boost, last, promised = _MOST_BOOST, np.zeros_like(start.vertices), 0.0
    for step in range(start.steps, until):
        threads.checkpoint()
        focus = cloud.focus(step)
        posterior.update(ahead, focus, _FIRST_SWEEPS if step == start.steps else 1)
        slope, move = posterior.ascent(ahead.vertices, focus, boost)
        vertices = ahead.vertices + move
        if not abs(vertices).max() < 100 * abs(start.vertices).max():
            # Only a start with no volume runs away.
            return replace(start, steps=until)
        prior = posterior.prior(ahead.prior) if step >= SIZED else ahead.prior
        # Momentum starts afresh when it points downhill.
        run = run + 1 if np.vdot(slope, vertices - settled.vertices) >= 0 else 1
        # A step that overshot halves the boost, which then recovers slowly.
        overshot = np.vdot(slope, last) < -promised / 2
        boost, run = (max(boost / 2, 1), 1) if overshot else (min(boost * 1.1, _MOST_BOOST), run)
        last, promised = move, float(np.vdot(slope, move))
        push = (run - 1) / (run + 2)
        further = DirichletPrior(prior.logs + push * (prior.logs - settled.prior.logs))
        ahead = Simplex(vertices + push * (vertices - settled.vertices), further)
        settled = Simplex(vertices, prior, step + 1)
    return settled


def evidence(cloud: Cloud, simplex: Simplex) -> float:
    """The mean log-likelihood of the points, up to a constant that simplices at the same step share."""
    posterior, focus = _Propagation(cloud, simplex.vertices.shape[1]), cloud.focus(simplex.steps)
    posterior.update(simplex, focus, _FIRST_SWEEPS + 1)
    return posterior.evidence(simplex, focus)


class _Propagation:
    """A Gaussian approximation to the abundances of each point, refined as the simplex moves."""

    def __init__(self, cloud: Cloud, rank: int) -> None:
        self._points = _blocked(cloud.points)
        self._weights = _blocked(cloud.weights[None])
        self._given = np.empty((len(self._points), rank + 2, LANES))
        self._given[:, rank:] = _blocked(np.array([cloud.precisions, cloud.precisions * cloud.weights]))
        self._state = np.zeros((len(self._points), 7, rank, LANES))
        self._state[:, 0], self._state[:, 1] = rank**2, rank
        self._covariance = np.empty(0)

    def update(self, simplex: Simplex, focus: Floats, sweeps: int) -> None:
        W, shapes, rank = simplex.vertices * focus, simplex.prior.shapes, simplex.vertices.shape[1]
        table, gram = simplex.prior.table, W.T @ W

        def of_blocks(blocks: slice) -> Floats:
            given, spare = self._given[blocks], np.empty((2, rank + 2, LANES))
            np.matmul((W * focus).T, self._points[blocks], out=given[:, :rank])
            for _ in range(sweeps):
                work = np.zeros((2, rank + 1, rank, LANES))
                propagate(gram, shapes, table, given, self._state[blocks], work, spare)
            return work[1, :rank].sum(axis=2)

        lower = np.sum(threads.run(of_blocks, threads.blocks(len(self._given), _BLOCKS_AT_ONCE)), axis=0)
        self._covariance = lower + lower.T - np.diag(lower.diagonal())

    def ascent(self, vertices: Floats, focus: Floats, boost: float) -> tuple[Floats, Floats]:
        """The slope of the likelihood in the vertices, and a move up it."""
        means = self._state[:, 2]
        weighted = (means * self._given[:, -1:]).mT
        moments = (means @ weighted).sum(axis=0) + self._covariance
        slope = focus * ((self._points @ weighted).sum(axis=0) - vertices @ moments)
        move = np.linalg.solve(moments, slope.T).T
        # Along a direction where the abundances can follow the simplex, EM's own step is far too short.
        Q, R = np.linalg.qr(vertices * focus)
        followed, axes = np.linalg.eigh(R @ self._covariance @ R.T)
        boosts = np.maximum(boost / (1 + _MOST_BOOST * (1 - followed.clip(0, 1))) - 1, 0)
        extra = (axes * boosts) @ axes.T @ (Q.T @ move)
        size = length(np.linalg.solve(R + np.diag(np.copysign(1e-9, R.diagonal())), extra).ravel())
        return focus * slope, (move + Q @ extra * (_MOST_MOVE / max(size, _MOST_MOVE))) / focus

    def prior(self, former: DirichletPrior) -> DirichletPrior:
        logs = np.log(self._state[:, 5]) + self._looked_up(former, 3)
        chances = self._state[:, 6] * self._weights
        present = chances.sum(axis=(0, 2)) + 1e-12
        return former.refitted(present, np.einsum("bkj,bkj->k", logs, chances) / present)

    def evidence(self, simplex: Simplex, focus: Floats) -> float:
        bends, shifts, means, scores, widths, _, chances = self._state.transpose(1, 0, 2, 3)
        W, prior, precisions = simplex.vertices * focus, simplex.prior, self._given[:, -2]
        # What each prior gives its cavity, over what its stand-in does.
        ratios, sizes = 1 + bends * widths**2, widths * np.maximum(scores / REACH, 1)
        own = self._looked_up(prior, 4) + (prior.shapes[:, None] - 1) * np.log(sizes) - np.log(chances)
        own += (np.log(ratios) - (scores + shifts * widths) ** 2 / ratios + np.maximum(scores, 0) ** 2) / 2
        logs = (own + means * (shifts - bends * means / 2)).sum(axis=1)
        logs -= precisions * np.square(self._points * focus - W @ means).sum(axis=1) / 2
        curvatures = precisions[..., None, None] * (W.T @ W) + SUM + bends.mT[..., None] * np.eye(len(W.T))
        logs -= np.linalg.slogdet(curvatures)[1] / 2
        return float(
            self._weights.ravel() @ (logs.ravel() + prior.unsplit(chances.mT.reshape(logs.size, -1)))
        )

    def _looked_up(self, prior: DirichletPrior, part: int) -> Floats:
        rank, rows, _ = prior.table.shape
        origins = rows * np.arange(rank)[:, None] + REACH / STEP + 0.5
        places = self._state[:, 3].clip(-REACH, REACH) / STEP + origins
        return prior.table[..., part].take(places.astype(np.intp))


def _blocked(rows: Floats) -> Floats:
    """The columns in blocks of `LANES`, padded with zeros."""
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % LANES)))
    return np.ascontiguousarray(padded.reshape(len(rows), -1, LANES).transpose(1, 0, 2))
