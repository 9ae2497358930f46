"""Samples and a library in the units of their noise, with an allowance for where the library is imperfect."""

from dataclasses import replace
from typing import Any

import numpy as np

from unicone import leastsq
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.columns import unit_of
from unicone._core.records import record
from unicone.noise import NoiseModel

# In counts: added to each mean before it is weighed.
_LEAST_MEAN = 0.1
# Past this many components, a Gram matrix for each sample costs more than solving the sample alone.
_MOST_IN_GRAMS = 128
# A chi-square is too high beyond this many deviations: about one sample in a million, with its skew.
_TOO_HIGH = 6.0
# A sample that is fitted to this share of its norm lacks nothing that matters.
_NEGLIGIBLE = 1e-3
# What a library lacks is smooth, so it lies in about this many directions.
_LACKING_DIRECTIONS = 3
# Under misfit a sample is judged by its own residual plus this share of the typical one, and is odd if it
# has this many times the typical one.
_SHARED_MISFIT, _ODD = 0.1, 10.0


@record
class Misfit:
    """How the typical sample departs from the library by more than noise.

    `variance` is its mean squared residual in the units of the noise, and `share` the same as a part of the
    sample. Smooth residuals say less than so many independent bands would, by the factor `inflation`. `shape`
    evens out the ways in which the library's own spectra vary, since a material in the data differs from its
    entry in those ways too. A library of `distinct` materials has no look-alikes to choose among.
    """

    variance: float
    inflation: float
    shape: Floats | None = None
    share: float = 0.0
    distinct: bool = False


