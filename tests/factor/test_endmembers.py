import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from scipy.io import loadmat

from unicone import InputError
from unicone.factor import METHODS, compare_factors, find_endmembers
from unicone.leastsq import nnls
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

W_TRUE = smooth_spectra(60, 4, seed=3)


def with_pure_pixels(n=600):
    return np.hstack([sparse_abundances(4, n, k) for k in (1, 2, 3)])


def without_pure_pixels():
    H = sparse_abundances(4, 3000, 2)
    return H[:, H.max(axis=0) < 0.8]


def angle(found, W=W_TRUE):
    return compare_factors(found.W, W).mean_angle


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("image", "name", "reference", "target"),
    [
        ("samson/Samson.mat", "V", "samson/Samson_GT.mat", 0.025),
        ("jasper/jasperRidge2_R198.mat", "Y", "jasper/Jasper_GT.mat", 0.05),
        ("urban/urban_undersampled4.mat", "M", "urban/end4_groundTruth.mat", 0.06),
    ],
)
def test_default_is_accurate_on_real_scenes(shared, image, name, reference, target, seed):
    X, W = loadmat(shared(f"data/{image}"))[name], loadmat(shared(f"data/{reference}"))["M"]
    assert angle(find_endmembers(X, W.shape[1], seed=seed), W) <= target


@pytest.mark.parametrize("sum_to_one", [False, True])
@pytest.mark.parametrize(
    ("H", "noise", "method", "tolerance"),
    [
        (with_pure_pixels(), 0, "spa", 1e-6),
        (without_pure_pixels(), 0, "minvol", 1e-6),
        (with_pure_pixels(), 0.01, "likelihood", 0.002),
        (without_pure_pixels(), 0.01, "likelihood", 0.002),
    ],
)
def test_the_data_chooses_a_method_that_recovers_it(H, method, noise, tolerance, sum_to_one):
    found = find_endmembers(add_noise(W_TRUE @ H, noise), 4, sum_to_one=sum_to_one)
    assert found.method == method
    assert angle(found) < tolerance
    np.testing.assert_allclose(found.W[:, compare_factors(found.W, W_TRUE).order], W_TRUE, atol=3 * tolerance)


@pytest.mark.parametrize("H", [with_pure_pixels(), without_pure_pixels()])
def test_outliers_shade_and_empty_pixels_do_no_harm(H):
    rng = np.random.default_rng(0)
    X = add_noise(W_TRUE @ H * rng.uniform(0.5, 1.5, H.shape[1]), 0.01)
    X[:, :6], X[:, 6:40] = rng.random((60, 6)), 0
    assert angle(find_endmembers(X, 4)) < 0.015


@pytest.mark.parametrize("purity", [1, 0.8])
def test_heavy_noise_biases_the_cone_neither_way(purity):
    W, H = smooth_spectra(50, 6), sparse_abundances(6, 3000, 2)
    X = add_noise(W @ H[:, H.max(axis=0) <= purity], 0.08)
    default = angle(find_endmembers(X, 6), W)
    assert default < 0.015
    assert default < 0.7 * min(angle(find_endmembers(X, 6, method=m), W) for m in ("minvol", "sspa"))


def test_outliers_take_no_source_where_the_spectra_are_alike():
    W = smooth_spectra(30, 5) + 1
    X = add_noise(W @ sparse_abundances(5, 2000, 2), 0.02)
    X[:, :5] = 3 * np.random.default_rng(0).random((30, 5))
    found = find_endmembers(X, 5)
    assert angle(found, W) < 0.01
    assert "without 5 of the samples" in found.notes[0]


def test_the_brightness_of_the_spectra_does_not_change_their_recovery():
    W = W_TRUE * [0.1, 1, 1, 3]
    assert angle(find_endmembers(W @ without_pure_pixels(), 4), W) < 1e-6


def test_lone_pure_pixels_are_enough_in_clean_data():
    W = smooth_spectra(60, 7)
    H = np.hstack([np.eye(7), np.random.default_rng(0).dirichlet(np.full(7, 50), 5000).T])
    found = find_endmembers(add_noise(W @ H, 1e-5), 7)
    assert (found.method, found.from_pixels, found.notes) == ("spa", True, ())
    assert angle(found, W) < 1e-4


