"""A result appears in its folder whole or not at all, and no file but an earlier result's is ever touched."""

import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from unicone._core import files
from unicone._core.errors import InputError
from unicone.pipeline.results.store import MANIFEST, listed_files

# What GIS programs leave beside a map. They would show it in place of the new map's own values.
_SIDECARS = (".ovr", ".aux.xml", ".ovr.aux.xml")


def require_room(
    folder: str | os.PathLike[str], names: Collection[str], inputs: list[str], *, force: bool
) -> list[str]:
    """The earlier result's files, manifest first, if files of these `names` can take their place."""
    target = Path(os.path.realpath(folder))
    with _refusing(folder):
        nearest = next(path for path in (target, *target.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(f"cannot write {folder}: {nearest} is not a folder")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"cannot write {folder}: {nearest} is read-only")
        entries = set(os.listdir(target)) if nearest == target else set()
    if entries and not force:
        raise InputError(f"{folder} is not empty: choose another folder, or pass `force=True`")
    earlier = {
        name for name in entries & _with_sidecars(listed_files(target)) if not (target / name).is_dir()
    }
    for name in sorted(earlier):
        if files.is_input(target / name, inputs):
            raise InputError(f"{Path(folder, name)} is an input of this run: choose another folder")
    # The file system is asked, since it may ignore letter case.
    in_the_way = sorted(name for name in _with_sidecars(names) - earlier if os.path.lexists(target / name))
    if in_the_way:
        raise InputError(
            f"{folder} holds {', '.join(in_the_way)}, which no earlier result wrote and this one would "
            "replace: choose another folder"
        )
    return sorted(earlier, key=MANIFEST.__ne__)


@contextmanager
def filling(folder: str | os.PathLike[str], inputs: list[str], *, force: bool) -> Iterator[Path]:
    """Yields a hidden scratch folder, whose files become the folder's on success."""
    require_room(folder, (), inputs, force=force)
    target = Path(os.path.realpath(folder))
    new = not target.exists()
    scratch = (target.parent if new else target) / f".unicone-{secrets.token_hex(4)}.partial"
    with _refusing(folder):
        try:
            scratch.mkdir(parents=True)
            yield scratch
            if new:
                scratch.rename(target)
            else:
                names = sorted(os.listdir(scratch), key=MANIFEST.__eq__)
                _exchange(target, scratch, require_room(folder, names, inputs, force=True), names)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _exchange(target: Path, scratch: Path, earlier: list[str], names: list[str]) -> None:
    """The old manifest leaves first and the new one comes last, so a mix of two results never loads."""
    moves = [(target / name, scratch / f"earlier.{name}") for name in earlier]
    moves += [(scratch / name, target / name) for name in names]
    try:
        for source, destination in moves:
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(moves):
            if os.path.lexists(destination) and not os.path.lexists(source):
                destination.rename(source)
        raise


def _with_sidecars(names: Collection[str]) -> set[str]:
    maps = [name for name in names if name.endswith((".tif", ".img", ".sli"))]
    return {*names, *(name + ending for name in maps for ending in _SIDECARS)}


@contextmanager
def _refusing(folder: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror or error}") from error
