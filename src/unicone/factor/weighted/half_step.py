"""One factor given the other: a few exchanges of block pivoting, with a Gram matrix for each lane.

The supports barely change from one step to the next, and an answer need not be proved, so this is many times
quicker than `nnls_grams`. The exact solver has the last word on H.
"""

from unicone._core.arrays import Floats
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, if_greater, largest, load, read, spread, store, write

_EXCHANGES = 8
# Holds an unknown where it is if the data has no say in it.
_ANCHOR, _TINY = 1e-12, 1e-200


@kernel(allocates=False)
def half_step(
    grams: Floats,
    correlations: Floats,
    shared: Floats,
    scales: Floats,
    fixed: int,
    unknowns: Floats,
    work: Floats,
) -> None:
    """Minimizes `h'Gh / 2 - c'h` over each column `h >= 0` of `unknowns`, but for its first `fixed` rows.

    `grams` are packed upper triangles. `shared` is `[G c]` for all columns, added times each one's scale.
    `work` has `2r (r + 2)` rows of lanes.
    """
    r, n = correlations.shape
    wide = r + 1
    system, used, solution = r * wide, 2 * r * wide, 2 * r * wide + r
    for c in range(0, n, LANES):
        scale, at = read(scales, c, n), 0
        for i in range(r):
            store(work, solution + i, 0, read(unknowns[i], c, n))
            for j in range(i, r):
                entry = read(grams[at], c, n) + shared[i, j] * scale
                store(work, i * wide + j, 0, entry)
                store(work, j * wide + i, 0, entry)
                at += 1
        for i in range(fixed, r):
            anchor, before = load(work, i * wide + i, 0) * _ANCHOR + _TINY, load(work, solution + i, 0)
            target = read(correlations[i], c, n) + shared[i, r] * scale + anchor * before
            for j in range(fixed):
                target -= load(work, i * wide + j, 0) * load(work, solution + j, 0)
            store(work, i * wide + i, 0, load(work, i * wide + i, 0) + anchor)
            store(work, i * wide + r, 0, target)
            store(work, used + i, 0, if_greater(before, 0.0, 1.0, 0.0))

        for _ in range(_EXCHANGES):
            for row in range(fixed * wide, system):
                store(work, system + row, 0, load(work, row, 0))
            for k in range(fixed, r):
                pivot = system + k * wide
                reciprocal = if_greater(load(work, pivot + k, 0), 0.0, 1.0 / load(work, pivot + k, 0), 0.0)
                reciprocal *= load(work, used + k, 0)
                store(work, pivot + k, 0, reciprocal)
                for i in range(k + 1, r):
                    row, factor = system + i * wide, load(work, pivot + i, 0) * reciprocal
                    for j in range(i, wide):
                        store(work, row + j, 0, load(work, row + j, 0) - factor * load(work, pivot + j, 0))
            for i in range(r - 1, fixed - 1, -1):
                value = load(work, system + i * wide + r, 0)
                for j in range(i + 1, r):
                    value -= load(work, system + i * wide + j, 0) * load(work, solution + j, 0)
                store(work, solution + i, 0, value * load(work, system + i * wide + i, 0))
            changes = spread(0.0)
            for i in range(fixed, r):
                slope, before = load(work, i * wide + r, 0), load(work, used + i, 0)
                for j in range(fixed, r):
                    slope -= load(work, i * wide + j, 0) * load(work, solution + j, 0)
                after = if_greater(if_greater(before, 0.0, load(work, solution + i, 0), slope), 0.0, 1.0, 0.0)
                store(work, used + i, 0, after)
                changes += (after - before) * (after - before)
            if largest(changes) == 0.0:
                break
        for i in range(fixed, r):
            write(
                unknowns[i],
                c,
                n,
                if_greater(load(work, solution + i, 0), 0.0, load(work, solution + i, 0), 0.0),
            )
