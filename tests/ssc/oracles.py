"""Known matrices, and verdicts on the SSC that share nothing with the package."""

from fractions import Fraction
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
from flint import fmpq, fmpq_mat
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

from unicone.ssc import check_ssc, load_certificate, verify

#: One certificate of each kind in version 1 of the format, beside its matrix. They must stay readable.
VERSION1 = Path(__file__).with_name("version1")
#: Version 2 adds cuts that miss the apex, and definite leaves.
VERSION2 = VERSION1.with_name("version2")
KINDS = ["witness", "separable", "enumeration", "pairs", "regions"]


def stored(kind, folder=VERSION1):
    H = np.loadtxt(folder / f"{kind}.csv", delimiter=",")
    return H, load_certificate(folder / f"{kind}.json")


def hexagon(low, high=1.0):
    """The SSC holds exactly when low / high < 1/2. At 1/2 only SSC2 fails."""
    return np.array(list(permutations((low, high, 0)))).T


def all_pairs(r):
    """Every `e_a + e_b`. At rank 4 only SSC2 fails, and from rank 5 the SSC holds."""
    return np.array([[float(i in pair) for pair in combinations(range(r), 2)] for i in range(r)])


def verified(H, **options):
    """`check_ssc`, required to decide, with evidence that stands."""
    result = check_ssc(H, **options)
    assert result.verdict != "undecided", result.reason
    assert verify(H, result.certificate, **options) == result.verdict
    return result


def exact_columns(H):
    return [[Fraction(*entry.as_integer_ratio()) for entry in column] for column in np.asarray(H).T.tolist()]


def in_dual_cone(columns, x):
    return all(sum(h * a for h, a in zip(column, x, strict=True)) >= 0 for column in columns)


def worst_breach(x):
    """The strongest condition that x breaks if it lies in the dual cone, or None."""
    total, squared_norm = sum(x), sum(a * a for a in x)
    if max(x) > total:
        return "necessary"
    if total < 0 or total**2 < squared_norm:
        return "ssc1"
    return "ssc2" if total**2 == squared_norm and np.count_nonzero(x) > 1 else None


def breach_by_brute_force(H):
    """The same over all extreme rays, each the exact null space of r - 1 columns. For r >= 2."""
    r, columns = len(H), sorted({tuple(column) for column in exact_columns(H) if any(column)})
    rows = [[fmpq(h.numerator, h.denominator) for h in column] for column in columns]
    if fmpq_mat(rows).rank() < r:
        return "necessary"
    found = set()
    for subset in combinations(rows, r - 1):
        basis, nullity = fmpq_mat(list(subset)).numer_denom()[0].nullspace()
        if nullity == 1:
            rays = ([sign * int(basis[i, 0]) for i in range(r)] for sign in (1, -1))
            found |= {worst_breach(x) for x in rays if worst_breach(x) and in_dual_cone(columns, x)}
    return min(found, key=["necessary", "ssc1", "ssc2"].index, default=None)


def verdict_by_qhull(H):
    """For generic matrices of rank 3 or more: the facets of cone(H) are the extreme rays of its dual."""
    if np.linalg.matrix_rank(H) < len(H):
        return "fails"
    facets = ConvexHull(np.vstack([(H / H.sum(axis=0)).T, np.zeros(len(H))])).equations
    rays = -facets[np.abs(facets[:, -1]) < 1e-9, :-1]
    return "holds" if (rays[rays.min(axis=1) < -1e-9].sum(axis=1) > 1).all() else "fails"


@st.composite
def small_integer_matrices(draw):
    """Rank 2 to 4, often degenerate and often exactly on the edge of the SSC."""
    r, rng = draw(st.integers(2, 4)), np.random.default_rng(draw(st.integers(0, 10**6)))
    supports = all_pairs(r) if draw(st.booleans()) else np.ones((r, 0))
    supports = np.hstack([supports, supports, rng.random((r, draw(st.integers(1, 5)))) < 0.55])
    H = supports * rng.integers(1, draw(st.sampled_from([2, 3, 5, 9])), supports.shape)
    H[0, 0] += not H.any()
    return H.astype(int)
