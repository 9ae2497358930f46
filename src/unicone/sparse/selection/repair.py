"""Spending the last few nonzeros, where the next edge of a hull is too long to fit.

Every column starts at a level that minimises `cost + price * level`, and the regret of a move is how much it
raises that sum. Moves that add `s` of the `spare` nonzeros leave the error `regrets + price * (spare - s)`
above the bound from the hulls. With fronts of depth K, some best set of moves has fewer than 2K members, so
only the 2K - 1 least regrets of each move size matter. docs/methods/sparse.md has the proof.
"""

import itertools

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone.sparse.selection.hulls import Hulls


def repair_exactly(hulls: Hulls, levels: Ints, price: float, spare: int) -> float:
    """Moves `levels` to the optimum, by dynamic programming. Returns the gap, which is zero."""
    depth = hulls.depth
    regrets, columns = _best_moves(hulls, levels, price, spare, 2 * depth - 1)
    single = regrets[depth : depth + spare + 1, 0] + price * np.arange(spare, -1, -1)
    several = np.cumsum(regrets[depth + 1, :spare]) + price * np.arange(spare - 1, -1, -1)
    rows, ranks = np.nonzero((regrets <= min(single.min(), several.min())) & (columns >= 0))
    moves = sorted(
        zip(columns[rows, ranks].tolist(), (rows - depth).tolist(), regrets[rows, ranks], strict=True)
    )
    reach = max([spare, *(abs(size) for _, size, _ in moves)]) ** 2

    # least[reach + s] is the least regret of moves that add s nonzeros.
    least = np.full(2 * reach + 1, np.inf)
    least[reach] = 0.0
    stages = []
    for column, options in itertools.groupby(moves, key=lambda move: move[0]):
        threads.checkpoint()
        before, chosen = least.copy(), np.zeros(len(least), np.min_scalar_type(-depth - 1))
        for _, size, regret in options:
            reached = slice(max(size, 0), len(least) + min(size, 0))
            offered = before[reached.start - size : reached.stop - size] + regret
            chosen[reached][offered < least[reached]] = size
            np.minimum(least[reached], offered, out=least[reached])
        stages.append((column, chosen))

    state = reach + int(np.argmin(least[reach : reach + spare + 1] - price * np.arange(spare + 1)))
    for column, chosen in reversed(stages):
        levels[column] = int(levels[column]) + int(chosen[state])
        state -= int(chosen[state])
    return 0.0


def repair_greedily(hulls: Hulls, levels: Ints, price: float, spare: int) -> float:
    """Takes the move with the best gain per nonzero among those that fit, until none does.

    Returns the distance to the bound from the hulls, which is at most `price * spare`.
    """
    gap = 0.0
    while spare:
        regrets, columns = _best_moves(hulls, levels, price, spare, 1)
        sizes = np.arange(1, spare + 1)
        losses = regrets[hulls.depth + sizes, 0] / sizes
        losses[columns[hulls.depth + sizes, 0] < 0] = np.inf
        size = int(sizes[losses.argmin()])
        if losses.min() >= price:
            break
        levels[columns[hulls.depth + size, 0]] += size
        gap, spare = gap + regrets[hulls.depth + size, 0], spare - size
    return max(0.0, gap + price * spare)


def _best_moves(hulls: Hulls, levels: Ints, price: float, spare: int, count: int) -> tuple[Floats, Ints]:
    """Row `depth + size` lists the `count` least regrets of that move size, and their columns (or -1)."""
    regrets = np.full((2 * hulls.depth + 1, count), price * spare)
    columns = np.full(regrets.shape, -1, np.int64)
    for chunk in hulls.chunks:
        threads.checkpoint()
        _rank_moves(hulls.costs, levels[chunk].astype(np.int64), chunk.start, price, regrets, columns)
    return regrets, columns


@kernel(allocates=False)
def _rank_moves(
    costs: Floats, levels: Ints, offset: int, price: float, regrets: Floats, columns: Ints
) -> None:
    depth, last = len(costs) - 1, regrets.shape[1] - 1
    for j in range(len(levels)):
        for level in range(depth + 1):
            size = level - levels[j]
            regret = costs[level, offset + j] - costs[levels[j], offset + j] + price * size
            row, rank = depth + size, last
            if regret < regrets[row, last] and size != 0:
                while rank > 0 and regret < regrets[row, rank - 1]:
                    regrets[row, rank], columns[row, rank] = regrets[row, rank - 1], columns[row, rank - 1]
                    rank -= 1
                regrets[row, rank], columns[row, rank] = regret, offset + j
