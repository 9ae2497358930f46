import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr

import unicone
from unicone import InputError, load, unmix

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def result(land):
    image = land.image.copy()
    image[:, :3, :5] = np.nan
    return unmix(image, rank="auto", method="minvol", mean_per_pixel=1.6, ignore=[(900, 1000)])


@pytest.fixture(scope="module")
def saved(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("saved") / "out")


@pytest.fixture
def folder(saved, tmp_path):
    return Path(shutil.copytree(saved, tmp_path / "out"))


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_result_loads_back_whole(result, saved, tmp_path):
    loaded = load(saved)
    for name in ("W", "H", "endmembers", "abundances", "residual"):
        xr.testing.assert_identical(getattr(loaded, name), getattr(result, name))
    assert loaded.summary() == result.summary()
    assert loaded.convergence.status is result.convergence.status
    assert contents(loaded.save(tmp_path / "again")) == contents(saved)


def test_the_stored_certificate_verifies_against_the_stored_matrix(result, saved):
    assert unicone.verify(np.load(saved / "H.npy"), saved / "certificate.json") == result.summary()["ssc"]


@pytest.mark.parametrize("stored", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_a_folder_of_every_version_opens_whole_and_saves_again(stored, tmp_path):
    result = load(stored)
    summary = json.loads((stored / "summary.json").read_text())
    now = json.loads(json.dumps(result.summary()))
    if summary.pop("format_version") == 1 and "library" in summary["settings"]:
        summary["settings"]["shortlist"] = False
    assert {key: now[key] for key in summary} == summary
    np.testing.assert_array_equal(result.factors.H[:, result.valid], np.load(stored / "H.npy"))
    assert result.abundances.shape == (summary["rank"], *summary["shape"])
    if summary["ssc"]:
        assert unicone.verify(result.factors.H[:, result.valid], result.certificate) == summary["ssc"]
    assert load(result.save(tmp_path / "again")).summary() == result.summary()


def test_the_stored_folders_keep_their_records():
    old, blind, known = (load(STORED / name) for name in ("version_1", "version_2", "version_2_library"))
    assert (old.rank_estimate.rank, old.trust) == (3, None)
    assert old.convergence.errors[-1] == pytest.approx(old.relative_error, rel=0.2)
    assert load(STORED / "version_1_library").identifiability.alternative_column is not None
    assert (blind.trust.spread.shape, len(blind.nearest.names)) == (blind.W.shape, 3)
    assert known.presence.shape == known.deviations.shape == known.abundances.shape
    np.testing.assert_allclose(known.cover.sum("class").values.ravel()[known.valid], 1)


def test_a_table_gives_labelled_tables(tmp_path):
    kinds, samples = ["a", "b", "c"], ["=1+1", "two", "three", "four"]
    library = pd.DataFrame([[1, 0], [1, 1], [0, 1.0]], kinds, ["first", "second"])
    H = pd.DataFrame([[1, 0, 2, 4], [3, 5, 0, 1.0]], library.columns, samples)
    result = unmix(library @ H, library=library)
    folder = result.save(tmp_path / "out")
    pd.testing.assert_frame_equal(load(folder).H, result.H)
    written = pd.read_csv(folder / "abundances.csv", index_col=0)
    np.testing.assert_allclose(written, H, atol=1e-12)
    assert list(written.index) == ["first", "second"]
    assert not written.columns[0].startswith("=")


@pytest.mark.parametrize(("maps", "ending"), [("geotiff", "tif"), ("envi", "img")])
def test_maps_keep_the_place_of_their_window_and_name_their_bands(land, tmp_path, maps, ending):
    transform = rasterio.Affine(30, 0, 500_000, 0, -30, 4_000_000)
    layout = {"width": 52, "height": 40, "count": 30, "dtype": "float32", "nodata": -1}
    cube = land.image.values.astype("float32")
    cube[:, 6, 12] = -1
    with rasterio.open(tmp_path / "in.tif", "w", crs="EPSG:32633", transform=transform, **layout) as file:
        file.write(cube)
    result = unmix(tmp_path / "in.tif", rank=3, window=(4, 10, 30, 40))
    with rasterio.open(result.save(tmp_path / "out", maps=maps) / f"abundances.{ending}") as file:
        assert (file.crs.to_epsg(), file.xy(0, 0)) == (32633, (500_315, 3_999_865))
        assert file.descriptions == result.materials
        np.testing.assert_allclose(file.read(), result.abundances, rtol=1e-6)
        assert np.argwhere(file.read_masks(1) == 0).tolist() == [[2, 2]]


@pytest.mark.parametrize("name", ["result.json", "W.npy", "H.npy", "arrays.npz", "certificate.json"])
def test_a_truncated_file_is_reported_as_damage(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        load(folder)


def test_a_pickled_array_is_refused(folder):
    np.save(folder / "W.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match="damaged"):
        load(folder)


def test_a_later_version_asks_for_a_newer_release(folder):
    manifest = json.loads((folder / "result.json").read_text())
    (folder / "result.json").write_text(json.dumps(manifest | {"version": 99}))
    with pytest.raises(InputError, match="newer unicone"):
        load(folder)
