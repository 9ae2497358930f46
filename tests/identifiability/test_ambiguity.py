"""The feasible bands, against closed forms and an exhaustive search that share no code with them."""

import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, sparse

from benchmarks.suites.ambiguity import slsqp_shares
from unicone import InputError
from unicone.identifiability import ambiguity, identifiability, percentages
from unicone.identifiability.alternatives import extremes
from unicone.synthetic import smooth_spectra, sparse_abundances

exactly = np.vectorize(lambda value: Fraction(value), otypes=[object])


@pytest.fixture
def few_goals(monkeypatch):
    monkeypatch.setattr(extremes, "_MOST_DIRECTIONS", 2)


def inverse(S):
    table = np.hstack([S, exactly(np.eye(len(S)))])
    for i in range(len(S)):
        pivot = next(j for j in range(i, len(S)) if table[j, i])
        table[[i, pivot]] = table[[pivot, i]]
        table[i] /= table[i, i]
        table -= np.outer(table[:, i] * (np.arange(len(S)) != i), table[i])
    return table[:, len(S) :]


def assert_share_ends_are_attained(result, W, H):
    W, H = exactly(W), exactly(H)
    for k, pair in enumerate(result.ends):
        for end, share in zip(pair, result.share[k], strict=True):
            S = np.array(end.S)
            other_W, other_H = W @ inverse(S), S @ H
            assert min(other_W.min(), other_H.min()) >= 0
            amounts = other_W.sum(axis=0) * other_H.sum(axis=1)
            assert float(amounts[k] / amounts.sum()) == pytest.approx(share, abs=1e-12)


def peaks(length, centres, width):
    """Profiles with exact zeros outside their windows, as rows."""
    return np.maximum(1 - ((np.arange(length) - np.array(centres)[:, None]) / width) ** 2, 0)


def three_components(seed, n=25):
    """Factors whose three components stay apart. Odd seeds give H zeros."""
    rng = np.random.default_rng(seed)
    W = rng.dirichlet(np.full(3, 0.6), 12) + 0.03
    H = rng.dirichlet(np.full(3, 0.5), n).T + 0.02
    H[0.08 * (seed % 2) > H] = 0
    return W / W.sum(axis=0), H


def exhaustive(W, H, k, grid=121, angles=720):
    """Component k's ranges over a grid of all triangles between the columns of H and the signs of W.

    A corner is feasible if the two tangents from it, drawn on to the outer boundary, end beyond some line
    that has the columns of H on its near side. The lines that do so are the opposite edges.
    """
    others = [i for i in range(3) if i != k]
    dots = (H / H.sum(axis=0))[others].T
    offsets, slopes = W[:, k], W[:, others] - W[:, [k]]
    normals = np.column_stack([np.cos(t := np.linspace(0, 2 * np.pi, angles, endpoint=False)), np.sin(t)])
    nearest = (dots @ normals.T).min(axis=0)

    def search(low, high):
        axes = [np.linspace(a, b, grid) for a, b in zip(low, high, strict=True)]
        corners = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 2)
        room = offsets + corners @ slopes.T
        rays = (dots @ [1, 1j])[None] - (corners @ [1, 1j])[:, None]
        turns = np.angle(rays / rays.mean(axis=1, keepdims=True))
        candidates = np.flatnonzero((room >= 0).all(axis=1) & (np.ptp(turns, axis=1) < np.pi))
        farthest = -np.inf
        for pick in (turns.argmin(axis=1), turns.argmax(axis=1)):
            tangents = dots[pick[candidates]] - corners[candidates]
            reach = 1 / (-(tangents @ slopes.T) / np.maximum(room[candidates], 1e-300)).max(axis=1)
            farthest = np.maximum(farthest, (corners[candidates] + reach[:, None] * tangents) @ normals.T)
        edges = farthest <= nearest + 1e-12
        feasible = np.zeros(len(corners), bool)
        feasible[candidates] = edges.any(axis=1)
        pieces = ndimage.label(feasible.reshape(grid, grid), np.ones((3, 3)))[0].ravel()
        own = pieces[np.where(feasible, np.hypot(*corners.T), np.inf).argmin()]
        which, angle = np.nonzero(edges & (pieces[candidates] == own)[:, None])
        return corners[candidates[which]], angle, farthest[which, angle]

    corners = search([-1, -1], [1, 1])[0]
    corners, angle, farthest = search(corners.min(axis=0) - 0.04, corners.max(axis=0) + 0.04)
    height, along = (corners * normals[angle]).sum(axis=1), normals[angle] @ dots.T
    amounts = np.vstack(
        [(along - edge[:, None]) / (height - edge)[:, None] for edge in (farthest, nearest[angle])]
    )
    amounts *= H.sum(axis=0)
    found = amounts.sum(axis=1, keepdims=True) / H.sum(), offsets + corners @ slopes.T, amounts
    return [np.array([values.min(axis=0), values.max(axis=0)]) for values in found]


