import dataclasses
import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import loadmat

from unicone import InputError, check_ssc, nnls, scatter_level, verify
from unicone.identifiability import Identifiability, Model, identifiability
from unicone.identifiability import given as inputs
from unicone.identifiability.theorems import ladder
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

BLIND_MODELS = [model for model in Model if model != "library"]
exactly = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])


def hexagon(w):
    """Satisfies the SSC exactly when w < 1/2. Its columns have equal sums, and so have its rows."""
    return np.array([[1, 1, w, w, 0, 0], [w, 0, 1, 0, 1, w], [0, w, 0, 1, w, 1]], dtype=float)


def unit_columns(matrix):
    return matrix / matrix.sum(axis=0)


def inverse_and_determinant(S):
    r = len(S)
    table, determinant = np.hstack([S, exactly(np.eye(r))]), Fraction(1)
    for i in range(r):
        pivot = next(j for j in range(i, r) if table[j, i])
        table[[i, pivot]] = table[[pivot, i]]
        determinant *= abs(table[i, i])
        table[i] /= table[i, i]
        table -= np.outer(table[:, i] * (np.arange(r) != i), table[i])
    return table[:, r:], determinant


def directions(rows):
    return sorted(tuple(row / (np.abs(row).max() or 1)) for row in rows)


def assert_alternative_is_proof(result, W, H):
    """Checks the alternative from the model's definition, in Python's own fractions."""
    W, H, S = exactly(W), exactly(H), np.array(result.alternative.S)
    inverse, determinant = inverse_and_determinant(S)
    if result.model in ("minvol_simplex", "simplex", "bounded"):
        H = H / H.sum(axis=0)
        assert ((S @ H).sum(axis=0) == 1).all()
    other_W, other_H = W @ inverse, S @ H
    assert other_H.min() >= 0
    assert other_W.min() >= 0 or result.model == "simplex" or W.min() < 0
    assert directions(other_H) != directions(H) or directions(other_W.T) != directions(W.T)
    given_determinant = 1
    if result.model == "minvol":
        assert (other_W.sum(axis=0) == 1).all()
        given_determinant = W.sum(axis=0).prod()
    if result.model == "minvol_abundances":
        assert (other_H.sum(axis=1) == 1).all()
        given_determinant = 1 / H.sum(axis=1).prod()
    if result.model == "symmetric":
        assert (other_W == other_H.T).all()
    if result.model == "bounded":
        assert other_W.max() <= 1
    if result.verdict == "not_minimal":
        assert determinant > given_determinant
        assert result.alternative.volume_ratio == pytest.approx(float(given_determinant / determinant))


def factors_for(model, H):
    """A W that meets the model's own hypotheses, and H normalised for it."""
    r = len(H)
    if model == "symmetric":
        return H.T, H
    W = np.vstack([np.eye(r), smooth_spectra(8, r)]) if model in ("nmf", "bounded") else smooth_spectra(8, r)
    return (unit_columns(W) if model == "minvol" else W), unit_columns(H)


@pytest.mark.parametrize("model", BLIND_MODELS)
def test_scattered_factors_are_unique_and_their_certificate_verifies(model):
    W, H = factors_for(model, hexagon(0.25))
    result = identifiability(W, H, model=model)
    assert result.verdict == "unique"
    assert all(check.passed for check in result.checks)
    assert not result.by_construction
    assert "about WH" in result.sentence
    assert verify(H, result.ssc.certificate, row_scale=result.row_scale) == "holds"


@pytest.mark.parametrize("model", BLIND_MODELS)
def test_dense_factors_have_an_alternative(model):
    H = unit_columns(np.random.default_rng(0).random((4, 30)) + 0.1)
    W = H.T if model == "symmetric" else smooth_spectra(10, 4)
    result = identifiability(W, H, model=model)
    assert result.verdict == ("not_unique" if model in ("nmf", "symmetric", "bounded") else "not_minimal")
    assert_alternative_is_proof(result, W, H)
    other = result.alternative.factors(W, H)
    np.testing.assert_allclose(other.W @ other.H, W @ H, rtol=1e-9)


