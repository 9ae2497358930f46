"""Counts: the cost of a sample is its deviance, twice the log-likelihood that it loses to a perfect fit."""

from functools import cached_property
from typing import Any

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Bools, Floats, Ints, Matrix
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.noise.losses.base import Fitter, Loss, SubsetFits
from unicone.noise.losses.counts_kernel import fit_counts
from unicone.noise.model import NoiseModel


@record
class CountLoss(Loss):
    """Poisson's is convex, so a fit that converges is proved best. With a dispersion it need not be."""

    noise: NoiseModel

    def __post_init__(self) -> None:
        if self.W.min() < 0:
            raise InputError(
                f"`noise='counts'` needs a W with no negative entry, but it has {self.W.min():.6g}"
            )

    @property
    def skips_zeros(self) -> bool:
        return not self.noise.dispersion

    def fitter(self, which: Any) -> Fitter:
        gain, dispersion = self.noise.gain, self.noise.dispersion
        pointers, rows, values = self._listed(self.X[:, which])
        if np.isinf(values).any():
            raise InputError("X has an infinite entry")
        gaps = np.append(0, np.cumsum(np.isnan(values)))
        complete = np.diff(gaps[pointers]) == 0
        entries = pointers.astype(np.intp), rows.astype(np.intp), values.astype(np.float64) / gain

        def fit(samples: Ints | None, allowed: Bools | None, start: Floats | None) -> SubsetFits:
            samples = np.arange(len(complete)) if samples is None else samples
            H, costs, converged = fit_counts(
                *self._atoms, entries, samples, allowed, start, dispersion, self.sum_to_one, self.l1
            )
            return SubsetFits(
                H, np.sqrt(np.maximum(costs, 0.0)), converged & (dispersion == 0), complete[samples]
            )

        return fit

    def chi_squares(self, which: Any, H: Floats, roots: Floats) -> Floats:
        return self.noise.chi_square(self.X[:, which], self.W, H)

    @cached_property
    def _atoms(self) -> tuple[Floats, Floats]:
        """W in counts, and the sums of its columns."""
        atoms = np.divide(self.W, self.noise.gain, order="C")
        return atoms, atoms.sum(axis=0)

    def _listed(self, X: Matrix) -> tuple[Ints, Ints, Floats]:
        """The entries by column. Under Poisson's law a zero costs just its mean, so zeros are left out."""
        if checks.is_sparse(X) and self.skips_zeros:
            return X.indptr, X.indices, X.data
        samples = (X.toarray() if checks.is_sparse(X) else X).T
        listed = samples != 0 if self.skips_zeros else np.ones(samples.shape, np.bool_)
        return np.append(0, np.cumsum(listed.sum(axis=1))), np.nonzero(listed)[1], samples[listed]
