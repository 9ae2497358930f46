"""Whether a table's samples are its rows or its columns, and what its labels say about the bands."""

from typing import Any

import numpy as np

from unicone._core.errors import InputError
from unicone.io import labels, wavelengths
from unicone.io.arrays.axes import Hints
from unicone.io.arrays.canonical import assemble
from unicone.io.locations import by, listing
from unicone.io.tables import headings
from unicone.io.tables.layout import Table

# Reflectance stays below this, and wavelengths in nm far above it.
_REFLECTANCE_BELOW = 10
_SHORTEST_MICROMETRES = 0.3
# So many numbers do not rise by chance.
_LONG_RUN = 8


def orient(table: Table, name: str, hints: Hints, *, in_memory: bool = False) -> Any:
    """The table as a DataArray of (band, sample).

    Without evidence, a table with no labels and a DataFrame have their samples in columns. A library is
    marked as undecided, for the data to settle. Any other table is refused.
    """
    table = _with_wavelength_labels(table, name, hints, unnamed=not in_memory)
    if not in_memory:
        table = _with_axis_labels(table)
        table = table if table.rows else _with_axis_labels(table.transposed()).transposed()
    bands_first = _evidence(table, hints) if hints.bands_first is None else hints.bands_first
    attrs: dict[str, Any] = {}
    if bands_first is None and hints.is_library:
        attrs = {"undecided": True} if table.rows or table.columns else {}
    elif bands_first is None:
        if not (in_memory or (labels.say_nothing(table.rows) and labels.say_nothing(table.columns))):
            columns, rows = (f" ({listing(side, 2)})" if side else "" for side in (table.columns, table.rows))
            raise InputError(
                f"{name}: cannot tell whether the samples of this {by(table.values.shape)} table are its "
                f"columns{columns} or its rows{rows}; pass --orientation columns or --orientation rows"
            )
        table = table.noting("No label says where the samples are, so they are taken to be the columns.")
    if bands_first is False:
        table, attrs["transposed"] = table.transposed(), True
        if hints.orientation is None and not hints.is_library:
            table = table.noting("The table's rows are taken as the samples, going by its labels or size.")
    return _as_data(table, name, attrs)


def _as_data(table: Table, name: str, attrs: dict[str, Any]) -> Any:
    names = table.columns or []
    widths = [index for index, heading in enumerate(names) if wavelengths.is_width_heading(heading)][:1]
    fwhm = table.values[:, widths[0]] if widths and len(names) > 1 else None
    coords: dict[str, Any] = wavelengths.from_labels(table.rows or [], table.corner, fwhm) or {
        "band": table.rows
    }
    if "wavelength" in coords and 2 * len(np.unique(coords["wavelength"])) <= len(table.values):
        raise InputError(
            f"{name}: its wavelengths repeat, as in a long table; pivot it to a column for each sample"
        )
    if "wavelength" in coords and fwhm is not None:
        table = table.without_columns(widths)
    return assemble(table.values, {**coords, "sample": table.columns}, {**attrs, "notes": table.notes})


def _evidence(table: Table, hints: Hints) -> bool | None:
    """Whether the rows are the bands, by the first clue that points one way only."""
    sides = (table.rows, table.columns)
    if not any(sides):
        return None
    library = hints.library
    dims = [] if library is None else ["band", "label"] if library.attrs.get("undecided") else ["band"]
    counts = [library.shape[axis] for axis in range(len(dims))]
    clues = (
        (any(labels.share_most(side, labels.labels_of(library, dim)) for dim in dims) for side in sides),
        (labels.name_bands(side) for side in sides),
        (bool(wavelengths.from_labels(side or [])) for side in sides),
        (bool(wavelengths.from_labels(side or [], table.corner)) for side in sides),
        (headings.names_bands(table.corner) and not _all_numbers(table.columns, table.rows), False),
        (size in counts for size in table.values.shape),
        # The data settles a library more surely than these two do.
        (labels.name_samples(side) and not hints.is_library for side in reversed(sides)),
        (False, headings.names_samples(table.corner) and not hints.is_library),
    )
    if wavelengths.is_heading(table.corner) and _all_numbers(table.rows, None):
        return True
    return next((rows for rows, columns in clues if rows != columns), None)


def _all_numbers(side: list[str] | None, other: list[str] | None) -> bool:
    """Whether `side` is numbers and `other` is not."""
    return bool(side and all(map(wavelengths.is_label, side))) and not (other and _all_numbers(other, None))


