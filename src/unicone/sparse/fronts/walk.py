"""The kernels of enumeration: one walk through the supports for a whole tile of columns.

The walk keeps the QR factorization of the atoms not yet decided. Taking the first of them into the support
removes a row and a column. Leaving it out costs a few Givens rotations, one on average. Each support is thus
factored once, and applied to the columns with vector instructions. Costs are sums of squares of rotated
coordinates, so they stay accurate whatever the condition of the dictionary.
"""

import math

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, Lanes, aligned_empty, if_greater, load, store
from unicone.sparse.fronts.batch import ROUNDING

# Columns in a tile: the rows in use then stay in the first-level cache.
_TILE = 192
# An atom this close to the span of the support, beside the size of the combination, lies in it.
_DEPENDENT = 4e-15
# A tile's rows at each depth: the cost that no undecided atom can remove, the coordinates, the weights.
# The first depth also has the columns' scales.
_TAIL, _SCALE, _COORDINATES = range(3)
# The rows of `path`: at each depth, the next atom to decide and the mask of the support.
_ATOM, _MASK = range(2)


def walk(
    triangle: Floats,
    atoms: Ints,
    anchor: int | None,
    shrink: Floats,
    coordinates: Floats,
    tail: Floats,
    scales: Floats,
    costs: Floats,
    masks: Floats,
) -> None:
    """Lowers `costs`, and sets `masks`, over the supports made of the anchor and some of `atoms`.

    `triangle` factors those atoms, and `tail` is each column's cost outside their span. With no anchor, they
    must be all the atoms, in order.
    """
    count, rows = len(atoms), len(costs)
    factors, path = np.zeros((rows + 1, count + rows, count)), np.zeros((2, rows), np.int64)
    factors[-1, : min(count, len(triangle))] = triangle[:count]
    path[_MASK, 0] = 0 if anchor is None else 1 << anchor
    # The odd width keeps the rows off each other's cache sets.
    tile = aligned_empty(rows * (_COORDINATES + count + rows), _TILE + LANES)
    _walk(factors, 1 << atoms, shrink, coordinates, tail, scales, tile, path, costs, masks)


@kernel(allocates=False)
def _walk(
    factors: Floats,
    bits: Ints,
    shrink: Floats,
    coordinates: Floats,
    tail: Floats,
    scales: Floats,
    tile: Floats,
    path: Ints,
    costs: Floats,
    masks: Floats,
) -> None:
    """Depth first through one tree, a tile at a time.

    At each depth, `factors` holds the triangle of the undecided atoms and, below it, their least-squares
    weights on the support. Its last matrix is the tree's own triangle. A weight times `shrink` and the
    column's scale is an entry of H.
    """
    count, deepest, anchors = len(bits), len(costs) - 1, min(path[_MASK, 0], 1)
    stride = len(tile) // len(costs)
    for start in range(0, len(tail), _TILE):
        width = min(_TILE, len(tail) - start)
        for i in range(count):
            for j in range(i, count):
                factors[0, i, j] = factors[-1, i, j]
        for lane in range(width):
            column = np.uintp(start + lane)
            cost = tile[_TAIL, lane] = tail[column]
            tile[_SCALE, lane] = scales[column]
            for i in range(count):
                value = tile[_COORDINATES + i, lane] = coordinates[i, column] if i < len(coordinates) else 0.0
                cost += value * value
            if cost < costs[anchors, column]:
                costs[anchors, column], masks[anchors, column] = cost, path[_MASK, 0]

        depth = path[_ATOM, 0] = 0 if count and anchors < deepest else -1
        while depth >= 0:
            atom, mass, last_mass = path[_ATOM, depth], 1.0, 1.0
            for i in range(count, count + depth):
                mass, last_mass = mass + abs(factors[depth, i, atom]), last_mass + abs(factors[depth, i, -1])
            pivot, inner = abs(factors[depth, atom, atom]), atom + 1 < count and anchors + depth + 1 < deepest
            area = pivot * abs(factors[depth, count - 1, -1])
            if inner and atom + 2 == count and not anchors and area > _DEPENDENT * (mass + last_mass):
                _try_last_two(factors, tile, costs, masks, depth, path[_MASK, depth], start, width)
                atom += 1
            elif pivot > _DEPENDENT * mass:
                mask = path[_MASK, depth] | bits[atom]
                _try_atom(factors, shrink, tile, path, costs, masks, depth, mask, inner, start, width)
                if inner:
                    _take(factors, depth, atom)
                    depth += 1
                    path[_ATOM, depth], path[_MASK, depth] = atom + 1, mask
                    continue
            if atom + 1 == count:
                depth -= 1
            if depth >= 0:
                _leave_out(factors, tile, depth, depth * stride, path[_ATOM, depth], width)
                path[_ATOM, depth] += 1


