"""X with its rows scaled, for weights by band: read once, never copied, and still measured unweighted."""

from typing import Any

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import float_columns, residual_norms
from unicone._core.records import record


@record
class Shadow:
    """What the unweighted errors of any H need: W and X in a basis of W's span, and X's length outside."""

    W: Floats
    coordinates: Floats
    outside: Floats
    norms: Floats

    def residual_norms(self, H: Floats) -> Floats:
        inside = residual_norms(self.W, self.coordinates, H)
        unit = np.maximum(np.maximum(inside, self.outside), 1e-300)
        return unit * np.sqrt(np.square(inside / unit) + np.square(self.outside / unit))


class RowScaled:
    """Stands for `factors[:, None] * X` in the solvers. Their pass over it fills `shadow`."""

    def __init__(self, X: Matrix, factors: Floats, W: Floats) -> None:
        self.X, self.factors, self.shape = X, factors, X.shape
        self.basis, triangle = np.linalg.qr(W)
        self.shadow = Shadow(triangle, np.empty((len(triangle), X.shape[1])), *np.empty((2, X.shape[1])))

    def __getitem__(self, key: tuple[slice, Any]) -> Matrix:
        columns, factors = float_columns(self.X, key[1]), self.factors[:, None]
        return columns.multiply(factors).tocsc() if checks.is_sparse(columns) else columns * factors
