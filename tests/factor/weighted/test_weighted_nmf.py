import tracemalloc

import numpy as np
import pytest
from scipy import optimize, sparse, special

from unicone import InputError
from unicone.factor import compare_factors, minvol_nmf
from unicone.factor.weighted import completed, sparse_counts, varying_spectra, weighted_nmf
from unicone.factor.weighted.half_step import half_step
from unicone.noise import NoiseModel, checked_noise
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

W = smooth_spectra(30, 4, seed=5)
H = sparse_abundances(4, 600, 2, seed=5)
H = H[:, H.max(axis=0) < 0.85]
MEAN = W @ H


def angle(found, truth=W):
    return compare_factors(found, truth).mean_angle


def uncertain(seed=0):
    rng = np.random.default_rng(seed)
    deviations = 0.01 * MEAN.mean() * rng.lognormal(0, 1.2, MEAN.shape)
    return rng.normal(MEAN, deviations), deviations


def catalogue(dispersion, seed=0):
    rng = np.random.default_rng(seed)
    profiles = rng.dirichlet(np.full(40, 0.3), 5).T
    mean = profiles @ (rng.lognormal(6, 1.5, (5, 150)) * (rng.random((5, 150)) < 0.6))
    return NoiseModel.counts(dispersion).draw(mean, rng), profiles


def documents(seed=0):
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(400, 0.05), 6).T
    return sparse.csc_array(rng.poisson(topics @ rng.dirichlet(np.full(6, 0.1), 500).T * 25)), topics


def with_gaps(X, share=0.2):
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


@pytest.fixture
def few_entries_count_as_many(monkeypatch):
    monkeypatch.setattr(sparse_counts, "_FEWEST_ENTRIES", 0)


@pytest.mark.parametrize("fixed", [0, 2])
def test_a_half_step_is_the_nonnegative_least_squares_fit(fixed):
    rng = np.random.default_rng(0)
    A, Y, weights = rng.normal(size=(12, 5)), rng.normal(size=(12, 21)), rng.random((12, 21))
    first, second = np.triu_indices(5)
    start = rng.random((5, 21))
    found, grams = start.copy(), (A[:, first] * A[:, second]).T @ weights
    half_step(grams, A.T @ (weights * Y), np.zeros((5, 6)), np.ones(21), fixed, found, np.empty((70, 8)))
    np.testing.assert_array_equal(found[:fixed], start[:fixed])
    for j, root in enumerate(np.sqrt(weights).T):
        left = Y[:, j] - A[:, :fixed] @ start[:fixed, j]
        best = optimize.lsq_linear(A[:, fixed:] * root[:, None], left * root, (0, np.inf), "bvls").x
        np.testing.assert_allclose(found[fixed:, j], best, atol=1e-9)


def test_uncertainties_bring_the_components_nearer():
    X, deviations = uncertain()
    fit = minvol_nmf(X, 4, noise=deviations)
    assert fit.chi_square == pytest.approx(np.square((X - fit.W @ fit.H) / deviations).sum())
    assert fit.relative_error == pytest.approx(np.linalg.norm(X - fit.W @ fit.H) / np.linalg.norm(X))
    assert fit.chi_square < X.size
    assert fit.convergence.status == "converged"
    assert angle(fit.W) < min(0.005, angle(minvol_nmf(X, 4).W) / 5)


def test_without_a_penalty_both_factors_meet_the_optimality_conditions():
    X, deviations = uncertain()
    fit = minvol_nmf(X, 4, noise=deviations, penalty=0)
    weights = deviations**-2
    residuals = weights * (X - fit.W @ fit.H)
    for factor, slopes, curvatures in (
        (fit.H, fit.W.T @ residuals, fit.W.T**2 @ weights),
        (fit.W, residuals @ fit.H.T, weights @ fit.H.T**2),
    ):
        in_deviations = slopes / np.sqrt(curvatures)
        assert np.where(factor > 0, np.abs(in_deviations), in_deviations).max() < 0.2


def test_a_fit_beyond_its_stated_noise_gives_up_little_for_volume():
    X, deviations = uncertain()
    X = X * np.random.default_rng(0).lognormal(0, 0.03, X.shape)
    plain, default = (minvol_nmf(X, 4, noise=deviations, penalty=penalty) for penalty in (0, None))
    assert X.size < plain.chi_square
    assert default.chi_square < 1.02 * plain.chi_square


@pytest.mark.parametrize("shape", [(30, 1), (1, MEAN.shape[1])])
def test_noise_by_band_or_by_sample_is_a_scaling(shape):
    rng = np.random.default_rng(0)
    deviations = 0.003 * rng.lognormal(0, 1.5, shape)
    X = rng.normal(MEAN, deviations)
    fit, scaled = minvol_nmf(X, 4, noise=deviations), minvol_nmf(X / deviations, 4)
    assert angle(fit.W, scaled.W * (deviations if shape[1] == 1 else 1)) < 1e-6
    assert fit.chi_square == pytest.approx(scaled.chi_square)
    assert angle(minvol_nmf(sparse.csr_array(X), 4, noise=deviations).W, fit.W) < 1e-6


