"""Where the weighted descent begins, and how it leaves a poor local minimum."""

from dataclasses import replace

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.sampling import sample_indices
from unicone.factor.compress import compress
from unicone.factor.metrics import directions
from unicone.factor.minvol import first_cone
from unicone.factor.weighted.descent import ROUND, WeightedDescent
from unicone.factor.weighted.fit import WeightedFit, WeightedModel
from unicone.factor.weighted.gaps import evened

# Swaps are tried on about this many entries, and no sample has fewer than this many for each component.
_TRIAL_ENTRIES, _FEWEST_SAMPLES = 1 << 16, 50
_MOST_TRIALS, _FINALISTS = 6, 2
# A swap must lower the objective by this share of it.
_CLEAR_GAIN = 2e-3


def swapped(first: WeightedDescent, penalty: float | None) -> WeightedDescent:
    """The run from the start of `first`, after every swap that helps.

    In a poor minimum, two components share one job and another job is left undone. So each of the weakest is
    replaced in turn by what the fit misses most, and the best of those runs takes over if it is better.
    """
    model, some = first.fit.model, on_sample(first.fit, _TRIAL_ENTRIES)
    share = penalty and penalty * some.table.shape[1] / model.table.shape[1]
    best = first if some is model else WeightedDescent(some, first.fit.W, share)
    best.advance(2 * ROUND)
    for _ in range(len(first.fit.H)):
        trials = [WeightedDescent(some, W, share) for W in _swaps(best.fit)]
        finalists = _ranked([best, *_ranked(trials, ROUND)[:_FINALISTS]], ROUND)
        if finalists[0].objective > (1 - _CLEAR_GAIN) * best.objective:
            break
        best = finalists[0]
    return best if some is model else WeightedDescent(model, best.fit.W, penalty)


def on_sample(fit: WeightedFit, entries: int) -> WeightedModel:
    """The model on random samples and the richest in each component, or itself if that would save little."""
    model, (m, n) = fit.model, fit.model.table.shape
    most = max(entries // m, _FEWEST_SAMPLES * len(fit.H))
    if n <= 2 * most:
        return model
    return replace(model, table=model.table.columns(sample_indices(n, most, including=fit.H.argmax(axis=1))))


def _ranked(runs: list[WeightedDescent], steps: int) -> list[WeightedDescent]:
    for run in runs:
        run.advance(steps)
    return sorted(runs, key=lambda run: run.objective)


def _swaps(fit: WeightedFit) -> list[Floats]:
    """W with the leading direction of the residuals in place of each of its weakest components."""
    table, known = fit.model.table, fit.model.known
    pieces = zip(table.blocks, fit.parts, strict=True)
    residuals = np.hstack(
        [(block.values - fit.W @ H) * np.sqrt(block.weights(fit.W, H)[0]) for block, H in pieces]
    )
    missed = compress(residuals, 1).basis[:, 0]
    missed = (np.maximum(missed * np.sign((missed**3).sum()), 0) + 0.01) * table.scales[0]
    if fit.model.sum_to_one:
        missed = missed * (fit.W.sum(axis=0).mean() / missed.sum())
    weakest = known + np.argsort(-fit.blurs[known:], kind="stable")[:_MOST_TRIALS]
    return [np.where(np.arange(fit.W.shape[1]) == k, missed[:, None], fit.W) for k in weakest]


def random_start(model: WeightedModel, W: Floats, rng: np.random.Generator) -> Floats:
    """W with all but its known components drawn afresh."""
    column, row = model.table.margins
    typical = (column + 1e-9 * column.mean()) * np.abs(row).mean()
    return np.where(np.arange(W.shape[1]) < model.known, W, typical * rng.exponential(size=W.shape))


def cone_start(model: WeightedModel, known: Floats, rank: int) -> tuple[Floats, bool]:
    """The cone that minimum volume starts from, with the known components in place of their nearest,
    and whether the data is so clean that it is already the smallest.
    """
    table, bands = model.table, model.table.scales[0][:, None]
    found = min(rank, *table.shape)
    W, is_clean = first_cone(evened(table, found), found)
    if model.sum_to_one:
        W = W * (np.abs(table.margins[1]).mean() / (W * bands).sum(axis=0))
    return np.hstack([known, without_nearest(W, known / bands, rank) * bands]), is_clean


def without_nearest(W: Floats, known: Floats, rank: int) -> Floats:
    """W less the columns that the known components take the place of, to leave `rank` in all."""
    cosines = directions(known).T @ directions(W)
    while W.shape[1] > rank - known.shape[1]:
        given, nearest = np.unravel_index(np.argmax(cosines), cosines.shape)
        W, cosines = (
            np.delete(W, nearest, axis=1),
            np.delete(np.delete(cosines, nearest, axis=1), given, axis=0),
        )
    return W
