"""X with its rows scaled, for weights by band: read once, never copied, and still measured unweighted."""

from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import column_norms, float_columns
from unicone._core.records import record
from unicone.leastsq.dictionary import qr

_BLOCK_ENTRIES = 1 << 15


@record
class Shadow:
    """What the unweighted errors of any H need: W and X in a basis of W's span, and X's square outside it.

    Each column of X is over its length, which is in `norms`.
    """

    W: Floats
    coordinates: Floats
    outside: Floats
    norms: Floats

    def residual_norms(self, H: Floats) -> Floats:
        lengths = np.empty(len(self.norms))

        def measure(at: slice) -> None:
            scales = np.where(self.norms[at] > 0, self.norms[at], 1.0)
            inside = self.W @ H[:, at]
            inside /= scales
            inside -= self.coordinates[:, at]
            with np.errstate(over="ignore"):
                lengths[at] = scales * np.sqrt(np.einsum("ij,ij->j", inside, inside) + self.outside[at])

        threads.run(measure, threads.blocks(len(lengths), 1 + _BLOCK_ENTRIES // len(self.W)))
        # A fit that must sum to one can dwarf its sample.
        dwarfed = np.flatnonzero(np.isinf(lengths))
        lengths[dwarfed] = column_norms(self.W @ H[:, dwarfed])
        return lengths


class RowScaled:
    """Stands for `factors[:, None] * X` in the solvers. Their pass over it fills `shadow`."""

    def __init__(self, X: Matrix, factors: Floats, W: Floats) -> None:
        self.X, self.factors, self.shape = X, factors, X.shape
        self._joined: tuple[Floats, Floats] | None = None
        self.basis, triangle = qr(W)
        self.shadow = Shadow(triangle, np.empty((len(triangle), X.shape[1])), *np.empty((2, X.shape[1])))

    def beside(self, basis: Floats) -> Floats:
        """What multiplies X to give the products of this matrix with `basis`, then the shadow's."""
        known = self._joined
        if known is None or known[0] is not basis:
            known = self._joined = basis, np.hstack([basis * self.factors[:, None], self.basis])
        return known[1]

    def __getitem__(self, key: tuple[slice, Any]) -> Matrix:
        columns, factors = float_columns(self.X, key[1]), self.factors[:, None]
        return columns.multiply(factors).tocsc() if checks.is_sparse(columns) else columns * factors
