"""`unicone unmix` and `unicone demo`."""

import dataclasses
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from unicone.cli import terminal
from unicone.cli.terminal import AsJson, Force
from unicone.pipeline.options import GROUPS, flag

_FIELDS = {field.name: (group, field) for group in GROUPS for field in dataclasses.fields(group)}


def _with_every_option(command: Callable[..., None]) -> Callable[..., None]:
    """Spells out `**options` as the flags that Typer reads from a signature."""
    terminal.FLAGS.update(_FIELDS)
    parameters = list(inspect.signature(command).parameters.values())[:-1]
    for name, (group, field) in _FIELDS.items():
        about, typed = field.metadata, field.metadata["kind"].typed
        two_way = typed is bool and field.default is not False
        option = Option(
            f"{flag(name)}/{flag(name, False)}" if two_way else flag(name),
            metavar=about["metavar"] or None,
            help=terminal.as_flags(about["help"]),
            show_default=False,
            rich_help_panel=group.__doc__,
        )
        annotation = Annotated[typed | None, option]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    setattr(command, "__signature__", inspect.Signature(parameters))  # noqa: B010 - unknown to mypy.
    return command


@_with_every_option
def unmix(
    data: Annotated[str, Argument(help="An image, a table or a matrix with a sample in each column.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder for the results and report.")] = None,
    maps: Annotated[Literal["geotiff", "envi"], Option(help="The format of the maps.")] = "geotiff",
    force: Force = False,
    as_json: AsJson = False,
    **typed: Any,
) -> None:
    """Find the components of the data and their abundances, and say how far to trust them.

    Give --rank to find the components, or --library where they are known. Without --out, only the summary is
    printed.
    """
    options = {
        name: _FIELDS[name][1].metadata["kind"].parse(name, value)
        for name, value in typed.items()
        if value not in (None, [])
    }
    _show(_run(data, options, out, maps, force), out, as_json)


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results.")] = Path("unicone-demo"),
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run the main job on a generated scene."""
    from unicone.factor import compare_factors
    from unicone.synthetic import landscape

    scene = landscape()
    result = _run(scene.image, {"rank": scene.W.shape[1], "budget": "auto"}, out, "geotiff", force)
    match = compare_factors(result.factors.W, scene.W, result.factors.H, scene.H)
    truth = f"mean spectral angle {match.mean_angle:.4f} rad, abundance RMSE {match.abundance_rmse:.4f}"
    _show(result, out, as_json, {"against the truth": truth})


def _run(X: Any, options: dict[str, Any], out: Path | None, maps: str, force: bool) -> Any:
    from unicone.pipeline.inputs import open_inputs
    from unicone.pipeline.results import exports, folder
    from unicone.pipeline.run import run

    inputs = open_inputs(X, options)
    if out is None:
        return run(inputs)
    names = exports.file_names(inputs.settings, maps if inputs.scene.data.ndim == 3 else None)
    folder.require_room(out, names, inputs.settings.files(), force=force)
    result = run(inputs)
    result.save(out, maps=maps, force=force)
    return result


def _show(result: Any, out: Path | None, as_json: bool, more: dict[str, str] | None = None) -> None:
    from unicone.report import words

    lead, facts, closing = words.terminal(result)
    where = [] if out is None else [f"Results are in {out}: open {out / 'report.html'}"]
    terminal.show(result.summary(), facts | (more or {}), [*closing, *where], as_json=as_json, lead=lead)
