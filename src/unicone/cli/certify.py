"""`unicone check` and `unicone verify`."""

import textwrap
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from unicone._core.errors import InputError, InvalidCertificate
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

_EXIT_CODES = {"holds": 0, "fails": 3, "undecided": 4}

MatrixFile = Annotated[str, Argument(help="H, with a row for each component.")]
Transpose = Annotated[bool, Option("--transpose", help="The file has a column for each component.")]


def check(
    matrix: MatrixFile,
    certificate: CertificateOut = None,
    time_limit: TimeLimit = 300,
    zero_tol: ZeroTol = 0.0,
    transpose: Transpose = False,
    header: Header = None,
    label_columns: LabelColumns = None,
    method: Annotated[
        Literal["certified", "qp"], Option(help="qp is the paper's algorithm on SCIP.")
    ] = "certified",
    scatter: Annotated[bool, Option("--scatter", help="Also say how comfortably it holds.")] = False,
    orthogonal: Annotated[
        bool, Option("--orthogonal", help="Also check the orthogonal-matrix form.")
    ] = False,
    larger_cone: Annotated[
        float | None, Option(metavar="Q", help="Also check the larger cone for Q.")
    ] = None,
    export_lp: Annotated[Path | None, Option(metavar="FILE", help="Save the problem in LP format.")] = None,
    plot: Plot = None,
    n_jobs: Jobs = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Decide the sufficiently scattered condition (SSC).

    Exits with 0 if it holds, 3 if it fails and 4 if it is undecided.
    """
    from unicone import ssc
    from unicone._core import threads

    terminal.require_new(certificate, export_lp, plot, force=force, inputs=[matrix])
    terminal.require_picture(plot)
    H, notes = _read(matrix, transpose, header, label_columns)
    if larger_cone is not None:
        ssc.checked_cone("larger_cone", larger_cone, H.shape[0])
    clock = ssc.Clock.checked(time_limit)
    if export_lp is not None:
        ssc.write_lp(H, export_lp, zero_tol=zero_tol)
    result = ssc.check_ssc(H, time_limit=clock.left, zero_tol=zero_tol, method=method, n_jobs=n_jobs)
    summary = {"ssc": result.verdict, "shape": H.shape, "zero_tol": zero_tol, "notes": notes}
    summary |= _evidence(result)
    facts, paragraphs = _facts(result.verdict, H), [result.reason]
    if result.witness is not None:
        facts["witness"] = textwrap.shorten(" ".join(f"{entry:.6g}" for entry in result.witness), 200)
    if H.shape[0] > H.shape[1] and not transpose:
        paragraphs.append(
            "The matrix has more rows than columns. If its columns are the components, pass `transpose=True`."
        )
    if certificate is not None and result.certificate is not None:
        result.certificate.save(certificate)
        facts["certificate"] = str(certificate)
    if (scatter or orthogonal or larger_cone is not None) and not result.interrupted:
        # These build on the verdict, in what is left of the one time limit.
        with threads.limit(n_jobs):
            columns, variants = ssc.Columns(H, zero_tol), dict[str, Any]()
            proved = result if method == "certified" else ssc.uninterrupted(ssc.decide(columns, clock))
            if orthogonal:
                variants["orthogonal"] = ssc.orthogonal_verdict(columns, proved, clock)
            if scatter or larger_cone is not None:
                bounds = ssc.ScatterBounds(columns, proved, clock).tightened()
        if scatter:
            summary["scatter_level"] = asdict(level := bounds.level())
            facts["scatter level"] = f"{level} (1 is separable; the SSC needs under {level.threshold:.4g})"
        if larger_cone is not None:
            variants["larger_cone"] = ssc.larger_cone_verdict(bounds, larger_cone)
        for name, variant in variants.items():
            summary[name] = facts[name.replace("_", " ")] = variant.verdict
            paragraphs.append(variant.reason)
    if plot is not None and not result.interrupted:
        from unicone.report.ssc_figure import ssc_figure

        terminal.save_figure(ssc_figure(H, witness=result.witness, zero_tol=zero_tol), plot)
    terminal.show(summary, facts, [*paragraphs, *notes], as_json=as_json)
    raise typer.Exit(_EXIT_CODES[result.verdict])


def verify(
    matrix: MatrixFile,
    certificate: Annotated[Path, Argument(help="A file from check, identify or unmix.")],
    zero_tol: ZeroTol = 0.0,
    row_scale: Annotated[
        str | None, Option(metavar="A,B,...", help="Scale the rows exactly, as identify says to.")
    ] = None,
    transpose: Transpose = False,
    header: Header = None,
    label_columns: LabelColumns = None,
    n_jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Check a certificate, trusting nothing in it.

    Exits with 0 if it proves that the SSC holds, 3 if it proves that it fails and 4 if it proves nothing.
    """
    from unicone import ssc

    try:
        scale = None if row_scale is None else [Fraction(part) for part in row_scale.split(",")]
    except (ValueError, ZeroDivisionError) as error:
        raise InputError(
            f"`row_scale` must be numbers or fractions such as 1/3,2,0.5, not {row_scale!r}"
        ) from error
    H, notes = _read(matrix, transpose, header, label_columns)
    try:
        verdict = ssc.verify(H, certificate, zero_tol=zero_tol, row_scale=scale, n_jobs=n_jobs)
        reason = f"The certificate proves that the SSC {verdict}."
    except InvalidCertificate as error:
        verdict, reason = ssc.Verdict.UNDECIDED, f"The certificate proves nothing: {error}"
    summary = {"ssc": verdict, "shape": H.shape, "reason": reason, "notes": notes}
    terminal.show(summary, _facts(verdict, H), [reason, *notes], as_json=as_json)
    raise typer.Exit(_EXIT_CODES[verdict])


def _read(
    file: str, transpose: bool, header: bool | None, label_columns: int | None
) -> tuple[Any, list[str]]:
    """The matrix, and what reading it assumed or left out."""
    from unicone.io import read_labelled

    table = read_labelled(file, header=header, label_columns=label_columns)
    return table.values.T if transpose else table.values, list(table.notes)


def _facts(verdict: str, H: Any) -> dict[str, str]:
    return {"SSC": verdict, "matrix": "{:,} x {:,}".format(*H.shape)}


def _evidence(result: Any) -> dict[str, Any]:
    names = ("reason", "step", "broken", "row", "proved", "near_zeros", "solver_verdict")
    witness = None if result.witness is None else result.witness.tolist()
    return {name: getattr(result, name) for name in names} | {"witness": witness}
