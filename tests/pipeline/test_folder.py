"""No file but an earlier result's is ever replaced, moved or lost."""

import json
import os
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from unicone import InputError, load, unmix
from unicone.cli.app import run
from unicone.pipeline.results import exports


@pytest.fixture(scope="module")
def result(land):
    return unmix(land.image, rank=3)


@pytest.fixture(scope="module")
def saved(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("saved") / "out")


@pytest.fixture
def folder(saved, tmp_path):
    return Path(shutil.copytree(saved, tmp_path / "out"))


def contents(folder):
    return {str(file.relative_to(folder)): file.is_dir() or file.read_bytes() for file in folder.rglob("*")}


def test_nothing_is_overwritten_without_force(result, folder):
    before = contents(folder)
    with pytest.raises(InputError, match="force=True"):
        result.save(folder, maps="envi")
    assert contents(folder) == before


def test_force_replaces_the_result_and_its_sidecars_and_moves_nothing_else(result, folder, monkeypatch):
    (folder / "mine").mkdir()
    for name in ("mine/notes.txt", "mine.tif.ovr", "abundances.tif.ovr", "residual.tif.aux.xml"):
        (folder / name).write_text("precious")
    moved, rename = [], Path.rename
    monkeypatch.setattr(Path, "rename", lambda source, to: (moved.append(source.name), rename(source, to)))
    monkeypatch.chdir(folder)
    result.save(".", maps="envi", force=True)
    assert not {"out", "mine", "mine.tif.ovr"} & set(moved)
    listed = json.loads((folder / "result.json").read_text())["files"]
    assert set(contents(folder)) == {*listed, "mine", "mine/notes.txt", "mine.tif.ovr"}
    assert sorted(file.suffix for file in folder.glob("abundances.*")) == [".hdr", ".img"]


@pytest.mark.parametrize("name", ["H.npy", "abundances.tif", "result.json", "fractions.tif.ovr"])
def test_a_file_that_no_result_wrote_is_refused_before_the_work(land, result, tmp_path, name, monkeypatch):
    np.save(tmp_path / "cube.npy", land.image.values.transpose(1, 2, 0))
    (tmp_path / name).write_text("precious")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name):
        result.save(tmp_path, force=True)
    monkeypatch.setattr("unicone.pipeline.run.run", None)
    assert run(["unmix", str(tmp_path / "cube.npy"), "--rank", "3", "--out", str(tmp_path), "--force"]) == 2
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["endmembers.csv", "endmembers.sli", "endmembers.hdr"])
def test_a_run_never_replaces_its_own_library(land, folder, name):
    before = contents(folder)
    with pytest.raises(InputError, match="input of this run"):
        unmix(land.image, library=folder / name).save(folder, force=True)
    assert contents(folder) == before


def test_a_manifest_reaches_nothing_outside_its_folder(result, folder):
    (folder.parent / "other.txt").write_text("precious")
    manifest = json.loads((folder / "result.json").read_text())
    manifest["files"].append("../other.txt")
    (folder / "result.json").write_text(json.dumps(manifest))
    result.save(folder, force=True)
    assert (folder.parent / "other.txt").read_text() == "precious"


@pytest.mark.parametrize("maps", ["geotiff", "envi", None])
@pytest.mark.parametrize("blind", [False, True])
def test_every_file_is_foreseen(land, tmp_path, maps, blind):
    X = land.image[:, :12, :12]
    job = {"rank": 3} if blind else {"library": land.W}
    result = unmix(X if maps else X.values.reshape(30, -1), **job)
    written = os.listdir(result.save(tmp_path / "out", maps=maps or "envi"))
    assert set(written) <= set(exports.file_names(result.settings, maps))


@pytest.mark.parametrize("room", [100, 10_000, 40_000])
def test_a_full_disk_leaves_the_earlier_result(result, folder, room):
    before, limits = contents(folder.parent), resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot write"):
            result.save(folder, force=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(folder.parent) == before


@pytest.mark.parametrize("moves", [1, 5, 18, 30])
def test_ctrl_c_amid_the_renames_leaves_the_earlier_result(result, folder, monkeypatch, moves):
    before, rename, count = contents(folder.parent), Path.rename, iter(range(1, 999))

    def interrupted(source, target):
        rename(source, target)
        if next(count) == moves:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        result.save(folder, maps="envi", force=True)
    assert contents(folder.parent) == before
    assert load(folder).summary() == result.summary()


def test_a_loop_of_links_is_no_folder(result, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match="not a folder"):
        result.save(tmp_path / "loop")
