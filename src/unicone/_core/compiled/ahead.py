"""Compiling on a second core. Numba holds one lock while it compiles, so that takes a second process.

The helper runs a small job that needs the kernels which the real one will need last. They reach the real one
through the cache on disk. If the helper is late or fails, it compiles them itself.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from unicone._core import threads

_waiting: list[Callable[[], None]] = []


@contextmanager
def compiled_ahead(plan: Callable[[], list[Callable[[], object]]]) -> Iterator[None]:
    """If any kernel has to be compiled inside, helpers run the module-level functions that `plan` lists."""
    with ExitStack() as cleanup:
        spare_cores = threads.count() - 1

        def start() -> None:
            # A helper imports what this process does, and nothing from the working folder besides.
            environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
            quiet, jobs = subprocess.DEVNULL, plan()
            helpers = min(spare_cores, len(jobs))
            for first in range(helpers):
                lines = [
                    f"from {job.__module__} import {job.__name__} as job; job()"
                    for job in jobs[first::helpers]
                ]
                command = [sys.executable, "-P", "-c", "\n".join(lines)]
                with suppress(OSError):
                    helper = subprocess.Popen(
                        command, stdin=quiet, stdout=quiet, stderr=quiet, env=environment
                    )
                    cleanup.callback(helper.wait)
                    cleanup.callback(helper.kill)

        # In a frozen or embedding program, `sys.executable` is that program.
        is_python = Path(sys.executable or "").name.lower().startswith("python") and not hasattr(
            sys, "frozen"
        )
        if is_python and spare_cores:
            _waiting.append(start)
        try:
            yield
        finally:
            with suppress(ValueError):
                _waiting.remove(start)


def start_helper() -> None:
    """Called when a kernel is not in the cache."""
    with suppress(IndexError):
        _waiting.pop()()