@given(
    model=st.sampled_from(BLIND_MODELS),
    r=st.integers(2, 5),
    n=st.integers(2, 25),
    zeros=st.integers(0, 3),
    seed=st.integers(0, 999),
)
def test_every_verdict_comes_with_its_proof(model, r, n, zeros, seed):
    H = sparse_abundances(r, n, max(1, r - 1 - seed % 2), seed)
    W = H.T if model == "symmetric" else sparse_abundances(r, 12, max(1, r - zeros), seed + 1).T
    W = W if model == "symmetric" else np.round(W * 2**30) / 2**30
    result = identifiability(W, H, model=model)
    assert (result.verdict == "unique") == all(check.passed for check in result.checks)
    assert (result.alternative is not None) == (result.verdict in ("not_unique", "not_minimal"))
    assert verify(H, result.ssc.certificate, row_scale=result.row_scale) == result.ssc.verdict
    if result.alternative is not None:
        assert_alternative_is_proof(result, W, H)


def test_minvol_is_judged_in_the_scaling_where_W_sums_to_one():
    W, H, scale = unit_columns(smooth_spectra(8, 3)), hexagon(0.4), np.array([1, 1, 64])
    assert check_ssc(H * scale[:, None]).verdict == "fails"
    assert identifiability(W / scale, H * scale[:, None]).verdict == "unique"
    assert identifiability(W * scale, H).verdict != "unique"


def test_the_scaling_is_exact_on_the_boundary():
    W = np.vstack([np.eye(3), [2.0**-80, 0, 0]])
    result = identifiability(W, hexagon(0.5))
    assert result.row_scale == (1 + Fraction(1, 2**80), 1, 1)
    assert identifiability(np.eye(3), hexagon(0.5)).row_scale is None


def test_nmf_finds_the_common_scaling():
    hidden = np.array([1e-3, 1.0, 70.0, 5e4])
    H, W = sparse_abundances(4, 30, 2, seed=1), sparse_abundances(4, 90, 3, seed=2).T
    assert check_ssc(H).verdict == check_ssc(W.T).verdict == "holds"
    W, H = W / hidden, H * hidden[:, None]
    result = identifiability(W, H, model="nmf")
    assert result.verdict == "unique"
    assert verify(H, result.certificates["H"], row_scale=result.row_scale) == "holds"
    assert verify(W.T, result.certificates["W"], row_scale=[1 / d for d in result.row_scale]) == "holds"


def test_nmf_needs_one_scaling_for_both_factors():
    H, W = hexagon(0.49), hexagon(0.49).T * [1, 1, 3]
    assert identifiability(hexagon(0.49).T, H, model="nmf").verdict == "unique"
    assert identifiability(W, H, model="nmf").verdict != "unique"


@pytest.mark.parametrize("model", ["nmf", "symmetric"])
@pytest.mark.parametrize("w", [0.5, 0.6])
def test_a_distant_alternative_is_found_even_when_isolated(model, w):
    H = hexagon(w)
    result = identifiability(H.T, H, model=model)
    assert result.verdict == "not_unique"
    assert_alternative_is_proof(result, H.T, H)


def test_a_locally_minimal_simplex_can_be_shown_not_minimal():
    W, H = unit_columns(smooth_spectra(8, 3) + 3), hexagon(0.7)
    result = identifiability(W, H)
    assert result.verdict == "not_minimal"
    assert_alternative_is_proof(result, W, H)


def test_an_equal_volume_proves_nothing():
    assert identifiability(np.eye(3) + 4, hexagon(0.5)).verdict == "unknown"


def test_a_failed_ssc_alone_is_not_ambiguity():
    # Cone(W) is the whole orthant, and no smaller simplex inside it holds this hexagon.
    result = identifiability(np.eye(3), hexagon(0.6), model="nmf")
    assert (result.ssc.verdict, result.verdict) == ("fails", "unknown")


@pytest.mark.parametrize("model", ["minvol", "minvol_abundances", "minvol_simplex", "simplex"])
@pytest.mark.parametrize("third", [(0, 0), (1, 0), (0.3, 0.7)])
def test_dependent_columns_of_W_prove_nothing(model, third):
    W = smooth_spectra(9, 2)
    result = identifiability(np.column_stack([W, W @ third]), np.eye(3), model=model)
    assert result.verdict == "unknown"
    assert [check.passed for check in result.checks if check.name == "rank of W"] == [False]


