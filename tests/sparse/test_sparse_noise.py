import itertools
import pickle

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
import scipy.special
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.leastsq.oracles import KINDS, awkward_atoms, brute_force
from unicone import InputError, nnls, pareto_fronts, sparse_nnls
from unicone.noise import NoiseModel, nonzero_price
from unicone.synthetic import smooth_spectra, sparse_abundances

NOISES = pytest.mark.parametrize("kind", ["none", "number", "band", "sample", "entry"])


def scene(kind, r, n=5, m=24, gaps=True):
    rng = np.random.default_rng(r)
    shape = {"band": (m, 1), "sample": (1, n), "entry": (m, n)}.get(kind, ())
    noise = None if kind == "none" else 0.01 * np.exp(rng.standard_normal(shape))
    W, H = rng.random((m, r)), sparse_abundances(r, n, 2)
    X = W @ H + (0.01 if noise is None else noise) * rng.standard_normal((m, n))
    if gaps:
        X[3, 1::2] = X[7, 2] = np.nan
    return W, X, noise, H


def least_costs(W, X, noise, sum_to_one, depth):
    weights = np.where(np.isnan(X), 0, 1 / np.broadcast_to(1.0 if noise is None else noise, X.shape))
    pairs = zip(np.nan_to_num(X).T, weights.T, strict=True)
    return np.transpose([brute_force(W * w[:, None], x * w, sum_to_one, depth) for x, w in pairs]) ** 2


@NOISES
@pytest.mark.parametrize(("r", "depth"), [(5, 5), (12, 2), (60, 1)])
@pytest.mark.parametrize("sum_to_one", [False, True])
def test_weighted_fronts_match_brute_force(kind, r, depth, sum_to_one):
    W, X, noise, _ = scene(kind, r)
    fronts = pickle.loads(pickle.dumps(pareto_fronts(W, X, max_k=depth, noise=noise, sum_to_one=sum_to_one)))
    assert fronts.optimal
    assert_allclose(fronts.costs[1:], least_costs(W, X, noise, sum_to_one, depth)[1:], rtol=1e-8)
    fit = fronts.select(k=depth)
    squares = (X - W @ fit.H) ** 2
    assert_allclose(fit.chi_squares, np.nansum(squares / (1 if noise is None else noise**2), axis=0))
    assert_allclose(fit.squared_errors, np.nansum(squares, axis=0))
    assert fit.relative_error == pytest.approx(np.sqrt(np.nansum(squares) / np.nansum(X**2)))
    assert fit.nonzeros == np.count_nonzero(fit.H)


@given(st.sampled_from(KINDS), st.integers(2, 7), st.integers(2, 5), st.booleans(), st.integers(0, 10**6))
def test_awkward_components_with_a_weight_for_each_entry(kind, m, r, sum_to_one, seed):
    rng = np.random.default_rng(seed)
    W, X, noise = awkward_atoms(kind, m, r, rng), rng.random((m, 2)), 10 ** rng.uniform(-2, 2, (m, 2))
    fronts = pareto_fronts(W, X, noise=noise, sum_to_one=sum_to_one)
    excess = np.sqrt(fronts.costs[1:]) - np.sqrt(least_costs(W, X, noise, sum_to_one, r)[1:])
    assert fronts.optimal
    assert np.all(excess <= 1e-5 * np.linalg.norm(X / noise, axis=0))


