"""The singular values of the data once its noise is even, and how many stand above that noise."""

import math
from dataclasses import replace

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import combine, project, squared_norms, unit_of
from unicone._core.records import record
from unicone._core.sampling import sample_indices
from unicone.factor import data
from unicone.factor.auto.outliers import lone_columns, surplus_background
from unicone.factor.compress import Compressed, compress
from unicone.factor.weighted.gaps import evened
from unicone.factor.weighted.table import WeightedTable
from unicone.noise import ROUNDING, NoiseKind, NoiseModel, Tail, directions_above_noise

# White noise passes the Marchenko-Pastur edge by this many Tracy-Widom deviations once in 10,000 times.
_TRACY_WIDOM = 4.3
# The noise model ignores differences between bands up to about this factor. The test does not.
_UNEVEN = 1.5
_FEWEST_FLAT = 3
# Where no floor shows, this many directions stand for the components.
_LEADING = 8
_FILLED_SAMPLES = 3000
_BALANCING_ROUNDS = 5
# Counts are scant if under this share of them are not zero.
_SCANT = 0.05
#: Neither noise nor variation makes one singular value this many times the next.
CLIFF = 3.0


@record
class Floor:
    """`compressed` is the evened data, of which m bands and n samples are not empty.

    `above` directions are stronger than `edge`, a share of its norm that noise does not reach. Both are None
    where the singular values fade with no flat floor. `exact` says that the floor is rounding error.
    `cliff` counts the directions before the last sheer drop, if there is one.
    """

    compressed: Compressed
    m: int
    n: int
    above: int | None = None
    edge: float | None = None
    exact: bool = False
    cliff: int = 0


def noise_floor(X: Matrix, noise: NoiseModel, most: int) -> Floor:
    """The floor of X, which may have gaps, with at most `most` directions above it."""
    if noise.gain:
        return _of_even(_balanced_counts(X, noise, most), most)
    if noise.separable and not data.has_gaps(X):
        white = noise.kind is NoiseKind.WHITE
        return _of_even(X if white else data.scaled(X, *noise.on(X).scales(*X.shape)), most)
    return _filled(X, noise, most)[0]


def _filled(X: Matrix, noise: NoiseModel, most: int) -> tuple[Floor, Floats]:
    """What a fit of some rank fills in looks like that many components, so the rank grows while more show."""
    index = sample_indices(X.shape[1], _FILLED_SAMPLES)
    table = WeightedTable(X[:, index], noise.columns(index))
    for rank in range(1, most + 1):
        even = evened(table, rank)
        floor = _of_even(even, most)
        fades = floor.above is None and rank == min(most, _LEADING)
        if fades or (floor.above is not None and floor.above <= rank):
            break
    return floor, even


def _balanced_counts(X: Matrix, noise: NoiseModel, most: int) -> Matrix:
    """Counts scaled so that the variances have equal means along each band and each sample (Sinkhorn)."""
    if data.has_gaps(X):
        return _filled(X, noise, most)[1]
    counts = X.astype(np.float64) / noise.gain
    variances = counts + noise.dispersion * (counts.power(2) if checks.is_sparse(X) else counts**2)
    samples = np.ones(X.shape[1])
    if (X.count_nonzero() if checks.is_sparse(X) else np.count_nonzero(X)) < _SCANT * X.shape[0] * X.shape[1]:
        # Balanced, a rare word would be a direction of its own.
        bands, samples = (sums + sums.mean() for sums in (variances.sum(axis=1), variances.sum(axis=0)))
        return data.scaled(counts, np.sqrt(bands), np.sqrt(samples))
    for _ in range(_BALANCING_ROUNDS):
        bands = _positive(variances @ (1 / samples))
        samples = _positive((1 / bands) @ variances)
    return data.scaled(counts, np.sqrt(bands), np.sqrt(samples))


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, 1.0)


