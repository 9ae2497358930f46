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
        ("jasper/jasperRidge2_R198.mat", "Y", "jasper/Jasper_GT.mat", 0.031),
        ("urban/urban_undersampled4.mat", "M", "urban/end4_groundTruth.mat", 0.05),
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
        (without_pure_pixels(), 0, "likelihood", 1e-6),
        (without_pure_pixels(), 1e-6, "minvol", 1e-5),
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


@pytest.mark.parametrize("seed", range(3))
def test_a_uniform_background_does_not_pull_the_facets_in(seed):
    pairs = np.array([np.eye(5)[[a, b]].mean(axis=0) for a in range(5) for b in range(a)]).T
    W, H = smooth_spectra(60, 5, seed), np.hstack([pairs.repeat(60, axis=1), np.full((5, 5000), 0.2)])
    assert angle(find_endmembers(add_noise(W @ H, 0.03, seed), 5), W) < 0.01


@pytest.mark.parametrize("seed", [0, 10])
def test_samples_of_bare_noise_become_no_component(seed):
    W, times = smooth_spectra(80, 3, seed), np.linspace(-3.5, 11, 100) - np.array([[0], [3], [6]])
    H = np.random.default_rng(0).permutation(np.exp(-(times**2) / 2), axis=1)
    assert angle(find_endmembers(add_noise(W @ H, 0.003, seed), 3), W) < 0.01


def test_uneven_noise_is_found_and_weighted_as_if_it_had_been_given():
    rng = np.random.default_rng(0)
    deviations = 0.01 * rng.lognormal(0, 1, 60)
    X = rng.normal(W_TRUE @ without_pure_pixels(), deviations[:, None])
    found, given = find_endmembers(X, 4), find_endmembers(X, 4, noise=deviations)
    assert found.noise.kind == given.noise.kind == "band"
    assert angle(found) < 1.3 * angle(given) < angle(find_endmembers(X, 4, noise=0.01)) / 2


@pytest.mark.parametrize("method", ["auto", "minvol", "snpa"])
def test_gaps_cost_little(method):
    X = add_noise(W_TRUE @ with_pure_pixels(200), 0.02)
    gapped = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    found = find_endmembers(gapped, "auto", method=method)
    assert found.W.shape == (60, 4)
    assert angle(found) < 2 * angle(find_endmembers(X, 4, method=method))


def test_known_components_come_first_and_unchanged():
    known = W_TRUE[:, [2]] / 10
    found = find_endmembers(add_noise(W_TRUE @ with_pure_pixels(200), 0.01), 4, known=known)
    np.testing.assert_array_equal(found.W[:, :1], known)
    assert (found.known, found.method) == (1, "weighted")
    assert angle(found) < 0.02


def test_uncertainties_do_not_widen_the_cone_of_varying_materials():
    rng, H = np.random.default_rng(0), with_pure_pixels(400)
    shapes = np.cos(np.outer(np.linspace(0, np.pi, 60), np.arange(1, 13))) / np.arange(1, 13) ** 0.5
    X = sum(
        w[:, None] * (1 + shapes @ rng.normal(0, 0.07, (12, 1200))) * h
        for w, h in zip(W_TRUE.T, H, strict=True)
    )
    found = find_endmembers(X, 4, noise=0.001 + 0.002 * abs(X))
    assert found.method == "purest"
    assert angle(found) < 0.04


def test_exact_data_is_fitted_exactly_at_a_high_rank_and_beyond_its_own():
    W = np.random.default_rng(0).random((40, 18))
    X = W @ sparse_abundances(18, 500, 3)
    assert angle(find_endmembers(X, 18), W) < 1e-9
    assert nnls(find_endmembers(X, 20).W, X).relative_error < 1e-12


def test_a_nonnegative_rank_above_the_rank_is_reached():
    X = np.tile([[1.0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 1]], (2, 5))
    assert np.linalg.matrix_rank(X) == 3
    assert nnls(find_endmembers(X, 4).W, X).relative_error < 1e-9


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
        (np.ones((3, 9)), {"known": np.ones((2, 1))}, "3 rows"),
        (np.ones((3, 9)), {"known": np.eye(3, 2)}, "counts the 2 known"),
        (np.ones((3, 9)), {"known": np.ones(3), "method": "spa"}, "default method"),
        (np.ones((3, 9)), {"noise": -1}, "positive"),
    ],
)
def test_bad_input_is_named(X, options, cause):
    with pytest.raises(InputError, match=cause):
        find_endmembers(X, **{"rank": 1, **options})
