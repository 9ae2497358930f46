import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

from unicone import InputError
from unicone.factor import SEPARABLE_METHODS, compare_factors, separable_nmf
from unicone.factor.separable.extremes import snpa, spa
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances


def separable(W, n, k, seed=0, copies=1):
    """The first columns are the pure ones."""
    r = W.shape[1]
    return W @ np.hstack([np.eye(r)] * copies + [sparse_abundances(r, n, k, seed)])


@given(st.integers(0, 10**6))
def test_spa_is_pivoted_qr(seed):
    from scipy.linalg import qr

    X = np.random.default_rng(seed).random((8, 40))
    assert spa(X, 6).tolist() == qr(X, pivoting=True)[2][:6].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_snpa_matches_projecting_every_column(seed):
    X = np.random.default_rng(seed).random((5, 600))
    taken = [int(np.argmax(np.linalg.norm(X, axis=0)))]
    while len(taken) < 8:
        hull = np.vstack([np.pad(X[:, taken], ((0, 0), (0, 1))), np.full(len(taken) + 1, 1e4)])
        taken.append(int(np.argmax([optimize.nnls(hull, np.append(x, 1e4))[1] for x in X.T])))
    assert snpa(X, 8).tolist() == taken
    assert snpa(sparse.csc_array(X), 8).tolist() == taken


@pytest.mark.parametrize("method", ["spa", "snpa", "vca"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("spread", [0, 2])
def test_pure_columns_are_found_at_any_brightness(method, form, spread):
    X = separable(smooth_spectra(30, 5), 300, 3) * np.exp(spread * np.random.default_rng(0).random(305))
    result = separable_nmf(form(X), 5, method=method)
    assert sorted(result.indices) == list(range(5))
    np.testing.assert_array_equal(result.W, X[:, result.indices])
    np.testing.assert_allclose(result.W @ result.H, X, atol=1e-9)


def test_snpa_finds_more_vertices_than_rows():
    turns = np.linspace(0, 2 * np.pi, 6, endpoint=False)
    W = np.array([2 + np.cos(turns), 2 + np.sin(turns), np.ones(6)])
    assert sorted(separable_nmf(separable(W, 200, 3), 6).indices) == list(range(6))


@pytest.mark.parametrize(("plain", "smoothed"), [("spa", "sspa"), ("vca", "svca")])
def test_smoothing_averages_the_noise_away(plain, smoothed):
    W = smooth_spectra(60, 4)
    X = add_noise(separable(W, 1000, 3, copies=60), 0.1)
    result = separable_nmf(X, 4, method=smoothed, pool=50)
    single = separable_nmf(X, 4, method=plain)
    assert result.indices is None
    assert compare_factors(result.W, W).mean_angle < compare_factors(single.W, W).mean_angle / 3


@pytest.mark.parametrize("sum_to_one", [False, True])
@pytest.mark.parametrize(
    ("m", "r", "k", "n"), [(3, 5, 2, 30), (3, 8, 2, 300), (4, 8, 3, 40), (5, 10, 2, 200)]
)
@pytest.mark.parametrize("seed", range(3))
def test_sparse_separable_finds_sources_inside_the_cone(m, r, k, n, seed, sum_to_one):
    rng = np.random.default_rng(seed)
    outer = rng.random((m, m)) + np.eye(m)
    W = np.hstack([outer, outer @ rng.dirichlet(np.full(m, 2), r - m).T])
    result = separable_nmf(separable(W, n, k, seed), r, method="ssnmf", k=k, sum_to_one=sum_to_one)
    assert sorted(result.indices) == list(range(r))
    assert result.relative_error < 1e-9
    assert np.count_nonzero(result.H, axis=0).max() <= k


@pytest.mark.parametrize("method", SEPARABLE_METHODS)
@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_units_do_not_matter(method, unit):
    X = add_noise(separable(smooth_spectra(12, 3), 300, 2), 0.02)
    plain, scaled = (separable_nmf(X * scale, 3, method=method, k=2) for scale in (1, unit))
    np.testing.assert_allclose(scaled.W / unit, plain.W, rtol=1e-9)
    assert scaled.relative_error == pytest.approx(plain.relative_error)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rank": 4, "method": "spa"}, "at most 3"),
        ({"rank": 0}, "at least 1"),
        ({"rank": 2, "method": "pca"}, "method must be"),
        ({"rank": 2, "method": "ssnmf"}, "needs k"),
        ({"rank": 2, "pool": 2}, "sspa and svca"),
        ({"rank": 2, "method": "sspa", "pool": 7}, "at most 6"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        separable_nmf(np.ones((3, 6)), **options)


@pytest.mark.filterwarnings("error")
def test_a_column_that_sums_to_zero_can_be_a_sparse_separable_source():
    assert separable_nmf([[1], [-1]], 1, method="ssnmf", k=1).W.tolist() == [[1], [0]]
