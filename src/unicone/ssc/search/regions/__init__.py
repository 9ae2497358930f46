"""The search by regions: a tree of cuts, and two solvers for the semidefinite program of one piece."""

from unicone.ssc.search.regions.tree import MOST_ROWS, RegionSearch

__all__ = ["MOST_ROWS", "RegionSearch"]
