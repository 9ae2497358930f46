"""The public calls: checks, then the choice of a front method."""

import dataclasses
from typing import Any

from unicone._core import checks, threads
from unicone._core.errors import InputError
from unicone.leastsq import Dictionary, checked_problem
from unicone.sparse.fronts.batch import SparseProblem
from unicone.sparse.fronts.enumeration import Enumeration
from unicone.sparse.fronts.heuristics import HEURISTICS, path_fronts
from unicone.sparse.fronts.result import BlockFronts, Fronts, join
from unicone.sparse.fronts.search import SearchLimits, checked_limits, search_fronts
from unicone.sparse.fronts.work import enumerates, enumeration_blocks, path_blocks
from unicone.sparse.results import SparseResult
from unicone.sparse.selection.levels import Budget, Goal, checked_goal

METHODS = ("exact", *HEURISTICS)
# The Gram matrix of this many atoms takes 3.2 GB.
_MOST_ATOMS = 20_000


def sparse_nnls(
    W: Any,
    X: Any,
    *,
    k: int | None = None,
    budget: Budget = None,
    target_error: float | None = None,
    noise: float | None = None,
    method: str = "exact",
    sum_to_one: bool = False,
    time_limit: float | None = None,
    node_limit: float | None = None,
    n_jobs: int | None = None,
) -> SparseResult:
    """Minimises `|X - WH|` over `H >= 0`, with at most `k` nonzeros in each column and `budget` in all.

    Parameters
    ----------
    W : array_like of shape (m, r)
        The atoms. They may be repeated, zero, nearly collinear, or more than m.
    X : array_like or sparse array of shape (m, n), or (m,)
        The data. A column with NaN gives NaN, and takes none of the budget.
    k : int, optional
        The most nonzeros in a column. It can be combined with `budget` or `target_error`.
    budget : int or "auto", optional
        The most nonzeros in H. "auto" keeps the atoms that gain more than noise would.
    target_error : float, optional
        In place of a budget: uses the smallest one whose relative error is at most this fraction.
    noise : float, optional
        For `budget="auto"`, the standard deviation of the noise in an entry of X. By default it is estimated.
    method : {"exact", "homotopy", "nnomp", "nnols"}
        How each column's front is found. All but the first are heuristics.
    sum_to_one : bool
        Whether each column of H must sum to one, which takes at least one nonzero.
    time_limit : float, optional
        Seconds after which branch and bound stops, in place of the default limit.
    node_limit : int, optional
        The nodes of branch and bound for each column, or `math.inf`. The default shares a fixed amount of
        work among the columns. At a limit the result is the best found, with its proven `gap` and `gaps`.
    n_jobs : int, optional
        Threads. The default is every core.

    Returns
    -------
    SparseResult
    """
    goal, limits = checked_goal(budget, k, target_error, noise), checked_limits(time_limit, node_limit)
    if goal.k is None and not goal.couples_columns:
        raise InputError("give k, budget or target_error; nnls solves the problem with no limit on nonzeros")
    with threads.limit(n_jobs):
        problem = _checked(W, X, sum_to_one, "k", goal.k)
        bounds = [problem.most_atoms, goal.k, goal.budget]
        depth = max(1, min(bound for bound in bounds if isinstance(bound, int)))
        return _fronts(problem, depth, method, goal, limits)._reach(goal)


def pareto_fronts(
    W: Any,
    X: Any,
    *,
    max_k: int | None = None,
    method: str = "exact",
    sum_to_one: bool = False,
    time_limit: float | None = None,
    node_limit: float | None = None,
    n_jobs: int | None = None,
) -> Fronts:
    """Minimises `|x - Wh|` over `h >= 0` with at most k nonzeros, for every k and every column x of X.

    Use it to try several budgets or to draw the error against the budget. For one budget and many atoms,
    `sparse_nnls` is faster, since it searches only the levels that the budget can use.

    Parameters
    ----------
    W, X, method, sum_to_one, time_limit, node_limit, n_jobs
        As in `sparse_nnls`.
    max_k : int, optional
        The last level of the fronts. The default, and the most, is the number of atoms.

    Returns
    -------
    Fronts
    """
    max_k = None if max_k is None else checks.integer("max_k", max_k)
    limits = checked_limits(time_limit, node_limit)
    with threads.limit(n_jobs):
        problem = _checked(W, X, sum_to_one, "max_k", max_k)
        r = len(problem.dictionary.norms)
        return _fronts(problem, r if max_k is None else min(max_k, r), method, None, limits)


def _checked(W: Any, X: Any, sum_to_one: bool, name: str, k: int | None) -> SparseProblem:
    W, X, is_vector = checked_problem(W, X)
    if W.shape[1] > _MOST_ATOMS:
        raise InputError(f"W has {W.shape[1]} atoms, but the limit is {_MOST_ATOMS}")
    if sum_to_one and k == 0:
        raise InputError(f"{name} must be at least 1 when the weights sum to one")
    return SparseProblem(Dictionary(W), X, bool(sum_to_one), is_vector)


def _fronts(
    problem: SparseProblem, depth: int, method: str, goal: Goal | None, limits: SearchLimits
) -> Fronts:
    if checks.one_of("method", method, METHODS) != "exact":
        return _follow_paths(problem, depth, method)
    if problem.X.shape[1] and not enumerates(len(problem.dictionary.norms), min(depth, problem.most_atoms)):
        return search_fronts(problem, depth, goal, limits)
    return _enumerate(problem, depth) if problem.X.shape[1] else join(problem, [], depth)


def _enumerate(problem: SparseProblem, depth: int) -> Fronts:
    enumeration = Enumeration(problem.dictionary, min(depth, problem.most_atoms), problem.sum_to_one)

    def solve(columns: slice) -> BlockFronts:
        batch = problem.batch(columns)
        costs, solutions = enumeration.solve(batch)
        return BlockFronts(columns, batch.scales, batch.norms, batch.missing, costs, None, solutions)

    blocks = enumeration_blocks(problem, enumeration.depth)
    return join(problem, problem.map("Enumerating supports", solve, blocks), depth)


def _follow_paths(problem: SparseProblem, depth: int, method: str) -> Fronts:
    m, r = problem.dictionary.W.shape
    problem, deepest = dataclasses.replace(problem, rotates=r < m), min(depth, problem.most_atoms)

    def solve(columns: slice) -> BlockFronts:
        batch = problem.batch(columns)
        table = path_fronts(method, batch, deepest).trimmed()
        return BlockFronts(
            columns, batch.scales, batch.norms, batch.missing, table.costs.T, table.lower.T, table
        )

    return join(problem, problem.map("Following paths", solve, path_blocks(problem, deepest)), depth)
