"""Samples that would mislead a fit: outliers, and a background that repeats one spectrum."""

import math

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Bools, Floats, Matrix
from unicone._core.records import record
from unicone._core.sampling import sample_columns, sample_indices
from unicone.factor import data
from unicone.factor.compress import Compressed, compress
from unicone.factor.metrics import directions
from unicone.noise import ROUNDING, NoiseModel, estimate_noise

# An outlier has this many times the squared residual that nine columns in ten stay under.
_OUTLYING, _OUTLYING_FOR_BRIGHTNESS = 8.0, 3.0
# It may hide by making up this share of a direction, and this many times the share of an average column.
_LEVERAGE, _EXCESS = 0.3, 8
_COLUMNS_PER_SOURCE, _NOISE_SAMPLE = 20, 1500
# Outlying columns this near each other, in radians, are a material. So are more than this many.
_ALIKE, _MOST_ISOLATED = 0.1, 1000
# A spectrum is a background if this share of the samples repeat it. That many probes look for one.
_BACKGROUND, _PROBES = 0.25, 24


@record
class Outliers:
    """Columns far from the rest: those that are `isolated`, and those that are `grouped` with their like."""

    isolated: Bools
    grouped: Bools


def find_outliers(compressed: Compressed, squares: Floats, rank: int) -> Outliers:
    """The columns any one of which would pull a vertex to itself.

    Those without which the data would lose its rank do not count: they are the only trace of a source.
    """
    Y, floor = compressed.coordinates, ROUNDING * compressed.total
    none = np.zeros(Y.shape[1], dtype=bool)
    if len(Y) <= rank or Y.shape[1] < _COLUMNS_PER_SOURCE * rank:
        return Outliers(none, none)
    beyond_rank = _outlying(Y[:rank], squares, floor)
    suspects = beyond_rank | lone_columns(Y, compressed.total)
    if not (suspects.any() and Y[:, ~suspects].any()):
        return Outliers(none, none)
    # Outliers tilt the leading directions toward themselves, so they are judged by those of the others.
    energies, vectors = np.linalg.eigh(Y[:, ~suspects] @ Y[:, ~suspects].T)
    lacks_a_source = energies[-rank] <= 2 * energies[-rank - 1] + floor
    if lacks_a_source and not beyond_rank.any():
        return Outliers(none, none)
    outlying = _outlying(vectors[:, -rank:].T @ Y, squares, floor)
    grouped = outlying.copy()
    if outlying.sum() <= _MOST_ISOLATED:
        spectra = directions(Y[:, outlying])
        grouped[outlying] = np.sum(spectra.T @ spectra > np.cos(_ALIKE), axis=0) > 1
    return Outliers(outlying & ~grouped, none if lacks_a_source else grouped)


def _outlying(coordinates: Floats, squares: Floats, floor: float) -> Bools:
    """Far from the subspace both outright and for its brightness, since noise may grow with either."""
    residuals = np.maximum(squares - np.einsum("ij,ij->j", coordinates, coordinates), 0)
    shares = residuals / (squares + floor)
    far = residuals > _OUTLYING * np.quantile(residuals, 0.9) + floor
    return far & (shares > _OUTLYING_FOR_BRIGHTNESS * np.quantile(shares, 0.9))


def lone_columns(Y: Floats, total: float) -> Bools:
    """The columns that alone make up much of a singular direction, and far more than the average.

    Y holds singular coordinates of a matrix whose squared norm is `total`.
    """
    squares = Y**2
    leverages = (1 / (squares.sum(axis=1) + ROUNDING * total)) @ squares
    return leverages > max(_LEVERAGE, _EXCESS * len(Y) / Y.shape[1])


def estimated_noise(X: Matrix, rank: int | None = None) -> NoiseModel:
    """The noise of X, with no regard to the lone samples that would pass for it in every band."""
    model = estimate_noise(X, rank)
    if model.bands is None or checks.is_sparse(X) or data.has_gaps(X):
        return model
    sample = sample_columns(X, _NOISE_SAMPLE)
    compressed = compress(sample / model.bands[:, None], _COLUMNS_PER_SOURCE)
    lone = lone_columns(compressed.coordinates, compressed.total)
    return estimate_noise(sample[:, ~lone], rank) if lone.any() else model


def noise_reach(dimensions: int) -> float:
    """A squared length that unit noise hardly ever reaches."""
    return dimensions + 6 * math.sqrt(2 * dimensions)


def surplus_background(Y: Floats, deviation: float) -> Bools:
    """The samples that only repeat the commonest spectrum, beyond as many as an average component has.

    They say where one point is, and nothing of the facets, yet a likelihood would follow their number.
    """
    (rank, n), squares = Y.shape, np.square(Y).sum(axis=0)
    reach = noise_reach(rank) * deviation**2
    near = squares - np.square(directions(Y[:, sample_indices(n, _PROBES)]).T @ Y) < reach
    centre = directions(Y[:, near[np.argmax(near.sum(axis=1))]].sum(axis=1, keepdims=True))[:, 0]
    distances = squares - np.square(centre @ Y)
    repeats = np.flatnonzero((distances < reach) & (squares > reach))
    surplus, others = np.zeros(n, dtype=bool), n - len(repeats)
    enough = len(repeats) > _BACKGROUND * n and others > _COLUMNS_PER_SOURCE * rank
    if enough and distances[repeats].mean() < rank * deviation**2:
        surplus[repeats] = True
        surplus[repeats[sample_indices(len(repeats), others // rank)]] = False
    return surplus
