"""Turning weighted data into data that a method without weights can take."""

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import dense_columns
from unicone._core.sampling import sample_columns
from unicone.factor.compress import compress
from unicone.factor.metrics import directions
from unicone.factor.weighted.table import WeightedTable
from unicone.leastsq import gram_pairs, weighted_grams
from unicone.noise import NoiseModel, Tail

_MOST_ROUNDS, _SETTLED = 100, 0.97
# An image has at least this many samples for each component, and neighbouring bands that correlate so well.
_SAMPLES_FOR_EACH, _NEIGHBOURLY = 200, 0.7


def completed(X: Matrix, rank: int, noise: NoiseModel) -> Floats:
    """X with its missing entries taken from the weighted fit of this rank. The others are untouched."""
    X = dense_columns(X)
    with threads.limit():
        table = WeightedTable(X, noise)
        basis, coordinates = _subspace(table, rank)
        bands, samples = table.scales
        return np.where(np.isnan(X), (basis * (table.unit * bands)[:, None]) @ (coordinates * samples), X)


def varying_spectra(X: Matrix, rank: int, noise: NoiseModel) -> Floats | None:
    """X with its gaps and noisiest entries mended, if it holds many spectra of materials that vary.

    Their variation outweighs the noise, so the smallest cone is far too large, and the purest samples are
    the better guide.
    """
    m, n = X.shape
    if checks.is_sparse(X) or m <= rank or n < _SAMPLES_FOR_EACH * rank:
        return None
    with threads.limit():
        table = WeightedTable(X, noise)
        (bands, samples), Y = table.scales, evened(table, rank)
        some = sample_columns(Y, _SAMPLES_FOR_EACH * rank)
        rows = directions((some - some.mean(axis=1, keepdims=True)).T)
        if np.median((rows[:, 1:] * rows[:, :-1]).sum(axis=0)) < _NEIGHBOURLY:
            return None
        compressed = compress(Y, rank + 1)
    tail = Tail.of(compressed.energies, compressed.total, m, n, rank)
    return None if tail.is_white or tail.is_clean else Y * (table.unit * bands)[:, None] * samples


def evened(table: WeightedTable, rank: int) -> Matrix:
    """The table over its scales, with the entries noisier than those drawn toward a fit of this rank."""
    bands, samples = table.scales
    if table.size == len(bands) * len(samples) and table.noise.entries is None:
        return checks.matrix("X", table.X / (table.unit * bands[:, None]) / samples)
    pieces = [table.even(index) for index in range(len(table.blocks))]
    basis, coordinates = _subspace(table, rank)
    for (values, weights), part in zip(pieces, table.parts, strict=True):
        values += (basis @ coordinates[:, part] - values) * (1 - np.sqrt(np.minimum(weights, 1)))
    return np.hstack([values for values, _ in pieces])


def _subspace(table: WeightedTable, rank: int) -> tuple[Floats, Floats]:
    """Weighted principal components of the table over its scales, by alternating regressions.

    Each is shrunk by its ratio of noise to signal, which keeps a sample with few entries near the others.
    """
    values, weights = map(np.hstack, zip(*(table.even(i) for i in range(len(table.blocks))), strict=True))
    weighted, shares = weights * values, np.minimum(weights, 1)
    typical = (shares * values).sum(axis=1, keepdims=True) / (shares.sum(axis=1, keepdims=True) + 1e-300)
    compressed = compress(typical + shares * (values - typical), rank)
    basis, coordinates = compressed.basis, compressed.coordinates * compressed.unit
    total, before = float(np.vdot(weighted, values)), np.inf
    for _ in range(_MOST_ROUNDS):
        threads.checkpoint()
        residuals = basis @ coordinates - values
        left = float(np.vdot(residuals * residuals, weights))
        if not 1e-28 * total < left < _SETTLED * before:
            break
        before, variance = left, left / table.size + 1e-30 * total
        coordinates = _regressed(basis, coordinates, weights, weighted, variance)
        basis = _regressed(coordinates.T, basis.T, weights.T, weighted.T, variance).T
    return basis, coordinates


def _regressed(A: Floats, B: Floats, weights: Floats, weighted: Floats, variance: float) -> Floats:
    """A new B for `AB`, whose columns are expected to scatter as those of the last do."""
    moments = B @ B.T / B.shape[1]
    values, vectors = np.linalg.eigh(moments)
    root = vectors * np.sqrt(np.maximum(values, 0))
    A, (rows, columns) = A @ root, gram_pairs(len(B))

    def solve(part: slice) -> Floats:
        grams = np.empty((part.stop - part.start, len(B), len(B)))
        grams[:, rows, columns] = grams[:, columns, rows] = weighted_grams(A, weights[:, part]).T
        grams += (variance + 1e-15 * grams.max(axis=(1, 2), keepdims=True)) * np.eye(len(B))
        return np.linalg.solve(grams, (weighted[:, part].T @ A)[:, :, None])[:, :, 0].T

    return root @ np.hstack(threads.run(solve, threads.blocks(B.shape[1], 1024)))
