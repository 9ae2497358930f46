from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import optimize, sparse

import unicone
from unicone import InputError, unmix
from unicone.synthetic import smooth_spectra, sparse_abundances

SPARSITY = [
    {},
    {"max_per_pixel": 2},
    {"mean_per_pixel": 1.3},
    {"mean_per_pixel": 1.3, "max_per_pixel": 2, "sum_to_one": True},
    {"budget": "auto"},
    {"target_error": 0.03},
    {"mean_per_pixel": 1.3, "method": "nnomp", "selection": "greedy"},
    {"l1": 0.01},
]


def flat(land):
    return land.image.values.reshape(len(land.W), -1).copy()


def test_library_abundances_match_scipy(land):
    X = flat(land)[:, ::20]
    result = unmix(X, library=land.W, shortlist=False)
    expected = np.array([optimize.nnls(land.W, x)[0] for x in X.T]).T
    np.testing.assert_allclose(result.H, expected, atol=1e-9)
    assert result.relative_error == pytest.approx(np.linalg.norm(X - land.W @ expected) / np.linalg.norm(X))
    np.testing.assert_allclose(result.residual, np.sqrt(np.mean((X - land.W @ expected) ** 2, axis=0)))
    assert (result.identifiability.verdict, result.summary()["ssc"]) == ("unique", None)


def test_a_blind_run_recovers_the_scene_and_its_certificate_verifies_as_stored(land):
    result = unmix(land.image.values.transpose(1, 2, 0), rank=3)
    match = unicone.compare_factors(result.W, land.W, result.H, land.H)
    assert match.mean_angle < 0.01
    assert [sum(map(Fraction, column)) for column in result.W.T] == [1, 1, 1]
    assert unicone.verify(result.H, result.certificate) == result.summary()["ssc"] == "holds"
    np.testing.assert_allclose(result.abundances.values[match.order].reshape(3, -1), land.H, atol=0.08)
    np.testing.assert_allclose(
        result.endmembers.values @ result.abundances.values.reshape(3, -1), result.W @ result.H
    )


@pytest.mark.parametrize("options", [{"sum_to_one": True}, {"mean_per_pixel": 2}, {"rank": "auto"}])
def test_blind_variants_recover_the_scene(land, options):
    result = unmix(flat(land), **{"rank": 3} | options)
    assert unicone.compare_factors(result.W, land.W).mean_angle < 0.03
    assert result.summary()["mean_per_pixel"] <= options.get("mean_per_pixel", 3)


@pytest.mark.parametrize("limit", [{"mean_per_pixel": 1.4}, {"budget": 2900}, {"max_per_pixel": 1}])
def test_refitting_lowers_the_error_within_the_same_limit(land, limit):
    plain, refitted = (unmix(flat(land), rank=3, refit=refit, **limit) for refit in (False, True))
    assert refitted.relative_error < 0.95 * plain.relative_error
    assert refitted.summary()["nonzeros"] == plain.summary()["nonzeros"]


def test_a_scene_without_pure_pixels_is_recovered_and_certified_as_stored():
    W, H = smooth_spectra(40, 4), sparse_abundances(4, 6000, 3)
    H = H[:, H.max(axis=0) < 0.8]
    result = unmix(W @ H, rank=4)
    assert unicone.compare_factors(result.W, W).mean_angle < 1e-5
    np.testing.assert_allclose(result.W @ result.H, W @ H, atol=1e-6)
    assert (result.identifiability.verdict, result.identifiability.row_scale) == ("unique", None)
    assert unicone.verify(result.H, result.certificate) == "holds"


def test_endmembers_that_are_pixels_pass_by_construction(land):
    assert unmix(flat(land), rank=3, method="spa").summary()["by_construction"]


@pytest.mark.parametrize("options", SPARSITY, ids=str)
def test_a_streamed_file_equals_the_array_in_one_piece(land, options, small_tiles, tmp_path):
    cube = land.image.values.transpose(1, 2, 0).copy()
    cube[3:9, :, 4] = np.nan
    mask = np.ones(cube.shape[:2], bool)
    mask[20:30], mask[:, 7] = False, False
    whole = unmix(cube, library=land.W, mask=mask, **options)
    np.save(tmp_path / "cube.npy", cube)
    small_tiles()
    streamed = unmix(tmp_path / "cube.npy", library=land.W, mask=mask, **options)
    np.testing.assert_allclose(streamed.H, whole.H, atol=1e-10)
    np.testing.assert_array_equal(streamed.H > 0, whole.H > 0)
    assert streamed.relative_error == pytest.approx(whole.relative_error, rel=1e-10)
    assert streamed.optimal == whole.optimal


