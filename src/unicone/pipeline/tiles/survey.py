"""A first look at a scene: which bands hold data, and a sample of its complete pixels."""

from functools import partial

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Bools, Floats, Ints, Matrix
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.pipeline.tiles.runner import Runner
from unicone.pipeline.tiles.scene import Scene, Tile

# A sample of at most 256 MB, however many bands there are.
_MOST_ENTRIES = 1 << 25
_FEWEST_PIXELS = 1000
# A quick survey reads this many tiles, spread over the scene, and the rest only if it must.
_QUICK_TILES = 4


@record
class Survey:
    """`filled` flags the bands that hold data. `sample` has only those bands, and no NaN.

    `pixels` estimates how many complete pixels the sample stands for.
    """

    filled: Bools
    sample: Matrix
    pixels: int

    def peak(self) -> float:
        return max(float(self.sample.max()), -float(self.sample.min()))


@record
class _Look:
    present: Bools
    nonzero: Bools
    positions: Ints
    sample: Matrix


def survey(scene: Scene, runner: Runner, size: int, *, quick: bool) -> Survey:
    """Samples about `size` pixels. Unless `quick`, which ones does not depend on how the scene is tiled."""
    if checks.is_sparse(scene.data):
        # It is in memory already, and small beside its dense form.
        whole = scene.loader(scene.tiles[0])(scene.piece(scene.tiles[0]))
        complete = np.flatnonzero(~np.isnan(whole.sum(axis=0)))
        drawn = complete[_lottery(complete) * len(complete) < size]
        return _complete(Survey(np.ones(len(scene.bands), bool), whole[:, drawn], len(complete)))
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
            return _complete(found)
        # Most pixels have no data, so draw more of them.
        share *= size / max(found.sample.shape[1], 4)


def thinned(X: Matrix, most: int) -> Matrix:
    """At most that many of the columns, evenly spaced."""
    return X[:, :: -(-X.shape[1] // most)]


def _complete(found: Survey) -> Survey:
    if found.sample.shape[1] == 0:
        raise InputError("every pixel lacks a value in some band: ignore the bands with gaps, or fill them")
    return found


def _survey(scene: Scene, runner: Runner, tiles: list[Tile], share: float) -> Survey:
    looks: dict[int, _Look] = {}
    steps = [
        runner.then(step, partial(_look, tile=tile, width=scene.grid[1], share=share))
        for step, tile in zip(runner.read(scene, tiles), tiles, strict=True)
    ]
    runner.collect("Sampling", steps, looks.__setitem__)
    filled = np.any([look.present for look in looks.values()], axis=0)
    nonzero = np.any([look.nonzero for look in looks.values()], axis=0)
    # Sensors' products mark a lost band with zeros too. In counts or a bare matrix, zeros are data.
    if scene.data.ndim == 3 and scene.wavelengths is not None and nonzero.any():
        filled = nonzero
    positions = np.concatenate([looks[index].positions for index in range(len(tiles))])
    drawn = np.concatenate([looks.pop(index).sample for index in range(len(tiles))], axis=1)
    if not filled.all():
        drawn = drawn[filled]
    order = np.argsort(positions, kind="stable")
    order = order[~np.isnan(drawn.max(axis=0, initial=0))[order]]
    if not np.array_equal(order, np.arange(len(positions))):
        drawn = drawn[:, order]
    return Survey(filled, drawn, round(len(order) / min(share, 1)))


def _look(X: Matrix, tile: Tile, width: int, share: float) -> _Look:
    positions = tile.positions(width)
    drawn = np.flatnonzero(_lottery(positions) < share)
    sample = X if len(drawn) == len(positions) else X[:, drawn]
    present, nonzero = _signs_of_life(sample[:, :: max(1, len(drawn) // 64)])
    if (unsure := ~nonzero).any():
        present[unsure], nonzero[unsure] = _signs_of_life(X[unsure])
    return _Look(present, nonzero, positions[drawn], sample)


def _signs_of_life(X: Matrix) -> tuple[Bools, Bools]:
    known = ~np.isnan(X)
    return known.any(axis=1), (known & (X != 0)).any(axis=1)


def _lottery(positions: Ints) -> Floats:
    """A number in [0, 1) for each pixel. Steps of the golden ratio spread any share of them evenly."""
    return positions.astype(np.float64) * 0.6180339887498949 % 1.0
