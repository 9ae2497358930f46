import csv
import signal
import subprocess
import sys

import numpy as np
import pytest
import rasterio
import spectral
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint

from unicone import io
from unicone.io.writers import maps as map_writer

NAMES = ["=SUM(A1)", "a,b}\nlines = 1", "Grün <b>", "'@x", "-"]
ROTATED = rasterio.Affine(1.8, -2.4, 500_000, -2.4, -1.8, 4_000_000)


@pytest.mark.parametrize("suffix", [".tif", ".img"])
@pytest.mark.parametrize("place", [{}, {"transform": ROTATED}], ids=["north-up", "rotated"])
@pytest.mark.parametrize("step", [1, 2])
def test_maps_lie_where_their_window_does(geotiff, cube, tmp_path, monkeypatch, suffix, place, step):
    monkeypatch.setattr(map_writer, "_PIECE_VALUES", 24)
    monkeypatch.setattr(map_writer, "_STRIP_VALUES", 8)
    source = geotiff(cube, **place)
    window = io.open_data(source).isel(y=slice(1, None, step), x=slice(2, None, step))
    maps = window.values.astype(float)
    maps[:, 0, 1] = np.nan
    io.write_maps(tmp_path / f"maps{suffix}", maps, list("abcde"), like=window)
    with rasterio.open(tmp_path / f"maps{suffix}") as written, rasterio.open(source) as original:
        assert_allclose(written.xy(1, 1), original.xy(1 + step, 2 + step), rtol=1e-12)
        assert written.crs == original.crs
        assert written.descriptions == tuple("abcde")
        assert np.isnan(written.nodata)
        assert_array_equal(written.read(), maps)
    assert_array_equal(io.read(tmp_path / f"maps{suffix}"), maps)
    assert not [path for path in tmp_path.iterdir() if path.name.startswith(".") or path.suffix == ".xml"]


@pytest.mark.parametrize("suffix", [".tif", ".img"])
def test_control_points_follow_the_window(geotiff, cube, tmp_path, suffix):
    points = [GroundControlPoint(row, column, 10 + column, 50 - row) for row in (0, 7) for column in (0, 6)]
    window = io.open_data(geotiff(cube, gcps=points, crs="EPSG:4326", transform=None))[:, 2:, 1:]
    io.write_maps(tmp_path / f"maps{suffix}", window.values, list("abcde"), like=window)
    attrs = io.read(tmp_path / f"maps{suffix}").attrs
    assert_allclose(attrs["gcps"][-1], (5, 5, 16, 43))
    assert "WGS 84" in attrs["crs"]


def test_what_envi_cannot_express_is_refused(geotiff, cube, tmp_path, refused):
    sheared = io.open_data(geotiff(cube, transform=rasterio.Affine(30, 9, 0, 0, -30, 0)))
    refused("write GeoTIFF", io.write_maps, tmp_path / "maps.img", cube, NAMES, like=sheared)


@pytest.mark.parametrize("suffix", [".tif", ".img"])
def test_names_cannot_alter_a_map(cube, tmp_path, suffix):
    io.write_maps(tmp_path / f"maps{suffix}", cube / np.float64(3), NAMES, dtype="float64")
    data = io.read(tmp_path / f"maps{suffix}")
    assert_array_equal(data, cube / np.float64(3))
    assert data.band[2] == "Grün <b>"
    assert "transform" not in data.attrs


def test_wrong_maps_are_refused(cube, tmp_path, refused):
    refused("2 layers", io.write_maps, tmp_path / "a.tif", cube, ["a", "b"])
    refused("ending", io.write_maps, tmp_path / "a.png", cube, NAMES)
    refused("float32", io.write_maps, tmp_path / "a.tif", cube * np.float64(1e150), NAMES)
    refused("cannot write", io.write_maps, tmp_path / "absent/a.tif", cube, NAMES)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".csv", ".sli"])
@pytest.mark.parametrize("fields", ["", "wavelength = {400.1, 500, 600, 700, 2500.123456789}"])
def test_spectra_read_back_exactly(envi, cube, tmp_path, suffix, fields):
    data = io.open_data(envi(cube, fields=fields))
    W = np.random.default_rng(0).random((5, 5))
    W[3] = np.nan
    io.write_spectra(tmp_path / f"spectra{suffix}", W, NAMES, like=data)
    library = io.read_library(tmp_path / f"spectra{suffix}")
    assert_array_equal(library, W)
    assert library.material[2] == "Grün <b>"
    assert not fields or library.wavelength.values.tolist() == data.wavelength.values.tolist()
    assert not library.attrs.get("undecided")


def test_spectral_reads_our_library(tmp_path):
    W = np.arange(6.0).reshape(3, 2)
    io.write_spectra(tmp_path / "spectra.sli", W, ["a", NAMES[1]])
    library = spectral.envi.open(tmp_path / "spectra.hdr")
    assert_array_equal(library.spectra, W.T)
    assert library.names == ["a", "a;b) lines : 1"]


def test_labels_are_never_formulas(tmp_path):
    io.write_table(
        tmp_path / "t.csv", np.eye(5), rows=NAMES, columns=[-1.5, "+A1", "\t=1", "x", "y"], corner="="
    )
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == ["-1.5"]
    assert io.read_labelled(tmp_path / "t.csv").rows == NAMES


LABELS = st.text("ab1 ,;\t\"'=-.é#", min_size=1, max_size=6).filter(lambda text: text == text.strip())


@given(st.lists(LABELS, min_size=1, max_size=4), st.lists(LABELS, min_size=2, max_size=4), st.integers(0, 99))
def test_a_table_reads_back_whatever_its_labels(tmp_path_factory, rows, columns, seed):
    path = tmp_path_factory.mktemp("written") / "t.csv"
    values = np.random.default_rng(seed).random((len(rows), len(columns))).round(seed)
    io.write_table(path, values, rows=rows, columns=columns)
    table = io.read_labelled(path)
    assert_array_equal(table.values, values)
    assert (table.rows, table.columns) == (rows, columns)


@pytest.mark.skipif(not hasattr(signal, "SIGXFSZ"), reason="needs a limit on the size of files")
def test_a_full_disk_raises_and_leaves_earlier_files(tmp_path):
    names = ["a.tif", "a.img", "b.sli", "c.csv"]
    for name in names:
        (tmp_path / name).write_text("earlier")
    code = """
import resource, sys, numpy as np
from unicone import InputError, io
resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, 15_000))
for name in sys.argv[1:]:
    try:
        if name.startswith("a"):
            io.write_maps(name, np.random.default_rng(0).random((2, 50, 50)), ["p", "q"])
        else:
            io.write_spectra(name, np.ones((2500, 2)), ["p", "q"])
    except InputError as error:
        print(error)
"""
    run = subprocess.run(
        [sys.executable, "-B", "-c", code, *names], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.stdout.count("cannot write") == len(names)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(names, "earlier")