@pytest.mark.parametrize("by_entry", [False, True])
@pytest.mark.parametrize("normalization", ["endmembers", "abundances", "simplex"])
def test_the_normalizations_hold_under_any_noise(normalization, by_entry):
    X, deviations = uncertain()
    fit = minvol_nmf(
        with_gaps(X), 4, noise=deviations if by_entry else deviations[:1], normalization=normalization
    )
    sums = {"endmembers": fit.W.sum(axis=0), "abundances": fit.H.sum(axis=1), "simplex": fit.H.sum(axis=0)}
    np.testing.assert_allclose(sums[normalization], 1)
    assert angle(fit.W) < (0.01 if by_entry else 0.25)


def test_the_units_of_each_band_the_memory_order_and_the_threads_change_nothing():
    X, deviations = (np.tile(part, 6) for part in uncertain())
    units = 10.0 ** np.random.default_rng(0).integers(95, 105, (30, 1))
    plain = minvol_nmf(X, 4, noise=deviations, n_jobs=1)
    np.testing.assert_array_equal(minvol_nmf(X, 4, noise=deviations, n_jobs=3).W, plain.W)
    scaled = minvol_nmf(np.asfortranarray(X * units), 4, noise=deviations * units)
    assert angle(scaled.W / units, plain.W) < 1e-6


def test_passing_the_objective_back_resumes():
    X, deviations = uncertain()
    fit = minvol_nmf(X, 4, noise=deviations)
    again = minvol_nmf(X, 4, noise=deviations, init=fit.W, penalty=fit.penalty, offset=fit.offset)
    assert again.convergence.iterations <= 16
    np.testing.assert_allclose(again.W, fit.W, atol=2e-4)


@pytest.mark.parametrize("level", [0.01, 0.05])
def test_a_fifth_missing_costs_less_than_twice_the_angle(level):
    X = add_noise(MEAN, level)
    fit = minvol_nmf(with_gaps(X), 4)
    assert np.isfinite(fit.H).all()
    assert angle(fit.W) < 2 * angle(minvol_nmf(X, 4).W)


def test_exact_data_with_gaps_is_recovered_and_an_empty_sample_has_no_abundances():
    X = with_gaps(MEAN)
    X[:, 0], X[2:, 1] = np.nan, np.nan
    fit = minvol_nmf(np.ma.masked_invalid(X), 4)
    assert angle(fit.W) < 1e-8
    assert np.flatnonzero(np.isnan(fit.H).any(axis=0)).tolist() == [0, 1]


def test_a_target_error_counts_the_entries_that_are_there():
    fit = minvol_nmf(with_gaps(add_noise(MEAN, 0.02)), 4, target_error=0.03)
    assert 0.027 < fit.relative_error <= 0.03


def test_completion_fills_the_gaps_and_touches_nothing_else():
    X = with_gaps(MEAN, 0.4)
    filled = completed(X, 4, NoiseModel())
    np.testing.assert_array_equal(filled[~np.isnan(X)], MEAN[~np.isnan(X)])
    np.testing.assert_allclose(filled, MEAN, atol=1e-8)


@pytest.mark.parametrize("dispersion", [0.0, 0.05])
def test_counts_give_their_profiles_and_their_dispersion(dispersion):
    X, profiles = catalogue(dispersion)
    fit = minvol_nmf(X, 5, noise="counts")
    assert fit.noise.dispersion == pytest.approx(dispersion, rel=0.3)
    assert angle(fit.W, profiles) < min(0.07, angle(minvol_nmf(X, 5).W, profiles))
    assert angle(minvol_nmf(with_gaps(X), 5, noise="counts").W, profiles) < 0.09
    assert angle(minvol_nmf(sparse.csr_array(X.astype(int)), 5, noise="counts").W, fit.W) < 1e-6


def test_a_given_model_of_counts_is_kept():
    assert minvol_nmf(catalogue(0.05)[0], 5, noise=NoiseModel.counts()).noise.dispersion == 0


@pytest.mark.usefixtures("few_entries_count_as_many")
def test_sparse_counts_reach_the_divergence_of_scikit_learn():
    from sklearn.decomposition import NMF

    X, topics = documents()
    peer = NMF(6, beta_loss="kullback-leibler", solver="mu", random_state=0)
    theirs = (peer.fit_transform(X.T) @ peer.components_).T
    dense = minvol_nmf(X.toarray(), 6, noise=NoiseModel.counts())
    fit = minvol_nmf(X, 6, noise="counts")
    assert (
        special.kl_div(X.toarray(), fit.W @ fit.H).sum() <= 1.001 * special.kl_div(X.toarray(), theirs).sum()
    )
    assert angle(fit.W, topics) < 0.1
    np.testing.assert_allclose(dense.W, fit.W, atol=1e-9)


