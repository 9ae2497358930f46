import numpy as np
import pytest

import unicone
from unicone.noise import noise_only_bands
from unicone.synthetic import smooth_spectra

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

BANDS, SAMPLES = 120, 600
WINDOWS = [*range(50, 58), *range(85, 97), 119]


def scene(seed, rank=4, decibels=35, uneven=1):
    rng = np.random.default_rng(seed)
    W = smooth_spectra(BANDS, rank, seed=seed)
    X = W / W.max() @ rng.dirichlet(np.full(rank, 0.5), SAMPLES).T
    deviations = X.mean() * 10 ** (-decibels / 20) * uneven ** rng.uniform(-0.5, 0.5, (BANDS, 1))
    return X + deviations * rng.normal(size=X.shape), rng


def flagged(X):
    return np.flatnonzero(noise_only_bands(X)).tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "junk",
    [
        lambda draw: draw,
        lambda draw: 0.1 * draw,
        lambda draw: draw.clip(0, 1.5),
        lambda draw: draw**3,
        lambda draw: np.full_like(draw, -0.01),
    ],
    ids=["loud", "quiet", "clipped", "heavy tails", "fill"],
)
def test_windows_of_noise_are_found_in_any_unit_and_with_gaps(seed, junk):
    X, rng = scene(seed, decibels=40)
    X[WINDOWS[:-1]] = junk(rng.normal(size=(len(WINDOWS) - 1, SAMPLES)))
    X[-1] = rng.normal(size=SAMPLES)
    assert flagged(X) == flagged(X * 1e-200) == flagged(np.asfortranarray(X * 1e200)) == WINDOWS
    X[:40][rng.random((40, SAMPLES)) < 0.2] = X[3] = X[:, 7] = np.nan
    assert flagged(X) == WINDOWS


@pytest.mark.parametrize("rank", [1, 3, 10])
@pytest.mark.parametrize("decibels", [0, 15, 30, 400])
@pytest.mark.parametrize("uneven", [1, 10])
def test_a_clean_scene_loses_nothing(rank, decibels, uneven):
    assert not flagged(scene(rank, rank, decibels, uneven)[0])


@pytest.mark.parametrize("width", [1, 2, 5])
@pytest.mark.parametrize("share", [0.005, 0.2, 1])
@pytest.mark.parametrize("height", [-0.9, 20])
def test_a_narrow_feature_is_kept_however_rare(width, share, height):
    X, rng = scene(0)
    amounts = rng.random(SAMPLES) * (rng.random(SAMPLES) < share)
    X[60 : 60 + width] += height * amounts * (X[60] if height < 0 else 1)
    assert not flagged(X)


@pytest.mark.parametrize("baseline", [0, 1, 100])
def test_bright_lines_in_counts_are_kept(baseline):
    rng = np.random.default_rng(0)
    lines = 1e4 * np.exp(-((np.arange(BANDS)[:, None] - [20, 50, 51, 90]) ** 2) / 0.5)
    assert not flagged(rng.poisson(lines @ rng.random((4, SAMPLES)) + baseline * rng.random(SAMPLES)))


def test_spikes_and_gaps_are_not_noise_in_every_sample():
    X, rng = scene(0)
    X[30:40][rng.random((10, SAMPLES)) < 0.01] = 50
    X[70:75, :400] = np.nan
    assert not flagged(X)


def test_nothing_is_flagged_without_a_usual_band_of_signal():
    X, rng = scene(0)
    X[3] = rng.normal(size=SAMPLES)
    assert flagged(X) == [3]
    noise = rng.normal(size=X.shape) * np.geomspace(1, 1000, BANDS)[:, None]
    for unfit in (X[:8], X[:, :10], X[:, :0], noise, -np.ones_like(X), X * np.nan):
        assert not flagged(unfit)


def test_neon_s_water_bands_are_found(shared):
    data = unicone.read(shared("data/sensors/neon_ex.h5"))
    found = data.wavelength.values[noise_only_bands(data.values.reshape(len(data), -1))]
    first, second = (np.abs(found - centre) < 100 for centre in (1390, 1870))
    assert first.sum() >= 10
    assert second.sum() >= 20
    assert (first | second | (found > 2450) | (found < 400)).all()


def test_water_bands_and_fill_do_not_decide_a_run(tmp_path):
    X, rng = scene(1, rank=3)
    X[WINDOWS] = rng.normal(size=(len(WINDOWS), SAMPLES)).clip(0, 1.5)
    X[:, :100] = -9999
    np.save(tmp_path / "scene.npy", X.T.reshape(20, 30, BANDS))
    result = unicone.unmix(tmp_path / "scene.npy", rank="auto", window=(1, 0, 19, 30))
    assert result.factors.W.shape == (BANDS - len(WINDOWS), 3)
    assert result.relative_error < 0.03
    assert "(-9999)" in " ".join(result.notes)
    assert "numbers 51 to 58, 86 to 97, 120" in " ".join(result.notes)
