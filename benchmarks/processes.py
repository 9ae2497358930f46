"""Timing whole commands, start-up included."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import Timing

UNICONE = str(Path(sys.executable).with_name("unicone"))


def command(*words: object, repeats: int = 3, environment: dict[str, str] | None = None) -> Timing:
    """The best of some runs, with its peak resident memory. The value is all that it printed."""
    # An installed package has its bytecode, as the peers have.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | (environment or {})
    runs = [_once([str(word) for word in words], environment) for _ in range(repeats)]
    return min(runs, key=lambda run: run.seconds)


def _once(words: list[str], environment: dict[str, str]) -> Timing:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(words, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode not in (0, 3, 4):
        raise RuntimeError(f"{words} ended with {process.returncode}: {text}")
    return Timing(seconds, usage.ru_maxrss / 1024, text)
