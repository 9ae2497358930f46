"""Spectra and labelled tables as CSV, with every double exact, and spectra as an ENVI library."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from unicone._core import checks, files
from unicone._core.errors import InputError
from unicone.io.formats.envi_header import format_header
from unicone.io.labels import labels_of
from unicone.io.locations import Spec, by
from unicone.io.tables import headings
from unicone.io.tables.grid import FORMULA


def write_table(
    path: Spec, values: Any, *, rows: Iterable[Any], columns: Iterable[Any], corner: str = "material"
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
    """
    values, rows, columns = checks.real_array("values", values), list(rows), list(columns)
    if values.shape != (len(rows), len(columns)):
        raise InputError(f"{len(rows)} x {len(columns)} labels do not fit values of {by(values.shape)}")
    # Under an empty corner, labels are read back as labels even if they are numbers.
    if not headings.names_labels(corner) and any(map(_is_number, map(str, [*rows[:1], *columns]))):
        corner = ""
    # A spreadsheet that splits at semicolons or tabs would otherwise find a new cell inside a label.
    splittable = re.search(r"[;|\t]", "".join(map(str, [corner, *rows, *columns])))
    with files.replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC if splittable else csv.QUOTE_MINIMAL)
        writer.writerow(map(_as_text, [corner, *columns]))
        writer.writerows([_as_text(label), *row.tolist()] for label, row in zip(rows, values, strict=True))


def write_spectra(path: Spec, W: Any, names: Sequence[str], *, like: Any = None) -> None:
    """Write spectra as CSV, or as an ENVI library if `path` ends in ``.sli``.

    Parameters
    ----------
    path : str or path
    W : array_like of shape (bands, materials)
    names : sequence of str
    like : xarray.DataArray, optional
        Data on the same bands, whose wavelengths or labels are written too.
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
        write_table(
            path, W, rows=labels_of(like, "band") or range(1, count + 1), columns=names, corner="band"
        )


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


def _as_text(label: Any) -> str:
    text = str(label)
    return f"'{text}" if FORMULA.match(text) and not _is_number(text) else text


def _is_number(text: str) -> bool:
    with suppress(ValueError):
        return bool(np.isfinite(float(text)))
    return False
