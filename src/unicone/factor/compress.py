"""A repeatable truncated singular value decomposition, so that later steps work on a few rows."""

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import combine, gram, project, squared_norms, unit_of
from unicone._core.records import record

# Up to this short side, decomposing the Gram matrix costs less than iterating.
LARGEST_GRAM = 600
_OVERSAMPLING = 10
_POWER_STEPS = 5


@record
class Compressed:
    """`X / unit` is near `basis @ coordinates`, and `basis` has orthonormal columns.

    `energies` are the squared singular values of `X / unit`, largest first: all of them where X has a
    short side, and otherwise one for each column of `basis`. `total` is the squared norm of `X / unit`.
    """

    unit: float
    basis: Floats
    coordinates: Floats
    energies: Floats
    total: float


def compress(X: Matrix, dimension: int) -> Compressed:
    """X in its leading `dimension` left singular vectors, or in all of them if it has fewer."""
    unit = unit_of(X)
    wide = X if X.shape[0] <= X.shape[1] else X.T
    dimension = min(dimension, *X.shape)
    if min(X.shape) <= max(LARGEST_GRAM, 2 * dimension):
        products = gram(wide, unit)
        energies, vectors = _eigenpairs(products)
        total = float(np.trace(products))
    else:
        energies, vectors = _leading_eigenpairs(wide, dimension, unit)
        total = float(squared_norms(X, unit).sum())
    basis = vectors[:, :dimension]
    if wide is not X:
        basis = _orthonormal(combine(X, basis.T, unit))
    basis = basis * np.where(basis.sum(axis=0) < 0, -1.0, 1.0)
    return Compressed(unit, basis, project(basis, X, unit), energies, total)


def _eigenpairs(gram: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(gram)
    return np.maximum(values[::-1], 0.0), vectors[:, ::-1]


def _leading_eigenpairs(X: Matrix, count: int, unit: float) -> tuple[Floats, Floats]:
    """Of `X X'`, by subspace iteration from a fixed start."""
    if checks.is_sparse(X):
        # SciPy would otherwise convert the entries at each product.
        X = X.astype(np.float64, copy=False)
    subspace = np.random.default_rng(0).standard_normal((X.shape[0], count + _OVERSAMPLING))
    for _ in range(_POWER_STEPS):
        subspace = _orthonormal(combine(X, project(subspace, X, unit), unit))
    image = project(subspace, X, unit)
    values, vectors = _eigenpairs(image @ image.T)
    return values[:count], subspace @ vectors[:, :count]


def _orthonormal(vectors: Floats) -> Floats:
    """The Q of a QR decomposition. Cholesky's is far quicker, and as good where the columns are far apart."""
    gram = vectors.T @ vectors
    lengths = np.sqrt(gram.diagonal())
    if lengths.min() > 0 and np.linalg.eigvalsh(gram / lengths / lengths[:, None])[0] > 1e-3:
        return vectors @ np.linalg.inv(np.linalg.cholesky(gram)).T
    return np.linalg.qr(vectors)[0]
