"""Components of a series in which each one rises and falls once, as in a chromatogram.

Such samples lie on a curve, and where peaks overlap, many cones hold it equally well. The smallest cuts too
close, since the true facets meet the curve only at its faint ends. The order of the samples settles it.
"""

import math

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Matrix
from unicone.factor.metrics import directions
from unicone.factor.weighted.gaps import evened
from unicone.factor.weighted.table import WeightedTable
from unicone.noise import NoiseModel, nnls

# A peak takes this many samples to draw, and no run is longer than the other number.
_FEWEST_FOR_EACH, _MOST_SAMPLES = 6, 5000
# The shares of its energy that a component's abundances may have off a peak, at first and in the end.
_OFF_AT_FIRST, _OFF_IN_THE_END = 0.1, 0.02
# The new cone may raise the chi-square by this many of its standard deviations.
_AS_WELL = 3.0
_MOST_STEPS = 30


def as_peaks(X: Matrix, W: Floats, noise: NoiseModel) -> Floats | None:
    """The W near this one whose abundances are most like peaks, if they are peaks and it fits X as well."""
    (m, n), rank = X.shape, W.shape[1]
    if rank < 2 or not _FEWEST_FOR_EACH * rank <= n <= _MOST_SAMPLES or checks.is_sparse(X):
        return None
    noise = noise.on(X)
    before = nnls(W, X, noise=noise)
    if (
        not (before.H.max(axis=1) > 0).all()
        or _off_peak(before.H, first := _first_shapes(before.H)) > _OFF_AT_FIRST
    ):
        return None
    from scipy.optimize import least_squares

    table = WeightedTable(X, noise)
    bands, samples = table.scales
    coordinates = np.linalg.qr(directions(W / bands[:, None]))[0].T @ evened(table, rank)
    coordinates /= np.linalg.norm(coordinates)

    def residuals(shapes: Floats) -> Floats:
        threads.checkpoint()
        span = np.linalg.qr((_peaks(shapes, n) / samples).T)[0]
        return (coordinates - coordinates @ span @ span.T).ravel()

    shapes = least_squares(residuals, first, method="lm", ftol=1e-4, max_nfev=_MOST_STEPS * len(first)).x
    found = nnls(_peaks(shapes, n).T, X.T, noise=noise.transposed()).H.T
    if not (found.max(axis=0) > 0).all():
        return None
    after = nnls(found, X, noise=noise)
    as_well = after.chi_square <= before.chi_square * (1 + _AS_WELL * math.sqrt(2 / (m * n)))
    return found if as_well and _off_peak(after.H, shapes) < _OFF_IN_THE_END else None


def _peaks(shapes: Floats, n: int) -> Floats:
    """Gaussians with a width for each side, which fade into exponential tails of one shape for all.

    `shapes` has the centres, the logarithms of the left and the right widths, and the roots of two tails.
    """
    centres, left, right = shapes[:-2].reshape(3, -1, 1)
    offsets = np.arange(n) / n - centres
    steps = np.abs(offsets) * np.exp(-np.clip(np.where(offsets < 0, left, right), -12, 3))
    return np.exp(-0.5 * steps**2 / (1 + steps * np.where(offsets < 0, *shapes[-2:] ** 2)))


def _first_shapes(H: Floats) -> Floats:
    """From the moments of the squared abundances, which noise and tails affect little."""
    times, shares = np.arange(H.shape[1]) / H.shape[1], directions(H.T).T ** 2
    centres = shares @ times
    widths = 0.5 * np.log(2 * np.maximum(shares @ times**2 - centres**2, 1e-10))
    return np.concatenate([centres, widths, widths, [0.1, 0.1]])


def _off_peak(H: Floats, shapes: Floats) -> float:
    cosines = (directions(H.T) * directions(_peaks(shapes, H.shape[1]).T)).sum(axis=0)
    return float(1 - cosines.min() ** 2)
