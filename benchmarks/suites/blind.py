"""Blind factorization: the default's accuracy and speed, separable NMF, refitting and the choice of rank."""

import warnings
from functools import partial

import numpy as np
from sklearn.decomposition import NMF

from benchmarks import mixtures, scenes
from benchmarks.harness import THREADS, Row, measure, versus
from unicone import nnls
from unicone.factor import (
    compare_factors,
    diagnose_components,
    estimate_rank,
    find_endmembers,
    refit_endmembers,
    separable_nmf,
)
from unicone.synthetic import add_noise, sparse_abundances

PEER = "scikit-learn NMF"
SIZES = (1000, 30_000, 300_000)


def default_nmf(X, rank):
    with warnings.catch_warnings(action="ignore"):
        return NMF(rank, random_state=0).fit(X.T).components_.T


def generated(n, rank=5, *, purity=1.0, noise=0.01):
    """USGS spectra, mixed by up to three at a time, with no abundance above `purity`."""
    library = scenes.usgs_library()
    W = library[:, np.random.default_rng(77).choice(library.shape[1], rank, replace=False)]
    H = np.hstack([sparse_abundances(rank, n, k, seed=77) for k in (1, 2, 3)])
    H = np.random.default_rng(77).permutation(H[:, H.max(axis=0) <= purity], axis=1)[:, :n]
    return scenes.Scene(add_noise(W @ H, noise, seed=77), W, H)


def accuracy(scene, W):
    H = None if scene.H is None else nnls(W, scene.X).H
    result = compare_factors(W, scene.W, H, scene.H)
    rmse = "" if H is None else f", abundance RMSE {result.abundance_rmse:.3f}"
    return result.mean_angle, f"{result.mean_angle:.3g} rad{rmse}"


def bench_accuracy():
    cases = [
        ("Samson, r=3", scenes.samson(), 0.025),
        ("Jasper, r=4", scenes.jasper(), 0.031),
        ("Urban subsample, r=4", scenes.urban(4), 0.05),
        ("Urban subsample, r=6", scenes.urban(6), None),
        ("Cuprite crop, r=12", scenes.cuprite(), None),
        ("no pure pixels, no noise, r=5", generated(10_000, purity=0.8, noise=0), 1e-6),
        ("no pure pixels, 1% noise, r=5", generated(10_000, purity=0.8), None),
        ("no pure pixels, 5% noise, r=5", generated(10_000, purity=0.8, noise=0.05), None),
    ]
    for case, scene, limit in cases:
        rank = scene.W.shape[1]
        ours = measure(partial(find_endmembers, scene.X, rank, n_jobs=THREADS))
        peer = measure(partial(default_nmf, np.maximum(scene.X, 0), rank), once=True)
        angle, note = accuracy(scene, ours.value.W)
        note = f"{ours.value.method}: {note}; peer {accuracy(scene, peer.value)[0]:.3g} rad"
        target, met = ("", None) if limit is None else (f"{limit:g} rad", angle <= limit)
        yield Row("find_endmembers", case, ours, PEER, peer, target, met, note)


def bench_standard():
    for name, limit in (("DC1", 0.01), ("Sim2", 0.02)):
        draws = [mixtures.standard(name, seed) for seed in range(100, 106)]
        rank, angles = draws[0].W.shape[1], {}
        for method in ("auto", "minvol"):
            fits = [find_endmembers(draw.X, rank, method=method, n_jobs=THREADS).W for draw in draws]
            angles[method] = [compare_factors(W, draws[0].W).mean_angle for W in fits]
        ours = measure(partial(find_endmembers, draws[0].X, rank, n_jobs=THREADS))
        peer = measure(partial(default_nmf, np.maximum(draws[0].X, 0), rank), once=True)
        worst = max(angles["auto"])
        note = f"worst of six draws {worst:.4f} rad; method='minvol' {max(angles['minvol']):.4f}"
        yield Row(
            "find_endmembers", f"{name}, 30 dB", ours, PEER, peer, f"{limit:g} rad", worst <= limit, note
        )


