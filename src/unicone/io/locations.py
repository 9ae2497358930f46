"""What `FILE` or `FILE:NAME` points to, and how a failure to read it is reported."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from unicone._core.errors import InputError
from unicone._core.records import record

Spec: TypeAlias = str | os.PathLike[str]


@record
class Location:
    """`path` is absolute, so that no library takes it for a URL and other processes find it too."""

    path: Path
    shown: str
    name: str | None = None

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def beside(self, path: Path) -> "Location":
        return Location(path, os.path.join(os.path.dirname(self.shown), path.name))

    def error(self, cause: str) -> InputError:
        return InputError(" ".join(f"{self.shown}: {cause}".splitlines()))


def locate(spec: Spec) -> Location:
    """The local file or folder that `spec` names. A file whose own name has a colon comes first."""
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"expected the path of a file, not {type(spec).__name__}")
    text = os.fsdecode(spec)
    for end in [len(text), *(index for index in reversed(range(len(text))) if text[index] == ":")]:
        path = os.path.expanduser(text[:end])
        if os.path.exists(path):
            location = Location(Path(path).absolute(), text[:end], text[end + 1 :] or None)
            if not (os.path.isfile(path) or os.path.isdir(path)):
                raise location.error("this is a pipe or a device, and only files are read")
            if os.path.isfile(path) and os.path.getsize(path) == 0:
                raise location.error("the file is empty")
            return location
    cause = "only local files are read; download it first" if "://" in text else "no such file"
    raise Location(Path(), text or "''").error(cause)


def siblings(path: Path, names: Sequence[str]) -> list[Path]:
    """The files beside `path` with these names, in that order: as spelt, or else in any letter case."""
    exact = [path.parent / name for name in names if name and os.path.isfile(path.parent / name)]
    if exact:
        return exact
    present = sorted(os.listdir(path.parent))
    found = (path.parent / entry for name in names for entry in present if entry.lower() == name.lower())
    return [file for file in found if file.is_file()]


@contextmanager
def reading(location: Location) -> Iterator[None]:
    """Turns whatever a library raises on a damaged file into one line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        doubt = "" if getattr(error, "errno", None) else ", and may be truncated or damaged"
        raise location.error(f"cannot be read{doubt} ({describe(error)})") from error


def describe(error: BaseException) -> str:
    # rasterio keeps GDAL's own message in the cause.
    while type(error).__module__.startswith("rasterio") and error.__cause__ is not None:
        error = error.__cause__
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return " ".join(text.split())[:200]


def listing(names: Any, most: int = 8) -> str:
    """Names for a one-line message."""
    shown = ", ".join(" ".join(str(name).split())[:60] for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def by(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape)) or "a single number"
