"""Exact fronts at low rank, by visiting every support."""

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.lanes import LANES, aligned_empty, aligned_zeros
from unicone._core.records import record
from unicone.leastsq import Dictionary
from unicone.sparse.fronts.batch import AtomRows, Batch, shortest_length
from unicone.sparse.fronts.supports import fit_masks
from unicone.sparse.fronts.walk import carry_up, walk

#: Masks travel through the vector lanes as floats, which hold this many bits.
MOST_ATOMS = 52


@record
class Enumerated:
    """The solutions of a block, as one bit mask per level. Weights are fitted when they are asked for."""

    atoms: AtomRows
    sum_to_one: bool
    coordinates: Floats
    scales: Floats
    masks: Ints

    def fill(self, levels: Ints, H: Floats, start: int) -> None:
        n = len(levels)
        masks = self.masks.take(np.minimum(levels, len(self.masks) - 1, dtype=np.intp) * n + np.arange(n))
        fit_masks(self.atoms, self.sum_to_one, self.coordinates, self.scales, masks, H, start)


@record
class _Tree:
    """The supports made of some of `atoms`, and of `anchor` if the weights sum to one."""

    atoms: Ints
    triangle: Floats
    anchor: int | None = None
    rotation: Floats | None = None


class SupportEnumeration:
    """Fronts to level `depth`, for any batch over one dictionary."""

    def __init__(self, dictionary: Dictionary, depth: int, sum_to_one: bool) -> None:
        self.depth, self.unit = depth, shortest_length(dictionary)
        norms, atoms = dictionary.norms, dictionary.triangle
        self.trees = [] if sum_to_one else [_Tree(np.arange(len(norms)), atoms)]
        # Each support hangs from its shortest atom, whose subtraction costs the others no accuracy.
        order = np.argsort(norms, kind="stable")
        for position, anchor in enumerate(order if sum_to_one else ()):
            rest = order[position + 1 :]
            shifted = atoms[:, rest] - np.outer(
                atoms[:, anchor], norms[anchor] / np.maximum(norms[rest], self.unit)
            )
            rotation, triangle = np.linalg.qr(shifted, mode="complete")
            self.trees.append(_Tree(rest, triangle, int(anchor), rotation))

    def solve(self, batch: Batch) -> tuple[Floats, Enumerated]:
        """The costs, one row per level, and the supports that reach them."""
        n = len(batch.scales)
        shape = self.depth + 1, -(-n // LANES) * LANES
        costs, masks = aligned_empty(*shape), aligned_zeros(*shape)
        costs.fill(np.inf)
        for tree in self.trees:
            threads.checkpoint()
            self._search(tree, batch, costs, masks)
        carry_up(costs, masks)
        compact = masks[:, :n].astype(np.min_scalar_type((1 << len(batch.dictionary.norms)) - 1))
        return costs[:, :n], Enumerated(
            batch.atoms, batch.sum_to_one, batch.coordinates, batch.scales, compact
        )

    def _search(self, tree: _Tree, batch: Batch, costs: Floats, masks: Floats) -> None:
        dictionary, count = batch.dictionary, len(tree.atoms)
        coordinates, tail = batch.coordinates, batch.outside
        if tree.rotation is not None:
            corner = np.outer(
                dictionary.triangle[:, tree.anchor], dictionary.norms[tree.anchor] / batch.scales
            )
            rotated = tree.rotation.T @ (coordinates - corner)
            coordinates, tail = rotated[:count], tail + np.square(rotated[count:]).sum(axis=0)
        shrink = 1 / np.maximum(dictionary.norms[tree.atoms], self.unit)
        walk(tree.triangle, tree.atoms, tree.anchor, shrink, coordinates, tail, batch.scales, costs, masks)
