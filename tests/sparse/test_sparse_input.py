import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from unicone import InputError
from unicone.sparse import pareto_fronts, sparse_nnls
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

# Enumeration, branch and bound, and a heuristic.
ROUTES = pytest.mark.parametrize(("r", "method"), [(5, "exact"), (60, "exact"), (60, "nnols")])


def scene(r, n=24):
    W = smooth_spectra(30, r)
    return W, np.round(1000 * add_noise(W @ sparse_abundances(r, n, 3), 0.02))


@ROUTES
def test_storage_does_not_change_the_answer(r, method):
    W, X = scene(r)
    X.flags.writeable = W.flags.writeable = False
    expected = sparse_nnls(W, X, budget=55, method=method).H
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    forms = [np.asfortranarray(X), X.astype(np.float32), X.astype(int), strided, X.tolist(), pd.DataFrame(X)]
    for form in [*forms, scipy.sparse.csr_array(X)]:
        np.testing.assert_allclose(sparse_nnls(W, form, budget=55, method=method).H, expected, atol=1e-6)


@ROUTES
@pytest.mark.parametrize("sum_to_one", [False, True])
@pytest.mark.parametrize("unit", [1e-250, 1e-150, 1e150, 1e250])
def test_units_do_not_change_the_answer(r, method, sum_to_one, unit):
    W, X = scene(r)
    X[:, 0] = 0
    options = {"budget": 55, "method": method, "sum_to_one": sum_to_one}
    expected, result = sparse_nnls(W, X / 1000, **options), sparse_nnls(W * unit, X / 1000 * unit, **options)
    np.testing.assert_allclose(result.H, expected.H, atol=1e-9)
    assert result.relative_error == pytest.approx(expected.relative_error)
    assert result.optimal == expected.optimal


@ROUTES
def test_threads_do_not_change_the_answer(r, method):
    W, X = scene(r, 1100)
    one, three = (sparse_nnls(W, X, budget=2000, method=method, n_jobs=n_jobs).H for n_jobs in (1, 3))
    np.testing.assert_array_equal(one, three)


@ROUTES
@pytest.mark.parametrize("sum_to_one", [False, True])
def test_a_sample_with_too_few_entries_takes_none_of_the_budget(r, method, sum_to_one):
    W, X = scene(r)
    X /= 1000
    options = {"budget": 40, "method": method, "sum_to_one": sum_to_one}
    expected = sparse_nnls(W, X[:, 1:], **options)
    X[1:, 0] = np.nan
    result = sparse_nnls(W, X, **options)
    assert np.isnan([*result.H[:, 0], result.squared_errors[0], result.gaps[0]]).all()
    np.testing.assert_allclose(result.H[:, 1:], expected.H, atol=1e-9)
    assert result.relative_error == pytest.approx(expected.relative_error)
    assert (result.nonzeros, result.optimal) == (expected.nonzeros, expected.optimal)


@ROUTES
@pytest.mark.parametrize("goal", [{"k": 4}, {"budget": 9}, {"budget": "auto"}, {"target_error": 1}])
@pytest.mark.parametrize("sum_to_one", [False, True])
def test_degenerate_data(r, method, goal, sum_to_one):
    W, X = scene(r, 3)
    options = {"method": method, "sum_to_one": sum_to_one, **goal}
    assert sparse_nnls(W, X[:, :0], **options).H.shape == (r, 0)
    assert sparse_nnls(W, X[:, 0], **options).H.shape == (r,)
    assert np.isnan(sparse_nnls(W, X * np.nan, **options).H).all()
    assert sparse_nnls(0 * W, X, **options).relative_error == pytest.approx(1)
    assert sparse_nnls(0 * W, 0 * X, **options).relative_error == 0
    assert sparse_nnls(W[:1], X[:1], **options).nonzeros <= 3


@ROUTES
def test_nothing_allowed_gives_zero(r, method):
    W, X = scene(r)
    for result in (
        sparse_nnls(W, X, k=0, method=method),
        sparse_nnls(W, X, budget=0, method=method),
        pareto_fronts(W, X, max_k=0, method=method).select(budget=5),
    ):
        assert (result.nonzeros, result.optimal, result.relative_error) == (0, True, pytest.approx(1))


def test_sum_to_one_makes_level_zero_infinite():
    fronts = pareto_fronts(*scene(5), sum_to_one=True)
    assert np.isinf(fronts.costs[0]).all()
    assert fronts.curve().budgets[0] == 24


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "give `k`, `budget` or `target_error`"),
        ({"k": -1}, "k must be at least 0"),
        ({"budget": 2.5}, "budget must be a whole number"),
        ({"budget": "all"}, "or 'auto'"),
        ({"budget": 5, "target_error": 0.1}, "not both"),
        ({"k": 2, "noise": 0}, "must be positive"),
        ({"k": 2, "method": "lasso"}, "method must be one of"),
        ({"k": 2, "node_limit": -1}, "node_limit"),
        ({"k": 2, "time_limit": np.nan}, "time_limit"),
        ({"k": 0, "sum_to_one": True}, "at least 1"),
        ({"budget": 23, "sum_to_one": True}, "at least 24"),
        ({"target_error": 1e-6}, "out of reach"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        sparse_nnls(*scene(5), **options)


@pytest.mark.parametrize("levels", [[1], [1.5] * 24, [6] * 24, [-1] * 24, [0] * 24])
def test_bad_levels_are_refused(levels):
    with pytest.raises(InputError, match="levels must"):
        pareto_fronts(*scene(5), sum_to_one=True).at(levels)


def test_running_out_of_time_takes_no_more_memory():
    W = smooth_spectra(120, 200)
    X, peaks = add_noise(W @ sparse_abundances(200, 100, 3), 0.01), []
    for limit in ({"node_limit": 0}, {"node_limit": 0}, {"time_limit": 0}):  # The first loads the kernels.
        tracemalloc.start()
        sparse_nnls(W, X, budget="auto", n_jobs=1, **limit)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
