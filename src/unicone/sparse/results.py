"""The records that sparse solves take and return."""

from dataclasses import field

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.records import record


@record
class SparseResult:
    """A sparse solution, and how far from optimal it can be.

    Attributes
    ----------
    H : ndarray, r x n
        Nonnegative, with exact zeros. NaN for a sample that too few entries determine.
    relative_error : float
        `|X - WH| / |X|` in the Frobenius norm, unweighted, over the entries that were fitted.
    nonzeros : int
        The number of positive entries of H.
    optimal : bool
        Whether H is proved optimal.
    gap : float
        No matrix within the same limits has a cost lower by more than this. The cost is the squared error, or
        with `noise` the chi-square, or for counts the deviance.
    chi_square : float
        The sum of the squared residuals over their variances, which are 1 without `noise`.
    squared_errors : ndarray, n
        The squared error of each sample, unweighted.
    gaps : ndarray, n
        For each sample, the most that another choice of as many components could lower its cost.
    data_norm : float
        `|X|` over the entries that were fitted.
    chi_squares : ndarray, n
        Each sample's part of `chi_square`.
    """

    H: Floats
    relative_error: float
    nonzeros: int
    optimal: bool
    gap: float
    chi_square: float
    squared_errors: Floats = field(repr=False)
    gaps: Floats = field(repr=False)
    data_norm: float = field(repr=False)
    chi_squares: Floats = field(repr=False)


@record
class CostTable:
    """All that selection needs. Tables of blocks of columns join side by side, adding `squared_norm`.

    Attributes
    ----------
    costs : ndarray, (K + 1) x n
        `costs[k, j]` is the cost of column j with at most k components. A column without data is NaN.
        Row 0 is infinite when the abundances must sum to one.
    squared_norm : float
        `|X|^2` over the columns with data.
    bands, atoms : int
        The shape of W.
    lower : ndarray or None
        Proven lower bounds on `costs`, or None if every cost is proved optimal.
    gaps : int
        The entries that are missing from the columns with data.
    """

    costs: Floats
    squared_norm: float
    bands: int
    atoms: int
    lower: Floats | None = None
    gaps: int = 0

    def without_bounds(self) -> "CostTable":
        return CostTable(self.costs, self.squared_norm, self.bands, self.atoms, gaps=self.gaps)

    def relative(self, squared_error: float | Floats) -> Floats:
        """A squared error as a fraction of the data's norm."""
        if self.squared_norm == 0:
            return np.where(squared_error > 0, np.inf, 0.0)
        return np.asarray(np.sqrt(squared_error) / np.sqrt(self.squared_norm))


@record
class Selection:
    """How many atoms each column may use.

    Attributes
    ----------
    levels : ndarray, n
        The row of `costs` chosen for each column, and 0 for a column without data.
    budget : int
        The sum of `levels`.
    squared_error : float
        The sum of the chosen costs.
    optimal : bool
        Whether the choice is proved optimal, the lower bounds considered.
    gap : float
        No choice within the budget has a squared error lower by more than this.
    price : float
        What one more nonzero is worth, in squared error: the multiplier of the budget.
    """

    levels: Ints
    budget: int
    squared_error: float
    optimal: bool
    gap: float
    price: float = field(repr=False)


@record
class Curve:
    """The least error (`squared_errors`, `relative_errors`) at each of the rising `budgets`."""

    budgets: Ints
    squared_errors: Floats
    relative_errors: Floats
