import numpy as np
import pytest
from scipy import sparse

from unicone import InputError
from unicone.factor import compare_factors, refit_endmembers
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

W = smooth_spectra(30, 4)
X = add_noise(W @ sparse_abundances(4, 500, 2), 0.005)
START = np.abs(add_noise(W, 0.1))


@pytest.mark.parametrize("sum_to_one", [False, True])
@pytest.mark.parametrize("limit", [{"k": 2}, {"budget": 1000}, {"k": 2, "budget": 950}])
def test_refitting_nears_the_truth_within_the_budget(limit, sum_to_one):
    result = refit_endmembers(START, X, sum_to_one=sum_to_one, **limit)
    assert np.count_nonzero(result.H) <= limit.get("budget", 1000)
    assert np.count_nonzero(result.H, axis=0).max() <= limit.get("k", 4)
    assert np.all(np.diff(result.errors) < 0)
    assert result.relative_error == pytest.approx(np.linalg.norm(X - result.W @ result.H) / np.linalg.norm(X))
    assert result.W.min() >= 0
    assert compare_factors(result.W, W).mean_angle < compare_factors(START, W).mean_angle / 3


def test_spectra_keep_their_lengths_in_any_units():
    plain = refit_endmembers(START, X, k=2)
    scaled = refit_endmembers(START * 1e-100, sparse.csc_array(X * 1e150), k=2)
    np.testing.assert_allclose(np.linalg.norm(plain.W, axis=0), np.linalg.norm(START, axis=0))
    np.testing.assert_allclose(scaled.W * 1e100, plain.W, atol=1e-8)


def test_unused_spectra_stay():
    np.testing.assert_array_equal(refit_endmembers(START, X, budget=0).W, START)


def test_bad_input_is_named():
    with pytest.raises(InputError, match="`k` or `budget`"):
        refit_endmembers(W, X)
    with pytest.raises(InputError, match="nonnegative"):
        refit_endmembers(-W, X, k=1)


@pytest.mark.parametrize("kind", ["entries", "counts", "gaps"])
def test_refitting_under_the_noise_beats_least_squares(kind):
    rng = np.random.default_rng(0)
    mean = W @ sparse_abundances(4, 500, 2) * rng.lognormal(6, 2, 500)
    noise = "counts" if kind == "counts" else 0.01 * mean * rng.lognormal(0, 1, mean.shape)
    data = rng.poisson(mean) if kind == "counts" else rng.normal(mean, noise)
    if kind == "gaps":
        data[rng.random(mean.shape) < 0.2] = np.nan
    weighted, plain = (refit_endmembers(START, data, k=2, noise=each) for each in (noise, None))
    assert weighted.chi_square < 1.1 * mean.size
    assert compare_factors(weighted.W, W).mean_angle < compare_factors(plain.W, W).mean_angle
