"""The named arrays of a file, and the choice among them."""

import dataclasses
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Matrix
from unicone._core.records import record
from unicone.io import limits
from unicone.io.arrays.calibration import from_attributes
from unicone.io.arrays.sources import Source, read_whole
from unicone.io.locations import Location, by, listing, reading

#: The names, without case or underscores, of variables that describe the main one.
NAMES = re.compile("cood|names|(?:material|endmember|spectra|sample|class)(?:s|names)?|labels")
_ANCILLARY = re.compile("names|lat|lon|latitude|longitude|elev|elevation|glt[xy]|.*(?:bnds|bounds)")


@record
class Variable:
    """One array. `source` reads it by windows, with the axes in reverse if it is `column_major`.

    `inherited` has the attributes of the groups that it is in, which describe only the main array.
    """

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    load: Callable[[], Matrix]
    source: Source | None = None
    column_major: bool = False
    dims: tuple[str, ...] = ()
    attrs: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    #: Bytes on disk, where the format may compress the array or leave parts out.
    stored_bytes: Callable[[], int] | None = None
    sparse: bool = False
    inherited: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    #: Whether a known product's layout makes this the array that the file is for.
    is_main: bool = False
    notes: tuple[str, ...] = ()

    @property
    def group(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def leaf(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def key(self) -> str:
        return self.leaf.lower().replace("_", "").replace(" ", "")

    @property
    def all_attrs(self) -> dict[str, Any]:
        return {**self.inherited, **self.attrs}

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_real(self) -> bool:
        return self.dtype.kind in "biuf"


def held(name: str, value: Matrix, **fields: Any) -> Variable:
    """A variable that is already in memory."""
    return Variable(name, value.shape, value.dtype, lambda: value, sparse=checks.is_sparse(value), **fields)


def windowed(name: str, source: Source, *, column_major: bool = False, **fields: Any) -> Variable:
    if column_major:
        return Variable(
            name, source.shape[::-1], source.dtype, lambda: read_whole(source).T, source, True, **fields
        )
    return Variable(name, source.shape, source.dtype, partial(read_whole, source), source, **fields)


@record
class Catalogue:
    location: Location
    variables: Sequence[Variable]

    def choose(self) -> Variable:
        """The variable that the location names, or else the only plausible one in the file or group."""
        variable = self._only() if self.location.name is None else self._named(self.location.name)
        if variable.dtype.kind == "O":
            raise self.location.error(f"{variable.name} holds objects or text, not an array of numbers")
        if not variable.is_real:
            raise self.location.error(f"{variable.name} must hold real numbers, not {variable.dtype}")
        self._require_credible(variable)
        return variable

    def load(self, variable: Variable) -> Matrix:
        self._require_credible(variable)
        if not variable.sparse:
            limits.require_memory(self.location, variable.size * variable.dtype.itemsize)
        with reading(self.location):
            values = variable.load()
            return checked_sparse(self.location, values) if variable.sparse else values

    def calibrated(self, variable: Variable) -> Matrix:
        """The values in their own type, unless some are no data or the variable has a scale factor."""
        values = self.load(variable)
        calibration = from_attributes(self.location, variable.attrs, variable.dtype)
        if calibration.changes_values:
            out = np.empty(values.shape)
            calibration.apply(values, out)
            if calibration.scales or np.isnan(out).any():
                return out
            values = values.view(calibration.read_as or values.dtype)
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    def near(self, variable: Variable) -> "Catalogue":
        """The variables that could describe this one, nearest first, as the CF conventions search groups.

        Apart from those that it is in, a group with a cube or a namesake of its own describes that instead.
        """
        own = variable.name.split("/")[:-1]
        rivals = (other for other in self.variables if len(other.shape) > 2 or other.leaf == variable.leaf)
        taken = {other.group for other in rivals} - {"/".join(own[:depth]) for depth in range(len(own) + 1)}

        def distance(other: Variable) -> tuple[int, int]:
            path = other.name.split("/")[:-1]
            shared = sum(own[:depth] == path[:depth] for depth in range(1, min(len(own), len(path)) + 1))
            return -shared, len(path)

        others = (other for other in self.variables if other.group not in taken)
        return Catalogue(self.location, sorted(others, key=distance))

    def coordinate(self, dim: str, length: int) -> Variable | None:
        """The vector that is named after a dimension."""
        return next(
            (other for other in self.variables if (other.leaf, other.shape) == (dim, (length,))), None
        )

    def plausible(self) -> list[Variable]:
        """The variables that could be what the file is for."""
        if main := [variable for variable in self.variables if variable.is_main]:
            return main
        real = [variable for variable in self.variables if variable.is_real and variable.size > 1]
        wide = [variable for variable in real if sum(size > 1 for size in variable.shape) > 1]
        plausible = [variable for variable in wide if not _ANCILLARY.fullmatch(variable.key)] or wide or real
        # A layer on the grid of a cube is its mask or its ground truth.
        cubes = [variable.shape for variable in plausible if len(variable.shape) > 2]
        grids = {grid for shape in cubes for grid in (shape[:2], shape[-2:])}
        return [variable for variable in plausible if variable.shape not in grids]

    def vectors(self, key: str | re.Pattern[str], lengths: Sequence[int]) -> Iterator[Variable]:
        """The vectors of one of these lengths whose name, without case or underscores, matches `key`."""
        for variable in self.variables:
            is_vector = variable.size == max(variable.shape, default=1) and not variable.sparse
            if is_vector and variable.size in lengths and re.fullmatch(key, variable.key):
                yield variable

    def numbers(self, key: str, length: int) -> np.ndarray | None:
        found = next((variable for variable in self.vectors(key, [length]) if variable.is_real), None)
        return None if found is None else self.calibrated(found).ravel()

    def _require_credible(self, variable: Variable) -> None:
        if variable.stored_bytes is not None:
            with reading(self.location):
                stored = variable.stored_bytes()
            limits.require_credible(self.location, variable.size * variable.dtype.itemsize, stored)

    def _named(self, name: str) -> Variable:
        wanted = name.strip("/")
        tests: list[Callable[[str], bool]] = [
            lambda full: full == wanted,
            lambda full: f"/{full}".lower().endswith("/" + wanted.lower().replace(".", "/")),
        ]
        for test in tests:
            found = [variable for variable in self.variables if test(variable.name)]
            if len(found) == 1:
                return found[0]
        if members := [variable for variable in self.variables if variable.name.startswith(f"{wanted}/")]:
            return Catalogue(self.location, members)._only()
        raise self.location.error(f"it has no variable {name!r}; it holds {_described(self.variables)}")

    def _only(self) -> Variable:
        if len(self.variables) == 1:
            return self.variables[0]
        plausible = self.plausible()
        if not plausible:
            raise self.location.error(f"it has no matrix; it holds {_described(self.variables)}")
        if len(plausible) > 1:
            raise self.location.error(
                f"it holds several matrices: {_described(plausible)}; "
                f"choose one by name, as in {self.location.shown}:{plausible[0].name}"
            )
        return plausible[0]


def checked_sparse(location: Location, matrix: Matrix) -> Matrix:
    """A CSC array whose indices are in range, which SciPy takes on trust and compiled code relies on."""
    limits.require_within(location, "rows or columns", max(matrix.shape), limits.SPARSE_SIDE)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return checks.matrix(location.shown, matrix)


def text_of(value: Any) -> str:
    """An attribute or an entry as text, however the format wraps it."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip(" \n\r\0")


def _described(variables: Sequence[Variable]) -> str:
    return listing([f"{variable.name} ({by(variable.shape)})" for variable in variables], 12) or "nothing"
