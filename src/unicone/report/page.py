"""The self-contained HTML report, and its digest for notebooks."""

import base64
import warnings
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from matplotlib.figure import Figure

from unicone._core.version import __version__
from unicone.report import curves, figures, words
from unicone.report.alternative_figure import alternative_figure
from unicone.report.ssc_figure import ssc_figure

if TYPE_CHECKING:
    from unicone.pipeline.results.unmixing import Unmixing


def png(figure: Figure) -> bytes:
    picture = BytesIO()
    with warnings.catch_warnings():
        # A name in a script that the font lacks is still right in the page's text and in the tables.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(picture, format="png", dpi=100, pil_kwargs={"compress_level": 3})
    return picture.getvalue()


def write_report(result: "Unmixing", folder: Path) -> None:
    overview = png(figures.overview_figure(result))
    (folder / "overview.png").write_bytes(overview)
    # A file's name need not be valid UTF-8.
    (folder / "report.html").write_text(report(result, overview), encoding="utf-8", errors="replace")


def digest(result: "Unmixing") -> str:
    overview = png(figures.overview_figure(result))
    return _templates().get_template("digest.html").render(_shared(result, overview))


def report(result: "Unmixing", overview: bytes) -> str:
    context = _shared(result, overview)
    summary = context["summary"]
    chosen = summary["mean_per_pixel"], result.relative_error
    drawn = {
        "residual": figures.residual_figure(result),
        "curve": curves.sparsity_figure(
            result.curve[0], result.curve[1], "materials in the average pixel", chosen
        ),
        **_proof_figures(result),
    }
    if result.rank_estimate is not None:
        drawn["rank"] = curves.rank_figure(result.rank_estimate)
    context["pictures"] |= {name: _embedded(png(figure)) for name, figure in drawn.items()}
    repeat = {"command": result.settings.command(), "call": result.settings.call()}
    return _templates().get_template("report.html").render(context | repeat, version=__version__)


def _shared(result: "Unmixing", overview: bytes) -> dict[str, Any]:
    summary = result.summary()
    return {
        "result": result,
        "summary": summary,
        "headline": words.headline(summary),
        "facts": words.facts(summary),
        "pictures": {"overview": _embedded(overview)},
    }


def _proof_figures(result: "Unmixing") -> dict[str, Figure]:
    claim, drawn = result.identifiability, {}
    if claim.ssc is not None:
        H = result.factors.unmasked()
        drawn["ssc"] = ssc_figure(
            H, witness=claim.ssc.witness, row_scale=claim.row_scale, names=result.materials
        )
        if claim.alternative is not None:
            wavelengths = result.frame["wavelength"].values if "wavelength" in result.frame.coords else None
            labels: dict[str, Any] = {"names": result.materials, "wavelengths": wavelengths}
            drawn["alternative"] = alternative_figure(result.factors.W, H, claim.alternative, **labels)
    return drawn


def _embedded(picture: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(picture).decode("ascii")


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("unicone.report")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
