"""Spectra and labelled tables as CSV, with every double exact, and spectra as an ENVI library."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from unicone._core import checks, files
from unicone._core.errors import InputError
from unicone.io import labels
from unicone.io.formats.rasters.envi_header import format_header
from unicone.io.locations import Spec, by
from unicone.io.tables import headings, runs
from unicone.io.tables.columns import COORDINATES
from unicone.io.tables.grid import FORMULA

_FORMULA = re.compile(FORMULA.format(""))


def write_table(
    path: Spec,
    values: Any,
    *,
    rows: Iterable[Any],
    columns: Iterable[Any],
    corner: str = "material",
    like: Any = None,
) -> None:
    """Write a labelled matrix as CSV, whole or not at all.

    Parameters
    ----------
    path : str or path
    values : array_like
    rows, columns : iterable
        Labels. One that a spreadsheet would run as a formula gets an apostrophe, which reading removes.
    corner : str
        The heading above the labels of the rows.
    like : xarray.DataArray, optional
        Data whose samples are the rows. The coordinates of a map are written beside their labels.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from unicone import io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "H.csv")
    ...     io.write_table(path, [[0.5, 2]], rows=["=ore"], columns=["May", "June"])
    ...     path.read_text().split()
    ['material,May,June', "'=ore,0.5,2.0"]
    """
    values, rows, columns = checks.real_array("values", values), list(rows), list(columns)
    if values.shape != (len(rows), len(columns)):
        raise InputError(f"{len(rows)} x {len(columns)} labels do not fit values of {by(values.shape)}")
    if all(name in getattr(like, "coords", ()) for name in COORDINATES) and like.shape[1] == len(rows):
        values = np.column_stack([*(like[name].values for name in COORDINATES), values])
        columns = [*COORDINATES, *columns]
    names, headers = list(map(str, rows)), list(map(str, columns))
    # Under an empty corner, labels are read back as labels even if they are numbers.
    axis = labels.numbers(names)
    least = 2 if axis is not None and axis.min() > 0 else 3
    plain = axis is not None and headings.names_keys(corner) and runs.one_way(axis, least)
    plain = plain and (headings.names_bands(corner) or all(map(str.isdigit, names)))
    if not plain and any(map(_is_number, [*names, *headers])):
        corner = ""
    rows = ([_as_text(label), *row.tolist()] for label, row in zip(names, values, strict=True))
    _write(path, [corner, *headers], rows, names)


def write_columns(path: Spec, columns: Mapping[str, Iterable[Any]]) -> None:
    """Write columns of text or numbers as CSV, under their headings. Text is guarded as in `write_table`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from unicone import io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "areas.csv")
    ...     io.write_columns(path, {"class": ["@roof"], "pixels": [12]})
    ...     path.read_text().split()
    ['class,pixels', "'@roof,12"]
    """
    rows = list(zip(*columns.values(), strict=True))
    safe = ([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    _write(path, list(columns), safe, [cell for row in rows for cell in row if isinstance(cell, str)])


def _write(path: Spec, header: list[str], rows: Iterable[Any], texts: list[str]) -> None:
    # Quotation marks show a reader which separator is the real one.
    splittable = re.search(r"[;|\t]", "".join([*header, *texts]))
    with files.replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC if splittable else csv.QUOTE_MINIMAL)
        writer.writerow(map(_as_text, header))
        writer.writerows(rows)


def write_spectra(path: Spec, W: Any, names: Sequence[str], *, like: Any = None) -> None:
    """Write spectra as CSV, or as an ENVI library if `path` ends in ``.sli``.

    Parameters
    ----------
    path : str or path
    W : array_like of shape (bands, components)
    names : sequence of str
    like : xarray.DataArray, optional
        Data on the same bands, whose wavelengths or labels are written too.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from unicone import io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "W.csv")
    ...     io.write_spectra(path, [[0.25], [0.5]], ["soil"])
    ...     path.read_text().split()
    ['band,soil', '1,0.25', '2,0.5']
    """
    W = checks.real_array("W", W)
    count = W.shape[0] if like is None and W.ndim else getattr(like, "shape", [0])[0]
    if W.shape != (count, len(names)):
        raise InputError(f"{count} bands and {len(names)} names do not fit W of {by(W.shape)}")
    known = {
        key: like[key].values.tolist() for key in ("wavelength", "fwhm") if key in getattr(like, "coords", ())
    }
    if Path(path).suffix.lower() == ".sli":
        _write_envi_library(Path(path), W, names, known)
    elif "wavelength" in known:
        write_table(path, W, rows=known["wavelength"], columns=names, corner="wavelength_nm")
    else:
        title = getattr(like, "attrs", {}).get("band_axis")
        corner = (
            "band"
            if title is None
            else title
            if headings.names_spectrum_axis(title)
            else f"axis {title}".strip()
        )
        rows = labels.labels_of(like, "band") or range(1, count + 1)
        write_table(path, W, rows=rows, columns=names, corner=corner)


def _write_envi_library(path: Path, W: np.ndarray, names: Sequence[str], known: dict[str, Any]) -> None:
    """spectral's writer rounds to single precision and does not guard the header against names."""
    fields = {
        "file type": "ENVI Spectral Library",
        "samples": len(W),
        "lines": len(names),
        "bands": 1,
        "header offset": 0,
        "data type": 5,
        "interleave": "bsq",
        "byte order": 0,
        "wavelength units": "Nanometers" if known else "Unknown",
        "spectra names": list(names),
        **known,
    }
    with files.replacing(path.with_suffix(".hdr")) as header, files.replacing(path) as scratch:
        scratch.write_bytes(W.T.astype("<f8").tobytes())
        header.write_text(format_header(fields), "utf-8")


def _as_text(label: str) -> str:
    return _FORMULA.sub(r"\1'", label) if _FORMULA.search(label) and not _is_number(label) else label


def _is_number(text: str) -> bool:
    with suppress(ValueError):
        return bool(np.isfinite(float(text)))
    return False
