"""Least squares on given supports, by modified Gram-Schmidt, which is backward stable.

Front methods find supports by whatever arithmetic is fastest, and this gives their weights and costs. If the
weights sum to one, the shortest atom of a support is its anchor: it is subtracted from the other atoms and
from the column, and takes the weight that they leave.
"""

import math

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, aligned_zeros, if_greater, load, spread, store, total
from unicone.leastsq import padded
from unicone.sparse.fronts.batch import AtomRows, Batch

# The last entries of `members`, which otherwise lists the factored atoms over their places in the support.
_SIZE, _ANCHOR = -1, -2


def fit_supports(batch: Batch, columns: Ints, supports: Ints) -> tuple[Floats, Floats]:
    """Fits each of `columns` on its row of `supports`, in which entries of -1 are skipped.

    Returns the weights, placed like their atoms, and the costs within the span of the dictionary. Where a
    weight is not positive it is zero, and the cost is infinite.
    """
    atoms, weights, costs = batch.atoms, np.zeros(supports.shape), np.empty(len(supports))
    _fit_each(
        atoms.rows, atoms.norms, batch.sum_to_one, *_workspace(atoms, supports.shape[1]),
        padded(batch.coordinates.T), batch.scales, np.array(columns), supports, weights, costs,
    )  # fmt: skip
    return weights, costs


def fit_masks(
    atoms: AtomRows, sum_to_one: bool, coordinates: Floats, scales: Floats, masks: Ints, H: Floats, start: int
) -> None:
    """Fits each column on the atoms in its bit mask, into H from column `start` on."""
    r = len(atoms.norms)
    _fit_groups(
        atoms.rows, atoms.norms, sum_to_one, *_workspace(atoms, r), coordinates, scales,
        masks.astype(np.int64), np.argsort(masks, kind="stable"), np.empty(r, np.int32),
        aligned_zeros(len(coordinates) + r + 2, LANES), H, start,
    )  # fmt: skip


def _workspace(atoms: AtomRows, width: int) -> tuple[Floats, Floats, Ints]:
    members = np.full((2, width + 2), -1)
    members[0, _SIZE] = 0
    return aligned_zeros(width + 1, atoms.rows.shape[1]), np.empty((width + 1, width + 1)), members


@kernel(inner=True, allocates=False)
def _factor(
    atoms: Floats,
    norms: Floats,
    sum_to_one: bool,
    basis: Floats,
    triangle: Floats,
    members: Ints,
    support: Ints,
) -> None:
    """Factors a support, keeping the work of the last one as far as they begin with the same atoms."""
    kept, size, anchor, anchor_place = members[0, _SIZE], 0, -1, -1
    for place in range(len(support) if sum_to_one else 0):
        if support[place] >= 0 and (anchor < 0 or norms[support[place]] < norms[anchor]):
            anchor, anchor_place = support[place], place
    if anchor != members[0, _ANCHOR]:
        kept = 0
    members[0, _ANCHOR], members[1, _ANCHOR] = anchor, anchor_place
    for place in range(len(support)):
        atom = support[place]
        if atom >= 0 and place != anchor_place:
            if size >= kept or members[0, size] != atom:
                kept = 0
                _append(atoms, norms, basis, triangle, anchor, size, atoms, atom, norms[atom])
            members[0, size], members[1, size] = atom, place
            size += 1
    members[0, _SIZE] = size


@kernel(inner=True, allocates=False)
def _append(
    atoms: Floats,
    norms: Floats,
    basis: Floats,
    triangle: Floats,
    anchor: int,
    k: int,
    vectors: Floats,
    row: int,
    length: float,
) -> None:
    """Orthogonalizes `vectors[row]` into `basis[k]`. The diagonal of `triangle` holds its squared length."""
    width = basis.shape[1]
    share, products = norms[anchor] / length if anchor >= 0 else 0.0, spread(0.0)
    for c in range(0, width, LANES):
        vector = load(vectors, row, c) - share * load(atoms, max(anchor, 0), c)
        store(basis, k, c, vector)
        products += vector * load(basis, 0, c)
    for before in range(k):
        share = triangle[k, before] = total(products) / triangle[before, before]
        products = spread(0.0)
        for c in range(0, width, LANES):
            vector = load(basis, k, c) - share * load(basis, before, c)
            store(basis, k, c, vector)
            products += vector * load(basis, before + 1, c)
    triangle[k, k] = total(products)