@record
class Likelihood:
    """Sample j has the chi-square `weights[j] * sum(V[:, j] * (Y[:, j] - A h)^2)`. V is None if all ones.

    `count` is the size of one count in Y, if it holds counts.
    """

    A: Floats
    Y: Floats
    V: Floats | None
    weights: Floats
    count: float = 0.0

    @classmethod
    def of(cls, W: Floats, X: Floats, noise: NoiseModel, mean: Floats | None = None) -> "Likelihood":
        """Counts need their `mean`, for which X stands in before any fit."""
        noise, gaps = noise.on(X), np.isnan(X)
        if noise.separable and not gaps.any():
            bands, samples = noise.scales(*X.shape)
            return cls(W / bands[:, None], X / bands[:, None], None, samples**-2.0)
        unit = unit_of(W)
        factors = noise.whitening(X, None if mean is None else mean + _LEAST_MEAN * noise.gain) * unit
        Y = np.where(gaps, 0.0, X / unit)
        return cls(W / unit, Y, factors * factors, np.ones(X.shape[1]), noise.gain / unit)

    def samples(self, which: Any) -> "Likelihood":
        V = None if self.V is None else self.V[:, which]
        return replace(self, Y=self.Y[:, which], V=V, weights=self.weights[which])

    def components(self, which: Any) -> "Likelihood":
        return replace(self, A=self.A[:, which])

    def shaped(self, misfit: Misfit | None) -> "Likelihood":
        if misfit is None or misfit.shape is None or self.V is not None:
            return self
        return replace(self, A=misfit.shape @ self.A, Y=misfit.shape @ self.Y)

    def tempered(self, levels: Floats) -> "Likelihood":
        """With each sample's variances multiplied by its level."""
        return replace(self, weights=self.weights / levels)

    def products(self, B: Floats) -> Floats:
        """`A' V B` without the weights: one matrix for all the samples, or one for each."""
        if self.V is None:
            return (self.A.T @ B)[None]
        rows = [self.V.T @ (column[:, None] * B) for column in self.A.T]
        return np.stack(rows, axis=1) if rows else np.zeros((len(self.weights), 0, B.shape[1]))

    def inverses(self) -> Floats:
        """Of the Gram matrices without the weights, with just the ridge that singular ones need."""
        grams = self.products(self.A)
        ridges = 1e-13 * np.trace(grams, axis1=1, axis2=2) + 1e-200
        return np.linalg.inv(grams + ridges[:, None, None] * np.eye(grams.shape[1]))

    def weighed(self, Z: Floats) -> Floats:
        return Z if self.V is None else Z * self.V

    def correlations(self) -> Floats:
        """`A' V y` for each sample, in rows, without the weights."""
        return self.weighed(self.Y).T @ self.A

    def chi_square(self, H: Floats | None = None) -> Floats:
        residuals = self.Y if H is None else self.Y - self.A @ H
        return np.einsum("ij,ij->j", self.weighed(residuals), residuals) * self.weights

    def freedom(self, H: Floats) -> Floats:
        """What the chi-square of a least-squares H should be."""
        bands = len(self.Y) if self.V is None else np.count_nonzero(self.V, axis=0)
        return np.maximum(bands - np.count_nonzero(H, axis=0), 1.0)

    def least_squares(self) -> Floats:
        if self.V is None:
            return leastsq.nnls(self.A, self.Y).H
        if self.A.shape[1] <= _MOST_IN_GRAMS:
            correlations = np.ascontiguousarray(self.correlations().T)
            return leastsq.nnls_grams(leastsq.weighted_grams(self.A, self.V), correlations)
        pairs = zip(np.sqrt(self.V.T), self.Y.T, strict=True)
        return np.column_stack([leastsq.nnls(self.A * root[:, None], y * root).H for root, y in pairs])


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Each row of `vectors` times its own matrix, or the only one."""
    return vectors @ matrices[0].T if len(matrices) == 1 else (matrices @ vectors[:, :, None])[:, :, 0]


def fitted(W: Floats, X: Floats, noise: NoiseModel) -> tuple[Likelihood, Floats]:
    """The likelihood, and the H that is best under it. Counts are weighed by a first fit."""
    likelihood = Likelihood.of(W, X, noise)
    H = likelihood.least_squares()
    if noise.gain:
        likelihood = Likelihood.of(W, X, noise, W @ H)
        H = likelihood.least_squares()
    return likelihood, H


def without_gaps(W: Floats, X: Floats, noise: NoiseModel) -> Floats:
    """X with each missing entry replaced by its least-squares fit."""
    gapped = np.flatnonzero(np.isnan(X).any(axis=0))
    if not gapped.size:
        return X
    filled, part = X.copy(), X[:, gapped]
    filled[:, gapped] = np.where(np.isnan(part), W @ fitted(W, part, noise.columns(gapped))[1], part)
    return filled


def judged(
    likelihood: Likelihood, H: Floats, noise: NoiseModel, misfit: Misfit | None
) -> tuple[Floats, Bools]:
    """By what factor each sample's residual raises its variances, and whether it is beyond all reason."""
    chi_square, freedom = likelihood.chi_square(H), likelihood.freedom(H)
    if noise.gain and likelihood.V is not None:
        # One count where a hundredth was expected would wreck a chi-square, but not a deviance.
        counts = np.where(likelihood.V > 0, likelihood.Y, np.nan)
        A = np.column_stack([likelihood.A, np.full(len(counts), _LEAST_MEAN * likelihood.count)])
        chi_square = replace(noise, gain=likelihood.count).deviance(
            counts, A, np.vstack([H, np.ones(H.shape[1])])
        )
    if misfit is not None and not noise.gain:
        ratios = chi_square / freedom / misfit.variance
        levels = misfit.variance * misfit.inflation * (ratios + _SHARED_MISFIT) / (1 + _SHARED_MISFIT)
        return levels, (ratios > _ODD) & (chi_square > _ODD * misfit.share * likelihood.chi_square())
    excess = np.maximum(chi_square - freedom - _TOO_HIGH * (np.sqrt(2 * freedom) + 2), 0.0)
    odd = excess > 0
    if odd.any():
        odd &= likelihood.chi_square(H) > _NEGLIGIBLE**2 * likelihood.chi_square()
    levels = 1 + excess / (freedom if noise.gain else _LACKING_DIRECTIONS)
    return levels * (1.0 if misfit is None else misfit.inflation), odd


def most_used(likelihood: Likelihood, H: Floats, most: int) -> Ints:
    """The components that carry the most of the samples' fits, each sample counting alike."""
    parts = H * np.linalg.norm(likelihood.A, axis=0)[:, None]
    use = (parts / np.maximum(parts.sum(axis=0), np.finfo(np.float64).tiny)).sum(axis=1)
    return np.sort(np.argsort(-use, kind="stable")[: min(most, np.count_nonzero(use))])
