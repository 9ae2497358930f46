"""Separable NMF: the sources are columns of the data, or medians of a few of them."""

from dataclasses import field
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Ints, Matrix
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.factor import data
from unicone.factor.compress import compress
from unicone.factor.separable import extremes
from unicone.factor.separable.sparse import sparse_separable
from unicone.leastsq import nnls
from unicone.sparse import sparse_nnls

SEPARABLE_METHODS = ("spa", "snpa", "vca", "sspa", "svca", "ssnmf")

_SMOOTHED = ("sspa", "svca")
_RANDOM = ("vca", "svca")
_RANDOM_STARTS = 20
_SPARE_DIMENSIONS = 2
_DEFAULT_POOL = 0.02
_CLEAR_GAIN = 0.7


@record
class SeparableResult:
    """The result of `separable_nmf`.

    Attributes
    ----------
    W, H : ndarray
        The nonnegative factors. W is in the units of X, with any negative entry set to zero.
    relative_error : float
        `|X - WH| / |X|` in the Frobenius norm.
    method : str
    indices : ndarray or None
        The columns of X that make W. None where each column of W is a median of several.
    """

    W: Floats
    H: Floats
    relative_error: float
    method: str
    indices: Ints | None = field(repr=False)


def separable_nmf(
    X: Any,
    rank: int,
    *,
    method: str = "snpa",
    pool: int | None = None,
    k: int | None = None,
    sum_to_one: bool = False,
    seed: int = 0,
    n_jobs: int | None = None,
) -> SeparableResult:
    """Finds W among the columns of X, and the H >= 0 that minimizes `|X - WH|`.

    Use it where each source appears pure in some column. Without noise, `spa`, `snpa` and `vca` then
    find the sources exactly.

    Parameters
    ----------
    X : array_like or sparse matrix, (m, n)
        Finite data, one sample a column.
    rank : int
        The number of sources. Only `snpa` and `ssnmf` can find more than m.
    method : {"snpa", "spa", "vca", "sspa", "svca", "ssnmf"}
        Successive nonnegative projection, successive projection, vertex component analysis, the smoothed
        forms of the last two, which suit noisy data, or sparse separable NMF, which also finds sources
        that lie inside the cone of the others.
    pool : int, optional
        For `sspa` and `svca`, how many columns go into each median. The default is 2% of them.
    k : int, optional
        The most nonzeros in a column of H. `ssnmf` needs it.
    sum_to_one : bool
        Whether each column of H sums to one.
    seed : int
        For the random directions of `vca` and `svca`, which keep the best fit of 20 tries.
    n_jobs : int, optional
        The number of threads. The default is every core.

    Returns
    -------
    SeparableResult

    Examples
    --------
    >>> from unicone import separable_nmf
    >>> from unicone.synthetic import smooth_spectra, sparse_abundances
    >>> X = smooth_spectra(40, 3) @ sparse_abundances(3, 200, 1)
    >>> separable_nmf(X, 3).relative_error < 1e-9
    True
    """
    method = checks.one_of("method", method, SEPARABLE_METHODS)
    X, rank = data.checked(X, rank, beyond_rows=method in ("snpa", "ssnmf"))
    rng = np.random.default_rng(checks.integer("seed", seed))
    k = None if k is None else checks.integer("k", k, low=1)
    pool = _checked_pool(pool, method, X.shape[1])
    with threads.limit(n_jobs):
        if method != "ssnmf":
            pools = _best_pools(X, rank, method, pool, sum_to_one, rng)
        elif k is None:
            raise InputError("method ssnmf needs k, the most sources in one column")
        else:
            pools = sparse_separable(X, rank, k, sum_to_one)[:, None]
        W = np.maximum(_medians(X, pools), 0)
        fit: Any = (
            nnls(W, X, sum_to_one=sum_to_one)
            if k is None
            else sparse_nnls(W, X, k=min(k, rank), sum_to_one=sum_to_one)
        )
    return SeparableResult(W, fit.H, fit.relative_error, method, pools[:, 0] if pool == 1 else None)


def _checked_pool(pool: int | None, method: str, n: int) -> int:
    if pool is None:
        return max(1, round(_DEFAULT_POOL * n)) if method in _SMOOTHED else 1
    if method not in _SMOOTHED:
        raise InputError(f"pool applies to sspa and svca, not to {method}")
    return checks.integer("pool", pool, low=1, high=n)


def _best_pools(
    X: Matrix, rank: int, method: str, pool: int, sum_to_one: bool, rng: np.random.Generator
) -> Ints:
    """The columns behind each source, one source a row.

    The searches assume that no column of H sums to more than one, which scaling the columns of X to unit
    sum brings about. That also amplifies the noise of dark columns, so it must clearly
    lower the error to be used.
    """
    # Random directions are drawn in the leading singular subspace, and their many tries are ranked there.
    Y = compress(X, rank + _SPARE_DIMENSIONS).coordinates if method in _RANDOM else X

    def best_of(view: Matrix) -> tuple[float, Ints]:
        tries = [_search(view, rank, method, pool, rng) for _ in range(_RANDOM_STARTS if Y is not X else 1)]
        errors = [nnls(_medians(Y, pools), Y, sum_to_one=sum_to_one).relative_error for pools in tries]
        best = int(np.argmin(np.round(errors, 10)))
        return errors[best], tries[best]

    error, pools = best_of(Y)
    if sum_to_one or error < 1e-10:
        return pools
    # Scaling copies its matrix, so dense data is compressed first.
    small = compress(X, rank + _SPARE_DIMENSIONS).coordinates if Y is X and not checks.is_sparse(X) else Y
    scaled_error, scaled_pools = best_of(data.on_simplex(small, X))
    return scaled_pools if scaled_error < _CLEAR_GAIN * error else pools


def _search(Y: Matrix, rank: int, method: str, pool: int, rng: np.random.Generator) -> Ints:
    if method in _RANDOM:
        return extremes.smoothed_vca(Y[:rank], rng.standard_normal((rank, rank)), pool)
    if method == "sspa":
        return extremes.smoothed_spa(Y, rank, pool)
    return (extremes.spa if method == "spa" else extremes.snpa)(Y, rank)[:, None]


def _medians(X: Matrix, pools: Ints) -> Floats:
    return np.column_stack([data.median_column(X, members) for members in pools])
