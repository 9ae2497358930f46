"""Floating-point searches for an S near the identity that keeps `S H` and `W S^-1` nonnegative.

Each search returns a candidate or None, and proves nothing: `alternative` checks candidates exactly.
They leave a margin on every entry that is not zero by the pattern of S, so that rounding does no harm.
"""

from enum import Enum, auto

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.records import record

#: Smaller changes, of S or of the log volume, are taken for rounding.
NEGLIGIBLE = 1e-9

_MARGINS = (1e-2, 1e-4, 1e-6)
_STEPS = 0.5 ** np.arange(24)
_MOST_FACETS = 8
_MOST_FLEX_ENTRIES = 200_000


class Keeps(Enum):
    """What the model's normalisation asks of S."""

    NOTHING = auto()
    ROW_SUMS = auto()
    COLUMN_SUMS = auto()
    ORTHOGONALITY = auto()


@record
class Sample:
    """Some columns of H and some rows of W, all held as rows, and what is wanted of S.

    `W` has no rows where its sign is free. `shrink` asks for `|det S| > 1`.
    """

    H: Floats
    W: Floats
    keeps: Keeps
    shrink: bool

    def gain(self, S: Floats) -> Floats:
        """`log |det S|` once S is normalised, for a stack of matrices. Very low where it cannot be."""
        if self.keeps is Keeps.ROW_SUMS:
            factors, sign = S.sum(axis=-1), -1
        else:
            factors, sign = np.linalg.inv(S).sum(axis=-2), 1
        gain = np.linalg.slogdet(S)[1] + sign * np.log(np.maximum(factors, 1e-300)).sum(axis=-1)
        return np.where((factors > 0).all(axis=-1), gain, -1e3)

    def admits(self, S: Floats) -> bool:
        feasible = min((self.H @ S.T).min(), (self.W @ np.linalg.inv(S)).min(initial=0)) > -1e-14
        return bool(feasible and (not self.shrink or self.gain(S) > NEGLIGIBLE))


def mix_two_components(sample: Sample) -> Floats | None:
    """Subtracts one row of H, or one column of W, from another whose support contains its own."""
    S = np.eye(sample.H.shape[1])
    rooms = np.stack([room(sample.H), room(sample.W).T if len(sample.W) else 0 * S]) * (1 - S)
    side, i, j = np.unravel_index(rooms.argmax(), rooms.shape)
    amount = (1 - _MARGINS[0]) * rooms.max()
    if amount < NEGLIGIBLE:
        return None
    S[i, j] = amount if side else -amount
    if sample.keeps is Keeps.ORTHOGONALITY:
        S[j, i] = amount
    return S


def move_facets(sample: Sample, most: int = _MOST_FACETS) -> Floats | None:
    """Moves up to `most` facets of the cone of W inward, one after the other, to shrink the volume."""
    r = sample.H.shape[1]
    S, moved = np.eye(r), 0
    # A facet with few columns on it is the likeliest to give way.
    for i in np.argsort((sample.H == 0).sum(axis=0), kind="stable")[: 2 * _MOST_FACETS]:
        current = Sample(sample.H @ S.T, sample.W @ np.linalg.inv(S), sample.keeps, shrink=True)
        if moved < most and (step := _move_facet(current, i)) is not None:
            S, moved = step @ S, moved + 1
            S /= (
                S.sum(axis=1)[:, None]
                if sample.keeps is Keeps.ROW_SUMS
                else 1 / np.linalg.inv(S).sum(0)[:, None]
            )
    return S if moved else None


def move_one_facet(sample: Sample) -> Floats | None:
    return move_facets(sample, most=1)


def flex(sample: Sample) -> Floats | None:
    """`I + tA`, for the lifting direction A."""
    if (A := lifting_direction(sample)) is None:
        return None
    for step in _STEPS[1:]:
        S = np.eye(len(A)) + step * A
        if sample.keeps is Keeps.ORTHOGONALITY:
            S = without_noise(S @ np.linalg.inv(S.T), 1e-15)
        if sample.admits(S):
            return S
    return None


