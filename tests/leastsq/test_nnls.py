import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks import scenes
from tests.leastsq.oracles import KINDS, awkward_atoms, brute_force
from unicone import InputError, nnls
from unicone.leastsq import Dictionary, nnls_gram, nnls_lengths, nnls_vector
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

seeds = st.integers(0, 2**32 - 1)
# Shapes that reach the pivoting kernel, the Gram tableau, and the Householder one.
SHAPES = [(30, 5), (60, 30), (6, 20)]


def assert_optimal(W, X, H, sum_to_one=False, l1=0.0):
    gradient = W.T @ (X - W @ H) - l1 / 2
    if sum_to_one:
        assert_allclose(H.sum(axis=0), 1, rtol=1e-14)
        gradient -= (gradient * H).sum(axis=0)
    assert H.min() >= 0
    assert gradient.max() < 1e-10
    assert np.abs(gradient[H > 0]).max(initial=0) < 1e-10


def problem(m, r, n=37):
    rng = np.random.default_rng([m, r])
    W = rng.random((m, r))
    return W, add_noise(W @ sparse_abundances(r, n, 3), 0.2)


@pytest.mark.parametrize("kind", KINDS)
@given(seed=seeds, m=st.integers(1, 9), r=st.integers(1, 6), sum_to_one=st.booleans())
def test_residual_matches_brute_force(kind, seed, m, r, sum_to_one):
    rng = np.random.default_rng(seed)
    W = awkward_atoms(kind, m, r, rng)
    exact = W @ sparse_abundances(r, 1, min(r, 2), seed)
    X = np.c_[rng.standard_normal(m), exact, exact * (1 + 1e-7 * rng.standard_normal((m, 1)))]
    together = nnls(W, X, sum_to_one=sum_to_one)
    for j, x in enumerate(X.T):
        best, alone = brute_force(W, x, sum_to_one)[-1], nnls(W, x, sum_to_one=sum_to_one)
        for h, reported in (
            (together.H[:, j], together.squared_errors[j]),
            (alone.H, alone.squared_errors[0]),
        ):
            residual, slack = np.linalg.norm(x - W @ h), 1e-11 * np.linalg.norm(x) + 1e-300
            assert h.min() >= 0
            assert not sum_to_one or h.sum() == pytest.approx(1, abs=1e-14)
            assert residual <= best * (1 + 1e-10) + slack
            assert np.sqrt(reported) == pytest.approx(residual, rel=1e-7, abs=slack)


@pytest.mark.parametrize(("sum_to_one", "l1"), [(False, 0.0), (True, 0.0), (False, 0.7), (False, 1e3)])
@given(seed=seeds, m=st.integers(1, 50), r=st.integers(1, 40), kind=st.sampled_from(KINDS[:4]))
def test_optimality_conditions(seed, m, r, kind, sum_to_one, l1):
    rng = np.random.default_rng(seed)
    W, X = awkward_atoms(kind, m, r, rng), rng.random((m, 11)) - 0.2
    result = nnls(W, X, sum_to_one=sum_to_one, l1=l1)
    assert_optimal(W, X, result.H, sum_to_one, l1)
    assert_allclose(result.squared_errors, ((X - W @ result.H) ** 2).sum(axis=0), rtol=1e-7, atol=1e-20)


def test_inputs_that_broke_other_solvers(shared):
    files = sorted(shared("data/nnls").glob("*.npz"))
    assert len(files) >= 9
    for case in map(np.load, files):
        A, b = case["A"], case["b"]
        for h in (nnls(A, b).H, nnls(A, np.c_[b, b]).H[:, 1], nnls_vector(A, b)):
            assert h.min() >= 0
            assert np.linalg.norm(A @ h - b) <= case["rnorm_ref"] + 1e-13 * np.linalg.norm(b)