@pytest.mark.parametrize("seed", range(6))
def test_rank_two_matches_the_closed_form(seed):
    rng = np.random.default_rng(seed)
    W, H = rng.random((9, 2)) ** 2, rng.random((2, 15)) ** 2
    W[0, 0] *= seed % 2
    H[0, 0] *= seed % 3
    W /= W.sum(axis=0)
    # Mixtures lie on a line. Each end lies between the last column of H and the first zero of a spectrum.
    places, zeros = H[1] / H.sum(axis=0), W[:, 0] / (W[:, 0] - W[:, 1])
    lefts = np.linspace(zeros[zeros <= 0].max(), places.min(), 21)
    rights = np.linspace(places.max(), zeros[zeros >= 1].min(), 21)
    Ts = np.array([[[1 - a, 1 - b], [a, b]] for a in lefts for b in rights])
    Ws, Hs = W @ Ts, np.linalg.inv(Ts) @ H
    shares = Hs.sum(axis=2) / H.sum()
    result = ambiguity(W, H)
    assert result.share == pytest.approx(np.column_stack([shares.min(axis=0), shares.max(axis=0)]), abs=1e-6)
    for found, true in [
        (result.W_low, Ws.min(0)),
        (result.W_high, Ws.max(0)),
        (result.H_low, Hs.min(0)),
        (result.H_high, Hs.max(0)),
    ]:
        assert found == pytest.approx(true, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_rank_three_matches_an_exhaustive_search(seed):
    W, H = three_components(seed)
    result = ambiguity(W, H)
    assert_share_ends_are_attained(result, W, H)
    for k in range(3):
        ours = (
            result.share[k, :, None],
            [result.W_low[:, k], result.W_high[:, k]],
            [result.H_low[k], result.H_high[k]],
        )
        for found, searched in zip(ours, exhaustive(W, H, k, grid=61), strict=True):
            beyond = (found - searched) * [[-1], [1]] / np.ptp(searched, axis=0).max()
            # The grid's points are feasible, but it misses the very corners.
            assert beyond.min() > -0.01
            assert beyond.max() < 0.15


CASES = {
    "dense": lambda: (smooth_spectra(20, 5), sparse_abundances(5, 30, 5)),
    "sparse H": lambda: (smooth_spectra(20, 5), sparse_abundances(5, 30, 2)),
    "windows": lambda: (peaks(24, [6, 10, 16, 12], [[9], [4], [9], [7]]).T, peaks(30, [6, 12, 17, 23], 7)),
    "tiny entries": lambda: (
        peaks(24, [6, 10, 16], [[9], [4], [9]]).T + 1e-200,
        peaks(30, [9, 12, 17], 7) + 1e-30,
    ),
    "wide": lambda: three_components(1, n=1500),
    "fractions": lambda: (exactly([[1, 2], [3, 1], [1, 1]]) / 7, exactly([[5, 1, 2], [1, 4, 2]]) / 3),
    "dependent W": lambda: (smooth_spectra(2, 3), sparse_abundances(3, 20, 3)),
    "dependent H": lambda: (smooth_spectra(9, 3), sparse_abundances(3, 2, 3)),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
@pytest.mark.usefixtures("few_goals")
def test_every_end_is_attained_exactly(case):
    W, H = case()
    result = ambiguity(W, H)
    assert np.ptp(result.share, axis=1).max() > 0.02
    assert "at least" in result.sentence
    assert_share_ends_are_attained(result, W, H)
    W, H = W.astype(float), H.astype(float)
    others = [other.factors(W, H) for other in result.alternatives]
    Ws, Hs = np.array([other.W for other in others]), np.array([other.H for other in others])
    assert np.allclose(Ws[::20] @ Hs[::20], W @ H)
    assert np.allclose(Ws.sum(axis=1), W.sum(axis=0))
    assert np.allclose([result.W_low, result.W_high], [Ws.min(axis=0), Ws.max(axis=0)])
    assert np.allclose([result.H_low, result.H_high], [Hs.min(axis=0), Hs.max(axis=0)])


@pytest.mark.usefixtures("few_goals")
def test_moves_that_exclude_each_other_are_both_found():
    """Row 0 of H can lose some of row 1, or column 2 of W some of column 1, but not both."""
    H = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 1.0]])
    W = np.array([[1, 0, 0], [0, 1, 1], [0, 0, 1.0]])
    result = ambiguity(W, H)
    assert result.share[[0, 2], 0] == pytest.approx([1 / 5, 1 / 5], abs=1e-6)
    assert_share_ends_are_attained(result, W, H)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.usefixtures("few_goals")
def test_what_is_not_unique_has_width_among_remnants_of_zeros(seed):
    rng = np.random.default_rng(seed)
    W, H = (
        np.where(rng.random(size) < 0.4, 10 ** -rng.uniform(10, 300, size), rng.random(size))
        for size in ((6, 3), (3, 5))
    )
    result = ambiguity(W, H)
    assert_share_ends_are_attained(result, W, H)
    assert "at least" in result.sentence or identifiability(W, H, model="nmf").verdict != "not_unique"


