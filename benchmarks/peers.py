"""Peers that live in an environment of their own, and time themselves there."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import THREADS, Timing

ESAT_ABSENT = "ESAT is absent: set UNICONE_ESAT to a Python that has `esat`"
RCPPML_ABSENT = "RcppML is absent: set UNICONE_RSCRIPT to an Rscript that has `r-rcppml`"

# ESAT's compiled solver reads its arrays in the order that pandas stores them.
_ESAT = """
import json, logging, sys, time
import numpy as np
from esat.error.bootstrap import Bootstrap
from esat.model.sa import SA

logging.disable(logging.CRITICAL)
rank, resamples = map(int, sys.argv[1:])
V, U = (np.asfortranarray(np.load(f"{name}.npy").T) for name in "XU")
start, runs = time.perf_counter(), []
for seed in range(3):
    runs.append(SA(V, U, rank, seed=seed, verbose=False))
    runs[-1].initialize()
    runs[-1].train()
middle, best = time.perf_counter(), min(runs, key=lambda run: run.Qtrue)
Bootstrap(best, bootstrap_n=resamples, parallel=False, seed=0).run()
print(json.dumps([middle - start, float(best.Qtrue), time.perf_counter() - middle]))
"""
_RCPPML = """
library(RcppML)
given <- as.integer(commandArgs(TRUE))
A <- matrix(readBin("X.bin", "double", given[1] * given[2]), given[1])
setRcppMLthreads(given[4])
runs <- sapply(seq_len(given[5]), function(seed) {
  seconds <- system.time(fit <- nmf(A, given[3], seed = seed, verbose = FALSE))[["elapsed"]]
  c(seconds, norm(A - fit$w %*% (fit$d * fit$h), "F") / norm(A, "F"))
})
cat(sprintf("[%.6f, %.9f]\\n", median(runs[1, ]), median(runs[2, ])))
"""


def esat(X: np.ndarray, deviations: np.ndarray, rank: int, resamples: int) -> tuple[Timing, Timing] | None:
    """Three runs at its defaults, with the least chi-square as their value, and a bootstrap of the best."""
    python = os.environ.get("UNICONE_ESAT", sys.executable)
    if not _succeeds(python, "-c", "import esat"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "X.npy"), X)
        np.save(Path(folder, "U.npy"), deviations)
        seconds, chi_square, resampling = _answer(folder, python, "-c", _ESAT, rank, resamples)
    return Timing(seconds, value=chi_square), Timing(resampling)


def rcppml(X: np.ndarray, rank: int, seeds: int) -> Timing | None:
    """The median time of its `nmf` at its defaults, with the median relative error as the value."""
    rscript = os.environ.get("UNICONE_RSCRIPT", "Rscript")
    if not _succeeds(rscript, "-e", "library(RcppML)"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        X.T.astype(np.float64).tofile(Path(folder, "X.bin"))
        Path(folder, "peer.R").write_text(_RCPPML)
        seconds, error = _answer(folder, rscript, "peer.R", *X.shape, rank, THREADS, seeds)
    return Timing(seconds, value=error)


def _succeeds(*words: str) -> bool:
    return bool(shutil.which(words[0])) and subprocess.run(words, capture_output=True).returncode == 0


def _answer(folder: str, *words: object) -> list[float]:
    done = subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])
