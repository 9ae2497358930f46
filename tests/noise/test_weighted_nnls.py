import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.leastsq.oracles import KINDS, awkward_atoms, brute_force
from unicone import InputError, nnls
from unicone.leastsq import nnls_grams, weighted_grams
from unicone.noise import NoiseModel

SHAPES = {"number": (), "band": (12, 1), "sample": (1, 30), "entry": (12, 30)}


def problem(kind="entry", r=4, seed=0):
    rng = np.random.default_rng(seed)
    W = rng.random((12, r))
    X = W @ (rng.random((r, 30)) * (rng.random((r, 30)) < 0.6)) + 0.1 * rng.standard_normal((12, 30))
    return W, X, np.exp(rng.standard_normal(SHAPES[kind]))


def column_by_column(W, X, deviations, **options):
    weights = np.where(np.isnan(X), 0, 1 / np.broadcast_to(deviations, X.shape))
    pairs = zip(np.nan_to_num(X).T, weights.T, strict=True)
    return np.transpose([nnls(W * w[:, None], x * w, **options).H for x, w in pairs])


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("options", [{}, {"sum_to_one": True}, {"l1": 0.5}])
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("gaps", [False, True])
def test_weights_and_gaps_match_scaling_each_sample(kind, options, convert, gaps):
    W, X, deviations = problem(kind)
    X[[1, 5, 5], [2, 2, 7]] = np.nan if gaps else 0
    fit = nnls(W, convert(X), noise=deviations, **options)
    assert_allclose(fit.H, column_by_column(W, X, deviations, **options), atol=1e-9)
    residuals = X - W @ fit.H
    assert fit.chi_square == pytest.approx(np.nansum((residuals / deviations) ** 2))
    assert_allclose(fit.squared_errors, np.nansum(residuals**2, axis=0))
    assert fit.relative_error == pytest.approx(np.sqrt(np.nansum(residuals**2) / np.nansum(X**2)))


@given(st.sampled_from(KINDS), st.integers(2, 7), st.integers(2, 5), st.booleans(), st.integers(0, 10**6))
def test_weighted_answers_match_brute_force(kind, m, r, sum_to_one, seed):
    rng = np.random.default_rng(seed)
    W, X, deviations = awkward_atoms(kind, m, r, rng), rng.random((m, 2)), 10 ** rng.uniform(-3, 3, (m, 2))
    H = nnls(W, X, noise=deviations, sum_to_one=sum_to_one).H
    for x, h, s in zip(X.T, H.T, deviations.T, strict=True):
        A, b = W / s[:, None], x / s
        slack = 1e-7 * (np.linalg.norm(b) + np.linalg.norm(abs(A) @ h))
        assert h.min() >= 0
        assert np.linalg.norm(b - A @ h) <= brute_force(A, b, sum_to_one)[-1] + slack


@pytest.mark.parametrize("r", [20, 130])
@pytest.mark.parametrize("kind", ["band", "entry"])
def test_more_components_than_bands(r, kind):
    W, X, deviations = problem(kind, r)
    W -= 0.1
    expected = np.sum(((X - W @ column_by_column(W, X, deviations)) / deviations) ** 2)
    assert nnls(W, X, noise=deviations).chi_square == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_change_nothing(kind, unit):
    W, X, deviations = problem(kind)
    X[3, 4] = np.nan
    plain, scaled = nnls(W, X, noise=deviations), nnls(W * unit, X * unit, noise=deviations * unit)
    assert_allclose(scaled.H, plain.H, atol=1e-10)
    assert (scaled.chi_square, scaled.relative_error) == pytest.approx(
        (plain.chi_square, plain.relative_error)
    )


def test_masks_gaps_in_w_and_infinite_deviations_all_mean_no_weight():
    W, X, deviations = problem()
    expected = nnls(W[1:], X[1:], noise=deviations[1:]).H
    mask = np.zeros(X.shape, bool)
    mask[0] = True
    assert_allclose(nnls(W, np.ma.array(X, mask=mask), noise=deviations * ~mask).H, expected, atol=1e-10)
    assert_allclose(nnls(W, X, noise=np.where(mask, np.inf, deviations)).H, expected, atol=1e-10)
    W[0, 2] = np.nan
    assert_allclose(nnls(W, X, noise=deviations).H, expected, atol=1e-10)
    assert_allclose(nnls(W, X).H, nnls(W[1:], X[1:]).H, atol=1e-10)


@pytest.mark.parametrize("kind", ["number", "band", "sample"])
@pytest.mark.parametrize("l1", [0, 0.5])
def test_many_components_and_samples_with_the_same_gaps(kind, l1):
    rng = np.random.default_rng(0)
    W, X = rng.random((40, 30)), rng.random((40, 30))
    deviations = 1 + rng.random({"number": (), "band": (40, 1), "sample": (1, 30)}[kind])
    X[3, :22] = X[7, 20:23] = X[1:, 0] = np.nan
    fit = nnls(W, X, noise=deviations, l1=l1)
    assert np.isnan(fit.H[:, 0]).all()
    assert_allclose(fit.H[:, 1:], column_by_column(W, X, deviations, l1=l1)[:, 1:], atol=1e-9)
    assert fit.chi_square == pytest.approx(np.nansum(((X - W @ fit.H) / deviations) ** 2))
    assert_allclose(fit.squared_errors[1:], np.nansum((X - W @ fit.H) ** 2, axis=0)[1:])


