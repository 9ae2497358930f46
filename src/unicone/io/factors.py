"""The factors W and H of a factorization made elsewhere, and its data, joined by label."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Matrix
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.io import labels
from unicone.io.formats.detection import Family, family_of
from unicone.io.locations import Spec, listing, locate
from unicone.io.matrices import read_labelled, read_pixels
from unicone.io.tables import runs
from unicone.io.tables.table import Table


@record
class FactorFiles:
    """What the files of a factorization hold. The record unpacks to `W, H, X`.

    Attributes
    ----------
    W, H : ndarray or sparse array
    X : ndarray, sparse array or None
    notes : tuple of str
        What was assumed or left out, in sentences.
    bands, components, samples : list of str, ndarray or None
        The labels that the files have. Bands and samples along a numeric axis are an array of floats.
    band_axis : str
        The heading above the bands' labels.
    """

    W: Matrix
    H: Matrix
    X: Matrix | None
    notes: tuple[str, ...] = ()
    bands: labels.Labels | None = dataclasses.field(default=None, repr=False)
    components: labels.Labels | None = dataclasses.field(default=None, repr=False)
    samples: labels.Labels | None = dataclasses.field(default=None, repr=False)
    band_axis: str = ""

    def __iter__(self) -> Iterator[Matrix]:
        return iter((self.W, self.H, self.X))


def read_factors(
    w_spec: Spec,
    h_spec: Spec,
    x_spec: Spec | None = None,
    *,
    header: bool | None = None,
    label_columns: int | None = None,
) -> FactorFiles:
    """Read `X ~ W H` as `read_matrix` does, and match rows and columns by label where both files have labels.

    A labelled H or X is transposed if its labels show that it was saved so. Bands for which W has no values
    at all, and samples for which H has none, are left out: that is how `unmix` writes what it did not use.

    Parameters
    ----------
    w_spec, h_spec, x_spec : str or path
    header, label_columns : optional
        As for `read`. They apply to each file that is a table.

    Returns
    -------
    FactorFiles

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from unicone import io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     w, h = pathlib.Path(folder, "W.csv"), pathlib.Path(folder, "H.csv")
    ...     io.write_table(w, [[1, 2]], rows=["Fe"], columns=["ore", "ash"])
    ...     io.write_table(h, [[5], [7]], rows=["ash", "ore"], columns=["May"])
    ...     io.read_factors(w, h).H.ravel()
    array([7., 5.])
    """

    def read(spec: Spec) -> Table:
        return read_labelled(spec, header=header, label_columns=label_columns)

    maps = family_of(locate(h_spec)) in (Family.ENVI, Family.TIFF)
    W, H = read(w_spec), read_pixels(h_spec) if maps else read(h_spec)
    H = _joined(_facing(H, W.columns, "H"), W.columns, ("H", "W"), "components")
    bands, samples = _used(W), _used(H.transposed())
    X, notes = None, [*W.notes, *H.notes]
    if x_spec is not None:
        is_table = family_of(locate(x_spec)) is Family.TABLE
        data = read(x_spec) if is_table else read_pixels(x_spec, by_columns=not maps)
        data = _joined(_facing(data, W.rows, "X"), W.rows, ("X", "W"), "bands")
        data = _joined(data.transposed(), H.columns, ("X", "H"), "samples")
        X = _matching(_matching(data.values.T, bands, W.values.shape[0]).T, samples, H.values.shape[1]).T
        notes += data.notes
    for used, nouns, factor in ((bands, "Bands", "W"), (samples, "Samples", "H")):
        if used is not None:
            notes.append(f"{nouns} left out, since {factor} has no values for them: {np.sum(~used):,}.")
    return FactorFiles(
        _only(W.values, bands),
        _only(H.values.T, samples).T,
        X,
        tuple(notes),
        _kept(W.rows, bands, W.corner),
        H.rows if W.columns is None else W.columns,
        _kept(H.columns, samples, ""),
        W.corner,
    )


def _facing(table: Table, rows: labels.Labels | None, name: str) -> Table:
    turned = labels.share_most(table.columns, rows) and not labels.share_most(table.rows, rows)
    return table.transposed().noting(f"{name} is transposed, going by its labels.") if turned else table


def _joined(table: Table, wanted: labels.Labels | None, owners: tuple[str, str], nouns: str) -> Table:
    """The table with its rows in the order of `wanted`. Only X may have more rows than are wanted."""
    order = labels.matched(table.rows, wanted, owners, nouns)
    if order is None or table.rows is None or wanted is None:
        note = f"{' and '.join(owners)} share no labels for their {nouns}, which are matched in order."
        return table if labels.say_nothing(table.rows) and labels.say_nothing(wanted) else table.noting(note)
    spare = len(table.rows) - len(order)
    if (order < 0).any() or (spare and nouns == "components"):
        raise InputError(
            f"the labels of the {nouns} of {owners[0]} ({listing(table.rows, 4)}) do not match those of "
            f"{owners[1]} ({listing(wanted, 4)}) one to one"
        )
    table = dataclasses.replace(table, values=table.values[order], rows=wanted)
    return (
        table.noting(f"{spare:,} {nouns} of X are not in {owners[1]}, and are left out.") if spare else table
    )


def _used(table: Table) -> np.ndarray | None:
    """Which rows have values, if the table is labelled and some rows have none."""
    if checks.is_sparse(table.values) or table.rows is table.columns is None:
        return None
    used = ~np.isnan(table.values).all(axis=1)
    return used if used.any() and not used.all() else None


def _kept(side: labels.Labels | None, used: np.ndarray | None, heading: str) -> labels.Labels | None:
    if side is None:
        return None
    axis = runs.axis_of(side, heading)
    return _only(np.array(labels.texts(side), object), used).tolist() if axis is None else _only(axis, used)


def _matching(X: Matrix, used: np.ndarray | None, count: int) -> Matrix:
    """X without the rows that a factor of `count` rows has empty, or lacks because X has them empty."""
    if not checks.is_sparse(X) and len(X) > count and (complete := ~np.isnan(X).all(axis=1)).sum() == count:
        X = X[complete]
    return _only(X, used)


def _only(values: Matrix, rows: np.ndarray | None) -> Matrix:
    return values if rows is None or values.shape[0] != len(rows) else values[np.flatnonzero(rows)]