def lifting_direction(sample: Sample) -> Floats | None:
    """An A that lifts as many zeros of H and W as can be lifted to first order."""
    from scipy import sparse
    from scipy.optimize import linprog

    r = sample.H.shape[1]
    identity = np.eye(r)
    if ((sample.H == 0).sum() + (sample.W == 0).sum()) * r > _MOST_FLEX_ENTRIES:
        return None
    # One row for each zero: its rate of change, as a function of the entries of A.
    units = sparse.csr_array(identity)
    rates = sparse.vstack(
        [sparse.kron(units[[i]], sample.H[sample.H[:, i] == 0]) for i in range(r)]
        + [sparse.kron(-sample.W[sample.W[:, j] == 0], units[[j]]) for j in range(r)]
    )
    zeros = rates.shape[0]
    basis = sparse.eye_array(r * r, format="csc")
    if sample.keeps is Keeps.ORTHOGONALITY:
        basis = basis - basis[:, np.arange(r * r).reshape(r, r).T.ravel()]
    basis = basis[:, np.flatnonzero(1 - identity)]
    free, rates = basis.shape[1], rates @ basis
    # Under either normalisation the log volume falls, to first order, by minus the sum of A.
    volume = np.r_[np.ones(free), np.zeros(zeros)] * sample.shrink
    solution = linprog(
        np.r_[np.zeros(free), -np.ones(zeros)],
        sparse.vstack([sparse.hstack([-rates, sparse.eye_array(zeros)]), volume[None]]),
        np.r_[np.zeros(zeros), -1.0 * sample.shrink],
        bounds=[(-1e6, 1e6)] * free + [(0, 1)] * zeros,
    )
    if not solution.success or solution.fun > -0.5:
        return None
    if not sample.shrink:
        # That vertex may lift some zeros a million times less than others. This one lifts them evenly.
        lifted = sparse.csr_array(1.0 * (solution.x[free:, None] > 0.5))
        limits = sparse.hstack([-rates, lifted]), np.zeros(zeros)
        even = linprog(-np.eye(free + 1)[-1], *limits, bounds=(-1, 1))
        solution = even if even.success and even.fun < -NEGLIGIBLE else solution
    A = (basis @ solution.x[:free]).reshape(r, r)
    return without_noise(A / np.abs(A).sum(axis=1).max())


def without_noise(matrix: Floats, noise: float = NEGLIGIBLE) -> Floats:
    return np.where(np.abs(matrix) > noise, matrix, 0.0)


def room(rows: Floats, taken: Floats | None = None) -> Floats:
    """Entry (i, j) is how much of column j of `taken`, or else of `rows`, column i has room to lose."""
    return np.stack([room_for(rows, column) for column in (rows if taken is None else taken).T], axis=1)


def room_for(rows: Floats, column: Floats) -> Floats:
    """How much of `column`, up to all of it, each column of `rows` can lose and stay nonnegative."""
    present = column[column > 0, None]
    return np.asarray((np.minimum(rows[column > 0], present) / present).min(axis=0, initial=1.0))


def _move_facet(sample: Sample, i: int) -> Floats | None:
    """`I + e_i v'`. It adds `v'H` to row i of H and takes `v_j` times column i of W from column j."""
    from scipy.optimize import linprog

    r = sample.H.shape[1]
    free = np.arange(r) != i
    bounds = np.column_stack([-1.0 * free, room_for(sample.W, sample.W[:, i]) * free])
    solution = linprog(np.ones(r), -sample.H, sample.H[:, i], bounds=bounds)
    if not solution.success or solution.fun > -NEGLIGIBLE:
        return None
    v = without_noise(solution.x)
    added, taken = np.clip(v, 0, bounds[:, 1]), np.maximum(-v, 0)
    # This undoes the solver's tolerance.
    taken *= room_for((sample.H[:, i] + sample.H @ added)[:, None], sample.H @ taken)
    for margin in _MARGINS:
        steps = np.tile(np.eye(r), (len(_STEPS), 1, 1))
        steps[:, i] += np.outer(_STEPS, (1 - margin / 2) * added - (1 - margin) * taken)
        gains = sample.gain(steps)
        if gains.max() > NEGLIGIBLE:
            return np.asarray(steps[gains.argmax()])
    return None
