"""Sparse nonnegative least squares: a front of errors for each column, then one level from each front."""

from unicone.sparse.fronts.result import Fronts
from unicone.sparse.fronts.work import default_node_limit
from unicone.sparse.results import CostTable, Curve, Selection, SparseResult
from unicone.sparse.selection.curve import error_curve
from unicone.sparse.selection.levels import Budget, select_levels
from unicone.sparse.solve import METHODS, pareto_fronts, sparse_nnls

__all__ = [
    "METHODS",
    "Budget",
    "CostTable",
    "Curve",
    "Fronts",
    "Selection",
    "SparseResult",
    "default_node_limit",
    "error_curve",
    "pareto_fronts",
    "select_levels",
    "sparse_nnls",
]
