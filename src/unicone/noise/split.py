"""A sample of the data, scaled by band and by sample, and split into leading directions and a residual."""

from functools import cached_property

import numpy as np

from unicone._core.arrays import Bools, Floats
from unicone._core.records import record
from unicone.noise.spectrum import ROUNDING, directions_above_noise, white_edge

#: With fewer bands or samples than this, noise cannot be told from signal, let alone described.
FEWEST = 8
# Gaps are filled from the leading directions until the residual falls by less than this share.
_SETTLED, _MOST_FILLS = 0.02, 25
# Variation fades into the noise with more than this many directions within this factor of it.
_LINGERING, _NEAR_NOISE = 5, 3.0


@record
class Split:
    """`Y` is the sample over `outer(bands, samples)`, with its gaps filled.

    `vectors` are its singular vectors on the short side, and `energies` its squared singular values. The
    first `rank` stand above the noise. Unless `flat`, no white floor was found, and `rank` is half of them.
    """

    Y: Floats
    known: Bools
    bands: Floats
    samples: Floats
    vectors: Floats
    energies: Floats
    rank: int
    flat: bool

    @property
    def vanishing(self) -> int:
        """The singular values that are only rounding."""
        return int(np.count_nonzero(self.energies <= ROUNDING * self.energies.sum()))

    def is_exact(self, rank: int | None) -> bool:
        """Whether the data has a low rank and no noise. A total or a repeated band lowers it by less."""
        kept = len(self.energies) - self.vanishing
        if not self.vanishing or (self.flat and self.rank < kept):
            return False
        return kept <= (rank or 0) or 10 * self.vanishing >= len(self.energies)

    def has_misfit(self, rank: int | None = None) -> bool:
        """Whether the directions fade into the noise, as a measured scene's do, well past any known rank."""
        if not self.flat:
            return True
        if rank is not None and self.rank <= rank + 1:
            return False
        m, n = self.Y.shape
        edge = white_edge(self.energies[self.rank :].sum(), m, n, self.rank)
        return bool(np.sum(self.energies[: self.rank] < (_NEAR_NOISE * edge) ** 2) > _LINGERING)

    def singular_vectors(self, count: int) -> tuple[Floats, Floats]:
        """The first left and right ones, in columns."""
        wide = self.Y.shape[0] <= self.Y.shape[1]
        short = self.vectors[:, :count]
        strengths = np.sqrt(np.maximum(self.energies[:count], ROUNDING * self.energies.sum()))
        long = (self.Y.T if wide else self.Y) @ (short / strengths)
        return (short, long) if wide else (long, short)

    @cached_property
    def _leading(self) -> tuple[Floats, Floats]:
        return self.singular_vectors(self.rank)

    @property
    def basis(self) -> Floats:
        return self._leading[0]

    @cached_property
    def signal(self) -> Floats:
        return self.basis @ (self.basis.T @ self.Y)

    def fitted(self) -> Floats:
        """The signal in the units of the sample."""
        return self.signal * np.outer(self.bands, self.samples)

    @cached_property
    def squares(self) -> Floats:
        return np.square(self.Y - self.signal) * self.known

    def raw_squares(self, unit: float = 1.0) -> Floats:
        """The squared residuals of the sample over `unit`."""
        return self.squares * np.outer(np.square(self.bands / unit), np.square(self.samples))

    @cached_property
    def freedom(self) -> Floats:
        """The share of each entry's noise that stays in the residual."""
        left, right = (
            np.maximum(1 - np.square(vectors).sum(axis=1) / np.maximum(self.known.mean(axis=axis), 0.01), 0)
            for vectors, axis in zip(self._leading, (1, 0), strict=True)
        )
        return np.outer(left, right) * self.known

    def variance(self, rank: int) -> float:
        """Of an entry's residual beyond `rank` directions."""
        m, n = self.Y.shape
        return float(self.energies[rank:].sum() / max(self.known.sum() - rank * (m + n - rank), 1))

    def levels(self) -> tuple[Floats, Floats]:
        """The deviation of the residual in each band, and a factor for each sample."""
        typical = self.variance(self.rank)
        bands = (self.squares.sum(axis=1) + typical) / (self.freedom.sum(axis=1) + 1)
        samples = ((1 / bands) @ self.squares + 4) / (self.freedom.sum(axis=0) + 4)
        return np.sqrt(bands), np.sqrt(samples)

    def equalizers(self) -> tuple[Floats, Floats]:
        """The same up to a constant, with no rank assumed: the Dyson equalizer of Landa and Kluger (2025)."""
        middle = max(float(np.median(self.energies)), ROUNDING * self.energies.sum())
        shares = self.energies / (self.energies + middle)
        explained = (np.square(vectors) @ shares for vectors in self.singular_vectors(len(shares)))
        bands, samples = (np.sqrt(np.maximum(part, 1e-6) / np.maximum(1 - part, 1e-6)) for part in explained)
        return bands, samples

    def rescaled(self, bands: Floats, samples: Floats) -> "Split":
        Y = self.Y / np.outer(bands, samples)
        return _filled(Y, self.known, self.bands * bands, self.samples * samples)


def split(sample: Floats, bands: Floats | None = None, samples: Floats | None = None) -> Split:
    """Splits a sample in which every band and every column has some value."""
    bands = np.ones(len(sample)) if bands is None else bands
    samples = np.ones(sample.shape[1]) if samples is None else samples
    Y = sample / np.outer(bands, samples)
    known = ~np.isnan(Y)
    if not known.all():
        typical = np.nanmean(Y, axis=1)
        brightness = typical @ np.where(known, Y, 0.0) / np.maximum(typical**2 @ known, 1e-300)
        Y = np.where(known, Y, np.outer(typical, brightness))
    return _filled(Y, known, bands, samples)


def _filled(Y: Floats, known: Bools, bands: Floats, samples: Floats) -> Split:
    before = np.inf
    for step in range(_MOST_FILLS):
        energies, vectors = np.linalg.eigh(Y @ Y.T if len(Y) <= Y.shape[1] else Y.T @ Y)
        energies = np.maximum(energies[::-1], 0)
        found = directions_above_noise(energies, energies.sum(), *Y.shape)
        rank = len(energies) // 2 if found is None else found
        result = Split(Y, known, bands, samples, vectors[:, ::-1], energies, rank, found is not None)
        if known.all():
            break
        # Errors in the filling look like signal, so the rank that fills them grows by one at a time.
        basis = result.singular_vectors(min(max(rank, 1), step + 2))[0]
        residual = energies[basis.shape[1] :].sum()
        if residual > (1 - _SETTLED) * before:
            break
        before = residual
        for _ in range(3):
            Y = np.where(known, Y, basis @ (basis.T @ Y))
    return result
