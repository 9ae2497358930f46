"""`check` and `verify` keep their time limit, their inputs, and every number that they are given."""

import json
import shlex
from itertools import permutations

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


@pytest.mark.parametrize("heading", ["total", "type", "id", "x"])
def test_no_heading_makes_a_column_of_numbers_vanish(shell, tmp_path, heading):
    (tmp_path / "H.csv").write_text(f"{heading},b,c\n1,0,0\n0,1,0\n0,0,1\n")
    code, out, _ = shell("check H.csv --json")
    assert (code, json.loads(out)["shape"]) == (0, [3, 3])


def test_long_integers_are_judged_as_written(shell, tmp_path):
    low, high = 2**60, 2**61 + 1
    rows = np.array(list(permutations((low, high, 0)))).T
    np.savetxt("H.csv", rows, fmt="%d", delimiter=",")
    np.save("rounded.npy", rows.astype(float))
    assert (shell("check H.csv")[0], shell("check rounded.npy")[0]) == (0, 3)


@pytest.mark.parametrize("command", ["check H.csv --certificate other.json", "verify H.csv proof.json"])
def test_reading_options_are_taken_and_what_was_left_out_is_printed(shell, tmp_path, command):
    shell("check holds.npy --certificate proof.json")
    table = np.block([[np.arange(10, 17)], [np.array([[7], [5], [9]]), HOLDS]])
    np.savetxt("H.csv", table, fmt="%d", delimiter=",", header="Second run", comments="")
    line = f"{command} --header --label-columns 1"
    code, out, _ = shell(line)
    assert (code, "3 x 6" in out, "Second run" in out) == (0, True, True)
    (tmp_path / "other.json").unlink(missing_ok=True)
    assert any("Second run" in note for note in json.loads(shell(f"{line} --json")[1])["notes"])
