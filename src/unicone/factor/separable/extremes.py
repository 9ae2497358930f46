"""Searches for the extreme columns of a matrix, which are the sources where pure columns exist."""

from collections.abc import Callable

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats, Ints, Matrix
from unicone._core.columns import project, squared_norms, unit_of
from unicone.factor import data
from unicone.leastsq import nnls

# Distances this close count as equal. The longest column then wins, since a mixture is never the longest.
_TIE = 1e-10
_FIRST_BATCH = 256


class _Span:
    """A growing orthonormal basis, with each column's coordinates in it and squared distance from it."""

    def __init__(self, Y: Matrix, capacity: int) -> None:
        self._Y, self.unit, self._size = Y, unit_of(Y), 0
        self._basis = np.empty((min(capacity, Y.shape[0]), Y.shape[0]))
        self._coordinates = np.empty((len(self._basis), Y.shape[1]))
        self.lengths = squared_norms(Y, self.unit)
        self.distances = self.lengths.copy()

    @property
    def coordinates(self) -> Floats:
        return self._coordinates[: self._size]

    def median(self, index: Ints) -> Floats:
        return data.median_column(self._Y, index) / self.unit

    def scores(self, direction: Floats) -> Floats:
        return project(direction[:, None], self._Y, self.unit)[0]

    def outside(self, vector: Floats) -> Floats:
        """The part of `vector` orthogonal to the basis. The second pass removes the first's rounding."""
        basis = self._basis[: self._size]
        for _ in range(2):
            vector = vector - (basis @ vector) @ basis
        return vector

    def add(self, vector: Floats) -> None:
        new = self.outside(vector)
        length = np.linalg.norm(new)
        if length > 1e-12 * np.linalg.norm(vector) and self._size < len(self._basis):
            self._basis[self._size] = new / length
            self._coordinates[self._size] = self.scores(new / length)
            self.distances -= self._coordinates[self._size] ** 2
            self._size += 1

    def take(self, distances: Floats) -> int:
        """Adds the column with the largest of `distances`, and bars it from being taken again."""
        farthest = distances.max()
        tied = np.flatnonzero(distances >= farthest - _TIE * abs(farthest))
        index = int(tied[np.argmax(self.lengths[tied])])
        self.add(self.median(np.array([index])))
        distances[index] = -np.inf
        return index


def spa(Y: Matrix, rank: int) -> Ints:
    """Successive projection: takes the column farthest from the span of those taken, `rank` times."""
    span = _Span(Y, rank)
    return np.array([span.take(span.distances) for _ in range(rank)])


def snpa(Y: Matrix, rank: int) -> Ints:
    """Successive nonnegative projection: as `spa`, from the convex hull of those taken and the origin.

    The hull only grows, so an old distance bounds the new one. Only the columns whose bound could still
    win are projected again.
    """
    span = _Span(Y, rank)
    bounds = span.lengths.copy()
    taken = [span.take(bounds)]
    while len(taken) < rank:
        vertices = np.pad(span.coordinates[:, taken], ((0, 0), (0, 1)))

        def distances(index: Ints, vertices: Floats = vertices) -> Floats:
            inside = span.coordinates[:, index]
            gap = inside - vertices @ nnls(vertices, inside, sum_to_one=True).H
            return np.maximum(span.distances[index], 0) + np.einsum("ij,ij->j", gap, gap)

        if len(vertices):
            refresh_largest(bounds, distances)
        taken.append(span.take(bounds))
    return np.array(taken)


def refresh_largest(bounds: Floats, exact: Callable[[Ints], Floats]) -> None:
    """Replaces upper `bounds` by their `exact` values, largest first, until the largest entry is exact."""
    stale, batch, best = np.flatnonzero(bounds > 0), _FIRST_BATCH, 0.0
    while len(stale):
        threads.checkpoint()
        leading = largest(bounds[stale], batch)
        index = stale[leading]
        bounds[index] = exact(index)
        best = max(best, bounds[index].max())
        stale = np.delete(stale, leading)
        stale = stale[bounds[stale] >= best * (1 - _TIE)]
        batch *= 16


def smoothed_spa(Y: Matrix, rank: int, pool: int) -> Ints:
    """For each source, the `pool` columns farthest along the direction that `spa` would take."""
    span, pools = _Span(Y, rank), []
    for _ in range(rank):
        farthest = span.median(np.array([np.argmax(span.distances)]))
        pools.append(largest(span.scores(span.outside(farthest)), pool))
        span.add(span.median(pools[-1]))
    return np.array(pools)


def smoothed_vca(Y: Matrix, directions: Floats, pool: int) -> Ints:
    """For each of the random `directions`, the `pool` columns farthest along it, in either sense.

    Each direction is first made orthogonal to the sources found so far.
    """
    span, pools = _Span(Y, directions.shape[1]), []
    for direction in directions.T:
        scores = span.scores(span.outside(direction))
        high, low = largest(scores, pool), largest(-scores, pool)
        pools.append(high if np.median(scores[high]) >= -np.median(scores[low]) else low)
        span.add(span.median(pools[-1]))
    return np.array(pools)


def largest(values: Floats, count: int) -> Ints:
    """The positions of the `count` largest values, in increasing order of position."""
    if count >= len(values):
        return np.arange(len(values))
    return np.sort(np.argpartition(values, -count)[-count:])
