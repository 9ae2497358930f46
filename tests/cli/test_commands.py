import json
import shlex
import signal
import subprocess
import sys

import numpy as np
import pytest
from scipy.io import savemat

import unicone
from unicone.cli.app import run
from unicone.synthetic import landscape, smooth_spectra, sparse_abundances

HOLDS = np.array([[0, 0, 3, 1, 3, 1], [3, 1, 0, 0, 1, 3], [1, 3, 1, 3, 0, 0.0]])
FAILS = 1 - np.eye(3)


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder of small inputs, and gives its exit code and both outputs."""
    monkeypatch.chdir(tmp_path)
    land = landscape(20, 30, bands=16, rank=3)
    matrices = {
        "holds": HOLDS,
        "fails": FAILS,
        "negative": -HOLDS,
        "nan": HOLDS * np.nan,
        "vector": np.ones(3),
    }
    for name, matrix in (matrices | {"W": land.W, "cube": land.image.values.transpose(1, 2, 0)}).items():
        np.save(f"{name}.npy", matrix)
    savemat("two.mat", {"first": HOLDS, "second": FAILS})
    (tmp_path / "garbage.mat").write_bytes(bytes(range(256)))

    def call(line):
        code = run(shlex.split(line))
        captured = capsys.readouterr()
        return code, captured.out, captured.err

    return call


def test_demo_writes_a_verified_result(shell, tmp_path):
    code, out, _ = shell("demo --json")
    summary = json.loads(out)
    assert (code, summary["ssc"], summary["identifiability"]) == (0, "holds", "unique")
    assert json.loads((tmp_path / "unicone-demo/summary.json").read_text()).items() >= summary.items()
    assert shell("verify unicone-demo/H.npy unicone-demo/certificate.json")[0] == 0
    assert shell("demo")[0] == 2


@pytest.mark.parametrize(("file", "code"), [("holds.npy", 0), ("fails.npy", 3), ("two.mat:second", 3)])
def test_check_and_verify_agree_in_their_exit_codes(shell, file, code):
    assert shell(f"check {file} --certificate proof.json")[0] == code
    assert shell(f"verify {file} proof.json")[0] == code


def test_a_certificate_of_another_matrix_proves_nothing(shell):
    shell("check holds.npy --certificate proof.json")
    code, out, _ = shell("verify fails.npy proof.json")
    assert code == 4
    assert "proves nothing" in out


def test_running_out_of_time_is_undecided(shell, tmp_path):
    np.save("hard.npy", sparse_abundances(20, 200, 12))
    code, out, _ = shell("check hard.npy --time-limit 0 --json --certificate proof.json")
    assert (code, json.loads(out)["ssc"]) == (4, "undecided")
    assert not (tmp_path / "proof.json").exists()


def test_a_zero_tolerance_must_be_repeated_to_verify(shell):
    np.save("blurred.npy", HOLDS + 1e-16)
    code, out, _ = shell("check blurred.npy")
    assert code == 3
    assert "--zero-tol" in out
    assert shell("check blurred.npy --zero-tol 1e-12 --certificate proof.json")[0] == 0
    assert [shell(f"verify blurred.npy proof.json {option}")[0] for option in ("", "--zero-tol 1e-12")] == [
        4,
        0,
    ]


def test_check_gives_its_extras(shell, tmp_path):
    code, out, _ = shell(
        "check holds.npy --scatter --orthogonal --larger-cone 1.4 --plot a.png --export-lp a.lp --json"
    )
    summary = json.loads(out)
    assert (code, summary["orthogonal"], summary["larger_cone"]) == (0, "holds", "holds")
    assert 1 < summary["scatter_level"]["upper"] < 1.4
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "maximize" in (tmp_path / "a.lp").read_text().lower()


@pytest.mark.parametrize("transposed", [False, True])
def test_identify_prints_a_command_that_verifies_its_certificate(shell, transposed):
    W, H = smooth_spectra(16, 3), sparse_abundances(3, 80, 2)
    for name, matrix in zip("ABX", (H.T, W.T, (W @ H).T) if transposed else (W, H, W @ H), strict=True):
        np.save(f"{name}.npy", matrix)
    code, out, _ = shell(
        f"identify A.npy B.npy --data X.npy --certificate proof.json {'--transpose' * transposed}"
    )
    assert code == 0
    assert "unique" in out
    assert shell(out.partition("again: unicone")[2])[0] == 0


def test_identify_draws_another_factorization_when_there_is_one(shell, tmp_path):
    code, out, _ = shell("identify W.npy fails.npy --model nmf --plot other.svg --json")
    assert (code, json.loads(out)["identifiability"]) == (0, "not_unique")
    assert "<svg" in (tmp_path / "other.svg").read_text()


def test_the_reports_command_repeats_the_run(shell):
    options = "--library W.npy --mean-per-pixel 1.5 --max-per-pixel 2 --sum-to-one --window 2,3,15,20"
    assert shell(f"unmix cube.npy {options} --out first")[0] == 0
    first = unicone.load("first")
    assert shell(first.settings.command().removeprefix("unicone"))[0] == 0
    np.testing.assert_array_equal(unicone.load("NEW_FOLDER").H, first.H)
    np.testing.assert_array_equal(eval(first.settings.call()).H, first.H)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("check missing.npy", "missing.npy"),
        ("check garbage.mat", "garbage.mat"),
        ("check two.mat", "second"),
        ("check negative.npy", "nonnegative"),
        ("check nan.npy", "NaN"),
        ("check holds.npy --time-limit -1", "time_limit"),
        ("check holds.npy --certificate fails.npy", "--force"),
        ("check holds.npy --certificate nowhere/proof.json", "folder"),
        ("check holds.npy --plot picture.doc", ".png"),
        ("check", "Missing argument"),
        ("chekc holds.npy", "No such command"),
        ("verify holds.npy missing.json", "missing.json"),
        ("verify holds.npy holds.npy --row-scale 1/0", "--row-scale"),
        ("identify W.npy W.npy", "16"),
        ("identify W.npy holds.npy --model best", "model"),
        ("unmix cube.npy --out out", "rank"),
        ("unmix cube.npy --rank 99 --out out", "rank"),
        ("unmix cube.npy --rank three --out out", "whole number"),
        ("unmix cube.npy --rank 3 --window 1,2 --out out", "ROW,COL"),
        ("unmix cube.npy --rank 3 --ignore 900-1000 --out out", "no wavelengths"),
        ("unmix cube.npy --rank 3 --mean-per-pixel lots --out out", "--mean-per-pixel"),
        ("unmix cube.npy --rank 3 --n-jobs 0 --out out", "n_jobs"),
        ("unmix cube.npy --library holds.npy --out out", "16"),
        ("unmix cube.npy --rank 3 --out W.npy", "not a folder"),
    ],
)
def test_a_mistake_gets_one_line_and_exit_2_and_writes_nothing(shell, tmp_path, line, cause):
    before = sorted(tmp_path.iterdir())
    code, out, error = shell(line)
    assert (code, out) == (2, "")
    assert cause in error.splitlines()[-1]
    assert error.count("error:") == 1
    assert sorted(tmp_path.iterdir()) == before


def test_ctrl_c_ends_a_long_check_as_undecided(tmp_path):
    np.save(tmp_path / "hard.npy", sparse_abundances(36, 400, 24))
    command = [sys.executable, "-m", "unicone", "check", str(tmp_path / "hard.npy")]
    # A shell's background jobs inherit an ignored SIGINT.
    heeding = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), "text": True}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **heeding) as process:
        # The line that announces long work shows that the search has begun.
        next(line for line in process.stderr if line.endswith("...\n"))
        process.send_signal(signal.SIGINT)
        out, error = process.communicate(timeout=60)
    assert process.returncode == 4
    assert "undecided" in out
    assert "Traceback" not in error


def test_the_papers_run_on_jasper(shell, shared):
    image = shared("data/jasper/jasperRidge2_R198.mat")
    code, out, _ = shell(f"unmix {image} --rank 4 --method minvol --target-error 0.05 --out out --json")
    summary = json.loads(out)
    assert (code, summary["ssc"], summary["identifiability"]) == (0, "holds", "unique")
    assert summary["relative_error"] == pytest.approx(0.05, abs=0.001)
    assert shell("verify out/H.npy out/certificate.json")[0] == 0
