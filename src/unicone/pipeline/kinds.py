"""The kinds of value that an option takes: how each is checked, typed on a command line and written back.

NumPy loads only when a value is checked, since `--help` reads this file.
"""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from unicone._core.errors import InputError

#: Stands in a result's settings for an input that was passed in memory rather than as a path.
IN_MEMORY = "<in memory>"


@dataclass(frozen=True)
class Kind:
    """`check(name, value)` gives the value to use. A shell's word is read as `typed`, and then by `parse`.

    `words` writes a value for the shell. `keep` gives what a result records of it.
    """

    described: str
    typed: Any
    check: Callable[[str, Any], Any] = lambda name, value: value
    parse: Callable[[str, Any], Any] = lambda name, typed: typed
    words: Callable[[Any], list[str]] = lambda value: [str(value)]
    keep: Callable[[Any], Any] = lambda value: value
    reads_file: bool = False


def _checks() -> Any:
    from unicone._core import checks

    return checks


def whole(low: int) -> Kind:
    return Kind("int", int, lambda name, value: _checks().integer(name, value, low=low))


def whole_or_auto(low: int) -> Kind:
    def check(name: str, value: Any) -> int | str:
        return value if isinstance(value, str) and value == "auto" else whole(low).check(name, value)

    def parse(name: str, text: str) -> int | str:
        if not re.fullmatch(r"-?[0-9]{1,18}|auto", text.lower()):
            raise InputError(f"`{name}` must be a whole number or auto, not {text!r}")
        return "auto" if text.isalpha() else int(text)

    return Kind('int or "auto"', str, check, parse)


def one_of(*choices: str) -> Kind:
    return Kind("str", str, lambda name, value: _checks().one_of(name, value, choices))


def name_of(value: Any) -> Any:
    """What a result records of an input: its path, a plain number, or that it was in memory."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value if isinstance(value, str | int | float) else IN_MEMORY


def _positive(name: str, value: Any) -> float:
    if _checks().number(name, value) == 0:
        raise InputError(f"{name} must be positive, not 0")
    return float(value)


def _window(name: str, value: Any) -> tuple[int, ...]:
    corners = _checks().real_array(name, value)
    if corners.shape != (4,):
        raise InputError(f"{name} must be four numbers: first row, first column, height and width")
    parts = ("first row", "first column", "height", "width")
    return tuple(
        _checks().integer(f"the {name}'s {part}", corner, low=low)
        for part, corner, low in zip(parts, corners.tolist(), (0, 0, 1, 1), strict=True)
    )


def _ranges(name: str, value: Any) -> tuple[tuple[float, ...], ...]:
    ranges = _checks().real_array(name, value).astype(float)
    if ranges.size and (ranges.ndim not in (1, 2) or ranges.shape[-1] != 2):
        raise InputError(f"{name} must be pairs of wavelengths in nm, such as [(1340, 1450), (1790, 1960)]")
    pairs = tuple(map(tuple, ranges.reshape(-1, 2).tolist()))
    for low, high in pairs:
        if not 0 <= low <= high < math.inf:
            raise InputError(f"the ignored range {low:g} to {high:g} must be finite and run from low to high")
    return pairs


def _numbers(name: str, text: str, separator: str, form: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(separator)]
    except ValueError:
        numbers = []
    if len(numbers) != len(form.split(separator)):
        raise InputError(f"`{name}` must have the form {form}, not {text!r}")
    return numbers


def _number_or_text(name: str, text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


TEXT = Kind("str", str)
FLAG = Kind("bool", bool, lambda name, value: bool(value))
NUMBER = Kind("float", float, lambda name, value: _checks().number(name, value))
POSITIVE = Kind("float", float, _positive)
FRACTION = Kind(
    "float", float, lambda name, value: _checks().number(f"{name} (a fraction: 0.05 is 5%)", value, high=1)
)
INPUT = Kind("path or array", str, keep=name_of, reads_file=True)
NUMBER_OR_INPUT = Kind("float, str, path or array", str, parse=_number_or_text, keep=name_of, reads_file=True)
WINDOW = Kind(
    "four ints",
    str,
    _window,
    lambda name, text: _numbers(name, text, ",", "ROW,COL,HEIGHT,WIDTH"),
    lambda window: [",".join(map(str, window))],
)
RANGES = Kind(
    "pairs of floats",
    list[str],
    _ranges,
    lambda name, texts: [_numbers(name, pair, "-", "LOW-HIGH") for pair in ",".join(texts).split(",")],
    lambda ranges: [f"{low!r}-{high!r}" for low, high in ranges],
)
# Where a run takes place changes no result, so it is not recorded.
CLUSTER = Kind("str or distributed.Client", str, keep=lambda value: None)
THREADS = Kind("int", int, keep=lambda value: None)
