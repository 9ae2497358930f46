"""How the product WH stands to the data X."""

from typing import Any

import numpy as np

from unicone._core import checks, columns, threads
from unicone._core.arrays import Floats, Matrix
from unicone._core.errors import InputError
from unicone._core.records import record

_BLOCK_ENTRIES = 1 << 17
# On the squared cosine. It lets through a pixel that was rescaled in single precision.
_PARALLEL = 1 - 1e-12


@record
class FitToData:
    """`|X - WH| / |X|` where it is known, and whether every column of W is a multiple of a column of X."""

    relative_error: float | None
    from_pixels: bool


def described_fit(W: Floats, H: Matrix, X: Any, relative_error: float | None, from_pixels: bool) -> FitToData:
    """The fit as measured on X, or else as the caller states it."""
    if X is None:
        stated = None if relative_error is None else checks.number("relative_error", relative_error)
        return FitToData(stated, bool(from_pixels))
    if relative_error is not None:
        raise InputError("give X or `relative_error`, not both")
    X = checks.matrix("X", X)
    if X.shape != (W.shape[0], H.shape[1]):
        raise InputError(f"X is {X.shape[0]} x {X.shape[1]}, but WH is {W.shape[0]} x {H.shape[1]}")
    checks.require_finite("X", X)
    if columns.extent(X) == (0, 0):
        raise InputError("X is all zero, so no error is relative to it")
    measured = _measure(W, H, X, columns.unit_of(X))
    return FitToData(measured.relative_error, measured.from_pixels or bool(from_pixels))


def _measure(W: Floats, H: Matrix, X: Matrix, unit: float) -> FitToData:
    sizes = np.abs(W).max(axis=0)
    shapes = W / np.where(sizes > 0, sizes, 1.0)
    gram = shapes.T @ shapes
    sparse = checks.is_sparse(X)

    @np.errstate(over="ignore", invalid="ignore")
    def measure_block(block: slice) -> tuple[float, float, Any]:
        part = X[:, block].astype(np.float64) / unit
        weights = checks.finite_matrix("H", H[:, block]) * (sizes / unit)[:, None]
        products, norms = shapes.T @ part, (part * part).sum(axis=0)
        if sparse:
            error = norms.sum() + np.vdot(weights, gram @ weights - 2 * products)
        else:
            part -= shapes @ weights
            error = np.einsum("ij,ij->", part, part)
        parallel = (products > 0) & (products**2 > _PARALLEL * np.outer(gram.diagonal(), norms))
        return error, norms.sum(), parallel.any(axis=1)

    width = max(64, _BLOCK_ENTRIES // (W.shape[1] if sparse else max(W.shape)))
    errors, norms, found = zip(*threads.run(measure_block, threads.blocks(X.shape[1], width)), strict=True)
    if not np.isfinite(errors).all():
        raise InputError("WH is over 1e150 times the size of X, so it is no factorization of X")
    return FitToData(float(np.sqrt(max(sum(errors), 0.0) / sum(norms))), bool(np.any(found, axis=0).all()))
