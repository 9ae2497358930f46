"""What the report says and draws when the data is a table."""

import re

import numpy as np
import pandas as pd
import pytest

from unicone import load, unmix
from unicone.report import figures, residuals, words
from unicone.report.drawing.chart import Line, Shade, pieces
from unicone.report.view import View
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

SPECIES = [f"species {letter}" for letter in "abcdefghijklmnop"]


@pytest.fixture(scope="module")
def labelled():
    X = add_noise(smooth_spectra(16, 3) @ sparse_abundances(3, 80, 2), 0.005)
    X[::2, 7] += 0.3
    return unmix(
        pd.DataFrame(X, SPECIES, [f"site {number}x" for number in range(80)]), rank=3, orientation="columns"
    )


def text_of(result, folder):
    page = (result.save(folder) / "report.html").read_text(encoding="utf-8")
    return re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.DOTALL)


def test_a_table_speaks_of_samples_and_names_its_noise_and_outlier_once(labelled, tmp_path):
    lead, facts, closing = words.terminal(labelled)
    assert lead == [labelled.trust.sentence]
    assert facts["noise"] == labelled.noise.describe()
    said = " ".join([*lead, *facts.values(), *closing])
    assert said.count("site 7x") == 1
    assert not re.search("pixel|endmember|material", said + text_of(labelled, tmp_path / "out"))


def test_labelled_rows_get_bars_with_their_bands(labelled):
    plots = figures.profiles(View(labelled))[0].panels
    assert [name for _, name in plots[-1].x.names] == SPECIES
    W = labelled.factors.W / labelled.factors.W.sum(axis=0)
    bars, whiskers = (np.array(pieces(mark.points))[:, :, 1] for mark in plots[0].marks)
    assert bars.max(axis=1) == pytest.approx(W[W[:, 0] > 0, 0])
    assert whiskers.max(axis=1) == pytest.approx(labelled.trust.band(W)[1][:, 0])


def test_each_samples_bar_is_divided_as_its_signal_is(labelled):
    marks = figures.abundances(View(labelled))[0].panels[0].marks
    signal = labelled.factors.W.sum(axis=0)[:, None] * labelled.factors.H
    heights = np.ptp(np.array(pieces(marks[1].points))[:, :, 1], axis=1)
    assert heights == pytest.approx((signal / signal.sum(axis=0))[1, signal[1] > 0])


def test_a_chromatogram_gets_curves_along_its_axes():
    times = np.linspace(2, 8, 60)
    H = np.exp(-((times - np.array([[4.0], [6.0]])) ** 2))
    frame = pd.DataFrame(
        add_noise(smooth_spectra(25, 2) @ H, 0.005),
        pd.Index(np.arange(25) * 8.0 + 600, name="Raman shift"),
        pd.Index(times, name="time"),
    )
    view = View(unmix(frame, rank=2, orientation="columns"))
    contributions, profiles = (row.panels[0] for row in figures.overview(view))
    assert contributions.marks[0].points[:, 0] == pytest.approx(times)
    assert profiles.x.label == "Raman shift"
    assert [type(mark) for mark in profiles.marks] == [Shade, Shade, Line, Line]
    assert residuals.band_residuals(view)[0].panels[0].marks[0].points[:, 1] == pytest.approx(
        view.result.band_residuals
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (5, 1), (2, 300), (300, 2)])
def test_the_smallest_tables_get_a_report(shape, tmp_path):
    W = np.ones((shape[0], 1))
    result = unmix(W @ np.arange(1.0, shape[1] + 1)[None], library=W, shortlist=False)
    assert "1 of the library" in text_of(result, tmp_path / "out")
    assert "data:image/png" in load(tmp_path / "out")._repr_html_()
    result.figure().savefig(tmp_path / "figure.png", dpi=20)
