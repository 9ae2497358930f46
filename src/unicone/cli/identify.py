"""`unicone identify`."""

from typing import Annotated, Any

from typer import Argument, Option

from unicone.cli import terminal
from unicone.cli.terminal import AsJson, CertificateOut, Force, Jobs, Plot, TimeLimit, ZeroTol


def identify(
    w: Annotated[str, Argument(metavar="W", help="W, with a column for each component.")],
    h: Annotated[str, Argument(metavar="H", help="H, with a row for each component.")],
    model: Annotated[
        str,
        Option(
            metavar="NAME",
            help="minvol, minvol_abundances, minvol_simplex, simplex, nmf, symmetric or bounded.",
        ),
    ] = "minvol",
    data: Annotated[str | None, Option(metavar="FILE", help="X, to report how far WH is from it.")] = None,
    bounds: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="Bounds on W for the bounded model.")
    ] = None,
    transpose: Annotated[
        bool, Option("--transpose", help="Samples are rows, as in scikit-learn: judge X' = H'W'.")
    ] = False,
    zero_tol: ZeroTol = 0.0,
    time_limit: TimeLimit = 300,
    certificate: CertificateOut = None,
    plot: Plot = None,
    n_jobs: Jobs = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Say whether a factorization made anywhere is the only one."""
    from unicone import io
    from unicone.identifiability import identifiability

    terminal.require_new(certificate, plot, force=force, inputs=[w, h, data])
    terminal.require_picture(plot)
    W, H, X = io.read_factors(w, h, data)
    if transpose:
        W, H, X = H.T, W.T, None if X is None else X.T
    options: dict[str, Any] = {
        "bounds": bounds,
        "zero_tol": zero_tol,
        "time_limit": time_limit,
        "n_jobs": n_jobs,
    }
    claim = identifiability(W, H, model=model, X=X, **options)
    verdict = None if claim.ssc is None else claim.ssc.verdict
    foregone = " (by construction)" if claim.by_construction and claim.verdict == "unique" else ""
    facts = {"model": claim.model.value, "identifiability": claim.verdict + foregone}
    for hypothesis in claim.checks:
        facts[hypothesis.name] = {True: "met", False: "not met", None: "open"}[hypothesis.passed]
    for rung in claim.ladder:
        part = f"without the purest {rung.set_aside:.0%}" if rung.set_aside else "all of H"
        facts[part] = f"SSC {rung.ssc}, scatter level {rung.scatter}"
    paragraphs = [claim.sentence]
    if certificate is not None and "H" in claim.certificates:
        claim.certificates["H"].save(certificate)
        scale = "" if claim.row_scale is None else f" --row-scale {','.join(map(str, claim.row_scale))}"
        tolerance = f" --zero-tol {zero_tol!r}" if zero_tol else ""
        source = f"{w} --transpose" if transpose else h
        paragraphs.append(f"To check H again: unicone verify {source} {certificate}{tolerance}{scale}")
    if plot is not None:
        terminal.save_figure(_claim_figure(W, H, claim), plot)
    summary = {"identifiability": claim.verdict, "ssc": verdict, "relative_error": claim.relative_error}
    terminal.show(
        summary | {"sentence": claim.sentence, "details": claim.to_data()}, facts, paragraphs, as_json=as_json
    )


def _claim_figure(W: Any, H: Any, claim: Any) -> Any:
    from unicone.report.alternative_figure import alternative_figure
    from unicone.report.ssc_figure import ssc_figure

    if claim.alternative is not None:
        return alternative_figure(W, H, claim.alternative)
    witness = None if claim.ssc is None else claim.ssc.witness
    return ssc_figure(H, witness=witness, row_scale=claim.row_scale, zero_tol=claim.zero_tol)
