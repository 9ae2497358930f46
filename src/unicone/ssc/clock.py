"""The limits on one search."""

import math
import time

from unicone._core import checks, threads


class OutOfTime(Exception):
    """The search reached its limit. Nothing follows about the matrix."""


class Clock:
    """A deadline, and optionally a limit on the regions examined, which repeats from run to run."""

    def __init__(self, seconds: float, most_nodes: int | None = None) -> None:
        self._deadline = time.monotonic() + seconds
        self._nodes_left = math.inf if most_nodes is None else most_nodes

    @classmethod
    def checked(cls, time_limit: float) -> "Clock":
        """For a caller's `time_limit`, which may be infinite."""
        return cls(checks.number("time_limit", time_limit, high=math.inf))

    @property
    def left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def check(self) -> None:
        threads.checkpoint()
        if time.monotonic() >= self._deadline:
            raise OutOfTime

    def spend(self, nodes: int) -> None:
        self._nodes_left -= nodes
        if self._nodes_left < 0:
            raise OutOfTime