@pytest.mark.parametrize(
    ("scene", "percent"), [(scenes.jasper, 5.71174), (scenes.urban, 7.22617), (scenes.cuprite, 3.84563)]
)
def test_reference_errors(shared, scene, percent):
    shared("data")
    data = scene()
    assert 100 * nnls(data.W, data.X).relative_error == pytest.approx(percent, abs=6e-6)


@pytest.mark.parametrize("condition", [1e4, 1e7, 1e10, 1e13])
@pytest.mark.parametrize("r", [8, 30])
def test_ill_conditioned_atoms_fit_a_point_of_their_cone(condition, r):
    rng = np.random.default_rng(r)
    left, right = (np.linalg.qr(rng.standard_normal((rows, r)))[0] for rows in (40, r))
    W = left * np.geomspace(1, 1 / condition, r) @ right
    X = W @ rng.random((r, 20))
    assert nnls(W, X).relative_error < 1e-12
    assert nnls(W, X[:, 0]).relative_error < 1e-12


@given(seed=seeds)
def test_nearly_opposite_atoms_are_avoided_when_others_fit(seed):
    rng = np.random.default_rng(seed)
    W, X = rng.standard_normal((12, 70)), rng.standard_normal((12, 3))
    W[:, 0] = 1e-11 * W[:, 0] - W[:, 1]
    assert nnls(W, X).relative_error < 1e-12


@pytest.mark.parametrize("sum_to_one", [False, True])
@pytest.mark.parametrize(("r", "k"), [(4, 2), (12, 5), (20, 3), (30, 8), (60, 4)])
def test_rounding_noise_becomes_exact_zeros(r, k, sum_to_one):
    W, H = smooth_spectra(150, r), sparse_abundances(r, 400, k)
    X = W @ H
    result = nnls(W, X, sum_to_one=sum_to_one)
    assert_array_equal(result.H > 0, H > 0)
    assert result.relative_error < 1e-12
    for j in range(20):
        assert_array_equal(nnls(W, X[:, j], sum_to_one=sum_to_one).H > 0, H[:, j] > 0)


@pytest.mark.parametrize("noise", [1e-3, 1e-6, 1e-9, 1e-12])
def test_error_of_a_close_fit_is_accurate(noise):
    W = smooth_spectra(50, 5)
    X = add_noise(W @ sparse_abundances(5, 100, 3), noise)
    result = nnls(W, X)
    assert result.relative_error == pytest.approx(
        np.linalg.norm(X - W @ result.H) / np.linalg.norm(X), rel=1e-3
    )
    assert result.relative_error == pytest.approx(noise, rel=0.2)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [1e-200, 1e-150, 1e150, 1e200])
def test_units_do_not_matter(shape, scale):
    W, X = problem(*shape)
    atom_scales = np.geomspace(1e-21, 1e9, shape[1])
    for data in (X, X[:, :1]):
        plain, scaled = nnls(W, data), nnls(W * atom_scales, data * scale)
        assert_allclose(scaled.H / scale * atom_scales[:, None], plain.H, atol=1e-9)
        assert scaled.relative_error == pytest.approx(plain.relative_error, abs=1e-12)
        assert scaled.data_norm / scale == pytest.approx(np.linalg.norm(data))
        plain, scaled = (nnls(W * c, data * c, sum_to_one=True) for c in (1, scale))
        assert_allclose(scaled.H, plain.H, atol=1e-9)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        read_only,
        np.ndarray.tolist,
        pd.DataFrame,
        scipy.sparse.csr_array,
        scipy.sparse.coo_matrix,
        lambda X: scipy.sparse.csc_array(X.astype(np.int8)),
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.float16, order="F"),
        lambda X: X.astype(np.int16),
        lambda X: X.astype(">f8"),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
    ],
)
def test_every_kind_of_array_gives_one_answer(convert, shape):
    W, X = problem(*shape)
    X = np.round(40 * X)
    X[:, 3] = 0
    result, expected = nnls(W, convert(X)), nnls(W, X)
    assert_allclose(result.H, expected.H, atol=1e-8)
    assert result.relative_error == pytest.approx(expected.relative_error)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint16])
