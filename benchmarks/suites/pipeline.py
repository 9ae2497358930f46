"""`unmix` in memory, and streamed from a 4 GB file."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

import unicone
from benchmarks.harness import Row, Timing, measure, versus
from benchmarks.processes import UNICONE, command
from unicone.synthetic import add_noise, landscape, smooth_spectra, sparse_abundances

BANDS, WIDTH, RANK, STRIP = 224, 2000, 6, 20


def bench_in_memory():
    for side in (100, 316, 1000):
        scene, case = landscape(side, side, bands=100, rank=5, seed=73), f"{side} x {side} x 100"
        blind = measure(partial(unicone.unmix, scene.image, rank=5))
        yield Row("unmix", f"{case}, rank 5", blind)
        yield Row(
            "unmix",
            f"{case}, library, budget",
            measure(partial(unicone.unmix, scene.image, library=scene.W, mean_per_pixel=1.5)),
        )
        with tempfile.TemporaryDirectory() as folder:
            yield Row("Unmixing.save", case, measure(partial(blind.value.save, f"{folder}/out", force=True)))
            yield Row("load", case, measure(partial(unicone.load, f"{folder}/out")))


def bench_streaming():
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    for dtype, height in (("float32", 2240), ("int16", 4480)):
        with tempfile.TemporaryDirectory() as name:
            cube, library = Path(name) / "cube.img", Path(name) / "W.npy"
            np.save(library, _write_cube(cube, dtype, height))
            case = f"4 GB ENVI, {dtype}, {height * WIDTH / 1e6:.1f}M pixels"
            alone = {"library": library, "shortlist": False}
            read = measure(partial(_read_once, cube), once=True)
            for job, passes, options in [
                ("library, no shortlist", 1, alone),
                ("library, no shortlist, budget", 1, alone | {"mean_per_pixel": 2}),
                ("rank 6", 2, {"rank": RANK}),
            ]:
                unicone.unmix(cube, window=(0, 0, 40, WIDTH), **options)
                ours = measure(partial(_error, cube, options), once=True)
                peer = f"reading it {'once' if passes == 1 else 'twice'} (rasterio)"
                yield versus(
                    "unmix", f"{case}, {job}", ours, peer, Timing(passes * read.seconds), ratio=1 / 2
                )
            whole = command(
                UNICONE,
                "unmix",
                cube,
                "--rank",
                RANK,
                "--mean-per-pixel",
                2,
                "--out",
                f"{name}/out",
                repeats=1,
            )
            case += ", rank 6, budget, all outputs"
            yield Row("unicone unmix", case, whole, target="1.5 GB", met=whole.peak_mb * 2**20 <= 1.5e9)


def _error(cube: Path, options: dict) -> float:
    return unicone.unmix(cube, **options).relative_error


def _write_cube(path: Path, dtype: str, height: int) -> np.ndarray:
    W = 8000 * smooth_spectra(BANDS, RANK, seed=74)
    noise = add_noise(W @ sparse_abundances(RANK, STRIP * WIDTH, 3), 0.01) - W @ sparse_abundances(
        RANK, STRIP * WIDTH, 3
    )
    with path.open("wb") as file:
        for strip in range(height // STRIP):
            X = W @ sparse_abundances(RANK, STRIP * WIDTH, 1 + strip % 3, seed=strip) + noise
            X.astype(dtype).reshape(BANDS, STRIP, WIDTH).swapaxes(0, 1).copy().tofile(file)
    header = {"samples": WIDTH, "lines": height, "bands": BANDS, "header offset": 0, "byte order": 0}
    header |= {"data type": {"float32": 4, "int16": 2}[dtype], "interleave": "bil"}
    path.with_suffix(".hdr").write_text(
        "ENVI\n" + "".join(f"{key} = {value}\n" for key, value in header.items())
    )
    return W


def _read_once(path: Path) -> None:
    # A small cache is GDAL's fastest setting for one pass.
    with rasterio.Env(GDAL_CACHEMAX=64), rasterio.open(path) as file:
        for row in range(0, file.height, STRIP):
            file.read(window=Window(0, row, WIDTH, STRIP))
