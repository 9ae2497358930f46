"""The variance of every entry of X. The fit, the price of a nonzero, the rank and the error bars read it."""

import enum
import math
from collections.abc import Callable
from dataclasses import field, replace
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import blocks_of, column_norms, dense_columns
from unicone._core.records import record
from unicone.noise.residuals import by_block, over_stored

#: Added to every mean of a count, so that one which no component explains has a finite cost.
LEAST_MEAN = 1e-12
# The least mean of a count that a weight assumes.
_LEAST_WEIGHED = 0.01
# No measured sample is taken to be quieter than this, beside the typical one.
_QUIETEST = 0.02
# NumPy draws no Poisson count beyond 9e18, and long before that a normal one is as good.
_LARGEST_DRAWN = 1e15


class NoiseKind(enum.StrEnum):
    """What the variance of an entry depends on."""

    WHITE = "white"
    BAND = "band"
    SAMPLE = "sample"
    BAND_AND_SAMPLE = "band_and_sample"
    ENTRY = "entry"
    COUNTS = "counts"


@record
class NoiseModel:
    """Independent noise, with the variance `a + gain * mean + dispersion * mean^2` in each entry.

    For counts `a` is zero. Otherwise it is all the variance: the square of
    `deviation * bands[i] * samples[j] * entries[i, j]`, where a factor that is None counts as 1. An entry of
    X that is NaN is missing, and has no weight under any model.

    Attributes
    ----------
    deviation : float
        The standard deviation of a typical entry, or 1 where `entries` holds the deviations as given.
    bands, samples, entries : ndarray of shape (m,), (n,) and (m, n), or None
        Factors on it. An entry whose factor is NaN or infinite has no weight.
    gain : float
        The size of one count in the units of X, or 0 if X does not hold counts.
    dispersion : float
        0 for Poisson counts, and otherwise one over the size of a negative binomial.
    signal : ndarray of shape (m, k), or None
        In place of `samples`, directions that hold the signal. What a sample has beyond them gives its
        factor, so the model applies to samples that it has not seen.
    estimated : bool
        Whether the model comes from the data.
    misfit : bool
        Whether the data holds more than a few components and this noise, as measured scenes do.

    Examples
    --------
    >>> from unicone.noise import NoiseModel
    >>> NoiseModel.counts(dispersion=0.01).variances([[4.0, 100.0]])
    array([[  4.16, 200.  ]])
    """

    deviation: float = 1.0
    bands: Floats | None = None
    samples: Floats | None = None
    entries: Floats | None = None
    gain: float = 0.0
    dispersion: float = 0.0
    signal: Floats | None = field(default=None, repr=False)
    estimated: bool = False
    misfit: bool = False

    @classmethod
    def counts(cls, dispersion: float = 0.0) -> "NoiseModel":
        """Poisson counts, or negative binomial ones with the variance `mean + dispersion * mean^2`."""
        return cls(0.0, gain=1.0, dispersion=checks.number("dispersion", dispersion))

    @property
    def kind(self) -> NoiseKind:
        if self.gain:
            return NoiseKind.COUNTS
        if self.entries is not None:
            return NoiseKind.ENTRY
        if self.samples is None and self.signal is None:
            return NoiseKind.WHITE if self.bands is None else NoiseKind.BAND
        return NoiseKind.SAMPLE if self.bands is None else NoiseKind.BAND_AND_SAMPLE

    @property
    def separable(self) -> bool:
        """Whether scaling the bands and the samples makes the noise white."""
        return not self.gain and self.entries is None

    def describe(self) -> str:
        """A phrase such as "white noise of deviation 0.01 (estimated)"."""
        size = f"deviation {self.deviation:.3g}"
        counts = f"overdispersed counts, of variance mean + {self.dispersion:.2g} mean^2"
        phrase = {
            NoiseKind.WHITE: f"white noise of {size}",
            NoiseKind.BAND: f"noise that varies between bands, of typical {size}",
            NoiseKind.SAMPLE: f"noise that varies between samples, of typical {size}",
            NoiseKind.BAND_AND_SAMPLE: f"noise that varies between bands and samples, of typical {size}",
            NoiseKind.ENTRY: "an uncertainty for each entry",
            NoiseKind.COUNTS: counts if self.dispersion else "Poisson counts",
        }[self.kind]
        return f"{phrase} ({'estimated' if self.estimated else 'given'})"

    def rows(self, which: Any) -> "NoiseModel":
        """The model of `X[which]`."""
        bands, entries, signal = (_cut(part, which) for part in (self.bands, self.entries, self.signal))
        return replace(self, bands=bands, entries=entries, signal=signal)

    def columns(self, which: Any) -> "NoiseModel":
        """The model of `X[:, which]`."""
        if self.samples is None and self.entries is None:
            return self
        return replace(self, samples=_cut(self.samples, which), entries=_cut(self.entries, np.s_[:, which]))

    def scaled(self, factor: float) -> "NoiseModel":
        """The model of `X * factor`."""
        return replace(self, deviation=self.deviation * factor, gain=self.gain * factor)

    def transposed(self) -> "NoiseModel":
        """The model of `X.T`. Call `on` first."""
        entries = None if self.entries is None else self.entries.T
        return replace(self, bands=self.samples, samples=self.bands, entries=entries, signal=None)

    def on(self, X: Matrix) -> "NoiseModel":
        """The model of just these samples, with each one's factor measured if it has to be."""
        if self.signal is None:
            return self
        deviations = self.scales(X.shape[0], 0)[0][:, None]
        basis = np.linalg.qr(self.signal / (1.0 if self.bands is None else self.bands[:, None]))[0]
        levels = threads.run(lambda block: _levels(dense_columns(X, block) / deviations, basis), blocks_of(X))
        return replace(self, samples=np.concatenate([np.empty(0), *levels]), signal=None)

    def scales(self, m: int, n: int) -> tuple[Floats, Floats]:
        """A deviation for each band and a factor for each sample: all of a `separable` model."""
        bands = np.full(m, self.deviation) if self.bands is None else self.deviation * self.bands
        return bands, np.ones(n) if self.samples is None else self.samples

    def band_factors(self) -> Floats | None:
        """How noisy each band typically is beside the others, or None if the model does not say."""
        if self.entries is None:
            return self.bands
        return 1 / np.fmax(np.fmax(1 / self.entries, 0.0).mean(axis=1), 1e-300)

    def deviations(self, mean: Any) -> Floats:
        """The standard deviation of each entry, given the matrix of their means."""
        if self.gain:
            counts = np.maximum(np.divide(mean, self.gain), 0.0)
            return self.gain * np.sqrt(counts * (1 + self.dispersion * counts))
        if self.entries is not None and self.bands is None and self.samples is None:
            return (
                self.entries
                if self.deviation == 1
                else np.multiply(self.entries, self.deviation, dtype=float)
            )
        deviations = np.outer(*self.scales(*np.shape(mean)))
        return deviations if self.entries is None else deviations * self.entries

    def variances(self, mean: Any) -> Floats:
        """The variance of each entry, given the matrix of their means."""
        return np.square(self.deviations(mean), dtype=np.float64)

    def weights(self, X: Floats, mean: Floats | None = None) -> Floats:
        """One over the variance of each entry of a dense X, and zero where it is missing.

        Counts need their `mean`, for which X plus one count stands in before any fit.
        """
        return np.square(self.whitening(X, mean))

    def whitening(self, X: Floats, mean: Floats | None = None, least: float = _LEAST_WEIGHED) -> Floats:
        """The square roots of the `weights`, with no mean taken to be under `least` counts."""
        if self.gain:
            mean = X + self.gain if mean is None else np.maximum(mean, least * self.gain)
        factors = np.divide(1, self.on(X).deviations(X if mean is None else mean), dtype=np.float64)
        factors[np.isnan(X) | np.isnan(factors)] = 0.0
        return factors

    def draw(self, mean: Floats, rng: np.random.Generator) -> Floats:
        """Fresh data with this mean. An entry with no weight comes out as NaN."""
        if not self.gain:
            deviations = self.deviations(mean)
            return np.where(np.isinf(deviations), np.nan, mean + deviations * rng.standard_normal(mean.shape))
        rates = np.fmax(mean / self.gain, 0.0)
        if self.dispersion:
            rates = rates * rng.gamma(1 / self.dispersion, self.dispersion, mean.shape)
        counts = np.where(rates < _LARGEST_DRAWN, rng.poisson(np.minimum(rates, _LARGEST_DRAWN)), rates)
        return np.where(np.isnan(mean), np.nan, counts * self.gain)

    def standardized(self, X: Floats, mean: Floats) -> Floats:
        """The residuals of a dense X over their deviations, and zero where it is missing."""
        factors = self.whitening(X, mean, LEAST_MEAN)
        return np.where(factors > 0, X - mean, 0.0) * factors

    def chi_square(self, X: Matrix, W: Floats, H: Floats) -> Floats:
        """For each sample, the sum of its squared residuals over their variances. NaN where H is."""

        if self.gain:
            return self._over_counts(X, W, H, self._pearson, 1.0)

        def of_block(x: Floats, mean: Floats, at: slice) -> Floats:
            return np.square(column_norms(self.columns(at).standardized(x, mean)))

        return np.where(np.isnan(H).any(axis=0), np.nan, by_block(X, W, H, of_block))

    def deviance(self, X: Matrix, W: Floats, H: Floats) -> Floats:
        """For each sample, the cost that the solvers minimize: its chi-square, unless it holds counts.

        For those it is twice the log-likelihood that the fit loses to a perfect one.
        """
        return self._over_counts(X, W, H, self._deviances, 2.0) if self.gain else self.chi_square(X, W, H)

    def _over_counts(
        self, X: Matrix, W: Floats, H: Floats, term: Callable[[Floats, Floats], Floats], of_zero: float
    ) -> Floats:
        """Sums a term that for a Poisson zero is `of_zero` times the mean."""

        def in_counts(x: Floats, mean: Floats) -> Floats:
            return term(x / self.gain, np.maximum(mean / self.gain, 0.0) + LEAST_MEAN)

        if checks.is_sparse(X) and not self.dispersion:
            return of_zero / self.gain * (W.sum(axis=0) @ H) + over_stored(X.tocsc(), W, H, in_counts)
        return by_block(X, W, H, lambda x, mean, _: np.sum(in_counts(x, mean), axis=0, where=~np.isnan(x)))

    def _pearson(self, x: Floats, mean: Floats) -> Floats:
        return np.square(x - mean) / (mean * (1 + self.dispersion * mean))

    def _deviances(self, x: Floats, mean: Floats) -> Floats:
        c = self.dispersion
        rest = (x + 1 / c) * np.log1p(c * (mean - x) / (1 + c * x)) if c else mean - x
        return 2 * (rest + x * np.log(np.where(x > 0, x, 1.0) / mean))


