"""Fronts from one path of supports for each column: greedy, or along the l1 penalty.

All three work on the NNLS core's tableau, in its Gram form. A path that ends at the NNLS solution proves the
levels from there on, and every path starts with the best single atom.
"""

import math

import numpy as np

from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import (
    LANES,
    aligned_zeros,
    count_from,
    if_greater,
    largest,
    load,
    spread,
    store,
)
from unicone.leastsq import (
    DISTANCE,
    FIRST,
    GRADIENT,
    GRAM_FLOOR,
    NOISE,
    OPEN,
    RECIPROCAL,
    SIZE,
    SOLUTION,
    TARGET,
    TRIAL,
    add_atom,
    back_substitute,
    begin,
    best_atom,
    copy_tableau,
    drop_atom,
    new_tableau,
    optimize,
    recover,
    settle,
)
from unicone.sparse.fronts.batch import Batch
from unicone.sparse.fronts.table import FrontTable

HEURISTICS = ("homotopy", "nnomp", "nnols")

# Rows of `notes`: by atom, its squared length, and its penalty less that of its projection on the support;
# by level, the least squared residual met; by position in the support, the rate at which the weight moves.
_LENGTH, _EXCESS, _BEST, _RATE = range(4)
# A cost below this fraction of the terms that were subtracted has fewer than ten good digits.
_CANCELLED = 3e-6


def path_fronts(method: str, batch: Batch, depth: int) -> FrontTable:
    """The best solution of each size along each column's path."""
    table = FrontTable.empty(batch, depth)
    if depth:
        ends = _follow(method, batch, table)
        # Only the costs that Gram arithmetic left in doubt are fitted again.
        _refit(batch, table, table.atoms, np.isinf(table.costs), ends)
    return table


def offer_greedy_paths(batch: Batch, table: FrontTable) -> None:
    """Improves a table that is being searched, whose costs must all be accurate."""
    if table.depth:
        paths = FrontTable.empty(batch, table.depth)
        _refit(batch, table, paths.atoms, True, _follow("nnols", batch, paths))


def _follow(method: str, batch: Batch, table: FrontTable) -> Floats:
    """Fills an empty table. Returns the cost of each path that reaches the NNLS solution, and otherwise 0."""
    gram, ends = batch.dictionary.padded_gram, np.zeros(len(batch.scales))
    work, support = new_tableau(table.depth, len(gram))
    problem = gram, batch.dictionary.norms, batch.correlations(), batch.norms, batch.scales, batch.sum_to_one
    results = aligned_zeros(4, work.shape[1]), table.atoms, table.weights, table.costs, ends
    if method == "homotopy":
        _homotopy(work, support, *problem, *results, *new_tableau(table.depth, len(gram)))
    else:
        _greedy(work, support, *problem, *results, method == "nnols")
    # Lifting turns the cost e into e / (1 + e).
    return ends / (1 - ends) if batch.sum_to_one else ends


def _refit(batch: Batch, table: FrontTable, supports: Ints, which: Bools | bool, ends: Floats) -> None:
    columns, levels = np.nonzero((supports[:, :, 0] >= 0) & which)
    if columns.size:
        table.offer(batch, columns, supports[columns, levels])
    table.bound(1, table.costs[:, :2].min(axis=1))
    table.bound(table.depth, ends)
    table.settle()


@kernel(inner=True, allocates=False)
def _load(
    work: Floats,
    support: Ints,
    gram: Floats,
    atom_norms: Floats,
    correlations: Floats,
    column: int,
    norm: float,
    scale: float,
    sum_to_one: bool,
) -> None:
    """Starts the tableau of one column of a batch, with an empty support."""
    stretch = scale / norm if norm > 0.0 else 0.0
    for j in range(len(atom_norms)):
        work[GRADIENT, j] = correlations[column, j] * stretch
    begin(work, support, gram, atom_norms, norm, sum_to_one, 0.0)


@kernel(inner=True, allocates=False)
def _note(
    work: Floats,
    support: Ints,
    atom_norms: Floats,
    scale: float,
    sum_to_one: bool,
    notes: Floats,
    supports: Ints,
    weights: Floats,
    costs: Floats,
) -> None:
    """Keeps `SOLUTION` if it is the column's best of its size. A cost lost to cancellation is infinite."""
    size, mass = support[SIZE], 1.0
    if size and work[DISTANCE, TARGET] < notes[_BEST, size]:
        notes[_BEST, size] = work[DISTANCE, TARGET]
        cost = recover(work, support, atom_norms, scale, sum_to_one, 0.0)
        for k in range(size):
            supports[size, k], weights[size, k] = support[k], work[TRIAL, k]
            mass += work[SOLUTION, k]
        costs[size] = cost if cost > _CANCELLED * mass * mass else math.inf


@kernel(inner=True, allocates=False)
def _steepest(work: Floats, notes: Floats, row: int, power: int, noise: float) -> int:
    """The open atom with the largest `gradient ** power / notes[row]`, of those where both are positive."""
    scores, atoms = spread(0.0), spread(-1.0)
    for c in range(0, work.shape[1], LANES):
        gradient, divisor = load(work, GRADIENT, c), load(notes, row, c)
        score = (gradient * gradient if power == 2 else gradient) / divisor
        score = if_greater(gradient * load(work, OPEN, c), noise, score, 0.0)
        score = if_greater(load(work, DISTANCE, c), GRAM_FLOOR, score, 0.0)
        atoms = if_greater(score, scores, count_from(c), atoms)
        scores = if_greater(score, scores, score, scores)
    return int(-largest(if_greater(largest(scores), scores, -math.inf, 0.0 - atoms)))


