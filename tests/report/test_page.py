import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from unicone import curve_figure, pareto_fronts, unmix
from unicone.report import words
from unicone.report.view import View
from unicone.synthetic import landscape, smooth_spectra, sparse_abundances

NAMES = ["<script>document.title='run'</script>", r"$\frac{$ & <b>", "=1+1"]
PROBE = """<script>onload = () => { document.body.dataset.seen = JSON.stringify({
  widths: [...document.images].map(image => image.naturalWidth),
  shapes: [...document.querySelectorAll("path")].map(path => path.getTotalLength() + path.getBBox().width),
  hidden: document.querySelectorAll("path path").length,
  dashed: document.querySelectorAll(".dashed").length,
  scripts: document.scripts.length,
  bold: document.querySelectorAll("b").length,
  overflows: document.documentElement.scrollWidth > innerWidth,
  text: document.body.innerText }) }</script>"""


@pytest.fixture(scope="module")
def land():
    return landscape(30, 40, bands=20, rank=3)


@pytest.fixture(scope="module")
def named(land):
    return unmix(
        land.image, library=pd.DataFrame(land.W, land.image.wavelength.values, NAMES), mean_per_pixel=1.5
    )


def in_browser(report):
    """What Chromium makes of a report, once its ban on scripts is lifted to admit the probe."""
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs Chromium")
    page = report.with_name("probed.html")
    text = re.sub('<meta http-equiv="Content-Security-Policy"[^>]*>', "", report.read_text(encoding="utf-8"))
    page.write_text(text.replace("</body>", PROBE + "</body>"), encoding="utf-8")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = ["--headless", "--no-first-run", *(f"--disable-{feature}" for feature in quiet)]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [chromium, *flags, f"--user-data-dir={report.parent / 'profile'}", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search('data-seen="([^"]*)"', dom)[1]))


def test_a_blind_report_shows_its_verdict_and_every_picture(land, tmp_path):
    result = unmix(land.image, rank="auto")
    report = result.save(tmp_path / "out") / "report.html"
    assert all(
        source.startswith("data:") for source in re.findall('(?:src|href)="([^"]*)"', report.read_text())
    )
    seen = in_browser(report)
    assert seen["widths"] == [40] * 5
    assert np.count_nonzero(seen["shapes"]) > 15
    text = seen["text"]
    assert text.index(result.trust.sentence) < text.index("In exact arithmetic") < text.index("SSC")
    assert seen["hidden"] == 0 < seen["dashed"]
    assert not seen["overflows"]
    assert result.identifiability.sentence in seen["text"]
    assert "unicone.unmix(X, rank='auto')" in seen["text"]


def test_names_stay_text_in_the_browser(named, tmp_path):
    seen = in_browser(named.save(tmp_path / "out") / "report.html")
    assert (seen["scripts"], seen["bold"]) == (1, 0)
    assert all(name in seen["text"] for name in NAMES)


def test_a_notebook_gets_the_verdict_and_the_maps_with_names_escaped(named):
    shown = named._repr_html_()
    assert "no other abundances give the same fitted values" in shown
    assert "data:image/png" in shown
    assert "<script>" not in shown


def test_a_pass_by_construction_is_called_no_evidence(land):
    result = unmix(land.image, rank=3, max_per_pixel=1)
    assert "no evidence" in words.verdict(View(result))
    assert "by construction" in words.terminal(result)[1]["SSC"]


def test_a_large_library_shows_only_what_is_used():
    W, H = smooth_spectra(40, 30), np.zeros((30, 50))
    H[[29, 17]] = [[2], [1]]
    legend = unmix(W @ H, library=W, max_per_pixel=2).figure().axes[-1].get_legend()
    shown = [text.get_text() for text in legend.get_texts()]
    assert [name.split()[-1] for name in shown] == ["30", "18"]


def test_the_curve_is_drawn_in_percent():
    W = smooth_spectra(12, 3)
    curve = pareto_fronts(W, W @ sparse_abundances(3, 9, 2)).curve()
    np.testing.assert_allclose(curve_figure(curve).axes[0].lines[0].get_ydata(), 100 * curve.relative_errors)
