"""The last one or two atoms of a support, priced in closed form, and the record of the best solutions.

Costs are those of the lifted problem. `best[k]` is the cost to beat with at most k atoms, or 0 if that level
is not wanted. `bars[s]` is the cost below which a support of s atoms would improve some level.
"""

import math

from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, if_greater, largest, load, spread, store
from unicone.leastsq import (
    DISTANCE,
    FIRST,
    GRADIENT,
    GRAM_FLOOR,
    LEFT,
    NOISE,
    OPEN,
    RECIPROCAL,
    RIGHT,
    SHRINK,
    SIZE,
    SOLUTION,
    TARGET,
    TRIAL,
    back_substitute,
    drop_noise,
    settle,
)
from unicone.sparse.fronts.batch import ROUNDING

# The Gram matrix is trusted with a cost whose rounding error is at most this fraction of it.
_TOLERANCE = 1e-6
# The filters let through whatever comes this close on the Gram matrix.
_SLACK = 100 * NOISE


@kernel(inner=True, allocates=False)
def next_first_atom(work: Floats, support: Ints, gram: Floats, lifted: bool, bar: float) -> int:
    """The first open atom that, with the support and a later atom, may cost less than `bar`; or -1.

    The atoms before it are closed. Signs are checked for the pair only.
    """
    width = work.shape[1]
    for atom in range(len(gram)):
        if work[OPEN, atom] == 0.0:
            continue
        if work[DISTANCE, atom] <= GRAM_FLOOR:
            return atom
        work[OPEN, atom] = 0.0
        inverse = 1.0 / work[DISTANCE, atom]
        alone = work[GRADIENT, atom] * inverse
        needed = work[DISTANCE, TARGET] - alone * work[GRADIENT, atom] - bar - _SLACK * (1.0 + alone * alone)
        shrink, left, right = work[SHRINK, atom], work[LEFT, atom], work[RIGHT, atom]
        partners = spread(0.0)
        for c in range(atom - atom % LANES, width, LANES):
            overlap = load(gram, atom, c)
            if lifted:
                overlap *= shrink * load(work, SHRINK, c)
                overlap = overlap + left * load(work, RIGHT, c) + right * load(work, LEFT, c)
            for i in range(FIRST, FIRST + support[SIZE]):
                overlap -= work[i, atom] * load(work, i, c)
            share, is_open = overlap * inverse, load(work, OPEN, c)
            gradient, distance = (
                load(work, GRADIENT, c) - overlap * alone,
                load(work, DISTANCE, c) - overlap * share,
            )
            promising = if_greater(gradient * gradient, needed * (distance - _SLACK), is_open, 0.0)
            promising = if_greater(alone * distance, share * gradient, promising, 0.0)
            partners += if_greater(
                gradient, -_SLACK, if_greater(distance, GRAM_FLOOR, promising, is_open), 0.0
            )
        if largest(partners) > 0.0:
            return atom
    return -1


@kernel(inner=True, allocates=False)
def may_improve(work: Floats, support: Ints, gram: Floats, atom: int, bar: float) -> bool:
    """Whether adding a flagged atom keeps the weights positive and may cost less than `bar`.

    Call `is_apart` first.
    """
    weight = work[GRADIENT, atom] / work[DISTANCE, atom]
    slack = _SLACK * (1.0 + weight * weight if len(gram) else work[DISTANCE, TARGET])
    improves = work[DISTANCE, TARGET] - weight * work[GRADIENT, atom] < bar + slack
    for k in range(support[SIZE]):
        improves &= work[SOLUTION, k] > weight * work[TRIAL, k]
    return improves


@kernel(inner=True, allocates=False)
def flag_last_atoms(work: Floats, support: Ints, gram: Floats, bar: float, flags: Floats) -> bool:
    """Marks in `flags[0]` the open atoms that, with the support, may cost less than `bar`.

    Returns whether there is any, and if so leaves the support's own signed fit in `SOLUTION`.
    """
    size, width = support[SIZE], work.shape[1]
    slack, floor = (_SLACK, GRAM_FLOOR) if len(gram) else (0.0, -1.0)
    needed = work[DISTANCE, TARGET] * (1.0 - _SLACK) - bar - slack
    # The sign of the newest atom's weight is cheap, and rules out most supports that fit by cancelling.
    newest, reciprocal = FIRST + max(size - 1, 0), work[RECIPROCAL, size - 1]
    count = spread(0.0)
    for c in range(0, width, LANES):
        gradient, distance, is_open = load(work, GRADIENT, c), load(work, DISTANCE, c), load(work, OPEN, c)
        promising = if_greater(gradient * gradient, needed * (distance - slack), is_open, 0.0)
        if size:
            weight = (work[newest, TARGET] * distance - load(work, newest, c) * gradient) * reciprocal
            promising = if_greater(weight, 0.0, promising, 0.0)
        promising = if_greater(gradient, -slack, if_greater(distance, floor, promising, is_open), 0.0)
        store(flags, 0, c, promising)
        count += promising
    if largest(count) == 0.0:
        return False
    back_substitute(work, support, width - 1)
    for k in range(size):
        work[SOLUTION, k] = work[TRIAL, k]
    return True


@kernel(inner=True, allocates=False)
def is_apart(work: Floats, support: Ints, gram: Floats, atom: int) -> bool:
    """Whether an atom is clearly outside the span of the support. Leaves its coefficients in `TRIAL`."""
    noise = NOISE * (1.0 + back_substitute(work, support, atom))
    return work[DISTANCE, atom] > (GRAM_FLOOR if len(gram) else noise * noise)


@kernel(inner=True, allocates=False)
def keep_if_better(
    work: Floats, support: Ints, gram: Floats, best: Floats, found: Ints, bars: Floats
) -> bool:
    """Keeps the nonnegative fit on this support if it improves a level. Returns whether it is precise."""
    settle(work, support)
    drop_noise(work, support, gram, len(work))
    size, cost = support[SIZE], max(work[DISTANCE, TARGET], 0.0)
    if cost < bars[size]:
        for k in range(size):
            found[size, k] = support[k]
        for k in range(size, len(best)):
            best[k] = min(best[k], cost)
        set_bars(best, bars)
    return trusted_cost(work, support, gram) >= 0.0


@kernel(inner=True, allocates=False)
def set_bars(best: Floats, bars: Floats) -> None:
    for size in range(len(best) - 1, -1, -1):
        length = max(math.sqrt(best[size]) - ROUNDING, 0.0)
        bars[size] = max(bars[size + 1], length * length)


@kernel(inner=True, allocates=False)
def trusted_cost(work: Floats, support: Ints, gram: Floats) -> float:
    """The cost of `SOLUTION`, or -1 if the rounding error of the Gram matrix is not small beside it."""
    mass = 1.0
    for k in range(support[SIZE]):
        mass += work[SOLUTION, k]
    cost = work[DISTANCE, TARGET]
    return -1.0 if len(gram) and NOISE * mass * mass > _TOLERANCE * cost else cost