def _of_even(X: Matrix, most: int) -> Floor:
    """Looks again without the samples that alone make a direction, and those that repeat a background."""
    floor = _measured(X, most)
    Y, total = floor.compressed.coordinates, floor.compressed.total
    if floor.exact:
        return floor
    dropped = lone_columns(Y[: floor.above or floor.cliff or min(most, _LEADING)], total)
    if floor.above and not dropped.any():
        tail = Tail.of(floor.compressed.energies, total, floor.m, floor.n, floor.above)
        dropped = surplus_background(Y[: floor.above + 1], tail.deviation)
    if dropped.any() and Y[:, ~dropped].any():
        X = X[:, ~dropped]
        floor = _measured(X, most)
    return _sharper(X, floor, most) if floor.above is not None and not floor.exact else floor


def _measured(X: Matrix, most: int) -> Floor:
    compressed, rng = compress(X, most + 1), np.random.default_rng(0)
    # Only an empty band or sample vanishes under a random combination.
    m = int(np.count_nonzero(combine(X, rng.random((1, X.shape[1])), compressed.unit)))
    n = int(np.count_nonzero(project(rng.random((X.shape[0], 1)), X, compressed.unit)))
    shares = compressed.energies / compressed.total
    nonzero = int(np.sum(shares > 4 * ROUNDING))
    # Empty or repeated bands also end the singular values, but only after the noise.
    if nonzero <= min(most, len(shares) - 1, m - 1, n - 1) and shares[nonzero - 1] > 1e4 * max(
        shares[nonzero], ROUNDING / 1e4
    ):
        return Floor(compressed, m, n, nonzero, math.sqrt(4 * ROUNDING), exact=True)
    # The last few singular values of a nearly square matrix drop by chance.
    seen = shares[: max(min(most + 1, nonzero, min(m, n) - 3 * (max(m, n) < 2 * min(m, n))), 1)]
    cliff = int(np.flatnonzero(seen[:-1] > CLIFF**2 * seen[1:]).max(initial=-1)) + 1
    above = directions_above_noise(shares[: most + 1], 1.0, m, n)
    # Components of like strength look flat too, but a cliff follows them. A few values prove no flatness.
    if above is not None and (cliff > above or min(m, n) < above + _FEWEST_FLAT):
        above = None
    return Floor(compressed, m, n, above, cliff=cliff)


def _sharper(X: Matrix, floor: Floor, most: int) -> Floor:
    """The floor at the very edge of the noise, which needs every band's residual to be equally large."""
    compressed, m, n, above = floor.compressed, floor.m, floor.n, floor.above or 0
    squares = np.square(compressed.basis[:, :above])
    left = squared_norms(X.T, unit_of(X)) - squares @ compressed.energies[:above]
    levels = np.maximum(left, 0) / np.maximum(1 - squares.sum(axis=1), 0.1)
    levels = (levels / (float(np.sort(levels)[-(m + 1) // 2]) or 1.0)).clip(_UNEVEN**-2, _UNEVEN**2)
    shares = compress(data.scaled(X, np.sqrt(levels), np.ones(X.shape[1])), most + 1)
    even = shares.energies / shares.total
    while True:
        rows, columns = math.sqrt(m - above), math.sqrt(n - above)
        reach = rows + columns + _TRACY_WIDOM / 2 * (1 / rows + 1 / columns) ** (1 / 3)
        edge = math.sqrt(max(1 - even[:above].sum(), 0)) / (rows * columns) * reach
        if above >= min(most, len(even) - 1, m // 2, n // 2) or even[above] <= edge**2:
            break
        above += 1
    # The edge is given in the scale of the plain singular values, between the two that it parts.
    strengths = np.sqrt(compressed.energies / compressed.total)
    edge = float(np.clip(edge, strengths[above], strengths[above - 1] * (1 - 1e-9) if above else 1.0))
    return replace(floor, above=above, edge=edge)
