"""Alternating minimization with momentum, for problems too large for Newton's method."""

import math

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats
from unicone._core.compiled.jit import kernel
from unicone.factor.minvol.fit import VolumeFit
from unicone.factor.minvol.result import Normalization

_FIRST_MOMENTUM, _MOST_MOMENTUM = 0.8, 0.98
_MOST_SWEEPS = 15
_GROUP = 8


class Alternating:
    """Lowers the majorizer over the columns of W in turn, then goes on along the last move."""

    #: A gain under this share of the excess error counts as none.
    tolerance = 1e-2

    def __init__(self) -> None:
        self._previous: Floats | None = None
        self._momentum = _FIRST_MOMENTUM

    def step(self, fit: VolumeFit, penalty: float) -> VolumeFit:
        """A fit with a lower objective, or `fit` itself if none is found."""
        W = _swept(fit, penalty)
        previous, self._previous = self._previous, W
        if previous is not None:
            trial = fit.moved(W + self._momentum * (W - previous))
            if (gain := fit.gain(trial, penalty)) > 0:
                # A small gain may only mean that the momentum overshoots, so a plain step checks it.
                self._previous = W if gain > self.tolerance * fit.excess else None
                self._momentum = min(self._momentum * 1.05, _MOST_MOMENTUM)
                return trial
            self._momentum /= 1.5
        trial = fit.moved(W)
        return trial if fit.gain(trial, penalty) > 0 else fit


def _swept(fit: VolumeFit, penalty: float) -> Floats:
    """W after some sweeps of exact updates, one column at a time. BLAS couples the groups of columns."""
    m, n = fit.model.X.shape
    B, columns = fit.majorizer(penalty), fit.W.T.copy()
    pull = B @ columns
    pull -= fit.gradient(penalty).T
    on_simplex = fit.model.normalization is Normalization.ENDMEMBERS
    groups = [(group, B[group, group].copy()) for group in threads.blocks(fit.rank, _GROUP)]
    # Sweeps are repeated while they cost less than the solve for H.
    for _ in range(min(math.ceil(3 * n / m), _MOST_SWEEPS)):
        threads.checkpoint()
        for group, within in groups:
            _update(within, pull[group] - B[group] @ columns, columns[group], on_simplex)
    return columns.T


@kernel(reorder=True)
def _update(B: Floats, slopes: Floats, rows: Floats, on_simplex: bool) -> None:
    """Minimizes over each nonnegative row in turn a quadratic with Hessian B, which falls along `slopes`."""
    for k in range(len(rows)):
        row, work, step = rows[k], slopes[k], 1 / B[k, k]
        for i in range(len(row)):
            work[i] = row[i] + step * work[i]
        level = _simplex_level(work) if on_simplex else 0.0
        for i in range(len(row)):
            updated = max(work[i] - level, 0.0)
            work[i], row[i] = updated - row[i], updated
        for later in range(k + 1, len(rows)):
            slope, weight = slopes[later], B[later, k]
            for i in range(len(row)):
                slope[i] -= weight * work[i]


@kernel(reorder=True, inner=True)
def _simplex_level(values: Floats) -> float:
    """The level above which the values' excesses sum to one, by Newton's method from below."""
    level = -np.inf
    while True:
        total, count = -1.0, 0.0
        for i in range(len(values)):
            above = values[i] > level
            total += values[i] if above else 0.0
            count += 1.0 if above else 0.0
        if count == 0 or not total / count > level:
            return level
        level = total / count
