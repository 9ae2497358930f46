import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from scipy.io import loadmat

from unicone import InputError, assess_trust, compare_factors, find_endmembers
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

W_TRUE = smooth_spectra(50, 4, seed=3)
H_TRUE = np.hstack([sparse_abundances(4, 150, k) for k in (1, 2, 3)])
X_CLEAR = add_noise(W_TRUE @ H_TRUE, 0.02)


def judged(X, rank, **options):
    found = find_endmembers(X, rank, **options)
    return found.W, assess_trust(X, found.W, noise=found.noise, known=found.known)


def test_radii_cover_the_errors_and_are_not_much_larger():
    ratios = []
    for seed in range(8):
        rng, W = np.random.default_rng(seed), smooth_spectra(50, 4, seed)
        mean = W @ rng.dirichlet(np.full(4, [0.2, 0.5, 1, 3][seed % 4]), 400).T
        found, trust = judged(rng.poisson(300 * mean) if seed < 2 else add_noise(mean, 0.02, seed), 4)
        ratios += list(trust.radius / compare_factors(W, found).angles)
    assert np.mean(np.array(ratios) >= 1) >= 0.85
    assert np.median(ratios) < 3.5


@pytest.mark.parametrize(
    ("rank", "grade", "words"),
    [(4, "firm", "each of the 4"), (3, "loose", "4 components, not 3"), (5, "unsupported", "try rank 4")],
)
def test_only_the_true_rank_is_firm(rank, grade, words):
    trust = judged(X_CLEAR, rank)[1]
    assert (trust.grade, trust.supported_rank) == (grade, 4)
    assert words in trust.sentence


@pytest.mark.parametrize("rank", [2, 4])
@pytest.mark.parametrize("kind", ["noise", "one spectrum", "counts", "gaps"])
def test_noise_is_unsupported(kind, rank):
    rng = np.random.default_rng(rank)
    one = np.outer(W_TRUE[:, 0], rng.uniform(0.5, 1.5, 300))
    X = {
        "noise": rng.random(one.shape),
        "one spectrum": add_noise(one, 0.05),
        "counts": rng.poisson(50 * one),
        "gaps": np.where(rng.random(one.shape) < 0.2, np.nan, add_noise(one, 0.05)),
    }[kind]
    assert judged(X, rank)[1].grade == "unsupported"


def test_one_component_is_firm_only_if_its_amount_varies():
    rng = np.random.default_rng(0)
    assert judged(add_noise(np.outer(W_TRUE[:, 0], rng.uniform(0.5, 1.5, 200)), 0.03), 1)[1].grade == "firm"
    assert judged(rng.random((30, 200)), "auto")[1].grade == "unsupported"


def test_a_wrong_component_is_named_whichever_method_gave_it():
    W = find_endmembers(X_CLEAR, 4).W
    W[:, 2] = 0.6 * W[:, 2] + 0.4 * W[:, 0]
    trust = assess_trust(X_CLEAR, W, names=["oak", "ash", "elm", "yew"])
    assert (trust.grade, trust.weak) == ("loose", (2,))
    assert "determines elm only" in trust.sentence
    assert trust.radius[2] > compare_factors(W_TRUE, W).angles[2]


def test_the_band_has_the_width_of_the_radius_and_holds_the_truth():
    W, trust = judged(X_CLEAR, 4)
    lower, upper = trust.band(7 * W)
    np.testing.assert_allclose(
        np.linalg.norm(upper / 7 - W, axis=0) / np.linalg.norm(W, axis=0), trust.radius
    )
    truth = W_TRUE[:, compare_factors(W_TRUE, W).order]
    truth = truth * np.linalg.norm(7 * W, axis=0) / np.linalg.norm(truth, axis=0)
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.7


def test_exact_data_is_firm_to_rounding_and_has_no_use_for_a_spare_component():
    X = W_TRUE @ H_TRUE[:, H_TRUE.max(axis=0) < 0.85]
    trust = judged(X, 4)[1]
    assert trust.grade == "firm"
    assert trust.radius.max() < 1e-7
    W = np.column_stack([W_TRUE[:, :2].sum(axis=1), W_TRUE])
    assert (assess_trust(X, W).grade, assess_trust(X, W).weak) == ("unsupported", (0,))


def test_known_components_have_no_radius_and_need_not_occur():
    known = np.column_stack([W_TRUE[:, 1], smooth_spectra(50, 1, seed=9)])
    trust = judged(X_CLEAR, 5, known=known)[1]
    assert trust.grade != "unsupported"
    assert not trust.radius[:2].any()
    assert trust.radius[2:].all()


def test_a_small_target_in_a_large_scene_is_not_lost_by_sampling():
    X = np.hstack([W_TRUE[:20, :3] @ sparse_abundances(3, 60_000, 2), W_TRUE[:20, [3] * 20]])
    assert judged(add_noise(X, 0.005), 4)[1].radius.max() < 0.05


def test_sparse_documents():
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(900, 0.02), 4).T
    W, trust = judged(sparse.csc_array(rng.poisson(60 * topics @ H_TRUE)), 4)
    assert trust.grade != "unsupported"
    assert np.all(trust.radius > compare_factors(topics, W).angles)


def test_units_and_threads_do_not_matter():
    W = find_endmembers(X_CLEAR, 4).W
    radius = assess_trust(X_CLEAR, W, n_jobs=1).radius
    np.testing.assert_array_equal(assess_trust(X_CLEAR, W, n_jobs=3).radius, radius)
    np.testing.assert_allclose(assess_trust(X_CLEAR * 1e150, W * 1e-100).radius, radius, rtol=1e-3)


@pytest.mark.parametrize(
    ("image", "name", "rank"),
    [
        ("samson/Samson.mat", "V", 3),
        ("jasper/jasperRidge2_R198.mat", "Y", 4),
        ("urban/urban_undersampled4.mat", "M", 4),
    ],
)
def test_measured_scenes_are_supported(shared, image, name, rank):
    trust = judged(loadmat(shared(f"data/{image}"))[name], rank)[1]
    assert trust.grade != "unsupported"
    assert trust.radius.max() < 0.2


@pytest.mark.parametrize("seed", range(6))
def test_components_unrelated_to_a_small_table_are_never_firm(seed):
    rng = np.random.default_rng(seed)
    X = add_noise(rng.random((6, 3)) @ rng.random((3, 14)), 10.0**-seed / 10, seed)
    assert assess_trust(X, rng.random((6, 3)) ** 4).grade != "firm"


@pytest.mark.filterwarnings("error")
@settings(max_examples=25)
@given(
    arrays(np.int8, array_shapes(min_dims=2, max_dims=2, max_side=8), elements=st.integers(-1, 3)), st.data()
)
def test_any_small_table_gets_a_grade(X, choices):
    X[0, 0] = 1
    rank = choices.draw(st.integers(1, min(X.shape)))
    trust = judged(X, rank)[1]
    assert np.all((trust.radius >= 0) & (trust.radius <= np.pi / 2))
    assert trust.grade != "firm" or rank == 1 or rank < min(X.shape)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"W": np.ones((3, 2))}, "50 rows"), ({"known": 5}, "known"), ({"names": ["a"]}, "one name for each")],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        assess_trust(X_CLEAR, **{"W": W_TRUE, **options})
