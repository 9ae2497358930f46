"""What the report says and draws of a run against a library."""

import re

import numpy as np
import pandas as pd
import pytest

from unicone import load, unmix
from unicone.report import figures, residuals, tables, words
from unicone.report.view import View
from unicone.synthetic import landscape, smooth_spectra

NAMES = ["grass", "oak", "loam", "grass twin", *(f"absent {number}x" for number in range(60))]


@pytest.fixture(scope="module")
def land():
    return landscape(40, 50, bands=80, rank=3)


@pytest.fixture(scope="module")
def library(land):
    spectra = np.column_stack(
        [land.W, land.W[:, 0] * (1 + 1e-6 * np.arange(80) / 80), smooth_spectra(80, 60, 9)]
    )
    return pd.DataFrame(spectra, land.image.wavelength.values, NAMES)


@pytest.fixture(scope="module")
def view(land, library):
    image = land.image.copy()
    image[:, 5:7, 20:23] += 0.3 * np.sin(np.arange(80))[:, None, None] ** 2
    image[:, -1] = np.nan
    return View(unmix(image, library=library, classes=["green", "green", "soil", "green", *["soil"] * 60]))


def test_what_is_present_is_listed_with_its_share_and_look_alike(view):
    listed = pd.DataFrame(tables.components(view), dtype=object).set_index("component")
    amounts = np.nansum(view.result.factors.H, axis=1)
    assert listed.loc["oak", "share"] == f"{amounts[1] / amounts.sum():.0%}"
    assert listed.filter(like="grass", axis=0)["could instead be"].str.startswith("grass").all()
    assert "grass" in words.terminal(view.result)[1]["look-alikes"]


def test_cover_has_a_dominant_class_map_and_areas(view):
    dominant, *maps = figures.overview(view)[0].panels
    assert [each.title for each in maps] == ["green", "soil"]
    names = np.array([*dominant.classes, ""])[np.nan_to_num(dominant.values, nan=-1).astype(int)]
    assert (names == view.result.dominant_class.values).all()
    areas = [float(text.replace(",", "")) for text in tables.classes(view)["area in pixels"]]
    assert areas == pytest.approx(np.nansum(view.result.cover.values, axis=(1, 2)), abs=0.06)


def test_pixels_that_the_library_cannot_fit_are_named_once_and_mapped(view):
    facts = words.facts(view)
    assert facts["unexplained"].startswith("6 pixels")
    assert " ".join(facts.values()).count("(5, 20)") == 1
    assert np.nansum(residuals.sample_residuals(view)[-1].panels[0].values[5:7, 20:23]) == 6


def test_the_page_leads_with_trust_and_has_no_empty_layers(view, tmp_path):
    page = (view.result.save(tmp_path / "out") / "report.html").read_text(encoding="utf-8")
    assert page.index('class="trust') < page.index("In exact arithmetic")
    assert page.count("<img") <= 16
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", page))
    assert load(tmp_path / "out")._repr_html_() == view.result._repr_html_()


def test_a_blind_run_carries_the_names_of_its_nearest_entries(land, library):
    view = View(unmix(land.image, rank=3, name_from=library.drop(columns="grass twin")))
    assert {title.split("like ")[1] for title in view.titles} == {"grass", "oak", "loam"}
    assert all(text.count(" rad)") == 3 for text in tables.components(view)["nearest in the library"])