def test_a_sample_is_kept_only_if_it_is_determined():
    W, X, _ = problem()
    W[1:, 3] = 0
    X[4:, 0] = X[3:, 1] = X[:, 2] = X[0, 3] = np.nan
    assert np.isnan(nnls(W, X).H).all(axis=0).tolist() == [False, True, True, True] + [False] * 26


def counts(seed=0, size=40):
    rng = np.random.default_rng(seed)
    W = rng.dirichlet(np.full(25, 0.3), 6).T
    return W, rng.poisson(size * W @ (rng.random((6, 20)) * (rng.random((6, 20)) < 0.5))).astype(float)


@pytest.mark.parametrize("dispersion", [0, 0.2])
@pytest.mark.parametrize("size", [2, 40, 1e7])
@pytest.mark.parametrize("options", [{}, {"sum_to_one": True}, {"l1": 0.5}])
def test_counts_meet_the_conditions_of_maximum_likelihood(dispersion, size, options):
    W, X = counts(size=size)
    W *= size if "sum_to_one" in options else 1
    X[3, 4] = np.nan
    fit = nnls(W, X, noise=NoiseModel.counts(dispersion), **options)
    mean = W @ fit.H + 1e-12
    variances = mean + dispersion * mean**2
    slopes = W.T @ np.nan_to_num((mean - X) / variances) + options.get("l1", 0) / 2
    if "sum_to_one" in options:
        assert_allclose(fit.H.sum(axis=0), 1)
        slopes -= (slopes * fit.H).sum(axis=0)
    slopes /= W.T @ (mean / variances) + options.get("l1", 0)
    assert fit.optimal == (dispersion == 0)
    assert slopes.min() > -1e-5
    assert abs(slopes[fit.H > 0]).max() < 1e-5
    assert fit.chi_square == pytest.approx(np.nansum((X - mean) ** 2 / variances))


def test_sparse_counts_give_the_dense_answer_in_any_units():
    W, X = counts()
    X[3, 4] = np.nan
    dense = nnls(W, X, noise="counts")
    fit = nnls(W * 1e-30, scipy.sparse.csr_array(X * 1e-30), noise=NoiseModel.counts().scaled(1e-30))
    assert_allclose(fit.H, dense.H, atol=1e-7)
    assert (fit.chi_square, fit.relative_error) == pytest.approx((dense.chi_square, dense.relative_error))


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csc_array])
@pytest.mark.parametrize("c", [0, 0.2])
def test_the_deviance_is_scipys_likelihood_ratio(convert, c):
    W, X = counts()
    H = np.random.default_rng(0).random((6, 20)) * 10
    law = (lambda mean: scipy.stats.nbinom(1 / c, 1 / (1 + c * mean))) if c else scipy.stats.poisson
    expected = 2 * (law(X + 1e-13).logpmf(X) - law(W @ H).logpmf(X)).sum(axis=0)
    assert_allclose(NoiseModel.counts(c).deviance(convert(X), W, H), expected, rtol=1e-7)


@pytest.mark.parametrize("noise", ["counts", "entry"])
def test_threads_change_nothing(noise):
    W, X = counts()
    X = np.tile(X, 200)
    noise = 1 + X if noise == "entry" else noise
    assert_array_equal(nnls(W, X, noise=noise, n_jobs=1).H, nnls(W, X, noise=noise, n_jobs=3).H)


@pytest.mark.parametrize("sum_to_one", [False, True])
def test_one_gram_for_each_column_even_a_singular_one(sum_to_one):
    W, X, deviations = problem()
    weights = deviations**-2
    weights[2:, 0] = weights[:, 1] = 0
    H = nnls_grams(weighted_grams(W, weights), W.T @ (weights * X), sum_to_one=sum_to_one)
    expected = column_by_column(W, X, 1 / np.sqrt(weights + 1e-300), sum_to_one=sum_to_one)
    costs = [(weights * (X - W @ each) ** 2).sum(axis=0) for each in (H, expected)]
    assert_allclose(*costs, atol=1e-7)


@pytest.mark.parametrize(
    ("noise", "cause"),
    [
        (0, "must be positive, but is 0"),
        (np.nan, "must be positive"),
        (np.inf, "finite"),
        (True, "not true or false"),
        ("poisson", "or 'counts'"),
        ("counts", "no negative entry"),
        (np.r_[np.ones(11), -1], "is -1 at row 11"),
        (1 - np.eye(12, 30, 3), "is 0 at row 0, column 3"),
        (np.ones((30, 12)), "transpose it"),
        (np.ones(30), r"shape \(1, 30\)"),
        (NoiseModel(bands=np.ones(5)), "other data"),
    ],
)
def test_bad_noise_is_named(noise, cause):
    with pytest.raises(InputError, match=cause):
        nnls(*problem()[:2], noise=noise)


@pytest.mark.parametrize("noise", [1.0, np.arange(1.0, 26), np.arange(1.0, 501).reshape(25, 20), "counts"])
def test_an_infinite_entry_is_refused(noise):
    W, X = counts()
    X[1, 2] = np.inf
    with pytest.raises(InputError, match="infinite"):
        nnls(W, X, noise=noise)
