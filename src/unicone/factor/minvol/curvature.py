"""Second derivatives of the objective, for moves of W within a few directions.

With `W = QR` and a move `QA`, each function gives half the Hessian in A, indexed `[a, s, b, t]` for the
entries `A[a, s]` and `A[b, t]`.
"""

import math

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.sampling import sample_columns
from unicone.factor.minvol.fit import VolumeFit, ridged

_SUPPORTS_AT_ONCE = 256
# The Hessian only steers, so a sample serves. Past this rank nearly every column has its own support.
_MOST_COLUMNS, _MOST_SUPPORTS, _SHARED_SUPPORTS_RANK = 1 << 15, 1 << 11, 11


def volume_curvature(fit: VolumeFit, R: Floats) -> Floats:
    dual = R @ fit.inverse
    outside = np.eye(len(R)) - dual @ R.T
    return np.einsum("ab,st->asbt", outside, fit.inverse) - np.einsum("at,bs->asbt", dual, dual)


def error_curvature(fit: VolumeFit, R: Floats) -> Floats:
    """Of the squared error when H follows W.

    A column with abundances h, residual `Q rho` and support S contributes
    `|Ah|^2 - |R'Ah - A'rho|^2`, the second norm being that of the inverse of `W'W` on S. Columns with the
    same support share that inverse, so only their second moments are needed.
    """
    r, p = fit.rank, len(R)
    supports, moments = _moments_by_support(fit, R)
    gram = ridged(fit.gram)

    def of_block(block: slice) -> Floats:
        inverses = inverses_on(gram, supports[block])
        if fit.model.sum_to_one:
            sums = inverses.sum(axis=2)
            inverses -= sums[:, :, None] * (sums / sums.sum(axis=1, keepdims=True))[:, None, :]
        duals = R @ inverses
        h_h, h_rho, rho_rho = moments[block, :r, :r], moments[block, :r, r:], moments[block, r:, r:]
        cross = np.tensordot(duals, h_rho, (0, 0)).transpose(0, 2, 3, 1)
        direct = np.tensordot(np.eye(p) - duals @ R.T, h_h, (0, 0)) - np.tensordot(rho_rho, inverses, (0, 0))
        return direct.transpose(0, 2, 1, 3) + cross + cross.transpose(2, 3, 0, 1)

    parts = threads.run(of_block, threads.blocks(len(supports), _SUPPORTS_AT_ONCE))
    return sum(parts[1:], parts[0]) / fit.model.total


def inverses_on(matrix: Floats, subsets: Bools) -> Floats:
    """For each row of `subsets`, the inverse of that principal submatrix, with zeros around it."""
    inside = subsets[:, :, None] & subsets[:, None, :]
    return np.linalg.inv(np.where(inside, matrix, np.eye(len(matrix)))) * inside


def _moments_by_support(fit: VolumeFit, R: Floats) -> tuple[Bools, Floats]:
    """The distinct supports, and for each the second moments of `(h, rho)` over its columns."""
    H, correlations = _weighted_sample(fit)
    stacked = np.vstack([H, R @ fit.gram_inverse @ (correlations - fit.gram @ H)])
    bits = 1 << np.arange(fit.rank)
    codes, groups = np.unique(bits @ (H > 0), return_inverse=True)
    moments = np.zeros((len(codes), len(stacked), len(stacked)))
    _add_moments(np.ascontiguousarray(stacked.T), groups, moments)
    return codes[:, None] & bits > 0, moments


def _weighted_sample(fit: VolumeFit) -> tuple[Floats, Floats]:
    """Columns of H and `W'X`. Those on the cone's boundary are drawn apart, as a few may hold it in place."""
    most = _MOST_COLUMNS if fit.rank <= _SHARED_SUPPORTS_RANK else _MOST_SUPPORTS
    if fit.H.shape[1] <= most:
        return fit.H, fit.correlations
    inside = fit.H.all(axis=0)
    chosen, weights = [], []
    for kind in np.flatnonzero(inside), np.flatnonzero(~inside):
        if len(kind):
            chosen.append(sample_columns(kind[None], most)[0])
            weights.append(np.full(len(chosen[-1]), math.sqrt(len(kind) / len(chosen[-1]))))
    index, weight = np.concatenate(chosen), np.concatenate(weights)
    return fit.H[:, index] * weight, fit.correlations[:, index] * weight


@kernel
def _add_moments(rows: Floats, groups: Ints, moments: Floats) -> None:
    for j in range(len(rows)):
        group = groups[j]
        for a in range(rows.shape[1]):
            weight = rows[j, a]
            if weight != 0:
                for b in range(rows.shape[1]):
                    moments[group, a, b] += weight * rows[j, b]
