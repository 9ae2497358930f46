"""A matrix with its labels, and what the caller says about where a file has them."""

import dataclasses

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Matrix
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.io.labels import Labels


@record
class TableOptions:
    """The caller's options, whose names start with `prefix`.

    Factors are read `exact`: a number that only looks like a label is kept or asked about, and none is
    rounded. In data, an axis or an index that stands out is set aside with a note.
    """

    header: bool | None = None
    label_columns: int | None = None
    exact: bool = False
    prefix: str = ""

    def __post_init__(self) -> None:
        if self.header not in (None, True, False):
            raise InputError(f"`{self.prefix}header` must be True or False, not {self.header!r}")
        if self.label_columns is not None:
            checks.integer(f"`{self.prefix}label_columns`", self.label_columns)

    def header_or_data(self) -> str:
        return f"could be a header (pass `{self.prefix}header=True`) or data (`{self.prefix}header=False`)"

    def labels_or_data(self, position: int, last: int = 0) -> str:
        option, count = f"{self.prefix}label_columns", max(position, last) + 1
        return f"could be labels or an axis (pass `{option}={count}`) or data (`{option}={position}`)"


@record
class Table:
    """A matrix as it is stored, with its labels where it has any.

    Attributes
    ----------
    values : ndarray or sparse array
    rows, columns : list of str, ndarray of numbers, or None
    corner : str
        The heading above the labels of the rows.
    notes : tuple of str
        What was assumed or left out, in sentences.
    beside : dict
        Every column that is not data, by its heading.
    """

    values: Matrix
    rows: Labels | None = dataclasses.field(default=None, repr=False)
    columns: Labels | None = dataclasses.field(default=None, repr=False)
    corner: str = ""
    notes: tuple[str, ...] = ()
    beside: dict[str, Labels] = dataclasses.field(default_factory=dict, repr=False)

    def transposed(self) -> "Table":
        return dataclasses.replace(self, values=self.values.T, rows=self.columns, columns=self.rows)

    def without_columns(self, dropped: list[int]) -> "Table":
        kept = np.delete(np.arange(self.values.shape[1]), dropped)
        columns = None if self.columns is None else [str(self.columns[index]) for index in kept]
        return dataclasses.replace(self, values=self.values[:, kept], columns=columns)

    def noting(self, *notes: str) -> "Table":
        return dataclasses.replace(self, notes=(*self.notes, *notes))
