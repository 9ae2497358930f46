"""Uncertainties, counts, gaps and known components, through `unmix`."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse
from scipy.io import savemat

import unicone
from unicone import InputError, unmix
from unicone.cli.app import run
from unicone.synthetic import smooth_spectra, sparse_abundances

ALONE = {"shortlist": False}


def weighted_by_scipy(W, X, deviations):
    fits = [
        optimize.nnls(W[known] / d[known, None], x[known] / d[known])
        for x, d in zip(X.T, np.broadcast_to(deviations, X.shape).T, strict=True)
        for known in [~np.isnan(x)]
    ]
    return np.array([h for h, _ in fits]).T, sum(norm**2 for _, norm in fits)


@pytest.fixture(scope="module")
def uneven():
    rng = np.random.default_rng(5)
    W, H = smooth_spectra(24, 3, seed=5), sparse_abundances(3, 20 * 30, 2, seed=5)
    deviations = 0.01 * np.exp(rng.normal(0, 1, (24, 600)))
    return W, W @ H + deviations * rng.standard_normal(deviations.shape), deviations


def cube(X):
    return X.T.reshape(20, 30, -1)


@pytest.mark.parametrize("part", [np.s_[0, 0], np.s_[:, 0], np.s_[:1], np.s_[:]], ids=str)
def test_given_uncertainties_weigh_the_fit(uneven, part):
    W, X, deviations = uneven
    given = deviations[part]
    H, chi_square = weighted_by_scipy(W, X, given[:, None] if given.ndim == 1 else given)
    result = unmix(X, library=W, noise=given, **ALONE)
    np.testing.assert_allclose(result.H, H, atol=1e-9)
    assert result.chi_square == pytest.approx(chi_square)
    assert result.relative_error == pytest.approx(np.linalg.norm(X - W @ H) / np.linalg.norm(X))
    np.testing.assert_allclose(result.band_residuals, np.sqrt(np.mean((X - W @ H) ** 2, axis=1)))


@pytest.mark.parametrize("limit", [{}, {"mean_per_pixel": 1.5}, {"budget": "auto"}], ids=str)
def test_a_cube_of_uncertainties_streams_with_its_window_and_mask(uneven, limit, small_tiles, tmp_path):
    W, X, deviations = uneven
    mask = np.arange(600).reshape(20, 30) % 7 > 0
    inside = np.zeros_like(mask)
    inside[2:19, 5:] = mask[2:19, 5:]
    whole = unmix(X[:, inside.ravel()], library=W, noise=deviations[:, inside.ravel()], **limit, **ALONE)
    np.save(tmp_path / "X.npy", cube(X))
    np.save(tmp_path / "sd.npy", cube(deviations))
    small_tiles()
    part = {"mask": mask, "window": (2, 5, 17, 25), "noise": tmp_path / "sd.npy"}
    streamed = unmix(tmp_path / "X.npy", library=W, **part, **limit, **ALONE)
    np.testing.assert_allclose(streamed.H[:, streamed.valid], whole.H, atol=1e-9)
    assert (streamed.chi_square, streamed.optimal) == (pytest.approx(whole.chi_square), True)
    assert unicone.load(streamed.save(tmp_path / "out")).summary() == streamed.summary()


def test_a_file_of_uncertainties_is_joined_by_label(uneven, tmp_path, monkeypatch):
    W, X, deviations = uneven
    monkeypatch.chdir(tmp_path)
    species, days = [f"species {c}" for c in "abcdefghijklmnopqrstuvwx"], [f"day {j}" for j in range(40)]
    pd.DataFrame(X[:, :40], species, days).to_csv("X.csv")
    pd.DataFrame(deviations[:, :40], species, days).iloc[::-1, ::-1].to_csv("sd.csv")
    pd.DataFrame(W, species, ["soil", "salt", "smoke"]).to_csv("W.csv")
    line = "unmix X.csv --library W.csv --noise sd.csv --no-shortlist --out out"
    assert run(line.split()) == 0
    expected = weighted_by_scipy(W, X[:, :40], deviations[:, :40])[0]
    np.testing.assert_allclose(pd.read_csv("out/abundances.csv", index_col=0), expected, atol=1e-9)


@pytest.mark.parametrize(("value", "cause"), [(0, "is 0 at"), (-1, "is -1 at"), (np.nan, "is nan at")])
def test_a_bad_uncertainty_is_named_by_its_place_in_the_image(uneven, small_tiles, value, cause):
    W, X, deviations = uneven
    deviations = cube(deviations).copy()
    deviations[17, 8, 3] = value
    small_tiles()
    with pytest.raises(InputError, match=f"{cause} band 3, row 17, column 8"):
        unmix(cube(X), library=W, noise=deviations, window=(4, 2, 16, 20))


@pytest.mark.parametrize("job", ["rank", "library"])
def test_an_infinite_entry_is_named_by_its_place_in_the_image(uneven, small_tiles, job):
    W, X, _ = uneven
    image = cube(X).copy()
    image[17, 8, 3] = np.inf
    small_tiles()
    with pytest.raises(InputError, match="infinite entry at band 3, row 17, column 8"):
        unmix(image, **{job: 3 if job == "rank" else W})


def test_misshapen_uncertainties_are_refused(uneven):
    with pytest.raises(InputError, match="599"):
        unmix(uneven[1], rank=3, noise=uneven[2][:, 1:])


@pytest.mark.parametrize("masked", [False, True])
def test_a_sample_with_gaps_is_kept_if_enough_is_left(uneven, masked):
    W, X, _ = uneven
    gaps = np.random.default_rng(0).random(X.shape) < 0.2
    gaps[1:, 7] = True
    holed = np.where(gaps, np.nan, X)
    result = unmix(np.ma.masked_array(X, gaps) if masked else holed, library=W, noise=1, **ALONE)
    assert np.flatnonzero(~result.valid).tolist() == [7]
    expected = weighted_by_scipy(W, holed[:, result.valid], 1.0)[0]
    np.testing.assert_allclose(result.H[:, result.valid], expected, atol=1e-9)


def test_a_blind_run_survives_a_fifth_of_the_entries_missing(land):
    X = land.image.values.reshape(30, -1)
    holed = unmix(np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X), rank=3)
    assert holed.valid.all()
    assert unicone.compare_factors(holed.W, land.W).mean_angle < 0.02


@pytest.mark.parametrize("container", [np.array, sparse.csc_array])
def test_counts_are_recognised_and_a_small_sample_keeps_its_components(container):
    rng = np.random.default_rng(3)
    W = rng.dirichlet(np.full(60, 0.3), 3).T
    H = sparse_abundances(3, 120, 2, seed=3) * np.geomspace(200, 200_000, 120)
    result = unmix(container(rng.poisson(W @ H)), rank=3, budget="auto")
    assert result.noise.kind == "counts"
    assert unicone.compare_factors(result.W, W).mean_angle < 0.05
    assert (np.asarray(result.material_count) >= 1).all()


def test_known_components_are_held_and_come_first(land):
    library = pd.DataFrame(land.W[:, [2]], columns=["component 2"])
    result = unmix(land.image.values.reshape(30, -1), rank=3, library=library)
    assert result.materials == ("component 2", "component 3", "component 4")
    np.testing.assert_allclose(result.endmembers[:, 0], land.W[:, 2], rtol=1e-12)
    assert unicone.compare_factors(result.W, land.W).mean_angle < 0.02
    assert result.trust.radius[0] == 0


def test_bands_of_noise_are_left_out_and_named(land):
    image = land.image.copy()
    image[12:14] = np.random.default_rng(0).normal(0.5, 2, image[12:14].shape)
    result = unmix(image, rank="auto")
    assert (len(result.materials), np.setdiff1d(range(30), result.factors.bands).tolist()) == (3, [12, 13])
    assert any(f"{float(image.wavelength[12]):.0f} to" in note for note in result.notes)


def test_outliers_are_listed_worst_first(land):
    X = land.image.values.reshape(30, -1).copy()
    X[4, [10, 500]] += [0.5, 1.0]
    assert unmix(X, library=land.W, noise=0.01, **ALONE).outliers.tolist() == [500, 10]


def test_an_image_stored_column_by_column_keeps_its_order_and_its_places(uneven, small_tiles, tmp_path):
    W, X, deviations = uneven
    for name, matrix in ("X", X), ("sd", deviations):
        savemat(tmp_path / f"{name}.mat", {"Y": matrix, "nRow": 20, "nCol": 30})
    small_tiles()
    result = unmix(tmp_path / "X.mat", library=W, noise=tmp_path / "sd.mat", window=(3, 1, 15, 28), **ALONE)
    expected = weighted_by_scipy(W, X, deviations)[0].reshape(3, 20, 30, order="F")[:, 3:18, 1:29]
    np.testing.assert_allclose(result.abundances, expected, atol=1e-9)
    np.testing.assert_allclose(result.H, expected.reshape(3, -1, order="F"), atol=1e-9)


def test_expected_counts_that_were_only_rounded_match_their_library():
    W = np.random.default_rng(2).dirichlet(np.full(96, 0.5), 3).T
    H = np.hstack([np.eye(3), np.eye(3)])
    assert not unmix(np.round(20_000 * W @ H), library=W).findings.misfit
