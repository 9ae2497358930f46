import numpy as np
import pytest

from unicone import InputError
from unicone.factor import bootstrap_profiles, compare_factors, minvol_nmf


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    W = rng.dirichlet(np.ones(15), 3).T
    mean = W @ (rng.lognormal(0, 0.7, (3, n)) * (rng.random((3, n)) < 0.6))
    deviations = 0.05 * mean + 0.002
    return rng.normal(mean, deviations), deviations, W


def test_intervals_hold_most_true_entries_and_narrow_with_more_samples():
    widths, covered = {}, []
    for n, seed in (100, 0), (100, 1), (100, 2), (900, 0):
        X, deviations, W = table(n, seed)
        found = minvol_nmf(X, 3, noise=deviations).W
        found = found[:, compare_factors(found, W).order]
        intervals = bootstrap_profiles(X, found, noise=deviations, resamples=40)
        assert intervals.kept.tolist() == [1, 1, 1]
        covered.append((intervals.low <= W) & (intervals.high >= W))
        widths[n, seed] = np.median(intervals.high - intervals.low)
    assert 0.8 < np.mean(covered) < 0.99
    assert 1.3 < widths[100, 0] / widths[900, 0] < 4.5


def test_intervals_take_the_scale_of_w_and_repeat_at_any_thread_count():
    X, deviations, W = table(100)
    plain = bootstrap_profiles(X, W, noise=deviations, resamples=6, n_jobs=1)
    scaled = bootstrap_profiles(X, W * [1, 10, 1e3], noise=deviations, resamples=6, n_jobs=3)
    np.testing.assert_allclose(scaled.high, plain.high * [1, 10, 1e3], rtol=1e-6)


def test_known_components_do_not_move():
    X, _, W = table(100)
    intervals = bootstrap_profiles(X, W, known=1, resamples=6)
    assert (intervals.high > intervals.low).any(axis=0).tolist() == [False, True, True]


def test_blocks_see_that_repeated_samples_add_nothing():
    X, deviations, W = table(40)
    X, deviations = (np.repeat(part, 10, axis=1) for part in (X, deviations))
    single, blocks = (
        bootstrap_profiles(X, W, noise=deviations, resamples=20, block=size) for size in (1, 20)
    )
    assert np.median(blocks.high - blocks.low) > 2 * np.median(single.high - single.low)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"resamples": 1}, "resamples"),
        ({"level": 90}, "level"),
        ({"known": 4}, "known"),
        ({"block": 0}, "block"),
    ],
)
def test_bad_options_are_named(options, cause):
    X, _, W = table(20)
    with pytest.raises(InputError, match=cause):
        bootstrap_profiles(X, W, **options)
    with pytest.raises(InputError, match="15 rows"):
        bootstrap_profiles(X, W[1:])
