"""The likelihood of counts over `h >= 0`, by Newton's method, each of whose steps is an exact NNLS.

Half the deviance of a count x with the mean u has the slope `(1 + c x) / (1 + c u) - x / u`, where c is the
dispersion. Entries that are not listed are Poisson zeros, which add a term linear in h.
"""

import math

import numpy as np

from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, aligned_zeros, if_greater, load, spread, store, total
from unicone.leastsq import (
    ANSWER,
    LENGTHS,
    PRODUCTS,
    RIDGE,
    GramSpace,
    new_gram_space,
    padded_width,
    solve_own_gram,
)
from unicone.noise.model import LEAST_MEAN

# Rows by listed entry. `_UP` and `_DOWN` are the slope's two terms.
_CURVATURE, _MEAN, _SPARE, _COUNT, _KNOWN, _UP, _DOWN = range(7)
# Rows by allowed atom: its cost in the entries not listed, its abundance, the fall of the cost along it, and
# the abundance at the end of a step and on the way there.
_LINEAR, _NOW, _PULL, _GOAL, _TRIAL = range(5)
_MOST_STEPS = 200


def fit_counts(
    W: Floats,
    sums: Floats,
    entries: tuple[Ints, Ints, Floats],
    samples: Ints,
    allowed: Bools | None,
    start: Floats | None,
    dispersion: float,
    sum_to_one: bool,
    l1: float,
) -> tuple[Floats, Floats, Bools]:
    """H, a row for each task, its deviance with the penalty, and whether it converged.

    `entries` are the pointers, rows and values of a matrix stored by columns. `sums` are those of W.
    """
    tasks, r = len(samples), W.shape[1]
    width = padded_width(int(np.diff(entries[0]).max(initial=0)))
    results = (
        np.zeros((tasks, r)) if start is None else start.copy(),
        np.empty(tasks),
        np.zeros(tasks, np.bool_),
    )
    _fit(
        new_gram_space(r), W, sums, *entries, np.array(samples, np.intp),
        np.empty((0, r), np.bool_) if allowed is None else allowed, dispersion, sum_to_one, l1,
        aligned_zeros(r, width), aligned_zeros(7, width), np.empty((5, r)), np.empty((2, r), np.intp),
        *results,
    )  # fmt: skip
    return results


@kernel(allocates=False)
def _fit(
    space: GramSpace,
    W: Floats,
    sums: Floats,
    pointers: Ints,
    rows: Ints,
    values: Floats,
    samples: Ints,
    allowed: Bools,
    c: float,
    sum_to_one: bool,
    l1: float,
    panel: Floats,
    lines: Floats,
    state: Floats,
    indices: Ints,
    H: Floats,
    costs: Floats,
    converged: Bools,
) -> None:
    for task in range(len(samples)):
        first = pointers[samples[task]]
        n, size, counted, small, begun = pointers[samples[task] + 1] - first, 0, 0.0, 1.0, 0.0
        for j in range(W.shape[1]):
            if not len(allowed) or allowed[task, j]:
                indices[0, size], state[_LINEAR, size], state[_NOW, size] = j, sums[j], H[task, j]
                size, begun = size + 1, begun + H[task, j]
            H[task, j] = 0.0
        for i in range(n + -n % LANES):
            x = values[first + i] if i < n else math.nan
            lines[_KNOWN, i], lines[_COUNT, i] = 1.0 if x >= 0.0 else 0.0, x if x > 0.0 else 0.0
            counted, small = counted + lines[_COUNT, i], x if 0.0 < x < small else small
            for k in range(size):
                entry = W[np.uintp(rows[first + i]), np.uintp(indices[0, k])] if i < n else 0.0
                state[_LINEAR, k] -= entry
                panel[k, i] = entry * lines[_KNOWN, i]
        for k in range(size):
            whole = sums[indices[0, k]]
            state[_LINEAR, k] = (state[_LINEAR, k] if state[_LINEAR, k] > 1e-14 * whole else 0.0) + l1 / 2
            if sum_to_one:
                state[_NOW, k] = state[_NOW, k] / begun if begun > 0.0 else 1.0 / size
            elif not begun > 0.0:
                state[_NOW, k] = counted / size / whole if whole > 0.0 else 0.0
        atoms = panel[:size]
        # Far from the answer a multiplicative step finds the scales, which Newton's would only double.
        rescalings = 1 if begun > 0.0 else 4
        for _ in range(_MOST_STEPS):
            for _ in range(0 if sum_to_one else rescalings):
                _pulls(atoms, lines, state, n, c, small, True)
            _pulls(atoms, lines, state, n, c, small, False)
            moving = _quadratic_model(space, atoms, lines, state, indices[1], n, sum_to_one)
            if moving and not solve_own_gram(space, moving, n, 0.0, False, 0.0, RIDGE):
                break
            fall = _set_goal(space[3], state, indices[1, :moving], sum_to_one)
            if not fall < math.inf:
                break
            rescalings = 1 if fall > 10.0 * small else 0
            if not _advance(atoms, lines, state, n, c, fall > 0.01 * small, 1e-14 * counted):
                break
            if abs(fall) <= 1e-11 * small + 1e-16 * counted:
                converged[task] = True
                break
        costs[task] = 2.0 * _cost(atoms, lines, state[_NOW], state, n, c)
        for k in range(size):
            H[task, indices[0, k]] = state[_NOW, k]


