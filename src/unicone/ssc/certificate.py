"""The evidence for a verdict, and its file. docs/formats/certificate.md specifies both.

A certificate is only a claim: nothing here checks it against a matrix. The verifier does.
"""

import base64
import json
import os
import re
from collections.abc import Callable
from dataclasses import field
from typing import Any, ClassVar

import numpy as np

from unicone._core import files
from unicone._core.arrays import Floats, Ints
from unicone._core.errors import InputError, InvalidCertificate
from unicone._core.records import record

FORMAT, VERSIONS = "unicone-ssc-certificate", (1, 2)

_MOST_BYTES = 2**30
# Parsed JSON costs far more memory per value than per byte, so values have a limit of their own.
_MOST_VALUES = 2**22
_HEXADECIMAL = re.compile(r"-?0x[0-9a-f]+")


class Certificate:
    """Evidence that `verify` can check without any solver. `kind` names the argument that it makes."""

    kind: ClassVar[str]

    @property
    def version(self) -> int:
        """The earliest version of the file format that holds this certificate."""
        return 1

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a JSON file, whole or not at all, which `verify` and `load_certificate` read."""
        content = {"format": FORMAT, "version": self.version, "kind": self.kind, **self._content()}
        with files.replacing(path) as scratch:
            scratch.write_text(json.dumps(content, separators=(",", ":")) + "\n", encoding="ascii")

    def _content(self) -> dict[str, Any]:
        raise NotImplementedError


@record
class Witness(Certificate):
    """The SSC fails: `H'x >= 0` and `e'x <= |x|`, yet the integer vector `x` has two nonzero entries."""

    kind: ClassVar[str] = "witness"
    x: tuple[int, ...] = field(repr=False)

    def _content(self) -> dict[str, Any]:
        return {"x": [hex(entry) for entry in self.x]}


@record
class Separable(Certificate):
    """The SSC holds: column `columns[i]` is a multiple of unit vector i."""

    kind: ClassVar[str] = "separable"
    columns: Ints

    def _content(self) -> dict[str, Any]:
        return {"columns": self.columns.tolist()}


@record
class Enumeration(Certificate):
    """The SSC holds: no extreme ray of the cone that these columns cut out is a witness."""

    kind: ClassVar[str] = "enumeration"
    columns: Ints

    def _content(self) -> dict[str, Any]:
        return {"columns": self.columns.tolist()}


@record
class Pairs(Certificate):
    """The SSC holds: weights `exp(h_j' exponents h_k)` on disjoint columns add up to `ee' - I`."""

    kind: ClassVar[str] = "pairs"
    columns: Ints
    exponents: Floats

    @property
    def version(self) -> int:
        return 2 if len(self.exponents) > 128 else 1

    def _content(self) -> dict[str, Any]:
        return {"columns": self.columns.tolist(), "exponents": _pack(self.exponents, "<f8")}


@record
class Cut:
    """Splits a piece of a region. The proofs for `normal'x >= 0` and for `normal'x <= 0` follow it."""

    normal: Floats


@record
class Leaf:
    """Proves a piece by a weighted sum of products of its inequalities `first[p]` and `second[p]`.

    It leaves a remainder of `ee' - I` that is `definite` throughout, or else everywhere but at the apex.
    """

    first: Ints
    second: Ints
    weights: Floats
    definite: bool = False


@record
class Regions(Certificate):
    """The SSC holds: `nodes` lists one tree for each row of H, each in preorder."""

    kind: ClassVar[str] = "regions"
    columns: Ints
    nodes: tuple[Cut | Leaf, ...] = field(repr=False)

    @property
    def version(self) -> int:
        apex, unproved = -1, 0
        for node in self.nodes:
            if not unproved:
                apex, unproved = apex + 1, 1
            if node.normal[apex : apex + 1].any() if isinstance(node, Cut) else node.definite:
                return 2
            unproved += 1 if isinstance(node, Cut) else -1
        return 1

    def _content(self) -> dict[str, Any]:
        return {"columns": self.columns.tolist(), "nodes": [_node_content(node) for node in self.nodes]}


def load_certificate(path: str | os.PathLike[str]) -> Certificate:
    """Reads the file that `Certificate.save` wrote. It is safe on a stranger's file, and checks no proof.

    Raises
    ------
    InputError
        If the file cannot be read.
    InvalidCertificate
        If it is not a certificate of a known version.

    Examples
    --------
    >>> import tempfile
    >>> from unicone import check_ssc
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     check_ssc([[1, 0], [0, 1]]).certificate.save(f"{folder}/certificate.json")
    ...     load_certificate(f"{folder}/certificate.json").kind
    'separable'
    """
    content = _read_json(path)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InvalidCertificate(f"{path} is not a unicone certificate")
    if type(content.get("version")) is not int or content["version"] not in VERSIONS:
        raise InvalidCertificate(f"{path} is not of a version that this unicone reads: 1 to {VERSIONS[-1]}")
    try:
        return _READERS[content["kind"]](content)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InvalidCertificate(f"{path} is damaged: a field is missing or malformed") from error


def _read_json(path: str | os.PathLike[str]) -> Any:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected a certificate or the path of one, not {type(path).__name__}")
    try:
        with open(path, "rb") as file:
            text = file.read(_MOST_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    if len(text) > _MOST_BYTES or sum(map(text.count, (b",", b"[", b"{"))) > _MOST_VALUES:
        raise InvalidCertificate(f"{path} is larger than a certificate may be")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidCertificate(f"{path} is not a unicone certificate: it is not valid JSON") from error


def _pack(array: Floats | Ints, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode("ascii")


def _unpack(text: str, dtype: str) -> Any:
    return np.frombuffer(base64.b64decode(text, validate=True), dtype)


def _node_content(node: Cut | Leaf) -> dict[str, Any]:
    if isinstance(node, Cut):
        return {"cut": _pack(node.normal, "<f8")}
    return {
        "first": _pack(node.first, "<u2"),
        "second": _pack(node.second, "<u2"),
        "weights": _pack(node.weights, "<f8"),
    } | ({"definite": True} if node.definite else {})


def _node(content: dict[str, Any], version: int) -> Cut | Leaf:
    if "cut" in content:
        return Cut(_unpack(content["cut"], "<f8"))
    return Leaf(
        _unpack(content["first"], "<u2"),
        _unpack(content["second"], "<u2"),
        _unpack(content["weights"], "<f8"),
        version > 1 and content.get("definite") is True,
    )


def _list_of(kind: type, value: Any) -> list[Any]:
    if type(value) is not list or any(type(entry) is not kind for entry in value):
        raise TypeError
    return value


def _columns(content: dict[str, Any]) -> Ints:
    return np.array(_list_of(int, content["columns"]), np.int64)


def _witness(content: dict[str, Any]) -> Witness:
    if not all(map(_HEXADECIMAL.fullmatch, _list_of(str, content["x"]))):
        raise ValueError
    return Witness(tuple(int(entry, 16) for entry in content["x"]))


def _pairs(content: dict[str, Any]) -> Pairs:
    entries = _unpack(content["exponents"], "<f8")
    return Pairs(_columns(content), entries.reshape(round(len(entries) ** 0.5), -1))


_READERS: dict[str, Callable[[dict[str, Any]], Certificate]] = {
    Witness.kind: _witness,
    Separable.kind: lambda content: Separable(_columns(content)),
    Enumeration.kind: lambda content: Enumeration(_columns(content)),
    Pairs.kind: _pairs,
    Regions.kind: lambda content: Regions(
        _columns(content), tuple(_node(node, content["version"]) for node in _list_of(dict, content["nodes"]))
    ),
}
