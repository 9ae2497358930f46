"""NNLS from the normal equations alone, for the inner steps of a factorization."""

from functools import cache

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats
from unicone._core.columns import column_norms
from unicone.leastsq.block import BlockSolver
from unicone.leastsq.dictionary import padded
from unicone.leastsq.kernels.active_set import NOISE
from unicone.leastsq.kernels.each_column import NO_START, UNSOLVED
from unicone.leastsq.projection import column_blocks


def nnls_gram(
    gram: Floats, correlations: Floats, *, start: Floats | None = None, sum_to_one: bool = False
) -> Floats:
    """Minimizes `|X - WH|` over `H >= 0`, given `gram = W'W` and `correlations = W'X`.

    The support of `start` is tried first. Nothing is checked; call it inside `threads.limit`.
    """
    r, n = correlations.shape
    atom_norms = np.sqrt(np.maximum(gram.diagonal(), 0.0))
    shrink = np.divide(1.0, atom_norms, out=np.zeros(r), where=atom_norms > 0)[:, None]
    unit_gram = padded(gram * shrink * shrink.T)
    solver = BlockSolver(atom_norms, r, n, bool(sum_to_one))

    @cache
    def square_root() -> tuple[Floats, Floats]:
        """Atoms with this Gram matrix, and the map from correlations to targets in their coordinates."""
        values, vectors = np.linalg.eigh(unit_gram[:, :r])
        kept = values > NOISE * values[-1]
        roots, rows = np.sqrt(values[kept, None]), vectors.T[kept]
        return padded(roots * rows), rows / roots

    def solve(block: slice) -> None:
        data = np.multiply(correlations[:, block], shrink, order="C")
        # The lifting needs a bound on the length of x within the span of W. Otherwise any scale serves.
        with np.errstate(all="ignore"):
            norms = column_norms(square_root()[1] @ data) if sum_to_one else np.abs(data).max(axis=0)
        guess = NO_START if start is None else np.greater(start[:, block], 0, order="C")
        if not solver.on_gram(block, unit_gram, data, norms, guess):
            hard = solver.marked(block, UNSOLVED)
            if hard.size:
                atoms, to_targets = square_root()
                local = hard - block.start
                solver.on_atoms(hard, atoms, to_targets @ data[:, local], norms[local])

    threads.run(solve, column_blocks(correlations, r))
    return solver.H
