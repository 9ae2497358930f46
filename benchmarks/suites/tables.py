"""Reading tables, beside the quickest reader that is given their layout."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Row, measure, versus
from unicone import io
from unicone.synthetic import sparse_abundances


def bench_labelled():
    tall = pd.DataFrame(sparse_abundances(6, 200_000, 3, seed=41).T, columns=list("abcdef")).round(6)
    random = np.random.default_rng(41)
    spectra = pd.DataFrame(
        random.random((20_000, 224)).round(5), columns=np.linspace(400, 2500, 224).round(2)
    )
    counts = pd.DataFrame(random.poisson(3, (96, 20_000))).add_prefix("s").add_prefix("class ", axis=0)
    cases = {
        "CSV, 200,000 x 6": (tall, {}),
        "CSV with decimal commas, 200,000 x 6": (tall, {"sep": ";", "decimal": ","}),
        "CSV with names, 200,000 x 6": (tall.add_prefix("plot ", axis=0), {}),
        "CSV of spectra, 20,000 x 224": (spectra, {}),
        "CSV of counts, 96 x 20,000": (counts, {}),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, (frame, style) in cases.items():
            frame.to_csv(path, **style)
            ours = measure(partial(io.read, path, orientation="rows"))
            peer = measure(partial(pd.read_csv, path, index_col=0, **style))
            yield versus("read", name, ours, "pandas", peer, ratio=0.5)


def bench_matrices():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "H.csv")
        for n in (100, 50_000, 500_000):
            np.savetxt(path, sparse_abundances(6, n, 3, seed=41), delimiter=",")
            ours, peer = (
                measure(partial(io.read_matrix, path)),
                measure(partial(np.loadtxt, path, delimiter=",")),
            )
            yield Row("io.read_matrix", f"CSV, 6 x {n:,}", ours, "loadtxt", peer)
