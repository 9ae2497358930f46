import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat

from unicone import InputError
from unicone.factor import MinVolStatus, Normalization, compare_factors, minvol_nmf, separable_nmf
from unicone.ssc import check_ssc
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

normalizations = pytest.mark.parametrize("normalization", Normalization)


def scene(r, k=2, n=600, m=40, seed=0):
    """Factors with `W'e = e`, `H'e = e` and no column more than 80% pure."""
    W, H = smooth_spectra(m, r, seed), sparse_abundances(r, 2 * n, k, seed)
    return W / W.sum(axis=0), H[:, H.max(axis=0) <= 0.8][:, :n]


def noisy_scene(r=4, noise=0.02, **options):
    W, H = scene(r, **options)
    return add_noise(W @ H, noise), W


def angle(result, W):
    return compare_factors(result.W, W).angles.max()


def logdet(W, offset):
    return np.linalg.slogdet(W.T @ W + offset * np.eye(W.shape[1]))[1]


def error(X, result):
    return np.linalg.norm(X - result.W @ result.H) / np.linalg.norm(X)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("r", range(3, 11))
def test_exact_data_without_pure_columns_gives_back_its_factors(r, seed):
    W, H = scene(r, k=(r + 1) // 2, seed=seed)
    result = minvol_nmf(W @ H, r)
    order = compare_factors(result.W, W).order
    assert result.convergence.status is MinVolStatus.CONVERGED
    np.testing.assert_allclose(result.W[:, order], W, atol=1e-8)
    np.testing.assert_allclose(result.H[order], H, atol=1e-6)


def test_recovered_abundances_have_the_zeros_that_the_ssc_needs():
    W, H = scene(6, k=3)
    assert check_ssc(minvol_nmf(W @ H, 6).H).verdict == "holds"


@normalizations
def test_each_normalization_holds_and_recovers_the_truth(normalization):
    W, H = scene(5, k=3)
    result = minvol_nmf(1e3 * W @ H, 5, normalization=normalization)
    sums = {"endmembers": result.W.sum(0), "abundances": result.H.sum(1), "simplex": result.H.sum(0)}
    np.testing.assert_allclose(sums[normalization], 1, rtol=1e-12)
    assert angle(result, W) < 1e-6
    assert error(1e3 * W @ H, result) < 1e-8


@normalizations
@pytest.mark.parametrize("r", [3, 6])
def test_noisy_recovery_is_far_better_than_a_separable_method(r, normalization):
    X, W = noisy_scene(r, 0.01, n=1500)
    assert angle(minvol_nmf(X, r, normalization=normalization), W) < angle(separable_nmf(X, r), W) / 8


def test_negative_entries_are_fitted_as_they_are():
    X, W = noisy_scene(3, 0.15, n=3000)
    result = minvol_nmf(X, 3)
    assert X.min() < 0 <= result.W.min()
    assert angle(result, W) < 0.1
    assert result.relative_error == pytest.approx(error(X, result))


def test_noise_is_noticed_with_no_spare_row_to_measure_it():
    W, H = 0.2 + np.eye(4), scene(4, n=4000)[1]
    assert angle(minvol_nmf(W @ H, 4), W) < 1e-6
    assert angle(minvol_nmf(add_noise(W @ H, 0.02), 4), W) < 0.03


def test_many_columns_reach_the_accuracy_of_few():
    X, W = noisy_scene(3, 0.15, n=40_000, m=12)
    few, many = minvol_nmf(X[:, :8000], 3), minvol_nmf(X, 3)
    assert many.convergence.status is MinVolStatus.CONVERGED
    assert angle(many, W) < 1.5 * angle(few, W)


@pytest.mark.parametrize("options", [{}, {"target_error": 0.04}, {"penalty": 0.01}])
def test_abundances_are_the_exact_nonnegative_fit(options):
    X, _ = noisy_scene()
    result = minvol_nmf(X, 4, **options)
    gradient = result.W.T @ (result.W @ result.H - X)
    assert np.any(result.H == 0)
    assert gradient.min() > -1e-13
    assert np.abs(gradient[result.H > 0]).max() < 1e-13
    assert result.relative_error == pytest.approx(error(X, result), rel=1e-9)


def test_a_fixed_penalty_ends_at_a_stationary_point_of_the_stated_objective():
    X, _ = noisy_scene()
    result = minvol_nmf(X, 4, penalty=0.01)
    W, H = result.W, result.H
    pull = 0.01 * W @ np.linalg.inv(W.T @ W + 0.1 * np.eye(4))
    gradient = (W @ H - X) @ H.T / np.sum(X**2) + pull
    gradient -= (W * gradient).sum(axis=0)
    assert np.abs(np.where(W > 0, gradient, np.minimum(gradient, 0))).max() < 1e-3 * pull.max()
    assert result.convergence.logdets[-1] == pytest.approx(logdet(W, 0.1))


@normalizations
@pytest.mark.parametrize("r", [4, 22])
def test_the_objective_never_rises_under_a_fixed_penalty(r, normalization):
    X = np.random.default_rng(0).random((30, 200))
    course = minvol_nmf(X, r, penalty=1e-3, normalization=normalization, max_iter=25).convergence
    objective = course.errors**2 + 1e-3 * course.logdets
    assert len(objective) == course.iterations + 1 > 3
    assert np.diff(objective).max() < 1e-15


@normalizations
@pytest.mark.parametrize("target", [0.021, 0.05])
def test_a_target_is_met_from_just_below(target, normalization):
    result = minvol_nmf(noisy_scene()[0], 4, target_error=target, normalization=normalization)
    assert result.convergence.status is MinVolStatus.CONVERGED
    assert 0.999 * target <= result.relative_error <= target


def test_a_target_out_of_reach_is_reported_with_the_best_fit():
    X, _ = noisy_scene()
    result = minvol_nmf(X, 4, target_error=0.001)
    best = np.linalg.norm(np.linalg.svd(X, compute_uv=False)[4:]) / np.linalg.norm(X)
    assert result.convergence.status is MinVolStatus.TARGET_UNREACHABLE
    assert result.relative_error == pytest.approx(best, rel=1e-3)


def test_a_lax_target_does_not_cost_the_rank_but_a_huge_penalty_does():
    X, _ = noisy_scene()
    result = minvol_nmf(X, 4, target_error=0.9)
    assert result.convergence.status is MinVolStatus.UNDER_TARGET
    assert np.linalg.cond(result.W) < 1e4
    assert minvol_nmf(X, 4, penalty=1e4).convergence.status is MinVolStatus.RANK_DEFICIENT


def test_running_out_of_iterations_is_reported():
    course = minvol_nmf(noisy_scene()[0], 4, target_error=0.05, max_iter=2).convergence
    assert (course.status, course.iterations) == (MinVolStatus.MAX_ITER, 2)


@normalizations
def test_a_result_resumes_where_it_stopped(normalization):
    X, _ = noisy_scene()
    first = minvol_nmf(X, 4, normalization=normalization)
    again = minvol_nmf(
        X, 4, normalization=normalization, init=first.W, penalty=first.penalty, offset=first.offset
    )
    assert again.convergence.iterations <= 3
    np.testing.assert_allclose(again.W, first.W, atol=1e-3 * first.W.max())


def test_restarts_escape_a_bad_start_and_repeat():
    X, W = noisy_scene()
    options = {"init": np.ones((40, 4)), "max_iter": 8, "seed": 3}
    stuck, first, second = (minvol_nmf(X, 4, restarts=restarts, **options) for restarts in (0, 2, 2))
    assert angle(first, W) < 0.05 < angle(stuck, W)
    np.testing.assert_array_equal(first.W, second.W)


@normalizations
@pytest.mark.parametrize("scale", [1e-150, 3e3, 1e150])
@pytest.mark.parametrize("options", [{}, {"target_error": 0.04}, {"penalty": 0.01}])
def test_units_do_not_matter(options, scale, normalization):
    X, _ = noisy_scene(3, n=200)
    plain, scaled = (minvol_nmf(unit * X, 3, normalization=normalization, **options) for unit in (1, scale))
    np.testing.assert_allclose(scaled.W @ scaled.H / scale, plain.W @ plain.H, atol=1e-7)
    assert scaled.penalty == pytest.approx(plain.penalty, rel=1e-4)


def test_threads_and_storage_do_not_matter():
    X = np.round(1e3 * noisy_scene(n=8000)[0])
    X.flags.writeable = False
    expected = minvol_nmf(X, 4, n_jobs=1).W
    np.testing.assert_array_equal(minvol_nmf(X, 4, n_jobs=3).W, expected)
    for same in np.asfortranarray(X), X.astype(np.int16), X.astype(np.float32), scipy.sparse.csr_array(X):
        np.testing.assert_allclose(minvol_nmf(same, 4).W, expected, atol=1e-8)


def test_sparse_data_too_large_to_hold_densely_is_factored():
    topics = scipy.sparse.kron(scipy.sparse.eye_array(3), np.ones((10, 10)))
    X = scipy.sparse.block_diag([topics, 0.01 * scipy.sparse.eye_array(100_000)], format="csc")
    result = minvol_nmf(X, 3)
    assert compare_factors(result.W[:30], np.kron(np.eye(3), np.ones((10, 1)))).mean_angle < 1e-3
    assert result.relative_error == pytest.approx(np.sqrt(10 / 310), rel=1e-2)


@given(
    shape=st.tuples(st.integers(1, 6), st.integers(1, 8)),
    entries=st.sampled_from([(1, 2), (0, 2), (-2, 4), (0, 1000)]),
    options=st.sampled_from([{}, {"target_error": 0}, {"target_error": 0.3}, {"penalty": 0.1, "offset": 0}]),
    normalization=st.sampled_from(Normalization),
    seed=st.integers(0, 1000),
)
def test_small_and_degenerate_data_gives_a_true_account(shape, entries, options, normalization, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(*entries, shape)
    X[0, 0] = 1
    rank = rng.integers(min(shape)) + 1
    result = minvol_nmf(X.tolist(), rank, normalization=normalization, max_iter=30, **options)
    assert min(result.W.min(), result.H.min()) >= 0
    assert result.relative_error == pytest.approx(error(X, result), abs=1e-7)
    if result.convergence.status is MinVolStatus.CONVERGED:
        assert result.relative_error <= options.get("target_error", np.inf) + 1e-14


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"X": np.zeros((3, 4))}, "no positive entry"),
        ({"X": np.ones((3, 0))}, "empty"),
        ({"X": [[1, np.inf], [1, 2]]}, "infinite"),
        ({"rank": 4}, "rank"),
        ({"target_error": 5}, "fraction"),
        ({"target_error": 0.1, "penalty": 1}, "not both"),
        ({"penalty": -1}, "penalty"),
        ({"offset": np.nan}, "offset"),
        ({"normalization": "rows"}, "normalization"),
        ({"init": np.ones((2, 3))}, "3 x 2"),
        ({"init": np.eye(3, 2, 1)}, "column 0"),
        ({"init": np.full((3, 2), 1e200), "normalization": "simplex"}, "units"),
        ({"restarts": -1}, "restarts"),
        ({"max_iter": 1.5}, "max_iter"),
        ({"seed": None}, "seed"),
    ],
)
def test_bad_input_is_refused_by_name(options, cause):
    with pytest.raises(InputError, match=cause):
        minvol_nmf(**{"X": np.eye(3), "rank": 2} | options)


@pytest.mark.parametrize(
    ("file", "variable", "rank", "broken", "reference"),
    [
        ("samson/Samson.mat", "V", 3, "necessary", -6.6713),
        ("jasper/jasperRidge2_R198.mat", "Y", 4, None, -8.9779),
        ("urban/urban_undersampled4.mat", "M", 6, None, -13.4308),
    ],
)
def test_real_scenes_match_table_3_and_the_reference_volume(shared, file, variable, rank, broken, reference):
    X = loadmat(shared(f"data/{file}"))[variable]
    ssc = check_ssc(minvol_nmf(X, rank, target_error=0.05).H)
    assert (ssc.verdict, ssc.broken) == ("fails" if broken else "holds", broken)
    result = minvol_nmf(X, rank, target_error=0.051)
    assert result.relative_error <= 0.051
    assert logdet(result.W, 0.1) <= reference
    assert np.linalg.cond(result.W) < 200
