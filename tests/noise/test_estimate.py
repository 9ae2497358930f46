import pickle

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose

from unicone import InputError, nnls
from unicone.noise import NoiseModel, Tail, checked_noise, estimate_noise, noise_from_residuals
from unicone.synthetic import smooth_spectra, sparse_abundances

M, N, SIGMA = 48, 600, 0.01
W = smooth_spectra(M, 4)
MEAN = W @ sparse_abundances(4, N, 2)
KINDS = ["white", "band", "sample", "band_and_sample"]


def noisy(kind, seed=0):
    rng = np.random.default_rng(seed)
    bands = np.exp(0.7 * np.random.default_rng(9).standard_normal((M, 1)) * ("band" in kind))
    deviations = SIGMA * bands * np.exp(0.6 * rng.standard_normal(N) * ("sample" in kind))
    return MEAN + deviations * rng.standard_normal(MEAN.shape), deviations


def blind(X):
    return estimate_noise(X)


def fitted(X):
    return noise_from_residuals(X, W * np.nanmax(X), nnls(W * np.nanmax(X), X).H)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("estimate", [blind, fitted])
@pytest.mark.parametrize(("unit", "missing"), [(1, 0), (1e-200, 0), (1e200, 0.2)])
def test_the_simplest_true_kind_is_found_and_applies_to_other_samples(kind, estimate, unit, missing):
    gaps = np.where(np.random.default_rng(5).random(MEAN.shape) < missing, np.nan, unit)
    model = pickle.loads(pickle.dumps(estimate(noisy(kind)[0] * gaps)))
    assert (model.kind, model.misfit) == (kind, False)
    X, deviations = noisy(kind, seed=1)
    errors = np.log(model.on(X * gaps).deviations(MEAN) / unit / deviations)
    # An unweighted fit spreads some noise into the quiet bands.
    assert abs(errors.mean()) < (0.08 if estimate is blind else 0.2)
    assert errors.std() < 0.25


@pytest.mark.parametrize("estimate", [blind, fitted])
@pytest.mark.parametrize(("size", "dispersion"), [(1, 0), (30, 0), (3000, 0), (300, 0.05)])
def test_counts_are_recognised_with_their_dispersion(estimate, size, dispersion):
    model = estimate(NoiseModel.counts(dispersion).draw(size * MEAN, np.random.default_rng(0)))
    assert model.kind == "counts"
    assert model.dispersion == pytest.approx(dispersion, rel=0.25)


@pytest.mark.parametrize("dispersion", [0, 0.1])
def test_large_counts_with_many_faint_components_are_still_counts(dispersion):
    rng = np.random.default_rng(0)
    amounts = rng.random((30, 150)) * np.geomspace(1e5, 300, 30)[:, None]
    mean = rng.dirichlet(np.full(96, 0.5), 30).T @ amounts
    assert estimate_noise(NoiseModel.counts(dispersion).draw(mean, rng)).kind == "counts"


def test_sparse_and_dense_counts_get_one_model():
    X = np.random.default_rng(0).poisson(MEAN / 3)
    assert estimate_noise(scipy.sparse.csr_array(X)).describe() == estimate_noise(X).describe()
    assert estimate_noise(X).kind == "counts"


def test_a_fit_tells_whether_a_single_sample_holds_counts():
    rng = np.random.default_rng(0)
    A = rng.dirichlet(np.full(96, 0.5), 3).T
    mean = A @ [[900], [500], [0]]
    counts, digits = rng.poisson(mean), np.rint(rng.normal(mean + 200, 14))
    assert noise_from_residuals(counts, A, nnls(A, counts).H).kind == "counts"
    A = np.column_stack([A, np.ones(96)])
    assert noise_from_residuals(digits, A, nnls(A, digits).H).kind == "white"


@pytest.mark.parametrize("estimate", [blind, fitted])
@pytest.mark.parametrize("deviation", [2, 30, 100])
def test_an_images_whole_numbers_are_not_counts(estimate, deviation):
    model = estimate(np.rint(noisy("white")[0] * deviation / SIGMA).clip(0))
    assert (model.kind, model.deviation) == ("white", pytest.approx(deviation, rel=0.05))


def test_variation_of_the_components_is_misfit_and_gets_no_weights():
    rng = np.random.default_rng(0)
    modes = np.cos(np.outer(np.linspace(0, np.pi, M), np.arange(30))) / (1 + np.arange(30))
    model = estimate_noise(noisy("band")[0] + 0.1 * modes @ rng.standard_normal((30, N)), 4)
    assert (model.kind, model.misfit) == ("white", True)


@pytest.mark.parametrize("step", [1, 4, 16])
def test_a_measured_scene_stays_unweighted(shared, step):
    X = scipy.io.loadmat(shared("data/jasper/jasperRidge2_R198.mat"))["Y"][::step]
    assert (estimate_noise(X).kind, estimate_noise(X, 4).misfit) == ("white", True)


def test_exact_data_has_no_noise_but_a_total_does_not_make_data_exact():
    assert estimate_noise(MEAN).deviation < 1e-8
    X = noisy("white")[0]
    assert estimate_noise(np.vstack([X, X.mean(axis=0)])).deviation == pytest.approx(SIGMA, rel=0.1)


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (3, 40), (40, 3), (9, 9), (5, 0)])
@pytest.mark.parametrize("fill", ["zeros", "gaps", "ones", "whole", "real"])
def test_any_small_matrix_gets_a_usable_model(shape, fill):
    values = np.random.default_rng(0).random(shape)
    gaps = np.where(values < 0.5, np.nan, values)
    X = {"zeros": 0 * values, "gaps": gaps, "ones": 1 + 0 * values, "whole": values // 0.1, "real": values}[
        fill
    ]
    A = np.ones((len(X), 1))
    for model in (estimate_noise(X), estimate_noise(X, 2), noise_from_residuals(X, A, nnls(A, X).H)):
        assert np.isfinite(nnls(A, X, noise=model).chi_square)


def test_an_infinite_entry_is_refused():
    with pytest.raises(InputError, match="infinite"):
        estimate_noise([[1, np.inf]])


@pytest.mark.parametrize("shape", [(), (M,), (1, N), (M, N), "counts"])
def test_a_model_is_cut_scaled_and_drawn_from_consistently(shape):
    rng = np.random.default_rng(0)
    given = NoiseModel.counts(0.1).scaled(0.01) if shape == "counts" else 1 + rng.random(shape)
    model = checked_noise(given, MEAN.shape)
    variances, rows, columns = model.variances(MEAN), [5, 2], slice(7, 20)
    assert_allclose(
        model.rows(rows).columns(columns).variances(MEAN[rows, columns]), variances[rows, columns]
    )
    assert_allclose(model.scaled(3).variances(3 * MEAN), 9 * variances)
    assert_allclose(model.transposed().variances(MEAN.T), variances.T)
    chi_square = model.chi_square(model.draw(MEAN, rng), W, sparse_abundances(4, N, 2))
    assert chi_square.mean() == pytest.approx(M, rel=0.05)


def test_white_and_clean():
    def tail(X, rank):
        energies = np.linalg.svd(X, compute_uv=False) ** 2
        return Tail.of(energies, energies.sum(), M, N, rank)

    X = noisy("white")[0]
    assert (tail(X, 4).is_white, tail(X, 3).is_white, tail(noisy("band")[0], 4).is_white) == (
        True,
        False,
        False,
    )
    assert (tail(X, 4).is_clean, tail(X, 5).is_clean) == (True, False)
    assert tail(X, 4).deviation == pytest.approx(SIGMA, rel=0.05)
