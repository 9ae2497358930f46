"""A rectangle of the scene, and its pixels as columns of X with their noise."""

import math
from typing import Any

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Bools, Ints, Matrix
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.noise import NoiseModel, checked_noise

_AXES = {"y": "row", "x": "column", "sample": "sample"}


@record
class Tile:
    """A rectangle of the grid. `keep` flags its unmasked pixels, or is None where all are."""

    rows: slice
    columns: slice
    keep: Bools | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    @property
    def size(self) -> int:
        return math.prod(self.shape) if self.keep is None else int(self.keep.sum())

    def positions(self, width: int) -> Ints:
        """The column of X that each of the tile's unmasked pixels is."""
        every = (np.r_[self.rows][:, None] * width + np.r_[self.columns]).ravel()
        return every if self.keep is None else every[self.keep.ravel()]


@record
class Samples:
    """Columns of X, and the model of just their noise: None for plain least squares."""

    X: Matrix
    noise: NoiseModel | None = None


@record
class TileLoader:
    """Turns a tile's piece of the data into its samples. It holds no reference to the rest of the data.

    `dims` are the grid's axes, and `corner` is its place in the input, for errors to point to an entry.
    """

    tile: Tile
    bands: Ints
    unit: float
    noise: NoiseModel | None
    deviations: Any
    dims: tuple[str, ...]
    corner: tuple[int, int]

    def __call__(self, piece: Any) -> Samples:
        X = self._columns(piece)
        if self.deviations is None:
            return Samples(X, self.noise and self.noise.scaled(1 / self.unit))
        deviations = self._columns(self.deviations)
        present = ~np.isnan(X.toarray() if checks.is_sparse(X) else X)
        if (wrong := present & ~(deviations > 0)).any():
            value = deviations[wrong][0] * self.unit
            raise InputError(f"`noise` must be positive, but is {value:.6g} at {self._place(wrong)}")
        if not (present & np.isfinite(deviations)).any():
            return Samples(X, NoiseModel(entries=np.full(X.shape, np.inf)))
        return Samples(X, checked_noise(deviations, X.shape, X))

    def require_finite(self, X: Matrix) -> None:
        """Refuses an infinite entry of the tile's X by its place in the input. NaN is only missing."""
        if not checks.is_sparse(X) and (infinite := np.isinf(X)).any():
            raise InputError(f"X has an infinite entry at {self._place(infinite)}")

    def _columns(self, piece: Any) -> Matrix:
        X = piece
        if not checks.is_sparse(piece):
            turned = getattr(piece, "dims", ())[1:] == self.dims[::-1] and len(self.dims) == 2
            X = (np.asarray(piece).swapaxes(1, 2) if turned else np.asarray(piece)).reshape(len(piece), -1)
        if len(self.bands) < X.shape[0]:
            by_rows = checks.is_sparse(X) or not X.flags.f_contiguous
            X = X[self.bands] if by_rows else X.T.take(self.bands, axis=1).T
        if self.tile.keep is not None:
            X = X[:, self.tile.keep.ravel()]
        return X if self.unit == 1 else X / self.unit

    def _place(self, flagged: Bools) -> str:
        band, column = divmod(int(flagged.argmax()), flagged.shape[1])
        width = self.tile.columns.stop
        pixel = np.add(divmod(int(self.tile.positions(width)[column]), width), self.corner)
        places = [f"{_AXES[dim]} {index}" for dim, index in zip(self.dims, pixel, strict=False)]
        return f"band {self.bands[band]}, {', '.join(places)} (counting from 0)"