def test_a_rare_material_is_found_in_a_large_scene():
    common = np.hstack([sparse_abundances(3, 20_000, k) for k in (1, 2)])
    X = np.hstack([W_TRUE[:, :3] @ common, W_TRUE[:, [3] * 20]])
    assert compare_factors(find_endmembers(add_noise(X, 0.02), 4).W, W_TRUE).angles.max() < 0.02


def test_a_small_target_beats_a_second_shade_of_the_background():
    rng = np.random.default_rng(0)
    lawn = W_TRUE[:, [0]] + 0.08 * W_TRUE[:, [1]] * rng.random(5000) ** 2
    X = add_noise(np.hstack([lawn, W_TRUE[:, [2] * 8]]), 0.003)
    assert angle(find_endmembers(X, 2), W_TRUE[:, [0, 2]]) < 0.03


@pytest.mark.parametrize("H", [with_pure_pixels(), without_pure_pixels()])
def test_units_storage_and_threads_do_not_matter(H):
    X = add_noise(W_TRUE @ H, 0.02)
    X.flags.writeable = False
    W = find_endmembers(X, 4, n_jobs=1).W
    np.testing.assert_array_equal(find_endmembers(X, 4, n_jobs=3).W, W)
    for unit in (1e-150, 1e150):
        np.testing.assert_allclose(find_endmembers(X * unit, 4).W / unit, W, atol=1e-6)
    for form in (np.asfortranarray, sparse.csr_array, pd.DataFrame):
        np.testing.assert_allclose(find_endmembers(form(X), 4).W, W, atol=1e-6)


def test_topics_are_found_in_sparse_counts():
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(800, 0.02), 4).T
    X = sparse.csc_array(rng.poisson(80 * topics @ with_pure_pixels(250)))
    assert angle(find_endmembers(X, 4), topics) < 0.1


def test_automatic_rank_comes_with_its_evidence():
    found = find_endmembers(add_noise(W_TRUE @ with_pure_pixels(), 0.02), "auto")
    assert found.W.shape == (60, 4)
    assert found.rank_estimate.rank == 4


def test_a_target_error_implies_minimum_volume_and_reports_a_miss():
    found = find_endmembers(add_noise(W_TRUE @ with_pure_pixels(100), 0.05), 4, target_error=0.001)
    assert found.method == "minvol"
    assert "out of reach" in found.notes[0]


@pytest.mark.parametrize(("method", "single"), [("snpa", True), ("sspa", False), ("auto", False)])
def test_single_pixels_are_declared(method, single):
    X = add_noise(W_TRUE @ with_pure_pixels(), 0.02)
    assert find_endmembers(X, 4, method=method).from_pixels is single


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@given(
    arrays(np.int8, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(-1, 3)), st.data()
)
def test_any_small_matrix_gives_finite_nonnegative_spectra(method, X, choices):
    X[0, 0] = 1
    rank = choices.draw(st.integers(1, min(X.shape)) | st.just("auto"))
    found = find_endmembers(X, rank, method=method, k=2, sum_to_one=choices.draw(st.booleans()))
    assert found.W.shape == (len(X), found.rank_estimate.rank if rank == "auto" else rank)
    assert np.isfinite(found.W).all()
    assert found.W.min() >= 0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("shape", "rank"), [((1, 1), 1), ((1, 50), 1), ((50, 1), 1), ((6, 500), 3)])
def test_constant_data_is_fitted_exactly(method, shape, rank):
    X = np.full(shape, 7.0)
    assert nnls(find_endmembers(X, rank, method=method, k=1).W, X).relative_error < 1e-6


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        (np.zeros((3, 4)), {}, "no positive entry"),
        (np.ones((3, 0)), {}, "empty"),
        ([[np.nan, np.nan], [1, 1]], {}, "no entry with a weight"),
        ([[1, np.inf], [1, 1]], {}, "infinite"),
        (np.ones(3), {}, "matrix"),
        (np.ones((3, 9)), {"rank": 4}, "at most 3"),
        (np.ones((3, 9)), {"rank": "best"}, "'auto'"),
        (np.ones((3, 9)), {"method": "spa", "penalty": 0.1}, "minvol"),
    ],
)
def test_bad_input_is_named(X, options, cause):
    with pytest.raises(InputError, match=cause):
        find_endmembers(X, **{"rank": 1, **options})
