"""An interior-point ascent over the S with `S H >= 0` and `W S^-1 >= 0`, for many goals at once.

Columns of W sum to 1, so those of S do too. Each step is `S <- (I + A) S`: the entries of `S H` move
linearly, and those of `W S^-1` nearly so. Slack variables absorb the difference, so curved boundaries
do not shorten the steps. What is returned is the last strictly feasible iterate, whose rounding can pass an
exact check. The maximum found is a local one.
"""

from contextlib import suppress

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Bools, Floats
from unicone.identifiability.alternatives.moves import Sample
from unicone.ssc import Clock

_MOST_ITERATIONS = 80
_CHUNK_ENTRIES = 1 << 17
# The share of a slack that one step must leave.
_KEPT = 0.01
# A start may lie on the boundary, so it is drawn this far toward its centre.
_INWARD = 0.1
# The share of the curvature of `W S^-1` that damps a step. More only slows the ascent.
_DAMPING = 0.01


def closure(S: Floats) -> Bools:
    """The entries that products and inverses of matrices with the nonzeros of S can fill."""
    pattern = (S != 0) | np.eye(S.shape[-1], dtype=bool)
    for _ in range(S.shape[-1].bit_length()):
        pattern = pattern @ pattern
    return pattern


def both_sides(S: Floats) -> Floats:
    """S above the transpose of its inverse, whose rows act on the rows of W. Zeros stay exact."""
    inverse = np.linalg.inv(S) * closure(S)
    return np.stack([S, inverse.swapaxes(-1, -2)], axis=-3)


