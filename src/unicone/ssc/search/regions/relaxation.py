"""Step 4 for one piece of a region: its proof, or else the moments of where a witness may be."""

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.records import record
from unicone.ssc.certificate import Leaf
from unicone.ssc.clock import Clock
from unicone.ssc.search.regions.newton import APEX_MISFIT, BOUND, GAP, IS_DEFINITE, SLACK_MISFIT, Iterate
from unicone.ssc.verifier.bounded import leaf_is_proof

_MOST_STEPS = 50
# Duality gaps: at a cold start, where a warm start is kept (a later one stalls after the cut), where the
# moments of an unprovable piece are good enough to cut by, and where nothing more can be learned.
_COLD, _WARM, _ROUGH, _CONVERGED = 15.0, 3.0, 0.3, 1e-8
# A stored leaf has about this many weights for each entry of the matrix that they must match.
_WEIGHTS_PER_ENTRY = 5


@record
class WarmStart:
    """An iterate that is still well inside its cones, from which both halves of the piece can start."""

    N: Floats
    Z: Floats
    X: Floats
    S: Floats


@record
class Unproved:
    """`moments` is like the mean of `xx'` over bad points x of the piece. It may lack the apex's square."""

    moments: Floats
    at_the_edge: bool
    warm_start: WarmStart | None


def relax(A: Floats, apex: int, warm_start: WarmStart | None, clock: Clock) -> Leaf | Unproved:
    """Tries to prove `{x : Ax >= 0}`, where A is the region's r sides, then its cuts, then columns.

    A warm start comes from the same piece before its last cut.
    """
    r = A.shape[1]
    # The solver wants the rows through the apex first, and among them the newest cut first.
    order = np.argsort(A[:, apex] != 0, kind="stable")
    order = order[order != apex]
    coordinates = np.array([*range(apex), *range(apex + 1, r), apex])
    sides = np.ascontiguousarray(A[order][:, coordinates])
    iterate = Iterate(sides, int(np.count_nonzero(sides[:, -1] == 0)))
    if warm_start is None:
        _start_cold(iterate)
    else:
        _start_warm(iterate, warm_start)
    figures, moments, saved = iterate.figures, iterate.X.copy(), None
    for _ in range(_MOST_STEPS):
        clock.check()
        iterate.measure()
        gap, bound = figures[GAP], figures[BOUND]
        if not gap + abs(bound) < 1e30:
            break
        moments = iterate.X.copy()
        if figures[IS_DEFINITE] and figures[APEX_MISFIT] < 1:
            leaf = _finish(iterate, A, apex, order, clock)
            if leaf is not None:
                return leaf
        if saved is None and gap < _WARM:
            saved = WarmStart(iterate.N.copy(), iterate.Z.copy(), moments, iterate.S.copy())
        refuted = bound + figures[SLACK_MISFIT] < 0 and gap < _ROUGH
        if refuted or gap < _CONVERGED or not iterate.advance():
            break
    back = np.argsort(coordinates)
    return Unproved(moments[back][:, back], not bound < -10 * _CONVERGED, saved)


def _start_cold(iterate: Iterate) -> None:
    """Moments of points spread round the middle of the region, and weights centred on them."""
    A, z, X = iterate.A, iterate.z, iterate.X
    m, r = A.shape
    X[:-1, :-1] = (0.1 + 0.9 * np.eye(r - 1)) / (r - 1)
    X[-1, :-1] = X[:-1, -1] = 1.5 / (r - 1)
    iterate.Z[:] = np.maximum(A[:z] @ X @ A.T, 0.1 / (r - 1))
    pairs = np.arange(z)[:, None] < np.arange(m)
    centre = _COLD / (np.count_nonzero(pairs) + r - 1)
    np.divide(centre * pairs, iterate.Z, out=iterate.N)
    iterate.S[:-1, :-1] = centre * np.linalg.inv(X[:-1, :-1])


def _start_warm(iterate: Iterate, start: WarmStart) -> None:
    """The parent's iterate, with centred weights on the pairs that the new cut makes."""
    iterate.N[1:, 1:], iterate.Z[1:, 1:], iterate.X[:], iterate.S[:] = start.N, start.Z, start.X, start.S
    centre = np.vdot(start.N, start.Z) / np.count_nonzero(start.N)
    values = np.abs(iterate.A @ (start.X @ iterate.A[0]))
    iterate.Z[:, 0] = 1
    iterate.Z[0] = values + 0.3 * values.mean()
    iterate.N[0, 1:] = centre / iterate.Z[0, 1:]


def _finish(iterate: Iterate, A: Floats, apex: int, order: Ints, clock: Clock) -> Leaf | None:
    """Thins the weights, restores the equations, and asks the verifier. Leaves the iterate as it was."""
    r, N, whole = A.shape[1], iterate.N, iterate.N.copy()
    room = iterate.R.copy()
    room[-1] = room[:, -1] = 0
    N[:] = _thinned(whole, _WEIGHTS_PER_ENTRY * r * (r + 1) // 2)
    for _ in range(6):
        clock.check()
        iterate.measure()
        change = iterate.restoring_step(room)
        if change is None:
            break
        N *= np.where(change > -0.9, 1 + change, 0.1)
        if change.min() > -0.9:
            first, second = np.nonzero(N)
            leaf = Leaf(order[first].astype(np.uint16), order[second].astype(np.uint16), N[first, second])
            if leaf_is_proof(A, apex, leaf):
                return leaf
            break
    N[:] = whole
    iterate.measure()
    return None


def _thinned(N: Floats, count: int) -> Floats:
    """About `count` weights with the same sums: large ones stay, and runs of small ones are pooled."""
    weights = N.ravel()
    if np.count_nonzero(weights) <= 1.5 * count:
        return N
    unit = weights.sum() / count
    for _ in range(3):
        unit *= np.minimum(weights / unit, 1).sum() / count
    large = weights >= unit
    chosen = np.diff(np.floor(np.cumsum(weights * ~large) / unit + 0.5), prepend=0)
    return (weights * large + chosen * unit).reshape(N.shape)
