"""Writing a file whole or not at all, and never over an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unicone._core.errors import InputError

_ENVI = (".hdr", ".img", ".sli")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a scratch path with the same ending, which takes the place of `path` on success."""
    target = Path(path)
    scratch = target.parent / f".{secrets.token_hex(8)}{target.suffix}"
    try:
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def is_input(path: Path, inputs: Iterable[str | Path | None]) -> bool:
    """Whether `path` is a file that one of the `inputs` (FILE, FILE:NAME or a folder) is read from."""
    for named in map(str, filter(None, inputs)):
        source = Path(named if os.path.exists(named) else named.rpartition(":")[0] or named)
        # An ENVI header and its data are named by either.
        twins = (".img", ".sli") if source.suffix.lower() == ".hdr" else (".hdr",)
        with suppress(OSError, ValueError):
            if source.is_dir() and path.exists() and path.parent.samefile(source):
                return True
            parts = (source, *map(source.with_suffix, twins if source.suffix.lower() in _ENVI else ()))
            if any(part.exists() and path.samefile(part) for part in parts):
                return True
    return False
