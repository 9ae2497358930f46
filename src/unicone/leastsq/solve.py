"""Nonnegative least squares for many right-hand sides."""

import dataclasses
import math
from typing import Any

import numpy as np

from unicone._core import checks, progress, threads
from unicone._core.arrays import Floats, Ints, Matrix
from unicone._core.columns import HUGE, float_columns, inner_products, length, residual_norms
from unicone._core.records import record
from unicone.leastsq.block import BlockSolver
from unicone.leastsq.dictionary import Dictionary
from unicone.leastsq.kernels.each_column import CANCELLED, UNSOLVED
from unicone.leastsq.projection import (
    MOST_STREAMED,
    checked_problem,
    column_blocks,
    project_block,
    ratio,
    relative_error,
)
from unicone.leastsq.vector import solve_vector

# The Gram matrix of more atoms than this would take over 500 MB.
_MOST_GRAM_ATOMS = 8000
# On atoms conditioned worse than this, the Gram matrix cannot rank fits with relative errors in this range.
_GRAM_CONDITION = 1e5
_EXACT_FIT, _CLOSE_FIT = 1e-13, 1e-4
# Entries of a W whose Gram matrix BLAS forms on one thread, of an X that needs only one, and of a W that a
# single column reduces in well under a second.
_TINY, _SMALL, _MODERATE = 10_000, 100_000, 500_000


@record
class NNLSResult:
    """The answer of `nnls`.

    Attributes
    ----------
    H : ndarray of shape (r, n), or (r,) if X is a vector
        The abundances, with exact zeros. NaN for a sample that too few entries determine.
    relative_error : float
        `|X - WH| / |X|` in the Frobenius norm, unweighted, over the entries that were fitted.
    squared_errors : ndarray of shape (n,)
        `|x - Wh|^2` for each sample, unweighted.
    data_norm : float
        `|X|` over the same entries.
    chi_square : float
        The sum of the squared residuals over their variances, which are 1 without `noise`.
    chi_squares : ndarray of shape (n,)
        Each sample's part of it.
    optimal : bool
        Whether H is proved best. For least squares it always is. A Poisson fit is if it converged. An
        overdispersed one never is, since its likelihood may have other maxima.
    """

    H: Floats
    relative_error: float
    squared_errors: Floats
    data_norm: float
    chi_square: float
    chi_squares: Floats = dataclasses.field(repr=False)
    optimal: bool = True

    @classmethod
    def of(
        cls, H: Floats, residuals: Floats, norms: Floats, chi_squares: Floats | None = None
    ) -> "NNLSResult":
        """From the lengths of the columns. One with no answer has the length 0, and a NaN residual."""
        error, norm = length(residuals), length(norms)
        if error < math.sqrt(HUGE):
            relative, squares = ratio(error, norm), residuals * residuals
        else:
            with np.errstate(over="ignore"):
                relative, squares = relative_error(residuals, norms), residuals * residuals
        if chi_squares is None:
            return cls(H, relative, squares, norm, error * error, squares)
        return cls(H, relative, squares, norm, float(np.nansum(chi_squares)), chi_squares)


def nnls(
    W: Any, X: Any, *, sum_to_one: bool = False, l1: float = 0.0, n_jobs: int | None = None
) -> NNLSResult:
    """`unicone.nnls` without weights: a column with NaN gives NaN, and so does `chi_square`."""
    sum_to_one = bool(sum_to_one)
    l1 = 0.0 if type(l1) is float and l1 == 0 else checks.number("l1", l1) * (not sum_to_one)
    # The general checks and the threads take longer to set up than a small problem takes to solve.
    is_plain = _is_plain(W, X) and (n_jobs is None or (type(n_jobs) is int and n_jobs > 0))
    if is_plain and X.size == len(X) and l1 == 0:
        h, residual, norm = solve_vector(W, X.ravel(), sum_to_one)
        if not math.isnan(residual):
            H = h if X.ndim == 1 else h[:, None]
            squares = np.array([residual * residual])
            return NNLSResult(H, ratio(residual, norm), squares, norm, residual * residual, squares)
    if is_plain and X.ndim == 2 and X.size <= _SMALL and W.size <= _TINY and W.shape[1] <= MOST_STREAMED:
        dictionary = Dictionary(W)
        if math.isfinite(sum(dictionary.norms.tolist())):
            solver = _ColumnSolver(dictionary, X, sum_to_one, l1)
            solver.solve(slice(0, X.shape[1]))
            return NNLSResult.of(*solver.answers())
    W, X, is_vector = checked_problem(W, X)
    with threads.limit(n_jobs):
        result = NNLSResult.of(*nnls_lengths(Dictionary(W), X, sum_to_one, l1))
    return dataclasses.replace(result, H=result.H[:, 0]) if is_vector else result


