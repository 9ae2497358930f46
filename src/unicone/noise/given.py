"""A user's `noise=`, checked and turned into a model."""

import math
from typing import Any

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import dense_columns, extent
from unicone._core.errors import InputError
from unicone._core.sampling import sample_columns
from unicone.noise.model import NoiseModel

# The typical deviation is the median in this many samples.
_TYPICAL_OF = 200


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
    deviations = np.asarray(given, np.float64).reshape(given.shape + (1,) * (2 - given.ndim))
    if not deviations.min(initial=1.0) > 0:
        deviations = _excused(deviations, shape, X)
    if not np.isfinite(deviations.min(initial=np.inf)) and deviations.size:
        raise InputError("`noise` must be finite somewhere")
    # Rows or columns that only repeat reach the solvers as a scaling, which is faster.
    for axis in (1, 0):
        first = deviations[:, :1] if axis else deviations[:1]
        last = deviations[:, -1:] if axis else deviations[-1:]
        if np.array_equal(first, last) and (deviations == first).all():
            deviations = first
    some = sample_columns(deviations, _TYPICAL_OF)
    finite = some[np.isfinite(some)]
    typical = float(np.median(finite)) if finite.size else 1.0
    factors = deviations / typical
    if factors.size <= 1:
        return NoiseModel(typical)
    if 1 not in factors.shape or np.isinf(factors.max()):
        return NoiseModel(typical, entries=np.broadcast_to(factors, shape))
    return NoiseModel(typical, factors[:, 0]) if len(factors) > 1 else NoiseModel(typical, samples=factors[0])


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