def test_sparse_counts_stay_sparse():
    rng = np.random.default_rng(0)
    X = sparse.coo_array((np.ones(30_000), rng.integers(6000, size=(2, 30_000))))
    minvol_nmf(X, 2, noise="counts", max_iter=1)
    tracemalloc.start()
    minvol_nmf(X, 2, noise="counts", max_iter=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000 * 6000 * 8 / 20


@pytest.mark.usefixtures("few_entries_count_as_many")
@pytest.mark.parametrize("kind", ["white", "entries", "counts", "documents"])
def test_known_components_stay_as_given_and_the_others_are_found(kind):
    X, truth, noise = {
        "white": (add_noise(MEAN, 0.01), W, NoiseModel(0.01 * MEAN.mean(), estimated=True)),
        "entries": (uncertain()[0], W, checked_noise(uncertain()[1], MEAN.shape)),
        "counts": (*catalogue(0), NoiseModel.counts()),
        "documents": (*documents(), NoiseModel.counts()),
    }[kind]
    rank, known = truth.shape[1], truth[:, [3, 1]] * [7.0, 1e-3]
    fit = weighted_nmf(X, rank, noise, known=known)
    np.testing.assert_array_equal(fit.W[:, :2], known)
    assert compare_factors(fit.W, truth).angles.max() < {"white": 0.01, "entries": 0.01}.get(kind, 0.12)
    assert (fit.W @ fit.H).sum() == pytest.approx(X.sum(), rel=0.03)
    np.testing.assert_array_equal(weighted_nmf(X, rank, noise, known=truth).W, truth)


def test_a_warm_start_keeps_its_order():
    X, deviations = uncertain()
    start = np.abs(add_noise(W, 0.05))[:, ::-1]
    fit = weighted_nmf(X, 4, checked_noise(deviations, X.shape), init=start)
    assert compare_factors(fit.W, W).order.tolist() == [3, 2, 1, 0]
    assert angle(fit.W) < angle(start) / 5


@pytest.mark.parametrize("seed", range(40))
def test_small_and_degenerate_tables_give_finite_factors(seed):
    rng = np.random.default_rng(seed)
    m, n = rng.integers(1, 9, 2)
    rank = rng.integers(1, min(m, n) + 1)
    X = rng.poisson(np.outer(rng.random(m), rng.random(n)) * rng.choice([1, 30, 1e9])).astype(float)
    X[rng.random(X.shape) < 0.2 * (seed % 3 == 0)] = np.nan
    X[:, 0] = np.arange(m) % 3 + (m == 1)
    noise = "counts" if seed % 2 else rng.lognormal(0, 3, X.shape)
    fit = minvol_nmf(X, rank, noise=noise, restarts=int(seed % 5 == 0))
    assert np.isfinite(fit.W).all()
    assert fit.W.min() >= 0
    np.testing.assert_allclose(fit.W.sum(axis=0), 1)
    assert np.isfinite(fit.chi_square)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"noise": 0}, "positive"),
        ({"noise": -np.ones((3, 4))}, "positive"),
        ({"noise": np.ones((4, 3))}, "transpose"),
        ({"noise": "poisson"}, "counts"),
        ({"noise": "counts", "X": np.eye(3) - 0.5}, "negative"),
        ({"noise": "counts", "target_error": 0.1}, "target_error"),
        ({"X": [[1, 2], [np.nan, np.nan]]}, "row 1"),
        ({"X": [[1, np.inf], [1, np.nan]]}, "infinite"),
    ],
)
def test_bad_input_is_refused_by_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        minvol_nmf(**{"X": np.ones((3, 4)), "rank": 2} | options)


def test_only_many_spectra_that_vary_are_left_to_their_purest_samples():
    rng = np.random.default_rng(0)
    abundances = sparse_abundances(4, 1000, 2)
    deviations = 0.002 * rng.lognormal(0, 0.7, (30, 1000))
    noise, steady = checked_noise(deviations, deviations.shape), rng.normal(W @ abundances, deviations)
    varying = steady * (1 + 0.15 * smooth_spectra(30, 12, seed=1) @ rng.normal(size=(12, 1000)))
    mended = varying_spectra(with_gaps(varying, 0.02), 4, noise)
    assert np.linalg.norm(mended - varying) < 0.05 * np.linalg.norm(varying)
    assert varying_spectra(steady, 4, noise) is None
    assert (
        varying_spectra(rng.lognormal(0, 1, (30, 9)) ** 2 @ rng.lognormal(0, 1, (9, 1000)), 4, noise) is None
    )