@NOISES
@pytest.mark.parametrize(("r", "n"), [(4, 40), (60, 4)])
def test_a_budget_is_spent_where_chi_square_falls_most(kind, r, n):
    W, X, noise, _ = scene(kind, r, n)
    best = np.zeros(1)
    for front in (
        least_costs(W, X, noise, False, 2) if r < 9 else pareto_fronts(W, X, max_k=2, noise=noise).costs
    ).T:
        best = np.min([np.r_[[np.inf] * k, best + front[k], [np.inf] * (2 - k)] for k in range(3)], axis=0)
    fit = sparse_nnls(W, X, k=2, budget=n + n // 2, noise=noise)
    assert fit.optimal
    assert fit.chi_square == pytest.approx(best[n + n // 2])


@NOISES
@pytest.mark.parametrize("method", ["exact", "nnols"])
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_the_automatic_budget_finds_the_support_in_any_units(kind, method, unit):
    W, X, noise, H = scene(kind, 6, 60)
    fit = sparse_nnls(
        W * unit, X * unit, budget="auto", method=method, noise=None if noise is None else noise * unit
    )
    assert np.mean((fit.H > 0) == (H > 0)) > 0.92


@NOISES
def test_a_target_is_on_the_unweighted_error(kind):
    W, X, noise, _ = scene(kind, 5, 30)
    fit = sparse_nnls(W, X, target_error=0.12, noise=noise)
    assert fit.relative_error <= 0.12 < sparse_nnls(W, X, budget=fit.nonzeros - 1, noise=noise).relative_error
    assert fit.optimal == (kind in ("none", "number"))
    with pytest.raises(InputError, match="out of reach"):
        sparse_nnls(W, X, target_error=1e-4, noise=noise)


@pytest.mark.parametrize("noise", ["counts", np.arange(1.0, 25), 1 + np.eye(24, 3)])
@pytest.mark.parametrize("goal", [{"k": 0}, {"k": 2}, {"budget": 4}, {"budget": "auto"}])
@pytest.mark.parametrize("r", [4, 60])
def test_empty_samples_and_zeros(noise, goal, r):
    W, X = smooth_spectra(24, r), np.full((24, 3), np.nan)
    assert np.isnan(sparse_nnls(W, X, noise=noise, **goal).H).all()
    X[:, 0], X[:, 1] = 0, 3 * W[:, 1]
    fit = sparse_nnls(W, X, noise=noise, **goal)
    assert not fit.H[:, 0].any()
    assert np.isnan(fit.H[:, 2]).all()
    assert np.isfinite(fit.chi_square)


def counts(r, n=6, m=30):
    rng = np.random.default_rng(1)
    W, H = rng.dirichlet(np.full(m, 0.5), r).T, 300 * sparse_abundances(r, n, 2)
    return W, rng.poisson(W @ H), H


def least_deviance(W, x):
    def cost(h):
        mean = W @ h + 1e-12
        return 2 * scipy.special.kl_div(x, mean).sum(), 2 * W.T @ (1 - x / mean)

    start, options = np.full(W.shape[1], x.sum() / W.shape[1]), {"ftol": 1e-14, "gtol": 1e-10}
    return scipy.optimize.minimize(
        cost, start, jac=True, bounds=[(1e-9, None)] * len(start), options=options
    ).fun


def test_poisson_fronts_match_brute_force():
    W, X, _ = counts(6, 3)
    fronts = pareto_fronts(W, scipy.sparse.csr_array(X), noise="counts")
    assert fronts.optimal
    for k in range(1, 5):
        supports = list(itertools.combinations(range(6), k))
        expected = [min(least_deviance(W[:, support], x) for support in supports) for x in X.T]
        assert_allclose(fronts.costs[k], expected, rtol=1e-7)
        assert_allclose(NoiseModel.counts().deviance(X, W, fronts.select(k=k).H), expected, rtol=1e-7)


@pytest.mark.parametrize("sum_to_one", [False, True])
@pytest.mark.parametrize(
    "limit", [{"node_limit": 0}, {"node_limit": 100}, {"time_limit": 0}, {"method": "nnomp"}, {}]
)
def test_a_search_of_counts_that_is_cut_short_keeps_true_bounds(limit, sum_to_one):
    W, X, _ = counts(9)
    W, model = 300 * W, NoiseModel.counts()
    parts = [W[:, support] for support in itertools.combinations(range(9), 3)]
    least = np.min([model.deviance(X, A, nnls(A, X, noise=model, sum_to_one=sum_to_one).H) for A in parts], 0)
    fit = sparse_nnls(W, X, k=3, noise="counts", sum_to_one=sum_to_one, **limit)
    assert np.all(model.deviance(X, W, fit.H) - fit.gaps <= least * (1 + 1e-8))
    assert fit.optimal == (fit.gap == 0)
    assert fit.optimal or limit


def test_the_automatic_budget_prices_the_deviance_and_leaves_no_sample_empty():
    W, X, H = counts(8, 40)
    X[:, 0] = np.eye(30)[3]
    fit, fronts = sparse_nnls(W, X, budget="auto", noise="counts"), pareto_fronts(W, X, noise="counts")
    levels = np.argmin(fronts.costs + nonzero_price(30, 8) * np.arange(9)[:, None], axis=0)
    assert fit.optimal
    assert fit.H.any(axis=0).all()
    assert_array_equal(np.count_nonzero(fit.H, axis=0), levels)
    assert_array_equal(fronts.select(budget="auto").H > 0, fit.H > 0)
    assert np.mean((fit.H > 0) == (H > 0)) > 0.95


def test_an_overdispersed_likelihood_is_not_convex_so_nothing_is_proved():
    W, X, H = counts(6, 30)
    fit = sparse_nnls(W, X, k=2, noise=NoiseModel.counts(0.01))
    assert not fit.optimal
    assert fit.gap > 0
    assert np.mean((fit.H > 0) == (H > 0)) > 0.9
