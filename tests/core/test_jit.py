import os
import subprocess
import sys

CALLEE = """
from unicone._core.compiled.jit import kernel
@kernel(inner=True)
def value():
    return {}
"""
CALLER = """
from unicone._core.compiled.jit import kernel
from callee import value
@kernel
def twice():
    return 2 * value()
"""


def run(folder, prelude=""):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", prelude + "import caller; print(caller.twice())"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    return int(done.stdout), done.stderr.count("compiling")


def write(folder, value):
    (folder / "callee.py").write_text(CALLEE.format(value))
    if not (folder / "caller.py").exists():
        (folder / "caller.py").write_text(CALLER)


def test_compiles_once_says_so_and_notices_a_changed_callee(tmp_path):
    write(tmp_path, 1)
    assert run(tmp_path) == (2, 1)
    assert run(tmp_path) == (2, 0)
    write(tmp_path, 21)
    assert run(tmp_path) == (42, 1)


def test_a_read_only_install_caches_in_the_home_folder_or_not_at_all(tmp_path):
    write(tmp_path, 1)
    # A file in a folder's place stops even root from writing there.
    (tmp_path / "__pycache__").touch()
    at = "import os; os.environ['HOME'] = os.environ['XDG_CACHE_HOME'] = os.path.abspath({!r}); ".format
    assert [run(tmp_path, at("home")) for _ in range(2)] == [(2, 1), (2, 0)]
    assert run(tmp_path, at("__pycache__"))[0] == 2


def test_an_index_that_points_at_older_code_is_not_believed(tmp_path):
    write(tmp_path, 1)
    run(tmp_path)
    (older,) = tmp_path.glob("__pycache__/caller*.1.nbc")
    write(tmp_path, 21)
    run(tmp_path)
    (newer,) = tmp_path.glob("__pycache__/caller*.2.nbc")
    newer.write_bytes(older.read_bytes())
    assert run(tmp_path) == (42, 1)


def test_a_cache_that_names_a_module_which_has_moved_is_written_again(tmp_path):
    write(tmp_path, 1)
    run(tmp_path)
    (kernel,) = tmp_path.glob("__pycache__/caller*.nbc")
    kernel.write_bytes(b"cmoved\nTableau\n.")
    assert [run(tmp_path), run(tmp_path)] == [(2, 1), (2, 0)]


AHEAD = """
import pathlib, time, caller, job
from unicone._core import threads
from unicone._core.compiled.ahead import compiled_ahead
end = time.monotonic() + 30
with threads.limit({}), compiled_ahead(lambda: [job.mark]):
    caller.twice()
    while {} and not pathlib.Path("marked").exists():
        time.sleep(0.01)
"""


def test_a_helper_starts_only_when_there_is_something_to_compile_and_a_core_for_it(tmp_path):
    (tmp_path / "job.py").write_text("def mark():\n    open('marked', 'w').close()\n")
    here = "import os, sys; sys.path.insert(0, os.getcwd())\n"
    refuse = "import subprocess, numba, numpy.testing, scipy.linalg; subprocess.Popen = None\n"
    write(tmp_path, 1)
    assert run(tmp_path, here + refuse + AHEAD.format(1, False)) == (2, 1)
    assert run(tmp_path, here + refuse + AHEAD.format(2, False)) == (2, 0)
    write(tmp_path, 21)
    assert run(tmp_path, here + AHEAD.format(2, "time.monotonic() < end")) == (42, 1)
    assert (tmp_path / "marked").exists()
