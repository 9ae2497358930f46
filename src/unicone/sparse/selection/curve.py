"""The least error at every budget."""

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone.sparse.results import CostTable, Curve
from unicone.sparse.selection.hulls import CHUNK, Hulls

# A bound this close to the best value found cannot improve on it by more than rounding.
_NEARLY = 1 - 1e-14


def error_curve(table: CostTable, *, points: int | None = None, n_jobs: int | None = None) -> Curve:
    """The least total cost at each budget, from the smallest budget to the last that lowers the error.

    Parameters
    ----------
    table : CostTable
    points : int, optional
        Gives at most this many budgets, about evenly spaced, in one pass and in little memory. Each is still
        exact. The default is every budget, which takes several times the memory of the table.
    n_jobs : int, optional
        Threads. The default is every core.

    Returns
    -------
    Curve
    """
    points = None if points is None else checks.integer("points", points, low=2)
    with threads.limit(n_jobs):
        hulls = Hulls(table.costs)
        steps, errors = (
            _every_budget(hulls) if points is None or hulls.steps <= CHUNK else _some_vertices(hulls)
        )
    if points is not None and len(steps) > points:
        kept = np.unique(np.searchsorted(steps, np.linspace(0, steps[-1], points)))
        steps, errors = steps[kept], errors[kept]
    return Curve(steps + hulls.first * hulls.columns, errors, table.relative(errors))


def _some_vertices(hulls: Hulls) -> tuple[Ints, Floats]:
    """Every threshold on the gains gives an optimal selection; these are the edges of their histogram."""
    counts, sums = hulls.histogram()
    counts, sums = counts[counts > 0], sums[counts > 0]
    steps = np.cumsum(np.append(0, counts[::-1])).astype(np.int64)
    return steps, np.cumsum(np.append(hulls.least_error(), sums))[::-1]


def _every_budget(hulls: Hulls) -> tuple[Ints, Floats]:
    """Merges the curves of groups of columns in pairs, beside their hulls, until one is left."""
    if not hulls.steps:
        return np.zeros(1, np.int64), np.array([hulls.least_error()])
    gains = np.hstack(list(hulls.map(hulls.gains)))
    depth = int(np.count_nonzero(gains.any(axis=1)))
    curves = np.ascontiguousarray(np.nan_to_num(hulls.costs[: depth + 1]).T)
    bounds = np.ascontiguousarray(np.cumsum(np.vstack([curves[:, -1], gains[:depth][::-1]]), axis=0)[::-1].T)
    while len(curves) > 1:
        curves, bounds = _merge_pairs(curves, bounds, reach=(depth + 1) ** 2)
    count = np.count_nonzero(gains) + 1
    return np.arange(count), curves[0, :count].copy()


def _merge_pairs(curves: Floats, bounds: Floats, reach: int) -> tuple[Floats, Floats]:
    if len(curves) % 2:
        curves, bounds = (np.pad(part, ((0, 1), (0, 0))) for part in (curves, bounds))
    merged, merged_bounds = np.empty((2, len(curves) // 2, 2 * curves.shape[1] - 1))
    threads.run(
        lambda pairs: _merge(curves, bounds, merged, merged_bounds, pairs.start, pairs.stop, reach),
        threads.blocks(len(merged), max(1, CHUNK // merged.shape[1])),
    )
    return merged, merged_bounds


@kernel(allocates=False)
def _merge(
    curves: Floats, bounds: Floats, merged: Floats, merged_bounds: Floats, start: int, stop: int, reach: int
) -> None:
    """`merged[q] = min(left[i] + right[q - i])`, searched outwards from the best split of the hulls."""
    last = curves.shape[1] - 1
    for pair in range(start, stop):
        left, right = curves[2 * pair], curves[2 * pair + 1]
        left_bound, right_bound = bounds[2 * pair], bounds[2 * pair + 1]
        split = 0
        for q in range(2 * last + 1):
            rest = q - split
            if rest > last or (
                rest > 0
                and split < last
                and left_bound[split + 1] + right_bound[rest - 1] < left_bound[split] + right_bound[rest]
            ):
                split += 1
            merged_bounds[pair, q] = left_bound[split] + right_bound[q - split]
            best = left[split] + right[q - split]
            for direction in range(-1, 2, 2):
                i = split + direction
                while 0 <= i <= last and 0 <= q - i <= last and abs(i - split) <= reach:
                    if left_bound[i] + right_bound[q - i] >= best * _NEARLY:
                        break
                    best = min(best, left[i] + right[q - i])
                    i += direction
            merged[pair, q] = best
