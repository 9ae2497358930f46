"""The search tree, as a kernel that can be stopped and resumed.

A node holds the solutions that use all of its `depth` forced atoms and none of its excluded ones. It keeps
two tableaux: `stack[2 * depth]` is NNLS without the excluded atoms, whose cost bounds the node, and `stack[2
* depth + 1]` is least squares on the forced atoms, which prices the solutions with one or two atoms more. The
node forces an atom of its NNLS solution in a child, then excludes that atom and updates the solution, until
the bound shows that no larger support is worth finding. The last tableau is a spare.
"""

import math

from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone.leastsq import (
    DISTANCE,
    FIRST,
    OPEN,
    RECIPROCAL,
    SIZE,
    SOLUTION,
    TARGET,
    TRIAL,
    add_atom,
    begin,
    copy_tableau,
    drop_atom,
    load_column,
    optimize,
)
from unicone.sparse.fronts.branch_and_bound.leaves import (
    flag_last_atoms,
    is_apart,
    keep_if_better,
    may_improve,
    next_first_atom,
    set_bars,
    trusted_cost,
)

#: The bound of a column that the Gram matrix cannot decide.
UNSURE = -1.0
#: Places in the cursor. The depth is -1 before a column's root is solved.
COLUMN, DEPTH = 0, 1

# Moves. After `_STAY` and `_RETURN`, the node that is then current excludes the atom of its last child.
_DESCEND, _STAY, _RETURN, _GIVE_UP = range(4)


@kernel(allocates=False)
def explore(
    stack: Floats,
    supports: Ints,
    bars: Floats,
    flags: Floats,
    gram: Floats,
    atoms: Floats,
    atom_norms: Floats,
    data: Floats,
    norms: Floats,
    repeated: Bools,
    sum_to_one: bool,
    best: Floats,
    found: Ints,
    bounds: Floats,
    nodes: Ints,
    node_limit: int,
    cursor: Ints,
    steps: int,
) -> None:
    """Advances `cursor` through the columns of `data` (see `load_column`) by at most `steps` nodes.

    For each column, lowers `best`, puts the better supports in `found` by size, and counts `nodes`. `bounds`
    is the least cost of any solution not yet seen: infinite once the tree is exhausted, or `UNSURE`.
    """
    column, depth = cursor[COLUMN], cursor[DEPTH]
    while column < len(norms) and steps > 0:
        steps -= 1
        nodes[column] += 1
        targets, winners = best[column], found[column]
        if depth < 0:
            depth += 1
            load_column(stack[0], gram, atoms, data, column, norms[column])
            begin(stack[0], supports[0], gram, atom_norms, norms[column], sum_to_one, 0.0)
            for j in range(len(repeated)):
                stack[0, OPEN, j] *= not repeated[j]
            copy_tableau(stack[0], supports[0], gram, stack[1], supports[1])
            set_bars(targets, bars)
            sure = _complete(stack, supports, bars, flags, gram, depth, targets, winners)
            move = _STAY if sure else _GIVE_UP
        else:
            move = _branch(stack, supports, bars, flags, gram, sum_to_one, depth, targets, winners)
        if move == _DESCEND:
            depth += 1
        elif move == _RETURN:
            depth -= 1
        if depth >= 0 and move != _DESCEND and move != _GIVE_UP:
            work, support = stack[2 * depth], supports[2 * depth]
            if support[SIZE]:
                _exclude(work, support, stack[2 * depth + 1], supports[2 * depth + 3, depth])
            sure = optimize(work, support, gram)
            if sure and support[SIZE] < len(targets) and work[DISTANCE, TARGET] < bars[support[SIZE]]:
                copy_tableau(work, support, gram, stack[-1], supports[-1])
                sure = keep_if_better(stack[-1], supports[-1], gram, targets, winners, bars)
            if not sure:
                move = _GIVE_UP
            elif depth == 0:
                bounds[column] = max(trusted_cost(work, support, gram), 0.0)
        if move == _GIVE_UP:
            bounds[column], depth = UNSURE, -1
        elif depth < 0:
            bounds[column] = math.inf
        if depth < 0 or nodes[column] >= node_limit:
            column, depth = column + 1, -1
    cursor[COLUMN], cursor[DEPTH] = column, depth


