import json
import shlex

import numpy as np
import pandas as pd
import pytest

from unicone.cli.app import run
from unicone.identifiability import ambiguity

NAMES = ["tea", "coffee"]
W = pd.DataFrame([[2.0, 1.0], [1.0, 2.0], [1.5, 1.5]], ["Na", "K", "Ca"], NAMES)
H = pd.DataFrame([[1.0, 0.0, 1.0], [0.0, 1.0, 2.0]], NAMES, ["one", "two", "three"])


@pytest.fixture
def said(tmp_path, monkeypatch, capsys):
    """What `identify` prints for these options, on one line."""
    monkeypatch.chdir(tmp_path)
    W.to_csv("my W.csv")
    H.to_csv("my H.csv")

    def call(options):
        assert run(["identify", "my W.csv", "my H.csv", *options.split()]) == 0
        return " ".join(capsys.readouterr().out.split())

    return call


def test_without_a_model_it_says_what_it_answered_and_how_to_ask_the_other(said):
    assert all(words in said("") for words in ("least volume", "--model nmf", "--bands"))
    assert "--model minvol" in said("--bands")
    assert "No model" not in said("--model minvol")


def test_bands_are_printed_by_name_and_drawn(said, tmp_path):
    assert "share of tea: 40.0%; at least 20.0% to 70.0%" in said("--bands --plot bands.svg")
    assert "Ca" in (tmp_path / "bands.svg").read_text()


def test_the_json_holds_the_bands(said):
    summary, expected = json.loads(said("--bands --json")), ambiguity(W, H)
    assert (summary["components"], summary["identifiability"]) == (NAMES, "not_unique")
    np.testing.assert_array_equal(summary["share"], expected.share)
    np.testing.assert_array_equal(summary["bands"]["H_high"], expected.H_high)


def test_transposed_bands_have_the_same_shares(said):
    shares = [
        json.loads(said(f"--bands --json {more}"))["share"] for more in ("", "--transpose --plot t.png")
    ]
    np.testing.assert_allclose(*shares, atol=1e-6)


def test_what_reading_left_out_is_printed(said):
    H.assign(note=["a", "b"]).to_csv("my H.csv")
    assert "note" in said("--model nmf")


def test_the_printed_command_verifies_the_certificate(said):
    command = said("--model minvol --certificate proof.json").split("again: ")[1]
    assert run(shlex.split(command)[1:]) == 0


def test_large_integers_are_not_rounded(said):
    a, b = 2**60, 2**61 + 1
    hexagon = np.array([[b, b, a, a, 0, 0], [a, 0, b, 0, b, a], [0, a, 0, b, a, b]])
    np.savetxt("my W.csv", hexagon.T, fmt="%d", delimiter=",")
    np.savetxt("my H.csv", hexagon, fmt="%d", delimiter=",")
    assert json.loads(said("--model nmf --json"))["identifiability"] == "unique"
