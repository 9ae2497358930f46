"""Minimum-volume NMF: the paper's Table 3, recovery of known factors, and speed beside two peers."""

import warnings
from functools import partial

import numpy as np
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

from benchmarks import peers, scenes
from benchmarks.harness import THREADS, Row, measure, versus
from unicone.factor import compare_factors, minvol_nmf, separable_nmf
from unicone.ssc import check_ssc
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

PEER = "scikit-learn NMF"
# Rank, Table 3's outcome, and logdet(W'W + 0.1 I) as the code of Gillis's book leaves it near a 5% error.
SCENES = {
    "Samson": (scenes.samson, 3, "fails (necessary)", -6.6713),
    "Jasper": (scenes.jasper, 4, "holds", -8.9779),
    "Urban subsample": (scenes.urban, 6, "holds", -13.4308),
}

ours = partial(minvol_nmf, n_jobs=THREADS)


def peer_error(X, rank):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return NMF(rank).fit(X.T).reconstruction_err_


def mixed_scene(m, r, n, k, seed):
    """Factors with no column more than 80% pure."""
    H = sparse_abundances(r, 2 * n, k, seed)
    return smooth_spectra(m, r, seed), H[:, H.max(axis=0) <= 0.8][:, :n]


def bench_table_3():
    for name, (load, rank, expected, _) in SCENES.items():
        timing = measure(partial(ours, load().X, rank, target_error=0.05))
        H = timing.value.H
        result = check_ssc(H)
        outcome = f"{result.verdict} ({result.broken})" if result.broken else str(result.verdict)
        note = f"{outcome}; error {timing.value.relative_error:.3%}, {np.mean(H == 0):.0%} zeros"
        case = f"Table 3: {name}, r={rank}"
        yield Row("minvol_nmf", case, timing, target=f"SSC {expected}", met=outcome == expected, note=note)


def bench_scenes():
    for name, (load, rank, _, reference) in SCENES.items():
        X = load().X
        timing = measure(partial(ours, X, rank, target_error=0.051))
        error, gram = timing.value.relative_error, timing.value.W.T @ timing.value.W
        logdet = np.linalg.slogdet(gram + 0.1 * np.eye(rank))[1]
        case = f"{name}, r={rank}, target 5.1%"
        yield versus("minvol_nmf", case, timing, PEER, measure(partial(peer_error, X, rank)), ratio=2)
        yield Row(
            "minvol_nmf",
            case,
            target=f"logdet at most {reference}, full rank",
            met=bool(
                error <= 0.051 and logdet <= reference and timing.value.convergence.status == "converged"
            ),
            note=f"{logdet:.4f} at {error:.3%}; logdet(W'W) {np.linalg.slogdet(gram)[1]:.2f}",
        )


def bench_high_rank():
    faces, text = scenes.variable("faces/CBCL.mat", "X"), scenes.variable("text/TDT2.mat", "fea").T
    for name, X, rank in ("CBCL", faces, 49), ("TDT2, sparse", text, 30):
        timing, peer = measure(partial(ours, X, rank)), measure(partial(peer_error, X, rank))
        norm = np.linalg.norm(X if isinstance(X, np.ndarray) else X.data)
        note = f"error {timing.value.relative_error:.2%}; peer {peer.value / norm:.2%}, with no volume term"
        yield versus("minvol_nmf", f"{name}, r={rank}", timing, PEER, peer, ratio=2, note=note)


def bench_rcppml():
    ratios = []
    for name, X, rank, seeds in (
        ("Jasper", scenes.jasper().X, 4, 9),
        ("Cuprite", scenes.cuprite().X, 12, 9),
        ("CBCL", scenes.variable("faces/CBCL.mat", "X"), 49, 1),
    ):
        peer = peers.rcppml(X, rank, seeds)
        for case, penalty in (f"{name}, r={rank}", None), (f"{name}, r={rank}, penalty=0", 0):
            timing = measure(partial(ours, X, rank, penalty=penalty))
            if peer is None:
                yield Row("minvol_nmf", case, timing, note=peers.RCPPML_ABSENT)
                continue
            error, ratio = timing.value.relative_error, peer.seconds / timing.seconds
            ratios += [ratio] if penalty is None else []
            note, met = f"error {error:.4%}; peer {peer.value:.4%}", ratio > 1 and error <= peer.value
            yield Row("minvol_nmf", case, timing, "RcppML", peer, "faster, at its error", met, note)
    if ratios:
        mean = float(np.exp(np.log(ratios).mean()))
        yield Row(
            "minvol_nmf", "geometric mean beside RcppML", target="2x", met=mean >= 2, note=f"{mean:.2f}x"
        )


def bench_pixels(sizes=(10_000, 100_000, 1_000_000)):
    for n in sizes:
        W, H = mixed_scene(100, 6, n, 3, seed=71)
        X = np.maximum(add_noise(W @ H, 0.03, seed=71), 0)
        timing = measure(partial(ours, X, 6))
        angle = compare_factors(timing.value.W, W).mean_angle
        note = f"{timing.seconds / n * 1e6:.2f} µs a pixel; {angle:.4f} rad from the truth"
        row = "minvol_nmf", f"100 x {n:,}, r=6, 3% noise", timing
        if n == sizes[-1]:
            yield Row(*row, note=note)
        else:
            yield versus(*row, PEER, measure(partial(peer_error, X, 6), once=True), ratio=2, note=note)


def bench_recovery():
    truths = [mixed_scene(80, r, 2000, (r + 1) // 2, seed) for r in range(3, 11) for seed in (81, 82, 83)]
    timing = measure(lambda: [ours(W @ H, len(H)).W for W, H in truths], once=True)
    worst = max(
        compare_factors(found, W).angles.max() for found, (W, _) in zip(timing.value, truths, strict=True)
    )
    case = f"{len(truths)} scenes without pure pixels, r=3 to 10"
    note = f"worst angle {worst:.0e} rad"
    yield Row("minvol_nmf", f"{case}, exact", timing, target="1e-6", met=bool(worst <= 1e-6), note=note)

    noisy = [(add_noise(W @ H, 0.01), W) for W, H in truths]
    timing, separable = (
        measure(lambda f=f: [compare_factors(f(X, W.shape[1]).W, W).mean_angle for X, W in noisy], once=True)
        for f in (ours, separable_nmf)
    )
    note = f"mean angle {np.mean(timing.value):.4f} rad; SNPA {np.mean(separable.value):.4f}"
    yield Row("minvol_nmf", f"{case}, 1% noise", timing, note=note)