@kernel(inner=True, allocates=False)
def _try_atom(
    factors: Floats,
    shrink: Floats,
    tile: Floats,
    path: Ints,
    costs: Floats,
    masks: Floats,
    depth: int,
    mask: int,
    inner: bool,
    start: int,
    width: int,
) -> None:
    """Offers the support with the next atom to every column. If `inner`, fills the tile's next depth."""
    count, atom, anchors = len(shrink), path[_ATOM, depth], min(path[_MASK, 0], 1)
    stride, weights, level = len(tile) // len(costs), _COORDINATES + count, anchors + depth + 1
    here, child, inverse = depth * stride, (depth + 1) * stride, 1.0 / factors[depth, atom, atom]
    for c in range(0, width, LANES):
        least = new = load(tile, here + _COORDINATES + atom, c) * inverse
        cost, spent = load(tile, here + _TAIL, c), new * shrink[atom]
        if inner:
            store(tile, child + weights + depth, c, new)
            store(tile, child + _TAIL, c, cost)
        for i in range(depth):
            weight = load(tile, here + weights + i, c) - new * factors[depth, np.uintp(count + i), atom]
            least = if_greater(least, weight, weight, least)
            if inner:
                store(tile, child + weights + i, c, weight)
            if anchors:
                spent += weight * shrink[np.uintp(path[_ATOM, i])]
        if anchors:
            least = if_greater(1.0, spent * load(tile, _SCALE, c), least, 0.0)
        for i in range(_COORDINATES + atom + 1, weights):
            values = load(tile, here + i, c)
            cost += values * values
            if inner:
                store(tile, child + i, c, values)
        _keep(costs, masks, level, start + c, cost, least, mask)


