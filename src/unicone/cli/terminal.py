"""What the subcommands share: common options, results on standard output, progress on standard error."""

import json
import os
import re
import sys
import textwrap
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from unicone._core import files
from unicone._core.errors import InputError
from unicone._core.progress import Advance

AsJson = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Replace earlier output.")]
Jobs = Annotated[int | None, typer.Option("--n-jobs", metavar="N", help="Threads. [default: every core]")]
CertificateOut = Annotated[Path | None, typer.Option(metavar="FILE", help="Save the SSC's certificate.")]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Save a picture (.png, .svg or .pdf).")]
TimeLimit = Annotated[float, typer.Option(metavar="SECONDS", help="Give up after this long.")]
ZeroTol = Annotated[
    float, typer.Option(metavar="T", help="Read entries up to T times their column's largest as zero.")
]
Header = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Whether a table's first row of numbers is its header."),
]
LabelColumns = Annotated[
    int | None, typer.Option(metavar="N", help="How many leading columns of a table are labels, not data.")
]

#: The names of every command's options, as Python spells them.
FLAGS: set[str] = set()

# Work that ends sooner shows no bar.
_PATIENCE_SECONDS = 0.5
_WIDTH = 100


def show(
    summary: dict[str, Any],
    facts: dict[str, str],
    paragraphs: Iterable[str],
    *,
    as_json: bool,
    lead: Iterable[str] = (),
) -> None:
    if as_json:
        typer.echo(json.dumps(summary, indent=1))
        return
    width = max(map(len, facts)) + 2
    table = "\n".join(printable(f"{name + ':':<{width}}{text}") for name, text in facts.items())
    typer.echo("\n\n".join([*map(_wrapped, lead), table, *map(_wrapped, paragraphs)]))


def _wrapped(paragraph: str) -> str:
    text = printable(as_flags(paragraph))
    return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False)


def printable(text: str) -> str:
    """Names from users' files must not reach the terminal as control codes."""
    return "".join(character if character.isprintable() else "?" for character in text)


def as_flags(text: str) -> str:
    """Messages name Python's arguments in backticks. Here `force=True` becomes --force, and so on."""

    def flag(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2]
        if value in (None, "", "True", "False"):
            return f"--no-{name}" if value == "False" else f"--{name}"
        return f"--{name} " + value.strip("'\"")

    return re.sub(r"`([a-z][a-z0-9_]+)(?:=([^`]*))?`", lambda m: flag(m) if m[1] in FLAGS else m[0], text)


def require_new(*paths: Path | None, force: bool, inputs: Iterable[str | Path | None]) -> None:
    """Refuses outputs that would replace an input or each other, or any other file without `force`."""
    outputs = list(filter(None, paths))
    for path in outputs:
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"cannot write {path}: name a file in a folder that exists")
        if files.is_input(path, inputs):
            raise InputError(f"{path} is an input of this command: choose another name")
        if path.exists() and not force:
            raise InputError(f"{path} exists: choose another name, or pass `force=True`")
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise InputError("two outputs have the same name")


def require_picture(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"`plot` must end in .png, .svg or .pdf, not {path.name!r}")


def save_figure(figure: Any, path: Path) -> None:
    with files.replacing(path) as scratch:
        figure.savefig(scratch, dpi=150)


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[Advance]:
    """A moving bar on a terminal, and one line in a log."""
    if not sys.stderr.isatty():
        with _if_slow(lambda: typer.echo(f"{description}...", err=True)):
            yield lambda amount: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (*bars.Progress.get_default_columns(), bars.TimeElapsedColumn())
    bar = bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(description, total=total)
    try:
        with _if_slow(bar.start):
            yield lambda amount: bar.advance(task, amount)
    finally:
        bar.stop()


@contextmanager
def _if_slow(action: Any) -> Iterator[None]:
    timer = threading.Timer(_PATIENCE_SECONDS, action)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
