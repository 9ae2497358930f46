import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.spatial import ConvexHull

from unicone import InputError, check_larger_cone, check_ssc, scatter_level
from unicone.ssc.variants import scatter
from unicone.synthetic import sparse_abundances


def level_by_qhull(H):
    """The largest projection of e beyond any facet of the hull of the columns and the origin."""
    r, level = len(H), 1.0
    for *outward, offset in ConvexHull(np.vstack([H.T, np.zeros(r)])).equations:
        v = -np.array(outward)
        if abs(offset) < 1e-9 and v.min() < -1e-9:
            # The distance from e to the polar cone is the norm of its projection on the cone.
            level = max(level, nnls(np.column_stack([v, -np.eye(r)]), np.ones(r))[1])
    return level


@given(r=st.integers(3, 6), per_row=st.integers(5, 12), seed=st.integers(0, 999))
def test_level_agrees_with_qhull_and_with_the_ssc(r, per_row, seed):
    H = sparse_abundances(r, per_row * r, 2 + seed % (r - 2), seed)
    level, expected, ssc = scatter_level(H), level_by_qhull(H), check_ssc(H)
    assert level.lower - 1e-9 <= expected <= level.upper + 1e-9
    assert level.exact or ssc.broken == "necessary"
    assert (level.upper < level.threshold) == (ssc.verdict == "holds")


@pytest.mark.parametrize("seed", range(4))
def test_bounds_hold_where_enumeration_is_out_of_reach(monkeypatch, seed):
    monkeypatch.setattr(scatter, "_BUDGET", 0)
    H = sparse_abundances(5, 60, 3, seed)
    level, expected = scatter_level(H), level_by_qhull(H)
    assert not level.exact
    assert str(level).startswith("between")
    assert 0.9 * expected <= level.lower <= expected + 1e-9 <= level.upper
    assert check_larger_cone(H, expected + 1e-3).verdict == "undecided"


def test_the_lower_bound_is_informative_at_high_rank(monkeypatch):
    monkeypatch.setattr(scatter, "_BUDGET", 0)
    level = scatter_level(sparse_abundances(14, 3000, 5))
    # No column has fewer than 5 nonzeros, so the centre of a face with 4 corners is outside.
    assert 2 <= level.lower <= level.upper <= level.threshold


def test_wide_matrices_are_exact_too():
    H = sparse_abundances(4, 3000, 3)
    level = scatter_level(H)
    assert level.exact
    assert level.lower == pytest.approx(level_by_qhull(H))


@pytest.mark.parametrize("r", [1, 2, 3, 40])
def test_separable_matrices_have_level_one(r):
    level = scatter_level(np.eye(r))
    assert (level.lower, level.upper, level.exact) == (1, 1, True)
    assert check_larger_cone(np.eye(r), 1).verdict == "holds"


@pytest.mark.parametrize("H", [np.ones((3, 1)), [[1, 0], [0, 1], [0, 0]], [[1, 1], [0, 2]]])
def test_degenerate_matrices_are_past_the_threshold(H):
    level = scatter_level(H)
    assert level.threshold < level.lower <= level.upper <= np.sqrt(len(H))


def test_larger_cone_is_decided_to_the_last_bit():
    H = np.array(list(itertools.permutations([4, 1, 0]))).T
    level = scatter_level(H).lower
    assert level == pytest.approx(level_by_qhull(H))
    assert check_larger_cone(H, level + 4e-16).verdict == "holds"
    result = check_larger_cone(H, level - 4e-16)
    assert result.verdict == "fails"
    assert min(result.witness) < 0 <= (np.array(result.witness, dtype=object) @ H).min()
    with pytest.raises(TypeError):
        bool(result)


@pytest.mark.parametrize("q", [0.5, 1.5, float("nan")])
def test_q_outside_the_definition_is_refused(q):
    with pytest.raises(InputError, match=r"q`? must"):
        check_larger_cone(np.eye(3), q)
