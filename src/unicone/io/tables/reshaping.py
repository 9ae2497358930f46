"""Tables that are not a matrix as they stand: long ones, and spectra that each bring their own axis."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone.io import labels
from unicone.io.locations import listing
from unicone.io.tables import headings, runs
from unicone.io.tables.columns import COORDINATES, PIVOT, TableBody, as_table, coordinates
from unicone.io.tables.table import Table, TableOptions

# A long table has no more columns of keys than a name, x, y, z and a band.
_KEYS = 5


def as_data_table(columns: TableBody, options: TableOptions) -> Table:
    guess = not options.exact and options.label_columns is None and columns.values.size
    return (guess and (_from_pairs(columns) or _from_long(columns, options))) or as_table(columns, options)


def on_one_axis(spectra: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats, tuple[str, ...]]:
    """The longest of the spectra's axes, the spectra on it, and a note if any had another."""
    from unicone.io.library.resampling import resample

    axis = max((own for own, _ in spectra), key=len)
    moved = [not np.array_equal(own, axis) for own, _ in spectra]
    shift = 1 - min(own.min() for own, _ in spectra)
    values = [
        resample(spectrum[:, None], own + shift, None, axis + shift, None)[0][:, 0] if move else spectrum
        for (own, spectrum), move in zip(spectra, moved, strict=True)
    ]
    note = f"{sum(moved)} of the spectra are resampled to the longest axis, {axis[0]:g} to {axis[-1]:g}."
    return axis, np.column_stack(values), (note,) * any(moved)


def _from_pairs(columns: TableBody) -> Table | None:
    """An axis before each spectrum, or before each group of them."""
    values, name = columns.values, columns.name(0)
    if columns.texts or values.shape[1] < 4 or not _is_axis(columns, 0):
        return None
    axes = np.flatnonzero((values[:3] == values[:3, :1]).all(axis=0)).tolist()
    axes = [c for c in axes if not c or np.array_equal(values[:, c], values[:, 0], equal_nan=True)]
    even = range(0, values.shape[1], 2)
    # Axes that differ must alternate with the spectra.
    if values.shape[1] % 2 == 0 and all(_is_axis(columns, column) for column in even):
        axes = list(even)
    if len(axes) < 2 or 1 in axes:
        return None
    kept = [column for column in range(values.shape[1]) if column not in axes]
    own = [values[:, axes[np.searchsorted(axes, column) - 1]] for column in kept]
    pairs = [(x[~np.isnan(x)], values[~np.isnan(x), c]) for x, c in zip(own, kept, strict=True)]
    axis, spectra, notes = on_one_axis(pairs)
    if notes and np.isnan(spectra).all(axis=0).any():
        raise columns.error("each spectrum has an axis of its own, and they do not overlap")
    note = f"The axis is repeated in {len(axes)} columns, which are not taken as data."
    names = columns.names and [columns.names[column] for column in kept]
    return Table(spectra, axis, names, name if headings.names_axis(name) else "axis", (note, *notes))


def _is_axis(columns: TableBody, column: int) -> bool:
    """Whether a column opens as the axis of the next. pandas puts .1 after a repeated heading."""
    pair = columns.values[:200, column : column + 2]
    line, spectrum = np.hsplit(pair[~np.isnan(pair[:, 0])], 2)
    if headings.names_axis(columns.name(column).partition(".")[0]):
        return runs.one_way(line[:, 0], 3)
    return len(line) >= runs.LONG and bool(runs.is_axis(line[:, 0], spectrum))


def _codes(line: np.ndarray) -> Ints:
    import pandas as pd

    return pd.factorize(line)[0]


def _crossed(first: Ints, second: Ints) -> Ints:
    return _codes(first * len(first) + second)


