"""Data with a weight for each entry, cut into blocks of columns."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Bools, Floats, Ints, Matrix
from unicone._core.columns import dense_columns, float_columns, unit_of
from unicone.noise import NoiseModel

_BLOCK_ENTRIES = 1 << 16
# A block's share of the normal equations has a row for each band, so narrow blocks would waste time.
_LEAST_WIDTH = 128
# Added to counts and to their means alike, which bounds the weights and leaves the fit unbiased.
_SHIFT = 0.1


class GivenBlock:
    """Columns whose weights do not depend on the fit."""

    def __init__(self, X: Floats, noise: NoiseModel) -> None:
        self._weights = np.ascontiguousarray(noise.weights(X))
        self._values = np.ascontiguousarray(np.where(self._weights > 0, X, 0.0))
        self._weighted = self._weights * self._values

    @property
    def observed(self) -> Bools:
        return self._weights > 0

    @property
    def values(self) -> Floats:
        """The entries, with zero where they have no weight."""
        return self._values

    def weights(self, W: Floats, H: Floats) -> tuple[Floats, Floats]:
        """The weights at the mean `WH`, and the entries times them."""
        return self._weights, self._weighted

    def deviance(self, W: Floats, H: Floats) -> float:
        residuals = W @ H
        residuals -= self._values
        residuals *= residuals
        return float(np.vdot(residuals, self._weights))


class CountBlock:
    """Columns of counts, whose weights follow the mean. Sparse ones are dense only during a step."""

    def __init__(self, X: Matrix, dispersion: float, shift: float) -> None:
        self._dispersion, self._shift, self._known = dispersion, shift, None
        if np.isnan(X.data if checks.is_sparse(X) else X).any():
            X = dense_columns(X)
            self._known, X = ~np.isnan(X), np.nan_to_num(X)
        self._X: Matrix = X if checks.is_sparse(X) else np.ascontiguousarray(X)

    @property
    def observed(self) -> Bools:
        return np.ones(self._X.shape, bool) if self._known is None else self._known

    @property
    def values(self) -> Floats:
        return self._X.toarray(order="C") if checks.is_sparse(self._X) else self._X

    def weights(self, W: Floats, H: Floats) -> tuple[Floats, Floats]:
        mean = W @ H + self._shift
        if self._dispersion:
            mean *= 1 + self._dispersion * mean
        weights = np.divide(1.0 if self._known is None else self._known, mean, out=mean)
        return weights, weights * self.values

    def deviance(self, W: Floats, H: Floats) -> float:
        counts, mean, dispersion = self.values + self._shift, W @ H + self._shift, self._dispersion
        if self._known is not None:
            mean = np.where(self._known, mean, counts)
        rest = mean - counts
        if dispersion:
            rest = (counts + 1 / dispersion) * np.log1p(rest / (counts + 1 / dispersion))
        return 2 * float(np.vdot(counts, np.log(counts / mean)) + rest.sum())


class WeightedTable:
    """`X / unit`, where `unit` is one count or about the largest entry."""

    def __init__(self, X: Matrix, noise: NoiseModel) -> None:
        self.X, self.noise, self.shape = X, noise.on(X), X.shape
        self.unit = noise.gain or unit_of(X)
        self.parts = threads.blocks(X.shape[1], max(_LEAST_WIDTH, _BLOCK_ENTRIES // X.shape[0]))
        self.blocks = threads.run(self._block, self.parts)

    def _block(self, part: slice) -> GivenBlock | CountBlock:
        columns = float_columns(self.X, part) / self.unit
        if self.noise.gain:
            return CountBlock(columns, self.noise.dispersion, self._shift)
        return GivenBlock(dense_columns(columns), self.noise.columns(part).scaled(1 / self.unit))

    @cached_property
    def _shift(self) -> float:
        total = np.nansum(self.X.data if checks.is_sparse(self.X) else self.X, dtype=np.float64) / self.unit
        return _SHIFT * min(float(total) / self.shape[0] / self.shape[1] or 1.0, 1.0)

    def columns(self, which: Ints) -> "WeightedTable":
        return WeightedTable(self.X[:, which], self.noise.columns(which))

    @cached_property
    def size(self) -> int:
        """The number of entries that have a weight."""
        return sum(int(np.count_nonzero(block.observed)) for block in self.blocks)

    @cached_property
    def total(self) -> float:
        """The weighted squared norm, to which errors and penalties are relative."""
        column, row = self.margins
        pieces = zip(self.blocks, self.parts, strict=True)
        return sum(
            float(np.vdot(block.weights(column, row[:, part])[1], block.values)) for block, part in pieces
        )

    @cached_property
    def margins(self) -> tuple[Floats, Floats]:
        """A column and a row whose product is a first guess at the mean of counts."""
        sums = sum(block.values.sum(axis=1) for block in self.blocks)
        shares = np.abs(sums) / (np.abs(sums).sum() or 1.0)
        return shares[:, None], np.concatenate([block.values.sum(axis=0) for block in self.blocks])[None]

    @cached_property
    def scales(self) -> tuple[Floats, Floats]:
        """Deviations of the bands and of the samples, whose products are typical of those of the entries."""
        if self.noise.separable:
            bands, samples = self.noise.scales(*self.shape)
            return bands / self.unit, samples
        column, row = self.margins

        def logarithms() -> Iterator[tuple[Floats, Bools]]:
            for block, part in zip(self.blocks, self.parts, strict=True):
                weights = block.weights(column, row[:, part])[0]
                yield -0.5 * np.log(np.where(weights > 0, weights, 1.0)), weights > 0

        sums, counts = np.sum([(logs.sum(axis=1), known.sum(axis=1)) for logs, known in logarithms()], axis=0)
        bands = sums / np.maximum(counts, 1)
        rest = [
            (logs.sum(axis=0) - bands @ known) / np.maximum(known.sum(axis=0), 1)
            for logs, known in logarithms()
        ]
        return np.exp(bands), np.exp(np.concatenate(rest))

    def even(self, index: int) -> tuple[Floats, Floats]:
        """The entries and the weights of one block, over the scales."""
        block, part, (column, row) = self.blocks[index], self.parts[index], self.margins
        scales = np.outer(self.scales[0], self.scales[1][part])
        return block.values / scales, block.weights(column, row[:, part])[0] * scales**2

    @cached_property
    def surplus(self) -> float:
        """The weight of a typical sample, beside what the scales alone would give it."""
        weights = np.concatenate([self.even(index)[1].mean(axis=0) for index in range(len(self.blocks))])
        return float(np.median(weights)) or 1.0
