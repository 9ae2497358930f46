"""The first attempt at low rank: block principal pivoting, on a column in each lane.

All lanes do the same arithmetic: an elimination that passes over the atoms outside the lane's support. An
atom with a negative coefficient then leaves, and one with a positive gradient enters. A column is accepted
only when it meets the optimality conditions; the few that cycle are left to the active-set method.
"""

import math

from unicone._core.arrays import Bools, Floats
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import (
    LANES,
    Lanes,
    aligned_empty,
    if_greater,
    largest,
    load,
    read,
    spread,
    sqrt,
    store,
    total,
    write,
)
from unicone.leastsq.kernels.active_set import product_noise
from unicone.leastsq.kernels.each_column import CANCELLATION, CANCELLED, UNSOLVED

#: With more atoms than this, updating one factorization for each column is faster.
MOST_ATOMS = 20

# Below this eigenvalue of the Gram matrix, the active-set method decides which columns can trust it.
_LEAST_EIGENVALUE = 5e-7

# Where each group of r rows starts in the scratch array. `_WEIGHT` holds each atom's weight in the sum that
# sum-to-one fixes. An equation of `_SYSTEM` has r coefficients, then the atom's target and weight.
_IN_USE, _TARGET, _WEIGHT, _SOLUTION, _RECIPROCAL, _SYSTEM = (MOST_ATOMS * i for i in range(6))


def new_scratch(r: int) -> Floats:
    return aligned_empty(_SYSTEM + r * (r + 2), LANES)


@kernel(allocates=False)
def pivot_columns(
    scratch: Floats,
    gram: Floats,
    atom_norms: Floats,
    rows: int,
    data: Floats,
    norms: Floats,
    start: Bools,
    sum_to_one: bool,
    l1: float,
    H: Floats,
    residuals: Floats,
    offset: int,
) -> int:
    """Like `solve_columns` with a Gram matrix. Solves nothing if the atoms are ill-conditioned."""
    r, n = data.shape
    eigenvalue = _least_eigenvalue(scratch, gram)
    if eigenvalue < _LEAST_EIGENVALUE:
        return n
    shortest = math.inf
    for i in range(r):
        shortest = min(shortest, atom_norms[i])
    for i in range(r):
        store(scratch, _WEIGHT + i, 0, shortest / atom_norms[i])
    unfinished, noise, end = spread(0.0), product_noise(rows), offset + n
    for c in range(0, n, LANES):
        length = read(norms, c, n)
        unit = length + shortest if sum_to_one else length
        divisor = if_greater(unit, 0.0, unit, 1.0)
        for i in range(r):
            target = read(data[i], c, n) / divisor
            if l1 > 0.0:
                target -= l1 / atom_norms[i] / 2 / divisor
            # Below -1 an atom with a penalty cannot enter, whatever the value.
            store(scratch, _TARGET + i, 0, if_greater(target, -2.0, target, -2.0))
            store(scratch, _IN_USE + i, 0, read(start[i], c, n) if len(start) else spread(1.0))

        wanted_sum = shortest / divisor
        multiplier = mass = changes = spread(0.0)
        for step in range(2 * r + 6):
            multiplier, mass = _solve_in_use(scratch, gram, sum_to_one, wanted_sum)
            # Exchanging only the first offender is slow, but ends the cycles of exchanging them all.
            most = math.inf if step < 5 + r // 3 else 1.0
            changes = _exchange(scratch, gram, multiplier, noise * mass, noise / eigenvalue * mass, most)
            if largest(changes) == 0.0:
                break

        solved, fitted, weight = if_greater(changes, 0.0, 0.0, 1.0), spread(0.0), spread(0.0)
        for i in range(r):
            fitted += load(scratch, _SOLUTION + i, 0) * load(scratch, _TARGET + i, 0)
            weight += load(scratch, _SOLUTION + i, 0) * load(scratch, _WEIGHT + i, 0)
        length = length / divisor
        error, scale = length * length - fitted, unit
        if sum_to_one:
            error, scale = error + multiplier * weight, shortest / weight
            # Atoms and columns of very different lengths lose the sum to cancellation.
            excess = weight / wanted_sum - 1.0
            solved = if_greater(1e-24, excess * excess, solved, 0.0)
        elif l1 > 0.0:
            error -= l1 / shortest / divisor * weight
        for i in range(r):
            value = load(scratch, _SOLUTION + i, 0)
            write(H[i], offset + c, end, if_greater(value * solved, 0.0, value * scale / atom_norms[i], 0.0))
        imprecise = if_greater(unit, 0.0, CANCELLED, 0.0)
        residual = if_greater(error, CANCELLATION * mass * mass, unit * sqrt(error), imprecise)
        write(residuals, offset + c, end, if_greater(solved, 0.0, residual, UNSOLVED))
        unfinished += if_greater(0.0, read(residuals, offset + c, end), 1.0, 0.0)
    return int(total(unfinished))


