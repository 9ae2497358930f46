"""The passes over a scene that share evidence: for what is rare, for neighbours, and for the answer."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from unicone import library
from unicone._core import progress
from unicone._core.arrays import Floats, Ints
from unicone._core.columns import dense_columns, length
from unicone._core.records import record
from unicone.noise import NoiseModel, checked_loss, nnls
from unicone.pipeline.tiles.abundances import SceneFit, located
from unicone.pipeline.tiles.runner import Runner
from unicone.pipeline.tiles.samples import Samples, Tile
from unicone.pipeline.tiles.scene import Scene
from unicone.pipeline.tiles.survey import Survey

# A search for rare components that finds more than it can keep is followed by another, up to this many.
_MOST_SEARCHES = 3


@record
class ScenePosterior:
    """`fit` holds the sparse choice. The rest is as in `library.Inferred`, for every pixel."""

    fit: SceneFit
    presence: Floats
    deviations: Floats
    group_deviations: Floats
    unexplained: Ints


def learn(W: Floats, scene: Scene, seen: Survey, runner: Runner) -> tuple[library.Learnt, Scene]:
    """What the samples share, and the scene under the noise that was learnt."""
    population = len(seen.positions) if len(seen.positions) >= 0.99 * seen.pixels else seen.pixels
    with progress.task("Shortlisting the library"):
        learner = library.Learner(W, seen.sample, seen.noise, population)
    learnt, scene = learner.learnt(), scene.under(learner.noise)
    few = seen.thinned(200)
    for _ in range(0 if learnt.everyone else _MOST_SEARCHES):
        probes = library.probes_for(learnt, W, dense_columns(few.sample), _on(few.noise, learnt))
        if not probes.size:
            break
        picked, crowded = _suspects(learnt, probes, scene, runner)
        with progress.task("Shortlisting the library"):
            if not picked.X.size or not learner.include(picked.X, _on(picked.noise, learnt)):
                break
        learnt = learner.learnt()
        if not crowded:
            break
    return learnt, scene


def infer(
    learnt: library.Learnt, groups: Floats | None, scene: Scene, runner: Runner, *, spatial: bool
) -> ScenePosterior:
    image = _coordinates(learnt, scene, runner) if spatial else None
    r, c = len(learnt.members), 0 if groups is None else len(groups)
    H, presence, deviations, grouped, single = (scene.blank(layers) for layers in (r, r, r, c, 3))
    norms, gaps = np.zeros((2, len(scene.tiles)))

    def work_on(tile: Tile) -> Callable[[Samples], Any]:
        margin = 2 * library.REACH
        rows, columns = (slice(part.start, part.stop + margin) for part in (tile.rows, tile.columns))
        return partial(_infer, learnt, groups, None if image is None else image[:, rows, columns], tile.keep)

    def receive(index: int, answer: tuple[library.Inferred, Floats, float, float]) -> None:
        found, each, norms[index], gaps[index] = answer
        parts = (found.H, found.presence, found.deviations, found.group_deviations, each)
        for whole, part in zip((H, presence, deviations, grouped, single), parts, strict=True):
            if len(whole):
                scene.place(whole, scene.tiles[index], part)

    _each_tile("Abundances", scene, runner, work_on, receive)
    error = length(np.nan_to_num(single[0])) / (math.hypot(*norms) or 1.0)
    gap = min(max(sum(gaps.tolist()), 0.0), float(np.finfo(np.float64).max))
    fit = SceneFit(H, single[0], error, learnt.exact, gap, single[1])
    return ScenePosterior(fit, presence, deviations, grouped, np.flatnonzero(single[2] > 0))


def _on(noise: NoiseModel | None, learnt: library.Learnt) -> NoiseModel:
    """The samples' own uncertainties, if they have any."""
    own = noise is not None and (noise.entries is not None or noise.samples is not None)
    return noise if own and noise is not None else learnt.noise


