"""Variances by band and by sample from squared residuals, each with its share of a degree of freedom."""

import math

import numpy as np

from unicone._core.arrays import Floats
from unicone.noise.model import NoiseModel
from unicone.noise.split import FEWEST

#: Weights must raise the log-likelihood of an entry by half of this. Deviations then spread by about 15%.
WORTHWHILE = 0.04


def separable_model(squares: Floats, freedom: Floats, signal: Floats) -> NoiseModel:
    """White, or with the factors that the residuals bear out. `signal` spans what they were taken from."""
    bands, samples = np.ones((len(squares), 1)), np.ones(squares.shape[1])
    for _ in range(3):
        bands = variances(squares / samples, freedom, 1)[:, None]
        samples = variances(squares / bands, freedom, 0)
    by_band, by_sample = varies(squares / samples, freedom, 1), varies(squares / bands, freedom, 0)
    if not by_sample:
        bands, samples = variances(squares, freedom, 1)[:, None], np.ones(1)
    if not by_band:
        bands = np.full_like(bands, (squares / samples).sum() / freedom.sum())
    typical = float(np.median(bands))
    factors = np.sqrt(bands[:, 0] / typical) if by_band else None
    return NoiseModel(math.sqrt(typical * np.median(samples)), factors, signal=signal if by_sample else None)


def variances(squares: Floats, freedom: Floats, axis: int) -> Floats:
    """Along one axis, with the typical one where too little is left to tell, and none that vanishes."""
    counts = freedom.sum(axis=axis)
    levels = squares.sum(axis=axis) / np.maximum(counts, 1)
    typical = float(np.median(levels)) or float(levels.mean()) or 1e-300
    return np.where(counts > 2, np.maximum(levels, 1e-6 * typical), typical)


def varies(squares: Floats, freedom: Floats, axis: int) -> bool:
    """Bartlett's test for unequal variances, of the bands (axis 1) or of the samples (axis 0)."""
    levels, counts = variances(squares, freedom, axis), np.maximum(freedom.sum(axis=axis), 1)
    if np.median(counts) < FEWEST:
        return False
    if axis == 0:  # A few odd samples are outliers, not a law.
        levels = np.clip(levels, *np.quantile(levels, [0.02, 0.98]))
    spread = math.log(np.average(levels, weights=counts)) - np.average(np.log(levels), weights=counts)
    chance = 1 / counts.mean()
    return bool(spread > chance * (1 + 4 * math.sqrt(2 / len(counts))) + WORTHWHILE)
