"""H for every pixel of a scene, tile by tile. A budget stays global: only the tiles' costs are joined."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from unicone import sparse
from unicone._core import threads
from unicone._core.arrays import Floats
from unicone._core.columns import power_of_two
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.noise import checked_loss, nnls
from unicone.pipeline.options import Settings
from unicone.pipeline.tiles.runner import Runner, Step, ThreadRunner
from unicone.pipeline.tiles.samples import Samples, TileLoader
from unicone.pipeline.tiles.scene import Scene
from unicone.pipeline.tiles.survey import Survey

#: The most entries in H (16 GB). A scene beyond it is unmixed a window at a time.
MOST_ABUNDANCES = 1 << 31
# Fronts of more pixel-atom pairs than this wait on disk for the selection.
_LARGEST_KEPT = 1 << 23
# Whole fronts are cheap up to this many atoms. Past it, a search that knows the budget skips most of each
# front, so a scene of at most `_LARGEST_JOINED` entries is solved in one piece.
_FEW_ATOMS = 16
_LARGEST_JOINED = 1 << 26
_EXTREME = 1e60
_CURVE_POINTS = 200
_CURVE_DEPTH = 12
_CURVE_PIXELS = {"exact": 12_000, "nnols": 1000}


@record
class SceneFit:
    """Masked pixels are NaN in `H` and in `residuals`, which are the norms of the columns of X - WH."""

    H: Floats
    residuals: Floats
    relative_error: float
    optimal: bool
    gap: float
    chi_squares: Floats | None = None


def require_room(scene: Scene, atoms: int) -> None:
    if atoms * scene.pixels > MOST_ABUNDANCES:
        raise InputError(
            f"{atoms} components by {scene.pixels:,} samples is past the limit of {MOST_ABUNDANCES:,} "
            "abundances: use a window, or a smaller library"
        )


def fit_scene(W: Floats, scene: Scene, runner: Runner, settings: Settings, peak: float) -> SceneFit:
    """Under the scene's noise. `peak` is about the size of the largest entries of X."""
    # Workers are sent the settings, which must not drag the inputs along.
    settings = settings.recorded()
    if settings.noise is None and (settings.l1 or settings.sparse_target is not None):
        # Both are stated for the plain squared error, which a model that nobody asked for must not change.
        scene = replace(scene, noise=None)
    if peak == 0 or 1 / _EXTREME < peak < _EXTREME:
        return _fit(W, scene, runner, settings)
    # The tiles exchange squared errors, which would overflow or vanish. A power of two changes no digit.
    unit = power_of_two(peak)
    cost = 1.0 if scene.weighted else unit
    fit = _fit(W / unit, replace(scene, unit=unit), runner, replace(settings, l1=settings.l1 / cost / cost))
    return replace(fit, residuals=fit.residuals * unit, gap=fit.gap * cost * cost)


def _fit(W: Floats, scene: Scene, runner: Runner, settings: Settings) -> SceneFit:
    joinable = scene.pixels * len(scene.bands) <= _LARGEST_JOINED
    searched = W.shape[1] > _FEW_ATOMS and settings.selection == "exact" and isinstance(runner, ThreadRunner)
    # Weighted costs alone do not say when an unweighted error is reached.
    targeted = scene.weighted and settings.sparse_target is not None
    if targeted and not (joinable and settings.selection == "exact" and not scene.chunked):
        raise InputError("`target_error` with `noise` needs data in one piece: give a budget instead")
    if settings.budgeted and joinable and (searched or targeted):
        scene = scene.in_one_tile()
    elif settings.budgeted:
        return _spend_budget(W, scene, runner, settings)
    return _gather(W, scene, runner, _on_tiles(solve, W, scene, runner, settings))


def solve(W: Floats, settings: Settings, samples: Samples, **limits: Any) -> Any:
    """The run's problem on these samples alone."""
    X, noise = samples.X, samples.noise
    if not settings.sparse:
        return nnls(W, X, noise=noise, sum_to_one=settings.sum_to_one, l1=settings.l1)
    pixels = X.shape[1]
    if settings.mean_per_pixel is not None and (gapped := np.flatnonzero(np.isnan(X.sum(axis=0)))).size:
        loss = checked_loss(W, X, noise, settings.sum_to_one)
        pixels -= len(gapped) - len(loss.determined(gapped, settings.max_per_pixel)[0])
    return sparse.sparse_nnls(W, X, noise=noise, **_goal(settings, pixels), **_solver(settings), **limits)


def sparsity_curve(W: Floats, seen: Survey, settings: Settings) -> Floats:
    """Rows of nonzeros per pixel and of the least relative error: exact for few atoms, else greedy."""
    method = "exact" if W.shape[1] <= _CURVE_DEPTH else "nnols"
    sample = seen.thinned(_CURVE_PIXELS[method]).sample
    depth = min(W.shape[1], _CURVE_DEPTH)
    fronts = sparse.pareto_fronts(W, sample, max_k=depth, method=method, sum_to_one=settings.sum_to_one)
    curve = fronts.curve(points=_CURVE_POINTS)
    return np.array([curve.budgets / sample.shape[1], curve.relative_errors])


