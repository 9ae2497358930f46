"""A first look at the data: noise evened out, misleading samples set aside, and the rest in a few axes."""

import numpy as np

from unicone._core.arrays import Bools, Floats, Ints, Matrix
from unicone._core.columns import squared_norms
from unicone._core.records import record
from unicone.factor import data
from unicone.factor.auto.outliers import find_outliers, surplus_background
from unicone.factor.compress import Compressed, compress
from unicone.noise import NoiseKind, NoiseModel, Tail

# Directions kept beyond the rank. The variation of materials and the level of noise show in them.
_SPARE_DIMENSIONS = 10


@record
class Overview:
    """The samples `index` of X, divided by `outer(bands, levels)`, are near `basis @ coordinates`.

    `tail` describes what lies beyond `rank` axes. The `unusual` samples are outliers that have their like,
    and may be a small target.
    """

    rank: int
    index: Ints
    bands: Floats
    levels: Floats
    even: Matrix
    compressed: Compressed
    unusual: Bools
    outliers: int = 0

    @property
    def basis(self) -> Floats:
        return self.compressed.basis

    @property
    def coordinates(self) -> Floats:
        return self.compressed.coordinates

    @property
    def tail(self) -> Tail:
        m, n = self.even.shape
        return Tail.of(self.compressed.energies, self.compressed.total, m, n, self.rank)

    @property
    def deviation(self) -> float:
        """That of the noise, as far as it shows beyond the rank, or of a trace of it in exact data."""
        tail = self.tail
        return max(tail.deviation, 1e-3 * tail.weakest / np.sqrt(tail.n))

    def spectra(self, vertices: Floats) -> Floats:
        """Points of these coordinates, in the bands and units of X."""
        return np.maximum(self.basis @ vertices, 0) * (self.bands[:, None] * self.compressed.unit)

    def located(self, W: Floats) -> Floats:
        """Spectra in these coordinates."""
        return self.basis.T @ (W / self.compressed.unit / self.bands[:, None])

    def without(self, dropped: Bools, *, outliers: bool = True) -> "Overview":
        if not dropped.any():
            return self
        kept, count = ~dropped, self.outliers + int(dropped.sum()) * outliers
        even = self.even[:, kept]
        compressed = compress(even, len(self.coordinates))
        parts = self.index[kept], self.bands, self.levels[kept], even, compressed, self.unusual[kept]
        return Overview(self.rank, *parts, count)


def surveyed(X: Matrix, rank: int, noise: NoiseModel) -> Overview:
    """The survey of a finite X, without its isolated outliers and the surplus of its background."""
    (m, n), even = X.shape, X
    bands, levels = np.ones(m), np.ones(n)
    if noise.kind is not NoiseKind.WHITE:
        bands, levels = (scales / np.median(scales) for scales in noise.on(X).scales(m, n))
        even = data.scaled(X, bands, levels)
    compressed = compress(even, rank + _SPARE_DIMENSIONS)
    outliers = find_outliers(compressed, squared_norms(even, compressed.unit), rank)
    survey = Overview(rank, np.arange(n), bands, levels, even, compressed, outliers.grouped)
    survey = survey.without(outliers.isolated)
    if rank == 1 or not survey.tail.is_white:
        return survey
    return survey.without(surplus_background(survey.coordinates[:rank], survey.deviation), outliers=False)