@kernel(inner=True, allocates=False)
def _solve_in_use(scratch: Floats, gram: Floats, sum_to_one: bool, wanted_sum: Lanes) -> tuple[Lanes, Lanes]:
    """Least squares on the atoms in use. Returns the multiplier, and 1 plus the positive coefficients."""
    r = len(gram)
    for i in range(r):
        row = _SYSTEM + i * (r + 2)
        for j in range(i, r):
            store(scratch, row + j, 0, gram[i, j])
        store(scratch, row + r, 0, load(scratch, _TARGET + i, 0))
        store(scratch, row + r + 1, 0, load(scratch, _WEIGHT + i, 0))
    _eliminate(scratch, r, r + 2 if sum_to_one else r + 1)
    multiplier, mass = spread(0.0), spread(1.0)
    if sum_to_one:
        reached = curvature = spread(0.0)
        for i in range(r):
            row = _SYSTEM + i * (r + 2) + r
            scaled = load(scratch, row + 1, 0) * load(scratch, _RECIPROCAL + i, 0)
            reached += scaled * load(scratch, row, 0)
            curvature += scaled * load(scratch, row + 1, 0)
        multiplier = if_greater(curvature, 0.0, (wanted_sum - reached) / curvature, 1.0)
    for i in range(r - 1, -1, -1):
        row = _SYSTEM + i * (r + 2)
        value = load(scratch, row + r, 0) + multiplier * load(scratch, row + r + 1, 0)
        for j in range(r - 1, i, -1):
            value -= load(scratch, row + j, 0) * load(scratch, _SOLUTION + j, 0)
        value *= load(scratch, _RECIPROCAL + i, 0)
        store(scratch, _SOLUTION + i, 0, value)
        mass += if_greater(value, 0.0, value, 0.0)
    return multiplier, mass


@kernel(inner=True, allocates=False)
def _exchange(
    scratch: Floats, gram: Floats, multiplier: Lanes, noise: Lanes, zero: Lanes, most: float
) -> Lanes:
    """Counts the atoms that break the optimality conditions, and moves the first `most` in or out.

    A gradient up to `noise` and a coefficient up to `zero` count as zero.
    """
    changes = spread(0.0)
    for i in range(len(gram)):
        gradient = load(scratch, _TARGET + i, 0) + multiplier * load(scratch, _WEIGHT + i, 0)
        for j in range(len(gram)):
            gradient -= gram[i, j] * load(scratch, _SOLUTION + j, 0)
        stays = if_greater(load(scratch, _SOLUTION + i, 0), zero, 1.0, 0.0)
        enters = if_greater(gradient, noise, 1.0, 0.0)
        before = load(scratch, _IN_USE + i, 0)
        after = if_greater(before, 0.0, stays, enters)
        store(scratch, _IN_USE + i, 0, if_greater(most, changes, after, before))
        changes += (after - before) * (after - before)
    return changes


@kernel(inner=True, allocates=False)
def _eliminate(scratch: Floats, r: int, width: int) -> None:
    """Gaussian elimination of the upper triangle, on the atoms in use."""
    for k in range(r):
        pivot_row = _SYSTEM + k * (r + 2)
        in_use = load(scratch, _IN_USE + k, 0)
        reciprocal = if_greater(in_use, 0.0, 1.0 / load(scratch, pivot_row + k, 0), 0.0)
        store(scratch, _RECIPROCAL + k, 0, reciprocal)
        if largest(in_use) > 0.0:
            for i in range(k + 1, r):
                row, factor = _SYSTEM + i * (r + 2), load(scratch, pivot_row + i, 0) * reciprocal
                for j in range(i, width):
                    store(
                        scratch,
                        row + j,
                        0,
                        load(scratch, row + j, 0) - factor * load(scratch, pivot_row + j, 0),
                    )


@kernel(inner=True, allocates=False)
def _least_eigenvalue(scratch: Floats, gram: Floats) -> float:
    """The largest power of ten below the eigenvalues, or 0: each lane tests a shift for positive pivots."""
    r = len(gram)
    scratch[_TARGET, 0] = 0.1
    for lane in range(1, LANES):
        scratch[_TARGET, lane] = scratch[_TARGET, lane - 1] / 10
    shifts = load(scratch, _TARGET, 0)
    for i in range(r):
        store(scratch, _IN_USE + i, 0, 1.0)
        store(scratch, _SYSTEM + i * (r + 2) + i, 0, gram[i, i] - shifts)
        for j in range(i + 1, r):
            store(scratch, _SYSTEM + i * (r + 2) + j, 0, gram[i, j])
    _eliminate(scratch, r, r)
    for i in range(r):
        shifts = if_greater(load(scratch, _SYSTEM + i * (r + 2) + i, 0), 0.0, shifts, 0.0)
    return largest(shifts)