def nonzero_price(bands: int, components: int) -> float:
    """The fall in chi-square that tells a component from noise in one sample: the BIC's or the RIC's."""
    return max(math.log(max(bands, 1)), 2 * math.log(max(components, 1)))


def _cut(part: Floats | None, which: Any) -> Floats | None:
    return None if part is None else part[which]


def _levels(Y: Floats, basis: Floats) -> Floats:
    """The deviation of each column beyond an orthonormal basis.

    It comes from steps between neighbouring bands, so a rare material's smooth spectrum is not called noise.
    """
    (m, k), known = basis.shape, np.isfinite(Y)
    Y = np.where(known, Y, 0.0)
    coordinates = basis.T @ Y
    gapped = np.flatnonzero(~known.all(axis=0))
    if gapped.size and k:
        grams = (known[:, gapped].T @ (basis[:, :, None] * basis[:, None]).reshape(m, -1)).reshape(-1, k, k)
        solved = np.linalg.solve(grams + 1e-12 * np.eye(k), coordinates.T[gapped, :, None])
        coordinates[:, gapped] = solved[..., 0].T
    steps = np.diff((Y - basis @ coordinates) * known, axis=0)
    share = 1 - np.square(np.diff(basis, axis=0)).sum() / max(2 * m - 2, 1)
    freedom = (2 * m - 2) * share * (known.sum(axis=0) - k) / max(m - k, 1)
    levels = np.sqrt(np.square(steps).sum(axis=0) / np.maximum(freedom, 1))
    return np.where(freedom > 4, np.maximum(levels, _QUIETEST), 1.0)
