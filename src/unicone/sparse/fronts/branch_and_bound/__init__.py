"""Branch and bound for exact sparse NNLS."""

from unicone.sparse.fronts.branch_and_bound.search import branch_and_bound

__all__ = ["branch_and_bound"]
