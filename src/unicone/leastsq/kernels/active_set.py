"""The active-set method of Lawson and Hanson for `min |target - atoms h|` over `h >= 0`, on a tableau.

Atoms and target have lengths near 1, so every tolerance is a multiple of the rounding unit.
"""

import math

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, count_from, if_greater, largest, load, spread
from unicone.leastsq.kernels.tableau import (
    DISTANCE,
    FIRST,
    GRADIENT,
    OPEN,
    RECIPROCAL,
    SIZE,
    SOLUTION,
    TRIAL,
    add_atom,
    back_substitute,
    drop_atom,
)

#: The rounding error of an entry of the tableau, for each unit of the coefficients that combine in it.
NOISE = 8 * float(np.finfo(np.float64).eps)
#: Below this squared distance from the support's span, the Gram matrix is not trusted with an atom.
GRAM_FLOOR = 1e-8
#: Below this one, the Householder form checks that the distance is more than rounding error.
SUSPECT = 1e-18
# Ties go to the earlier atom by this margin, so that rounding does not choose among equal solutions.
_TIE = 1e-10
# Squared distances below this are ranked as if they were this.
_CLOSE = 1e-6


@kernel(inner=True, allocates=False)
def product_noise(rows: int) -> float:
    """`NOISE`, or the rounding error of an inner product of this length if that is larger."""
    return NOISE * max(1.0, math.sqrt(rows) / 12)


@kernel(inner=True, allocates=False)
def settle(work: Floats, support: Ints) -> float:
    """Moves `SOLUTION` to the least-squares fit, dropping each atom that reaches zero. Returns its sum."""
    while True:
        mass = back_substitute(work, support, work.shape[1] - 1)
        step, blocking = 2.0, support[SIZE]
        for k in range(support[SIZE]):
            if work[TRIAL, k] <= 0.0:
                now = work[SOLUTION, k]
                reach = now / (now - work[TRIAL, k]) if now > 0.0 else 0.0
                if reach < step:
                    step, blocking = reach, k
        feasible = blocking == support[SIZE]
        for k in range(support[SIZE]):
            trial, now = work[TRIAL, k], work[SOLUTION, k]
            work[SOLUTION, k] = trial if feasible else now + step * (trial - now)
        if feasible:
            return mass
        drop_atom(work, support, blocking)


@kernel(inner=True, allocates=False)
def best_atom(work: Floats, gram: Floats, noise: float) -> int:
    """The open atom that would lower the residual most, or -1 if none would by more than rounding.

    The gain of an atom close to the support's span is discounted, since it comes with huge weights. With a
    Gram matrix, one closer than `GRAM_FLOOR` counts unless its gradient is below `-noise`.
    """
    gains, atoms = spread(-1.0), spread(0.0)
    for c in range(0, work.shape[1], LANES):
        gradient, distance = load(work, GRADIENT, c), load(work, DISTANCE, c)
        square = gradient * gradient
        if len(gram):
            bar = if_greater(distance, GRAM_FLOOR, noise, -noise)
        else:
            bar = if_greater(square, NOISE * NOISE / 16 * distance, 0.0, math.inf)
            bar = if_greater(distance, NOISE * NOISE, bar, math.inf)
        gain = square / if_greater(distance, _CLOSE, distance, _CLOSE) * (1.0 - _TIE * count_from(c))
        gain = if_greater(load(work, OPEN, c), 0.0, if_greater(gradient, bar, gain, -1.0), -1.0)
        atoms = if_greater(gain, gains, count_from(c), atoms)
        gains = if_greater(gain, gains, gain, gains)
    top = largest(gains)
    return int(largest(if_greater(top, gains, 0.0, atoms))) if top >= 0.0 else -1


@kernel(inner=True, allocates=False)
def optimize(work: Floats, support: Ints, gram: Floats) -> bool:
    """Solves the problem from any nonnegative `SOLUTION`. Returns False if the Gram matrix cannot tell."""
    # Each step lowers the residual, so only rounding could cycle, at a point that is optimal within rounding.
    for _ in range(100 + 10 * work.shape[1]):
        atom = best_atom(work, gram, NOISE * (1.0 + settle(work, support)))
        while atom >= 0 and work[DISTANCE, atom] <= (GRAM_FLOOR if len(gram) else SUSPECT):
            if len(gram):
                return False
            noise = NOISE * (1.0 + back_substitute(work, support, atom))
            if work[DISTANCE, atom] > noise * noise:
                break
            work[GRADIENT, atom] = 0.0
            atom = best_atom(work, gram, noise)
        if atom < 0:
            return True
        if FIRST + support[SIZE] == len(work):
            return False
        add_atom(work, support, gram, atom)
    settle(work, support)
    return not len(gram)


@kernel(inner=True, allocates=False)
def drop_noise(work: Floats, support: Ints, gram: Floats, rows: int) -> float:
    """Removes from an optimal support the atoms that fit only rounding error. Returns the solution's sum.

    `rows` is the length of the inner products behind the tableau.
    """
    mass = steepest = 0.0
    for k in range(support[SIZE]):
        mass += work[SOLUTION, k]
        steepest = max(steepest, abs(work[RECIPROCAL, k]))
    noise = product_noise(rows) * (1.0 + mass)
    small = 1e3 * noise * (steepest * steepest if len(gram) else steepest)
    k = support[SIZE]
    while k > 0:
        k -= 1
        atom, value = support[k], work[SOLUTION, k]
        if value > small:
            continue
        drop_atom(work, support, k)
        if len(gram):
            bar = noise * (1.0 + back_substitute(work, support, atom)) / 2
        else:
            bar = noise * math.sqrt(work[DISTANCE, atom]) / 2
        if work[GRADIENT, atom] > bar and work[DISTANCE, atom] > 0.0:
            add_atom(work, support, gram, atom)
            work[SOLUTION, support[SIZE] - 1] = value
        mass = settle(work, support)
        k = min(k, support[SIZE])
    return mass
