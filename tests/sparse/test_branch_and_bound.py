import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks import scenes
from tests.leastsq.oracles import KINDS, awkward_atoms, brute_force
from unicone.noise import checked_loss
from unicone.sparse.fronts.batch import SparseProblem
from unicone.sparse.fronts.branch_and_bound import branch_and_bound, search
from unicone.sparse.fronts.table import FrontTable
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances


class Search:
    """A search from an empty table, with errors as lengths in the units of X."""

    def __init__(self, W, X, levels, sum_to_one=False, node_limit=math.inf, deadline=math.inf, cutoff=np.inf):
        batch = SparseProblem(checked_loss(W, X, None, sum_to_one)).batch(slice(0, X.shape[1]))
        self.table = table = FrontTable.empty(batch, max(levels))
        cutoffs = np.full(table.costs.shape, -np.inf)
        cutoffs[:, levels] = np.square(cutoff / batch.scales)[:, None]
        self.nodes = branch_and_bound(batch, table, cutoffs, node_limit, deadline)
        self.proved = ~table.open_levels(cutoffs).any(axis=1)
        self.errors, self.lower = (
            np.sqrt(costs) * batch.scales[:, None] for costs in (table.costs, table.lower)
        )
        self.shape = W.shape[1], X.shape[1]

    def solution(self, k):
        H = np.zeros(self.shape)
        self.table.fill(np.full(self.shape[1], k), H)
        return H


def library_problem(r, k, n):
    W = smooth_spectra(60, r)
    return W, add_noise(W @ sparse_abundances(r, n, k), 0.03)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=30)
@given(seed=st.integers(0, 2**32 - 1), m=st.integers(1, 12), r=st.integers(1, 8), sum_to_one=st.booleans())
def test_fronts_and_single_levels_match_brute_force(kind, seed, m, r, sum_to_one):
    rng = np.random.default_rng(seed)
    W = awkward_atoms(kind, m, r, rng)
    exact = W @ sparse_abundances(r, 1, rng.integers(1, r + 1), seed)
    X = np.c_[
        rng.standard_normal(m),
        exact,
        exact * (1 + 10.0 ** -rng.integers(1, 10) * rng.standard_normal((m, 1))),
    ]
    best = np.array([brute_force(W, x, sum_to_one) for x in X.T])
    slack = 1e-11 * (np.linalg.norm(X, axis=0) + sum_to_one * np.linalg.norm(W, axis=0).min())
    for levels in (list(range(1, r + 1)), [int(rng.integers(1, r + 1))]):
        found = Search(W, X, levels, sum_to_one)
        assert found.proved.all()
        for k in levels:
            H = found.solution(k)
            assert H.min() >= 0
            assert np.count_nonzero(H, axis=0).max() <= k
            assert not sum_to_one or np.allclose(H.sum(axis=0), 1)
            assert (np.linalg.norm(X - W @ H, axis=0) <= best[:, k] * (1 + 1e-8) + slack).all()


@pytest.mark.parametrize("sum_to_one", [False, True])
@pytest.mark.parametrize(("r", "k"), [(70, 2), (22, 3), (13, 6)])
def test_correlated_atoms_match_brute_force(r, k, sum_to_one):
    W, X = library_problem(r, k + 2, 3)
    best = [brute_force(W, x, sum_to_one, k)[1:] for x in X.T]
    assert_allclose(Search(W, X, list(range(1, k + 1)), sum_to_one).errors[:, 1:], best, rtol=1e-9)


def test_a_planted_support_is_found_among_200_atoms():
    W, H = smooth_spectra(60, 200), sparse_abundances(200, 10, 4)
    found = Search(W, W @ H, [4])
    assert found.proved.all()
    assert_array_equal(found.solution(4) > 0, H > 0)


@pytest.mark.parametrize("sum_to_one", [False, True])
@pytest.mark.parametrize("node_limit", [1, 2, 5, 30])
def test_a_node_limit_leaves_bounds_around_the_optimum(node_limit, sum_to_one):
    W, X = library_problem(80, 8, 12)
    levels = [1, 2, 3, 4, 5]
    best = Search(W, X, levels, sum_to_one).errors[:, 1:]
    found = Search(W, X, levels, sum_to_one, node_limit)
    assert found.nodes.max() == node_limit
    assert not found.proved.all()
    assert (found.lower[:, 1:] > 0).all()
    assert (found.lower[:, 1:] <= best * (1 + 1e-12)).all()
    assert (best <= found.errors[:, 1:] * (1 + 1e-12)).all()
    assert np.isfinite(found.errors[:, 1:]).all()


def test_a_past_deadline_proves_nothing():
    found = Search(*library_problem(30, 5, 4), [3], deadline=0.0)
    assert not found.nodes.any()
    assert not found.proved.any()


def test_a_cutoff_is_proved_or_beaten():
    W, X = library_problem(40, 6, 10)
    best = Search(W, X, [4]).errors[:, 4]
    assert_allclose(Search(W, X, [4], cutoff=0.99 * best).lower[:, 4], 0.99 * best)
    assert_allclose(Search(W, X, [4], cutoff=1.01 * best).errors[:, 4], best)


def test_pausing_after_every_node_changes_nothing(monkeypatch):
    W, X = library_problem(40, 6, 5)
    whole = Search(W, X, [2, 5])
    monkeypatch.setattr(search, "_SLICE", 0)
    paused = Search(W, X, [2, 5])
    assert_array_equal(paused.nodes, whole.nodes)
    assert_array_equal(paused.errors, whole.errors)


def test_repeated_atoms_cost_no_more_nodes():
    W, X = library_problem(30, 5, 8)
    once, twice = Search(W, X, [4]), Search(np.c_[W, 2 * W], X, [4])
    assert_array_equal(twice.nodes, once.nodes)
    assert_allclose(twice.errors[:, 4], once.errors[:, 4])


def test_reference_errors_on_cuprite(shared):
    shared("data/cuprite")
    scene = scenes.cuprite()
    errors = Search(scene.W, scene.X, [1, 2, 3, 12]).errors[:, [1, 2, 3, 12]]
    percent = 100 * np.linalg.norm(errors, axis=0) / np.linalg.norm(scene.X)
    assert_allclose(percent, [6.38309, 4.60958, 4.00398, 3.84563], atol=6e-6)