@kernel(allocates=False)
def _fit_each(
    atoms: Floats,
    norms: Floats,
    sum_to_one: bool,
    basis: Floats,
    triangle: Floats,
    members: Ints,
    targets: Floats,
    scales: Floats,
    columns: Ints,
    supports: Ints,
    weights: Floats,
    costs: Floats,
) -> None:
    for task in range(len(columns)):
        _factor(atoms, norms, sum_to_one, basis, triangle, members, supports[task])
        size, anchor, scale = members[0, _SIZE], members[0, _ANCHOR], scales[columns[task]]
        _append(atoms, norms, basis, triangle, anchor, size, targets, columns[task], scale)
        feasible, remainder = anchor >= 0 or not sum_to_one, 1.0
        for k in range(size - 1, -1, -1):
            for before in range(k):
                triangle[size, before] -= triangle[k, before] * triangle[size, k]
            weight = triangle[size, k] * (scale / norms[members[0, k]])
            feasible &= weight > 0.0
            weights[task, members[1, k]] = weight if weight > 0.0 else 0.0
            remainder -= weight
        if anchor >= 0:
            feasible &= remainder > 0.0
            weights[task, members[1, _ANCHOR]] = remainder if remainder > 0.0 else 0.0
        costs[task] = triangle[size, size] if feasible else math.inf


@kernel(allocates=False)
def _fit_groups(
    atoms: Floats,
    norms: Floats,
    sum_to_one: bool,
    basis: Floats,
    triangle: Floats,
    members: Ints,
    coordinates: Floats,
    scales: Floats,
    masks: Ints,
    order: Ints,
    support: Ints,
    lanes: Floats,
    H: Floats,
    start: int,
) -> None:
    """Fits the columns of one mask eight at a time. `lanes` holds their coordinates, scales and weights."""
    p, first, mask = len(coordinates), 0, -1
    while first < len(order):
        if masks[order[first]] != mask:
            mask = masks[order[first]]
            for atom in range(len(support)):
                support[atom] = atom if mask >> atom & 1 else -1
            _factor(atoms, norms, sum_to_one, basis, triangle, members, support)
        size, anchor, count = members[0, _SIZE], members[0, _ANCHOR], 0
        while count < LANES and first + count < len(order) and masks[order[first + count]] == mask:
            column = np.uintp(order[first + count])
            for i in range(p):
                lanes[i, count] = coordinates[i, column]
            lanes[p, count] = scales[column]
            count += 1
        scale, remainder = load(lanes, p, 0), spread(1.0)
        for i in range(p if anchor >= 0 else 0):
            store(lanes, i, 0, load(lanes, i, 0) - atoms[anchor, i] * (norms[anchor] / scale))
        for k in range(size):
            share = spread(0.0)
            for i in range(p):
                share += basis[k, i] * load(lanes, i, 0)
            share = share / triangle[k, k]
            store(lanes, p + 1 + k, 0, share)
            for i in range(p):
                store(lanes, i, 0, load(lanes, i, 0) - basis[k, i] * share)
        for k in range(size - 1, -1 - (anchor >= 0), -1):
            atom, weight = anchor, remainder
            if k >= 0:
                atom, share = members[0, k], load(lanes, p + 1 + k, 0)
                for before in range(k):
                    store(
                        lanes, p + 1 + before, 0, load(lanes, p + 1 + before, 0) - triangle[k, before] * share
                    )
                weight = share * (scale / norms[atom])
                remainder -= weight
            store(lanes, p, 0, if_greater(weight, 0.0, weight, 0.0))
            for lane in range(count):
                H[np.uintp(atom), np.uintp(start + order[first + lane])] = lanes[p, lane]
        first += count
