"""The subcommands together, and what each way of ending prints and returns."""

import gc
import inspect
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from unicone._core import progress
from unicone._core.errors import InputError
from unicone._core.version import __version__
from unicone.cli import certify, identify, terminal, unmixing

BAD_INPUT, INTERRUPTED = 2, 130


class _GroupedCommand(TyperCommand):
    """Lists options under their headings. Typer does so only through Rich, which is slow to load."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {}
        for parameter in self.get_params(ctx):
            heading = getattr(parameter, "rich_help_panel", None) or f"{parameter.param_type_name.title()}s"
            sections.setdefault(heading, []).append(parameter.get_help_record(ctx))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (unmixing.demo, unmixing.unmix, certify.check, certify.verify, identify.identify):
    app.command(cls=_GroupedCommand)(command)
    terminal.FLAGS.update(inspect.signature(command).parameters)


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Factor nonnegative data, make the factors exactly sparse, and prove whether the answer is the only one.

    Start with `unicone demo`. Wherever a file is named, FILE:NAME picks a variable or a sheet in it.
    """
    if version:
        typer.echo(f"unicone {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def run(arguments: Sequence[str]) -> int:
    """Runs one command line and returns its exit code."""
    try:
        with progress.shown_by(terminal.progress_bar):
            code = app(list(arguments), prog_name="unicone", standalone_mode=False)
    except InputError as error:
        return _refuse(terminal.as_flags(str(error)))
    except typer.TyperException as error:
        return _refuse(error.format_message())
    except OSError as error:
        return _refuse(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")
    except MemoryError:
        return _refuse("out of memory: use a window, a smaller library or a lower rank")
    return code or 0


def main() -> None:
    # Importing Numba makes many lasting objects, and sweeping them costs a fifth of a short command.
    gc.set_threshold(200_000)
    if not any(word.startswith("--scheduler") for word in sys.argv):
        # xarray imports Dask wherever it is installed, which costs as much as a small run.
        sys.modules.setdefault("dask", None)  # type: ignore[arg-type]
    code = run(sys.argv[1:])
    gc.freeze()
    if code == BAD_INPUT:
        # Output that a full disk refused would be tried again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if code == INTERRUPTED:
        typer.echo("unicone: interrupted", err=True)
        # Scratch files are gone by now, and a thread that is still compiling must not hold up the exit.
        os._exit(code)
    sys.exit(code)


def _refuse(cause: str) -> int:
    typer.echo(f"unicone: error: {terminal.printable(' '.join(cause.split()))}", err=True)
    return BAD_INPUT
