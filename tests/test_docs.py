import doctest
import importlib
import inspect
import re
import runpy
import sys
from pathlib import Path

import pytest

import unicone

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_on_a_page_run(page, tmp_path, monkeypatch):
    """The blocks state what they show as assertions."""
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in BLOCK.findall(page.read_text("utf-8")):
        exec(compile(block, str(page), "exec"), namespace)
    assert len(namespace) > 1


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE))
    assert set(unicone.__all__) - listed == {"__version__"}


SOURCE = Path(unicone.__file__).parent
WITH_EXAMPLES = [
    ".".join(file.relative_to(SOURCE.parent).with_suffix("").parts)
    for file in sorted(SOURCE.rglob("*.py"))
    if ">>> " in file.read_text("utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testmod(importlib.import_module(module), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert (outcome.failed, outcome.attempted > 0) == (0, True)


def test_every_public_function_has_an_example():
    functions = [name for name in unicone.__all__ if inspect.isfunction(getattr(unicone, name))]
    assert [name for name in functions if ">>> " not in getattr(unicone, name).__doc__] == []


def run_example(name, arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return capsys.readouterr().out


def test_the_jasper_panels_have_the_reference_errors(shared, tmp_path, monkeypatch, capsys):
    files = [
        shared("data/jasper/jasperRidge2_R198.mat"),
        shared("data/jasper/Jasper_GT.mat"),
        tmp_path / "a.png",
    ]
    out = run_example("jasper_panels.py", files, monkeypatch, capsys)
    assert re.findall(r"([\d.]+)%", out) == ["5.712", "5.944", "5.714", "5.734"]
    assert (tmp_path / "a.png").exists()


def test_the_breast_catalogue_shows_its_known_signatures(shared, tmp_path, monkeypatch, capsys):
    files = [
        shared(f"data/mutational/{name}") for name in ("pcawg_breast_sbs.csv", "COSMIC_v3.4_SBS_GRCh37.txt")
    ]
    out = run_example("cosmic_signatures.py", [*files, tmp_path / "out"], monkeypatch, capsys)
    assert {"SBS2", "SBS3", "SBS13"} <= set(out.split())
