"""The public `nnls`: shared weights go to the core as a scaling, and all else to the loss's own kernel."""

import dataclasses
import math
from contextlib import suppress
from typing import Any

import numpy as np

from unicone import leastsq
from unicone._core import checks, progress, threads
from unicone._core.arrays import Floats, Ints
from unicone._core.errors import InputError
from unicone.leastsq import NNLSResult
from unicone.noise.losses import FEWEST_SHARING, Group, Loss, SquaredLoss, checked_loss

# Up to this many entries, solving again for the rare gap costs less than looking for it each time.
_SMALL = 100_000
# With more components than this, samples with the same gaps share a Gram matrix, up to this many at a time.
_MOST_ALONE, _GROUP = 24, 4096


def nnls(
    W: Any, X: Any, *, noise: Any = None, sum_to_one: bool = False, l1: float = 0.0, n_jobs: int | None = None
) -> NNLSResult:
    """Minimizes `|X - WH|^2 + l1 * sum(H)` over `H >= 0`, exactly, by an active-set method.

    With `noise`, each squared residual is divided by its variance. For counts, the deviance of the Poisson
    or negative binomial likelihood takes the place of their sum.

    Parameters
    ----------
    W : array_like of shape (m, r)
        The components. They may be repeated, zero, nearly collinear, or more than m. A band in which one is
        NaN or masked has no weight.
    X : array_like or sparse array of shape (m, n), or (m,)
        The data, of any real type and memory order. An entry that is NaN or masked has no weight. A sample
        with too few left to determine it gives NaN.
    noise : float, array_like, "counts" or NoiseModel, optional
        Standard deviations: one for all, one for each band, or one for each entry of X.
    sum_to_one : bool
        Whether each column of H must sum to one. The penalty is then a constant.
    l1 : float
        The weight of the penalty, in the squared units of X, or with `noise` in those of chi-square.
    n_jobs : int, optional
        The number of threads; by default, one for each core.

    Returns
    -------
    NNLSResult

    References
    ----------
    Lawson and Hanson, Solving Least Squares Problems, 1974, chapter 23.

    Examples
    --------
    >>> import numpy as np, unicone
    >>> W = np.array([[1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])
    >>> unicone.nnls(W, [2.0, 5.0, np.nan]).H.round(6)
    array([2., 3.])
    >>> fit = unicone.nnls(W, [2.0, 5.0, 9.0], noise=[0.1, 0.1, 3.0])
    >>> fit.H.round(2), round(fit.chi_square, 2)
    (array([1.99, 3.01]), 3.99)
    """
    if noise is None and type(X) is np.ndarray and X.size <= _SMALL:
        with suppress(InputError):  # W may have gaps. Any other fault is found again below.
            result = leastsq.nnls(W, X, sum_to_one=sum_to_one, l1=l1, n_jobs=n_jobs)
            if not math.isnan(result.chi_square):
                return result
    l1 = checks.number("l1", l1) * (not sum_to_one)
    with threads.limit(n_jobs):
        loss = checked_loss(W, X, noise, sum_to_one, l1)
        result = _solve(loss)
    return dataclasses.replace(result, H=result.H[:, 0]) if loss.is_vector else result


def _solve(loss: Loss) -> NNLSResult:
    n, r = loss.X.shape[1], loss.W.shape[1]
    if shared := loss.shared():
        H, errors, norms, chi_squares = _fit_group(loss, shared)
        if isinstance(shared.X, leastsq.RowScaled):
            errors, norms = shared.X.shadow.residual_norms(H), shared.X.shadow.norms
        left = np.flatnonzero(np.isnan(errors))
        if left.size and r > _MOST_ALONE and isinstance(loss, SquaredLoss):
            for alike in loss.alike(loss.determined(left)[0], FEWEST_SHARING):
                for at in np.array_split(alike, 1 + len(alike) // _GROUP):
                    H[:, at], _, _, chi_squares[at] = _fit_group(loss, loss.group(at))
                    errors[at], norms[at] = loss.take(at).plain_norms(H[:, at])
            left = np.flatnonzero(np.isnan(errors))
    else:
        H, (errors, norms, chi_squares), left = np.empty((r, n)), np.empty((3, n)), np.arange(n)

    def solve(block: slice) -> bool:
        at: Ints | slice = left[block] if shared else block
        H[:, at], errors[at], norms[at], chi_squares[at], proved = _fit(loss, at)
        advance(block.stop - block.start)
        return proved

    optimal = True
    if left.size:
        with progress.task("Solving NNLS", len(left)) as advance:
            optimal = all(threads.run(solve, loss.blocks(len(left))))
    return dataclasses.replace(NNLSResult.of(H, errors, norms, chi_squares), optimal=optimal)


def _fit_group(loss: Loss, group: Group) -> tuple[Floats, Floats, Floats, Floats]:
    """H, the lengths of its residuals and samples as the group scales them, and the chi-squares."""
    deviations = group.deviations if group.X.shape[1] else None
    l1 = loss.l1 if deviations is None or not loss.l1 else loss.l1 * deviations[0] * deviations[0]
    H, errors, norms = leastsq.nnls_lengths(group.W, group.X, loss.sum_to_one, l1)
    with np.errstate(over="ignore"):
        return H, errors, norms, np.square(errors if deviations is None else errors / deviations)


def _fit(loss: Loss, at: Ints | slice) -> tuple[Floats, Floats, Floats, Floats, bool]:
    """H, the plain lengths of its residuals and samples, the chi-squares, and whether it is best."""
    fits = loss.fitter(at)(None, None, None)
    H, chi_squares = fits.H.T, loss.chi_squares(at, fits.H.T, fits.roots)
    errors, norms = fits.plain or loss.take(at).plain_norms(H)
    gapped = np.flatnonzero(~fits.complete)
    if gapped.size:
        lost = np.setdiff1d(gapped, loss.take(at).determined(gapped)[0], assume_unique=True)
        H[:, lost], errors[lost], chi_squares[lost], norms[lost] = np.nan, np.nan, np.nan, 0.0
    return H, errors, norms, chi_squares, bool(fits.proved.all())
