"""Step 5: climb to a point of `K = {x : H'x >= 0}` with `e'x <= |x|`, and make it exact."""

import math

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone.leastsq import nnls_vector
from unicone.ssc.certificate import Witness
from unicone.ssc.exact import breaks_ssc, primitive
from unicone.ssc.search.columns import Columns
from unicone.ssc.search.reduction import WorkingColumns

#: Floating point cannot be relied on for the side of a unit vector with `e'x` this close to 1.
CLOSE = 1e-7
_ROUNDING = 2e-13
# A step goes this share of the way to where its projection could vanish: near 1, it acts like an LP.
_BOLDNESS = 0.97
_MOST_STEPS = 30


def project(atoms: Floats, point: Floats) -> Floats:
    """The nearest point of `{x : atoms'x >= 0}`, by Moreau's decomposition."""
    return point + atoms @ nnls_vector(atoms, -point) if atoms.size else point


def climb(rows: Floats, start: Floats) -> Floats:
    """A unit vector of `{x : rows x >= 0}` with locally least `e'x`, by projected gradient steps."""
    atoms = np.ascontiguousarray(rows.T)
    x = project(atoms, start / math.sqrt(start @ start))
    x = x / math.sqrt(x @ x) if x @ x > 1e-12 else np.full(len(x), len(x) ** -0.5)
    total = x.sum()
    for _ in range(_MOST_STEPS):
        x = project(atoms, x - _BOLDNESS / max(total, 1.0))
        x /= math.sqrt(x @ x)
        previous, total = total, x.sum()
        if total > previous - 1e-12:
            break
    return x


def is_suspect(x: Floats) -> bool:
    """Whether the unit vector x may be a witness, as far as floating point can tell."""
    return bool(x.sum() < 1 + CLOSE and x.min() < -CLOSE)


def pursue(working: WorkingColumns, x: Floats) -> Floats | None:
    """Climbs on from a suspect while it violates other columns of H. Gives the suspect that survives."""
    while is_suspect(x):
        if not working.admit(x[None])[0]:
            return x
        x = climb(working.rows, x)
    return None


def exact_witness(columns: Columns, point: Floats) -> Witness | None:
    """A witness at or next to `point`, which may lie a little outside K."""
    x = point / np.linalg.norm(point)
    return nudged(columns, x) or _vertex(columns, x)


def nudged(columns: Columns, x: Floats) -> Witness | None:
    """Moves x along e until it is safely in K, which works because every column sums to 1."""
    violation = max(0.0, -columns.lowest(x[None])[0][0])
    ray = primitive(np.ceil((x + (violation + _ROUNDING)) * 2.0**52).astype(np.int64).tolist())
    return Witness(ray) if breaks_ssc(ray) else None


def _vertex(columns: Columns, x: Floats) -> Witness | None:
    """The ray on which the inequalities that are tight at x meet, in exact arithmetic."""
    from flint import fmpz_mat
    from scipy.linalg import qr

    def tight_in(block: Floats, start: int) -> Ints:
        return start + np.flatnonzero((np.abs(x @ block) < 1e-9) & block.any(axis=0))

    tight = np.concatenate(columns.scan(tight_in))
    if len(tight) < columns.r - 1:
        return None
    independent = qr(columns.block(tight), mode="r", pivoting=True)[1][: columns.r - 1]
    basis, nullity = fmpz_mat(columns.integers(tight[independent])).nullspace()
    ray = primitive([int(basis[i, 0]) for i in range(columns.r)])
    ray = ray if (ray[np.abs(x).argmax()] > 0) == (x[np.abs(x).argmax()] > 0) else tuple(-a for a in ray)
    return (
        Witness(ray) if nullity == 1 and breaks_ssc(ray) and columns.violated_exactly(ray) is None else None
    )
