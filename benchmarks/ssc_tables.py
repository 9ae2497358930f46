"""Regenerates Tables 1 and 2 and Figure 2 of Gillis and Luce, and the frontier, in docs/ssc-tables.md."""

import argparse
import os
import platform
from bisect import bisect_left
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.harness import THREADS, Timing, measure
from benchmarks.table import duration
from unicone.ssc import Condition, Verdict, check_ssc, necessary_condition, verify
from unicone.synthetic import sparse_abundances

PAGE = Path(__file__).parents[1] / "docs" / "ssc-tables.md"
TRIALS, TIME_LIMIT, FRONTIER_LIMIT = 20, 300, 20

_FIRST_SEED = 7000
_RANKS = (3, 4, 5, 6, 7, 8, 9, 10, 15, 20)
# The values of k in the paper's tables, by the number of columns per row.
_DENSITIES = {5: (1, 2, 3, 4, 6, 8, 10, 12), 10: (1, 2, 3, 4, 6, 8, 10, 12, 14, 16)}
_FRONTIER_RANKS = (25, 30, 40, 50, 70, 100)
_FRONTIER_DENSITIES = (3, 5, 7, 10, 13, 16, 20)

_TEXT = """\
# The SSC on random matrices

<!-- written by python -m benchmarks.ssc_tables -->

These are the experiments of section 5.1 of Gillis and Luce, *Checking the Sufficiently Scattered Condition
using a Global Non-Convex Optimization Software*. Each column of an r x n matrix has k nonzero entries, in
random rows, uniform on the simplex. The paper leaves 209 of its 2,100 matrices undecided after five minutes
each.

Here each of the {cells} cells has {trials} matrices, with a limit of {time_limit:g} s each.
They are new draws, so the counts differ from the paper's by chance.
**{undecided} of the {matrices:,} are undecided.** Each `holds` and `fails` has a certificate that was saved,
read back and verified. The times include one verification, and come to {total}; the longest is {longest}.

`python -m benchmarks.ssc_tables` writes this page. This run used {threads} threads on a machine with {cores}
cores ({machine}).

## How often the SSC holds (Figure 2)

![For each rank and density, the number of matrices that satisfy the SSC](ssc-tables.png)

## Times and near misses (Tables 1 and 2)

A cell gives the mean time. In brackets is the number of matrices that meet the necessary condition and still
fail the SSC, where there are any.

{tables}

## The frontier

One r x 10r matrix for each k in {densities}, with a limit of {frontier_limit:g} s, until one is undecided.
The last column is where bisection on k finds the necessary condition to fail, which is quick to show. So the
hard matrices lie between the last two columns.

{frontier}
"""


@dataclass(frozen=True)
class Trial:
    seconds: float
    verdict: Verdict
    near_miss: bool


@dataclass(frozen=True)
class Reach:
    """At rank r: the densest matrix decided, the next one tried, and where the necessary condition ends."""

    r: int
    decided: int | None
    timing: Timing | None
    undecided: int | None
    refuted_from: int


#: Keyed by r, n and k.
Cells = dict[tuple[int, int, int], list[Trial]]


def run_trial(r: int, n: int, k: int, seed: int, time_limit: float) -> Trial:
    H = sparse_abundances(r, n, k, seed)
    timing = measure(lambda: check_ssc(H, time_limit=time_limit, n_jobs=THREADS), once=True)
    result = timing.value
    if result.verdict != Verdict.UNDECIDED:
        with TemporaryDirectory() as folder:
            result.certificate.save(path := Path(folder, "certificate.json"))
            assert verify(H, path, n_jobs=THREADS) == result.verdict
    near_miss = result.broken in (Condition.SSC1, Condition.SSC2) and necessary_condition(H).met
    return Trial(timing.seconds, result.verdict, near_miss)


def run_tables(trials: int = TRIALS, time_limit: float = TIME_LIMIT) -> Cells:
    # Loads the kernels, so that no cell pays for that.
    check_ssc(sparse_abundances(10, 100, 6))
    return {
        (r, ratio * r, k): [run_trial(r, ratio * r, k, _FIRST_SEED + i, time_limit) for i in range(trials)]
        for ratio, densities in _DENSITIES.items()
        for r in _RANKS
        for k in densities
        if k < r
    }


def run_frontier(time_limit: float = FRONTIER_LIMIT) -> list[Reach]:
    return [_reach(r, time_limit) for r in _FRONTIER_RANKS]


