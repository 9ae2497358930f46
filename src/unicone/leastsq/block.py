"""Solves a block of columns, by the fastest kernel that can be trusted with them."""

from dataclasses import dataclass, field

import numpy as np

from unicone._core.arrays import Bools, Floats, Ints
from unicone.leastsq.kernels.each_column import NO_START, UNSOLVED, solve_columns
from unicone.leastsq.kernels.pivoting import MOST_ATOMS, new_scratch, pivot_columns
from unicone.leastsq.kernels.tableau import NO_GRAM, new_tableau


@dataclass(slots=True)
class BlockSolver:
    """The parts of a problem that all its blocks share, and the answers. Threads fill different columns.

    `rows` is the length of the atoms, which sets the rounding level. `residuals` holds lengths, or
    `CANCELLED` or `UNSOLVED`.
    """

    atom_norms: Floats
    rows: int
    n: int
    sum_to_one: bool
    l1: float = 0.0
    H: Floats = field(init=False)
    residuals: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.H, self.residuals = np.zeros((len(self.atom_norms), self.n)), np.empty(self.n)
        self.residuals.fill(UNSOLVED)

    def on_gram(
        self, block: slice, gram: Floats, correlations: Floats, norms: Floats, start: Bools = NO_START
    ) -> bool:
        """Works from inner products with the unit atoms. Returns whether every residual is now a length."""
        r = len(gram)
        problem = (self.atom_norms, self.rows, correlations, norms, start, self.sum_to_one, self.l1)
        answers = (self.H, self.residuals, block.start)
        if r <= MOST_ATOMS:
            if not pivot_columns(new_scratch(r), gram, *problem, *answers):
                return True
            if UNSOLVED not in self.residuals[block]:
                return False
        work, support = new_tableau(r, r)
        return not solve_columns(work, support, gram, NO_GRAM, *problem, *answers)

    def on_atoms(self, which: Ints, atoms: Floats, targets: Floats, norms: Floats) -> None:
        """Works from the coordinates of the unit atoms and the targets in one basis. Sets H only."""
        r, n = len(self.H), len(which)
        problem = (self.atom_norms, self.rows, targets, norms, NO_START, self.sum_to_one, self.l1)
        H = np.zeros((r, n))
        work, support = new_tableau(len(atoms), r)
        solve_columns(work, support, NO_GRAM, atoms, *problem, H, np.full(n, UNSOLVED), 0)
        self.H[:, which] = H

    def marked(self, block: slice, mark: float) -> Ints:
        return block.start + np.flatnonzero(self.residuals[block] == mark)
