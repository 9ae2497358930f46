"""A collapsed Gibbs sampler for one sample at a time: a Gaussian likelihood, and a mixture as each prior.

The state says which member of its mixture each abundance has, and their sum. Given that, all is Gaussian,
so the abundances are integrated out. `work` holds their precision matrix, swept on those that are present
(Goodnight, The American Statistician 33, 1979), and then the linear term: the mean of what is swept, and the
slope of the rest. Sums of abundances are further rows, which behave as swept ones.
"""

import math

from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, if_greater, largest, load, spread, sqrt, store, total

#: Rows of `found`, which has a column for each abundance and one for their sum.
PRESENCE, MEAN, VARIANCE, CHOSEN = range(4)
#: Rows of the work matrix beyond one for each abundance and sum.
SPARE_ROWS = 5
# In a walk of fewer sweeps than the last, an absent component with less than this chance is looked at once in
# so many sweeps, with that many chances. That is three times as fast, and only nearly exact.
_UNLIKELY, _REST, _LEISURE = 0.03, 5, 50
# The walk starts from stepwise regression: chi-squares that keep a component in, and that bring one in.
_KEEPS, _BRINGS = 5.0, 7.0
# An improbable component stays in the sparse choice if its loss would raise the chi-square by more than this.
_NEEDED = 4.0


@kernel(inner=True, allocates=False)
def _update(work: Floats, size: int, i: int, factor: float, step: float) -> None:
    """Adds `factor` of row i's outer product to the matrix, and `step` of the row to the linear term."""
    for c in range(0, size, LANES):
        column = load(work, i, c)
        store(work, size + 1, c, column)
        store(work, size, c, load(work, size, c) + step * column)
    for c in range(0, size, LANES):
        column = factor * load(work, size + 1, c)
        for k in range(size):
            store(work, k, c, load(work, k, c) + work[size + 1, k] * column)


@kernel(inner=True, allocates=False)
def _sweep(work: Floats, size: int, i: int, precision: float, shift: float, sign: float) -> None:
    """Makes abundance i present under a Gaussian prior, or with a `sign` of -1 absent again."""
    entering = sign > 0
    pivot, linear = 1.0 / (work[i, i] + entering * precision), work[size, i] + entering * shift
    _update(work, size, i, -pivot, -linear * pivot)
    for k in range(size):
        work[i, k] = work[k, i] = sign * pivot * work[size + 1, k]
    work[i, i] = -pivot - (not entering) * precision
    work[size, i] = sign * pivot * linear - (not entering) * shift


@kernel(inner=True, allocates=False)
def _move(work: Floats, size: int, prior: Floats, r: int, i: int, old: int, new: int) -> None:
    """Gives row i another member of its mixture. Member 0 is absence, or for the sum no prior at all."""
    before = 1.0 / prior[3 * i + 2, old] if old else 0.0
    after = 1.0 / prior[3 * i + 2, new] if new else 0.0
    change, pull = after - before, after * prior[3 * i + 1, new] - before * prior[3 * i + 1, old]
    if i == r or (old and new):
        share = 1.0 / (1.0 - change * work[i, i])
        _update(work, size, i, change * share, (change * work[size, i] - pull) * share)
    elif new:
        _sweep(work, size, i, change, pull, 1.0)
    else:
        _sweep(work, size, i, -change, -pull, -1.0)


@kernel(inner=True, allocates=False)
def _begin(work: Floats, gram: Floats, weight: float, sums: Floats) -> None:
    """Nothing is present, and the linear term is zero."""
    r, size = len(gram), len(gram) + len(sums)
    for k in range(size + SPARE_ROWS):
        for c in range(0, size, LANES):
            store(work, k, c, spread(0.0))
    for i in range(r):
        for k in range(r):
            work[i, k] = weight * gram[i, k]
        for a in range(len(sums)):
            work[i, r + a] = work[r + a, i] = -sums[a, i]


