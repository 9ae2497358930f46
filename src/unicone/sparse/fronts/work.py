"""What each method costs, from measurements on one core. Nothing here reads a clock, so results repeat."""

import math
from functools import lru_cache

from unicone.sparse.fronts.batch import SparseProblem
from unicone.sparse.fronts.enumeration import MOST_ATOMS

# Under a time limit, each round gives a column this many times more nodes, and in the end no limit.
_GROWTH, _MOST_NODES = 4, 1e12
# The default limit: the work of one call, and the least that a column gets however many there are.
_CALL_SECONDS, _COLUMN_SECONDS = 20.0, 0.003
_BLOCK_SECONDS, _START_SECONDS = 0.1, 0.004


def node_seconds(atoms: int) -> float:
    return 1e-6 * (1 + atoms / 35 + atoms**2 / 8000)


@lru_cache
def enumeration_seconds(atoms: int, depth: int) -> float:
    """For one column. A support's cost grows with its size, and with the atoms that come after its last."""
    sizes = range(1, min(depth, atoms) + 1)
    return 6e-11 * sum(math.comb(atoms, k) * (k + 3 * (atoms - k) / (k + 1) + 2) for k in sizes)


def enumerates(atoms: int, depth: int) -> bool:
    """Whether enumeration is expected to beat branch and bound."""
    return atoms <= MOST_ATOMS and enumeration_seconds(atoms, depth) <= 1e-6 * (8 + 2 * depth + atoms / 6)


def enumeration_block(problem: SparseProblem, depth: int) -> float:
    """The columns in a block."""
    m, r = problem.entries, problem.loss.W.shape[1]
    return min(_BLOCK_SECONDS / (enumeration_seconds(r, depth) + 1e-9), 8192, 1_700_000 / m)


def path_block(problem: SparseProblem, depth: int) -> float:
    """For methods that follow a path of `depth` atoms."""
    m, r = problem.entries, problem.loss.W.shape[1]
    return min(_BLOCK_SECONDS / (1e-10 * (r + m) * (depth + 1) ** 2), 2048, 400_000 / (m + r))


def search_block(problem: SparseProblem, depth: int) -> float:
    """Enough blocks to share among threads, unless their trees would take less time than starting them."""
    tree_seconds = node_seconds(len(problem.dictionary.norms)) * 2 ** min(depth, 20)
    return min(path_block(problem, depth), max(problem.n / 8, _START_SECONDS / tree_seconds))


def default_node_limit(atoms: int, columns: int) -> int:
    """The nodes for each of `columns` that share the default work of one call evenly.

    Passing it as `node_limit` gives a column the same fronts whichever block of the data it comes in.
    """
    return max(16, int(max(_COLUMN_SECONDS, _CALL_SECONDS / max(columns, 1)) / node_seconds(atoms)))


def subset_nodes(atoms: int, columns: int, limit: float | None) -> float:
    """The same for the search over subsets, each of whose nodes counts as two for each atom."""
    return (default_node_limit(atoms, columns) if limit is None else limit) / (2 * atoms)


class Allowance:
    """The nodes that a column gets in one round of branch and bound.

    By default the columns still open share the work that is left. Under a time limit the allowance starts
    small and grows, so that no column takes the time of the others.
    """

    def __init__(self, atoms: int, columns: int, limit: float | None, *, timed: bool) -> None:
        self.limit, self.spent = limit, 0
        self.total = _CALL_SECONDS / node_seconds(atoms)
        self.nodes: float = default_node_limit(atoms, columns)
        if limit is not None:
            self.nodes = limit
            while timed and self.nodes > 16 * _GROWTH:
                self.nodes = 16 if limit == math.inf else self.nodes // _GROWTH

    def grow(self, open_columns: int) -> None:
        if self.limit is None:
            self.nodes = max(self.nodes, int(self.total - self.spent) // max(open_columns, 1))
        else:
            self.nodes = min(self.limit, (self.nodes + 1) * _GROWTH if self.nodes < _MOST_NODES else math.inf)
