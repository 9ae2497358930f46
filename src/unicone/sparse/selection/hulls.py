"""The lower convex hull of each front, which turns selection into finding one threshold.

A step takes a column from one level to the next, and its gain is the fall of the hull along it. A column's
gains never rise, so the best way to take q steps on the hulls is to take the q largest gains of the table.
Everything here runs a chunk of columns at a time, in memory that does not grow with the table.
"""

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, if_greater, largest, load, read, spread, store, write

Result = TypeVar("Result")

#: Entries of the table that are handled at once.
CHUNK = 1 << 17
_CHUNKS_IN_FLIGHT = 8
_DIGIT_BITS = 16
# Positive floats are ordered like their low 63 bits, read as an integer.
_FLOAT_BITS = 63


class Hulls:
    """The fronts in `costs`, with levels counted from the first finite row."""

    def __init__(self, costs: Floats) -> None:
        self.present = ~np.isnan(costs[-1])
        self.columns = int(np.count_nonzero(self.present))
        self.first = int(self.columns > 0 and np.isinf(costs[0, self.present.argmax()]))
        self.costs = np.ascontiguousarray(costs[self.first :], np.float64)
        self.depth = len(self.costs) - 1
        self.steps = self.depth * costs.shape[1]
        self.chunks = threads.blocks(costs.shape[1], max(1, CHUNK // len(costs)))
        self._kept: dict[int, Floats] = {}

    def gains(self, chunk: slice) -> Floats:
        """One row for each step. Columns without data gain nothing."""
        gains = self._kept.get(chunk.start)
        if gains is None:
            gains = np.empty((self.depth, chunk.stop - chunk.start))
            _hull_gains(self.costs, chunk.start, gains, *np.empty((2, self.depth + 1, LANES)))
            if len(self.chunks) <= _CHUNKS_IN_FLIGHT:
                self._kept[chunk.start] = gains
        return gains

    def map(self, function: Callable[[slice], Result]) -> Iterator[Result]:
        if len(self.chunks) == 1:
            yield function(self.chunks[0])
            return
        for batch in threads.blocks(len(self.chunks), _CHUNKS_IN_FLIGHT):
            yield from threads.run(function, self.chunks[batch])

    def least_error(self) -> float:
        return float(np.sum(self.costs[-1], where=self.present))

    def steps_above(self, price: float) -> int:
        return sum(self.map(lambda chunk: int(np.count_nonzero(self.gains(chunk) > price))))

    def steps_within(self, loss: float) -> int:
        """The fewest steps to take, so that the gains left out add up to at most `loss`."""
        gains, above, loss = self._narrow(loss, by_gain=True)
        if len(gains) and gains.strides == (0,):
            return above + len(gains) - int(min(len(gains), loss // gains[0]))
        return above + len(gains) - int(np.searchsorted(np.cumsum(np.sort(gains)), loss, side="right"))

    def price(self, steps: int) -> float:
        """The largest gain that is left out when `steps` are taken."""
        if steps >= self.steps:
            return 0.0
        gains, above, _ = self._narrow(steps, by_gain=False)
        rank = len(gains) - 1 - (steps - above)
        if rank < 0:
            return 0.0
        if gains.strides != (0,):
            gains.partition(rank)
        return float(gains[rank])

    def vertices(self, price: float, steps: int) -> Ints:
        """Levels that take every gain above `price`, then ties from the first columns, within `steps`."""
        levels = np.empty(len(self.present), np.min_scalar_type(self.depth + 1))

        def take_above(chunk: slice) -> int:
            gains = self.gains(chunk)
            np.add.reduce(gains > price, axis=0, dtype=levels.dtype, out=levels[chunk])
            return int(np.count_nonzero(gains == price))

        ties = list(self.map(take_above))
        spare = steps - int(levels.sum(dtype=np.int64))
        for chunk, tied in zip(self.chunks, ties, strict=True):
            if tied and spare > 0 and price > 0:
                runs = np.sum(self.gains(chunk) == price, axis=0, dtype=levels.dtype)
                levels[chunk] += runs * (np.cumsum(runs, dtype=np.int64) <= spare)
                spare -= tied
        return levels

    def histogram(self, prefix: int = 0, shift: int = _FLOAT_BITS) -> tuple[Floats, Floats]:
        """The count and sum, by next digit, of the positive gains whose bits above `shift` are `prefix`."""
        width = min(_DIGIT_BITS, shift)
        counts, sums = np.zeros((2, 1 << width))
        for gains in self.map(lambda chunk: self._starting_with(chunk, prefix, shift)):
            _tally(gains, gains.view(np.int64), shift - width, counts, sums)
        return counts, sums

    def _narrow(self, goal: float, *, by_gain: bool) -> tuple[Floats, int, float]:
        """Closes in, a digit at a time, on the gain with `goal` gains above it, or with that sum below it.

        Returns the positive gains near it, how many lie above those, and what remains of the sum. Equal gains
        too many to list come as a broadcast view.
        """
        if len(self.chunks) == 1:
            gains = self.gains(self.chunks[0])
            return gains[gains > 0], 0, goal
        prefix, shift, count, above = 0, _FLOAT_BITS, self.steps, 0
        while count > CHUNK * _CHUNKS_IN_FLIGHT:
            if shift == 0:
                return np.broadcast_to(np.int64(prefix).view(np.float64), count), above, goal
            counts, sums = self.histogram(prefix, shift)
            digits = np.flatnonzero(counts)
            if not digits.size:
                break
            if by_gain:
                digit = digits[np.searchsorted(np.cumsum(sums[digits[:-1]]), goal, side="right")]
                goal = max(0.0, goal - sums[:digit].sum())
            else:
                digits = digits[::-1]
                digit = digits[np.searchsorted(np.cumsum(counts[digits[:-1]]), goal - above, side="right")]
            above += int(counts[digit + 1 :].sum())
            width = min(_DIGIT_BITS, shift)
            prefix, shift, count = prefix << width | int(digit), shift - width, int(counts[digit])
        near = self.map(lambda chunk: self._starting_with(chunk, prefix, shift).copy())
        return np.concatenate([np.empty(0), *near]), above, goal

    def _starting_with(self, chunk: slice, prefix: int, shift: int) -> Floats:
        bits = self.gains(chunk).ravel().view(np.int64)
        found = np.empty_like(bits)
        return found[: _filter(bits, prefix, shift, found)].view(np.float64)


@kernel(allocates=False)
def _filter(bits: Ints, prefix: int, shift: int, found: Ints) -> int:
    count = 0
    for value in bits:
        found[np.uintp(count)] = value
        count += (value > 0) & (value >> shift == prefix)
    return count


@kernel(allocates=False)
def _tally(gains: Floats, bits: Ints, shift: int, counts: Floats, sums: Floats) -> None:
    for i in range(len(gains)):
        digit = bits[i] >> shift & len(counts) - 1
        counts[digit] += 1.0
        sums[digit] += gains[i]


@kernel(allocates=False)
def _hull_gains(costs: Floats, start: int, gains: Floats, fronts: Floats, least: Floats) -> None:
    """The gain of step k is the least, over levels before it, of the steepest fall to a level from k on.

    The steps of one edge of a hull thus get the very same value, so no threshold splits an edge.
    """
    depth, n = gains.shape
    for c in range(0, n, LANES):
        last = 0
        for k in range(depth + 1):
            level = read(costs[k], start + c, start + n)
            store(fronts, k, 0, level)
            store(least, k, 0, math.inf)
            if k and largest(if_greater(load(fronts, k - 1, 0), level, 1.0, 0.0)):
                last = k
        for before in range(last):
            steepest = spread(0.0)
            for k in range(last, before, -1):
                fall = (load(fronts, before, 0) - load(fronts, k, 0)) * (1.0 / (k - before))
                steepest, gain = if_greater(fall, steepest, fall, steepest), load(least, k, 0)
                store(least, k, 0, if_greater(gain, steepest, steepest, gain))
        for k in range(depth):
            write(gains[k], c, n, load(least, k + 1, 0) if k < last else spread(0.0))
