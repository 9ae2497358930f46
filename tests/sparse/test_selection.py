import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unicone import InputError
from unicone.sparse import CostTable, error_curve, select_levels
from unicone.sparse.selection import curve, hulls

SHAPES = ["random", "integer", "cliffs", "identical", "scaled"]


def fronts(shape, depth, n, seed):
    rng = np.random.default_rng(seed)
    gains = rng.random((depth + 1, n))
    if shape == "integer":
        gains = np.floor(4 * gains)
    elif shape == "cliffs":
        sizes = rng.integers(1, depth + 1, n)
        gains = (np.arange(depth + 1)[:, None] == sizes - 1) * sizes * (1 + gains / 20)
    elif shape == "identical":
        gains = gains[:, rng.integers(min(n, 2), size=n)] ** 3
    elif shape == "scaled":
        gains *= 10.0 ** rng.integers(-20, 20, n)
    return np.cumsum(gains[::-1], axis=0)[::-1].copy()


def table(costs, lower=None):
    return CostTable(costs, float(np.nansum(costs[0])), 50, len(costs) - 1, lower)


def dynamic_program(costs):
    """The least total at every budget."""
    best = np.zeros(1)
    for front in costs.T:
        options = np.full((len(front), len(best) + len(front) - 1), np.inf)
        for level, cost in enumerate(front):
            options[level, level : level + len(best)] = best + cost
        best = options.min(axis=0)
    return np.minimum.accumulate(best)


tables = st.builds(
    fronts, st.sampled_from(SHAPES), st.integers(1, 7), st.integers(1, 14), st.integers(0, 999)
)


@given(tables)
def test_every_budget_matches_a_dynamic_program(costs):
    best = dynamic_program(costs)
    for budget, least in enumerate(best):
        selection = select_levels(table(costs), budget=budget)
        assert selection.optimal
        assert selection.budget == selection.levels.sum() <= budget
        assert costs[selection.levels, np.arange(costs.shape[1])].sum() == pytest.approx(least, 1e-12, 0)
    whole = error_curve(table(costs))
    np.testing.assert_allclose(whole.squared_errors, best[whole.budgets], rtol=1e-12)
    assert whole.squared_errors[-1] == pytest.approx(best[-1], 1e-12, 0)


@given(tables)
def test_the_greedy_rule_keeps_its_bound(costs):
    for budget, least in enumerate(dynamic_program(costs)):
        selection = select_levels(table(costs), budget=budget, rule="greedy")
        assert selection.budget <= budget
        assert selection.squared_error - selection.gap <= least * (1 + 1e-11)
        assert selection.gap <= (costs[0] - costs[-1]).max() * (1 + 1e-12)


def test_the_greedy_rule_can_miss_the_optimum():
    costs = np.array([[3.0, 5.0], [0.0, 5.0], [0.0, 0.0]])
    greedy, exact = (select_levels(table(costs), budget=2, rule=rule) for rule in ("greedy", "exact"))
    assert (greedy.squared_error, greedy.optimal, exact.squared_error) == (5, False, 3)


@given(tables, st.floats(0, 1))
def test_a_target_gets_the_smallest_budget(costs, fraction):
    best = dynamic_program(costs)
    target = best[-1] + fraction * (best[0] - best[-1])
    selection = select_levels(table(costs), target_error=np.sqrt(target / best[0]) if best[0] else 0)
    assert selection.squared_error <= max(target, 1e-26 * best[0]) * (1 + 1e-11)
    assert selection.budget == 0 or best[selection.budget - 1] > target


@pytest.mark.parametrize("shape", SHAPES)
def test_chunks_do_not_change_the_answer(shape, monkeypatch):
    costs = fronts(shape, 4, 150, 0)
    goals = [{"budget": budget} for budget in (0, 101, 302, 599)] + [{"target_error": 0.8}]
    expected = [select_levels(table(costs), **goal).levels for goal in goals]
    monkeypatch.setattr(hulls, "CHUNK", 25)
    monkeypatch.setattr(hulls, "_CHUNKS_IN_FLIGHT", 2)
    monkeypatch.setattr(curve, "CHUNK", 25)
    for goal, levels in zip(goals, expected, strict=True):
        np.testing.assert_array_equal(select_levels(table(costs), **goal).levels, levels)
    thinned = error_curve(table(costs), points=20)
    assert 2 <= len(thinned.budgets) <= 20
    np.testing.assert_allclose(thinned.squared_errors, dynamic_program(costs)[thinned.budgets], rtol=1e-12)


def test_a_million_fronts_that_are_not_convex_take_little_memory():
    costs = np.tile(np.array([9.0, 9, 9, 0, 0, 0, 0])[:, None], 1_000_000)
    costs[:, -1] = [5.9, 5.9, 0, 0, 0, 0, 0]
    costs[:, -2] = [5.8, 5.8, 0, 0, 0, 0, 0]
    select_levels(table(costs[:, -9:]), budget=4)
    tracemalloc.start()
    selection = select_levels(table(costs), budget=900_001, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # One edge of three makes way for two edges of two.
    np.testing.assert_array_equal(np.bincount(selection.levels), [699_999, 0, 2, 299_999])
    assert peak < costs.nbytes / 3


def test_lower_bounds_decide_what_is_proved():
    costs = np.array([[10.0, 10.0], [2.0, 9.0], [1.0, 8.0]])
    lower = costs.copy()
    lower[2, 1] = 0.0
    assert select_levels(table(costs, lower), budget=1).optimal
    unproved = select_levels(table(costs, lower), budget=3)
    assert (unproved.optimal, unproved.gap) == (False, 8.0)


def test_a_target_out_of_reach_names_the_least_error():
    with pytest.raises(InputError, match=r"least found is 0\.5"):
        select_levels(table(np.array([[4.0], [1.0]])), target_error=0.1)