@kernel(allocates=False)
def sample_supports(
    work: Floats,
    grams: Floats,
    weights: Floats,
    correlations: Floats,
    sums: Floats,
    prior: Floats,
    absent: Floats,
    draws: Floats,
    offsets: Floats,
    fresh: bool,
    states: Ints,
    found: Floats,
    moments: Floats,
    chances: Floats,
) -> None:
    """Walks from `states[j]` under the likelihood `exp(weights[j] (b'h - h'Gh / 2))` of each sample j.

    `grams` holds one matrix for all or one for each. `sums` is a row of ones, then any groups. `prior` has
    three rows for each abundance and the sum: the weights, means and variances of its mixture. `absent`
    multiplies the weight of absence. `draws` has a row of uniform numbers for each sweep, which `offsets`
    shift. The first fifth of the sweeps is not counted.

    `found`, `moments` (the groups' covariances, then their means) and, unless it is empty, `chances` (of each
    member) must come as zeros.
    """
    r, members, groups = correlations.shape[1], prior.shape[1], len(sums) - 1
    size, warm = r + len(sums), len(draws) // 5
    part, hurried = 1.0 / (len(draws) - warm), len(draws) < _LEISURE
    for j in range(len(correlations)):
        gram = grams[j if len(grams) > 1 else 0]
        for stage in range(0 if fresh else 1, 2):
            _begin(work, gram, weights[j], sums)
            for i in range(r):
                work[size, i] = weights[j] * correlations[j, i]
            for i in range(r + 1):
                if states[j, i] and stage == 0 and i < r:
                    _sweep(work, size, i, 1.0, 0.0, 1.0)
                elif states[j, i]:
                    _move(work, size, prior, r, i, 0, states[j, i])
            for _ in range(3 * r if stage == 0 else 0):
                weakest, strongest, least_t, most_t = -1, -1, _KEEPS, _BRINGS
                for i in range(r):
                    t = work[size, i] * abs(work[size, i] / work[i, i])
                    if states[j, i] and t < least_t:
                        weakest, least_t = i, t
                    elif not states[j, i] and t > most_t and work[i, i] > 1e-3:
                        strongest, most_t = i, t
                i = strongest if strongest >= 0 and least_t > 0 else weakest
                if i < 0:
                    break
                _sweep(work, size, i, 1.0, 0.0, -1.0 if states[j, i] else 1.0)
                states[j, i] = not states[j, i]
            for i in range(r if stage == 0 else 0):
                if states[j, i]:
                    k = 1
                    while k < members - 1 and 0 < prior[3 * i + 1, k + 1] < 1.4 * work[size, i]:
                        k += 1
                    states[j, i] = k
        for sweep in range(len(draws)):
            for i in range(r + 1):
                if work[size + 4, i] > sweep:
                    continue
                # What the data and the others say of this one is a Gaussian: its cavity.
                old = states[j, i]
                if old or i == r:
                    sharpness = 1.0 / prior[3 * i + 2, old] if old else 0.0
                    share = 1.0 / max(1.0 + sharpness * work[i, i], 1e-12)
                    variance = max(-work[i, i] * share, 1e-30)
                    mean = (work[size, i] + sharpness * prior[3 * i + 1, old] * work[i, i]) * share
                else:
                    variance = 1.0 / max(work[i, i], 1e-14 * weights[j] * gram[i, i] + 1e-12)
                    mean = work[size, i] * variance
                least = spread(math.inf)
                for c in range(0, members, LANES):
                    gap, shares = (
                        load(prior, 3 * i + 1, c) - mean,
                        1.0 / (variance + load(prior, 3 * i + 2, c)),
                    )
                    store(work, size + 2, c, shares)
                    distances = if_greater(load(prior, 3 * i, c), 0.0, gap * gap * shares, math.inf)
                    least = if_greater(distances, least, least, distances)
                nearest = -largest(0.0 - least)
                mass, first, second = spread(0.0), spread(0.0), spread(0.0)
                for c in range(0, members, LANES):
                    centres, shares = load(prior, 3 * i + 1, c), load(work, size + 2, c)
                    gap = centres - mean
                    # exp(-distance / 2), to five digits where it matters.
                    y = (nearest - gap * gap * shares) * (1 / 512)
                    y = if_greater(y, 0.0, 0.0, if_greater(y, -0.8, y, -0.8))
                    y = 1.0 + y * (1.0 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24))))
                    for _ in range(8):
                        y = y * y
                    y = y * load(prior, 3 * i, c) * sqrt(shares) * if_greater(centres, 0.0, 1.0, absent[j, i])
                    store(work, size + 3, c, y)
                    trusted = load(prior, 3 * i + 2, c) * shares
                    means = centres - gap * trusted
                    mass, first = mass + y, first + y * means
                    second = second + y * (means * means + variance * trusted)
                whole = total(mass)
                present = whole - work[size + 3, 0]
                rest = _REST if hurried and old == 0 and present < _UNLIKELY * whole else 1
                work[size + 4, i] = sweep + rest
                if sweep + rest > warm:
                    scale = part * (min(sweep + rest, len(draws)) - max(sweep, warm)) / whole
                    found[j, PRESENCE, i] += scale * present
                    found[j, MEAN, i] += scale * total(first)
                    found[j, VARIANCE, i] += scale * total(second)
                    for k in range(members if len(chances) else 0):
                        chances[j, i, k] += scale * work[size + 3, k]
                draw = draws[sweep, i] + offsets[j]
                left, new = present - whole * (draw - (draw >= 1.0)) / rest, 0
                while left >= 0.0 and new < members - 1:
                    new += 1
                    left -= work[size + 3, new]
                if new != old and (left < 0.0 or new == 0):
                    _move(work, size, prior, r, i, old, new)
                    states[j, i] = new
            for i in range(r if sweep >= warm else 0):
                if states[j, i]:
                    found[j, CHOSEN, i] += part * work[size, i]
            for a in range(groups if sweep >= warm else 0):
                moments[j, groups, a] += part * work[size, r + 1 + a]
                for b in range(groups):
                    product = work[size, r + 1 + a] * work[size, r + 1 + b]
                    moments[j, a, b] += part * (product - work[r + 1 + a, r + 1 + b])

        # The sparse choice starts at the posterior mean, and gives up one component after another from the
        # least probable on. The others move to keep the fit and the sum, so look-alikes hand over their part.
        _begin(work, gram, weights[j], sums)
        for i in range(r + 1):
            squares = found[j, VARIANCE, i]
            found[j, VARIANCE, i] = max(squares - found[j, MEAN, i] ** 2, 1e-15 * squares)
            work[size + 2, i], found[j, CHOSEN, i] = found[j, CHOSEN, i], -1.0 * (found[j, CHOSEN, i] != 0)
            if found[j, CHOSEN, i]:
                _sweep(work, size, i, (found[j, PRESENCE, i] + 1e-12) / (squares + 1e-24), 0.0, 1.0)
        precision = 1.0 / found[j, VARIANCE, r]
        _update(work, size, r, precision / (1.0 - precision * work[r, r]), 0.0)
        left_in, expected = 0, 0.0
        for i in range(r):
            work[size, i] = work[size + 2, i]
            left_in, expected = left_in + (found[j, CHOSEN, i] < 0), expected + found[j, PRESENCE, i]
        while True:
            i = r
            for k in range(r):
                if found[j, CHOSEN, k] < 0 and (i == r or found[j, PRESENCE, k] < found[j, PRESENCE, i]):
                    i = k
            if i == r:
                break
            # A sample that is not empty keeps its last component.
            amount, likely = work[size, i], found[j, PRESENCE, i] >= 0.5 or (left_in == 1 and expected >= 0.5)
            found[j, CHOSEN, i] = amount > 0 and (likely or amount * amount > -_NEEDED * work[i, i])
            if not found[j, CHOSEN, i]:
                _update(work, size, i, -1.0 / work[i, i], -amount / work[i, i])
                left_in -= 1
        for i in range(r):
            found[j, CHOSEN, i] *= max(work[size, i], 0.0)
