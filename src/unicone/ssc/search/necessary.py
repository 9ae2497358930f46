"""Step 2: the necessary condition, that `e - e_i` lies in the cone of the columns that are zero in row i.

Where it does not, some y has `e'y < 0` and `h'y >= 0` on those columns. Enough of `e_i` added to y
satisfies the other columns too, and that is a witness.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone.leastsq import nnls_vector
from unicone.ssc.certificate import Witness
from unicone.ssc.clock import Clock
from unicone.ssc.exact import primitive, whole
from unicone.ssc.search.columns import SMALLEST, Columns
from unicone.ssc.search.reduction import WorkingColumns
from unicone.ssc.search.witness import nudged, project
from unicone.ssc.verifier.bounded import eigenvalues_exceed, relative_error

# A smaller distance from a face's cone is left to exact arithmetic.
_CLEARLY_APART = 1e-5
# The weight that is spread over all of a face's columns, to leave room for rounding.
_ROOM = 1e-2
# With this as its entry i, a point violates only columns that are zero in row i.
_FACE_ONLY = 2.0**100 / SMALLEST


def find_clear_breach(working: WorkingColumns, clock: Clock) -> Witness | None:
    """A witness for a row that breaks the condition by more than rounding could explain."""
    r = working.columns.r
    rows = list(range(r))
    while rows:
        apart = {}
        for row in rows:
            clock.check()
            y = _fit_face(working, row)[2]
            if y @ y > _CLEARLY_APART**2:
                apart[row] = y / math.sqrt(y @ y)
                if working.columns.are_few:
                    break
        if not apart:
            break
        rows, points = list(apart), np.array(list(apart.values()))
        slack = -points.sum(axis=1) / (4 * r)
        points[np.arange(len(rows)), rows] = _FACE_ONLY
        refuted = working.admit(points, slack)
        if not refuted.all():
            first = int(refuted.argmin())
            return _witness(working, rows[first], apart[rows[first]] + 2 * slack[first], clock)
    return None


def find_exact_breach(working: WorkingColumns, clock: Clock) -> Witness | None:
    """A witness for the first row that breaks the condition, however slightly. None proves it met."""
    for row in range(working.columns.r):
        if is_clearly_met(working, row, clock):
            continue
        face, weights, _ = _fit_face(working, row)
        y = _exact_residual(working.columns, row, face[weights > 0], clock)
        if any(y):
            return _lifted(working.columns, row, y)
    return None


def is_clearly_met(working: WorkingColumns, row: int, clock: Clock) -> bool:
    """Whether floating point, with its error bounded as in the verifier, proves the condition for this row.

    The face's columns B get weights that all reach `least`. Removing their residual E moves none of them by
    more than `|E|` over the least singular value of B.
    """
    clock.check()
    B = np.ascontiguousarray(np.delete(working.rows[working.rows[:, row] == 0], row, axis=1).T)
    if not 0 < len(B) <= B.shape[1]:
        return False
    least, slack = _ROOM / B.shape[1], relative_error(B.shape[1])
    fit = B @ (least + np.maximum(nnls_vector(B, 1 - least * B.sum(axis=1)), 0))
    residual, gram = np.linalg.norm(np.abs(fit - 1) + slack * (fit + 1)), B @ B.T
    return eigenvalues_exceed(gram, (2 * residual / least) ** 2 + slack * np.trace(gram))


def _fit_face(working: WorkingColumns, row: int) -> tuple[Ints, Floats, Floats]:
    """The face's columns, their least-squares weights for `e - e_i`, and the fit less `e - e_i`."""
    on_face = working.rows[:, row] == 0
    atoms, target = np.ascontiguousarray(working.rows[on_face].T), np.ones(working.columns.r)
    target[row] = 0
    weights = nnls_vector(atoms, target) if atoms.size else np.empty(0)
    return working.indices[on_face], weights, atoms @ weights - target


def _witness(working: WorkingColumns, row: int, y: Floats, clock: Clock) -> Witness:
    """The point of K nearest to `e_i - e` is the most telling witness, but it may be lost in rounding."""
    columns = working.columns
    start = np.eye(columns.r)[row] - 1
    while True:
        clock.check()
        x = project(np.ascontiguousarray(working.rows.T), start)
        if x @ x <= _CLEARLY_APART**2:
            break
        x /= math.sqrt(x @ x)
        if not working.admit(x[None], (x @ start) / (16 * columns.r))[0]:
            witness = nudged(columns, x)
            if witness and witness.x[row] > sum(witness.x):
                return witness
            break
    y[row] = 0
    return _lifted(columns, row, tuple(np.ceil(y * 2.0**50).astype(np.int64).tolist()))


def _lifted(columns: Columns, row: int, y: tuple[int, ...]) -> Witness:
    """Adds enough of `e_i` to outweigh y on every column that is not zero in row i."""
    height = 1 << (sum(map(abs, y)).bit_length() + columns.depth(row))
    return Witness(primitive([*y[:row], height, *y[row + 1 :]]))


def _exact_residual(columns: Columns, row: int, start: Ints, clock: Clock) -> tuple[int, ...]:
    """The fit less `e - e_i`, up to scale, by the method of Lawson and Hanson in rational arithmetic."""
    from flint import fmpq, fmpz_mat

    target = fmpz_mat([[int(i != row)] for i in range(columns.r)])
    atoms = columns.integers(start)
    weights = [fmpq(1, sum(atom)) for atom in atoms]
    if atoms and fmpz_mat(atoms).rank() < len(atoms):
        atoms, weights = [], []
    while True:
        clock.check()
        y = -target
        if atoms:
            basis = fmpz_mat(atoms)
            fit: Any = (basis * basis.transpose()).solve(basis * target)
            moves = list(zip(weights, fit.entries(), strict=True))
            step = min((old / (old - new) for old, new in moves if new < 0), default=1)
            weights = [old + step * (new - old) for old, new in moves]
            atoms = [atom for atom, weight in zip(atoms, weights, strict=True) if weight > 0]
            weights = [weight for weight in weights if weight > 0]
            if step < 1:
                continue
            y = basis.transpose() * fit - target
        ray = whole(Fraction(int(entry.numerator), int(entry.denominator)) for entry in y.entries())
        entering = columns.violated_exactly(ray, zero_in=row) if any(ray) else None
        if entering is None:
            return ray
        atoms += columns.integers([entering])
        weights.append(fmpq(0))
