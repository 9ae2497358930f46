"""The public calls: checks, then the choice of a front method."""

import math
from functools import partial
from typing import Any

from unicone._core import checks, threads
from unicone._core.errors import InputError
from unicone.noise import Loss, SquaredLoss, checked_loss
from unicone.sparse.fronts.batch import ColumnSet, SparseProblem
from unicone.sparse.fronts.enumeration import SupportEnumeration
from unicone.sparse.fronts.heuristics import HEURISTICS, path_fronts
from unicone.sparse.fronts.result import BlockFronts, Fronts, join
from unicone.sparse.fronts.search import SearchLimits, checked_limits, search_fronts
from unicone.sparse.fronts.subsets import subset_fronts
from unicone.sparse.fronts.work import enumerates, enumeration_block, path_block, subset_nodes
from unicone.sparse.results import SparseResult
from unicone.sparse.selection.levels import Budget, Goal, checked_goal

METHODS = ("exact", *HEURISTICS)
# The Gram matrix of this many atoms takes 3.2 GB.
_MOST_ATOMS = 20_000
# Up to this many atoms, a column with weights of its own is searched faster than it is prepared for the walk.
_MOST_IN_SUBSETS = 10


def sparse_nnls(
    W: Any,
    X: Any,
    *,
    k: int | None = None,
    budget: Budget = None,
    target_error: float | None = None,
    noise: Any = None,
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
        The components, as in `nnls`.
    X : array_like or sparse array of shape (m, n), or (m,)
        The data. NaN has no weight. A sample with too little left gives NaN, and takes none of the budget.
    k : int, optional
        The most nonzeros in a column. It can be combined with `budget` or `target_error`.
    budget : int or "auto", optional
        The most nonzeros in H. "auto" keeps the components that gain more than noise would.
    target_error : float, optional
        In place of a budget: uses the smallest one whose relative error is at most this fraction.
    noise : float, array_like, "counts" or NoiseModel, optional
        As in `nnls`. Chi-square, or for counts the deviance, then takes the place of the squared error, and
        sets the price of a nonzero for `budget="auto"`. Without it, that price comes from the residuals.
    method : {"exact", "homotopy", "nnomp", "nnols"}
        How each column's front is found. All but the first are heuristics, and for counts the same one.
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

    References
    ----------
    Nadisic, Cohen, Vandaele and Gillis, Matrix-wise l0-constrained sparse nonnegative least squares, Machine
    Learning 111, 2022.

    Examples
    --------
    >>> import numpy as np, unicone
    >>> X = np.array([[5.0, 3.0], [0.1, 4.0], [0.0, 0.2]])
    >>> fit = unicone.sparse_nnls(np.eye(3), X, budget="auto", noise=0.2)
    >>> fit.H.T.round(6).tolist(), fit.optimal
    ([[5.0, 0.0, 0.0], [3.0, 4.0, 0.0]], True)
    """
    level = 1.0 if noise is not None and isinstance(budget, str) else None
    goal, limits = checked_goal(budget, k, target_error, level), checked_limits(time_limit, node_limit)
    if goal.k is None and not goal.couples_columns:
        raise InputError(
            "give `k`, `budget` or `target_error`; nnls solves the problem with no limit on nonzeros"
        )
    with threads.limit(n_jobs):
        loss = _checked(W, X, noise, sum_to_one, "k", goal.k)
        (m, r), bounds = loss.W.shape, [goal.k, goal.budget]
        depth = max(1, min(r, m + loss.sum_to_one, *(bound for bound in bounds if isinstance(bound, int))))
        # The weighted costs do not say which levels an unweighted target will need.
        uneven = goal.target_error is not None and not loss.is_even
        return _fronts(loss, goal.k, depth, method, None if uneven else goal, limits)._reach(goal)


def pareto_fronts(
    W: Any,
    X: Any,
    *,
    max_k: int | None = None,
    noise: Any = None,
    method: str = "exact",
    sum_to_one: bool = False,
    time_limit: float | None = None,
    node_limit: float | None = None,
    n_jobs: int | None = None,
) -> Fronts:
    """Minimises `|x - Wh|` over `h >= 0` with at most k nonzeros, for every k and every column x of X.

    Use it to try several budgets or to draw the error against the budget. For one budget and many components,
    `sparse_nnls` is faster, since it searches only the levels that the budget can use.

    Parameters
    ----------
    W, X, noise, method, sum_to_one, time_limit, node_limit, n_jobs
        As in `sparse_nnls`.
    max_k : int, optional
        The last level of the fronts. The default, and the most, is the number of components.

    Returns
    -------
    Fronts

    Examples
    --------
    >>> import numpy as np, unicone
    >>> fronts = unicone.pareto_fronts(np.eye(3), [[3.0], [2.0], [1.0]])
    >>> fronts.costs.ravel().round(6).tolist()
    [14.0, 5.0, 1.0, 0.0]
    >>> fronts.select(target_error=0.3).nonzeros
    2
    """
    max_k = None if max_k is None else checks.integer("max_k", max_k)
    limits = checked_limits(time_limit, node_limit)
    with threads.limit(n_jobs):
        loss = _checked(W, X, noise, sum_to_one, "max_k", max_k)
        r = loss.W.shape[1]
        return _fronts(loss, max_k, r if max_k is None else min(max_k, r), method, None, limits)


def _checked(W: Any, X: Any, noise: Any, sum_to_one: bool, name: str, k: int | None) -> Loss:
    loss = checked_loss(W, X, noise, sum_to_one)
    if loss.W.shape[1] > _MOST_ATOMS:
        raise InputError(f"W has {loss.W.shape[1]} components, but the limit is {_MOST_ATOMS}")
    if sum_to_one and k == 0:
        raise InputError(f"`{name}` must be at least 1 when the abundances sum to one")
    return loss


def _fronts(
    loss: Loss, k: int | None, depth: int, method: str, goal: Goal | None, limits: SearchLimits
) -> Fronts:
    exact, (m, r) = checks.one_of("method", method, METHODS) == "exact", loss.W.shape
    problem = SparseProblem(loss, k, rotates=exact or r < m)
    deepest = min(depth, problem.most_atoms)
    if not isinstance(loss, SquaredLoss):
        nodes = subset_nodes(r, problem.n, limits.nodes) if exact else 0
        search = partial(subset_fronts, loss, depth=deepest, goal=goal, nodes=nodes, deadline=limits.deadline)
        parts = problem.map("Searching supports", search, 1, search)  # type: ignore[arg-type]
    elif not exact:
        parts = _follow_paths(problem, deepest, method)
    elif problem.n and not enumerates(r, deepest):
        return search_fronts(problem, depth, goal, limits)
    else:
        parts = _enumerate(problem, deepest, goal) if problem.n else []
    return join(problem, parts, depth)


def _enumerate(problem: SparseProblem, depth: int, goal: Goal | None) -> list[BlockFronts]:
    shared = SupportEnumeration(problem.dictionary, depth, problem.sum_to_one)

    def solve(columns: ColumnSet) -> BlockFronts:
        batch = problem.batch(columns)
        own = batch.dictionary is not problem.dictionary
        costs, solutions = (
            SupportEnumeration(batch.dictionary, depth, batch.sum_to_one) if own else shared
        ).solve(batch)
        return BlockFronts(columns, *batch.weighted(), costs, None, solutions)

    alone = partial(subset_fronts, problem.loss, depth=depth, goal=goal, nodes=math.inf, deadline=math.inf)
    few = len(problem.dictionary.norms) <= _MOST_IN_SUBSETS
    return problem.map(
        "Enumerating supports", solve, enumeration_block(problem, depth), alone if few else None
    )


def _follow_paths(problem: SparseProblem, depth: int, method: str) -> list[BlockFronts]:
    def solve(columns: ColumnSet) -> BlockFronts:
        batch = problem.batch(columns)
        table = path_fronts(method, batch, depth).trimmed()
        return BlockFronts(columns, *batch.weighted(), table.costs.T, table.lower.T, table)

    return problem.map("Following paths", solve, path_block(problem, depth))
