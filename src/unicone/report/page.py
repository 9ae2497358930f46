"""The self-contained HTML report, and its digest for notebooks."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from unicone._core.version import __version__
from unicone.identifiability import Given
from unicone.report import curves, figures, residuals, tables, words
from unicone.report.alternative_figure import alternative_chart
from unicone.report.drawing import as_html, chart
from unicone.report.drawing.as_png import png
from unicone.report.drawing.chart import Chart
from unicone.report.ssc_figure import ssc_chart
from unicone.report.view import View
from unicone.ssc import Columns
from unicone.trust import ASSUMPTION

if TYPE_CHECKING:
    from unicone.pipeline.results.unmixing import Unmixing


def write_report(result: "Unmixing", folder: Path) -> None:
    view = View(result)
    (folder / "overview.png").write_bytes(png(figures.overview(view)))
    # A file's name need not be valid UTF-8.
    (folder / "report.html").write_text(
        _render("report.html", view, _charts(view)), encoding="utf-8", errors="replace"
    )


def digest(result: "Unmixing") -> str:
    """It has a picture and no style sheet, since notebook viewers strip those."""
    view = View(result)
    return _render("digest.html", view, as_html.embedded(png(figures.overview(view))))


def _render(template: str, view: View, charts: Any) -> str:
    context = {"view": view, "result": view.result, "charts": charts, "words": words, "tables": tables}
    return _templates().get_template(template).render(context)


def _charts(view: View) -> dict[str, Chart]:
    result, claim = view.result, view.result.identifiability
    drawn = (
        figures.cover,
        figures.abundances,
        figures.presence,
        figures.profiles,
        figures.lacking,
        residuals.sample_residuals,
        residuals.band_residuals,
    )
    charts = {draw.__name__: draw(view) for draw in drawn}
    chosen = view.summary["mean_per_pixel"], result.relative_error
    charts["curve"] = curves.sparsity_chart(
        result.curve[0], result.curve[1], f"components in the average {view.noun}", chosen
    )
    charts["rank"] = [] if result.rank_estimate is None else curves.rank_chart(result.rank_estimate)
    charts["ssc"], charts["alternative"] = [], []
    if claim.ssc is not None:
        H = result.factors.unmasked()
        charts["ssc"] = ssc_chart(Columns(H, 0.0, claim.row_scale), claim.ssc.witness, result.materials)
        if claim.alternative is not None:
            charts["alternative"] = alternative_chart(
                Given.checked(result.factors.W, H), claim.alternative, result.materials, view.bands
            )
    return charts


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("unicone.report")
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.globals |= as_html.HELPERS | {
        "colour": chart.colour,
        "ASSUMPTION": ASSUMPTION,
        "version": __version__,
    }
    return templates