def test_a_dead_component_makes_nmf_ambiguous():
    W, H = np.diag([1.0, 1, 0]), np.diag([1.0, 1, 0])
    result = identifiability(W, H, model="nmf")
    assert result.verdict == "not_unique"
    assert_alternative_is_proof(result, W, H)


def test_negative_W_is_allowed_only_where_the_theorem_allows_it():
    W = np.eye(3) - 1e-3
    result = identifiability(W, hexagon(0.25))
    assert result.verdict == "unique"
    assert "W of any sign" in result.sentence
    assert identifiability(W, hexagon(0.25), model="nmf").verdict == "unknown"
    assert identifiability(-np.eye(3), hexagon(0.25)).verdict == "unknown"


@pytest.mark.parametrize(
    ("model", "W", "H"),
    [
        ("simplex", np.eye(3), hexagon(0.25)),
        ("symmetric", 2 * hexagon(0.25).T, hexagon(0.25)),
        ("bounded", 2 * np.eye(3), np.eye(3)),
        ("minvol", np.eye(3), np.zeros((3, 4))),
        ("nmf", np.zeros((3, 3)), np.eye(3)),
    ],
)
def test_factors_outside_the_model_are_unknown(model, W, H):
    result = identifiability(W, H, model=model)
    assert result.verdict == "unknown"
    assert next(check for check in result.checks if not check.passed).detail in result.sentence


def test_upper_bounds_help_as_much_as_zeros():
    W, H = 5 - 4 * hexagon(0.25).T, unit_columns(hexagon(0.25))
    assert identifiability(W, H, model="bounded", bounds=(1, 5)).verdict == "unique"
    assert identifiability(W, H, model="bounded", bounds=(0, np.full(6, 6))).verdict == "not_unique"


@pytest.mark.parametrize(("unit", "bounds"), [(1, (0, 1e18)), (1e-20, (0, 1)), (-1e-20, (-1, 0))])
def test_a_distant_bound_does_not_blur_W(unit, bounds):
    H, W = unit_columns(hexagon(0.25)), hexagon(0.25).T
    assert identifiability(W * unit, H, model="bounded", bounds=bounds).verdict == "unique"
    result = identifiability((W + 0.01) * unit, H, model="bounded", bounds=bounds)
    assert result.verdict == "not_unique"
    assert_alternative_is_proof(result, (W + 0.01) * 1e-20, H)


def test_near_zeros_are_named_and_dropped_only_on_request():
    W, H = np.eye(3), hexagon(0.25) + 1e-16
    as_given = identifiability(W, H)
    assert as_given.verdict == "unknown"
    assert "zero_tol" in as_given.sentence
    result = identifiability(W, H, zero_tol=1e-12)
    assert result.verdict == "unique"
    assert "read as 0" in result.sentence
    assert verify(H, result.ssc.certificate, zero_tol=result.zero_tol) == "holds"


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1e-150, 1.0, 1e150])
def test_the_sentence_gives_the_distance_from_X(form, unit):
    W, H = smooth_spectra(20, 3), sparse_abundances(3, 300, 2)
    X = add_noise(W @ H, 0.05)
    result = identifiability(W * unit, form(H), X=form(X * unit))
    assert result.verdict == "unique"
    assert result.relative_error == pytest.approx(np.linalg.norm(X - W @ H) / np.linalg.norm(X))
    assert f"{100 * result.relative_error:.3g}% away from X" in result.sentence


def test_a_pass_by_construction_is_called_that_and_the_fit_leads():
    X = add_noise(smooth_spectra(20, 3) @ sparse_abundances(3, 200, 3), 0.01)
    W = X[:, :3]
    H = nnls(W, X).H
    for result in (
        identifiability(W, H, X=X),
        identifiability(W, H, relative_error=0.1, from_pixels=True),
        identifiability(W, sparse_abundances(3, 30, 1)),
    ):
        assert result.by_construction
        assert result.sentence.startswith("Only the fit")
        assert "by construction" in result.sentence


