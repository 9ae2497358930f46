import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import unicone

PACKAGE = Path(unicone.__file__).parent
LAYERS = [
    {"__init__", "__main__", "cli", "estimators", "synthetic"},
    {"pipeline"},
    {"report"},
    {"io"},
    {"trust", "identifiability"},
    {"factor", "library", "ssc"},
    {"sparse"},
    {"noise"},
    {"leastsq"},
    {"_core"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
FILES = {
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): file
    for file in PACKAGE.rglob("*.py")
}


def imported_modules(node):
    """Those of the package that are imported when the code runs, in functions too."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        assert not getattr(node, "level", 0), "imports are absolute"
        parent = getattr(node, "module", None)
        for alias in node.names:
            name = f"{parent}.{alias.name}" if parent else alias.name
            yield from {name if name in FILES else parent} & FILES.keys()
    elif not (isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_modules(child)


TREES = {module: ast.parse(file.read_text(encoding="utf-8")) for module, file in FILES.items()}
IMPORTS = {module: set(imported_modules(tree)) for module, tree in TREES.items()}


def part(module):
    return f"{module}.__init__".split(".")[1]


def test_imports_point_down_only():
    upward = [
        f"{module} imports {other}"
        for module, others in IMPORTS.items()
        for other in others
        for own, theirs in [(DEPTH[part(module)], DEPTH[part(other)])]
        if part(other) != part(module) and theirs <= own and (own, theirs) != (0, 0)
    ]
    assert upward == []


def test_no_modules_import_each_other():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(FILES)


@pytest.mark.parametrize("name", sorted(set(unicone.__all__) - {"__version__", "synthetic"}))
def test_every_public_name_is_callable_and_documented(name):
    assert callable(getattr(unicone, name))
    assert getattr(unicone, name).__doc__


def loaded_by(code):
    report = "import sys; print('MODULES', *sys.modules)"
    output = subprocess.run(
        [sys.executable, "-c", f"{code}\n{report}"], capture_output=True, text=True, check=True
    )
    return set(output.stdout.rpartition("MODULES")[2].split())


def test_help_loads_no_numerical_library():
    assert not loaded_by("from unicone.cli.app import run; run(['--help'])") & {"numpy", "numba"}


def test_a_small_check_loads_no_heavy_library(tmp_path):
    file = tmp_path / "H.csv"
    file.write_text("0,0,3,1,3,1\n3,1,0,0,1,3\n1,3,1,3,0,0\n")
    loaded = loaded_by(f"from unicone.cli.app import run; assert run(['check', {str(file)!r}]) == 0")
    assert not loaded & {"scipy.optimize", "pandas", "xarray", "matplotlib", "rasterio", "sklearn"}


def test_the_subpackage_does_not_hide_the_function_of_its_name():
    code = "import unicone.identifiability, unicone; assert callable(unicone.identifiability)"
    assert "unicone.identifiability" in loaded_by(code)
