"""A folder with one spectrum in each file, as one table."""

import os
from collections import Counter

import numpy as np

from unicone._core.errors import InputError
from unicone.io import labels, limits, wavelengths
from unicone.io.locations import Location, by, listing, reading
from unicone.io.tables import headings
from unicone.io.tables.reading import read_table
from unicone.io.tables.reshaping import on_one_axis
from unicone.io.tables.table import Table, TableOptions

_TABLES = (".csv", ".tsv", ".txt", ".xlsx")


def read_folder(location: Location, options: TableOptions) -> Table:
    """Tables and files of the commonest kind are read. Each spectrum takes its file's name."""
    with reading(location):
        paths = sorted(path for path in location.path.iterdir() if not path.name.startswith((".", "~$")))
    files = [
        path for path in paths if path.is_file() and not path.stem.lower().startswith(("readme", "licen"))
    ]
    kinds = {*_TABLES, *dict(Counter(_kind(path.suffix) for path in files).most_common(1))}
    files = [path for path in files if _kind(path.suffix) in kinds]
    if not files:
        raise location.error("this folder has no files of spectra, and is not a Zarr store")
    tables, size = [], 0
    for path in files:
        tables.append(_spectrum(Location(path, f"{location.shown.rstrip('/')}/{path.name}"), options))
        limits.require_within(
            location, "values or more", size := size + tables[-1].values.size, limits.TABLE_CELLS
        )
    stems = [path.stem for path in files]
    names = stems if len(set(stems)) == len(stems) else [path.name for path in files]
    # A file's name need not be valid text, but a label is written out.
    names = [os.fsencode(name).decode(errors="replace") for name in names]
    notes = [f"Each of the {len(files):,} files in {location.path.name} is one spectrum."]
    if left := sorted(path.name for path in set(paths) - set(files)):
        notes.append(f"Left out of {location.path.name}: {listing(left, 4)}.")
    notes += [note for table in tables for note in table.notes][:3]
    values, rows, corner, more = _together(location, tables, names)
    return Table(values, rows, names, corner, (*notes, *more))


def _kind(suffix: str) -> str:
    """Some spectrometers count their files in the suffix."""
    return ".0" if suffix[1:].isdigit() else suffix.lower()


def _spectrum(location: Location, options: TableOptions) -> Table:
    table = read_table(location, options)
    if table.rows is None and table.values.shape[1] == 2 and options.label_columns is None:
        table = read_table(location, TableOptions(options.header, 1, prefix=options.prefix))
    table = table.transposed() if len(table.values) == 1 else table
    if table.values.shape[1] != 1:
        raise location.error(
            f"a file in a folder holds one spectrum, but this has {by(table.values.shape)} values"
        )
    return table


def _together(
    location: Location, tables: list[Table], names: list[str]
) -> tuple[np.ndarray, labels.Labels | None, str, tuple[str, ...]]:
    first = max(tables, key=lambda table: len(table.values))
    corner = next((table.corner for table in tables if table.corner), "")
    sides = [labels.texts(table.rows) for table in tables if table.rows is not None]
    alike = len(sides) in (0, len(tables)) and all(side == sides[0] for side in sides)
    if alike and all(len(table.values) == len(first.values) for table in tables):
        return np.hstack([table.values for table in tables]), first.rows, corner, ()
    for table, name in zip(tables, names, strict=True):
        if table.rows is None:
            raise location.error(f"{name} has no axis or labels to join its {len(table.values)} values by")
    axes = [axis for table in tables if (axis := labels.numbers(table.rows)) is not None]
    if len(axes) == len(tables) and (headings.names_axis(corner) or not headings.names_labels(corner)):
        if wavelengths.is_heading(corner):
            found = [
                wavelengths.band_coordinates(axis, None, table.corner)
                for axis, table in zip(axes, tables, strict=True)
            ]
            if all(found):
                axes, corner = [coords["wavelength"] for coords in found], "wavelength (nm)"
        axis, values, notes = on_one_axis(
            [(axis, table.values[:, 0]) for axis, table in zip(axes, tables, strict=True)]
        )
        if (empty := np.isnan(values).all(axis=0)).any():
            raise location.error(f"{names[empty.argmax()]} has no values from {axis[0]:g} to {axis[-1]:g}")
        return values, axis, corner, notes
    rows = list({labels.key(label): label for side in sides for label in side}.values())
    values = np.full((len(rows), len(tables)), np.nan)
    for column, (table, side) in enumerate(zip(tables, sides, strict=True)):
        order = labels.join(rows, side, ("the folder", names[column]))
        if (order < 0).any():
            raise InputError(f"{names[column]} has two spellings of {side[order.argmin()]!r}")
        values[order, column] = table.values[:, 0]
    return values, rows, corner, ("The files are joined by label.",)
