"""Centring the faces of a cone on the columns that lie on them, where all the rest is noise.

Noise scatters such columns to both sides of a face. The purest columns then give too narrow a cone, and
minimum volume too wide a one. Once the abundances that noise alone explains are zero, the fit is unbiased.
"""

import numpy as np

from unicone._core import progress
from unicone._core.arrays import Floats, Ints
from unicone._core.records import record
from unicone.factor.auto.mean_shift import unit_columns
from unicone.sparse import pareto_fronts

#: Each step tries every support, so its cost doubles with the rank.
HIGHEST_RANK = 12
# A nonzero must lower the squared error of its column by this many variances of the noise.
_PRICE = 3.0
_STEPS, _MOST_MOMENTUM = 25, 0.8
# In variances for each column: a step that gains less is idle, and two costs this close are equal.
_IDLE, TIE = 1e-3, 0.02
_FEWEST_COLUMNS, _MOST_COLUMNS, _SUPPORTS_A_STEP = 2000, 20_000, 1 << 20


@record
class Sharpened:
    """Sparse abundances, and their `cost` for each column, in variances of the noise."""

    H: Floats
    cost: float


def affordable_columns(rank: int) -> int:
    return int(np.clip(_SUPPORTS_A_STEP >> rank, _FEWEST_COLUMNS, _MOST_COLUMNS))


def sharpen(Y: Floats, sources: Floats, deviation: float) -> Sharpened:
    """Lowers `|Y - WH|^2 / deviation^2 + price * nonzeros(H)` from `W = sources`, with momentum."""
    Y = Y / deviation
    W = previous = unit_columns(sources)
    best, idle = Sharpened(np.empty(0), np.inf), 0
    with progress.task("Sharpening the endmembers", _STEPS) as advance:
        for step in range(_STEPS):
            fronts = pareto_fronts(W, Y)
            costs = fronts.costs + _PRICE * np.arange(len(fronts.costs))[:, None]
            levels: Ints = costs.argmin(axis=0)
            current = Sharpened(fronts.at(levels).H, float(costs.min(axis=0).mean()))
            idle = 0 if current.cost < best.cost - _IDLE else idle + 1
            best = current if current.cost < best.cost else best
            if idle == 2:
                break
            moments = current.H @ current.H.T
            fitted = unit_columns(W + np.linalg.lstsq(moments, current.H @ Y.T - moments @ W.T)[0].T)
            W, previous = fitted + min(step / (step + 3), _MOST_MOMENTUM) * (fitted - previous), fitted
            advance(1)
    return best