def _each_tile(
    description: str, scene: Scene, runner: Runner, work_on: Callable[[Tile], Any], receive: Any
) -> None:
    steps = [
        runner.then(step, partial(located, work_on(tile), scene.loader(tile)))
        for step, tile in zip(runner.read(scene, scene.tiles), scene.tiles, strict=True)
    ]
    runner.collect(description, steps, receive)


def _suspects(learnt: library.Learnt, probes: Floats, scene: Scene, runner: Runner) -> tuple[Samples, bool]:
    """The samples of the whole scene that most suggest a component which the shortlist lacks, and whether
    there may be more.
    """
    looks: dict[int, tuple[library.Suspects, Samples]] = {}
    work = partial(_look, learnt, probes)
    _each_tile("Looking for rare components", scene, runner, lambda _: work, looks.__setitem__)
    found, samples = zip(*(looks[index] for index in range(len(looks))), strict=True)
    positions = [tile.positions(scene.grid[1])[f.samples] for tile, f in zip(scene.tiles, found, strict=True)]
    components, gains = (
        np.concatenate([getattr(f, name) for f in found]) for name in ("components", "gains")
    )
    joined = library.Suspects(np.concatenate(positions), components, gains)
    kept = joined.strongest()
    noise = library.side_by_side([_on(some.noise, learnt) for some in samples])
    return Samples(np.hstack([some.X for some in samples])[:, kept], noise.columns(kept)), joined.taking(
        kept
    ).crowded()


def _look(learnt: library.Learnt, probes: Floats, samples: Samples) -> tuple[library.Suspects, Samples]:
    noise = _on(samples.noise, learnt)
    found = library.suspects(learnt, probes, samples.X, noise)
    return found, Samples(dense_columns(samples.X, found.samples), noise.columns(found.samples))


def _coordinates(learnt: library.Learnt, scene: Scene, runner: Runner) -> Floats:
    """As layers with an empty margin. Each tile is then sent its part and what surrounds it."""
    whole, reach = scene.blank(len(learnt.metric) + 1), (library.REACH, library.REACH)

    def receive(index: int, values: Floats) -> None:
        scene.place(whole, scene.tiles[index], values)

    _each_tile("Finding like neighbours", scene, runner, lambda _: partial(_reduce, learnt), receive)
    return np.pad(whole.reshape(-1, *scene.grid), ((0, 0), reach, reach), constant_values=np.nan)


def _reduce(learnt: library.Learnt, samples: Samples) -> Floats:
    return library.coordinates(learnt, samples.X, _on(samples.noise, learnt))


def _infer(
    learnt: library.Learnt, groups: Floats | None, around: Floats | None, keep: Any, samples: Samples
) -> tuple[library.Inferred, Floats, float, float]:
    """Also each sample's residual, chi-square and flag, then the tile's norm and its excess over the best."""
    X, noise, W = samples.X, _on(samples.noise, learnt), learnt.listed
    best, pooled = nnls(W, X, noise=noise), None
    if around is not None:
        pooled = library.pool(learnt, around).reshape(len(around), -1)
        pooled = pooled if keep is None else pooled[:, keep.ravel()]
    found = library.infer(learnt, X, noise, groups, pooled)
    if learnt.exact:
        found.H[:] = best.H
    masked = np.isnan(best.H[0])
    for values in (found.H, found.presence, found.deviations, found.group_deviations):
        values[:, masked] = np.nan
    residuals = checked_loss(W, X, noise, False).plain_norms(found.H)[0]
    residuals[masked] = np.nan
    if noise.kind == "white":
        chi_squares = np.square(residuals / noise.deviation)
        gap = float(np.nansum(chi_squares - best.chi_squares)) * noise.deviation * noise.deviation
    else:
        chi_squares = noise.chi_square(X, W, found.H)
        gap = float(np.nansum(noise.deviance(X, W, found.H) - noise.deviance(X, W, best.H)))
    each = np.array([residuals, chi_squares, found.unexplained & ~masked])
    return found, each, best.data_norm, 0.0 if learnt.exact else gap