def bench_exact():
    rng = np.random.default_rng(77)
    tables = {
        "100 x 1,000 of rank 30, sparse H": (rng.random((100, 30)) @ sparse_abundances(30, 1000, 5), 30),
        "40 x 300 of rank 28, at rank 30": (rng.random((40, 28)) @ rng.random((28, 300)), 30),
    }
    for case, (X, rank) in tables.items():
        ours = measure(partial(find_endmembers, X, rank, n_jobs=THREADS), once=True)
        note = f"error {nnls(ours.value.W, X).relative_error:.1e}"
        yield Row("find_endmembers", f"exact {case}", ours, target="10 s", met=ours.seconds < 10, note=note)


def bench_sizes():
    for n in SIZES:
        scene, case = generated(n), f"224 x {n:,}, r=5"
        calls = {
            "find_endmembers": partial(find_endmembers, scene.X, 5),
            "separable_nmf": partial(separable_nmf, scene.X, 5),
            "estimate_rank": partial(estimate_rank, scene.X),
            "refit_endmembers": partial(refit_endmembers, np.abs(add_noise(scene.W, 0.03)), scene.X, k=3),
        }
        for name, call in calls.items():
            yield Row(name, case, measure(partial(call, n_jobs=THREADS), once=n == SIZES[-1]))
        yield Row("compare_factors", case, measure(partial(compare_factors, *[scene.W] * 2, *[scene.H] * 2)))
        yield Row("diagnose_components", case, measure(partial(diagnose_components, scene.W, scene.H)))


def bench_separable():
    scene = scenes.jasper()
    peer = measure(partial(default_nmf, scene.X, 4))
    for method in ("spa", "snpa", "vca", "sspa", "svca"):
        ours = measure(partial(separable_nmf, scene.X, 4, method=method, n_jobs=THREADS))
        note = accuracy(scene, ours.value.W)[1]
        yield versus("separable_nmf", f"Jasper, r=4, {method}", ours, PEER, peer, ratio=2, note=note)
    W = np.random.default_rng(77).random((4, 10))
    X = W @ np.hstack([np.eye(10), sparse_abundances(10, 2000, 2, seed=77)])
    ours = measure(partial(separable_nmf, X, 10, method="ssnmf", k=2, n_jobs=THREADS))
    found = sorted(ours.value.indices) == list(range(10))
    yield Row("separable_nmf", "10 sources in 4 bands, ssnmf", ours, target="every source", met=found)


def bench_text():
    X = scenes.variable("text/TDT2.mat", "fea").T
    peer = measure(partial(default_nmf, X, 30), once=True)
    for call in (find_endmembers, separable_nmf):
        ours = measure(partial(call, X, 30, n_jobs=THREADS), once=True)
        yield versus(call.__name__, "TDT2, sparse, r=30", ours, PEER, peer, ratio=2)


def bench_rank():
    known = {"Samson": scenes.samson(), "Jasper": scenes.jasper(), "Urban subsample": scenes.urban(4)}
    for case, scene in (known | {"Cuprite crop": scenes.cuprite()}).items():
        ours = measure(partial(estimate_rank, scene.X, n_jobs=THREADS))
        yield Row("estimate_rank", case, ours, note=f"rank {ours.value.rank}; reference {scene.W.shape[1]}")
    exact, visible = [], []
    for family in mixtures.CALIBRATION + mixtures.FRESH:
        for _, scene in mixtures.sweep(family, 10, 1000, most=30_000):
            exact.append(estimate_rank(scene.X, n_jobs=THREADS).rank == scene.W.shape[1])
            visible.append(mixtures.is_detectable(scene))
    for case, flags in (
        ("all", np.array(exact)),
        ("weakest direction above the noise", np.array(exact)[visible]),
    ):
        note = f"exact in {flags.mean():.0%} of {len(flags)}"
        yield Row("estimate_rank", f"generated: {case}", target="90%", met=flags.mean() >= 0.9, note=note)
