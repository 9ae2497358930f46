"""Sparse counts of words beside scikit-learn's KL, whose run on TDT2 takes about a minute."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.decomposition import NMF
from sklearn.metrics import normalized_mutual_info_score

import unicone
from benchmarks import scenes
from benchmarks.harness import THREADS, Row, measure, versus
from unicone.factor import minvol_nmf

PEER = "scikit-learn NMF, KL"


def corpora():
    for name, file, counts, classes, rank in (
        ("Classic", "text/classic.mat", "X", "classid", 4),
        ("TDT2", "text/TDT2.mat", "fea", "gnd", 30),
    ):
        yield name, scenes.variable(file, counts).T, scenes.variable(file, classes).ravel(), rank
    rng, rank = np.random.default_rng(700), 12
    usual = 1 / np.arange(5, 8005)
    topics = rng.dirichlet(usual * 1500 / usual.sum(), rank).T
    shares = rng.dirichlet(np.linspace(0.02, 0.15, rank), 3000).T
    lengths = rng.lognormal(4, 0.6, 3000)
    yield "generated", rng.poisson(topics @ (shares * lengths)), shares.argmax(axis=0), rank


def peer_factors(X, rank):
    model = NMF(rank, beta_loss="kullback-leibler", solver="mu", random_state=0)
    H = model.fit_transform(X.T).T
    return model.components_.T, H


def scores(X, classes, W, H):
    """The divergence, and the mutual information between the classes and each document's largest topic."""
    divergence = unicone.NoiseModel.counts().deviance(X, W, H).sum() / 2
    return divergence, normalized_mutual_info_score(classes, (H * W.sum(axis=0)[:, None]).argmax(axis=0))


def bench_topics():
    for name, X, classes, rank in corpora():
        X, once = sparse.csc_array(X).astype(np.float64), name != "Classic"
        peer = measure(partial(peer_factors, X, rank), once=True)
        least, clusters = scores(X, classes, *peer.value)
        for call, run in (
            ("unmix", partial(unicone.unmix, X, rank=rank, n_jobs=THREADS)),
            ("minvol_nmf", partial(minvol_nmf, X, rank, noise="counts", n_jobs=THREADS)),
        ):
            ours, case = measure(run, once=once), f"{name}, sparse counts, r={rank}"
            divergence, information = scores(X, classes, ours.value.W, np.nan_to_num(ours.value.H))
            yield versus(call, case, ours, PEER, peer, ratio=2)
            note = f"KL {divergence:,.0f}, NMI {information:.3f}; peer {least:,.0f}, {clusters:.3f}"
            met = bool(divergence <= least and information >= clusters)
            yield Row(call, case, target="the peer's KL and NMI", met=met, note=note)
