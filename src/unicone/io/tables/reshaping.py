"""Tables that are not a matrix as they stand: long ones, and spectra that each bring their own axis."""

from collections.abc import Sequence

import numpy as np

from unicone._core.arrays import Floats
from unicone.io import labels
from unicone.io.locations import listing
from unicone.io.tables import headings, runs
from unicone.io.tables.columns import COORDINATES, TableBody, as_table
from unicone.io.tables.table import Layout, Table

# A long table has no more columns of keys than a name, x, y, z and a band.
_KEYS = 5


def as_data_table(columns: TableBody, layout: Layout) -> Table:
    if layout.exact or not columns.values.size:
        return as_table(columns, layout)
    guess = layout.label_columns is None
    return (guess and (_from_pairs(columns) or _from_long(columns))) or as_table(columns, layout)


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


def _recurs(line: labels.Labels) -> bool:
    """A quick look at whether a few of the entries come again, which a measurement does not."""
    probes = sorted(set(line[:64]))[-3:]
    again = [
        (line.count(probe) if isinstance(line, list) else np.count_nonzero(line == probe)) > 1
        for probe in probes
    ]
    return bool(2 * sum(again) >= len(again))


def _from_long(columns: TableBody) -> Table | None:
    """One column of values, and keys that each repeat and together tell the rows apart."""
    import pandas as pd

    count, width = columns.values.shape
    numeric = [column for column in range(width) if column not in columns.texts]
    if not numeric or not 3 <= width <= _KEYS + 2 or count < (4 if columns.names else 2 * runs.LONG):
        return None
    indexed = 0 in numeric and runs.counts(columns.values[:, 0])
    lines = {
        key: columns.texts.get(key, columns.values[:, key])
        for key in range(indexed, width)
        if key != numeric[-1]
    }
    opening = list(zip(*(line[:200] for line in lines.values()), strict=True))
    if len(lines) < 2 or len(set(opening)) < len(opening) or not all(map(_recurs, lines.values())):
        return None
    codes = {
        key: pd.factorize(np.array(line, object if key in columns.texts else None))[0]
        for key, line in lines.items()
    }
    keys = pd.DataFrame(codes)
    if any(2 * code.max() >= count or code.min() < 0 for code in codes.values()) or keys.duplicated().any():
        return None
    if labels.name_bands([" ".join(str(part).removesuffix(".0") for part in parts) for parts in opening]):
        return None
    firsts = {key: np.unique(code, return_index=True)[1] for key, code in codes.items()}
    named = [
        key
        for key in codes
        if headings.names_bands(columns.name(key)) or labels.name_bands(columns.texts.get(key))
    ]
    free = [
        key
        for key in codes
        if not (headings.names_x(columns.name(key)) or headings.names_y(columns.name(key)))
    ]
    band = (
        named
        or sorted(free or codes, key=lambda key: (key in numeric, key in numeric and len(firsts[key]), key))
    )[-1]
    rest = [key for key in codes if key != band]
    sample = keys.groupby(rest, sort=False).ngroup().to_numpy()
    starts = np.unique(sample, return_index=True)[1]
    shown = listing([columns.name(key) or str(key + 1) for key in codes])
    if len(starts) * len(firsts[band]) != count:
        if not (named or columns.texts):
            return None
        raise columns.error(
            f"it is a long table, with a row for each combination of {shown}, but lacks some; pivot it to "
            "a column for each sample, with zeros or empty cells for those"
        )
    values = np.empty((len(starts), len(firsts[band])))
    values[sample, codes[band]] = columns.values[:, numeric[-1]]
    parts = [np.asarray(columns.labels(key), object)[starts].tolist() for key in rest]
    place = [
        columns.values[starts, key]
        for is_named in (headings.names_x, headings.names_y)
        for key in rest
        if key in numeric and (is_named(columns.name(key)) if columns.names else len(rest) == 2)
    ]
    table = Table(
        values.T,
        labels.texts(np.asarray(columns.labels(band), object)[firsts[band]]),
        [" ".join(map(str, part)) for part in zip(*parts, strict=True)],
        columns.name(band),
        (f"It is a long table, and is reshaped by its columns {shown}.",),
        dict(zip(COORDINATES, place, strict=False)) if len(place) > 1 else {},
    )
    return table.transposed() if table.beside else table