def _goal(settings: Settings, pixels: int) -> dict[str, Any]:
    return {
        "k": settings.max_per_pixel,
        "budget": settings.budget_for(pixels),
        "target_error": settings.sparse_target,
    }


def _solver(settings: Settings) -> dict[str, Any]:
    return {"method": settings.sparse_method, "sum_to_one": settings.sum_to_one}


def _fronts(W: Floats, settings: Settings, samples: Samples, **limits: Any) -> sparse.Fronts:
    limits |= _solver(settings)
    return sparse.pareto_fronts(W, samples.X, noise=samples.noise, max_k=settings.max_per_pixel, **limits)


def _on_tiles(solver: Any, W: Floats, scene: Scene, runner: Runner, settings: Settings) -> list[Step]:
    """Gives each tile its share of the limits, which are the whole scene's."""
    pixels = sum(tile.size for tile in scene.tiles)
    nodes = settings.node_limit
    if nodes is None and settings.time_limit is None and len(scene.tiles) > 1:
        nodes = sparse.default_node_limit(W.shape[1], pixels)
    steps = []
    for step, tile in zip(runner.read(scene, scene.tiles), scene.tiles, strict=True):
        share = tile.size / pixels * min(threads.count(), len(scene.tiles))
        seconds = None if settings.time_limit is None else settings.time_limit * share
        limited = partial(solver, W, settings, node_limit=nodes, time_limit=seconds)
        steps.append(runner.then(step, partial(located, limited, scene.loader(tile))))
    return steps


def located(solver: Callable[[Samples], Any], loader: TileLoader, samples: Samples) -> Any:
    """Runs a solver on a tile. It would number a bad entry within the tile, not within the input."""
    try:
        return solver(samples)
    except InputError:
        loader.require_finite(samples.X)
        raise


def _spend_budget(W: Floats, scene: Scene, runner: Runner, settings: Settings) -> SceneFit:
    # Under uneven noise, fronts hold on to their samples.
    even = scene.deviations is None and (scene.noise is None or scene.noise.kind == "white")
    large = scene.pixels * (W.shape[1] + (0 if even else len(W))) > _LARGEST_KEPT
    fronts = runner.keep(_on_tiles(_fronts, W, scene, runner, settings), large=large)
    selection = _select(W, scene, runner, settings, fronts)
    chosen = [
        runner.then(step, methodcaller("at", selection.levels[tile.positions(scene.grid[1])]))
        for step, tile in zip(fronts, scene.tiles, strict=True)
    ]
    fit = _gather(W, scene, runner, chosen)
    return replace(fit, optimal=selection.optimal, gap=selection.gap)


def _select(
    W: Floats, scene: Scene, runner: Runner, settings: Settings, fronts: list[Step]
) -> sparse.Selection:
    costs = scene.blank(min(W.shape[1], settings.max_per_pixel or W.shape[1]) + 1)
    bounds: dict[int, Floats] = {}
    squared_norms, gaps = [], []

    def receive(index: int, table: tuple[Floats, Floats | None, float, int]) -> None:
        scene.place(costs, scene.tiles[index], table[0])
        if table[1] is not None:
            bounds[index] = table[1]
        squared_norms.append(table[2])
        gaps.append(table[3])

    bare = attrgetter("costs", "lower", "squared_norm", "table.gaps")
    runner.collect("Solving at every sparsity", [runner.then(step, bare) for step in fronts], receive)
    lower = costs.copy() if bounds else None
    while lower is not None and bounds:
        index, bound = bounds.popitem()
        scene.place(lower, scene.tiles[index], bound)
    table = sparse.CostTable(costs, math.fsum(squared_norms), W.shape[0], W.shape[1], lower, sum(gaps))
    pixels = int(np.count_nonzero(~np.isnan(costs[-1])))
    # Weighted costs are in units of the noise.
    noise = 1.0 if scene.weighted and settings.budget == "auto" else None
    return sparse.select_levels(table, rule=settings.selection, noise=noise, **_goal(settings, pixels))


def _gather(W: Floats, scene: Scene, runner: Runner, solutions: list[Step]) -> SceneFit:
    H, residuals = scene.blank(W.shape[1]), scene.blank(1)
    chi_squares = scene.blank(1) if scene.weighted else None
    squared_errors, norms, gaps, proved = np.zeros((4, len(solutions)))

    def receive(index: int, solution: Any) -> None:
        scene.place(H, scene.tiles[index], solution.H)
        scene.place(residuals, scene.tiles[index], np.sqrt(solution.squared_errors))
        if chi_squares is not None:
            scene.place(chi_squares, scene.tiles[index], solution.chi_squares)
        norms[index] = solution.data_norm
        squared_errors[index] = np.nansum(solution.squared_errors)
        gaps[index], proved[index] = getattr(solution, "gap", 0.0), getattr(solution, "optimal", True)

    runner.collect("Abundances", solutions, receive)
    relative_error = math.sqrt(math.fsum(squared_errors)) / (math.hypot(*norms) or 1.0)
    each = None if chi_squares is None else chi_squares[0]
    return SceneFit(H, residuals[0], relative_error, bool(proved.all()), math.fsum(gaps), each)