@pytest.mark.parametrize("order", "CF")
def test_large_input_is_not_copied(dtype, order):
    W, X = problem(200, 4, 30_000)
    X = np.abs(1000 * X).astype(dtype, order=order)
    first = nnls(W, X, n_jobs=2)
    tracemalloc.start()
    second = nnls(W, X, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3
    assert_array_equal(first.H, second.H)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csc_array])
@pytest.mark.parametrize("sum_to_one", [False, True])
def test_samples_with_too_few_entries_are_left_out(shape, convert, sum_to_one):
    W, X = problem(*shape)
    clean = nnls(W, X[:, 1:], sum_to_one=sum_to_one)
    X[1:, 0] = np.nan
    result = nnls(W, convert(X), sum_to_one=sum_to_one)
    assert np.isnan(result.H[:, 0]).all()
    assert np.isnan(result.squared_errors[0])
    assert_allclose(result.H[:, 1:], clean.H, atol=1e-9)
    assert result.relative_error == pytest.approx(clean.relative_error)
    assert np.isnan(nnls(W, X[:, 0]).H).all()


def test_degenerate_input():
    W = np.eye(3)[:, :2]
    empty = nnls(W, np.empty((3, 0)))
    assert (empty.H.shape, empty.relative_error) == ((2, 0), 0)
    zero = nnls(W, np.zeros((3, 4)))
    assert (zero.H.any(), zero.relative_error) == (False, 0)
    assert nnls(0 * W, np.ones((3, 4))).relative_error == 1
    assert_allclose(nnls(W, np.zeros((3, 4)), sum_to_one=True).H, 0.5)
    assert_allclose(nnls([[2]], [6]).H, [3])


@pytest.mark.parametrize(
    ("W", "X", "options", "message"),
    [
        (np.eye(2), np.ones(3), {}, "same number of rows"),
        (np.ones(2), np.ones(2), {}, "W must be a matrix"),
        (np.eye(2), np.ones((2, 2, 2)), {}, "X must be a matrix"),
        (np.ones((2, 0)), np.ones(2), {}, "at least one"),
        (np.diag([np.nan, np.nan]), np.ones(2), {}, "W has NaN"),
        (np.diag([1, np.inf]), np.eye(2), {}, "W has an infinite"),
        (np.eye(2), np.array([1, np.inf]), {}, "X has an infinite"),
        (np.eye(2), np.diag([1, -np.inf]), {}, "X has an infinite .* column 1"),
        (np.full((9, 2), 1e308), np.eye(9), {}, "overflow"),
        (np.eye(2), np.eye(2) * 1j, {}, "real numbers"),
        (np.eye(2), np.eye(2), {"l1": -1}, "l1"),
        (np.eye(2), np.eye(2), {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_is_named(W, X, options, message):
    with pytest.raises(InputError, match=message):
        nnls(W, X, **options)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("sum_to_one", [False, True])
def test_gram_form_is_optimal_from_any_start(shape, sum_to_one):
    W, X = problem(*shape)
    guess = np.random.default_rng(0).standard_normal((shape[1], X.shape[1]))
    for start in (None, guess, 0 * guess, nnls(W, X).H):
        assert_optimal(W, X, nnls_gram(W.T @ W, W.T @ X, start=start, sum_to_one=sum_to_one), sum_to_one)
    assert nnls_gram(0 * W.T @ W, 0 * guess, sum_to_one=sum_to_one).sum(axis=0) == pytest.approx(
        int(sum_to_one)
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("sum_to_one", [False, True])
def test_the_reduced_dictionary_gives_the_same_fit(shape, sum_to_one):
    W, X = problem(*shape)
    dictionary = Dictionary(W)
    H = nnls_lengths(dictionary.reduced, dictionary.basis.T @ X, sum_to_one)[0]
    assert_optimal(W, X, H, sum_to_one)
