"""`unicone identify`."""

import shlex
from typing import Annotated, Any

from typer import Argument, Option

from unicone.cli import terminal
from unicone.cli.terminal import (
    AsJson,
    CertificateOut,
    Force,
    Header,
    Jobs,
    LabelColumns,
    Plot,
    TimeLimit,
    ZeroTol,
)

_QUESTIONS = {
    "minvol": "No model was named, so the question answered is whether this is the one factorization of "
    "least volume. If the factors come from plain NMF or curve resolution, ask instead whether it is the "
    "only nonnegative one with `model='nmf'`, and how far the others range with `bands=True`.",
    "nmf": "No model was named, so the question answered is the one that the bands measure: whether this is "
    "the only nonnegative factorization. To ask whether it has the least volume, pass `model='minvol'`.",
}
_BANDS = ("share", "given_share", "change", "sentence", "complete", "W_low", "W_high", "H_low", "H_high")


def identify(
    w: Annotated[str, Argument(metavar="W", help="W, with a column for each component.")],
    h: Annotated[str, Argument(metavar="H", help="H, with a row for each component.")],
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="minvol (the default), nmf (the default with --bands), minvol_abundances, minvol_simplex, "
            "simplex, symmetric, bounded or library.",
        ),
    ] = None,
    bands: Annotated[
        bool, Option("--bands", help="Also find each component's range over the nonnegative factorizations.")
    ] = False,
    data: Annotated[str | None, Option(metavar="FILE", help="X, to report how far WH is from it.")] = None,
    bounds: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="Bounds on W for the bounded model.")
    ] = None,
    transpose: Annotated[
        bool, Option("--transpose", help="Samples are rows, as in scikit-learn: judge X' = H'W'.")
    ] = False,
    header: Header = None,
    label_columns: LabelColumns = None,
    zero_tol: ZeroTol = 0.0,
    time_limit: TimeLimit = 300,
    certificate: CertificateOut = None,
    plot: Plot = None,
    n_jobs: Jobs = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Say whether a factorization made anywhere is the only one, and how far the others range."""
    from unicone import io
    from unicone.identifiability import ambiguity, component_names, identifiability
    from unicone.ssc import Clock

    terminal.require_new(certificate, plot, force=force, inputs=[w, h, data])
    terminal.require_picture(plot)
    files = io.read_factors(w, h, data, header=header, label_columns=label_columns)
    (W, H, X), rows, columns = files, files.bands, files.samples
    if transpose:
        W, H, X, rows, columns = H.T, W.T, None if X is None else X.T, columns, rows
    names, clock = component_names(files.components, W.shape[1]), Clock.checked(time_limit)
    asked = model or ("nmf" if bands else "minvol")
    options: dict[str, Any] = {"zero_tol": zero_tol, "n_jobs": n_jobs}
    claim = identifiability(W, H, model=asked, X=X, bounds=bounds, time_limit=clock.left, **options)
    facts, paragraphs = _facts(claim), [claim.sentence]
    summary: dict[str, Any] = {
        "identifiability": claim.verdict,
        "model": claim.model,
        "ssc": None if claim.ssc is None else claim.ssc.verdict,
        "relative_error": claim.relative_error,
        "sentence": claim.sentence,
    }
    ranges = ambiguity(W, H, names=names, time_limit=clock.left, **options) if bands else None
    if ranges is not None:
        facts |= _range_facts(ranges, names)
        proved = claim.model == "nmf" and claim.verdict == "unique"
        paragraphs.append("So each component's range is a single point." if proved else ranges.sentence)
        summary |= _range_summary(ranges, names)
    notes = [*files.notes, *([] if model else [_QUESTIONS[asked]])]
    paragraphs += notes
    if certificate is not None and "H" in claim.certificates:
        claim.certificates["H"].save(certificate)
        words = ["unicone", "verify", *([w, "--transpose"] if transpose else [h]), str(certificate)]
        words += [] if header is None else ["--header" if header else "--no-header"]
        scale = claim.row_scale and ",".join(map(str, claim.row_scale))
        for flag, value in {
            "label-columns": label_columns,
            "zero-tol": zero_tol or None,
            "row-scale": scale,
        }.items():
            words += [] if value is None else [f"--{flag}", str(value)]
        paragraphs.append(f"To check H again: {shlex.join(words)}")
    if plot is not None:
        terminal.save_figure(_figure(W, H, claim, ranges, names, rows, columns), plot)
    summary |= {"notes": notes, "details": claim.to_data()}
    terminal.show(summary, facts, paragraphs, as_json=as_json)


def _facts(claim: Any) -> dict[str, str]:
    foregone = " (by construction)" if claim.by_construction and claim.verdict == "unique" else ""
    facts = {"model": claim.model.value, "identifiability": claim.verdict + foregone}
    facts |= {hypothesis.name: hypothesis.outcome for hypothesis in claim.checks}
    for rung in claim.ladder:
        part = f"without the purest {rung.set_aside:.0%}" if rung.set_aside else "all of H"
        facts[part] = f"SSC {rung.ssc}, scatter level {rung.scatter}"
    return facts


def _range_facts(ranges: Any, names: list[str]) -> dict[str, str]:
    from unicone.identifiability import percentages

    facts = {}
    for k, name in enumerate(names):
        low, high, given = percentages(*ranges.share[k], ranges.given_share[k])
        moved = percentages(0.0, ranges.change[k])[1]
        # Two components may have one name.
        title = f"share of {name}" + f" ({k + 1})" * (names.count(name) > 1)
        facts[title] = f"{given}; at least {low} to {high}, and {moved} of its shape can move"
    return facts


def _range_summary(ranges: Any, names: list[str]) -> dict[str, Any]:
    from unicone._core.codec import encode

    bands = encode({name: getattr(ranges, name) for name in _BANDS})
    return {"components": names, "share": bands["share"], "bands": bands}


def _figure(W: Any, H: Any, claim: Any, ranges: Any, names: list[str], rows: Any, columns: Any) -> Any:
    from unicone.report.alternative_figure import alternative_figure
    from unicone.report.ambiguity_figure import ambiguity_figure
    from unicone.report.ssc_figure import ssc_figure

    if ranges is not None:
        return ambiguity_figure(W, H, ranges, names=names, bands=rows, samples=columns)
    if claim.alternative is not None:
        return alternative_figure(W, H, claim.alternative, names=names)
    witness = None if claim.ssc is None else claim.ssc.witness
    return ssc_figure(H, witness=witness, row_scale=claim.row_scale, zero_tol=claim.zero_tol, names=names)
