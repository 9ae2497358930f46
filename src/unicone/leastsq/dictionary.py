"""The matrix W, prepared once for many columns."""

import math
from functools import cached_property

import numpy as np

from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, aligned_zeros, if_greater, load, spread, sqrt, store
from unicone.leastsq.kernels.tableau import padded_width

# Unit atoms this close differ only by the rounding of their scaling.
_SAME = 1e-15


class Dictionary:
    """A finite matrix with its columns scaled to unit length, so that no answer depends on their scale.

    Attributes
    ----------
    W : the matrix as given.
    norms : the lengths of its columns.
    atoms : its unit columns. Zero columns stay zero.
    padded_atoms : the same, as wide as a tableau.
    """

    def __init__(self, W: Floats) -> None:
        m, r = W.shape
        self.W = W
        self.padded_atoms = np.zeros((m, padded_width(r)))
        self.padded_atoms[:, :r] = W
        norms = np.empty((1, padded_width(r)))
        normalize_columns(self.padded_atoms, norms)
        self.atoms, self.norms = self.padded_atoms[:, :r].copy(), norms[0, :r]

    @cached_property
    def padded_gram(self) -> Floats:
        """The Gram matrix of the atoms, as wide as a tableau."""
        r = len(self.norms)
        if r <= 2 * LANES:
            return self.atoms.T.dot(self.padded_atoms)
        gram = aligned_zeros(r, padded_width(r))
        np.matmul(self.atoms.T, self.atoms, out=gram[:, :r])
        return gram

    @property
    def basis(self) -> Floats:
        """Q in `atoms = QR`, with `min(m, r)` orthonormal columns."""
        return self._qr[0]

    @property
    def triangle(self) -> Floats:
        """R in `atoms = QR`."""
        return self._qr[1]

    @cached_property
    def padded_triangle(self) -> Floats:
        return padded(self.triangle)

    @cached_property
    def reduced(self) -> "Dictionary":
        """W in the coordinates of `basis`."""
        return Dictionary(self.triangle * self.norms)

    @cached_property
    def condition(self) -> float:
        """The condition number of the atoms: infinite if they are more than the rows, or one is zero."""
        m, r = self.W.shape
        return float(np.linalg.cond(self.triangle)) if m >= r and self.norms.all() else math.inf

    def repeated(self, sum_to_one: bool) -> Bools:
        """The atoms that an earlier one can replace in any fit: equal to it, or parallel if sums are free."""
        first, second = self._parallel_pairs
        same = np.abs(self.norms[first] - self.norms[second]) <= _SAME * self.norms[first]
        repeated = np.zeros(len(self.norms), np.bool_)
        repeated[second[same] if sum_to_one else second] = True
        return repeated

    @cached_property
    def _parallel_pairs(self) -> tuple[Ints, Ints]:
        """For each atom that has a parallel one before it, the first such."""
        close = np.triu(self.padded_gram[:, : len(self.norms)] > 1 - 1e-13, 1)
        second = np.flatnonzero(close.any(axis=0))
        first = close[:, second].argmax(axis=0)
        same = np.linalg.norm(self.atoms[:, first] - self.atoms[:, second], axis=0) <= _SAME
        return first[same], second[same]

    @cached_property
    def _qr(self) -> tuple[Floats, Floats]:
        return qr(self.atoms)


def qr(matrix: Floats) -> tuple[Floats, Floats]:
    """The thin QR factorization, in C order. On a small matrix NumPy's wrapper takes longer than LAPACK."""
    if min(matrix.shape) > 4 * LANES:
        basis, triangle = np.linalg.qr(matrix)
        return np.ascontiguousarray(basis), np.ascontiguousarray(triangle)
    from scipy.linalg import lapack

    packed, scalars = lapack.dgeqrf(matrix)[:2]
    rank, places = len(scalars), np.arange(matrix.shape[1])
    triangle = np.multiply(packed[:rank], places[:rank, None] <= places, order="C")
    return np.ascontiguousarray(lapack.dorgqr(packed[:, :rank], scalars)[0]), triangle


def padded(matrix: Floats) -> Floats:
    """A copy that is as wide as a tableau."""
    rows, r = matrix.shape
    wide = aligned_zeros(rows, padded_width(r))
    wide[:, :r] = matrix
    return wide


@kernel(allocates=False)
def normalize_columns(matrix: Floats, norms: Floats) -> None:
    """Scales nonzero columns to unit length, without overflow, and puts their lengths in `norms[0]`.

    The width is a multiple of `LANES`. A column that is not finite gets the length NaN.
    """
    for c in range(0, matrix.shape[1], LANES):
        peaks = spread(1e-300)
        for i in range(len(matrix)):
            entries = load(matrix, i, c)
            entries = if_greater(entries, 0.0, entries, 0.0 - entries)
            peaks = if_greater(entries, peaks, entries, peaks)
        scales, squares = 1.0 / peaks, spread(0.0)
        for i in range(len(matrix)):
            entries = load(matrix, i, c) * scales
            squares += entries * entries
        lengths = sqrt(squares)
        store(norms, 0, c, lengths * peaks)
        shrink = if_greater(lengths, 0.0, 1.0 / lengths, 0.0)
        for i in range(len(matrix)):
            store(matrix, i, c, load(matrix, i, c) * scales * shrink)
