"""Where the work on tiles runs: on this process's threads, or on a Dask cluster.

A `Step` stands for a value that is computed from one tile when it is collected.
"""

import pickle
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from unicone._core import progress, threads
from unicone._core.errors import InputError
from unicone.pipeline.tiles.samples import Tile
from unicone.pipeline.tiles.scene import Scene

Step: TypeAlias = Any
Receive: TypeAlias = Callable[[int, Any], None]


class Runner(Protocol):
    def read(self, scene: Scene, tiles: Sequence[Tile]) -> list[Step]:
        """Each tile's `Samples`."""

    def then(self, step: Step, function: Callable[[Any], Any]) -> Step:
        """`function` of the step's value."""

    def keep(self, steps: list[Step], *, large: bool) -> list[Step]:
        """The same steps, computed once however often they are collected."""

    def collect(self, description: str, steps: list[Step], receive: Receive) -> None:
        """Calls `receive(index, value)` for each step, in any order."""


class ThreadRunner:
    """Steps are functions without arguments. `cleanup` outlives the run's scratch files."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup = cleanup

    def read(self, scene: Scene, tiles: Sequence[Tile]) -> list[Step]:
        return [self.then(partial(scene.piece, tile), scene.loader(tile)) for tile in tiles]

    def then(self, step: Step, function: Callable[[Any], Any]) -> Step:
        return lambda: function(step())

    def keep(self, steps: list[Step], *, large: bool) -> list[Step]:
        if not large:
            return [_Kept(step) for step in steps]
        folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="unicone-")))
        return [partial(_spilled, step, folder / str(index)) for index, step in enumerate(steps)]

    def collect(self, description: str, steps: list[Step], receive: Receive) -> None:
        def finish(index: int) -> None:
            receive(index, steps[index]())
            advance(1)

        with progress.task(description, len(steps) if len(steps) > 1 else None) as advance:
            threads.run(finish, range(len(steps)))


class _Kept:
    def __init__(self, step: Step) -> None:
        self.step, self.value = step, None

    def __call__(self) -> Any:
        if self.value is None:
            self.value = self.step()
        return self.value


def _spilled(step: Step, file: Path) -> Any:
    """Keeps the value on disk. The folder is this run's own, and only its user can write there."""
    if file.exists():
        with file.open("rb") as stored:
            return pickle.load(stored)
    value = step()
    try:
        with file.open("wb") as stored:
            pickle.dump(value, stored, pickle.HIGHEST_PROTOCOL)
    except OSError as error:
        raise InputError(f"cannot write scratch files in {file.parent.parent}: {error.strerror}") from error
    return value
