"""The exact fit of a shortlist under a limit."""

from functools import partial

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.columns import blocks_of, column_norms, dense_columns
from unicone.pipeline.options import Settings
from unicone.pipeline.tiles import abundances
from unicone.pipeline.tiles.abundances import SceneFit
from unicone.pipeline.tiles.runner import Runner
from unicone.pipeline.tiles.samples import Samples
from unicone.pipeline.tiles.scene import Scene

# Between these numbers of components, and up to this many abundances, a budget is solved in one piece.
_FEW, _MANY, _MOST_ABUNDANCES = 16, 64, 1 << 23


def fit_exactly(W: Floats, scene: Scene, runner: Runner, settings: Settings, peak: float) -> SceneFit:
    """A search that knows the budget skips most of each front, but needs all the pixels at once. Under white
    noise their coordinates in the shortlist's span serve as well, and take a fraction of the room.
    """
    counted = settings.mean_per_pixel is not None or isinstance(settings.budget, int)
    small = _FEW < W.shape[1] < min(_MANY, len(W) // 2) and W.shape[1] * scene.pixels <= _MOST_ABUNDANCES
    noise = scene.noise if scene.deviations is None else None
    if counted and small and settings.selection == "exact" and noise is not None and noise.kind == "white":
        basis, triangle = np.linalg.qr(W / noise.deviation)
        if (Z := _coordinates(basis, noise.deviation, scene, runner)) is not None:
            limits = {"node_limit": settings.node_limit, "time_limit": settings.time_limit}
            fit = abundances.solve(np.pad(triangle, ((0, 1), (0, 0))), settings, Samples(Z), **limits)
            residuals = np.sqrt(fit.squared_errors) * noise.deviation
            return SceneFit(fit.H, residuals, fit.relative_error, fit.optimal, fit.gap, fit.squared_errors)
    return abundances.fit_scene(W, scene, runner, settings, peak)


def _coordinates(basis: Floats, deviation: float, scene: Scene, runner: Runner) -> Floats | None:
    """With each pixel's distance from the span last. None if some pixel has gaps."""
    Z, gapped = scene.blank(basis.shape[1] + 1), []

    def receive(index: int, answer: tuple[Floats, bool]) -> None:
        scene.place(Z, scene.tiles[index], answer[0])
        gapped.append(answer[1])

    steps = [
        runner.then(step, partial(_reduce, basis, deviation)) for step in runner.read(scene, scene.tiles)
    ]
    runner.collect("Reducing to the shortlist", steps, receive)
    return None if any(gapped) else Z


def _reduce(basis: Floats, deviation: float, samples: Samples) -> tuple[Floats, bool]:
    Z, gapped = np.empty((basis.shape[1] + 1, samples.X.shape[1])), False
    for block in blocks_of(samples.X):
        Y = dense_columns(samples.X, block) / deviation
        Z[:-1, block] = basis.T @ Y
        Z[-1, block] = column_norms(Y - basis @ Z[:-1, block])
        gapped |= not np.isnan(Y[:, np.isnan(Z[-1, block])]).all()
    return Z, gapped