def _keys(columns: TableBody) -> dict[int, Ints]:
    """The text and the first numbers, as codes, if they each repeat and together tell the rows apart."""
    count, width = columns.values.shape
    numeric = [column for column in range(width) if column not in columns.texts]
    # A count of the rows is no key.
    numeric = numeric[0 in numeric and runs.counts(columns.values[:, 0]) :]
    codes, joint = {}, np.zeros(count, int)
    for key in [*columns.texts, *numeric[:-1]][: _KEYS + 1] if numeric else ():
        if key in numeric and joint.max() == count - 1:
            break
        line = np.asarray(columns.texts[key], object) if key in columns.texts else columns.values[:, key]
        # A quick look first: a measurement does not come again.
        again = [np.count_nonzero(line == probe) > 1 for probe in sorted(set(line[:64]))[-3:]]
        if 2 * sum(again) < len(again):
            return {}
        codes[key] = _codes(line)
        if 2 * codes[key].max() >= count or codes[key].min() < 0:
            return {}
        joint = _crossed(joint, codes[key]) if len(codes) > 1 else codes[key]
    return codes if joint.max() == count - 1 else {}


def _from_long(columns: TableBody, options: TableOptions) -> Table | None:
    """A row for each combination of a band and a sample."""
    count, width = columns.values.shape
    codes = _keys(columns) if count >= (4 if columns.names else 2 * runs.LONG) else {}
    if len(codes) < 2:
        return None
    keys, numeric = sorted(codes), [key for key in codes if key not in columns.texts]

    def spelt(chosen: list[int], rows: Iterable[int]) -> list[str]:
        parts = ([str(side[row]) for row in rows] for side in map(columns.labels, chosen))
        return list(map(" ".join, zip(*parts, strict=True)))

    if labels.name_bands(spelt(keys, range(min(count, 200)))):
        return None
    named = [
        k for k in keys if headings.names_bands(columns.name(k)) or labels.name_bands(columns.texts.get(k))
    ]
    place = [key for key in coordinates(columns, numeric) if columns.names or len(keys) == 3]
    # Unless a key says that it is the bands, they are the numbers with the most values, or the last text.
    free = [key for key in keys if key not in place]
    band = (named or sorted(free or keys, key=lambda key: key in numeric and codes[key].max()))[-1]
    rest = [key for key in keys if key != band]
    sample = functools.reduce(_crossed, (codes[key] for key in rest))
    # Codes are given in order of appearance.
    starts, bands = (
        np.flatnonzero(np.diff(np.maximum.accumulate(c), prepend=-1)) for c in (sample, codes[band])
    )
    filled = count / (len(starts) * len(bands))
    measured = [c for c in range(width) if c not in codes and (c or not runs.counts(columns.values[:, 0]))]
    shown = listing([columns.name(key) or str(key + 1) for key in keys])
    long = f"a long table, with a row for each combination of {shown}"
    if len(measured) > 1:
        # A wide table has bands for headings, or keys that describe samples or have few values.
        names = [columns.name(column) for column in measured]
        wide = labels.numbers(names) is not None or labels.name_bands(names) or len(names) >= len(bands)
        heading = columns.name(band)
        wide |= band not in free or (headings.names_labels(heading) and not headings.names_axis(heading))
        if named or (filled > 0.8 and not wide and (columns.names or len(keys) > 2)):
            raise columns.error(
                f"it could be {long}, and several columns of values (keep one, or {PIVOT}), or have "
                f"these as labels (pass `{options.prefix}label_columns={measured[0]}`)"
            )
        return None
    if filled < 1:
        if named or columns.texts or (count >= 2 * runs.LONG and (np.diff(codes[keys[0]]) >= 0).all()):
            raise columns.error(f"it is {long}, but lacks some; {PIVOT}, with zeros or empty cells for those")
        return None
    values = np.empty((len(bands), len(starts)))
    values[codes[band], sample] = columns.values[:, measured[0]]
    note = f"It is a long table, and is reshaped by its columns {shown}."
    table = Table(values, spelt([band], bands), spelt(rest, starts), columns.name(band), (note,))
    if not place or band in place:
        return table
    beside = {name: columns.values[starts, key] for name, key in zip(COORDINATES, place, strict=True)}
    return dataclasses.replace(table.transposed(), beside=beside)