def test_the_ladder_tells_a_pass_on_three_pixels_from_a_broad_one():
    inner = sparse_abundances(3, 500, 3) + 0.1
    fragile = identifiability(np.eye(3), np.hstack([np.eye(3), inner])).ladder
    assert [rung.ssc for rung in fragile[:2]] == ["holds", "fails"]
    broad = identifiability(np.eye(3), sparse_abundances(3, 500, 2)).ladder
    assert all(rung.ssc == "holds" and rung.scatter.exact for rung in broad)
    assert np.all(np.diff([rung.scatter.upper for rung in broad]) > 0)
    assert [rung.columns for rung in broad] == pytest.approx(
        [500 * (1 - rung.set_aside) for rung in broad], abs=3
    )


def test_the_sentence_says_how_the_ssc_stands_without_the_purest_columns():
    def sentence(*parts):
        return identifiability(np.eye(3), np.hstack(parts), relative_error=0.1).sentence

    inner, edges = sparse_abundances(3, 597, 3) + 0.1, sparse_abundances(3, 600, 2)
    assert sentence(np.eye(3), inner).endswith("the SSC rests on the purest 1% of the columns of H.")
    assert sentence(edges).endswith("the SSC still holds without the purest 25% of the columns of H.")
    assert sentence(edges, np.zeros((3, 600))) == sentence(edges)
    assert "purest 5% of the columns of H, but not without 10%" in sentence(
        np.tile(np.eye(3), 15), inner[:, :555]
    )
    assert "rests on the purest 50%" in sentence(hexagon(0.25))
    assert "fails on a sample" in sentence(np.eye(3), np.tile(inner, 40))


def test_bounds_shared_between_rungs_contain_each_exact_level(monkeypatch):
    H = sparse_abundances(5, 300, 3)
    exact = identifiability(np.eye(5), H).ladder
    monkeypatch.setattr(ladder, "_ENUMERATION_BUDGET", 30_000)
    bounded = identifiability(np.eye(5), H).ladder
    assert all(rung.scatter.exact for rung in exact)
    assert not bounded[-1].scatter.exact
    for rung, truth in zip(bounded, exact, strict=True):
        assert rung.scatter.lower <= truth.scatter.lower <= rung.scatter.upper


def test_without_X_a_separable_H_is_not_passed_off_as_evidence():
    H = np.hstack([np.eye(3), hexagon(0.25)])
    assert "by construction if" in identifiability(np.eye(3), H).sentence
    assert "construction" not in identifiability(np.eye(3), hexagon(0.25)).sentence
    assert "by construction" in identifiability(np.eye(3) + 1, H, model="nmf", from_pixels=True).sentence


def test_the_sentence_tells_a_slight_alternative_from_a_large_one():
    def stated(floor):
        sentence = identifiability(np.eye(2), [[1, floor], [0, 1]], model="nmf").sentence
        return float(sentence.split("about ")[1].split("%")[0])

    assert stated(1e-4) == pytest.approx(0.01, rel=0.05)
    assert stated(1.0) == pytest.approx(50, rel=0.05)


def test_an_alternative_that_comes_from_near_zeros_names_them():
    result = identifiability(np.eye(3), hexagon(0.25) + 1e-7, model="nmf")
    assert result.verdict == "not_unique"
    assert "zero_tol=1e-06" in result.sentence


def test_rounded_sums_are_accepted_and_the_rescaling_is_stated():
    H = sparse_abundances(5, 200, 3)
    result = identifiability(np.eye(5), H.round(4), model="simplex")
    assert result.verdict == "unique"
    assert "rescaled, by up to 0.01%" in result.sentence
    assert identifiability(np.eye(5), H, model="simplex", zero_tol=0.05).verdict == "unique"
    assert identifiability(np.eye(5), H.round(2), model="simplex").verdict == "unknown"


def test_zero_tol_puts_entries_on_their_bounds():
    W, H = np.abs(np.eye(3) - 1e-12), unit_columns(hexagon(0.25))
    assert identifiability(W, H, model="bounded").verdict != "unique"
    assert identifiability(W, H, model="bounded", zero_tol=1e-9).verdict == "unique"
    assert identifiability(np.abs(np.eye(3) - 1e-7), H, model="bounded", zero_tol=1e-9).verdict != "unique"


def test_bounds_need_only_affinely_independent_columns():
    result = identifiability(np.eye(2, 3), np.eye(3), model="bounded")
    assert "rank of W" not in [check.name for check in result.checks]
    assert next(check for check in result.checks if check.name == "affine rank of W").passed