def _reach(r: int, time_limit: float) -> Reach:
    def is_refuted(k):
        return not necessary_condition(sparse_abundances(r, 10 * r, k, _FIRST_SEED), n_jobs=THREADS)

    refuted_from = bisect_left(range(r), True, lo=_FRONTIER_DENSITIES[0], key=is_refuted)
    decided, timing = None, None
    for k in (k for k in _FRONTIER_DENSITIES if k < refuted_from):
        trial = run_trial(r, 10 * r, k, _FIRST_SEED, time_limit)
        if trial.verdict == Verdict.UNDECIDED:
            return Reach(r, decided, timing, k, refuted_from)
        decided, timing = k, Timing(trial.seconds)
    return Reach(r, decided, timing, None, refuted_from)


def count(trials: list[Trial], verdict: Verdict) -> int:
    return sum(trial.verdict == verdict for trial in trials)


def every_trial(cells: Cells) -> list[Trial]:
    return [trial for trials in cells.values() for trial in trials]


def publish(
    cells: Cells,
    frontier: list[Reach],
    time_limit: float = TIME_LIMIT,
    frontier_limit: float = FRONTIER_LIMIT,
) -> None:
    trials = every_trial(cells)
    text = _TEXT.format(
        cells=len(cells),
        trials=len(trials) // len(cells),
        matrices=len(trials),
        undecided=count(trials, Verdict.UNDECIDED) or "None",
        time_limit=time_limit,
        total=duration(Timing(sum(trial.seconds for trial in trials))),
        longest=duration(Timing(max(trial.seconds for trial in trials))),
        threads=THREADS,
        cores=os.cpu_count(),
        machine=f"{platform.system()}, {platform.machine()}",
        tables="\n\n".join(f"### n = {ratio}r\n\n{_times(cells, ratio)}" for ratio in _DENSITIES),
        densities=", ".join(map(str, _FRONTIER_DENSITIES)),
        frontier_limit=frontier_limit,
        frontier=_frontier(frontier),
    )
    PAGE.write_text(text, encoding="utf-8")
    _draw(cells, len(trials) // len(cells), PAGE.with_suffix(".png"))


def _markdown(header: list, rows: list[list]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def _times(cells: Cells, ratio: int) -> str:
    def summary(trials):
        if not trials:
            return ""
        near_misses, undecided = sum(trial.near_miss for trial in trials), count(trials, Verdict.UNDECIDED)
        return (
            duration(Timing(mean(trial.seconds for trial in trials)))
            + (f" ({near_misses})" if near_misses else "")
            + (f", **{undecided} undecided**" if undecided else "")
        )

    densities = _DENSITIES[ratio]
    rows = [[r, *(summary(cells.get((r, ratio * r, k))) for k in densities)] for r in _RANKS]
    return _markdown(["r", *(f"k = {k}" for k in densities)], rows)


def _frontier(frontier: list[Reach]) -> str:
    header = ["matrix", "densest k decided", "its time", "undecided at k", "necessary condition fails at k"]
    rows = [
        [f"{at.r} x {10 * at.r}", at.decided or "", duration(at.timing), at.undecided or "", at.refuted_from]
        for at in frontier
    ]
    return _markdown(header, rows)


def _draw(cells: Cells, trials: int, path: Path) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.2), layout="constrained")
    panels = figure.subplots(1, 2, width_ratios=[len(densities) for densities in _DENSITIES.values()])
    for axes, (ratio, densities) in zip(panels, _DENSITIES.items(), strict=True):
        counts = np.full((len(_RANKS), len(densities)), np.nan)
        for row, column in np.ndindex(counts.shape):
            if cell := cells.get((_RANKS[row], ratio * _RANKS[row], densities[column])):
                counts[row, column] = holds = count(cell, Verdict.HOLDS)
                undecided = count(cell, Verdict.UNDECIDED)
                label = f"{holds}-{holds + undecided}" if undecided else str(holds)
                colour = "white" if holds > trials / 2 else "black"
                axes.text(column, row, label, ha="center", va="center", color=colour)
        axes.imshow(counts, cmap="Blues", vmin=-trials / 10, vmax=trials, aspect="auto")
        axes.set_xticks(range(len(densities)), densities)
        axes.set_yticks(range(len(_RANKS)), _RANKS)
        axes.set(title=f"n = {ratio}r", xlabel="nonzeros per column, k", ylabel="rank, r")
    figure.suptitle(f"Matrices that satisfy the SSC, out of {trials}")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ssc_tables", description=__doc__)
    parser.add_argument("--trials", type=int, default=TRIALS, help="matrices in each cell")
    parser.add_argument("--time-limit", type=float, default=TIME_LIMIT, help="seconds for each of those")
    parser.add_argument(
        "--frontier-limit", type=float, default=FRONTIER_LIMIT, help="seconds at the frontier"
    )
    options = parser.parse_args()
    cells, frontier = run_tables(options.trials, options.time_limit), run_frontier(options.frontier_limit)
    publish(cells, frontier, options.time_limit, options.frontier_limit)
    print(PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
