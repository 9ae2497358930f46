"""The work on tiles as Dask tasks. Workers read their own tiles, and send back only small results."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from unicone._core import progress, threads
from unicone._core.errors import InputError
from unicone.pipeline.tiles.runner import Receive, Step
from unicone.pipeline.tiles.samples import Tile
from unicone.pipeline.tiles.scene import Scene

_CONNECT_SECONDS = 10


def connect(scheduler: Any, scene: Scene, cleanup: ExitStack) -> Any:
    """A client for `scheduler`. Without one, the current client for a Dask array, or else None."""
    if scheduler is None:
        with suppress(KeyError, ValueError):
            return sys.modules["distributed"].default_client() if scene.chunked else None
        return None
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("a scheduler needs Dask: install unicone with its [dask] extra") from error
    if isinstance(scheduler, Client):
        return scheduler
    try:
        return cleanup.enter_context(Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error


class ClusterRunner:
    """Steps are delayed values, so the scheduler recomputes whatever a lost worker held."""

    def __init__(self, client: Any) -> None:
        from dask import delayed

        self.client, self.delayed = client, partial(delayed, traverse=False)

    def read(self, scene: Scene, tiles: Sequence[Tile]) -> list[Step]:
        if not scene.chunked:
            return [self.delayed(partial(scene.loader(tile), scene.piece(tile)))() for tile in tiles]
        chunks = scene.data.data.rechunk({0: -1}).to_delayed().ravel()
        chunk_of = {corner: chunks[index] for index, corner in enumerate(scene.chunk_corners())}
        return [self.then(chunk_of[t.rows.start, t.columns.start], scene.loader(t)) for t in tiles]

    def then(self, step: Step, function: Callable[[Any], Any]) -> Step:
        return self.delayed(partial(_on_one_thread, function))(step)

    def keep(self, steps: list[Step], *, large: bool) -> list[Step]:
        return list(self.client.persist(steps))

    def collect(self, description: str, steps: list[Step], receive: Receive) -> None:
        from distributed import as_completed

        waiting = {future: index for index, future in enumerate(self.client.compute(steps))}
        with progress.task(description, len(steps)) as advance:
            for future in as_completed(waiting, loop=self.client.loop):
                receive(waiting.pop(future), future.result())
                advance(1)


def _on_one_thread(function: Callable[[Any], Any], value: Any) -> Any:
    # A worker already runs one task on each of its cores.
    with threads.limit(1):
        return function(value)
