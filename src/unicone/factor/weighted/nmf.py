"""The weighted engine's entry: the route, the dispersion of counts, and the return to the data's units."""

from dataclasses import replace
from typing import Any

import numpy as np

from unicone._core import checks, progress, threads
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import dense_columns
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.factor import data
from unicone.factor.metrics import directions, divided
from unicone.factor.minvol import Cone, Convergence, MinVolStatus, Normalization, VolumeOptions
from unicone.factor.weighted.descent import ROUND, WeightedDescent
from unicone.factor.weighted.fit import WeightedFit, WeightedModel
from unicone.factor.weighted.sparse_counts import factor_sparse_counts, suits_sparse_counts
from unicone.factor.weighted.starts import cone_start, on_sample, random_start, swapped
from unicone.factor.weighted.table import WeightedTable
from unicone.noise import NoiseModel, checked_noise, noise_from_residuals

# A component is lost if its unit column lies this near the span of the others.
_DEPENDENT = 1e-6
# Most of the way is covered on about this many entries.
_ROUGH_ENTRIES = 1 << 19


@record
class WeightedFactors:
    """The result of `weighted_nmf`.

    H is the engine's own, which the volume shrinks a little: `nnls` gives the exact one. `noise` is the model
    of the fit, with the dispersion that was found for counts.
    """

    W: Floats
    H: Floats
    noise: NoiseModel
    convergence: Convergence


def weighted_nmf(
    X: Matrix,
    rank: int,
    noise: NoiseModel,
    *,
    known: Floats | None = None,
    init: Floats | None = None,
    sum_to_one: bool = False,
    max_iter: int = 500,
    seed: int = 0,
) -> WeightedFactors:
    """Minimizes the deviance of `WH` under `noise`, plus a volume that follows the noise. Nothing is checked.

    `known` are the first columns of W. With `init`, which has those too, there is one descent, the columns
    keep their order, and the noise is taken as it is. The other columns sum to one, unless `sum_to_one`.
    """
    normalization = Normalization.SIMPLEX if sum_to_one else Normalization.ENDMEMBERS
    options = VolumeOptions(normalization=normalization, init=init, max_iter=max_iter, seed=seed)
    with threads.limit():
        cone, H, noise = weighted_cone(X, rank, noise, options, known)
    return WeightedFactors(cone.W, H, noise, cone.convergence)


def weighted_cone(
    X: Matrix, rank: int, noise: NoiseModel, options: VolumeOptions, known: Floats | None = None
) -> tuple[Cone, Floats, NoiseModel]:
    """`weighted_nmf` with the options of `minvol_nmf`. The offset is a factor on the stated variances."""
    known = np.empty((X.shape[0], 0)) if known is None else known
    fixed, sum_to_one = known.shape[1], options.normalization is Normalization.SIMPLEX
    init = None if options.init is None else np.hstack([known, np.maximum(options.init[:, fixed:], 0)])
    if suits_sparse_counts(X, noise) and not (options.penalty or sum_to_one):
        W, H, history, converged = factor_sparse_counts(X, noise.gain, rank, known, init, options.max_iter)
        level = 1.0
    else:
        with progress.task("Fitting the components"):
            run = _descend(X, rank, noise, replace(options, init=init), known)
        table, level, converged = run.fit.model.table, run.fit.model.level, run.converged
        W, H, history = (
            run.fit.W * table.unit,
            run.fit.H,
            np.divide(run.history, [table.total, 1, table.total]),
        )
        noise = table.noise if noise.gain else noise
    sizes = np.ones(rank) if sum_to_one else W.sum(axis=0)
    sizes[:fixed] = divided(np.abs(W[:, :fixed]).sum(axis=0), np.abs(known).sum(axis=0))
    W, H = np.hstack([known, divided(W, sizes)[:, fixed:]]), H * sizes[:, None]
    status = MinVolStatus.CONVERGED if converged else MinVolStatus.MAX_ITER
    if (
        not H[fixed:].any(axis=1).all()
        or np.linalg.svdvals(_shapes(W[:, fixed:])).min(initial=1) < _DEPENDENT
    ):
        status = MinVolStatus.RANK_DEFICIENT
    deviances, volumes, penalties = history.T
    course = Convergence(status, len(history) - 1, np.sqrt(np.abs(deviances)), volumes, penalties)
    return Cone(W, float(penalties[-1]), level, course), H, noise


