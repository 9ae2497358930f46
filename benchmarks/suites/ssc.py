"""The SSC, verification included: beside SCIP and a plain NumPy trial, at scale, and on the paper's cells."""

import runpy
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from scipy.sparse import csc_array
from threadpoolctl import threadpool_limits

from benchmarks import scenes, ssc_tables
from benchmarks.harness import SHARED, THREADS, Row, Timing, measure, versus
from benchmarks.table import duration
from unicone.ssc import Verdict, check_ssc, load_certificate, necessary_condition, verify, zeros_per_row
from unicone.ssc.variants.qp import scip_maximum
from unicone.synthetic import sparse_abundances

_SEED = 41
_SCIP_LIMIT = 120


def _case(r, n, k):
    return f"{r} x {n:,}, k={k}"


def _check(H, *, once=False, **options):
    return measure(partial(check_ssc, H, n_jobs=THREADS, **options), once=once)


def _outcome(timing):
    return f"{timing.value.verdict} ({timing.value.step})"


def _is_decided(timing):
    return timing.value.verdict != Verdict.UNDECIDED


def _load_kernels():
    check_ssc(sparse_abundances(10, 100, 6))


def _scip(H, *, once):
    """Problem (5) alone: SCIP is charged neither the necessary condition nor a search for further optima."""
    timing = measure(lambda: scip_maximum(H.T, _SCIP_LIMIT), once=once)
    return timing if timing.value.finished else Timing(_SCIP_LIMIT, value=timing.value)


def bench_scip_hard():
    ratios = []
    for r, k in [(15, 4), (15, 6), (15, 8), (15, 10), (20, 4), (20, 8), (20, 12)]:
        H = sparse_abundances(r, 10 * r, k, _SEED)
        ours, peer = _check(H), _scip(H, once=True)
        assert _is_decided(ours)
        ratios.append(peer.seconds / ours.seconds)
        note = _outcome(ours) + ("" if peer.value.finished else "; SCIP reached its limit")
        yield Row("check_ssc", _case(r, 10 * r, k), ours, "SCIP", peer, note=note)
    ratio = geometric_mean(ratios)
    case = f"geometric mean of those {len(ratios)}"
    yield Row("check_ssc", case, peer_name="SCIP", target="100x", met=ratio >= 100, note=f"{ratio:.0f}x")


def bench_scip_easy():
    for shape in [
        (3, 15, 1),
        (3, 30, 2),
        (4, 40, 2),
        (5, 25, 4),
        (5, 50, 3),
        (7, 70, 4),
        (10, 50, 8),
        (20, 200, 1),
    ]:
        H = sparse_abundances(*shape, _SEED)
        ours = _check(H)
        yield versus(
            "check_ssc", _case(*shape), ours, "SCIP", _scip(H, once=False), ratio=2, note=_outcome(ours)
        )


def bench_sketch():
    """The peer is the same method in plain NumPy, unverified, with the one BLAS thread that suits it."""
    sketch = runpy.run_path(str(SHARED / "ssc" / "sketch.py"))["check"]
    for r, k in [(10, 6), (15, 8), (15, 10), (20, 10), (20, 12), (20, 14)]:
        H, slow = sparse_abundances(r, 10 * r, k, _SEED), k > 10
        ours = _check(H, once=slow)
        with threadpool_limits(1):
            peer = measure(partial(sketch, H), once=r > 10)
        assert peer.value[0] in (ours.value.verdict, Verdict.UNDECIDED)
        yield versus(
            "check_ssc", _case(r, 10 * r, k), ours, "NumPy trial", peer, ratio=4, note=_outcome(ours)
        )


def bench_images():
    """The sizes of the paper's two largest real factors, and ten times those."""
    for shape in [(6, 94_249, 3), (7, 160_000, 4)]:
        ours = _check(sparse_abundances(*shape, _SEED))
        met = _is_decided(ours) and ours.seconds <= 0.1
        yield Row("check_ssc", _case(*shape), ours, target="0.1 s", met=met, note=_outcome(ours))
    for shape in [(6, 942_490, 3), (7, 1_600_000, 4)]:
        ours = _check(sparse_abundances(*shape, _SEED))
        yield Row("check_ssc", _case(*shape), ours, note=_outcome(ours))


