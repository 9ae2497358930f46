"""The feasible bands, beside the same ends sought by a general optimiser, as MCR-BANDS seeks them."""

import warnings

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.optimize import minimize

from benchmarks.harness import SHARED, THREADS, Row, measure, versus
from unicone._core import threads
from unicone.identifiability import ambiguity, identifiability
from unicone.identifiability.alternatives.extremes import Extremes
from unicone.identifiability.given import Side
from unicone.ssc import Clock
from unicone.synthetic import smooth_spectra, sparse_abundances

_SECONDS = 10


def slsqp_shares(W, H):
    """Each share's two ends, by SLSQP from the given factors. Nothing is checked exactly."""
    r, shares = len(H), W.sum(axis=0) * H.sum(axis=1) / (W @ H).sum()
    H = H * W.sum(axis=0)[:, None]
    W, H = W / W.sum(axis=0), H[:, H.any(axis=0)] / H.sum(axis=0)[H.any(axis=0)]

    def mixing(x):
        return np.eye(r) + x.reshape(r, r) - np.diag(x.reshape(r, r).sum(axis=0))

    def entries(x):
        return np.r_[(mixing(x) @ H).ravel(), len(W) * (W @ np.linalg.inv(mixing(x))).ravel()]

    def end(k, sign):
        signs = {"type": "ineq", "fun": entries}
        x = minimize(lambda x: sign * mixing(x)[k] @ shares, np.zeros(r * r), constraints=signs).x
        return mixing(x)[k] @ shares if entries(x).min() > -1e-6 else shares[k]

    return np.array([[end(k, 1), end(k, -1)] for k in range(r)])


def _our_shares(W, H):
    extremes = Extremes(Side(H, 0.0), Side(W.T, 0.0), W, Clock(60))
    with threads.limit(THREADS):
        extremes.reach_shares()
    return extremes.found @ extremes.shares


def _rows(case, W, H, *, peer=False):
    whole = measure(lambda: ambiguity(W, H, n_jobs=THREADS), once=True)
    share = whole.value.share
    low, high = share[np.ptp(share, axis=1).argmax()]
    note = f"widest share {low:.0%} to {high:.0%}; a column of W moves by {whole.value.change.max():.0%}"
    yield Row("ambiguity", case, whole, target=f"{_SECONDS} s", met=whole.seconds < _SECONDS, note=note)
    if peer:
        ours, rival = measure(lambda: _our_shares(W, H)), measure(lambda: slsqp_shares(W, H), once=True)
        widths = np.ptp(ours.value, axis=0).sum(), np.ptp(rival.value, axis=1).sum(), np.ptp(share, 1).sum()
        note = "summed widths {:.3f} against {:.3f}; the whole search reaches {:.3f}".format(*widths)
        yield versus("ambiguity", f"{case}, shares only", ours, "SLSQP, unchecked", rival, ratio=2, note=note)


def bench_measured():
    from sklearn.decomposition import NMF

    def fitted(X, rank, **options):
        with warnings.catch_warnings(action="ignore"):
            model = NMF(rank, init="nndsvda", random_state=0, **options)
            H = model.fit_transform(X.T).T
        return model.components_.T, H

    ambiguity(smooth_spectra(9, 3), sparse_abundances(3, 500, 2))
    counts = pd.read_csv(SHARED / "data/mutational/pcawg_breast_sbs.csv", index_col=0).to_numpy(float)
    W, H = fitted(counts, 6, beta_loss="kullback-leibler", solver="mu")
    yield from _rows("breast catalogue, rank 6, KL fit", W, H, peer=True)
    claim = measure(lambda: identifiability(W, H, model="nmf", n_jobs=THREADS))
    yield Row(
        "identifiability", "nmf, the same fit", claim, note=claim.value.sentence.split("; ")[1].split(",")[0]
    )
    run = np.maximum(loadmat(SHARED / "data/mcr/als2004dataset.MAT")["m1"], 0)
    yield from _rows("HPLC, rank 4, least-squares fit", *fitted(run.T, 4, max_iter=2000), peer=True)


def bench_sizes():
    for r, n, k in [(3, 100, 3), (4, 100_000, 4), (6, 1000, 3), (10, 300, 10), (10, 2000, 4)]:
        yield from _rows(f"200 bands, {r} x {n:,}", smooth_spectra(200, r), sparse_abundances(r, n, k))