@kernel(inner=True, allocates=False)
def _find_means(atoms: Floats, lines: Floats, h: Floats, n: int) -> None:
    for at in range(0, n, LANES):
        store(lines, _MEAN, at, LEAST_MEAN)
    for k in range(len(atoms)):
        for at in range(0, n if h[k] > 0.0 else 0, LANES):
            store(lines, _MEAN, at, load(lines, _MEAN, at) + h[k] * load(atoms, k, at))


@kernel(inner=True, allocates=False)
def _cost(atoms: Floats, lines: Floats, h: Floats, state: Floats, n: int, c: float) -> float:
    """Half the deviance, with half the penalty."""
    _find_means(atoms, lines, h, n)
    cost = 0.0
    for k in range(len(atoms)):
        cost += h[k] * state[_LINEAR, k]
    for i in range(n):
        x, mean = lines[_COUNT, i], lines[_MEAN, i]
        term = (x + 1.0 / c) * math.log1p(c * (mean - x) / (1.0 + c * x)) if c > 0.0 else mean - x
        cost += (term + x * math.log(x / mean) if x > 0.0 else term) * lines[_KNOWN, i]
    return cost


@kernel(inner=True, allocates=False)
def _pulls(
    atoms: Floats, lines: Floats, state: Floats, n: int, c: float, small: float, rescale: bool
) -> None:
    """Finds the curvatures and each atom's `_PULL`, or else takes a multiplicative step."""
    _find_means(atoms, lines, state[_NOW], n)
    for at in range(0, n, LANES):
        x, mean = load(lines, _COUNT, at), load(lines, _MEAN, at)
        shrink = 1.0 / (1.0 + c * mean)
        up, down = x / mean, (1.0 + c * x) * shrink
        # Where the cost is flat or concave, a little of the expected curvature stands in.
        curvature, least = up / mean - c * down * shrink, (0.01 if c > 0.0 else 0.0) * shrink / (mean + small)
        store(lines, _CURVATURE, at, if_greater(curvature, least, curvature, least))
        store(lines, _UP, at, up * shrink if rescale else up)
        store(lines, _DOWN, at, shrink if rescale else down)
    for k in range(len(atoms)):
        ups = downs = spread(0.0)
        for at in range(0, n, LANES):
            ups += load(atoms, k, at) * load(lines, _UP, at)
            downs += load(atoms, k, at) * load(lines, _DOWN, at)
        rise, fall = total(downs) + state[_LINEAR, k], total(ups)
        state[_PULL, k] = fall - rise
        if rescale:
            state[_NOW, k] = state[_NOW, k] * fall / rise if rise > 0.0 else 0.0


