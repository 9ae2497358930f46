"""What the solvers may ask of a loss. Its cost adds up over the samples, which is all that selection sees."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Bools, Floats, Ints, Matrix
from unicone._core.columns import dense_columns
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.noise.model import NoiseModel
from unicone.noise.residuals import plain_norms

# With more components than this, a fit uses few of them, and half of the bands determine it.
_FEW_COMPONENTS = 16


@record
class Group:
    """Samples that share weights: plain least squares on this W and X, whose residuals over `deviations`
    are the roots of their costs. None stands for 1.
    """

    W: Floats
    X: Matrix
    deviations: Floats | None


@record
class SubsetFits:
    """One row for each task: the abundances, the root of their cost, and whether none is lower.

    `complete` is false where the sample has gaps. A loss that has them at hand adds the unweighted lengths of
    the residuals and of the samples.
    """

    H: Floats
    roots: Floats
    proved: Bools
    complete: Bools
    plain: tuple[Floats, Floats] | None = None


#: Takes for each task a sample (None for one each), the components that it may use (None for all), and a
#: start or None.
Fitter: TypeAlias = Callable[[Ints | None, Bools | None, Floats | None], SubsetFits]


@record
class Loss(ABC):
    """A checked problem: the cost of `WH` against X under `noise`, plus `l1` times the sum of H."""

    W: Floats
    X: Matrix
    noise: NoiseModel | None
    sum_to_one: bool
    l1: float = 0.0
    is_vector: bool = False

    @abstractmethod
    def fitter(self, which: Any) -> Fitter:
        """Prepares a block of samples, which its tasks then number from 0."""

    @abstractmethod
    def chi_squares(self, which: Any, H: Floats, roots: Floats) -> Floats:
        """Of these samples, from their abundances and the roots of their costs."""

    @property
    def skips_zeros(self) -> bool:
        """Whether a sparse X is fitted in time and memory that follow its stored entries."""
        return False

    @property
    def is_even(self) -> bool:
        """Whether the cost is the squared error, up to one factor."""
        return self.noise is None or self.noise.kind == "white"

    def blocks(self, n: int, *, searched: bool = False) -> list[slice]:
        """Cuts n samples into blocks for `fitter`, which repay it and are soon solved, or `searched`."""
        m, r = self.W.shape
        entries = (
            self.X.nnz // max(self.X.shape[1], 1) if checks.is_sparse(self.X) and self.skips_zeros else m
        )
        work = 100_000 if searched else 1_000_000
        return threads.blocks(n, max(min(200_000 // (entries + r), work // (r * min(r, 120))), 8))

    def shared(self) -> Group | None:
        """All the samples, if those without gaps share weights."""
        return None

    def take(self, which: Any) -> Self:
        """The problem on some of the samples."""
        return replace(self, X=self.X[:, which], noise=self.noise and self.noise.columns(which))

    def known(self, which: Any) -> Bools:
        """The entries of these samples that have a weight."""
        X = dense_columns(self.X, which)
        if np.isinf(X).any():
            raise InputError("X has an infinite entry")
        if self.noise is None or self.noise.entries is None:
            return ~np.isnan(X)
        return ~np.isnan(X) & np.isfinite(self.noise.entries[:, which])

    def determined(self, which: Ints, k: int | None = None) -> tuple[Ints, int]:
        """The samples with enough left to give their abundances, or k of them, and their number of gaps."""
        (m, r), counts = self.W.shape, np.zeros(len(which), np.intp)
        # Nothing can be said of a component that shows only in the gaps.
        shows = (self.W != 0)[:, self.W.any(axis=0) & ~self.W.all(axis=0) & (r <= m)].T.astype(np.float32)
        for block in self.blocks(len(which)):
            gapped: Ints | slice
            part, gapped = which[block], slice(None)
            if checks.is_sparse(self.X) and self.skips_zeros:
                counts[block], gapped = m, np.flatnonzero(np.isnan(self.X[:, part].sum(axis=0)))
            known = self.known(part[gapped])
            counts[block][gapped] = known.sum(axis=0) * (shows @ known).all(axis=0)
        fewest = min(r - self.sum_to_one, 2 * (k or r), max(math.ceil(m / 2), _FEW_COMPONENTS), m)
        enough = counts >= max(fewest, 1)
        return which[enough], int((m - counts[enough]).sum())

    def plain_norms(self, H: Floats) -> tuple[Floats, Floats]:
        """The unweighted lengths of the residuals and of the samples, over the entries with a weight."""
        return plain_norms(self.X, self.W, H, self.noise.entries if self.noise else None)
