"""The first-order solver: against oracles at low ranks, where it is not the default, and at high ranks."""

import numpy as np
import pytest
from hypothesis import given, settings

from tests.ssc.oracles import (
    breach_by_brute_force,
    hexagon,
    small_integer_matrices,
    verdict_by_qhull,
    verified,
)
from tests.ssc.test_check import near_the_transition
from unicone.ssc import check_ssc, load_certificate, necessary_condition, verify
from unicone.ssc.search import necessary
from unicone.ssc.search.regions import descent, tree
from unicone.synthetic import sparse_abundances

pytestmark = pytest.mark.filterwarnings("error")


def by_descent(H):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tree, "_LEAST_DESCENT_ROWS", 2)
        return verified(H)


@settings(max_examples=50)
@given(near_the_transition())
def test_descent_agrees_with_qhull(H):
    assert by_descent(H).verdict == verdict_by_qhull(H)


@settings(max_examples=50)
@given(small_integer_matrices())
def test_descent_agrees_with_exact_vertex_enumeration(H):
    assert by_descent(H).broken == breach_by_brute_force(H)


@pytest.mark.parametrize("gap", [1e-2, 1e-3])
def test_the_interior_point_method_takes_over_near_the_edge(gap):
    result = by_descent(hexagon(0.5 - gap))
    assert (result.verdict, result.step) == ("holds", "regions")


def test_definite_leaves_survive_a_file_and_do_not_depend_on_the_threads(tmp_path):
    H, paths = sparse_abundances(22, 220, 14, 1), [tmp_path / "one.json", tmp_path / "two.json"]
    for n_jobs, path in enumerate(paths, start=1):
        check_ssc(H, n_jobs=n_jobs).certificate.save(path)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert any(getattr(node, "definite", False) for node in load_certificate(paths[0]).nodes)
    assert verify(H, paths[0]) == "holds"


def test_descent_leads_to_a_witness():
    result = verified(sparse_abundances(22, 110, 10, 3))
    assert (result.verdict, result.step) == ("fails", "witness")


def test_a_leaf_is_thinned_to_the_size_that_the_verifier_takes(monkeypatch):
    H = sparse_abundances(24, 240, 10, 1)
    largest = max(len(leaf.weights) for leaf in check_ssc(H).certificate.nodes)
    monkeypatch.setattr(descent, "MOST_LEAF_ENTRIES", 24 * largest // 2)
    nodes = verified(H).certificate.nodes
    assert max(len(getattr(node, "weights", ())) for node in nodes) <= largest // 2


def test_pairs_prove_a_matrix_whose_gram_matrix_is_too_large_to_form():
    certificate = check_ssc(sparse_abundances(130, 1300, 2)).certificate
    assert (certificate.kind, certificate.version) == ("pairs", 2)


def test_a_necessary_condition_with_room_needs_no_rational_arithmetic(monkeypatch):
    monkeypatch.delattr(necessary, "_exact_residual")
    assert necessary_condition(sparse_abundances(40, 400, 5)).met


@pytest.mark.parametrize("gap", [1e-2, 1e-6, 1e-12, 2.0**-52])
def test_floating_point_never_passes_a_face_that_just_misses_its_centre(gap):
    for side in 1, -1:
        H = np.hstack([np.eye(3)[:, :2], [[0, 1], [1, 0], [1 + side * gap, 2]]])
        assert necessary_condition(H).met == (side > 0)