def test_a_sampled_blind_run_does_not_depend_on_tiles_or_threads(land, small_tiles, monkeypatch):
    monkeypatch.setattr("unicone.pipeline.blind._SAMPLE", 700)
    whole = unmix(flat(land), rank=3, n_jobs=1)
    small_tiles()
    tiled = [unmix(flat(land), rank=3, n_jobs=n_jobs) for n_jobs in (1, 3)]
    np.testing.assert_array_equal(tiled[0].W, whole.W)
    np.testing.assert_array_equal(tiled[0].H, tiled[1].H)


def test_masked_pixels_stay_masked_and_take_none_of_the_budget(land):
    X = flat(land)
    X[:, :1080] = np.nan
    result = unmix(X, library=land.W, mean_per_pixel=1.1)
    alone = unicone.sparse_nnls(land.W, X[:, 1080:], budget=1100)
    assert np.isnan(result.H[:, :1080]).all()
    np.testing.assert_allclose(result.H[:, 1080:], alone.H, atol=1e-12)
    assert [result.summary()[key] for key in ("pixels", "masked_pixels", "nonzeros")] == [1000, 1080, 1100]
    assert np.isnan(result.material_count[:1080]).all()


@pytest.mark.parametrize("filler", [np.nan, 0.0])
def test_an_empty_band_is_dropped_and_masks_nothing(land, filler, small_tiles):
    image = land.image.copy()
    image[[2, 17]] = filler
    small_tiles()
    result = unmix(image, library=land.W, shortlist=False)
    kept = np.delete(np.arange(30), [2, 17])
    np.testing.assert_array_equal(result.factors.bands, kept)
    np.testing.assert_allclose(result.factors.H, unicone.nnls(land.W[kept], flat(land)[kept]).H, atol=1e-10)
    assert any("2 of the bands" in note for note in result.notes)


def test_a_row_of_zero_counts_is_data():
    result = unmix(np.array([[4, 1], [0, 0]]), library=np.array([[1.0], [1.0]]), shortlist=False)
    np.testing.assert_allclose(result.H, [[2, 0.5]])


def test_a_scene_that_is_nearly_all_no_data_is_still_sampled(land, small_tiles, monkeypatch):
    monkeypatch.setattr("unicone.pipeline.blind._SAMPLE", 1000)
    X = np.full((30, 200_000), np.nan, np.float32)
    X[:, 5000:7080] = flat(land)
    assert unicone.compare_factors(unmix(X, rank=3).W, land.W).mean_angle < 0.02


def test_window_mask_and_ignored_ranges_pick_the_same_data_as_slicing(land):
    mask = np.arange(40 * 52).reshape(40, 52) % 3 > 0
    part = {"window": (5, 10, 8, 12), "mask": mask, "ignore": [(1000, 1500)]}
    result = unmix(land.image, library=land.W, shortlist=False, **part)
    bands = (land.image.wavelength.values < 1000) | (land.image.wavelength.values > 1500)
    expected = unicone.nnls(land.W[bands], land.image.values[bands, 5:13, 10:22].reshape(-1, 96)).H
    np.testing.assert_allclose(
        result.H, np.where(mask[5:13, 10:22], expected.reshape(3, 8, 12), np.nan), atol=1e-10
    )


@pytest.mark.parametrize("unit", [1e-170, 5000, 1e170])
@pytest.mark.parametrize("blind", [False, True])
def test_results_do_not_depend_on_units(land, unit, blind):
    job = {"rank": 3} if blind else {"library": land.W}
    plain, scaled = (unmix(flat(land) * factor, mean_per_pixel=1.4, **job) for factor in (1, unit))
    np.testing.assert_allclose(scaled.fractions, plain.fractions, atol=1e-6)
    assert scaled.relative_error == pytest.approx(plain.relative_error)
    assert scaled.identifiability.verdict == plain.identifiability.verdict


@pytest.mark.parametrize("unit", [1e-4, 0.1, 10, 5000])
@pytest.mark.parametrize("shade", [0, 1])
def test_sum_to_one_refuses_a_library_in_other_units(land, unit, shade):
    W = np.pad(land.W, ((0, 0), (0, shade)))
    with pytest.raises(InputError, match="units differ"):
        unmix(flat(land) * unit, library=W, sum_to_one=True)
    result = unmix(flat(land) * unit, library=W, sum_to_one=True, library_scale=unit)
    np.testing.assert_allclose(result.H[:3], land.H, atol=0.08)


def test_a_dataframe_comes_back_with_its_labels_and_joins_the_library_by_label():
    kinds, samples = [f"kind {i}" for i in range(12)], [f"tumour {j}" for j in range(9)]
    W, H = smooth_spectra(12, 3), 100 * sparse_abundances(3, 9, 2)
    library = pd.DataFrame(W, kinds, ["SBS1", "SBS2", "SBS3"])
    result = unmix(pd.DataFrame(W @ H, kinds, samples), library=library.iloc[::-1])
    pd.testing.assert_frame_equal(
        result.H, pd.DataFrame(H, library.columns, samples), check_names=False, atol=1e-8
    )
    pd.testing.assert_frame_equal(result.W, library, check_names=False)