def nnls_lengths(
    W: Floats | Dictionary, X: Matrix, sum_to_one: bool = False, l1: float = 0.0
) -> tuple[Floats, Floats, Floats]:
    """H, and the lengths of the residuals and of the columns, unchecked, inside `threads.limit`."""
    if (
        isinstance(W, np.ndarray)
        and type(X) is np.ndarray
        and X.shape[1] == 1
        and W.size <= _MODERATE
        and not l1
    ):
        h, residual, norm = solve_vector(W, X.ravel(), sum_to_one)
        if not math.isnan(residual):
            return h[:, None], np.array([residual]), np.array([norm])
    solver = _ColumnSolver(W if isinstance(W, Dictionary) else Dictionary(W), X, sum_to_one, l1)
    with progress.task("Solving NNLS", X.shape[1]) as advance:
        blocks = column_blocks(X, len(solver.dictionary.norms))
        threads.run(lambda block: advance(solver.solve(block)), blocks)
    return solver.answers()


def _is_plain(W: Any, X: Any) -> bool:
    """Whether these are real arrays whose shapes agree, with W of moderate size."""
    return (
        type(W) is type(X) is np.ndarray
        and W.dtype.kind in "fiu"
        and X.dtype.kind in "fiu"
        and W.ndim == 2
        and X.ndim in (1, 2)
        and len(W) == len(X)
        and 0 < W.size <= _MODERATE
        and X.size > 0
    )


class _ColumnSolver:
    """Solves each block on the Gram matrix, then the columns left in doubt on the QR factorization."""

    def __init__(self, dictionary: Dictionary, X: Matrix, sum_to_one: bool, l1: float) -> None:
        r, n = len(dictionary.norms), X.shape[1]
        self.dictionary, self.X, self.norms = dictionary, X, np.empty(n)
        self.solver = BlockSolver(dictionary.norms, X.shape[0], n, sum_to_one, l1)
        # The Gram matrix of a wide W pays for itself once there is a column for every few hundred atoms.
        pays = r <= max(X.shape[0], 200 * n)
        self.gram = dictionary.padded_gram if pays and r <= _MOST_GRAM_ATOMS else None

    def solve(self, block: slice) -> int:
        """Returns the number of columns."""
        solver, projection = self.solver, project_block(self.dictionary.atoms, self.X, block)
        norms = self.norms[block] = projection.norms
        if self.gram is None or not solver.on_gram(block, self.gram, projection.coordinates, norms):
            with threads.limit():  # Small problems come here with BLAS still unlimited.
                self._finish(block)
        if np.count_nonzero(projection.missing):
            solver.H[:, block][:, projection.missing] = solver.residuals[block][projection.missing] = np.nan
        return len(norms)

    def answers(self) -> tuple[Floats, Floats, Floats]:
        return self.solver.H, self.solver.residuals, self.norms

    def _finish(self, block: slice) -> None:
        dictionary, solver = self.dictionary, self.solver
        cancelled = solver.marked(block, CANCELLED)
        residuals, norms = self._measure(cancelled), self.norms[cancelled]
        close = cancelled[(residuals > _EXACT_FIT * norms) & (residuals < _CLOSE_FIT * norms)]
        if close.size and dictionary.condition > _GRAM_CONDITION:
            solver.residuals[close] = UNSOLVED
        hard = solver.marked(block, UNSOLVED)
        if hard.size:
            with np.errstate(all="ignore"):
                targets = inner_products(dictionary.basis, float_columns(self.X, hard))
            targets[:, self.norms[hard] == 0] = 0.0
            solver.on_atoms(hard, dictionary.padded_triangle, targets, self.norms[hard])
            self._measure(hard)

    def _measure(self, which: Ints) -> Floats:
        residuals = residual_norms(self.dictionary.W, self.X, self.solver.H[:, which], which)
        self.solver.residuals[which] = residuals
        return residuals
