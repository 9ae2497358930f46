"""A result in words, the same on the terminal, in the report and in a notebook."""

from typing import TYPE_CHECKING

import numpy as np

from unicone._core.arrays import Ints
from unicone.report.drawing.chart import short
from unicone.report.view import View

if TYPE_CHECKING:
    from unicone.pipeline.results.unmixing import Unmixing

_BLIND_VERDICTS = {
    "unique": "the fit is unique: no other factorization of least volume gives the same fitted values",
    "not_unique": "the fit is not unique: other components give the same fitted values",
    "not_minimal": "the fit is not the tightest: components of {} less volume give the same fitted values",
    "unknown": "it is not known whether the fit is unique",
}
_LIBRARY_VERDICTS = _BLIND_VERDICTS | {
    "unique": "no other abundances give the same fitted values",
    "not_unique": "other abundances give the same fitted values",
}
_NAMED = 5


def terminal(result: "Unmixing") -> tuple[list[str], dict[str, str], list[str]]:
    """The paragraphs before the facts, the facts, and the paragraphs after them."""
    view = View(result)
    lead = [] if result.trust is None else [result.trust.sentence]
    closing = [result.identifiability.sentence, " ".join(result.notes)]
    return lead, found(view) | facts(view), list(filter(None, closing))


def headline(view: View) -> str:
    """What was found. The grade is left to the sentence that follows it."""
    components, count = counted(len(view.result.materials), "component"), np.count_nonzero(view.shares)
    where = counted(view.summary["pixels"], view.noun)
    if (cover := view.result.cover_by_class) is not None:
        return f"Cover of {where}: {listing(_by_share(list(cover.classes), cover.areas), 4)}"
    if not view.is_blind:
        verb = "found" if view.result.findings else "used"
        return f"{count} of the library's {components} {verb} in {where}"
    return f"{components} {'fitted to' if view.summary['trust'] == 'unsupported' else 'found in'} {where}"


def verdict(view: View) -> str:
    """The exact verdict for a reader who does not know the theorem."""
    claim = view.result.identifiability
    if claim.by_construction and claim.verdict == "unique":
        return (
            "The exact test of uniqueness passes by construction, so it is no evidence for these components."
        )
    ratio = 1.0 if claim.alternative is None else claim.alternative.volume_ratio or 0.0
    saving = "only " * (ratio > 0.99) + f"{100 * min(1 - ratio, 0.99):.2g}%"
    text = (_LIBRARY_VERDICTS if claim.model == "library" else _BLIND_VERDICTS)[claim.verdict].format(saving)
    among = " and with the shortlist alone" if view.result.findings else ""
    return f"In exact arithmetic{among}, {text}. That is about the fit, not about the noise or the truth."


def found(view: View) -> dict[str, str]:
    """What the report has tables for, in a line each."""
    result, lines = view.result, {}
    if result.trust is not None:
        radii = " ".join(f"{radius:.2g}" for radius in result.trust.radius[:20])
        lines["trust"] = result.trust.grade + f", radii {radii}{' ...' * (len(view.names) > 20)} rad" * bool(
            radii
        )
    if not view.is_blind:
        lines["present" if result.findings else "used"] = listing(_by_share(view.names, view.shares))
    present = result.factors.used[view.listed]
    if result.findings and (twins := [x for x in result.findings.lookalikes if x.of in present]):
        names = result.materials
        lines["look-alikes"] = listing(
            [f"{short(names[x.component])} for {short(names[x.of])}" for x in twins], 3
        )
    if (cover := result.cover_by_class) is not None:
        lines["cover"] = listing(_by_share(list(cover.classes), cover.areas), 8)
    if result.nearest is not None:
        lines |= {
            name: f"like {label}" for name, label in zip(view.names, result.nearest.labels(), strict=True)
        }
    return lines


def facts(view: View) -> dict[str, str]:
    result, summary = view.result, view.summary
    masked = f", {summary['masked_pixels']:,} masked" if summary["masked_pixels"] else ""
    size = " x ".join(f"{side:,}" for side in summary["shape"])
    origin = f"found by the method {result.method!r}" if view.is_blind else "in the library"
    if view.is_blind and view.has_library:
        origin = f"in all: the library's, and the rest {origin}"
    elif result.findings is not None:
        origin += f", {len(result.findings.shortlist)} shortlisted"
    foregone = " (by construction)" if summary["by_construction"] else ""
    entries, mean = summary["bands"] * summary["pixels"], summary["mean_per_pixel"]
    lines = {
        "data": f"{counted(summary['bands'], 'band')}, {size} {view.noun}{'s' * (size != '1')}{masked}",
        "components": f"{summary['rank']} {origin}",
        "noise": summary["noise"],
        "relative error": f"{100 * result.relative_error:.4g}%",
        "chi-square": result.chi_square
        and f"{_figure(result.chi_square)}, or {result.chi_square / entries:.3g} an entry",
        "abundances": f"{mean:.3g} components a {view.noun} on average, {_optimality(result)}",
        **_misfits(view),
        "SSC": summary["ssc"] and summary["ssc"] + foregone,
        "identifiability": summary["identifiability"] + foregone * (summary["identifiability"] == "unique"),
    }
    return {name: text for name, text in lines.items() if text}


def percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listing(items: list[str], most: int = _NAMED, total: int | None = None) -> str:
    rest = (len(items) if total is None else total) - len(items[:most])
    return ", ".join(items[:most]) + f" and {rest:,} more" * (rest > 0)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"


def _by_share(names: list[str], amounts: np.ndarray) -> list[str]:
    order = np.argsort(-amounts, kind="stable")[: np.count_nonzero(amounts)]
    return [f"{short(names[index])} {percent(amounts[index] / amounts.sum())}" for index in order]


def _optimality(result: "Unmixing") -> str:
    if result.method == "posterior":
        return "estimated from all the samples together"
    among = " on the shortlist" if result.findings is not None else ""
    if result.optimal:
        return f"proved optimal{among}"
    # The likelihood of overdispersed counts is not convex, so it has no gap to state.
    gap = "" if result.noise is not None and result.noise.dispersion else f" (gap {result.gap:.3g})"
    return f"the best found{among}, not proved optimal{gap}"


def _misfits(view: View) -> dict[str, str]:
    """Each sample is named once, though one that the library cannot fit is often an outlier too."""
    result, none = view.result, np.empty(0, np.intp)
    unexplained = none if result.findings is None else result.findings.unexplained
    outliers = none if result.outliers is None else result.outliers

    def named(columns: Ints, what: str) -> str:
        where = " at (row, column) " if view.is_image else ": "
        names = listing(list(map(short, view.sample_names(columns[:_NAMED]))), total=len(columns))
        return f"{counted(len(columns), view.noun)} {what}{where}{names}" if len(columns) else ""

    return {
        "unexplained": named(unexplained, "that the library cannot fit"),
        "outliers": named(outliers[~np.isin(outliers, unexplained)], "fitted far worse than the rest"),
    }
