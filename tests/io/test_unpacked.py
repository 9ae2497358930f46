import pickle
import tempfile

import h5py
import pytest
from numpy.testing import assert_array_equal

from unicone import io
from unicone.io.arrays import unpacked
from unicone.io.formats.named.hdf5 import Dataset


@pytest.fixture(autouse=True)
def _every_chunk_is_large(monkeypatch):
    monkeypatch.setattr(unpacked, "_LARGEST_WINDOW", 1)
    monkeypatch.setattr(unpacked, "_GROUP", 90)


@pytest.fixture(params=[(1, 7, 6), (5, 4, 4), (2, 3, 5)])
def chunked(request, tmp_path, cube):
    with h5py.File(tmp_path / "scene.h5", "w") as file:
        file.create_dataset("cube", data=cube, chunks=request.param, compression="gzip")
    return io.open_data(tmp_path / "scene.h5", orientation="bands-first")


def test_each_chunk_is_decoded_once(chunked, cube, monkeypatch):
    sizes, read = [], Dataset.read

    def counted(self, window, out):
        sizes.append(out.size)
        read(self, window, out)

    monkeypatch.setattr(Dataset, "read", counted)
    for row in range(6):
        assert_array_equal(chunked[:, row : row + 2, 1:], cube[:, row : row + 2, 1:])
    assert sum(sizes) == cube.size


def test_another_process_can_read_it_too(chunked, cube):
    chunked[:, :2].load()
    assert_array_equal(pickle.loads(pickle.dumps(chunked))[1:, 3:], cube[1:, 3:])


@pytest.mark.parametrize("interleave", ["band", "pixel"])
def test_compressed_tiles_give_any_window(geotiff, cube, interleave):
    path = geotiff(cube, compress="deflate", interleave=interleave, blockysize=3)
    assert_array_equal(io.open_data(path)[1:4, 2:, :5], cube[1:4, 2:, :5])


def test_a_scratch_folder_that_cannot_be_written_is_named(chunked, tmp_path, monkeypatch, refused):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    refused("cannot write scratch files in .*absent", chunked[:, :2].load)
