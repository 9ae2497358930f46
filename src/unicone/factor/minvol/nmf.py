"""Minimum volume under equal weights: the choice among starts, and the return to the data's units."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Floats, Matrix
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone._core.sampling import sample_indices
from unicone.factor.auto.exact import NEARLY_EXACT, polished
from unicone.factor.compress import Compressed, compress
from unicone.factor.minvol.descent import Descent, descend, warmed
from unicone.factor.minvol.fit import VolumeFit
from unicone.factor.minvol.model import VolumeModel
from unicone.factor.minvol.penalties import Fixed, Noise, PenaltyRule, Target
from unicone.factor.minvol.result import Convergence, Normalization
from unicone.factor.minvol.starts import first_fit, start, usable

_PAPER_OFFSET = 0.1
# The leading singular vectors served if the error in them is right to this share of what can be gained.
_FAITHFUL = 0.05
_SAMPLE_COLUMNS, _SPARE_DIRECTIONS = 1 << 14, 8


@record
class VolumeOptions:
    """The checked options of `minvol_nmf`."""

    target_error: float | None = None
    penalty: float | None = None
    offset: float | None = None
    normalization: Normalization = Normalization.ENDMEMBERS
    init: Floats | None = None
    restarts: int = 0
    max_iter: int = 500
    seed: int = 0


@record
class Cone:
    """A W, in the units of X if its abundances sum to one, with the final objective and the way there."""

    W: Floats
    penalty: float
    offset: float
    convergence: Convergence


def smallest_cone(X: Matrix, rank: int, options: VolumeOptions) -> Cone:
    """Of finite X. Call it inside `threads.limit`."""
    if checks.is_sparse(X):
        # SciPy would otherwise convert the entries at each product.
        X = X.astype(np.float64, copy=False)
    new_rule, offset, max_iter = _rule(options), options.offset, options.max_iter
    offset = _PAPER_OFFSET if offset is None and new_rule is not Noise else offset
    compressed, rng = compress(X, rank + _SPARE_DIRECTIONS), np.random.default_rng(options.seed)
    model = VolumeModel.of(X, compressed, rank, options.normalization, offset)
    W = (
        start(model, compressed, rank, max_iter, None)
        if options.init is None
        else _in_units(model, options.init)
    )
    best = _run(model, compressed, W, new_rule, max_iter)
    for _ in range(options.restarts):
        other = _run(model, compressed, start(model, compressed, rank, max_iter, rng), new_rule, max_iter)
        if _is_better(other, best, new_rule().limit):
            best = other
    W = best.fit.W * model.unit
    if best.fit.squared_error < NEARLY_EXACT**2:
        W = polished(W, X, sum_to_one=model.sum_to_one)
    return Cone(W, best.penalty, model.offset, best.convergence)


def first_cone(X: Matrix, rank: int) -> tuple[Floats, bool]:
    """The W that a run would start from, and whether X is so clean that it is already the smallest."""
    compressed = compress(X, rank + 1)
    model = VolumeModel.of(X, compressed, rank, Normalization.ENDMEMBERS, None)
    return usable(start(model, compressed, rank, VolumeOptions().max_iter, None)), model.tail.is_clean


def _rule(options: VolumeOptions) -> Callable[[], PenaltyRule]:
    if options.penalty is not None:
        return partial(Fixed, options.penalty)
    return Noise if options.target_error is None else partial(Target, options.target_error)


def _in_units(model: VolumeModel, W: Floats) -> Floats:
    if not model.sum_to_one:
        return W / W.max(axis=0)
    if not 1e-9 < float(W.max()) / model.unit < 1e9:
        raise InputError("init must be in the units of X when the normalization is simplex")
    return W / model.unit


def _run(
    model: VolumeModel, compressed: Compressed, W: Floats, new_rule: Callable[[], PenaltyRule], max_iter: int
) -> Descent:
    """Descends from W, on the leading singular vectors of X for as long as they tell the same story."""
    if not (new_rule().is_free and model.has_misfit and model.suits_newton and max_iter):
        return _in_stages(first_fit(model, W), new_rule, max_iter)
    fit = first_fit(replace(model, leading=compressed), W)
    rough = _in_stages(warmed(fit, new_rule().first(fit)), new_rule, max_iter)
    fit = VolumeFit(model, rough.fit.W, rough.fit.H)
    if abs(fit.squared_error - rough.fit.squared_error) < _FAITHFUL * fit.excess:
        return replace(rough, fit=fit)
    return descend(fit, new_rule(), max_iter, rough.penalty)


def _in_stages(fit: VolumeFit, new_rule: Callable[[], PenaltyRule], max_iter: int) -> Descent:
    """With many columns, most of the way is covered on a sample of them."""
    model, W, penalty = fit.model, fit.W, None
    if model.X.shape[1] > 2 * _SAMPLE_COLUMNS and not model.tail.is_clean:
        sample = _sample(model, fit.H)
        rough = descend(first_fit(sample, W * (model.unit / sample.unit)), new_rule(), max_iter)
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