def _within_a_minute(case, H):
    ours = _check(H, once=True, time_limit=90)
    met = _is_decided(ours) and ours.seconds <= 60 and (ours.peak_mb or 0) <= 2000
    return Row("check_ssc", case, ours, target="60 s and 2 GB", met=met, note=_outcome(ours))


def bench_beyond_the_paper():
    _load_kernels()
    for shape in [(30, 300, 10), (50, 500, 5), (100, 1000, 5), (8, 1_000_000, 4)]:
        yield _within_a_minute(_case(*shape), sparse_abundances(*shape, _SEED))
    for shape in [(8, 1_000_000, 4), (50, 200_000, 3)]:
        yield _within_a_minute(f"{_case(*shape)}, SciPy sparse", csc_array(sparse_abundances(*shape, _SEED)))


def bench_topics():
    from sklearn.decomposition import NMF

    with warnings.catch_warnings(action="ignore"):
        H = NMF(30, init="nndsvd", random_state=0).fit_transform(scenes.variable("text/TDT2.mat", "fea")).T
    _load_kernels()
    yield _within_a_minute(f"H of scikit-learn's NMF of TDT2, 30 x {H.shape[1]:,}", H)


def bench_verify():
    """From a saved file. A witness is checked against every column, the other kinds against a few."""
    for shape in [(4, 40, 2), (20, 200, 10), (50, 500, 5), (8, 100_000, 8), (8, 1_000_000, 8)]:
        H = sparse_abundances(*shape, _SEED)
        certificate = check_ssc(H, n_jobs=THREADS).certificate
        with TemporaryDirectory() as folder:
            certificate.save(path := Path(folder, "certificate.json"))
            reading = measure(partial(load_certificate, path))
            note = f"{certificate.kind}, {path.stat().st_size / 1000:,.1f} kB, read in {duration(reading)}"
            yield Row("verify", _case(*shape), measure(partial(verify, H, path, n_jobs=THREADS)), note=note)


def bench_quick_conditions():
    for shape in [(4, 40, 2), (7, 160_000, 4), (7, 1_600_000, 4)]:
        H = sparse_abundances(*shape, _SEED)
        for call in necessary_condition, zeros_per_row:
            yield Row(call.__name__, _case(*shape), measure(partial(call, H, n_jobs=THREADS)))


def bench_time_limit():
    _load_kernels()
    for shape in [(30, 300, 20), (60, 600, 30)]:
        ours = _check(sparse_abundances(*shape, _SEED), once=True, time_limit=2)
        case = f"{_case(*shape)}, time_limit=2"
        yield Row("check_ssc", case, ours, target="stops by 3 s", met=ours.seconds <= 3, note=_outcome(ours))


def bench_tables():
    """Also rewrites docs/ssc-tables.md, so that the page and these rows come from one run."""
    cells, frontier = ssc_tables.run_tables(), ssc_tables.run_frontier()
    ssc_tables.publish(cells, frontier)
    trials = ssc_tables.every_trial(cells)
    seconds = [trial.seconds for trial in trials]
    undecided = ssc_tables.count(trials, Verdict.UNDECIDED)
    yield Row(
        "check_ssc",
        f"Tables 1 and 2: {len(trials):,} matrices",
        Timing(sum(seconds)),
        target="none undecided",
        met=undecided == 0,
        note=f"{undecided} undecided (the paper: 209); longest {duration(Timing(max(seconds)))}",
    )
    densest = ", ".join(f"k={reach.decided} at r={reach.r}" for reach in frontier if reach.decided)
    yield Row("check_ssc", f"frontier: r x 10r within {ssc_tables.FRONTIER_LIMIT} s", note=densest)
