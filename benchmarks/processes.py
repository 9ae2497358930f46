"""Timing whole commands, start-up included."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import Timing

UNICONE = str(Path(sys.executable).with_name("unicone"))
# A child inherits its parent's peak memory, so a small process starts it.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{os.waitstatus_to_exitcode(status)} {time.perf_counter() - start} {usage.ru_maxrss}")
"""


def command(*words: object, repeats: int = 3, environment: dict[str, str] | None = None) -> Timing:
    """The best of some runs, with its peak resident memory. The value is all that it printed."""
    # An installed package has its bytecode, as the peers have.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | (environment or {})
    runs = [_once([str(word) for word in words], environment) for _ in range(repeats)]
    return min(runs, key=lambda run: run.seconds)


def _once(words: list[str], environment: dict[str, str]) -> Timing:
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *words]
    done = subprocess.run(
        launcher, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    text, _, figures = done.stdout.rstrip().rpartition("\n")
    code, seconds, kilobytes = map(float, figures.split())
    if code not in (0, 3, 4):
        raise RuntimeError(f"{words} ended with {code:g}: {text}")
    return Timing(seconds, kilobytes / 1024, text)
