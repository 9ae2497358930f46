"""`check` and `verify` keep their time limit, their inputs, and every number that they are given."""

import json
import shlex

import numpy as np
import pytest

from unicone.cli.app import run
from unicone.ssc import Clock
from unicone.synthetic import sparse_abundances

HOLDS = np.array([[0, 0, 3, 1, 3, 1], [3, 1, 0, 0, 1, 3], [1, 3, 1, 3, 0, 0.0]])


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("holds.npy", HOLDS)

    def call(line):
        code = run(shlex.split(line))
        captured = capsys.readouterr()
        return code, captured.out, captured.err

    return call


def test_the_extras_get_no_time_beyond_the_limit(shell, monkeypatch):
    np.save("hard.npy", sparse_abundances(40, 400, 26))
    granted, start = [], Clock.__init__

    def record(clock, seconds):
        granted.append(seconds)
        start(clock, seconds)

    monkeypatch.setattr(Clock, "__init__", record)
    code, out, _ = shell("check hard.npy --time-limit 0.1 --scatter --larger-cone 2 --orthogonal --json")
    summary = json.loads(out)
    assert max(granted) <= 0.1
    assert (code, summary["larger_cone"], summary["orthogonal"]) == (4, "undecided", "undecided")
    assert not summary["scatter_level"]["exact"]


def test_a_cone_out_of_range_is_refused_before_anything_is_written(shell, tmp_path):
    code, _, error = shell("check holds.npy --larger-cone 2 --certificate proof.json --export-lp a.lp")
    assert (code, "--larger-cone" in error) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["holds.npy"]


@pytest.mark.parametrize("option", ["--certificate", "--export-lp", "--plot"])
@pytest.mark.parametrize("output", ["two.mat", "./two.mat", "link.png"])
def test_force_never_replaces_the_input(shell, tmp_path, option, output):
    from scipy.io import savemat

    savemat("two.mat", {"H": HOLDS, "other": HOLDS})
    (tmp_path / "link.png").symlink_to("two.mat")
    before = (tmp_path / "two.mat").read_bytes()
    code, _, error = shell(f"check two.mat:H {option} {output} --force")
    assert (code, "input" in error) == (2, True)
    assert (tmp_path / "two.mat").read_bytes() == before
