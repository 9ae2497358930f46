"""The files from which a result loads back. docs/formats/results.md describes them."""

import dataclasses
import json
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from unicone._core import codec
from unicone._core.errors import InputError
from unicone._core.version import __version__
from unicone.identifiability import Identifiability
from unicone.io.frames import empty_frame
from unicone.pipeline.options import Settings
from unicone.pipeline.results.factors import BareFactors, unmasked
from unicone.ssc import load_certificate

if TYPE_CHECKING:
    from unicone.pipeline.results.unmixing import Unmixing

FORMAT, VERSION = "unicone-result", 2
MANIFEST = "result.json"
FILES = (MANIFEST, "summary.json", "W.npy", "H.npy", "arrays.npz")
# Every other field of a result goes through the codec.
_STORED_APART = ("factors", "frame", "settings")


def write_result(result: "Unmixing", folder: Path) -> None:
    """Call it last: the manifest lists every file that the folder holds by then."""
    factors, frame = result.factors, result.frame
    np.save(folder / "W.npy", factors.W)
    _write_abundances(folder / "H.npy", factors)
    arrays = {f"coord_{index}": _storable(coord.values) for index, coord in enumerate(frame.coords.values())}
    arrays |= {name: getattr(factors, name) for name in ("used", "residuals", "brightness", "bands")}
    names = [field.name for field in dataclasses.fields(result) if field.name not in _STORED_APART]
    fields = codec.encode({name: getattr(result, name) for name in names}, arrays)
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)
    if result.certificate is not None:
        result.certificate.save(folder / "certificate.json")
    _write_json(folder / "summary.json", {"format_version": VERSION} | result.summary())
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "files": sorted([MANIFEST, *(file.name for file in folder.iterdir())]),
        "settings": result.settings.chosen(),
        "sizes": dict(frame.sizes),
        "coords": [[str(name), coord.dims] for name, coord in frame.coords.items()],
        "attrs": frame.attrs,
    }
    _write_json(folder / MANIFEST, manifest | fields)


def read_result(folder: Path, kind: "type[Unmixing]") -> "Unmixing":
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a result folder: it has no {MANIFEST}")
    try:
        manifest = _read_manifest(folder)
        if manifest["version"] <= VERSION:
            return kind(**_read_fields(folder, manifest, kind))
    except (OSError, EOFError, LookupError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"the result in {folder} is damaged: {error}") from error
    raise InputError(f"{folder} has format version {manifest['version']}, so it needs a newer unicone")


def listed_files(folder: Path) -> set[str]:
    """The files that belong to the result in `folder`, if it holds one."""
    try:
        return set(map(str, _read_manifest(folder)["files"]))
    except (OSError, LookupError, TypeError, ValueError):
        return set()


def _read_manifest(folder: Path) -> Any:
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if manifest["format"] != FORMAT:
        raise ValueError(f"{MANIFEST} is another program's")
    return manifest


def _read_fields(folder: Path, manifest: Any, kind: type) -> dict[str, Any]:
    with np.load(folder / "arrays.npz") as file:
        arrays = dict(file)
    if manifest["version"] == 1:
        _upgrade_from_1(manifest, arrays)
    coords = {
        name: xr.Variable(dims, arrays[f"coord_{index}"])
        for index, (name, dims) in enumerate(manifest["coords"])
    }
    certified = "certificate.json" in manifest["files"]
    certificates = {"H": load_certificate(folder / "certificate.json")} if certified else {}
    settings = Settings(**manifest.pop("settings"))
    fields = codec.decode_fields(kind, manifest, arrays)
    return fields | {
        "identifiability": Identifiability.from_data(codec.encode(fields["identifiability"]), certificates),
        "settings": settings,
        "factors": _read_factors(folder, arrays, len(manifest["materials"])),
        "frame": empty_frame(manifest["sizes"], coords, manifest["attrs"]),
    }


def _upgrade_from_1(manifest: Any, arrays: dict[str, Any]) -> None:
    manifest["curve"] = {"array": "curve"}
    arrays["used"] = np.arange(len(manifest["materials"]))
    if "library" in manifest["settings"]:
        manifest["settings"]["shortlist"] = False


def _write_abundances(path: Path, factors: BareFactors) -> None:
    """The rows of unused components are skipped: they read as zeros, and take no time and no disk."""
    rows = unmasked(factors.rows)
    shape = factors.W.shape[1], rows.shape[1]
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
        start = file.tell()
        for index, row in zip(factors.used.tolist(), rows, strict=True):
            file.seek(start + 8 * index * shape[1])
            file.write(np.ascontiguousarray(row, "<f8").data)
        file.truncate(start + 8 * shape[0] * shape[1])


def _read_factors(folder: Path, arrays: dict[str, Any], rank: int) -> BareFactors:
    # Mapping checks each header against its file's size before anything is allocated.
    W, stored = (np.load(folder / name, mmap_mode="r") for name in ("W.npy", "H.npy"))
    used, valid = arrays["used"], ~np.isnan(arrays["residuals"])
    if W.shape != (len(arrays["bands"]), rank) or stored.shape != (rank, np.count_nonzero(valid)):
        raise ValueError("W.npy and H.npy do not have the shapes that were saved")
    rows = np.full((len(used), len(valid)), np.nan)
    rows[:, valid] = stored[used]
    return BareFactors(np.array(W), rows, used, arrays["residuals"], arrays["brightness"], arrays["bands"])


def _storable(values: Any) -> Any:
    """Labels that are Python objects are stored as their text."""
    return np.vectorize(str, otypes=[object])(values).astype(str) if values.dtype == object else values


def _write_json(path: Path, data: Any) -> None:
    path.write_text(json.dumps(codec.encode(data), indent=1) + "\n", encoding="utf-8")
