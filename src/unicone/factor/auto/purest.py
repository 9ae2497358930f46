"""Endmembers as the most typical of the nearly pure columns: the search for the best mean shift."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from unicone._core import progress, threads
from unicone._core.arrays import Floats, Ints
from unicone.factor.auto.mean_shift import Draw, Shifted, draw_sample, shift
from unicone.factor.metrics import directions
from unicone.factor.separable.extremes import largest, smoothed_spa
from unicone.leastsq import nnls, nnls_gram

# The share of the columns pooled into each first guess: for rare materials, and for common ones.
_POOLS = (0.003, 0.04)
# A step costs more as the rank grows, so the number of starts is at most this over the rank.
_EFFORT = 35
# The starts race on so many columns, and the best few go on to more. A heat has this many steps.
_RACE_COLUMNS, _FINAL_COLUMNS, _FINALISTS, _STEPS = 1500, 8000, 3, 10
_BROAD_STEPS, _NEWCOMERS = 3, 100
# In radians: two starts have merged, and two sources may be variants of one material.
_MERGED, _VARIANTS = 0.02, 0.1
# Fewer columns than this are outliers, not a material.
_SMALLEST_GROUP = 5


def purest_columns(Y: Floats, rank: int, rng: np.random.Generator, hint: Floats | None = None) -> Floats:
    """Weights A >= 0, each row summing to one, such that the sources are the averages `X A'`.

    Y holds the columns of X in their leading singular coordinates. A `hint` holds sources that are known to
    be good, and one other start then races it.
    """
    with progress.task("Looking for pure samples"):
        sample, most = draw_sample(Y, rank, _RACE_COLUMNS, rng), max(1, _EFFORT // rank)
        field = _race(sample, list(islice(_starts(sample, rank), most if hint is None else 1)))
        if hint is not None:
            field, most = _ranked([shift(sample, directions(hint), _STEPS), *field]), 1
        for _ in range(min(_FINALISTS, most // _FINALISTS + 1) if hint is None else 0):
            leader = field[0]
            field = _ranked(field + _race(sample, _exchanges(sample, leader.sources)[:most]))
            if _merged(field[0].sources, leader.sources):
                break
        sample = draw_sample(Y, rank, _FINAL_COLUMNS, rng)
        sources = _heat(sample, field[: min(_FINALISTS, most)])[0].sources
        final = shift(sample, _without_variants(sample, sources), _STEPS)
    weights = np.zeros((rank, Y.shape[1]))
    weights[:, sample.index] = final.weights / sample.lengths
    return weights / weights.sum(axis=1, keepdims=True)


def _starts(sample: Draw, rank: int) -> Iterator[Floats]:
    """Smoothed separable solutions, both of the columns and of their directions, which show dark sources."""
    columns = sample.directions * sample.lengths
    for share in _POOLS:
        for view in columns[:rank], sample.directions[:rank]:
            members = smoothed_spa(view, rank, max(1, round(share * len(sample.index))))
            yield directions(columns[:, members].sum(axis=2))


def _race(sample: Draw, starts: list[Floats]) -> list[Shifted]:
    field = _ranked(threads.run(lambda start: shift(sample, start, _BROAD_STEPS, broad=True), starts))
    return _heat(sample, _heat(sample, field)[:_FINALISTS])


def _heat(sample: Draw, field: list[Shifted]) -> list[Shifted]:
    return _ranked(threads.run(lambda state: shift(sample, state.sources, _STEPS), field))


def _ranked(field: list[Shifted]) -> list[Shifted]:
    """The distinct states, best first. Rounding keeps the order of equals the same in any units."""
    distinct: list[Shifted] = []
    for state in sorted(field, key=lambda state: round(state.misfit, 7)):
        if not any(_merged(state.sources, better.sources) for better in distinct):
            distinct.append(state)
    return distinct


def _merged(sources: Floats, others: Floats) -> bool:
    near = sources.T @ others > np.cos(_MERGED)
    return bool(near.any(axis=0).all() and near.any(axis=1).all())


def _exchanges(sample: Draw, sources: Floats) -> list[Floats]:
    """New starts, in which the material that is most missed replaces one of the least needed sources."""
    mass = sample.counts * sample.lengths
    sizes, reach = _unexplained(sample, sources)
    gains = (sizes - np.sqrt(np.maximum(sizes**2 - reach**2, 0))) @ mass
    pool = largest(reach[np.argmax(gains)] * sample.lengths, max(1, round(_POOLS[0] * len(mass))))
    widened = _joined(sample, sources, pool)
    gram = widened.T @ widened
    overlaps = np.linalg.inv(gram + 1e-12 * np.eye(len(gram))).diagonal()
    needs = (nnls_gram(gram, widened.T @ sample.directions) ** 2 @ mass / overlaps)[:-1]
    return [np.delete(widened, source, axis=1) for source in largest(-needs, _FINALISTS)]


def _without_variants(sample: Draw, sources: Floats) -> Floats:
    """Gives up a spare source while that frees one for a group of columns far outside the cone.

    The fit alone would rather describe the shades of a lawn than a small, distinct target on it.
    """
    for _ in range(min(sources.shape[1] - 1, _FINALISTS + 1) if len(sample.index) > _SMALLEST_GROUP else 0):
        fewer = _with_one_fewer(sources)
        if fewer is None:
            break
        reach = _unexplained(sample, sources)[1]
        depths = np.partition(reach, -_SMALLEST_GROUP, axis=1)[:, -_SMALLEST_GROUP]
        if depths.max() < _VARIANTS:
            break
        start = _joined(sample, fewer, largest(reach[np.argmax(depths)], _SMALLEST_GROUP))
        sources = shift(sample, start, _BROAD_STEPS, broad=True).sources
    return sources


def _with_one_fewer(sources: Floats) -> Floats | None:
    """The sources with two variants merged or a mixture dropped. None if all are distinct."""
    rank = sources.shape[1]
    cosines = sources.T @ sources - 2 * np.eye(rank)
    if cosines.max() > np.cos(_VARIANTS):
        pair = list(divmod(int(np.argmax(cosines)), rank))
        return np.column_stack([np.delete(sources, pair, axis=1), sources[:, pair].sum(axis=1)])
    for source in range(rank):
        others = np.delete(sources, source, axis=1)
        if nnls(others, sources[:, source]).relative_error < _MERGED:
            return others
    return None


def _unexplained(sample: Draw, sources: Floats) -> tuple[Floats, Floats]:
    """Each direction's distance from the cone, and its reach along the residuals of the worst columns."""
    residuals = sample.directions - sources @ nnls_gram(sources.T @ sources, sources.T @ sample.directions)
    sizes = np.linalg.norm(residuals, axis=0)
    worst = directions(residuals[:, largest(sizes * sample.lengths, _NEWCOMERS)])
    return sizes, np.maximum(worst.T @ residuals, 0)


def _joined(sample: Draw, sources: Floats, pool: Ints) -> Floats:
    return directions(np.column_stack([sources, sample.directions[:, pool].sum(axis=1)]))
