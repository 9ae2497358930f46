"""Rows as the table in docs/performance.md."""

from pathlib import Path

from benchmarks.harness import Row, Timing

HEADER = ["call", "case", "time", "peak MB", "peer", "peer's time", "ratio", "target", "note"]
#: It stands before and after each of the page's two tables.
MARK = "<!-- written by python -m benchmarks --publish -->"
LEADING = [
    ("find_endmembers", "Jasper, r=4"),
    ("assess_trust", "radius covers the error: all families"),
    ("unicone unmix", "Jasper, rank 4, with trust and the report"),
    ("unmix", "DC2, 30 dB"),
    ("unmix", "SBS benchmark, each type's list"),
    ("unmix", "Berlin cover, 5,100 pixels"),
    ("unmix", "nine SBS cohorts, true rank"),
    ("minvol_nmf", "Baltimore, r=6, with uncertainties"),
    ("minvol_nmf", "geometric mean beside RcppML"),
    ("nnls", "rank 12, 224 x 100,000"),
    ("sparse_nnls(budget)", "Jasper, rank 4"),
    ("check_ssc", "geometric mean of those 7"),
]


def cells(row: Row) -> list[str]:
    ratio = f"{float(f'{row.peer.seconds / row.ours.seconds:.3g}'):g}x" if row.ours and row.peer else ""
    peak = f"{row.ours.peak_mb:.0f}" if row.ours and row.ours.peak_mb is not None else ""
    target = (
        row.target
        + {True: ": met", False: ": **missed**", None: ""}[None if row.met is None else bool(row.met)]
    )
    return [
        f"`{row.call}`",
        row.case,
        duration(row.ours),
        peak,
        row.peer_name,
        duration(row.peer),
        ratio,
        target,
        row.note,
    ]


def duration(timing: Timing | None) -> str:
    if timing is None:
        return ""
    unit, scale = next(
        (u, s)
        for u, s in (("s", 1), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9))
        if timing.seconds >= s or u == "ns"
    )
    return f"{float(f'{timing.seconds / scale:.3g}'):g} {unit}"


def publish(rows: list[list[str]], page: Path) -> None:
    """The leading rows go first, and each row stands once."""
    leading = [next(row for row in rows if row[:2] == [f"`{call}`", case]) for call, case in LEADING]
    parts = page.read_text(encoding="utf-8").split(MARK)
    parts[1], parts[3] = _table(leading), _table([row for row in rows if row not in leading])
    page.write_text(MARK.join(parts), encoding="utf-8")


def _table(rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in [HEADER, ["---"] * len(HEADER), *rows]]
    return "\n\n" + "\n".join(lines) + "\n\n"
