"""What a fit with the whole library leaves: the noise, and how far the library is from the data beyond it."""

import math
from dataclasses import replace

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.columns import unit_of
from unicone.library.naming import angles_between
from unicone.library.sampler.likelihood import Likelihood, fitted
from unicone.noise import NoiseModel, nnls, noise_from_residuals

# Relative to the data: the least noise that is assumed, and the noise if no residual is left to show it.
_LEAST_NOISE, _UNSEEN_NOISE = 1e-6, 0.01
_GLANCE = 20
# In radians: entries this near are taken for variants of one material.
_ALIKE = 0.1


def library_noise(W: Floats, X: Floats, given: NoiseModel | None) -> tuple[NoiseModel, Floats]:
    """The noise of a few samples, and their H under it. Given counts get their dispersion fitted."""
    given = given or presumed_noise(W, X)
    H = fitted(W, X, given or NoiseModel(unit_of(X)))[1]
    noise = given or _estimated(W, X, H)
    if noise.gain and not (given and given.dispersion):
        for _ in range(2):
            H = fitted(W, X, noise)[1]
            noise = replace(noise_from_residuals(X, W, H, noise), estimated=given is None or given.estimated)
    elif given is None and noise.kind != "white":
        H = fitted(W, X, noise)[1]
    return noise, H


def presumed_noise(W: Floats, X: Floats) -> NoiseModel | None:
    """Whole numbers against a library of distributions are counts, even where their noise is unclear."""
    if np.abs(W.sum(axis=0) - 1).max() > 0.05 or min(np.nanmin(X), W.min()) < 0 or np.nan_to_num(X % 1).any():
        return None
    exact = nnls(W, X[:, :_GLANCE]).relative_error < _LEAST_NOISE
    return None if exact else replace(NoiseModel.counts(), estimated=True)


def floored(noise: NoiseModel, X: Floats) -> NoiseModel:
    """The same model, or white noise that rounding stays well under if it has less."""
    least = _LEAST_NOISE * _size(X)
    if noise.separable and np.median(noise.scales(len(X), 1)[0]) < least:
        return NoiseModel(least, estimated=noise.estimated)
    return noise


def smoothness(likelihood: Likelihood, H: Floats) -> float:
    """How many bands of a residual say no more than one: 1 for white noise."""
    residuals = (likelihood.Y - likelihood.A @ H) * (1.0 if likelihood.V is None else np.sqrt(likelihood.V))
    residuals /= np.maximum(np.linalg.norm(residuals, axis=0), np.finfo(np.float64).tiny)
    m, n = residuals.shape
    power = np.square(np.abs(np.fft.rfft(residuals, 2 * m, axis=0))).mean(axis=1)
    along = 1 + 2 * float(np.sum(np.fft.irfft(power)[1 : m // 4 + 1] ** 2 - 1 / (m * n)))
    # Misfit that is not smooth still shows in how alike the samples' residuals are.
    across = m * float(np.square(residuals.T @ residuals)[np.triu_indices(n, 1)].mean()) if n > 2 else 1.0
    return max(1.0, along, across * (1 - np.count_nonzero(H) / (m * n)))


def evening(A: Floats, share: float) -> Floats | None:
    """Whitens a covariance: this share from the differences between like entries, the rest even.

    None for a library whose entries are mostly distinct materials, since it does not show how one varies.
    """
    A = A[:, A.any(axis=0)] / unit_of(A)
    A = A / np.linalg.norm(A, axis=0)
    angles = angles_between(A, A)
    angles[angles < 1e-6] = np.inf
    if 2 * np.count_nonzero(alike := angles.min(axis=1) < _ALIKE) <= A.shape[1]:
        return None
    A, nearest = A[:, alike], A[:, angles.argmin(axis=1)[alike]]
    differences = A - nearest * (A * nearest).sum(axis=0)
    differences /= np.maximum(np.linalg.norm(differences, axis=0), 1e-6)
    directions, strengths, _ = np.linalg.svd(differences, full_matrices=False)
    variances = 1 + share / (1 - share) * strengths**2 * len(A) / A.shape[1]
    return np.eye(len(A)) + (directions * (variances**-0.5 - 1)) @ directions.T


def _estimated(W: Floats, X: Floats, H: Floats) -> NoiseModel:
    (m, r), noise = W.shape, noise_from_residuals(X, W, H)
    if noise.gain or r <= m or np.median(np.count_nonzero(H, axis=0)) < m - 1:
        return noise
    # With more components than bands, a perfect fit says nothing of the noise.
    least = _UNSEEN_NOISE * _size(X)
    return NoiseModel(max(least, noise.deviation), estimated=True, misfit=noise.deviation > least)


def _size(X: Floats) -> float:
    unit = unit_of(X)
    return unit * math.sqrt(np.nanmean(np.square(X / unit))) or 1.0
