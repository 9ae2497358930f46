"""Solving under weights, gaps and counts, and estimating the noise."""

from functools import partial

import numpy as np
import scipy.optimize

from benchmarks import scenes
from benchmarks.harness import THREADS, Row, Timing, measure, versus
from unicone import nnls, sparse_nnls
from unicone.noise import NoiseModel, estimate_noise
from unicone.synthetic import smooth_spectra, sparse_abundances

SEED = 43
LOOPED = 300


def weighted(m, r, n):
    W, rng = smooth_spectra(m, r, SEED), np.random.default_rng(SEED)
    deviations = 0.01 * np.exp(0.7 * rng.standard_normal((m, n)))
    return W, rng.normal(W @ sparse_abundances(r, n, min(r - 1, 5), SEED), deviations), deviations


def scipy_loop(W, X, deviations):
    pairs = zip(X.T[:LOOPED], deviations.T[:LOOPED], strict=True)
    return np.transpose([scipy.optimize.nnls(W / s[:, None], x / s)[0] for x, s in pairs])


def bench_by_entry():
    for m, r, n in (30, 6, 20_000), (224, 4, 20_000), (224, 12, 20_000), (224, 25, 10_000), (224, 50, 5000):
        W, X, deviations = weighted(m, r, n)
        ours = measure(partial(nnls, W, X, noise=deviations, n_jobs=THREADS))
        loop = measure(partial(scipy_loop, W, X, deviations))
        assert np.allclose(ours.value.H[:, :LOOPED], loop.value, atol=1e-7)
        peer, note = Timing(loop.seconds * n / LOOPED), f"peer scaled from {LOOPED} samples"
        case = f"a weight for each entry, rank {r}, {m} x {n:,}"
        yield versus("nnls(noise)", case, ours, "scipy.optimize.nnls loop", peer, ratio=10, note=note)


def bench_shared_weights():
    for r in (4, 12, 50):
        W, X, deviations = weighted(224, r, 30_000)
        calls = {"nnls": partial(nnls, W, X, n_jobs=THREADS)}
        if r < 50:
            calls["sparse_nnls"] = partial(sparse_nnls, W, X, budget=60_000, n_jobs=THREADS)
        for name, call in calls.items():
            plain = measure(call)
            for kind, noise in ("band", deviations[:, 0]), ("sample", deviations[:1]):
                ours = measure(partial(call, noise=noise))
                yield Row(f"{name}(noise)", f"by {kind}, rank {r}, 224 x 30,000", ours, "no weights", plain)


def bench_sparse_with_own_weights():
    for r, n in (6, 5000), (30, 200):
        W, X, deviations = weighted(224, r, n)
        gapped = np.where(np.random.default_rng(SEED).random(X.shape) < 0.01, np.nan, X)
        for kind, data, noise in ("a weight for each entry", X, deviations), ("1% missing", gapped, None):
            ours = measure(partial(sparse_nnls, W, data, k=3, noise=noise, n_jobs=THREADS))
            assert ours.value.optimal
            yield Row("sparse_nnls(noise)", f"{kind}, rank {r}, k=3, 224 x {n:,}", ours)


def bench_counts():
    for r, n in (8, 2000), (80, 50):
        rng = np.random.default_rng(SEED)
        W = rng.dirichlet(np.full(96, 0.5), r).T
        X, case = rng.poisson(3000 * W @ sparse_abundances(r, n, 3, SEED)), f"counts, rank {r}, 96 x {n:,}"
        yield Row("nnls(noise)", case, measure(partial(nnls, W, X, noise="counts", n_jobs=THREADS)))
        ours = measure(partial(sparse_nnls, W, X, budget="auto", noise="counts", n_jobs=THREADS), once=r > 8)
        share = ours.value.gap / NoiseModel.counts().deviance(X, W, ours.value.H).sum()
        note = "proved optimal" if ours.value.optimal else f"default limit, gap {share:.1%}"
        yield Row("sparse_nnls(noise)", f"{case}, automatic budget", ours, note=note)


def bench_estimate():
    mean = smooth_spectra(224, 6, SEED) @ sparse_abundances(6, 100_000, 3, SEED)
    rng = np.random.default_rng(SEED)
    models = {
        "white": NoiseModel(0.01),
        "by band": NoiseModel(0.01, np.exp(0.7 * rng.standard_normal(224))),
        "counts": NoiseModel.counts(0.02).scaled(1 / 256),
    }
    for name, model in models.items():
        X = model.draw(mean, rng) * 256
        ours = measure(partial(estimate_noise, X))
        yield Row("estimate_noise", f"{name}, 224 x 100,000", ours, note=ours.value.describe())
    ours = measure(partial(estimate_noise, scenes.jasper().X))
    yield Row("estimate_noise", "Jasper", ours, note=ours.value.describe())
