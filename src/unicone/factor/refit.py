"""Improving W while H keeps to its sparsity budget."""

from typing import Any

import numpy as np

from unicone._core import checks, progress, threads
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import column_norms
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.factor.metrics import directions
from unicone.factor.weighted import checked_table
from unicone.noise import NoiseModel, nnls
from unicone.sparse import SparseResult, sparse_nnls

# A round that lowers the root of the cost by less than this share of it is the last.
_SETTLED = 1e-3


@record
class Refit:
    """The result of `refit_endmembers`.

    Attributes
    ----------
    W, H : ndarray
        The refitted components, in their first order, and the best sparse H for them.
    relative_error : float
        `|X - WH| / |X|` in the Frobenius norm.
    errors : ndarray
        The relative error with the given W and after each round. Without `noise` it never rises.
    chi_square : float
        The sum of the squared residuals over their variances, which are 1 without `noise`.
    """

    W: Floats
    H: Floats
    relative_error: float
    errors: Floats
    chi_square: float


def refit_endmembers(
    W: Any,
    X: Any,
    *,
    noise: Any = None,
    k: int | None = None,
    budget: int | None = None,
    sum_to_one: bool = False,
    max_iter: int = 30,
    n_jobs: int | None = None,
) -> Refit:
    """Lowers `|X - WH|` over W >= 0 and sparse H >= 0, by exact steps in each, starting from W.

    Parameters
    ----------
    W : array_like, (m, r)
        The nonnegative start. Its columns keep their lengths, unless `sum_to_one` fixes their scale.
    X : array_like or sparse matrix, (m, n)
        The data. An entry that is NaN has no weight.
    noise : float, array_like, "counts" or NoiseModel, optional
        As in `nnls`. Both steps then lower the chi-square, or for counts the deviance.
    k, budget : int
        The most nonzeros in each column of H, and in all of H. Give at least one.
    sum_to_one : bool
        Whether each column of H sums to one.
    max_iter : int
        The most rounds.
    n_jobs : int, optional
        The number of threads. The default is every core.

    Returns
    -------
    Refit

    Examples
    --------
    >>> from unicone.factor import refit_endmembers
    >>> from unicone.synthetic import smooth_spectra, sparse_abundances
    >>> W = smooth_spectra(30, 3)
    >>> refit = refit_endmembers(W + 0.05, W @ sparse_abundances(3, 200, 2), k=2)
    >>> bool(refit.relative_error < refit.errors[0] / 3)
    True
    """
    W = checks.finite_matrix("W", W).copy()
    checks.require_nonnegative("W", W)
    X, _, model, _ = checked_table(X, 1, noise)
    if k is None and budget is None:
        raise InputError("refitting needs a limit on the nonzeros of H: give `k` or `budget`")
    budget = None if budget is None else checks.integer("budget", budget)
    rounds = checks.integer("max_iter", max_iter)
    used = None if noise is None else model

    def solve(W: Floats) -> tuple[SparseResult, float]:
        fit = sparse_nnls(W, X, noise=used, k=k, budget=budget, sum_to_one=sum_to_one)
        return fit, fit.relative_error if used is None else float(
            np.nansum(used.deviance(X, W, fit.H))
        ) ** 0.5

    with threads.limit(n_jobs), progress.task("Refitting the components", rounds) as advance:
        fit, cost = solve(W)
        errors = [fit.relative_error]
        for _ in range(rounds):
            better = _best_components(W, fit.H, X, used, keep_lengths=not sum_to_one)
            refitted, lower = solve(better)
            if lower >= cost:
                break
            W, fit, cost, settled = better, refitted, lower, lower > (1 - _SETTLED) * cost
            errors.append(fit.relative_error)
            advance(1)
            if settled:
                break
    return Refit(W, fit.H, fit.relative_error, np.array(errors), fit.chi_square)


def _best_components(
    W: Floats, H: Floats, X: Matrix, noise: NoiseModel | None, *, keep_lengths: bool
) -> Floats:
    """The best W >= 0 for H. What H does not use, or X does not determine, stays as it was."""
    best = nnls(H.T, X.T, noise=noise and noise.transposed()).H.T
    best = np.where(np.isnan(best), W, best)
    if keep_lengths:
        best = directions(best) * column_norms(W)
    return np.where(best.any(axis=0), best, W)
