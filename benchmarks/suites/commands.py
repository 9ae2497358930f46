"""Every subcommand as a whole process, and the one-off compilation."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import SHARED, Row, Timing, versus
from benchmarks.processes import UNICONE, command
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

JASPER = SHARED / "data/jasper/jasperRidge2_R198.mat"
JOBS = {
    "Jasper, defaults": [JASPER, "--rank", 4],
    "breast catalogue, defaults": [SHARED / "data/mutational/pcawg_breast_sbs.csv", "--rank", 6],
    "Jasper, minimum volume": [JASPER, "--rank", 4, "--method", "minvol", "--target-error", 0.05],
    "Jasper, library, budget": [
        JASPER,
        "--library",
        f"{JASPER.parent}/Jasper_GT.mat:M",
        "--mean-per-pixel",
        1.8,
    ],
}


def bench_start_up():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        peer = "import scipy.optimize"
        baseline = command(sys.executable, "-c", peer, repeats=9)
        yield versus("unicone --help", "", command(UNICONE, "--help", repeats=9), peer, baseline, ratio=1)
        for r, n, k in [(5, 50, 3), (8, 100_000, 4), (8, 1_000_000, 4)]:
            H, W, proof = folder / "H.npy", folder / "W.npy", folder / "proof.json"
            np.save(H, sparse_abundances(r, n, k, seed=71))
            np.save(W, smooth_spectra(100, r, seed=71))
            check = command(
                UNICONE, "check", H, "--certificate", proof, "--force", repeats=9 if n == 50 else 3
            )
            case = f"{r} x {n:,}"
            small = versus("unicone check", case, check, peer, baseline, ratio=1 / 3)
            yield small if n == 50 else Row("unicone check", case, check)
            yield Row("unicone verify", case, command(UNICONE, "verify", H, proof))
            yield Row("unicone identify", case, command(UNICONE, "identify", W, H, repeats=2))


def bench_first_run():
    for call, case, words in [
        ("demo", "generated scene", []),
        *(("unmix", case, words) for case, words in JOBS.items()),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            line = [UNICONE, call, *words, "--out", f"{folder}/out", "--force"]
            first, later = (
                command(*line, repeats=n, environment={"NUMBA_CACHE_DIR": folder}) for n in (1, 2)
            )
        yield Row(f"unicone {call}", f"{case}, with the report", later)
        compiling = Timing(first.seconds - later.seconds)
        met = compiling.seconds <= 10 and "compiling" in first.value and "compiling" not in later.value
        yield Row(
            f"unicone {call}", f"{case}, compiling on the first run", compiling, target="10 s, once", met=met
        )


def bench_interruption():
    with tempfile.TemporaryDirectory() as folder:
        library = smooth_spectra(200, 150, seed=72)
        arrays = {"H": sparse_abundances(36, 400, 24, seed=72), "W": library}
        arrays["X"] = add_noise(library @ sparse_abundances(150, 20_000, 8, seed=72), 0.01)
        for name, array in arrays.items():
            np.save(f"{folder}/{name}.npy", array)
        for line in (
            "check H.npy",
            "unmix X.npy --library W.npy --no-shortlist --max-per-pixel 8 --node-limit 100000000",
            "unmix X.npy --rank 60 --method minvol",
        ):
            delay = Timing(max(_delay(line, folder, wait) for wait in (3, 5.5, 8)))
            yield Row(
                f"unicone {line.split()[0]}",
                f"Ctrl-C in `{line}`",
                delay,
                target="1 s",
                met=delay.seconds <= 1,
            )


def _delay(line: str, folder: str, wait: float) -> float:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([UNICONE, *line.split()], cwd=folder, **quiet) as process:
        time.sleep(wait)
        if process.poll() is not None:
            raise RuntimeError(f"{line} ended before it could be interrupted")
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        process.wait()
        return time.perf_counter() - start
