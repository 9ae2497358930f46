"""The verifier refuses whatever is no proof. Each forgery passes every check but one."""

import ast
import math
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from tests.ssc.oracles import (
    KINDS,
    VERSION1,
    VERSION2,
    all_pairs,
    breach_by_brute_force,
    exact_columns,
    hexagon,
    in_dual_cone,
    small_integer_matrices,
    stored,
    verified,
    worst_breach,
)
from unicone import InvalidCertificate
from unicone.ssc import Certificate, verifier, verify
from unicone.ssc.certificate import Cut, Enumeration, Leaf, Pairs, Regions, Separable, Witness
from unicone.ssc.verifier import bounded
from unicone.synthetic import sparse_abundances

pytestmark = pytest.mark.filterwarnings("error")


def accepts(H, certificate, **options):
    try:
        verify(H, certificate, **options)
    except InvalidCertificate:
        return False
    return True


def fitted_regions(H, margin, *, signed=False, any_first=False, apex_priority=1.0):
    """Uncut regions whose weights fit `Q - margin I` off the apex as well as least squares can."""
    (r, n), leaves = H.shape, []
    for apex, unit in enumerate(np.eye(r)):
        A = np.vstack([unit - np.eye(r), (H / H.sum(axis=0)).T])
        first, second = np.nonzero(np.outer(any_first | (A[:, apex] == 0), np.ones(len(A))))
        products = np.einsum("pa,pb->abp", A[first] * (1 - unit), A[second])
        priority = np.where(unit + unit[:, None], apex_priority, 1.0)
        system = ((products + products.swapaxes(0, 1)) / 2 * priority[..., None]).reshape(r * r, -1)
        target = ((1 - np.eye(r) - margin * np.diag(1 - unit)) * priority).ravel()
        weights = np.linalg.lstsq(system, target, rcond=None)[0] if signed else nnls(system, target)[0]
        leaves.append(Leaf(first, second, weights))
    return Regions(np.arange(n), tuple(leaves))


def capped_regions(H, margin, *, signed=False):
    """Each region cut where the apex has 0.9 of the sum. Far leaves fit `Q - margin I` by any product."""
    (r, n), nodes = H.shape, []
    for apex, unit in enumerate(np.eye(r)):
        nodes.append(Cut(unit - 0.9))
        for side in 1, -1:
            A = np.vstack([unit - np.eye(r), side * (unit - 0.9), (H / H.sum(axis=0)).T])
            first, second = np.nonzero(np.outer((side < 0) | (A[:, apex] == 0), np.ones(len(A))))
            products = np.einsum("pa,pb->abp", A[first], A[second])
            system = ((products + products.swapaxes(0, 1)) / 2).reshape(r * r, -1)
            target = (1 - np.eye(r) - (margin * np.eye(r) if side < 0 else 0.1 * np.diag(1 - unit))).ravel()
            weights = np.linalg.lstsq(system, target)[0] if signed and side < 0 else nnls(system, target)[0]
            nodes.append(Leaf(first, second, weights, definite=side < 0))
    return Regions(np.arange(n), tuple(nodes))


def refusal_of(H, certificate):
    """Which nodes of `capped_regions` fail by themselves: near (1) or far (2)."""
    C, refused = (H / H.sum(axis=0)).T, set()
    for apex, unit in enumerate(np.eye(len(H))):
        for place, side in (1, 1), (2, -1):
            A = np.vstack([unit - np.eye(len(H)), side * (unit - 0.9), C])
            if not bounded.leaf_is_proof(A, apex, certificate.nodes[3 * apex + place]):
                refused.add(place)
    return refused


@pytest.fixture(params=["whole", "bounded"])
def either_gram(request, monkeypatch):
    """Small matrices get the Gram matrix of the pairs, or only the bound on it that large ones get."""
    if request.param == "bounded":
        monkeypatch.setattr(bounded, "_LEAST_BOUNDED_ROWS", 2)
        monkeypatch.setattr(bounded, "_MOST_GRAM_ROWS", 0)


def uniform_pairs(H, weight):
    return Pairs(np.arange(H.shape[1]), np.full((len(H), len(H)), math.log(weight)))


