"""Where the weighted descent begins: a cone found without weights, and random ones that race it."""

from dataclasses import replace

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats
from unicone._core.sampling import sample_indices
from unicone.factor.metrics import directions
from unicone.factor.minvol import first_cone
from unicone.factor.weighted.descent import ROUND, WeightedDescent
from unicone.factor.weighted.fit import WeightedModel
from unicone.factor.weighted.gaps import evened

# The race is run on this many entries, or on this many samples for each component if that is more.
_RACE_ENTRIES, _RACE_SAMPLES = 1 << 17, 50
# Entries times rank times starts. Small tables have the most local minima, and can afford the most starts.
_RACE_WORK, _FEWEST_STARTS, _MOST_STARTS = 1 << 19, 2, 12


def best_start(
    first: WeightedDescent, known: Floats, penalty: float | None, restarts: int, seed: int
) -> WeightedDescent:
    """The winner of a race between `first` and random starts, of which a third go on after each lap."""
    model, rng, cone = first.fit.model, np.random.default_rng(seed), first.fit.W
    table, (m, n), rank = model.table, model.table.shape, cone.shape[1]
    index = sample_indices(
        n, max(_RACE_ENTRIES // m, _RACE_SAMPLES * rank), including=first.fit.H.argmax(axis=1)
    )
    track = model if len(index) == n else replace(model, table=table.columns(index))
    count = int(np.clip(_RACE_WORK // (m * len(index) * rank), _FEWEST_STARTS, _MOST_STARTS)) + restarts
    column, row = table.margins
    typical = (column + 1e-9 * column.mean()) * np.abs(row).mean()
    starts = [
        np.hstack([known, typical * rng.exponential(size=(m, rank - model.known))]) for _ in range(count)
    ]
    share = None if penalty is None else penalty * len(index) / n
    runs = [WeightedDescent(track, W, share) for W in (cone, *starts)]
    while len(runs) > 1:
        threads.run(lambda run: run.advance(ROUND + ROUND // 2), runs)
        runs = sorted(runs, key=lambda run: run.fit.objective(run.penalty))[: (len(runs) + 1) // 3]
    return runs[0] if track is model else WeightedDescent(model, runs[0].fit.W, penalty)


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