def ascend(
    sample: Sample,
    starts: Floats,
    centres: Floats,
    free: Bools,
    goals: Floats,
    first: float,
    last: float,
    clock: Clock,
) -> Floats:
    """For each start, an S near a local maximum of `sum(goal * both_sides(S))`.

    Each start has a centre, which is inside its piece of the set, and `free` says which entries of A keep the
    zeros of that centre. The barrier's weight falls from `first` to `last`. A zero goal only centres.
    """
    barrier = _Barrier(sample, clock)
    r = starts.shape[-1]
    size = max(1, _CHUNK_ENTRIES // (r * (len(sample.H) + len(sample.W)) + r**4))

    ends = starts.copy()

    def climb(part: slice) -> None:
        # Dependent factors let a climb run off to a singular S. Its last feasible iterate stands.
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            barrier.climb(ends[part], centres[part], free[part], goals[part], first, last)

    threads.run(climb, threads.blocks(len(starts), size))
    return ends


class _Barrier:
    """Arrays have a goal on their first axis, then a component, then the columns of H and the rows of W."""

    def __init__(self, sample: Sample, clock: Clock) -> None:
        self.clock = clock
        self.rays = sample.H, sample.W
        self.parts = slice(len(sample.H)), slice(len(sample.H), None)
        # Gram matrices are symmetric, so only their upper triangles are summed.
        i, j = np.triu_indices(sample.H.shape[1])
        self.squares = [rays[:, i] * rays[:, j] for rays in self.rays]
        self.unpacked = np.empty((i[-1] + 1,) * 2, np.intp)
        self.unpacked[i, j] = self.unpacked[j, i] = np.arange(len(i))

    def entries(self, sides: Floats) -> Floats:
        return np.concatenate([sides[:, side] @ rays.T for side, rays in enumerate(self.rays)], axis=2)

    def climb(
        self, ends: Floats, centres: Floats, free: Bools, goals: Floats, first: float, last: float
    ) -> None:
        """`ends` holds the starts, and takes each feasible iterate."""
        running, r = np.arange(len(ends)), ends.shape[-1]
        free = free & ~np.eye(r, dtype=bool)
        sides = both_sides(ends + _INWARD * (centres - ends))
        entries, central = self.entries(sides), self.entries(both_sides(centres))
        # An entry that is zero at the centre stays so: its slack is held at 1, with no price.
        live = central > 0
        slacks = np.where(live, np.maximum(entries, _INWARD * central), 1.0)
        prices, weight = first * live / slacks, np.full(len(ends), first)
        for _ in range(_MOST_ITERATIONS):
            threads.checkpoint()
            if not self.clock.left:
                break
            stiffness, excess = prices / slacks, (entries - slacks) * live
            pull = weight[:, None, None] * live / slacks
            A, gain = self._newton(sides, free, goals, pull - stiffness * excess, prices, stiffness)
            of_H, of_W = self.parts
            change = np.concatenate([A @ entries[..., of_H], -A.swapaxes(1, 2) @ entries[..., of_W]], axis=2)
            change += excess
            price_change = pull - prices - stiffness * change
            # A norm under 1 keeps I + A invertible all the way, so that components cannot trade places.
            step = _step_within(
                np.maximum(-(change / slacks).min(axis=(1, 2)), 1.1 * np.abs(A).sum(axis=1).max(axis=1))
            )
            price_step = _step_within(-(price_change / (prices + ~live)).min(axis=(1, 2)))
            slacks += step[:, None, None] * change * live
            prices += price_step[:, None, None] * price_change
            sides = both_sides(sides[:, 0] + step[:, None, None] * A @ sides[:, 0])
            entries = self.entries(sides)
            feasible = ((entries > 0.5 * slacks) | ~live).all(axis=(1, 2))
            ends[running[feasible]] = sides[feasible, 0]
            centred = feasible & (gain < 2 * r * weight)
            done = (centred & (weight <= last)) | ~np.isfinite(gain)
            weight = np.maximum(
                np.where(centred | (np.minimum(step, price_step) > 0.7), 0.1, 1.0) * weight, last
            )
            if done.all():
                break
            if done.any():
                state = running, sides, entries, live, slacks, prices, free, goals, weight
                running, sides, entries, live, slacks, prices, free, goals, weight = (x[~done] for x in state)

    def _newton(
        self, sides: Floats, free: Bools, goals: Floats, pull: Floats, prices: Floats, stiffness: Floats
    ) -> tuple[Floats, Floats]:
        """The step A, and its gain to first order."""
        count, _, r, _ = sides.shape
        gradient: Floats = np.zeros((count, r, r))
        hessian: Floats = np.zeros((count, r, r, r, r))
        each = np.arange(r)
        for side, part in enumerate(self.parts):
            points = sides[:, side]
            slope = (goals[:, side] + pull[..., part] @ self.rays[side]) @ points.swapaxes(1, 2)
            packed = stiffness.reshape(count * r, -1)[:, part] @ self.squares[side]
            grams = packed.take(self.unpacked, axis=1).reshape(count, r, r, r)
            grams = (points[:, None] @ grams @ points.swapaxes(1, 2)[:, None]).swapaxes(0, 1)
            # A row of H depends on one row of A, and a column of W on one column.
            if side == 0:
                gradient += slope
                hessian[:, each, :, each, :] = grams
            else:
                gradient -= slope.swapaxes(1, 2)
                hessian[:, :, each, :, each] += grams
        bend = np.abs((goals[:, 1] + prices[..., self.parts[1]] @ self.rays[1]) @ sides[:, 1].swapaxes(1, 2))
        damping = _DAMPING * (bend.sum(axis=1)[:, :, None] + bend.sum(axis=2)[:, None]) + 1e-9
        # Each column of A sums to zero, which fixes its diagonal entry.
        rows, columns = np.nonzero(free.any(axis=0))
        moving, diagonal, mask = rows * r + columns, columns * (r + 1), free[:, rows, columns]
        gradient, hessian = gradient.reshape(count, -1), hessian.reshape(count, r * r, -1)
        gradient = gradient[:, moving] - gradient[:, diagonal]
        hessian = hessian.take(moving, axis=1) - hessian.take(diagonal, axis=1)
        hessian = hessian.take(moving, axis=2) - hessian.take(diagonal, axis=2)
        # Entries of A that tiny entries of the factors pin are many decades stiffer than the rest.
        each = np.arange(len(moving))
        scale = mask * (np.abs(hessian[:, each, each]) + damping[:, rows, columns]) ** -0.5
        hessian *= scale[:, None] * scale[:, :, None]
        hessian[:, each, each] = 1 + 1e-13
        solution = scale * np.linalg.solve(hessian, (scale * gradient)[..., None])[..., 0]
        A = np.zeros((count, r, r))
        A[:, rows, columns] = solution
        return A - np.eye(r) * A.sum(axis=1)[:, None], (solution * gradient).sum(axis=1)


def _step_within(fastest_loss: Floats) -> Floats:
    return (1 - _KEPT) / np.maximum(fastest_loss, 1 - _KEPT)