def test_the_verifier_imports_nothing_from_the_search():
    allowed = (
        "unicone._core",
        *(f"unicone.ssc.{name}" for name in ["verifier", "certificate", "problem", "verdict"]),
    )
    folder = Path(verifier.__file__).parent
    files = [
        *folder.glob("*.py"),
        *(folder.with_name(f"{name}.py") for name in ["certificate", "problem", "verdict"]),
    ]
    imported = {
        f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for file in files
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    ours = {name for name in imported if name.startswith("unicone")}
    assert ours
    assert {name for name in ours if not name.startswith(allowed)} == set()


def test_proofs_made_without_the_search_are_accepted(either_gram):
    assert verify(hexagon(0.3), capped_regions(hexagon(0.3), 0.01)) == "holds"
    assert verify(hexagon(0.3), fitted_regions(hexagon(0.3), 0.01)) == "holds"
    assert verify(all_pairs(5), uniform_pairs(all_pairs(5), 4 / 3)) == "holds"
    assert verify(np.eye(2), uniform_pairs(np.eye(2), 2)) == "holds"
    assert verify(np.eye(2), fitted_regions(np.eye(2), 0.5)) == "holds"


@pytest.mark.parametrize("cheat", ["signed", "any_first"])
def test_a_perfect_fit_by_forbidden_products_is_refused(cheat):
    assert not accepts(hexagon(0.55), fitted_regions(hexagon(0.55), 0.01, **{cheat: True}))


@pytest.mark.parametrize("apex_priority", [1e-3, 1, 1e3])
@pytest.mark.parametrize("margin", [0, 1e-16, 1e-15, 1e-12, 1e-8, 1e-4, 0.1])
def test_a_near_fit_on_the_edge_is_refused(margin, apex_priority):
    for H in hexagon(0.5), hexagon(np.nextafter(0.5, 1)), all_pairs(4):
        assert not accepts(H, fitted_regions(H, margin, apex_priority=apex_priority))


@pytest.mark.parametrize("margin", [0, 1e-16, 1e-15, 1e-14, 1e-12, 1e-8, 1e-4, 0.1])
@pytest.mark.parametrize("signed", [False, True])
def test_a_definite_leaf_that_holds_a_witness_is_refused(margin, signed):
    for H in hexagon(0.5), hexagon(np.nextafter(0.5, 1)), hexagon(0.55):
        forgery = capped_regions(H, margin, signed=signed)
        assert refusal_of(H, forgery) == {2}
        assert not accepts(H, forgery)


def test_a_leaf_of_one_sort_does_not_pass_as_the_other():
    H, proof = stored("regions", VERSION2)
    for i, node in enumerate(proof.nodes):
        if isinstance(node, Leaf):
            leaf = replace(node, definite=not node.definite)
            assert not accepts(H, replace(proof, nodes=(*proof.nodes[:i], leaf, *proof.nodes[i + 1 :])))


def test_both_sides_of_a_cut_that_misses_the_apex_must_be_proved():
    H, proof = stored("regions", VERSION2)
    before, cut, near, far, *rest = proof.nodes
    for tree in [(near,), (far,), (cut, near), (cut, far, near), (cut, far, far), (cut, near, near)]:
        assert not accepts(H, replace(proof, nodes=(before, *tree, *rest)))


@given(r=st.integers(4, 8), k=st.integers(1, 3), per_row=st.integers(2, 12), seed=st.integers(0, 999))
def test_the_bound_on_the_gram_matrix_of_pairs_never_exceeds_its_least_eigenvalue(r, k, per_row, seed):
    C = sparse_abundances(r, per_row * r, k, seed).T
    N = np.triu(C @ C.T == 0) * np.random.default_rng(seed).lognormal(size=(len(C), len(C)))
    products = np.einsum("jk,ja,kb->abjk", N, C, C)
    terms = (products + products.swapaxes(0, 1))[np.triu_indices(r, 1)].reshape(r * (r - 1) // 2, -1)
    least = max(np.linalg.eigvalsh(terms @ terms.T)[0], 0)
    assert not bounded._pair_gram_exceeds(C, N**2 + N.T**2, least, lambda: None)


@pytest.mark.parametrize("copies", [1, 2, 5, 7])
def test_pairs_that_add_up_but_do_not_span_are_refused(copies, either_gram):
    H = np.tile(all_pairs(4), copies)
    # Rounding makes some of these singular Gram matrices look positive definite.
    weights = 4 / copies**2 * (1 + 1e-14 * np.arange(40))
    assert not any(accepts(H, uniform_pairs(H, weight)) for weight in weights)


def test_pairs_that_span_but_do_not_add_up_are_refused(either_gram):
    H = all_pairs(5) * [[1], [30], [30], [30], [30]]
    assert verified(H).verdict == "fails"
    assert not any(accepts(H, uniform_pairs(H, weight)) for weight in np.geomspace(1e-9, 1e12, 100))


@pytest.mark.parametrize("gap", [1e-1, 1e-2, 1e-4, 1e-6, 2.0**-53])
def test_a_proof_does_not_carry_over_the_edge(gap):
    proof, witness = (verified(hexagon(0.5 + side)).certificate for side in (-gap, gap))
    assert not accepts(hexagon(0.5), proof)
    assert not accepts(hexagon(0.5 + gap), proof)
    assert not accepts(hexagon(0.5 - gap), witness)


@pytest.mark.parametrize("shape", [(4, 20, 2), (5, 50, 3), (8, 80, 4)])
def test_a_proof_is_refused_for_the_nearest_scaling_that_fails(shape):
    H = sparse_abundances(*shape)
    low, high = 1.0, 1e6
    for _ in range(14):
        middle = math.sqrt(low * high)
        result = verified(H, row_scale=[1] + [middle] * (len(H) - 1))
        if result.verdict == "holds":
            low, proof = middle, result.certificate
        else:
            high = middle
    assert high < 1e6
    assert not accepts(H, proof, row_scale=[1] + [high] * (len(H) - 1))


@pytest.mark.parametrize("kind", KINDS[1:])
def test_the_least_float_in_place_of_a_rows_zeros_voids_a_proof(kind):
    H, proof = stored(kind)
    H *= 2.0**900
    assert accepts(H, proof)
    H[0, H[0] == 0] = 5e-324
    assert verified(H).verdict == "fails"
    assert not accepts(H, proof)


@pytest.mark.parametrize("kind", KINDS)
def test_a_certificate_for_a_lower_rank_is_refused(kind):
    H, certificate = stored(kind)
    assert not accepts(np.vstack([H, H[0]]), certificate)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_columns_must_exist(kind):
    H, proof = stored(kind)
    columns, n = proof.columns, H.shape[1]
    for wrong in columns - n, columns + n, columns[:0], columns * 1.0, columns[None], columns.tolist():
        assert not accepts(H, replace(proof, columns=wrong))
    H[:, columns[0]] = 0
    assert not accepts(H, proof)


def test_the_leaves_must_cover_the_cone():
    H, proof = stored("regions")
    nodes = proof.nodes
    cut = next(i for i, node in enumerate(nodes) if isinstance(node, Cut))
    before, (normal, left, right), after = nodes[:cut], nodes[cut : cut + 3], nodes[cut + 3 :]
    altered = [(), (*nodes, nodes[0]), nodes[::-1]]
    altered += [nodes[:i] + nodes[i + 1 :] for i in range(len(nodes))]
    altered += [
        (*before, *tree, *after)
        for tree in [
            (left,),
            (right,),
            (normal, left, left),
            (normal, right, right),
            (normal, right, left),
            (Cut(-normal.normal), left, right),
            (Cut(0 * normal.normal), left, right),
            (Cut(np.nan * normal.normal), left, right),
            (Cut(normal.normal[1:]), left, right),
            (normal,) * 100_000,
        ]
    ]
    assert not any(accepts(H, replace(proof, nodes=nodes)) for nodes in altered)


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("weights", lambda w: 0 * w),
        ("weights", lambda w: 3 * w),
        ("weights", lambda w: w / 3),
        ("weights", lambda w: w * 1e300),
        ("weights", lambda w: np.append(w[1:], np.nan)),
        ("weights", lambda w: np.append(w[1:], np.inf)),
        ("weights", lambda w: w[1:]),
        ("weights", lambda w: w.astype(complex)),
        ("first", lambda rows: rows[::-1]),
        ("first", lambda rows: rows + 1000),
        ("second", lambda rows: rows.astype(int) - 1000),
        ("second", lambda rows: rows > 0),
    ],
)
@pytest.mark.parametrize("folder", [VERSION1, VERSION2], ids=["1", "2"])
def test_any_altered_leaf_is_refused(field, change, folder):
    H, proof = stored("regions", folder)
    for i, node in enumerate(proof.nodes):
        if isinstance(node, Leaf):
            leaf = replace(node, **{field: change(getattr(node, field))})
            assert not accepts(H, replace(proof, nodes=(*proof.nodes[:i], leaf, *proof.nodes[i + 1 :])))