@kernel(inner=True, allocates=False)
def _quadratic_model(
    space: GramSpace, atoms: Floats, lines: Floats, state: Floats, members: Ints, n: int, sum_to_one: bool
) -> int:
    """Sets up NNLS on the `members` that are in use or are pulled in, and returns their number.

    A sum of one is kept by its multiplier and a stiff spring, and then restored by scaling.
    """
    gram, vectors = space[2], space[3]
    multiplier = spring = 0.0
    for k in range(len(atoms) if sum_to_one else 0):
        multiplier += state[_NOW, k] * state[_PULL, k]
    size = 0
    for k in range(len(atoms)):
        state[_PULL, k], state[_GOAL, k] = state[_PULL, k] - multiplier, 0.0
        if state[_NOW, k] > 0.0 or state[_PULL, k] > 0.0:
            members[size], size = k, size + 1
    _fill_gram(space, atoms, members[:size], lines, n)
    for i in range(size if sum_to_one else 0):
        k = members[i]
        spring += 100.0 * (state[_NOW, k] * (vectors[PRODUCTS, i, 0] + state[_LINEAR, k]) + 1e-30)
    for i in range(size):
        vectors[PRODUCTS, i, 0], vectors[LENGTHS, i, 0] = state[_PULL, members[i]], 1.0
        space[4][i, 0] = state[_NOW, members[i]] > 0.0
    for i in range(size):
        # An atom that meets no count is only a cost: this much curvature takes it to zero in one step.
        now = state[_NOW, members[i]]
        if now > 0.0:
            gram[i, i] = max(gram[i, i], -1e-3 * state[_PULL, members[i]] / now)
        gram[i, i] += spring
        vectors[PRODUCTS, i, 0] += gram[i, i] * now
        for j in range(i + 1, size):
            gram[i, j] += spring
            vectors[PRODUCTS, i, 0] += (1.0 - RIDGE) * gram[i, j] * state[_NOW, members[j]]
            vectors[PRODUCTS, j, 0] += (1.0 - RIDGE) * gram[i, j] * now
    return size


@kernel(inner=True, allocates=False)
def _set_goal(vectors: Floats, state: Floats, members: Ints, sum_to_one: bool) -> float:
    """Puts the model's minimum in `_GOAL`, and returns the fall that the slope promises on the way there."""
    size = len(members)
    mass, fall = 0.0 if sum_to_one else 1.0, 0.0
    for i in range(size if sum_to_one else 0):
        mass += vectors[ANSWER, i, 0]
    for i in range(size):
        k = members[i]
        state[_GOAL, k] = vectors[ANSWER, i, 0] / mass
        fall += state[_PULL, k] * (state[_GOAL, k] - state[_NOW, k])
    return fall


@kernel(inner=True, allocates=False)
def _advance(
    atoms: Floats, lines: Floats, state: Floats, n: int, c: float, far: bool, rounding: float
) -> bool:
    """Moves toward `_GOAL`, as far as the cost falls. Near the answer the whole step is safe."""
    before, step = _cost(atoms, lines, state[_NOW], state, n, c) if far else 0.0, 1.0
    while step > 1e-12:
        for k in range(len(atoms)):
            state[_TRIAL, k] = (1.0 - step) * state[_NOW, k] + step * state[_GOAL, k]
        if not far or _cost(atoms, lines, state[_TRIAL], state, n, c) <= before + rounding:
            for k in range(len(atoms)):
                state[_NOW, k] = state[_TRIAL, k]
            return True
        step *= 0.9 if step == 1.0 else 0.5
    return False


@kernel(inner=True, allocates=False)
def _fill_gram(space: GramSpace, atoms: Floats, members: Ints, lines: Floats, n: int) -> None:
    """Fills the Gram matrix of the members under the curvatures, and their `PRODUCTS` with the means."""
    gram, last = space[2], len(members) - 1
    for i in range(len(members)):
        product = spread(0.0)
        for at in range(0, n, LANES):
            weighted = load(atoms, members[i], at) * load(lines, _CURVATURE, at)
            store(lines, _SPARE, at, weighted)
            product += weighted * load(lines, _MEAN, at)
        space[3][PRODUCTS, i, 0] = total(product)
        for j in range(i, len(members), 2):
            k = min(j + 1, last)
            first, second, one, other = members[j], members[k], spread(0.0), spread(0.0)
            for at in range(0, n, LANES):
                one += load(lines, _SPARE, at) * load(atoms, first, at)
                other += load(lines, _SPARE, at) * load(atoms, second, at)
            gram[i, j], gram[i, k] = total(one), total(other)