def test_a_dataarray_comes_back_with_its_dimensions_and_coordinates(land):
    coords = {
        "wavelength": land.image.wavelength.values,
        "lat": np.arange(40) / 4,
        "lon": np.arange(52) + 3.0,
    }
    image = xr.DataArray(land.image.values, coords, list(coords)).transpose("lat", "lon", "wavelength")
    result = unmix(image, library=land.W)
    assert (result.H.dims, result.W.dims) == (("material", "lat", "lon"), ("wavelength", "material"))
    assert float(abs(image - result.W.dot(result.H)).max()) < 0.05
    xr.testing.assert_equal(result.residual.lat, image.lat)


def test_sparse_data_gives_the_dense_answer(land):
    X = flat(land) * (flat(land) > 0.4)
    dense, compressed = (unmix(data, library=land.W, mean_per_pixel=1.5) for data in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(compressed.H, dense.H, atol=1e-10)


def test_a_large_library_spends_its_budget_as_sparse_nnls_does(small_tiles):
    W = smooth_spectra(60, 24)
    X = unicone.synthetic.add_noise(W @ sparse_abundances(24, 200, 2), 0.01)
    small_tiles()
    result, direct = unmix(X, library=W, mean_per_pixel=2), unicone.sparse_nnls(W, X, budget=400)
    assert result.optimal
    assert result.relative_error == pytest.approx(direct.relative_error)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either a rank"),
        ({"rank": 2, "library": np.eye(30)}, "known"),
        ({"rank": 2, "spatial": True}, "needs a library"),
        ({"rank": 0}, "rank must be at least 1"),
        ({"rank": 31}, "rank"),
        ({"rank": 2, "method": "best"}, "method must be one of"),
        ({"rank": 2, "target_error": 5}, "0.05 is 5%"),
        ({"rank": 2, "budget": 9, "mean_per_pixel": 1}, "only one"),
        ({"rank": 2, "refit": True}, "sparsity limit"),
        ({"rank": 2, "library_scale": 2}, "needs a library"),
        ({"rank": 2, "window": (0, 0, 41, 5)}, "runs past"),
        ({"rank": 2, "mask": np.ones((52, 40))}, "mask's shape"),
        ({"rank": 2, "mask": np.zeros((40, 52))}, "no pixel"),
        ({"rank": 2, "ignore": [(1.3, 1.4)]}, "outside the data's 400 to 2500 nm"),
        ({"rank": 2, "ignore": [(0, 3000)]}, "no band is left"),
        ({"library": np.eye(29)}, "29"),
        ({"library": np.eye(30, 2), "sum_to_one": True, "mean_per_pixel": 0.5}, "sum to one"),
    ],
)
def test_mistakes_are_named(land, options, cause):
    with pytest.raises(InputError, match=cause):
        unmix(land.image, **options)


def test_too_many_abundances_are_refused_before_any_work():
    with pytest.raises(InputError, match="past the limit"):
        unmix(np.broadcast_to(1.0, (50_000, 50_000, 3)), library=np.eye(3))


def test_jasper_reaches_the_reference_error_in_counts(shared):
    image, truth = shared("data/jasper/jasperRidge2_R198.mat"), shared("data/jasper/Jasper_GT.mat")
    result = unmix(image, library=f"{truth}:M", mean_per_pixel=1.8)
    assert 100 * result.relative_error == pytest.approx(5.73365, abs=1e-5)
    assert (result.optimal, result.summary()["nonzeros"]) == (True, 18000)
    np.testing.assert_array_equal(result.abundances, result.H.reshape(4, 100, 100, order="F"))


@pytest.mark.parametrize(
    ("file", "rank", "bands", "filled"),
    [
        ("geotiff/enmap_potsdam_tile_128_96.tif", 4, 218, 0),
        ("envi/emit20250324t221005_jpl_unmix_ex.hdr", 3, 244, 0),
        ("envi/ang20150422t163638_corr_v1e_img_4000-4010_550-560.img", 3, 369, 60),
    ],
)
def test_sensor_products_lose_only_their_bad_bands_and_their_fill(shared, file, rank, bands, filled):
    summary = unmix(shared(f"data/{file}"), rank=rank).summary()
    assert (summary["bands"], summary["masked_pixels"]) == (bands, filled)
    assert summary["relative_error"] < 0.1


def test_a_masked_sample_adds_nothing_to_a_large_librarys_budget():
    W = smooth_spectra(60, 24)
    X = unicone.synthetic.add_noise(W @ sparse_abundances(24, 50, 3), 0.01)
    X[:, :10] = np.nan
    assert unmix(X, library=W, mean_per_pixel=2, shortlist=False).summary()["nonzeros"] == 80
