"""Records to and from plain JSON data, by their annotations.

A field that the data lacks takes its default, so a new field leaves stored results readable. Fields named
`certificate` are left out: certificates have files of their own.
"""

import dataclasses
import enum
import types
import typing
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np


def encode(value: Any, arrays: dict[str, Any] | None = None, path: str = "") -> Any:
    """Arrays become lists or, given `arrays`, go there under their path and leave a reference."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in _stored_fields(value)}
    if isinstance(value, Mapping):
        return {key: encode(item, arrays, f"{path}.{key}".lstrip(".")) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item, arrays, f"{path}.{index}") for index, item in enumerate(value)]
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Fraction):
        from flint import fmpq

        # FLINT prints and reads integers past Python's limit of 4,300 digits.
        return str(fmpq(value.numerator, value.denominator))
    if isinstance(value, np.ndarray) and arrays is not None:
        arrays[path] = value
        return {"array": path}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def decode(kind: Any, data: Any, arrays: Mapping[str, Any] | None = None) -> Any:
    """The value of the annotated type `kind` that encodes to `data`."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if arrays is not None and isinstance(data, dict) and data.keys() == {"array"}:
        return arrays[data["array"]]
    if origin in (types.UnionType, typing.Union):
        choices = [part for part in parts if part is not types.NoneType]
        plain = data is None or (len(choices) > 1 and not isinstance(data, list | dict))
        return data if plain else decode(choices[0], data, arrays)
    if origin is tuple:
        kinds = [parts[0]] * len(data) if parts[-1] is ... else parts
        return tuple(decode(part, item, arrays) for part, item in zip(kinds, data, strict=True))
    if origin is dict:
        return {key: decode(parts[1], item, arrays) for key, item in data.items()}
    if kind is Fraction:
        from flint import fmpq

        ratio = fmpq(data)
        return Fraction(int(ratio.p), int(ratio.q))
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**decode_fields(kind, data, arrays))
    if kind in (bool, int, float, str) or isinstance(kind, enum.EnumType):
        return kind(data)
    # What is left is an array, or a type that JSON holds as it is.
    return np.array(data) if isinstance(data, list) and kind is not Any else data


def decode_fields(kind: type, data: Mapping[str, Any], arrays: Mapping[str, Any] | None) -> dict[str, Any]:
    """Those fields of the record `kind` that `data` has."""
    hints = typing.get_type_hints(kind)
    names = [field.name for field in _stored_fields(kind) if field.name in data]
    return {name: decode(hints[name], data[name], arrays) for name in names}


def _stored_fields(record: Any) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(record) if field.name != "certificate"]
