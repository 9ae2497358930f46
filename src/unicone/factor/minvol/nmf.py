"""The public call: checks, the choice among starts, and the return to the data's units."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats
from unicone._core.errors import InputError
from unicone._core.sampling import sample_indices
from unicone.factor import data
from unicone.factor.auto.exact import NEARLY_EXACT, polished
from unicone.factor.compress import compress
from unicone.factor.minvol.descent import LARGEST_PENALTY, Descent, descend
from unicone.factor.minvol.model import VolumeModel
from unicone.factor.minvol.penalties import Fixed, Noise, Rule, Target
from unicone.factor.minvol.result import MinVolResult, Normalization
from unicone.factor.minvol.starts import first_fit, start
from unicone.leastsq import nnls

_PAPER_OFFSET = 0.1
_SAMPLE_COLUMNS = 1 << 14


def minvol_nmf(
    X: Any,
    rank: int,
    *,
    target_error: float | None = None,
    penalty: float | None = None,
    offset: float | None = None,
    normalization: Normalization | str = Normalization.ENDMEMBERS,
    init: Any = None,
    restarts: int = 0,
    max_iter: int = 500,
    seed: int = 0,
    n_jobs: int | None = None,
) -> MinVolResult:
    """Minimizes `|X - WH|^2 / |X|^2 + penalty * logdet(W'W + offset I)` over nonnegative W and H.

    Use it when no column of X need be pure. By default the penalty and the offset follow the noise, so that
    exact data whose H is sufficiently scattered gives back its true factors. Nothing depends on X's units.

    Parameters
    ----------
    X : array_like or sparse, m x n
        Finite data, one sample a column. Negative entries are accepted, and sparse X stays sparse.
    rank : int
    target_error : float, optional
        Chooses the penalty so that `|X - WH| / |X|` ends at or just under this fraction.
    penalty : float, optional
        A fixed penalty, in place of `target_error`.
    offset : float, optional
        With `target_error` or `penalty` it defaults to 0.1, which reproduces Gillis and Luce's Table 3.
        Otherwise it is the variance of the noise.
    normalization : {"endmembers", "abundances", "simplex"}
        `W'e = e`, `He = e` or `H'e = e`.
    init : array_like, m x rank, optional
        A W to start from, in place of the columns that SNPA chooses. Only "simplex" heeds its scale.
    restarts : int
        Further runs from random starts. The run with the lowest objective is returned.
    max_iter : int
        The most iterations of a run.
    seed : int
        Seeds the restarts.
    n_jobs : int, optional
        The number of threads. The answer does not depend on it.

    Returns
    -------
    MinVolResult
        `convergence.status` says whether the run converged, and whether a target was within reach.
    """
    X, rank = data.checked(X, rank)
    new_rule = _rule(target_error, penalty)
    if offset is not None:
        offset = checks.number("offset", offset, high=1e6)
    elif new_rule is not Noise:
        offset = _PAPER_OFFSET
    normalization = Normalization(checks.one_of("normalization", normalization, Normalization))
    init = None if init is None else _checked_init(init, X.shape[0], rank)
    restarts, max_iter = checks.integer("restarts", restarts), checks.integer("max_iter", max_iter)
    rng = np.random.default_rng(checks.integer("seed", seed))
    if checks.is_sparse(X):
        # SciPy would otherwise convert the entries at each product.
        X = X.astype(np.float64, copy=False)

    with threads.limit(n_jobs):
        compressed = compress(X, rank + 1)
        model = VolumeModel.of(X, compressed, rank, normalization, offset)
        W = start(model, compressed, rank, max_iter, None) if init is None else _in_units(model, init)
        best = _run(model, W, new_rule, max_iter)
        for _ in range(restarts):
            other = _run(model, start(model, compressed, rank, max_iter, rng), new_rule, max_iter)
            if _is_better(other, best, new_rule().limit):
                best = other
        return _result(best)


def _rule(target_error: float | None, penalty: float | None) -> Callable[[], Rule]:
    if target_error is not None and penalty is not None:
        raise InputError("give target_error or penalty, not both: the target chooses the penalty")
    if penalty is not None:
        return partial(Fixed, checks.number("penalty", penalty, high=LARGEST_PENALTY))
    if target_error is None:
        return Noise
    if checks.number("target_error", target_error) >= 1:
        raise InputError(f"target_error must be a fraction under 1, such as 0.05 for 5%, not {target_error}")
    return partial(Target, float(target_error))


def _checked_init(init: Any, m: int, rank: int) -> Floats:
    W = checks.finite_matrix("init", init)
    if W.shape != (m, rank):
        raise InputError(f"init must be a {m} x {rank} matrix, not {W.shape[0]} x {W.shape[1]}")
    empty = np.flatnonzero(W.max(axis=0) <= 0)
    if len(empty):
        raise InputError(f"init has no positive entry in column {empty[0]} (counting from 0)")
    return np.maximum(W, 0)


def _in_units(model: VolumeModel, W: Floats) -> Floats:
    if not model.sum_to_one:
        return W / W.max(axis=0)
    if not 1e-9 < float(W.max()) / model.unit < 1e9:
        raise InputError("init must be in the units of X when the normalization is simplex")
    return W / model.unit


def _run(model: VolumeModel, W: Floats, new_rule: Callable[[], Rule], max_iter: int) -> Descent:
    """Descends from W. With many columns, most of the way is covered on a sample of them."""
    fit, penalty = first_fit(model, W), None
    if model.X.shape[1] > 2 * _SAMPLE_COLUMNS and not model.tail.is_clean:
        sample = _sample(model, fit.H)
        rough = descend(first_fit(sample, W), new_rule(), max_iter)
        nearer = first_fit(model, rough.fit.W * (sample.unit / model.unit))
        # A sample can miss a rare source, and what it gives is then no better a start.
        if rough.fit.has_full_rank and fit.gain(nearer, rough.penalty) > 0:
            fit, penalty = nearer, rough.penalty
    return descend(fit, new_rule(), max_iter, penalty)


def _sample(model: VolumeModel, H: Floats) -> VolumeModel:
    """The model on random columns, together with the richest in each source."""
    X = model.X[:, sample_indices(H.shape[1], _SAMPLE_COLUMNS, including=H.argmax(axis=1))]
    return VolumeModel.of(X, compress(X, len(H) + 1), len(H), model.normalization, model.given_offset)


def _is_better(run: Descent, best: Descent, limit: float) -> bool:
    """Meeting the target comes first, then full rank, then the objective."""
    ours, theirs = ((each.fit.squared_error <= limit, each.fit.has_full_rank) for each in (run, best))
    return ours > theirs if ours != theirs else best.fit.gain(run.fit, best.penalty) > 0


def _result(run: Descent) -> MinVolResult:
    model = run.fit.model
    W = run.fit.W if model.normalization is Normalization.ENDMEMBERS else run.fit.W * model.unit
    if run.fit.squared_error < NEARLY_EXACT**2:
        W = polished(W, model.X, sum_to_one=model.sum_to_one)
        W = W / W.sum(axis=0) if model.normalization is Normalization.ENDMEMBERS else W
    solved = nnls(W, model.X, sum_to_one=model.sum_to_one)
    H = solved.H
    if model.normalization is Normalization.ABUNDANCES:
        sums = np.where(H.any(axis=1), H.sum(axis=1), 1.0)
        W, H = W * sums, H / sums[:, None]
    return MinVolResult(
        W, H, solved.relative_error, model.normalization, run.penalty, model.offset, run.convergence
    )