@pytest.mark.usefixtures("few_goals")
def test_remnants_of_zeros_that_pin_a_component_are_named():
    H = np.array([[1, 1, 1e-90, 0], [1, 0, 1e-20, 0], [0, 0, 1, 1.0]])
    assert "zero_tol=1e-09" in ambiguity(np.eye(3), H).sentence
    assert np.ptp(ambiguity(np.eye(3), H, zero_tol=1e-9).share[0]) == pytest.approx(0.2, abs=1e-6)


@pytest.mark.usefixtures("few_goals")
def test_the_shares_of_a_fit_with_exact_zeros_are_no_narrower_than_slsqp_finds():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        W, H = smooth_spectra(30, 4, seed), peaks(25, [7, 10, 14, 17], 9) + 0.1
        for k in range(4):
            W[rng.choice(30, 2), k], H[k, rng.choice(25, k % 2)] = 0, 0
        assert (
            np.ptp(ambiguity(W, H).share, axis=1).sum() > 0.98 * np.ptp(slsqp_shares(W, H), axis=1).sum() > 0
        )


@pytest.mark.usefixtures("few_goals")
def test_a_distant_factorization_counts():
    H = np.array([[2, 2, 1, 1, 0, 0], [1, 0, 2, 0, 2, 1], [0, 1, 0, 2, 1, 2.0]])
    assert ambiguity(H.T, H).change.min() > 0.2


@pytest.mark.parametrize("r", [1, 4])
def test_a_unique_factorization_has_no_width_and_claims_no_proof(r):
    H = np.hstack([np.eye(r), sparse_abundances(r, 20, 1)])
    result = ambiguity(H.T, H)
    assert np.ptp(result.share, axis=1).max() < 1e-9
    assert "does not prove" in result.sentence


@pytest.mark.usefixtures("few_goals")
def test_units_order_type_and_threads_change_nothing():
    W, H = three_components(3)
    plain, scale = ambiguity(W, H, n_jobs=1), np.array([1e-120, 3.0, 1e40])
    assert np.array_equal(ambiguity(np.asfortranarray(W), sparse.csr_array(H), n_jobs=2).share, plain.share)
    scaled = ambiguity(1e100 * W * scale, H / scale[:, None])
    assert scaled.share == pytest.approx(plain.share, abs=1e-6)


@pytest.mark.usefixtures("few_goals")
def test_the_sentence_names_the_columns_of_a_frame():
    W, H = three_components(0)
    assert re.search(
        "share of (tea|coffee|cocoa)",
        ambiguity(pd.DataFrame(W, columns=["tea", "coffee", "cocoa"]), H).sentence,
    )


def test_an_entry_at_zero_tol_is_zero_in_the_bands_as_in_the_check():
    assert ambiguity([[0.29, 0.029], [0.029, 0.29]], np.eye(2), zero_tol=0.1).W_high[0, 1] == 0


def test_a_printed_range_is_never_wider_than_the_one_found():
    assert percentages(0.10449, 0.11551, 0.11551) == ["10.5%", "11.5%", "11.5%"]


def test_a_search_that_is_cut_short_says_so():
    result = ambiguity(*three_components(0), time_limit=0)
    assert not result.complete
    assert "time_limit" in result.sentence


@pytest.mark.parametrize("seed", range(3))
def test_not_unique_quotes_nearly_the_widest_change(seed):
    W, H = smooth_spectra(20, 4, seed), sparse_abundances(4, 40, 3, seed)
    claim = identifiability(W, H, model="nmf")
    quoted = float(re.search(r"a column of W moves by about ([\d.]+)%", claim.sentence)[1]) / 100
    other = claim.alternative.factors(W, H).W
    attained = np.abs(other / other.sum(axis=0) - W / W.sum(axis=0)).sum(axis=0).max() / 2
    assert 0.75 * ambiguity(W, H).change.max() < quoted == pytest.approx(attained, rel=0.05)


def test_a_negligible_loss_of_volume_is_called_so():
    claim = identifiability(smooth_spectra(20, 3), np.eye(3) + 2e-5)
    assert claim.verdict == "not_minimal"
    assert re.search(r"only 0\.0\d+% less volume.*negligible", claim.sentence)


@pytest.mark.parametrize(
    ("W", "H", "cause"),
    [
        ([[1, -1e-9], [0, 1]], np.eye(2), "W must be nonnegative"),
        ([[1, 0], [1, 0]], np.eye(2), "component 1 .* is zero"),
        (np.eye(2), [[0, 0], [1, 1]], "component 0 .* is zero"),
        (np.eye(25), np.eye(25), "at most 24"),
        (np.eye(2), np.eye(3), "must match"),
    ],
)
def test_bad_factors_are_refused(W, H, cause):
    with pytest.raises(InputError, match=cause):
        ambiguity(W, H)
