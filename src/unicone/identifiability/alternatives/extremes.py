"""The far ends of the set of nonnegative factorizations `(W S^-1, S H)`, each checked exactly."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from unicone._core import columns
from unicone._core.arrays import Bools, Floats
from unicone.identifiability import exact
from unicone.identifiability.alternatives import interior, moves
from unicone.identifiability.alternatives.ascent import ascend, both_sides, closure
from unicone.identifiability.alternatives.moves import Keeps, Sample
from unicone.identifiability.alternatives.working_set import WorkingSet
from unicone.identifiability.exact import Rationals
from unicone.identifiability.given import Side
from unicone.ssc import Clock

#: A Newton step grows as the sixth power of the rank.
HIGHEST_RANK = 24

_FEW_COLUMNS = 400
_COLUMNS_COMPARED = 4000
_MOST_ROUNDS = 8
_FEW_ROUNDS = 3
_MOST_DIRECTIONS = 32
# Entries that the goals for the bands may touch together, in one step.
_WORK = 2_000_000
# The barrier's first weight for a climb that is to stay near its start, as a share of the goal.
_NEARBY = 0.01
_LAST_WEIGHT = 1e-9
_SAME = 1e-7
_RETREATS = (0.0, 1e-6, 1e-3, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75)


class Extremes:
    """Collects factorizations in `found`, as matrices S for the scaling in which the columns of W sum to 1.

    Side 0 is H, and side 1 is the transpose of W, whose floats are `spectra`. Without `shares`, a sample of H
    gives them. A goal is an array that `both_sides(S)` is multiplied by and summed.
    """

    def __init__(self, H: Side, W: Side, spectra: Floats, clock: Clock, shares: Floats | None = None) -> None:
        spectra = spectra / columns.unit_of(spectra)
        self.sizes = spectra.sum(axis=0)
        self.r, self.clock = len(self.sizes), clock
        self.scale = scale = tuple(map(Fraction, self.sizes.tolist()))
        self.sides = [
            WorkingSet(H.scaled(scale).columns),
            WorkingSet(W.scaled(tuple(1 / x for x in scale)).columns),
        ]
        for side in self.sides:
            self._surround(side)
        amounts = columns.dense_columns(H.sample(_COLUMNS_COMPARED).matrix)
        amounts = self.sizes[:, None] * (amounts / columns.unit_of(amounts))
        #: The factors, or a sample of a wide H, with a row for each column of H or row of W.
        self.factors = (amounts / amounts.sum()).T, spectra / self.sizes
        self.shares = self.factors[0].sum(axis=0) if shares is None else shares
        self.found = np.eye(self.r)[None]
        self._centres = np.empty((0, self.r, self.r))
        self._distant: list[Floats] = []
        self._exactly: dict[int, Rationals] = {}

    def reach_shares(self) -> None:
        """Seeks the least and the greatest share of each component, in every piece of the set."""
        centres, goals = self._find_centres(), self._goals(0, self.shares[None])
        if not all(interior.freedom(self._sample(), S).all() for S in centres):
            self._mix_pairs()
        self._climb(
            np.repeat(centres, len(goals), axis=0), np.tile(goals, (len(centres), 1, 1, 1)), 1.0, _MOST_ROUNDS
        )

    def polish_shares(self) -> None:
        """A share can have several local extremes, so each is sought again from the ends of other goals."""
        goals, rng = self._goals(0, self.shares[None]), np.random.default_rng(0)
        goals_again = np.tile(goals, (self._affordable() // 2, 1, 1, 1))
        self._climb(rng.choice(self.found, len(goals_again)), goals_again, _NEARBY)
        self._improve(goals, _MOST_ROUNDS)

    def reach_bands(self, sides: Sequence[int] = (0, 1), count: int | None = None) -> None:
        """Seeks the ends of entries of W and H, for as many unlike rows and columns as the work allows."""
        count = count or self._affordable()
        goals = [self._goals(side, _unlike(self.factors[side], count)) for side in sides]
        self._improve(np.concatenate(goals))

    def reach_changes(self, sides: Sequence[int] = (0, 1)) -> None:
        """Pushes each column of W, and each row of H, further the way that it has moved most."""
        goals = np.zeros((2, self.r, 2, self.r, self.r))
        for side in sides:
            rows = self.factors[side]
            for k, widest in enumerate(self.changes(side).argmax(axis=0)):
                moved = rows @ both_sides(self.found[widest])[side, k]
                rising = np.sign(moved / moved.sum() - rows[:, k] / (rows[:, k].sum() or 1.0))
                # The gradient of the ratio `rising @ moved / moved.sum()`.
                goals[side, k, side, k] = (rising - rising @ moved / moved.sum()) @ rows
        self._improve(goals[list(sides)].reshape(-1, 2, self.r, self.r))

    def changes(self, side: int) -> Floats:
        """For each factorization, the share of each row of H (side 0) or column of W (side 1) that moved."""
        rows = self.factors[side]
        given = rows / np.maximum(rows.sum(axis=0), columns.TINY)
        moved = (rows @ points.T for points in both_sides(self.found)[:, side])
        return np.array(
            [np.abs(x / np.maximum(x.sum(axis=0), columns.TINY) - given).sum(axis=0) / 2 for x in moved]
        )

    def include(self, S: Rationals) -> None:
        """Adds what another search has proved for the given factors, and the piece around it."""
        scaled = exact.diagonal(self.scale) * S * exact.diagonal(self.scale).inv()
        sums = [sum(row) for row in scaled.inv().transpose().tolist()]
        # Only a W of dependent columns lets a component vanish.
        if min(sums) <= 0:
            return
        scaled = exact.diagonal(sums) * scaled
        self._exactly[len(self.found)] = scaled
        self.found = np.concatenate([self.found, exact.floats(scaled)[None]])
        self._distant.append(self.found[-1])
        self._centres = self._centres[:0]

    def restated(self, index: int) -> Rationals:
        """One of `found`, exactly, for the factors as they were given. Columns of W keep their sums."""
        S = self._exactly[index] if index in self._exactly else exact.rationals(self.found[index].tolist())
        return exact.diagonal(self.scale).inv() * S * exact.diagonal(self.scale)

    def _mix_pairs(self) -> None:
        """Takes all that it can of one component from another. This needs no interior."""
        sample, identity = self._sample(), np.eye(self.r)
        for side, rows in enumerate((sample.H, sample.W)):
            amounts = (1 - _RETREATS[1]) * moves.room(rows) * (1 - identity)
            for loser, taken in np.argwhere(amounts > _SAME):
                points = identity - amounts[loser, taken] * np.outer(identity[loser], identity[taken])
                self._keep(identity, interior.normalised(both_sides(points)[side]))

    @property
    def is_pinned_by_tiny_entries(self) -> bool:
        return any(interior.is_pinned_by_tiny_entries(self._sample(), S) for S in self._centres)

    def _affordable(self) -> int:
        """How many directions to try for each component, side and sign."""
        entries = self.r * sum(len(side.indices) for side in self.sides) + self.r**4
        return int(np.clip(_WORK // (4 * self.r * entries), 2, _MOST_DIRECTIONS))

    def _surround(self, side: WorkingSet) -> None:
        """Adds the columns that are likely to bind: all of a few, or else the outermost near each facet."""
        if side.columns.n <= _FEW_COLUMNS:
            side.indices = side.columns.distinct(np.arange(side.columns.n))
            return
        tilts = np.random.default_rng(0).standard_normal((12, self.r, self.r))
        normals = np.eye(self.r) + tilts * np.geomspace(0.01, 1, len(tilts))[:, None, None]
        side.add(side.columns.lowest(normals.reshape(-1, self.r))[1])

    def _goals(self, side: int, directions: Floats) -> Floats:
        """Up and down along each direction, for each component."""
        goals = np.zeros((len(directions), 2, self.r, 2, self.r, self.r))
        each = np.arange(self.r)
        goals[:, 0, each, side, each] = directions[:, None]
        goals[:, 1] = -goals[:, 0]
        return goals.reshape(-1, 2, self.r, self.r)

    def _sample(self) -> Sample:
        return Sample(self.sides[0].rows(), self.sides[1].rows(), Keeps.COLUMN_SUMS, shrink=False)

    def _find_centres(self) -> Floats:
        """A point deep inside each piece. They are found again when new columns exclude one."""
        sample = self._sample()
        if len(self._centres) and all(interior.is_inside(sample, S) for S in self._centres):
            return self._centres
        for _ in range(_MOST_ROUNDS):
            starts = np.array(
                interior.starts(sample) + [S for S in self._distant if interior.is_inside(sample, S)]
            )
            self._centres = self._ascend(
                sample, starts, starts, np.zeros((len(starts), 2, self.r, self.r)), 1.0, 1.0
            )
            if not (self._violate(self._centres).any() and self.clock.left):
                break
            sample = self._sample()
        return self._centres

    def _improve(self, goals: Floats, rounds: int = _FEW_ROUNDS) -> None:
        """Climbs from the best factorization so far, for each goal."""
        scores = goals.reshape(len(goals), -1) @ both_sides(self.found).reshape(len(self.found), -1).T
        self._climb(self.found[scores.argmax(axis=1)], goals, _NEARBY, rounds)

    def _climb(self, starts: Floats, goals: Floats, first: float, rounds: int = _FEW_ROUNDS) -> None:
        """A climb is repeated while it ends beyond a column that it did not see, up to `rounds` times."""
        goals = goals / np.maximum(np.abs(goals).max(axis=(1, 2, 3), keepdims=True), columns.TINY)
        for rounds_left in reversed(range(rounds)):
            if not (len(goals) and self.clock.left):
                return
            centres, sample = self._centres_for(starts), self._sample()
            ends = self._ascend(
                sample, starts, centres, goals, first / (len(sample.H) + len(sample.W)), _LAST_WEIGHT
            )
            again = self._violate(ends) & bool(rounds_left)
            for centre, end in zip(centres[~again], ends[~again], strict=True):
                self._keep(centre, end)
            starts, goals, first = ends[again], goals[again], _NEARBY

    def _centres_for(self, starts: Floats) -> Floats:
        """The nearest centre whose pattern of nonzeros holds each start's."""
        centres = self._find_centres()
        strays = ((starts[:, None] != 0) & ~closure(centres)).any(axis=(2, 3))
        distances = np.abs(starts[:, None] - centres).sum(axis=(2, 3))
        return np.asarray(centres[(distances + 1e6 * strays).argmin(axis=1)])

    def _ascend(
        self, sample: Sample, starts: Floats, centres: Floats, goals: Floats, first: float, last: float
    ) -> Floats:
        free = np.array([interior.freedom(sample, S) for S in centres])
        return ascend(sample, starts, centres, free, goals, first, last, self.clock)

    def _violate(self, ends: Floats) -> Bools:
        """Which of them violate a column outside the working sets, which then grow."""
        violating = np.zeros(len(ends), bool)
        for side, points in zip(self.sides, both_sides(ends).swapaxes(0, 1), strict=True):
            if side.columns.n > _FEW_COLUMNS:
                values, indices = side.columns.lowest(points.reshape(-1, self.r))
                side.add(indices[values < 0])
                violating |= (values < 0).reshape(len(ends), -1).any(axis=1)
        return violating

    def _keep(self, centre: Floats, end: Floats) -> None:
        """An end that fails the exact check retreats toward its centre."""
        if np.abs(self.found - end).max(axis=(1, 2)).min() < _SAME:
            return
        for retreat in _RETREATS:
            if self._is_proved(S := end + retreat * (centre - end)):
                self.found = np.concatenate([self.found, S[None]])
                return

    def _is_proved(self, rounded: Floats) -> bool:
        S = exact.rationals(rounded.tolist())
        return bool(S.det() != 0 and self.sides[0].admits(S) and self.sides[1].admits(S.inv().transpose()))


def _unlike(rows: Floats, count: int) -> Floats:
    """The largest row, and then each time the one whose direction is farthest from those taken."""
    sizes = rows.sum(axis=1)
    shapes = rows[sizes > 0] / sizes[sizes > 0, None]
    # A small entry has a narrow band whatever its direction, so size counts too.
    distances, weights = np.ones(len(shapes)), np.sqrt(sizes[sizes > 0])
    taken: list[Floats] = []
    while len(taken) < count and distances.max() > 1e-9:
        taken.append(shapes[(distances * weights).argmax()])
        distances = np.minimum(distances, np.abs(shapes - taken[-1]).sum(axis=1))
    return np.array(taken)
