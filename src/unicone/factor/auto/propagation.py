"""The kernel of expectation propagation, for abundances that are nonnegative and sum to one."""

import math

from unicone._core.arrays import Floats
from unicone._core.compiled.jit import kernel

#: Columns go through in blocks of this many, which the innermost loops run over.
LANES = 64
#: Moments are tabulated for scores within `REACH` of zero, in these steps.
REACH, STEP = 16.0, 0.125
#: The precision with which the abundances sum to one.
SUM = 1e6
# A stand-in that only tilts could send the mean anywhere, so it bends by this many times its slope.
_BEND = 4.0


@kernel(reorder=True, allocates=False)
def propagate(
    gram: Floats, shapes: Floats, table: Floats, given: Floats, state: Floats, work: Floats, spare: Floats
) -> None:
    """One sweep over the r abundances of each column. Columns are the last axis, in blocks.

    `given[block]` has the r rows of `W'y`, the precision of the noise, and the column's weight.
    `state[block]` has, for each abundance, the precision and the shift of the Gaussian that stands in for its
    prior. It receives the posterior mean, the cavity's score and width, the mean if present, and the chance
    of that. `shapes` and `table` are the prior's. `work[1]` gains the weighted covariances, by lane.
    """
    r, A, total, right, left = len(gram), work[0], work[1], spare[0], spare[1]
    for block in range(len(given)):
        data, sites = given[block], state[block]
        for a in range(r):
            for b in range(a + 1):
                for j in range(LANES):
                    A[a, b, j] = gram[a, b] * data[r, j] + SUM
            for j in range(LANES):
                A[a, a, j] += sites[0, a, j]
                A[r, a, j] = data[a, j] * data[r, j] + SUM + sites[1, a, j]
        # The first r turns sweep the lower triangle into minus the covariance, with the mean in row r.
        # Each of the others matches the moments of one abundance. Both are changes of rank one.
        for turn in range(2 * r):
            k = turn % r
            for a in range(r + 1):
                for j in range(LANES):
                    right[a, j] = A[max(a, k), min(a, k), j]
                if turn < r:
                    for j in range(LANES):
                        A[max(a, k), min(a, k), j] = 0.0
            if turn < r:
                for j in range(LANES):
                    left[r + 1, j], right[k, j] = 1 / right[k, j], -1.0
                    left[r, j] = right[r, j] * left[r + 1, j]
            else:
                for j in range(LANES):
                    inverse, mean = -1 / right[k, j], right[r, j]
                    precision = max(inverse - sites[0, k, j], 1e-9 * inverse)
                    width, shift = 1 / math.sqrt(precision), mean * inverse - sites[1, k, j]
                    score = shift * width
                    first, second, present = score + (shapes[k] - 1) / score, 1.0, 1.0
                    if score < REACH:
                        place, shrink = (max(score, -REACH) + REACH) / STEP, REACH / max(-score, REACH)
                        i = int(place)
                        above, below = place - i, i + 1 - place
                        first = (below * table[k, i, 0] + above * table[k, i + 1, 0]) * shrink
                        second = (below * table[k, i, 1] + above * table[k, i + 1, 1]) * shrink * shrink
                        odds = below * table[k, i, 2] + above * table[k, i + 1, 2]
                        if odds > 1e-12:
                            present = 1 / (1 + odds * math.exp(-shapes[k] * math.log(width * shrink)))
                    sites[3, k, j], sites[4, k, j] = score, width
                    sites[5, k, j], sites[6, k, j] = first * width, present
                    first, second = present * first, present * (second + (1 - present) * first * first)
                    sharper = precision * max(1 / max(second, 1e-4), 1 + _BEND * abs(first - score) * width)
                    sites[0, k, j], sites[1, k, j] = sharper - precision, first * width * sharper - shift
                    left[r + 1, j] = (inverse / sharper - 1) * inverse
                    left[r, j] = (first * width - mean) * inverse
            for a in range(r):
                for j in range(LANES):
                    left[a, j] = right[a, j] * left[r + 1, j]
            for a in range(r + 1):
                for b in range(min(a + 1, r)):
                    for j in range(LANES):
                        A[a, b, j] -= left[a, j] * right[b, j]
        for a in range(r):
            for j in range(LANES):
                sites[2, a, j] = A[r, a, j]
            for b in range(a + 1):
                for j in range(LANES):
                    total[a, b, j] -= A[a, b, j] * data[r + 1, j]