@kernel(inner=True, allocates=False)
def _try_last_two(
    factors: Floats, tile: Floats, costs: Floats, masks: Floats, depth: int, mask: int, start: int, width: int
) -> None:
    """Offers the support with atom a, with atom b, and with both: three quarters of all supports."""
    count, here = factors.shape[2], depth * (len(tile) // len(costs))
    a, b, weights = count - 2, count - 1, here + _COORDINATES + count
    aa, ab, bb = factors[depth, a, a], factors[depth, a, b], factors[depth, b, b]
    over_aa, over_bb, over_squares = 1.0 / aa, 1.0 / bb, 1.0 / (ab * ab + bb * bb)
    for c in range(0, width, LANES):
        x, y, tail = load(tile, weights - 2, c), load(tile, weights - 1, c), load(tile, here + _TAIL, c)
        only_a, only_b, both_b = x * over_aa, (ab * x + bb * y) * over_squares, y * over_bb
        both_a = (x - ab * both_b) * over_aa
        least_a, least_b, least = only_a, only_b, if_greater(both_a, both_b, both_b, both_a)
        for i in range(depth):
            weight, row = load(tile, weights + i, c), np.uintp(count + i)
            share_a, share_b = factors[depth, row, np.uintp(a)], factors[depth, row, np.uintp(b)]
            with_a, with_b = weight - share_a * only_a, weight - share_b * only_b
            with_both = weight - share_a * both_a - share_b * both_b
            least_a = if_greater(least_a, with_a, with_a, least_a)
            least_b = if_greater(least_b, with_b, with_b, least_b)
            least = if_greater(least, with_both, with_both, least)
        across = bb * x - ab * y
        _keep(costs, masks, depth + 1, start + c, tail + y * y, least_a, mask | 1 << a)
        _keep(
            costs, masks, depth + 1, start + c, tail + across * across * over_squares, least_b, mask | 1 << b
        )
        _keep(costs, masks, depth + 2, start + c, tail, least, mask | 3 << a)


@kernel(inner=True, allocates=False)
def _keep(
    costs: Floats, masks: Floats, level: int, column: int, cost: Lanes, least: Lanes, mask: int
) -> None:
    """Records a support in the lanes where its `least` weight is positive and its cost is the best."""
    cost, best = if_greater(least, 0.0, cost, math.inf), load(costs, level, column)
    store(costs, level, column, if_greater(best, cost, cost, best))
    store(masks, level, column, if_greater(best, cost, float(mask), load(masks, level, column)))


@kernel(inner=True, allocates=False)
def _take(factors: Floats, depth: int, atom: int) -> None:
    """Fills the factors of the next depth, whose support has `atom` too."""
    count = factors.shape[2]
    for j in range(atom + 1, count):
        ratio = factors[depth + 1, count + depth, j] = factors[depth, atom, j] / factors[depth, atom, atom]
        for i in range(count, count + depth):
            factors[depth + 1, i, j] = factors[depth, i, j] - ratio * factors[depth, i, atom]
        for i in range(atom + 1, j + 1):
            factors[depth + 1, i, j] = factors[depth, i, j]


@kernel(inner=True, allocates=False)
def _leave_out(factors: Floats, tile: Floats, depth: int, here: int, atom: int, width: int) -> None:
    """Rotates the atom's row into the later ones. What is left of its coordinate is out of reach."""
    count, spare = factors.shape[2], here + _COORDINATES + atom
    for i in range(atom + 1, count):
        diagonal, extra = factors[depth, i, i], factors[depth, atom, i]
        length = math.sqrt(diagonal * diagonal + extra * extra)
        if length < 1e-100:
            continue
        cosine, sine = diagonal / length, extra / length
        for j in range(i, count):
            a, b = factors[depth, i, j], factors[depth, atom, j]
            factors[depth, i, j], factors[depth, atom, j] = cosine * a + sine * b, cosine * b - sine * a
        for c in range(0, width, LANES):
            kept, lost = load(tile, here + _COORDINATES + i, c), load(tile, spare, c)
            store(tile, here + _COORDINATES + i, c, cosine * kept + sine * lost)
            store(tile, spare, c, cosine * lost - sine * kept)
    for c in range(0, width, LANES):
        lost = load(tile, spare, c)
        store(tile, here + _TAIL, c, load(tile, here + _TAIL, c) + lost * lost)


@kernel(allocates=False)
def carry_up(costs: Floats, masks: Floats) -> None:
    """Turns "exactly k atoms" into "at most k". An atom that gains only rounding error is not taken."""
    for k in range(1, len(costs)):
        for c in range(0, costs.shape[1], LANES):
            fewer, more = load(costs, k - 1, c), load(costs, k, c)
            # sqrt(fewer) - sqrt(more) > ROUNDING, without the roots.
            excess = fewer - more - ROUNDING**2
            excess = if_greater(excess, 0.0, excess * excess, 0.0)
            noise = 4 * ROUNDING**2 * more
            store(costs, k, c, if_greater(excess, noise, more, fewer))
            store(masks, k, c, if_greater(excess, noise, load(masks, k, c), load(masks, k - 1, c)))
