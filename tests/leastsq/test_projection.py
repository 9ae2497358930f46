import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from unicone.leastsq import project_block
from unicone.leastsq.projection import column_blocks


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("order", "CF")
@given(m=st.integers(1, 35), p=st.integers(1, 20), start=st.integers(0, 9), count=st.integers(1, 20))
def test_a_block_matches_numpy_and_ignores_its_neighbours(dtype, order, m, p, start, count):
    rng = np.random.default_rng([m, p])
    basis, X = rng.standard_normal((m, p)), np.full((m, 30), np.nan, dtype, order)
    block = slice(start, start + count)
    X[:, block] = rng.standard_normal((m, count))
    projection = project_block(basis, X, block)
    assert_allclose(projection.coordinates, basis.T @ X[:, block], atol=1e-13)
    assert_allclose(projection.norms, np.linalg.norm(X[:, block].astype(float), axis=0))
    assert not projection.missing.any()


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.int64, np.uint8])
@pytest.mark.parametrize("order", "CF")
def test_integers_keep_their_whole_range(dtype, order):
    limits = np.iinfo(dtype)
    X = np.random.default_rng(0).integers(limits.min, limits.max, (11, 13), dtype).copy(order)
    assert_allclose(project_block(np.eye(11), X, slice(0, 13)).coordinates, X.astype(float))


@given(m=st.integers(1, 10**6), n=st.integers(0, 3000), r=st.integers(1, 1000))
def test_blocks_cover_every_column_once(m, n, r):
    blocks = column_blocks(np.broadcast_to(0.0, (m, n)), r)
    assert [j for block in blocks for j in range(block.start, block.stop)] == list(range(n))
