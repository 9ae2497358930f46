"""Steps 4 and 5: split K by its largest coordinate, and cut each region until every piece is proved."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats
from unicone._core.records import record
from unicone.ssc.certificate import Cut, Leaf, Regions, Witness
from unicone.ssc.clock import Clock
from unicone.ssc.search.reduction import WorkingColumns
from unicone.ssc.search.regions.descent import descend
from unicone.ssc.search.regions.relaxation import Unproved, WarmStart, relax
from unicone.ssc.search.witness import climb, exact_witness, is_suspect, pursue

#: Beyond this, the leaves outgrow a certificate.
MOST_ROWS = 128
# From the first rank on, descent is the quicker solver. Past the second, a Newton step takes over a second.
_LEAST_DESCENT_ROWS, _MOST_NEWTON_ROWS = 22, 80
# Points whose largest entry has this share of their sum are near the apex, where a proof comes easily.
_NEAR = 0.625
_DEEPEST = 100
# A relaxation can come out near zero by chance. Only one that stays there, cut after cut, marks the edge.
_MOST_STALLS = 3
# Pieces are examined in waves of a fixed size, so that results do not depend on the threads.
_WAVE = 32
_LEAST_THREADED_ROWS = 9


@record
class _Piece:
    """`path` is the region, then the side taken at each of its `cuts`: sorted paths are in preorder.

    Descent, which is quick and rough, takes it unless it needs the `precise` interior-point method.
    """

    path: tuple[int, ...]
    precise: bool
    cuts: tuple[Floats, ...] = ()
    warm_start: WarmStart | None = None
    stalls: int = 0
    guess: Floats | None = None

    @property
    def is_far(self) -> bool:
        """Whether a cut parts it from the apex."""
        return any(cut[self.path[0]] < 0 for cut in self.cuts)


@record
class _Doubt:
    """What an unproved piece suggests: a cut, likely witnesses, and points that more columns may refute."""

    relaxed: Unproved
    cut: Floats
    suspects: list[Floats]
    probes: Floats


class RegionSearch:
    """A depth-first search that can be resumed after it reports a close call."""

    def __init__(self, working: WorkingColumns, clock: Clock, on_proved: Callable[[float], None]) -> None:
        self._working, self._clock, self._on_proved = working, clock, on_proved
        self._r = working.columns.r
        self._open = [_Piece((apex,), self._r < _LEAST_DESCENT_ROWS) for apex in reversed(range(self._r))]
        self._nodes: dict[tuple[int, ...], Cut | Leaf] = {}
        self._abandoned = self._close_call = False

    def run(self, *, until_close_call: bool) -> Regions | Witness | None:
        """None when floating point cannot settle some piece or point."""
        while self._open:
            if until_close_call and (self._close_call or self._abandoned):
                return None
            wave = self._open[: -_WAVE - 1 : -1]
            del self._open[-_WAVE:]
            self._clock.spend(len(wave))
            if self._r < _LEAST_THREADED_ROWS:
                outcomes = list(map(self._examine, wave))
            else:
                outcomes = threads.run(self._examine, wave)
            doubts = []
            for piece, outcome in zip(wave, outcomes, strict=True):
                if isinstance(outcome, Leaf):
                    self._nodes[piece.path] = outcome
                else:
                    doubts.append((piece, outcome))
            if doubts and (witness := self._follow_up(doubts)):
                return witness
        if self._abandoned:
            return None
        return Regions(self._working.indices, tuple(node for _, node in sorted(self._nodes.items())))

    def _examine(self, piece: _Piece) -> Leaf | _Doubt:
        apex, rows, identity = piece.path[0], self._working.rows, np.eye(self._r)
        A = np.vstack([identity[apex] - identity, *piece.cuts, rows])
        if piece.precise:
            relaxed = relax(A, apex, piece.warm_start, self._clock)
        else:
            relaxed = descend(A, apex, piece.guess, self._clock)
        if isinstance(relaxed, Unproved) and relaxed.at_the_edge and piece.warm_start is not None:
            relaxed = relax(A, apex, None, self._clock)
        if isinstance(relaxed, Leaf):
            self._on_proved(0.5 ** len(piece.cuts) / self._r)
            return relaxed
        # Only descent on a far piece knows how the apex's coordinate varies.
        varying = np.ones(self._r) if piece.is_far and not piece.precise else 1 - identity[apex]
        face = rows[rows[:, apex] == 0]
        # The plane where `varying` gives 1 can meet a piece in a sliver so long that no cut shortens it.
        level = face.mean(axis=0) if piece.precise and len(face) else varying
        mean, axis = _mean_and_axis(relaxed.moments, varying, level)
        cut = axis - (axis @ mean) * level if piece.precise or piece.cuts else identity[apex] - _NEAR
        mean, axis = _mean_and_axis(relaxed.moments, varying, varying)
        peaks = [climb(rows, mean + axis), climb(rows, mean - axis)]
        # The relaxation asks that these points lie in K.
        probes = face @ relaxed.moments
        return _Doubt(relaxed, cut / np.abs(cut).max(), list(filter(is_suspect, peaks)), probes)

    def _follow_up(self, doubts: list[tuple[_Piece, _Doubt]]) -> Witness | None:
        working, known = self._working, len(self._working.indices)
        for suspect in sorted((x for _, doubt in doubts for x in doubt.suspects), key=np.sum)[:2]:
            survivor = pursue(working, suspect)
            if survivor is not None:
                if witness := exact_witness(working.columns, survivor):
                    return witness
                self._close_call = True
        refuted = working.admit(np.vstack([doubt.probes for _, doubt in doubts]), 1e-6)
        starts = np.cumsum([len(doubt.probes) for _, doubt in doubts])[:-1]
        grew = len(working.indices) > known
        if grew:
            self._open = [replace(piece, warm_start=None) for piece in self._open]
        for (piece, doubt), its in reversed(list(zip(doubts, np.split(refuted, starts), strict=True))):
            stalls = piece.stalls + 1 if doubt.relaxed.at_the_edge else 0
            stuck = stalls >= _MOST_STALLS and not grew
            if piece.precise:
                stuck |= len(piece.cuts) >= _DEEPEST
            elif piece.cuts:
                stuck |= len(piece.cuts) >= _DEEPEST // 2 or not piece.is_far
            if its.any():
                self._open.append(replace(piece, warm_start=None))
            elif stuck and not piece.precise and self._r <= _MOST_NEWTON_ROWS:
                self._open.append(_Piece(piece.path, True, piece.cuts))
            elif stuck:
                self._abandoned = True
            else:
                self._nodes[piece.path] = Cut(doubt.cut)
                start = None if grew else doubt.relaxed.warm_start
                guess = doubt.relaxed.moments if piece.is_far else None
                self._open += [
                    _Piece(
                        (*piece.path, side),
                        piece.precise,
                        (sign * doubt.cut, *piece.cuts),
                        start,
                        stalls,
                        guess,
                    )
                    for side, sign in ((1, -1), (0, 1))
                ]
        return None


def _mean_and_axis(moments: Floats, varying: Floats, level: Floats) -> tuple[Floats, Floats]:
    """The mean of points scaled to `level'x = 1`, and one standard deviation along their main axis."""
    moments = moments / (level @ moments @ level)
    mean = moments @ level
    variances, axes = np.linalg.eigh((moments - np.outer(mean, mean)) * np.outer(varying, varying))
    return mean, axes[:, -1] * varying * math.sqrt(max(variances[-1], 1e-20))
