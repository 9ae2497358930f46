"""A user's `noise=`, checked and turned into a model."""

import math
from typing import Any

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import dense_columns, extent
from unicone._core.errors import InputError
from unicone.noise.model import NoiseModel


def checked_noise(noise: Any, shape: tuple[int, int], X: Matrix | None = None) -> NoiseModel:
    """The model for data of this shape.

    `noise` is a model, "counts", or standard deviations: a number, one for each band, a row with one for
    each sample, or one for each entry. An infinite one gives its entry no weight. With X at hand, counts must
    not be negative, and a deviation may be NaN, zero or negative only where X is missing. Without it, NaN
    gives no weight.
    """
    if isinstance(noise, str):
        if noise != "counts":
            raise InputError(f"`noise` must be standard deviations or 'counts', not {noise!r}")
        noise = NoiseModel.counts()
    if not isinstance(noise, NoiseModel):
        return _of_deviations(noise, shape, X)
    m, n = shape
    for part, wanted in (
        (noise.bands, (m,)),
        (noise.samples, (n,)),
        (noise.entries, shape),
        (noise.signal, (m,)),
    ):
        if part is not None and part.shape[: len(wanted)] != wanted:
            raise InputError(f"`noise` is a model of other data: a part of shape {part.shape}, for {m} x {n}")
    if not 0 < (noise.gain or noise.deviation) < math.inf:
        raise InputError(f"`noise` must have a positive deviation, not {noise.deviation:.6g}")
    if noise.gain and X is not None and (lowest := extent(X)[0]) < 0:
        raise InputError(f"`noise='counts'` needs data with no negative entry, but X has {lowest:.6g}")
    return noise


def _of_deviations(noise: Any, shape: tuple[int, int], X: Matrix | None) -> NoiseModel:
    m, n = shape
    given = noise.toarray() if checks.is_sparse(noise) else checks.real_array("`noise`", noise)
    if given.dtype.kind == "b":
        raise InputError("`noise` must be standard deviations or 'counts', not true or false")
    if given.shape not in ((), (m,), (m, 1), (1, n), (m, n)):
        hint = "; transpose it" if given.shape == (n, m) else ""
        hint = f"; for one for each sample, give it the shape (1, {n})" if given.shape == (n,) else hint
        raise InputError(
            f"`noise` must be a number, {m} numbers (one for each band), or {m} x {n} as X is, "
            f"but its shape is {given.shape}{hint}"
        )
    deviations = given.reshape(given.shape + (1,) * (2 - given.ndim))
    deviations = deviations if given.dtype.kind == "f" else deviations.astype(np.float64)
    least = deviations.min(initial=np.inf)
    if not least > 0:
        deviations = _excused(deviations, shape, X)
    elif least == np.inf and deviations.size and X is not None:
        raise InputError("`noise` must be finite somewhere")
    # Rows or columns that only repeat reach the solvers as a scaling, which is faster.
    for axis in (1, 0):
        first = deviations[:, :1] if axis else deviations[:1]
        last = deviations[:, -1:] if axis else deviations[-1:]
        if np.array_equal(first, last) and (deviations == first).all():
            deviations = first
    if 1 not in deviations.shape or np.isinf(deviations.max(initial=0)):
        return NoiseModel(entries=np.broadcast_to(deviations, shape))
    typical = float(np.median(deviations)) if deviations.size else 1.0
    if deviations.size <= 1:
        return NoiseModel(typical)
    factors = deviations.ravel().astype(np.float64) / typical
    return NoiseModel(typical, factors) if len(deviations) > 1 else NoiseModel(typical, samples=factors)


def _excused(deviations: Floats, shape: tuple[int, int], X: Matrix | None) -> Floats:
    """Infinity in place of the deviations that are not positive, if no value depends on them."""
    bad = ~(deviations > 0)
    if X is None:
        wrong = deviations <= 0 if bad.size > 1 else bad
    else:
        wrong = np.broadcast_to(bad, shape) & ~np.isnan(dense_columns(X))
    if wrong.any():
        row, column = divmod(int(wrong.argmax()), wrong.shape[1])
        value = np.broadcast_to(deviations, wrong.shape)[row, column]
        places = [
            f"{name} {at}"
            for name, at, size in zip(("row", "column"), (row, column), bad.shape, strict=True)
            if size > 1
        ]
        place = f" at {', '.join(places)} (counting from 0)" if places else ""
        raise InputError(f"`noise` must be positive, but is {value:.6g}{place}")
    return np.where(bad, np.inf, deviations)