@kernel(inner=True, allocates=False)
def _branch(
    stack: Floats,
    supports: Ints,
    bars: Floats,
    flags: Floats,
    gram: Floats,
    lifted: bool,
    depth: int,
    best: Floats,
    found: Ints,
) -> int:
    """Forces the node's next atom in a child, and returns the next move."""
    work, support = stack[2 * depth], supports[2 * depth]
    forced, members = stack[2 * depth + 1], supports[2 * depth + 1]
    bound = max(trusted_cost(work, support, gram), 0.0)
    # When only two more atoms can help, trying every pair costs less than a few bounds.
    by_pairs = len(gram) > 0 and bound >= bars[depth + 3]
    while bound < bars[depth + 2]:
        if by_pairs:
            atom = next_first_atom(forced, members, gram, lifted, bars[depth + 2])
        else:
            atom = _branching_atom(work, support, forced)
        if atom < 0:
            break
        child, child_members = stack[2 * depth + 3], supports[2 * depth + 3]
        child_members[depth] = atom
        if not is_apart(forced, members, gram, atom):
            return _GIVE_UP if len(gram) else _STAY
        copy_tableau(forced, members, gram, child, child_members)
        add_atom(child, child_members, gram, atom)
        if not _complete(stack, supports, bars, flags, gram, depth + 1, best, found):
            return _GIVE_UP
        if not by_pairs:
            if bound >= bars[depth + 3]:
                return _STAY
            copy_tableau(work, support, gram, stack[2 * depth + 2], supports[2 * depth + 2])
            return _DESCEND
    return _RETURN


@kernel(inner=True, allocates=False)
def _complete(
    stack: Floats,
    supports: Ints,
    bars: Floats,
    flags: Floats,
    gram: Floats,
    depth: int,
    best: Floats,
    found: Ints,
) -> bool:
    """Tries the forced atoms with each open atom. Returns False if the Gram matrix cannot tell."""
    forced, members = stack[2 * depth + 1], supports[2 * depth + 1]
    if not flag_last_atoms(forced, members, gram, bars[depth + 1], flags):
        return True
    for atom in range(forced.shape[1]):
        if flags[0, atom] == 0.0:
            continue
        if not is_apart(forced, members, gram, atom):
            if len(gram):
                return False
        elif may_improve(forced, members, gram, atom, bars[depth + 1]):
            copy_tableau(forced, members, gram, stack[-1], supports[-1])
            add_atom(stack[-1], supports[-1], gram, atom)
            if not keep_if_better(stack[-1], supports[-1], gram, best, found, bars):
                return False
    return True


@kernel(inner=True, allocates=False)
def _branching_atom(work: Floats, support: Ints, forced: Floats) -> int:
    """The atom of the solution, not yet forced, whose loss would be felt most; or -1.

    With coefficient h and distance d from the other atoms, the loss is `h^2 d^2` if nothing takes its place.
    Something often does, and `h^2 d` gives smaller trees than that or `h^2`.
    """
    atom, heaviest, size = -1, 0.0, support[SIZE]
    for k in range(size):
        square = work[SOLUTION, k] * work[SOLUTION, k] * forced[OPEN, support[k]]
        # The diagonal bounds d.
        if square <= heaviest * abs(work[RECIPROCAL, k]):
            continue
        inverse_square = 0.0
        for i in range(k, size):
            entry = 1.0 if i == k else 0.0
            for before in range(k, i):
                entry -= work[FIRST + before, support[i]] * work[TRIAL, before]
            entry = work[TRIAL, i] = entry * work[RECIPROCAL, i]
            inverse_square += entry * entry
        score = square / math.sqrt(inverse_square)
        if score > heaviest:
            atom, heaviest = support[k], score
    return atom


@kernel(inner=True, allocates=False)
def _exclude(work: Floats, support: Ints, forced: Floats, atom: int) -> None:
    for k in range(support[SIZE]):
        if support[k] == atom:
            drop_atom(work, support, k)
            break
    work[OPEN, atom] = forced[OPEN, atom] = 0.0