@kernel(allocates=False)
def _greedy(
    work: Floats,
    support: Ints,
    gram: Floats,
    atom_norms: Floats,
    correlations: Floats,
    norms: Floats,
    scales: Floats,
    sum_to_one: bool,
    notes: Floats,
    supports: Ints,
    weights: Floats,
    costs: Floats,
    ends: Floats,
    orthogonal: bool,
) -> None:
    """Adds the atom that correlates best with the residual, or that lowers it most, and refits."""
    depth = supports.shape[2]
    for column in range(len(norms)):
        scale, atoms, entries, errors = scales[column], supports[column], weights[column], costs[column]
        _load(work, support, gram, atom_norms, correlations, column, norms[column], scale, sum_to_one)
        for c in range(0, work.shape[1], LANES):
            store(notes, _LENGTH, c, load(work, DISTANCE, c))
            store(notes, _BEST, c, math.inf)
        noise = NOISE
        for _ in range(10 * depth + 10):
            atom = _steepest(
                work, work if orthogonal else notes, DISTANCE if orthogonal else _LENGTH, 2, noise
            )
            if atom < 0:
                break
            add_atom(work, support, gram, atom)
            noise = NOISE * (1.0 + settle(work, support))
            _note(work, support, atom_norms, scale, sum_to_one, notes, atoms, entries, errors)
            if support[SIZE] == depth:
                break
        if best_atom(work, gram, noise) < 0:
            ends[column] = work[DISTANCE, TARGET]


@kernel(allocates=False)
def _homotopy(
    work: Floats,
    support: Ints,
    gram: Floats,
    atom_norms: Floats,
    correlations: Floats,
    norms: Floats,
    scales: Floats,
    sum_to_one: bool,
    notes: Floats,
    supports: Ints,
    weights: Floats,
    costs: Floats,
    ends: Floats,
    spare: Floats,
    spare_support: Ints,
) -> None:
    """Lowers the l1 penalty from one change of support to the next, and solves NNLS on each support."""
    depth, width = supports.shape[2], work.shape[1]
    for column in range(len(norms)):
        scale, atoms, entries, errors = scales[column], supports[column], weights[column], costs[column]
        _load(work, support, gram, atom_norms, correlations, column, norms[column], scale, sum_to_one)
        for j in range(width):
            notes[_LENGTH, j], notes[_BEST, j] = math.sqrt(max(work[DISTANCE, j], 0.0)), math.inf
        for _ in range(20 * depth + 20):
            _find_direction(work, support, notes)
            noise = NOISE * (1.0 + back_substitute(work, support, width - 1))
            # At the penalty t the weights are TRIAL - t * _RATE. An atom enters at a gradient of t * _EXCESS.
            atom = _steepest(work, notes, _EXCESS, 1, noise)
            penalty = work[GRADIENT, atom] / notes[_EXCESS, atom] if atom >= 0 else 0.0
            leaving, positive = -1, True
            for k in range(support[SIZE]):
                work[SOLUTION, k] = work[TRIAL, k]
                if work[TRIAL, k] <= 0.0:
                    positive = False
                    if work[TRIAL, k] / notes[_RATE, k] >= penalty:
                        penalty, leaving = work[TRIAL, k] / notes[_RATE, k], k
            if positive:
                _note(work, support, atom_norms, scale, sum_to_one, notes, atoms, entries, errors)
            else:
                _restrict(work, support, gram, spare, spare_support)
                optimize(spare, spare_support, gram)
                _note(spare, spare_support, atom_norms, scale, sum_to_one, notes, atoms, entries, errors)
            if leaving >= 0:
                drop_atom(work, support, leaving)
            elif atom >= 0 and support[SIZE] < depth:
                add_atom(work, support, gram, atom)
            else:
                if positive and best_atom(work, gram, noise) < 0:
                    ends[column] = work[DISTANCE, TARGET]
                break


@kernel(inner=True, allocates=False)
def _find_direction(work: Floats, support: Ints, notes: Floats) -> None:
    """Fills `_EXCESS` and `_RATE`. Each atom's penalty is its length, so the path ignores their scales."""
    size = support[SIZE]
    for k in range(size):
        value = notes[_LENGTH, support[k]]
        for i in range(k):
            value -= work[FIRST + i, support[k]] * notes[_RATE, i]
        notes[_RATE, k] = value * work[RECIPROCAL, k]
    for c in range(0, work.shape[1], LANES):
        excess = load(notes, _LENGTH, c)
        for k in range(size):
            excess -= notes[_RATE, k] * load(work, FIRST + k, c)
        store(notes, _EXCESS, c, excess)
    for k in range(size - 1, -1, -1):
        for i in range(k + 1, size):
            notes[_RATE, k] -= work[FIRST + k, support[i]] * notes[_RATE, i]
        notes[_RATE, k] *= work[RECIPROCAL, k]


@kernel(inner=True, allocates=False)
def _restrict(work: Floats, support: Ints, gram: Floats, spare: Floats, spare_support: Ints) -> None:
    """Copies the tableau, closed to the atoms outside the support, with a feasible solution to start from."""
    copy_tableau(work, support, gram, spare, spare_support)
    for c in range(0, work.shape[1], LANES):
        store(spare, OPEN, c, 0.0)
        store(spare, SOLUTION, c, 1.0)
