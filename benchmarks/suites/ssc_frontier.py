"""The SSC at high rank and density, with the certificate saved, read back and verified."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import THREADS, Row, measure, versus
from benchmarks.table import duration
from unicone.ssc import Verdict, check_ssc, necessary_condition, verify
from unicone.synthetic import sparse_abundances

_SEED = 2027


def _load_kernels():
    check_ssc(sparse_abundances(24, 240, 12))


def bench_within_a_minute():
    _load_kernels()
    for r, k in [(30, 20), (70, 16), (100, 20), (200, 5)]:
        H = sparse_abundances(r, 10 * r, k, _SEED)
        ours = measure(partial(check_ssc, H, time_limit=90, n_jobs=THREADS), once=True)
        result, met = ours.value, False
        note = f"{result.verdict} ({result.step})"
        if result.verdict != Verdict.UNDECIDED:
            with TemporaryDirectory() as folder:
                result.certificate.save(path := Path(folder, "certificate.json"))
                again = measure(partial(verify, H, path, n_jobs=THREADS), once=True)
                note += f"; {path.stat().st_size / 1e6:.1f} MB, verified again in {duration(again)}"
            assert again.value == result.verdict
            met = ours.seconds + again.seconds <= 60 and (ours.peak_mb or 0) <= 2000
        yield Row("check_ssc", f"{r} x {10 * r:,}, k={k}", ours, target="60 s and 2 GB", met=met, note=note)


def bench_necessary_condition():
    _load_kernels()
    for k in 5, 16:
        H = sparse_abundances(100, 1000, k, _SEED)
        ours, whole = (
            measure(partial(call, H, n_jobs=THREADS), once=True) for call in (necessary_condition, check_ssc)
        )
        yield versus("necessary_condition", f"100 x 1,000, k={k}", ours, "check_ssc", whole, ratio=1)
