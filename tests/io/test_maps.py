import os
import subprocess
import sys
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import spectral
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer

from unicone import io
from unicone.io.georeferencing import gdal_open


@pytest.mark.parametrize("suffix", [".tif", ".img"])
def test_layers_are_written_one_at_a_time(tmp_path, suffix):
    def layer(index):
        values = np.zeros((150, 200))
        values[index, :2] = index, np.nan
        return values

    path, names = tmp_path / f"maps{suffix}", list(map(str, range(100)))
    tracemalloc.start()
    io.write_maps(path, map(layer, range(100)), names)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * layer(0).nbytes
    with gdal_open(path) as written:
        assert_array_equal(written.read(), [layer(index) for index in range(100)])
    assert suffix == ".img" or path.stat().st_size < 100 * layer(0).size * 4 / 50


@pytest.mark.parametrize("shapes", [[(3, 4)], [(3, 4)] * 3, [(3, 4), (4, 3)], [], [(3,), (3,)]])
def test_wrong_layers_leave_no_file(tmp_path, refused, shapes):
    refused("layers", io.write_maps, tmp_path / "a.tif", map(np.ones, shapes), ["a", "b"])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".tif", ".img"])
@pytest.mark.parametrize("count", [2, 300])
def test_a_class_map_has_names_and_colours(geotiff, cube, tmp_path, suffix, count):
    like, path = io.open_data(geotiff(cube)), tmp_path / f"cover{suffix}"
    classes = np.zeros(cube.shape[1:])
    classes[0, :3] = count - 1, -1, np.nan
    names = ["Grün <b>", *map(str, range(1, count))]
    io.write_class_map(path, classes, names, like=like, colours=["#102030"] + ["red"] * (count - 1))
    with gdal_open(path) as written:
        assert written.read(1)[0, :4].tolist() == [count, 0, 0, 1]
        assert written.nodata == 0
        assert written.colormap(1)[1][:3] == (16, 32, 48)
        assert written.transform.c == 500_000
    if suffix == ".tif":
        legend = [entry.text for entry in ElementTree.parse(f"{path}.aux.xml").iter("Category")]
    else:
        legend = spectral.envi.read_envi_header(path.with_suffix(".hdr"))["class names"]
    assert legend[1:] == names


def test_classes_must_have_names(tmp_path, refused):
    refused("indices", io.write_class_map, tmp_path / "a.tif", [[0, 2]], ["a", "b"])


@pytest.mark.parametrize(
    ("crs", "grid", "area"),
    [
        ("EPSG:32633", (30, 0, 5e5, 0, -30, 4e6), 900),
        ("EPSG:32633", (1.8, -2.4, 5e5, -2.4, -1.8, 4e6), 9),
        ("EPSG:2263", (10, 0, 1e6, 0, -10, 2e5), 100 * (1200 / 3937) ** 2),
        # At 60 degrees, a degree of latitude is 111,412 m and one of longitude 55,800 m.
        ("EPSG:4326", (1e-5, 0, 10, 0, -1e-5, 60), 1.11412 * 0.55800),
        ("EPSG:3857", (2, 0, 0, 0, -2, 8399737.89), 111412 * 55800 / 111319.49**2 * 2),
    ],
)
def test_pixel_areas_are_on_the_ground(geotiff, cube, crs, grid, area):
    scene = io.open_data(geotiff(cube, crs=crs, transform=rasterio.Affine(*grid)))
    assert_allclose(io.pixel_areas(scene), np.full(cube.shape[1:], area), rtol=1e-4)
    assert_allclose(io.pixel_areas(scene[:, ::2, ::2]), 4 * area, rtol=1e-4)


def test_pixels_off_a_map_have_no_area(geotiff, cube):
    assert io.pixel_areas(io.as_data(cube)) is None
    assert io.pixel_areas(io.open_data(geotiff(cube, crs=None))) is None


@pytest.mark.parametrize("suffix", [".tif", ".img"])
def test_a_camera_model_follows_the_window(geotiff, cube, tmp_path, suffix):
    one, across, down = np.eye(20)[:3].tolist()
    camera = RPC(0, 100, 50, 0.1, one, down, 3, 4, 10, 0.1, one, across, 2, 3)
    window = io.open_data(geotiff(cube, rpcs=camera, crs=None, transform=None))[:, 1::2, 2:]
    io.write_maps(tmp_path / f"maps{suffix}", window.values, list("abcde"), like=window)
    written = RPC(**io.read(tmp_path / f"maps{suffix}").attrs["rpcs"])
    with RPCTransformer(camera) as before, RPCTransformer(written) as after:
        assert_allclose(after.xy(1, 1), before.xy(3, 3))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_writes_and_reads_maps(tmp_path):
    code = """
import os, signal, numpy as np
from unicone import io
def copy(name):
    io.write_maps(name, np.ones((3, 600, 600)), "abc")
    return io.read(name).values.mean()
copy("parent.tif")
if os.fork():
    os.wait()
else:
    signal.alarm(20)
    print(copy("child.tif"))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "1.0"