def _with_wavelength_labels(table: Table, name: str, hints: Hints, *, unnamed: bool) -> Table:
    """Moves wavelengths that stand among the values to the labels, and sets metadata aside."""
    if hints.bands_first is not True:
        table = _without_metadata(table, name)
    for bands_first in (True, False):
        side = table if bands_first else table.transposed()
        if hints.bands_first in (None, bands_first) and (found := _lifted(side, name, unnamed=unnamed)):
            return found if bands_first else found.transposed()
    return table


def _with_axis_labels(table: Table) -> Table:
    """A first column in equal steps, such as Raman shift, is an axis, unless it could be reflectance."""
    if table.rows or len(table.values) < _LONG_RUN or table.values.shape[1] < 2:
        return table
    first, heading = table.values[:, 0], table.columns[0] if table.columns else ""
    if not _has_equal_steps(first) or _has_equal_steps(table.values[:, 1]):
        return table
    if first.max() <= _REFLECTANCE_BELOW and not headings.names_axis(heading):
        return table
    note = f"The first line of numbers, {first[0]:g} to {first[-1]:g} in equal steps, is taken as labels."
    return _labelled_by(table, 0, heading).noting(note)


def _has_equal_steps(numbers: np.ndarray) -> bool:
    if not np.isfinite(numbers).all():
        return False
    steps = np.diff(numbers)
    return bool(steps[0] and np.allclose(steps, steps[0], rtol=0.01, atol=0))


def _without_metadata(table: Table, name: str) -> Table:
    """Leaves out columns such as latitude, before or after headings that are wavelengths or bands."""
    names = table.columns or []
    spectral = np.flatnonzero([wavelengths.is_label(label) or labels.is_band(label) for label in names])
    if not len(spectral) < len(names) < 2 * len(spectral) or wavelengths.is_heading(table.corner):
        return table
    kept = [names[index] for index in spectral]
    if not (wavelengths.from_labels(kept) or labels.name_bands(kept)) or labels.name_bands(table.rows):
        return table
    others = np.setdiff1d(range(len(names)), spectral).tolist()
    if among := [names[index] for index in others if spectral[0] < index < spectral[-1]]:
        raise InputError(f"{name}: the heading {among[0][:40]!r} stands among bands, and is not one")
    note = f"Columns left out, since their headings are not bands: {listing([names[i] for i in others])}."
    return table.without_columns(others).noting(note)


def _lifted(table: Table, name: str, *, unnamed: bool) -> Table | None:
    """The table with its column of wavelengths as the labels of its rows, if it has such a column."""
    names = table.columns or []
    if table.values.shape[1] < 2:
        return None
    column = next((index for index, heading in enumerate(names) if wavelengths.is_heading(heading)), None)
    if column is not None:
        corner = names[column]
    elif unnamed and not table.rows and _starts_with_wavelengths(table, name):
        column, corner = 0, "wavelength"
        table = table.noting("The first line of numbers rises or falls evenly, and is taken as wavelengths.")
    else:
        return None
    return _labelled_by(table, column, corner)


def _labelled_by(table: Table, column: int, corner: str) -> Table:
    rows = [repr(value) for value in table.values[:, column].tolist()]
    rest = table.without_columns([column])
    return Table(rest.values, rows, rest.columns, corner, rest.notes)


def _starts_with_wavelengths(table: Table, name: str) -> bool:
    first, others = table.values[:, 0], table.values[:, 1:]
    if not wavelengths.plausible(first) or labels.name_bands(table.columns):
        return False
    if wavelengths.from_labels(table.columns or []):
        return False
    large = (np.abs(others) > _REFLECTANCE_BELOW).any()
    if first.min() > _REFLECTANCE_BELOW**2 and not large:
        return True
    if wavelengths.evenly_spaced(first):
        if first.min() < _SHORTEST_MICROMETRES or all(map(_is_ramp, others.T)):
            return False
        if first.max() > 1 or large:
            return True
    elif len(first) < _LONG_RUN or first.max() <= 1 or any(map(wavelengths.plausible, others.T)):
        return False
    raise InputError(
        f"{name}: the first line of numbers, {first[0]:g} to {first[-1]:g}, could be wavelengths or a "
        "spectrum; head it 'wavelength', or put a line of wavelengths or of band names before it"
    )


def _is_ramp(numbers: np.ndarray) -> bool:
    return wavelengths.plausible(numbers) and wavelengths.evenly_spaced(numbers)
