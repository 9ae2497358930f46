"""The search for one scaling D in which both `DH` and `(W D^-1)'` satisfy the SSC.

A witness against one scaling is a fixed vector of the dual cone, so it rules out a whole region of
scalings. Each round moves to the scaling that leaves the most room to all the witnesses seen so far.
"""

from fractions import Fraction

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.records import record
from unicone.identifiability.given import Side
from unicone.ssc import Clock, SSCResult, Verdict

_BALANCING_STEPS = 60
_MOST_ROUNDS = 60
_AMPLE_ROOM = 0.3
# The pull toward the balanced scaling, which settles what the witnesses leave open.
_PULL = 1e-3
_FARTHEST = 20.0
# Keeps the scaling within the range that `check_ssc` accepts.
_WIDEST = 225.0


@record
class Attempt:
    """The SSC of both sides, each in the scaling that it holds."""

    H: Side
    W: Side
    ssc_H: SSCResult
    ssc_W: SSCResult

    @property
    def verdicts(self) -> set[Verdict]:
        return {self.ssc_H.verdict, self.ssc_W.verdict}


def find_scaling(H: Side, W: Side, clock: Clock) -> Attempt:
    """An attempt in which neither side fails, or else the one in the scaling given."""
    as_given = _attempt(H, W, clock)
    if Verdict.FAILS not in as_given.verdicts:
        return as_given
    if H.has_enough_zeros() and W.has_enough_zeros() and (found := _search(H, W, clock)) is not None:
        return found

    def explained(side: Side, quick: SSCResult) -> SSCResult:
        """Only the full check says whether entries close to zero are the cause."""
        full = side.check_ssc(clock) if quick.verdict is Verdict.FAILS else quick
        return full if full.verdict is quick.verdict else quick

    return Attempt(H, W, explained(H, as_given.ssc_H), explained(W, as_given.ssc_W))


def _search(H: Side, W: Side, clock: Clock) -> Attempt | None:
    H_start, W_start = balanced(H, W)
    centre = np.log(np.array(H_start.scale, dtype=np.float64))
    shift = np.zeros(len(centre))
    # Each witness is kept as it reads in the balanced scaling, with the sign of its exponent in the shift.
    cuts: list[tuple[Floats, int]] = []
    attempt = _attempt(H_start, W_start, clock)
    for _ in range(_MOST_ROUNDS):
        if Verdict.FAILS not in attempt.verdicts:
            return attempt
        for result, sign in ((attempt.ssc_H, -1), (attempt.ssc_W, 1)):
            if result.witness is not None:
                cuts.append((result.witness * np.exp(-sign * shift), sign))
        roomiest = _roomiest(cuts, shift)
        if roomiest is None or clock.left <= 0:
            break
        shift = roomiest
        attempt = _attempt(*_rescaled(H, W, centre + shift), clock)
    return None


def balanced(H: Side, W: Side) -> tuple[Side, Side]:
    """Both sides in a scaling halfway between those that even out the rows of each."""
    return _rescaled(H, W, (_evening(H) - _evening(W)) / 2)


def _attempt(H: Side, W: Side, clock: Clock) -> Attempt:
    """Proofs cost far more than witnesses, so a long one is begun only when neither side fails quickly."""
    quick = Attempt(H, W, H.try_ssc(clock), W.try_ssc(clock))
    if Verdict.FAILS in quick.verdicts or quick.verdicts == {Verdict.HOLDS}:
        return quick
    return Attempt(H, W, H.check_ssc(clock), W.check_ssc(clock))


def _rescaled(H: Side, W: Side, logarithms: Floats) -> tuple[Side, Side]:
    scale = tuple(map(Fraction, np.exp(np.clip(logarithms, -_WIDEST, _WIDEST)).tolist()))
    return H.scaled(scale), W.scaled(tuple(1 / entry for entry in scale))


def _evening(side: Side) -> Floats:
    """The log of a row scaling under which the mixed columns, each summing to 1, have equal row sums."""
    rows = side.sample(4096).rows()
    mixed = rows[np.count_nonzero(rows, axis=1) > 1]
    logarithms = np.zeros(rows.shape[1])
    for _ in range(_BALANCING_STEPS if len(mixed) else 0):
        mixed = mixed / mixed.sum(axis=1, keepdims=True)
        sums = mixed.sum(axis=0)
        sums = np.where(sums > 0, np.maximum(sums / sums.mean(), 1e-100), 1.0)
        mixed, logarithms = mixed / sums, logarithms - np.log(sums)
    return np.asarray(logarithms - logarithms.mean())


def _roomiest(cuts: list[tuple[Floats, int]], start: Floats) -> Floats | None:
    """The shift of the log scaling that maximises the least room, or None if it leaves none."""
    from scipy.optimize import minimize

    witnesses, signs = np.array([witness for witness, _ in cuts]), np.array([[sign] for _, sign in cuts])
    witnesses /= np.abs(witnesses).max(axis=1, keepdims=True)
    if (np.count_nonzero(witnesses > 0, axis=1) < 2).any():
        return None

    def room(shift: Floats) -> Floats:
        return _room(witnesses * np.exp(signs * shift))

    shift = minimize(
        lambda point: _PULL * point[:-1] @ point[:-1] - point[-1],
        np.append(start, room(start).min()),
        jac=lambda point: np.append(2 * _PULL * point[:-1], -1.0),
        method="SLSQP",
        bounds=[(-_FARTHEST, _FARTHEST)] * len(start) + [(None, _AMPLE_ROOM)],
        constraints={"type": "ineq", "fun": lambda point: room(point[:-1]) - point[-1]},
    ).x[:-1]
    return shift if room(shift).min() > 1e-9 else None


def _room(points: Floats) -> Floats:
    """The log of the factor by which each point's negative entries can grow before `e'x = |x|`."""
    gains, losses = np.maximum(points, 0), np.maximum(-points, 0)
    cross = np.maximum(gains.sum(axis=1) * losses.sum(axis=1), 1e-150)
    within_gains, within_losses = (
        (part[:, 1:] * part.cumsum(axis=1)[:, :-1]).sum(axis=1) for part in (gains, losses)
    )
    root = np.sqrt(np.maximum(cross**2 - 4 * within_gains * within_losses, 0))
    return np.asarray(np.log(np.maximum(2 * within_gains, 1e-300) / (cross + root)))
