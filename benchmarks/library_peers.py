"""Runs a peer of the library suite, in the peers' own environment: `library_peers.py NAME FOLDER`.

It reads the inputs from the folder, leaves its answer there, and prints its time last.
"""

import sys
import time
from pathlib import Path

import numpy as np


def mesma(folder: Path) -> float:
    """With its defaults: models of one or two classes and shade, on reflectance from 0 to 1."""
    from mesma.core.mesma import MesmaCore, MesmaModels

    given = np.load(folder / "inputs.npz")
    start, models = time.perf_counter(), MesmaModels()
    models.setup(given["classes"])
    table, image = models.return_look_up_table(), given["X"][:, :, None]
    fractions = MesmaCore(n_cores=2).execute(image, given["W"], table, models.em_per_class, log=_quiet)[1]
    seconds = time.perf_counter() - start
    np.save(folder / "answer.npy", fractions[:-1, :, 0])
    return seconds


def assignment(folder: Path) -> float:
    """SigProfilerAssignment on each cohort with its own list, and no plots or other extras."""
    from SigProfilerAssignment import Analyzer

    start = time.perf_counter()
    for cohort in sorted(folder.iterdir()):
        Analyzer.cosmic_fit(
            str(cohort / "catalogue.txt"),
            str(cohort / "out"),
            signature_database=str(cohort / "signatures.txt"),
            make_plots=False,
            export_probabilities=False,
            cpu=2,
        )
    return time.perf_counter() - start


def _quiet(*words: object, **options: object) -> None:
    pass


if __name__ == "__main__":
    print(f"\n{ {'mesma': mesma, 'assignment': assignment}[sys.argv[1]](Path(sys.argv[2])) }")
