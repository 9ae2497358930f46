"""What a user waits for: the whole command on Jasper, and the report's part in it."""

import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import unicone
from benchmarks.harness import SHARED, THREADS, Row, measure, versus
from benchmarks.processes import UNICONE, command
from unicone.report import page
from unicone.synthetic import landscape

_JASPER = SHARED / "data/jasper/jasperRidge2_R198.mat"


def bench_whole_command():
    peer = "import scipy.optimize"
    baseline = command(sys.executable, "-c", peer, repeats=9)
    with TemporaryDirectory() as folder:
        ours = command(UNICONE, "unmix", _JASPER, "--rank", 4, "--out", f"{folder}/out", "--force", repeats=5)
    yield versus(
        "unicone unmix", "Jasper, rank 4, with trust and the report", ours, peer, baseline, ratio=1 / 5
    )


def bench_report():
    catalogue = SHARED / "data/mutational/pcawg_breast_sbs.csv"
    for case, X, rank in [
        ("Jasper", _JASPER, 4),
        ("breast catalogue", catalogue, 6),
        ("1000 x 1000 pixels", landscape(1000, 1000, bands=20).image, 4),
    ]:
        result = unicone.unmix(X, rank=rank, n_jobs=THREADS)
        with TemporaryDirectory() as folder:
            ours = measure(lambda result=result: page.write_report(result, Path(folder)))
            size = (Path(folder) / "report.html").stat().st_size
        overview = measure(lambda result=result: result.figure().savefig(BytesIO()))
        yield Row(
            "report and overview",
            case,
            ours,
            "Matplotlib, the overview alone",
            overview,
            note=f"{size / 1000:.0f} kB",
        )
