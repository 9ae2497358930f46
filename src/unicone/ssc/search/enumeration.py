"""Step 6: the extreme rays of `K = {x : H'x >= 0}` in integers, for matrices at the edge of the SSC."""

from collections.abc import Sequence

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats, Ints
from unicone.ssc.certificate import Enumeration, Witness
from unicone.ssc.clock import Clock
from unicone.ssc.exact import breaks_ssc, breaks_ssc1, dot, primitive, rounded
from unicone.ssc.search.columns import Columns


class OutOfReach(Exception):
    """The cone has too many extreme rays to list."""


class ExtremeRays:
    """A cone's extreme rays, kept up to date as columns cut it (the double description method).

    It starts as `{x : 2 e'x >= x_i}`, which holds `{x : e'x >= |x|}` in its interior, and holds K if the
    necessary condition is met. `budget` bounds the work, in units of about one comparison of two rays.
    """

    def __init__(self, r: int, clock: Clock, budget: float = 1e8) -> None:
        self.rays = [tuple(3 - 2 * r if a == i else 2 for a in range(r)) for i in range(r)]
        self._r, self._clock, self._budget = r, clock, budget
        self._points = np.array([rounded(ray) for ray in self.rays])
        # Which inequalities are tight on each ray. Floats, so that BLAS counts the common ones.
        self._tight = 1 - np.eye(r, dtype=np.float32)

    def points(self) -> Floats:
        """The rays as rows of length 1."""
        return self._points

    def add(self, column: Sequence[int]) -> None:
        self._spend(len(self.rays) * 4 * self._r)
        values = [dot(column, ray) for ray in self.rays]
        signs = np.array([(value > 0) - (value < 0) for value in values])
        edges = self._edges(np.flatnonzero(signs > 0), np.flatnonzero(signs < 0))
        born = []
        for i, j in edges:
            pairs = zip(self.rays[i], self.rays[j], strict=True)
            born.append(primitive([values[i] * b - values[j] * a for a, b in pairs]))
            self._spend(self._r * (20 + max(map(abs, born[-1])).bit_length() ** 2 // 20_000))
        kept, ends = np.flatnonzero(signs >= 0), np.array(edges, np.intp).reshape(-1, 2)
        self.rays = [self.rays[i] for i in kept] + born
        self._points = np.vstack([self._points[kept], *map(rounded, born)])
        tight = np.vstack([self._tight[kept], self._tight[ends[:, 0]] * self._tight[ends[:, 1]]])
        on_column = np.concatenate([signs[kept] == 0, np.ones(len(born), bool)])
        self._tight = np.column_stack([tight, on_column])

    def _edges(self, above: Ints, below: Ints) -> list[tuple[int, int]]:
        """The adjacent pairs with one ray on each side: no third ray is tight wherever both are."""
        edges = []
        for block in threads.blocks(len(below), 64):
            self._spend(len(self.rays) * (block.stop - block.start))
            neighbourly = self._tight[below[block]] @ self._tight.T >= self._r - 2
            is_above = np.isin(np.arange(len(self.rays)), above)
            for j, row in zip(below[block], neighbourly, strict=True):
                near = np.flatnonzero(row)
                self._spend(len(near) ** 2 // 16)
                common = self._tight[near] * self._tight[j]
                mine = common[is_above[near]]
                alone = (mine @ common.T == mine.sum(axis=1)[:, None]).sum(axis=1) == 2
                edges += [(i, j) for i in near[is_above[near]][alone].tolist()]
        return edges

    def _spend(self, work: int) -> None:
        self._clock.check()
        self._budget -= work
        if self._budget < 0:
            raise OutOfReach


def settle(columns: Columns, clock: Clock, budget: float = 1e8) -> Enumeration | Witness:
    """Cuts off the rays with `e'x <= |x|` by columns that they violate, until none is left or one is in K.

    A witness with `e'x = |x|` is given only when K has none with `e'x < |x|`, so that SSC1 is proved.
    """
    cone = ExtremeRays(columns.r, clock, budget)
    used: list[int] = []
    in_K: set[tuple[int, ...]] = set()
    while True:
        totals = cone.points().sum(axis=1)
        order = np.argsort(totals, kind="stable")[: np.count_nonzero(totals < 1 + 1e-9)]
        suspects = [i for i in order if breaks_ssc(cone.rays[i]) and cone.rays[i] not in in_K]
        if not suspects:
            return Witness(min(in_K)) if in_K else Enumeration(np.array(used))
        cutting = columns.violated(cone.points()[suspects[: 1 if columns.are_few else 4]]).tolist()
        if not cutting:
            ray = cone.rays[suspects[0]]
            if (index := columns.violated_exactly(ray)) is not None:
                cutting = [index]
            elif breaks_ssc1(ray):
                return Witness(ray)
            else:
                in_K.add(ray)
        used += cutting
        for column in columns.integers(cutting):
            cone.add(column)
