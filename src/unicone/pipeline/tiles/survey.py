"""A first look at a scene: which bands hold data, and a sample of its pixels."""

from dataclasses import replace
from functools import partial

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Bools, Floats, Ints, Matrix
from unicone._core.columns import extent
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone._core.sampling import lottery, sample_indices
from unicone.noise import NoiseModel, checked_noise
from unicone.pipeline.tiles.runner import Runner
from unicone.pipeline.tiles.samples import Samples, Tile, TileLoader
from unicone.pipeline.tiles.scene import Scene

# A sample of at most 256 MB, however many bands there are.
_MOST_ENTRIES = 1 << 25
_FEWEST_PIXELS = 1000
# A quick survey reads this many tiles, spread over the scene, and the rest only if it must.
_QUICK_TILES = 4


@record
class Survey:
    """`sample` has the bands flagged in `filled`, and the columns `positions` of X. It may have gaps.

    `noise` is its model if the user gave one. `pixels` estimates how many pixels it stands for.
    """

    filled: Bools
    sample: Matrix
    positions: Ints
    noise: NoiseModel | None
    pixels: int

    def peak(self) -> float:
        """About the size of the largest entries."""
        return max(map(abs, extent(self.thinned(_FEWEST_PIXELS).sample))) or max(
            map(abs, extent(self.sample))
        )

    def keeping(self, flags: Bools) -> "Survey":
        """With only the flagged ones among its present bands."""
        filled = self.filled.copy()
        filled[filled] = flags
        return replace(
            self, filled=filled, sample=self.sample[flags], noise=self.noise and self.noise.rows(flags)
        )

    def thinned(self, most: int) -> "Survey":
        if len(self.positions) <= most:
            return self
        kept = sample_indices(len(self.positions), most)
        noise = self.noise and self.noise.columns(kept)
        return replace(self, sample=self.sample[:, kept], positions=self.positions[kept], noise=noise)


@record
class _Look:
    present: Bools
    nonzero: Bools
    positions: Ints
    sample: Matrix
    deviations: Floats | None


def survey(scene: Scene, runner: Runner, size: int, *, quick: bool) -> Survey:
    """Samples about `size` pixels. Unless `quick`, which ones does not depend on how the scene is tiled."""
    if checks.is_sparse(scene.data):
        # It is in memory already, and small beside its dense form.
        tile = scene.tiles[0]
        whole = scene.loader(tile)(scene.piece(tile))
        if np.isinf(extent(whole.X)).any():
            checks.require_finite("X", whole.X)
        filled = np.ones(len(scene.bands), bool)
        return Survey(filled, whole.X, tile.positions(1), whole.noise, tile.size).thinned(size)
    size = min(size, max(_FEWEST_PIXELS, _MOST_ENTRIES // len(scene.bands)))
    if quick and len(scene.tiles) > _QUICK_TILES:
        stride = len(scene.tiles) // _QUICK_TILES
        few = scene.tiles[stride // 2 :: stride]
        first = _survey(scene, runner, few, size / sum(tile.size for tile in few))
        if first.filled.all() and first.sample.shape[1] >= size / 4:
            return first
    share = size / sum(tile.size for tile in scene.tiles)
    while True:
        found = _survey(scene, runner, scene.tiles, share)
        if not found.filled.any():
            raise InputError("the data holds no value: every band is empty")
        if found.sample.shape[1] >= size / 4 or share >= 1:
            return found
        # Most pixels have no data, so draw more of them.
        share *= size / max(found.sample.shape[1], 4)


def _survey(scene: Scene, runner: Runner, tiles: list[Tile], share: float) -> Survey:
    looks: dict[int, _Look] = {}
    steps = [
        runner.then(step, partial(_look, loader=scene.loader(tile), width=scene.grid[1], share=share))
        for step, tile in zip(runner.read(scene, tiles), tiles, strict=True)
    ]
    runner.collect("Sampling", steps, looks.__setitem__)
    parts = [looks.pop(index) for index in range(len(tiles))]
    filled = np.any([look.present for look in parts], axis=0)
    nonzero = np.any([look.nonzero for look in parts], axis=0)
    # Sensors' products mark a lost band with zeros too. In counts or a bare matrix, zeros are data.
    if scene.data.ndim == 3 and scene.wavelengths is not None and nonzero.any():
        filled = nonzero
    positions = np.concatenate([look.positions for look in parts])
    drawn = np.concatenate([look.sample for look in parts], axis=1)
    deviations = [look.deviations for look in parts if look.deviations is not None]
    del parts
    if not filled.all():
        drawn = drawn[filled]
    order = np.argsort(positions, kind="stable")
    order = order[_has_values(drawn)[order]]
    if not np.array_equal(order, np.arange(len(positions))):
        drawn = drawn[:, order]
    noise = scene.noise and scene.noise.rows(filled).columns(positions[order])
    if deviations and drawn.size:
        noise = checked_noise(np.concatenate(deviations, axis=1)[np.ix_(filled, order)], drawn.shape, drawn)
    return Survey(filled, drawn, positions[order], noise, round(len(order) / min(share, 1)))


def _look(samples: Samples, loader: TileLoader, width: int, share: float) -> _Look:
    X, positions = samples.X, loader.tile.positions(width)
    drawn = np.flatnonzero(lottery(positions) < share)
    sample = X if len(drawn) == len(positions) else X[:, drawn]
    if sample.dtype.kind == "f" and np.isinf(extent(sample)).any():
        loader.require_finite(X)
    present, nonzero = _signs_of_life(sample[:, :: max(1, len(drawn) // 64)])
    if (unsure := ~nonzero).any():
        present[unsure], nonzero[unsure] = _signs_of_life(X[unsure])
    deviations = None
    if loader.deviations is not None and samples.noise is not None:
        deviations = samples.noise.columns(drawn).deviations(sample)
    return _Look(present, nonzero, positions[drawn], sample, deviations)


def _has_values(X: Matrix) -> Bools:
    gapped = np.flatnonzero(np.isnan(X.max(axis=0, initial=0)))
    flags = np.full(X.shape[1], len(X) > 0)
    flags[gapped] = ~np.isnan(X[:, gapped]).all(axis=0)
    return flags


def _signs_of_life(X: Matrix) -> tuple[Bools, Bools]:
    known = ~np.isnan(X)
    return known.any(axis=1), (known & (X != 0)).any(axis=1)