def test_the_swimmer_is_not_unique_because_its_torso_can_join_any_limb(shared):
    X = loadmat(shared("data/swimmer/Swimmer.mat"))["X"]
    H, part = np.unique(X[X.any(axis=1)], axis=0, return_inverse=True)
    W = np.eye(17)[part.ravel()]
    for model, verdict in (("nmf", "not_unique"), ("minvol", "not_minimal")):
        result = identifiability(W, H, model=model)
        assert result.verdict == verdict
        assert_alternative_is_proof(result, W, H)


def test_a_sampled_ladder_still_bounds_the_level_of_the_whole(monkeypatch):
    monkeypatch.setattr(ladder, "_MOST_COLUMNS", 100)
    H = np.hstack([sparse_abundances(3, 2000, 2), np.zeros((3, 50))])
    first, *rest = identifiability(np.eye(3), H).ladder
    assert first.scatter.lower <= scatter_level(H).lower <= first.scatter.upper < first.scatter.threshold
    assert all(rung.columns < 100 for rung in rest)


@pytest.mark.parametrize("model", Model)
@pytest.mark.parametrize("w", [0.25, 0.6])
def test_results_survive_json(model, w):
    W, H = factors_for(model, hexagon(w))
    result = identifiability(
        W[:2] if model == "library" else W, H + (w > 0.5) / 3e5, model=model, relative_error=0.1
    )
    data = json.loads(json.dumps(result.to_data(), allow_nan=False))
    loaded = Identifiability.from_data(data, result.certificates)
    np.testing.assert_equal(dataclasses.asdict(loaded), dataclasses.asdict(result))
    assert loaded.model is result.model
    with pytest.raises(InputError, match="not a saved"):
        Identifiability.from_data({**data, "verdict": "fine"}, {})


@pytest.mark.parametrize("model", Model)
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 3, 4), (4, 3, 1), (4, 1, 5), (3, 3, 3)])
@pytest.mark.parametrize("value", [0, 1])
def test_constant_factors_are_unique_only_at_rank_one(model, shape, value):
    m, r, n = shape
    H = np.full((r, n), value / r)
    result = identifiability(H.T if model == "symmetric" else np.full((m, r), value), H, model=model)
    if model != "library":
        assert (result.verdict == "unique") == (r == 1 and value == 1)


def test_input_may_come_in_any_form_and_is_left_alone():
    H = (4 * hexagon(0.25)).astype(int)
    frozen = np.repeat(H, 2, axis=1).astype(np.float32)[:, ::2]
    frozen.flags.writeable = False
    for form in (H.tolist(), pd.DataFrame(H), frozen, np.asfortranarray(H), sparse.coo_matrix(H)):
        assert identifiability(np.eye(3, dtype=bool), form, model="minvol_abundances").verdict == "unique"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"H": np.eye(2)}, "must match"),
        ({"H": np.empty((3, 0))}, "empty"),
        ({"H": -np.eye(3)}, "nonnegative"),
        ({"W": np.full((3, 3), np.nan)}, "NaN"),
        ({"model": "pca"}, "one of"),
        ({"X": np.eye(4)}, "X is 4 x 4"),
        ({"X": np.zeros((3, 3))}, "all zero"),
        ({"X": np.eye(3), "relative_error": 0.1}, "not both"),
        ({"bounds": (0, 1)}, "bounds belong"),
        ({"model": "library", "zero_tol": 1e-9}, "zero_tol has no use"),
        ({"model": "bounded", "bounds": (1, 0)}, "low at most high"),
        ({"model": "bounded", "bounds": 3}, "bounds must be"),
    ],
)
def test_bad_input_is_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        identifiability(**{"W": np.eye(3), "H": np.eye(3), **changes})


def test_no_time_is_never_read_as_an_answer():
    result = identifiability(np.eye(15), sparse_abundances(15, 150, 8), time_limit=0)
    assert result.verdict == "unknown"
    with pytest.raises(TypeError):
        bool(result)


def test_an_interrupted_check_stops_the_call(monkeypatch):
    stopped = dataclasses.replace(check_ssc(np.eye(3)), interrupted=True)
    monkeypatch.setattr(inputs, "check_ssc", lambda *args, **options: stopped)
    with pytest.raises(KeyboardInterrupt):
        identifiability(np.eye(3), np.eye(3))
