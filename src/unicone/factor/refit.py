"""Improving W while H keeps to its sparsity budget."""

from typing import Any

import numpy as np

from unicone._core import checks, progress, threads
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import column_norms, combine, unit_of
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.factor import data
from unicone.factor.metrics import divided
from unicone.leastsq import nnls_gram
from unicone.sparse import sparse_nnls

# A round that lowers the error by less than this share of it is the last.
_SETTLED = 1e-3


@record
class Refit:
    """The result of `refit_endmembers`.

    Attributes
    ----------
    W, H : ndarray
        The refitted spectra, in their first order, and the best sparse H for them.
    relative_error : float
        `|X - WH| / |X|` in the Frobenius norm.
    errors : ndarray
        The relative error with the given W and after each round. It never rises.
    """

    W: Floats
    H: Floats
    relative_error: float
    errors: Floats


def refit_endmembers(
    W: Any,
    X: Any,
    *,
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
        Finite data.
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
    """
    W = checks.finite_matrix("W", W).copy()
    checks.require_nonnegative("W", W)
    X, _ = data.checked(X, 1)
    if k is None and budget is None:
        raise InputError("refitting needs a limit on the nonzeros of H: give k or budget")
    budget = None if budget is None else checks.integer("budget", budget)
    rounds = checks.integer("max_iter", max_iter)
    with threads.limit(n_jobs), progress.task("Refitting the endmembers", rounds) as advance:
        fit = sparse_nnls(W, X, k=k, budget=budget, sum_to_one=sum_to_one)
        errors, unit = [fit.relative_error], unit_of(X)
        for _ in range(rounds):
            spectra = best_spectra(W, fit.H, X, unit, keep_lengths=not sum_to_one)
            refitted = sparse_nnls(spectra, X, k=k, budget=budget, sum_to_one=sum_to_one)
            if refitted.relative_error >= errors[-1]:
                break
            W, fit = spectra, refitted
            errors.append(fit.relative_error)
            advance(1)
            if errors[-1] > (1 - _SETTLED) * errors[-2]:
                break
    return Refit(W, fit.H, fit.relative_error, np.array(errors))


def best_spectra(W: Floats, H: Floats, X: Matrix, unit: float, *, keep_lengths: bool) -> Floats:
    """The best W >= 0 for H. A spectrum that H does not use stays as it was."""
    peaks = H.max(axis=1)
    rows = divided(H, peaks[:, None])
    best = divided(nnls_gram(rows @ rows.T, combine(X, rows, unit).T.copy()).T * unit, peaks)
    if keep_lengths:
        best = divided(best, column_norms(best)) * column_norms(W)
    return np.where(best.any(axis=0), best, W)
