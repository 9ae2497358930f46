"""Starts for the ascent: factorizations near the given one with as few zeros as can be had.

Zeros of W and H put the given factors on the boundary of the feasible set, which may have no interior at
all. Its pieces are then sets of S with a pattern of zeros, and those patterns keep the remaining zeros of
the factors exactly.
"""

from dataclasses import replace

import numpy as np

from unicone._core.arrays import Bools, Floats
from unicone.identifiability.alternatives import moves
from unicone.identifiability.alternatives.ascent import both_sides, closure
from unicone.identifiability.alternatives.moves import Sample

#: Smaller shares of a column are what an iterative solver leaves of a zero.
TINY = 1e-9

# A sample's entries below this have been raised to a floor, so their size is unknown.
_FLOORED = 1e-55
# Smaller shares of a column would block all but a tiny step, so they are lifted as zeros are.
_SMALL = (1e-4, TINY, 0.0)
_STEPS = 0.5 ** np.arange(1, 40)
# An entry must stand this far above its own rounding.
_MARGIN = 1e-12


def starts(sample: Sample) -> list[Floats]:
    """One S in each piece that was found. Where moves exclude each other, each component leads once."""
    r = sample.H.shape[1]
    S = _flexed(sample, np.eye(r))
    if S is not None:
        return [_lifted(sample, S)]
    pieces: dict[bytes, Floats] = {}
    for k in range(r):
        star = np.outer(np.arange(r) == k, np.ones(r, bool))
        for allowed in (star, star.T):
            S = _mixed(sample, _mixed(sample, np.eye(r), allowed), np.ones((r, r), bool))
            pieces.setdefault(freedom(sample, S).tobytes(), S)
    lifted = [_lifted(sample, S) for S in pieces.values()]
    return list({freedom(sample, S).tobytes(): S for S in lifted}.values())


def freedom(sample: Sample, S: Floats) -> Bools:
    """The entries of A in `(I + A) S` that no zero of either factor pins, nor any entry next to zero."""
    H, W = map(_has_room, _transformed(sample, S))
    return H & W.T


def is_pinned_by_tiny_entries(sample: Sample, S: Floats) -> bool:
    """Whether one component could lose some of another if the entries next to zero were zeros."""
    sides = _transformed(sample, S)
    return any((_has_room(moves.without_noise(rows, TINY)) & ~_has_room(rows)).any() for rows in sides)


def _has_room(rows: Floats) -> Bools:
    return (moves.room(moves.without_noise(rows, _FLOORED), rows) > TINY) | np.eye(rows.shape[1], dtype=bool)


def is_inside(sample: Sample, S: Floats) -> bool:
    """Whether each entry of both factors is clearly positive, or zero by the pattern of S."""
    pattern = closure(S)
    return all(
        ((rays @ points.T > _MARGIN * (rays @ np.abs(points).T)) | ~((rays > 0) @ reach.T)).all()
        for rays, points, reach in zip((sample.H, sample.W), both_sides(S), (pattern, pattern.T), strict=True)
    )


def _transformed(sample: Sample, S: Floats) -> list[Floats]:
    return [rays @ points.T for rays, points in zip((sample.H, sample.W), both_sides(S), strict=True)]


def _lifted(sample: Sample, S: Floats) -> Floats:
    """Lifting some zeros can make room to lift others."""
    for _ in range(len(S)):
        before = freedom(sample, S)
        if before.all():
            break
        flexed = _flexed(sample, S)
        S = _mixed(sample, S if flexed is None else flexed, np.ones_like(before))
        if (freedom(sample, S) == before).all():
            break
    return S


def _flexed(sample: Sample, S: Floats) -> Floats | None:
    """A step that lifts all that can be lifted to first order, or None if the second order forbids it."""
    H, W = _transformed(sample, S)
    tried = -1
    for small in _SMALL:
        rounded = replace(sample, H=moves.without_noise(H, small), W=moves.without_noise(W, small))
        zeros = int((rounded.H == 0).sum() + (rounded.W == 0).sum())
        if zeros == 0:
            return S
        A, tried = None if zeros == tried else moves.lifting_direction(rounded), zeros
        for step in () if A is None else _STEPS:
            if is_inside(sample, moved := normalised(S + step * A @ S)):
                return moved
    return None


def _mixed(sample: Sample, S: Floats, allowed: Bools) -> Floats:
    """Takes part of one row of H, or column of W, from another, wherever that opens a new entry of S."""
    for side in (0, 1):
        for i, j in np.argwhere(allowed & ~closure(S)):
            rows = _transformed(sample, S)[side]
            loser, taken = (j, i) if side else (i, j)
            amount = moves.room_for(rows, rows[:, taken])[loser] / 2
            if amount > moves.NEGLIGIBLE:
                moved = S.copy()
                moved[i] += (amount if side else -amount) * S[j]
                if is_inside(sample, moved := normalised(moved)):
                    S = moved
    return S


def normalised(S: Floats) -> Floats:
    """With its rows scaled so that its columns sum to 1."""
    return np.asarray(np.linalg.inv(S).sum(axis=0)[:, None] * S)