def _shapes(W: Floats) -> Floats:
    """Unit columns, in which every band counts alike whatever its units."""
    return directions(divided(W, W.max(axis=1, keepdims=True, initial=0)))


def _descend(
    X: Matrix, rank: int, noise: NoiseModel, options: VolumeOptions, known: Floats
) -> WeightedDescent:
    table = WeightedTable(X, noise)
    sum_to_one, known = options.normalization is Normalization.SIMPLEX, known / table.unit
    model = WeightedModel(table, known.shape[1], sum_to_one, options.offset or 1.0)
    if options.init is not None or model.known == rank:
        W = known if options.init is None else options.init / table.unit
        return _from_starts(model, W, options, swaps=False)
    W, is_clean = cone_start(model, known, rank)
    some = on_sample(WeightedFit(model, model.normalized(W), None, 0.0), _ROUGH_ENTRIES)
    rough = _with_dispersion(some, W) if noise.gain and noise.estimated else some
    run = _from_starts(rough, W, options, swaps=not is_clean)
    if some is model:
        return run
    if rough is not some:
        model = replace(model, table=WeightedTable(X, rough.table.noise))
    return _from_starts(model, run.fit.W, replace(options, restarts=0), swaps=False)


def _from_starts(model: WeightedModel, W: Floats, options: VolumeOptions, *, swaps: bool) -> WeightedDescent:
    """The best of the run from W and the restarts."""
    penalty = None if options.penalty is None else options.penalty * model.table.total
    run, rng = WeightedDescent(model, W, penalty), np.random.default_rng(options.seed)
    best = (swapped(run, penalty) if swaps else run).finish(options.max_iter)
    for _ in range(options.restarts):
        run = WeightedDescent(model, random_start(model, W, rng), penalty)
        run = swapped(run, penalty).finish(options.max_iter)
        best = run if run.fit.objective(best.penalty) < best.objective else best
    return best


def _with_dispersion(model: WeightedModel, W: Floats) -> WeightedModel:
    """The model with the dispersion that short fits from W leave."""
    for _ in range(2):
        table, run = model.table, WeightedDescent(model, W)
        run.advance(ROUND)
        W = run.fit.W
        noise = noise_from_residuals(table.X, W * table.unit, run.fit.H, like=table.noise)
        if noise.dispersion == table.noise.dispersion:
            break
        model = replace(model, table=WeightedTable(table.X, noise))
    return model


def checked_table(X: Any, rank: Any, noise: Any) -> tuple[Matrix, int, NoiseModel, bool]:
    """X, the rank, the model of these very samples, and whether X has gaps.

    "counts" leaves the dispersion to be estimated, and no `noise` is white.
    """
    X = checks.matrix("X", X)
    has_gaps = X.dtype.kind == "f" and bool(np.isnan((X.data if checks.is_sparse(X) else X).min(initial=0)))
    X = dense_columns(X) if has_gaps else X
    rank = data.checked(np.where(np.isnan(X), 0.0, X) if has_gaps else X, rank)[1]
    model = NoiseModel() if noise is None else checked_noise(noise, X.shape, X).on(X)
    if has_gaps or model.entries is not None:
        seen = ~np.isnan(X) if has_gaps else True
        seen = seen if model.entries is None else seen & np.isfinite(model.entries)
        if (empty := np.flatnonzero(~np.any(seen, axis=1))).size:
            raise InputError(
                f"row {empty[0]} of X (counting from 0) has no entry with a weight: leave it out"
            )
    return X, rank, replace(model, estimated=True) if isinstance(noise, str) else model, has_gaps
