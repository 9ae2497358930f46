"""A class for each component of a library."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from unicone._core.errors import InputError
from unicone.io import labels
from unicone.io.locations import Location, listing, reading, siblings
from unicone.io.tables.cells import read_cells


def classes_of(
    classes: Any, names: list[str], columns: Mapping[str, Any], file: Location | None
) -> list[str]:
    """`classes` as `read_library` takes it. `columns` are those of the library's table that are not data."""
    if isinstance(classes, str):
        found = _column(classes, columns or _beside(file, names))
    elif isinstance(classes, Mapping) or (
        hasattr(classes, "keys") and isinstance(next(iter(classes.keys()), 0), str)
    ):
        known, values = list(map(str, classes.keys())), [value for _, value in classes.items()]
        distinct = list(dict.fromkeys(names))
        order = dict(zip(distinct, labels.join(known, distinct, ("`classes`", "the library")), strict=True))
        found = [values[order[name]] if order[name] >= 0 else "" for name in names]
    elif np.ndim(classes) == 1:
        found = list(classes)
    else:
        raise InputError("`classes` must be the name of a column, a sequence or a mapping from names")
    if len(found) != len(names):
        raise InputError(f"`classes` has {len(found)} entries, but the library has {len(names)} components")
    texts = ["" if value is None or value != value else " ".join(str(value).split()) for value in found]
    if "" in texts:
        raise InputError(f"`classes` gives no class for the library's {names[texts.index('')]!r}")
    return texts


def _column(name: str, columns: Mapping[str, Any]) -> list[Any]:
    position = labels.join(list(columns), [name], ("the library's table", "`classes`"))[0]
    if position < 0:
        held = (
            f"its columns of labels are {listing(list(columns))}"
            if columns
            else "it has no columns of labels"
        )
        raise InputError(f"`classes` names {name!r}, but the library has no such column: {held}")
    return list(list(columns.values())[position])


def _beside(file: Location | None, names: list[str]) -> dict[str, list[str]]:
    """The columns of the CSV file beside a library. Its rows go by name where it has a column of names."""
    found = file and siblings(file.path, [f"{file.path.stem}.csv", f"{file.path.name}.csv"])
    if not file or not found or found[0] == file.path:
        return {}
    table = file.beside(found[0])
    with reading(table):
        header, *rows = ([cell.strip() for cell in row] for row in read_cells(table).rows)
    columns = {name: [(*row, *[""] * index, "")[index] for row in rows] for index, name in enumerate(header)}
    # An ENVI header cannot hold commas, so its names differ from the table's in punctuation.
    wanted = [_letters(name) for name in names]
    for column in columns.values():
        known = [_letters(name) for name in column]
        if known != wanted and labels.share_most(known, wanted) and len(set(known)) == len(known):
            position = {name: index for index, name in enumerate(known)}
            return {
                key: [cells[position[name]] if name in position else "" for name in wanted]
                for key, cells in columns.items()
            }
        if known != wanted and sorted(known) == sorted(wanted):
            raise table.error("its rows are in another order than the library's, and names repeat")
    return columns


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()
