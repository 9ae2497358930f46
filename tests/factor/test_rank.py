import re

import numpy as np
import pytest
from scipy import sparse
from scipy.io import loadmat

from unicone.factor import diagnose_components, estimate_rank, find_endmembers
from unicone.leastsq import nnls
from unicone.noise import NoiseModel
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances


def mixture(r, m=80, n=2000):
    return smooth_spectra(m, r) @ sparse_abundances(r, n, min(r, 2))


@pytest.mark.parametrize("r", [1, 2, 3, 6, 10])
@pytest.mark.parametrize("noise", [0, 1e-6, 0.01, 0.03])
def test_rank_of_a_linear_mixture(r, noise):
    assert estimate_rank(add_noise(mixture(r), noise)).rank == r


def test_uneven_noise_empty_bands_and_outliers_add_no_components():
    rng = np.random.default_rng(0)
    X = mixture(5) + 0.01 * np.exp(rng.standard_normal((80, 1))) * rng.standard_normal((80, 2000))
    assert estimate_rank(X).rank == 5
    X[:, :3] = 3 * rng.random((80, 3))
    X[10:20] = 0
    assert estimate_rank(X).rank == 5


@pytest.mark.parametrize("dispersion", [0, 0.05])
def test_counts_are_judged_by_their_own_noise(dispersion):
    rng = np.random.default_rng(0)
    mean = rng.dirichlet(np.full(96, 0.4), 6).T @ rng.gamma(0.4, 2000, (6, 300))
    assert estimate_rank(NoiseModel.counts(dispersion).draw(mean, rng)).rank == 6


def test_the_variation_of_the_materials_is_not_counted():
    rng = np.random.default_rng(0)
    W, H = smooth_spectra(80, 4), rng.dirichlet(np.full(4, 0.3), 3000).T
    shapes = np.cos(np.outer(np.linspace(0, np.pi, 80), np.arange(1, 7)))
    X = sum(
        w[:, None] * (1 + shapes @ rng.normal(0, 0.04, (6, 3000))) * h for w, h in zip(W.T, H, strict=True)
    )
    estimate = estimate_rank(add_noise(X, 0.02))
    assert estimate.rank == 4 < estimate.above_noise


def test_a_few_bands_of_like_strength_are_not_taken_for_noise():
    rng = np.random.default_rng(0)
    X = add_noise((np.eye(9, 6) + 0.1) @ rng.dirichlet(np.ones(6), 40).T, 0.005)
    assert estimate_rank(X).rank == 6


def test_the_evidence_agrees_with_the_svd_and_the_answer():
    X = add_noise(mixture(4), 0.02)
    estimate = estimate_rank(sparse.csc_array(X * 1e-150))
    energies = np.linalg.svd(X, compute_uv=False) ** 2
    np.testing.assert_allclose(
        estimate.errors, [np.sqrt(energies[r:].sum() / energies.sum()) for r in estimate.ranks]
    )
    assert np.sum(estimate.strengths > estimate.threshold) == estimate.rank == 4
    assert estimate_rank(X, max_rank=3).rank == 3


@pytest.mark.parametrize(
    ("image", "name", "ranks"),
    [
        ("samson/Samson.mat", "V", {3}),
        ("jasper/jasperRidge2_R198.mat", "Y", {4}),
        ("urban/urban_undersampled4.mat", "M", {4, 5, 6}),
    ],
)
def test_rank_of_real_scenes(shared, image, name, ranks):
    assert estimate_rank(loadmat(shared(f"data/{image}"))[name]).rank in ranks


def test_each_kind_of_spare_component_is_named():
    W, H = smooth_spectra(40, 4), sparse_abundances(4, 200, 2)
    assert diagnose_components(W, H) == ()
    spare = {"repeats component 1": 2 * W[:, 0], "combination": W[:, 1] + W[:, 2]}
    for finding, spectrum in spare.items():
        (sentence,) = diagnose_components(np.column_stack([W, spectrum]), np.vstack([H, 0.1 * H[3]]))
        assert sentence.startswith("Component 5")
        assert finding in sentence
    H[2], H[:, 0] = 0, np.nan
    (sentence,) = diagnose_components(W * 1e150, H)
    assert sentence.startswith("Component 3 vanishes")


@pytest.mark.parametrize("method", ["auto", "minvol", "snpa"])
@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("spare", [0, 2])
def test_too_high_a_rank_is_diagnosed(method, noise, spare):
    X = add_noise(mixture(3, n=600), noise)
    W = find_endmembers(X, 3 + spare, method=method).W
    fit = nnls(W, X)
    said = " ".join(diagnose_components(W, fit.H, fit.relative_error))
    named = re.findall(r"\b\d+\b", re.sub(r"repeats component \d+|\d+\.\d+", "", said))
    assert len(named) == spare


def test_components_with_the_same_fault_share_a_sentence():
    W, H = smooth_spectra(40, 6), sparse_abundances(6, 200, 2)
    H[[1, 3, 4]] = 0
    assert diagnose_components(W, H) == (
        "Components 2, 4 and 5 vanish, with 0.00% of the fit, so the rank may be too high.",
    )