@pytest.mark.parametrize("shift", [1, -1, 800, -800, np.inf, -np.inf, np.nan])
def test_altered_exponents_are_refused(shift, either_gram):
    H, proof = stored("pairs")
    assert not accepts(H, replace(proof, exponents=proof.exponents + shift))


@given(small_integer_matrices(), st.integers(0, 999))
def test_an_enumeration_is_accepted_exactly_when_its_columns_satisfy_the_ssc(H, seed):
    columns = np.random.default_rng(seed).permutation(np.flatnonzero(H.any(axis=0)))
    for subset in columns, columns[: len(columns) * 3 // 4 + 1]:
        assert accepts(H, Enumeration(subset)) == (breach_by_brute_force(H[:, subset]) is None)


@given(seed=st.integers(0, 999), spread=st.sampled_from([0, 30, 300]), offset=st.integers(-2, 2))
def test_a_witness_is_judged_exactly(seed, spread, offset):
    rng = np.random.default_rng(seed)
    H = np.ldexp(rng.random((3, 1)), rng.integers(-3 * spread, 3 * spread + 1, (3, 1)))
    scale = np.ldexp(rng.random(3) + 1, rng.integers(-spread, spread + 1, 3))
    a, b, c = (h * Fraction(factor) for h, factor in zip(exact_columns(H)[0], scale, strict=True))
    on_the_plane = [b + c, -a, -a]
    common = math.lcm(*(entry.denominator for entry in on_the_plane)) << 70
    x = tuple(int(entry * common) + offset for entry in on_the_plane)
    assert worst_breach(x)
    assert in_dual_cone([[a, b, c]], x) == (offset >= 0)
    assert accepts(H, Witness(x), row_scale=scale) == (offset >= 0)


def test_a_witness_is_checked_against_every_column():
    H = np.tile(hexagon(0.5), 20_000)
    assert accepts(H, Witness((-1, 2, 2)))
    H[:, -1] = 1, np.nextafter(0.5, 0), 0
    assert not accepts(H, Witness((-1, 2, 2)))


@pytest.mark.parametrize(
    "x", [(0, 0, 0), (0, 5, 0), (1, 1, 0), (1 - 10**40, 2 * 10**40, 2 * 10**40), (-1.0, 2.0, 2.0), [-1, 2, 2]]
)
def test_a_point_that_breaks_nothing_is_no_witness(x):
    assert not accepts(hexagon(0.5), Witness(x))


def test_separability_needs_every_unit_vector():
    assert not any(
        accepts(np.eye(3), Separable(np.array(named))) for named in ([0, 1], [0, 1, 1], [0, 1, 2, 2])
    )


def test_a_certificate_of_no_kind_is_refused():
    assert not accepts(np.eye(3), Certificate())


def test_work_beyond_the_stated_limits_is_refused():
    assert not accepts(hexagon(0.5), Witness(tuple(entry << 2**22 for entry in (-1, 2, 2))))
    assert not accepts(np.eye(2), Pairs(np.arange(4097) % 2, np.full((2, 2), math.log(2 / 2048 / 2049))))
    assert not accepts(np.eye(2), Enumeration(np.arange(2002) % 2))
