import numpy as np
import pytest
from scipy.stats import exponnorm

from unicone.factor import compare_factors, minvol_nmf
from unicone.factor.weighted import as_peaks
from unicone.noise import checked_noise
from unicone.synthetic import smooth_spectra, sparse_abundances

W = smooth_spectra(60, 3, seed=3)
STEPS = np.linspace(-3.5, 8, 90) - np.array([[0], [1.6], [3.1]])
GAUSSIAN = np.exp(-(STEPS**2) / 2)


def resolved(H, deviations=0.002, missing=0.0):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((60, 90)) < missing, np.nan, rng.normal(W @ H, deviations))
    smallest = minvol_nmf(X, 3, noise=deviations).W
    return smallest, as_peaks(X, smallest, checked_noise(deviations, X.shape))


@pytest.mark.parametrize(
    "case",
    [
        (GAUSSIAN,),
        (exponnorm.pdf(STEPS, 0.7), 0.0005),
        (GAUSSIAN, 0.002 * np.random.default_rng(1).lognormal(0, 1, (60, 90)), 0.1),
    ],
    ids=["gaussian", "tailing", "uneven with gaps"],
)
def test_overlapping_peaks_are_resolved_better_than_by_volume(case):
    smallest, found = resolved(*case)
    assert compare_factors(found, W).mean_angle < compare_factors(smallest, W).mean_angle / 2


@pytest.mark.parametrize(
    "H",
    [
        np.random.default_rng(0).permutation(GAUSSIAN, axis=1),
        sparse_abundances(3, 90, 2),
        np.repeat(np.eye(3), 30, axis=1),
        GAUSSIAN + np.roll(GAUSSIAN, 45, axis=1) * [[0.7], [0], [0]],
    ],
    ids=["shuffled", "scattered", "sorted by class", "two peaks"],
)
def test_other_series_are_left_alone(H):
    assert resolved(H)[1] is None
