"""What every reader of a binary format hands on: a source of numbers, and what the numbers mean."""

import dataclasses
from typing import Any

from unicone._core.records import record
from unicone.io.arrays.calibration import Calibration
from unicone.io.arrays.sources import Source

IMAGE = ("band", "y", "x")
TABLE = ("band", "sample")


@record
class Stored:
    """`roles` names each axis of `source` as one of `IMAGE` or `TABLE`."""

    source: Source
    roles: tuple[str, ...]
    calibration: Calibration
    coords: dict[str, Any] = dataclasses.field(default_factory=dict)
    attrs: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def dims(self) -> tuple[str, ...]:
        return dims_for(len(self.roles))


def dims_for(ndim: int) -> tuple[str, ...]:
    return IMAGE if ndim == len(IMAGE) else TABLE
