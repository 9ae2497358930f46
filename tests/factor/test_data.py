import numpy as np
import pytest
from scipy import sparse

from unicone._core import columns, threads
from unicone.factor.compress import compress

FORMS = {
    "float64": np.array,
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "uint8": lambda X: X.astype(np.uint8),
    "sparse": lambda X: sparse.csc_array(X.astype(np.uint8)),
}


@pytest.mark.parametrize("form", FORMS)
def test_passes_equal_plain_products(form):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 250, (300, 9000)) * (rng.random((300, 9000)) < 0.1).astype(float)
    U, H, stored = rng.random((300, 25)), rng.random((25, 9000)), FORMS[form](X)
    unit = columns.unit_of(stored)
    assert unit == 256
    np.testing.assert_allclose(columns.project(U, stored, unit), U.T @ X / unit)
    np.testing.assert_allclose(columns.combine(stored, H, unit), X @ H.T / unit)
    np.testing.assert_allclose(columns.gram(stored, unit), X @ X.T / unit**2)
    np.testing.assert_allclose(columns.squared_norms(stored, unit), (X**2).sum(axis=0) / unit**2)


@pytest.mark.parametrize("shape", [(30, 400), (400, 30), (620, 700), (700, 620)])
@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_compression_matches_the_svd(shape, form):
    rng = np.random.default_rng(1)
    X = rng.random((shape[0], 5)) @ rng.random((5, shape[1])) + 1e-3 * rng.random(shape)
    with threads.limit():
        compressed = compress(form(X * 1e150), 5)
    U, values, Vt = np.linalg.svd(X, full_matrices=False)
    scale = compressed.unit / 1e150
    np.testing.assert_allclose(np.sqrt(compressed.energies[:5]) * scale, values[:5], rtol=1e-8)
    np.testing.assert_allclose(compressed.total * scale**2, np.sum(X**2))
    np.testing.assert_allclose(compressed.basis.T @ compressed.basis, np.eye(5), atol=1e-12)
    best = U[:, :5] * values[:5] @ Vt[:5]
    np.testing.assert_allclose(compressed.basis @ compressed.coordinates * scale, best, atol=1e-8)
