"""The checks in floating point with bounded error: pairs and regions.

Both find weights that nearly solve a linear system, and prove that exact weights lie close by.
Entries of inequalities are at most 1 in size and weights at most `_HEAVIEST`, so nothing overflows, and
`_TINY` exceeds all absolute errors together: those of underflow and of the floor under small entries.
"""

import math
from collections.abc import Callable

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats
from unicone.ssc.certificate import Cut, Leaf, Pairs, Regions
from unicone.ssc.verifier.matrix import JudgedMatrix, require, require_array

MOST_PAIRS_COLUMNS = 4096
MOST_REGIONS_COLUMNS, MOST_CUTS_DEEP = 60_000, 200
MOST_LEAF_ENTRIES = 2**24
# The Gram matrix of the pairs has r^4 / 4 entries. Between these ranks, it is formed only if its bound fails.
_LEAST_BOUNDED_ROWS, _MOST_GRAM_ROWS = 64, 128
_HEAVIEST, _TINY = 2.0**30, 2.0**-100


def check_pairs(matrix: JudgedMatrix, certificate: Pairs, pause: Callable[[], None]) -> None:
    r, exponents = matrix.r, certificate.exponents
    require(r >= 2, "a certificate by pairs needs 2 rows or more")
    require_array(exponents, "f", 2, "exponents")
    require(exponents.shape == (r, r), f"the certificate is not for a matrix of {r} rows")
    C = matrix.rounded(matrix.named(certificate.columns, MOST_PAIRS_COLUMNS))
    disjoint = np.triu(np.sign(C) @ np.sign(C).T == 0)
    # Whatever these round to are the weights.
    N = np.where(disjoint, np.exp(C @ exponents @ C.T), 0.0)
    require(N.max() <= _HEAVIEST, "a weight is too large or not a number")

    slack = relative_error(2 * len(C))
    form = C.T @ N @ C
    sums = (form + form.T)[np.triu_indices(r, 1)]
    residual = _length(np.abs(sums - 2) + slack * (sums + 2))
    D = N**2 + N.T**2
    proved = r >= _LEAST_BOUNDED_ROWS and _pair_gram_exceeds(C, D, residual**2, pause)
    if not proved and r <= _MOST_GRAM_ROWS:
        gram = _pair_gram(C, D, pause)
        proved = eigenvalues_exceed(gram, residual**2 + slack * np.trace(gram))
    require(proved, "the products of disjoint columns do not add up to ee' - I with room to spare")


def _pair_gram_exceeds(C: Floats, D: Floats, bound: float, pause: Callable[[], None]) -> bool:
    """Proves that the eigenvalues of `_pair_gram` exceed `bound`, from matrices of order r alone."""
    (m, r), slack = C.shape, relative_error(len(C))
    # How well the partners of each column span the rows where it is zero. A strength of 0 is always true.
    strengths = np.zeros(m)

    def strength_of(j: int) -> float:
        pause()
        partners, zeros = np.flatnonzero(D[j]), np.flatnonzero(C[j] == 0)
        if not 0 < len(zeros) <= len(partners):
            return 0.0
        scaled = C[partners][:, zeros] * np.sqrt(D[j, partners, None])
        return _least_eigenvalue(scaled.T @ scaled, slack)

    def row_is_covered(b: int) -> bool:
        pause()
        users = np.flatnonzero((C[:, b] == 0) & (strengths > 0))
        scaled = np.delete(C[users], b, axis=1) * np.sqrt(strengths[users, None])
        gram = scaled.T @ scaled
        return eigenvalues_exceed(gram, bound + slack * np.trace(gram))

    # As a rule the first columns are enough.
    for start, stop in (0, min(3 * r, m)), (3 * r, m):
        strengths[start:stop] = threads.run(strength_of, range(start, stop))
        if all(map(row_is_covered, range(r))):
            return True
    return False


def _pair_gram(C: Floats, D: Floats, pause: Callable[[], None]) -> Floats:
    """Entry (ab, cd) is `T[ac, bd] + T[ad, bc]`, where `T[ac, bd] = sum_jk C_ja C_jc D_jk C_kb C_kd`."""
    m, r = C.shape
    users = [np.flatnonzero(column) for column in C.T]
    products = [C[rows] * C[rows, a, None] for a, rows in enumerate(users)]
    inner = np.empty((m, r, r))
    for b in range(r):
        pause()
        inner[:, b] = D[users[b]].T @ products[b]
    first, second = np.triu_indices(r, 1)
    gram = np.empty((len(first), len(first)))
    for a in range(r - 1):
        pause()
        later = inner[users[a], a + 1 :].reshape(len(users[a]), (r - a - 1) * r)
        T = (products[a].T @ later).reshape(r, -1, r)
        gram[first == a] = (T[first, :, second] + T[second, :, first]).T
    return gram


def check_regions(matrix: JudgedMatrix, certificate: Regions, pause: Callable[[], None]) -> None:
    """Walks each region's tree. Both sides of every cut must be proved, so the leaves cover the cone."""
    r = matrix.r
    require(r >= 2 and type(certificate.nodes) is tuple, "malformed regions in the certificate")
    columns = matrix.rounded(matrix.named(certificate.columns, MOST_REGIONS_COLUMNS))
    nodes, identity, top = iter(certificate.nodes), np.eye(r), r + MOST_CUTS_DEEP
    # Each piece's sides are written just above the columns, so a leaf costs no more than its own size.
    stack = np.vstack([np.empty((top, r)), columns])
    for apex in range(r):
        unproved = [identity[apex] - identity]
        while unproved:
            pause()
            sides, node = unproved.pop(), next(nodes, None)
            if isinstance(node, Cut):
                normal = node.normal
                require_array(normal, "f", 1, "cut")
                require(len(normal) == r, f"the certificate is not for a matrix of {r} rows")
                require(np.abs(normal).max() <= 1, "a cut has an entry beyond 1 in size")
                require(len(sides) < top, "the cuts are nested too deeply")
                unproved += [np.insert(sides, r, side, axis=0) for side in (-normal, normal)]
            else:
                require(isinstance(node, Leaf), f"the leaves do not cover region {apex}")
                stack[top - len(sides) : top] = sides
                proved = leaf_is_proof(stack[top - len(sides) :], apex, node)  # type: ignore[arg-type]
                require(proved, f"a leaf of region {apex} does not prove its piece")
    require(not any(True for _ in nodes), "the certificate has nodes beyond its last region")


def leaf_is_proof(A: Floats, apex: int, leaf: Leaf) -> bool:
    """Whether `leaf` shows `x'Qx > 0` on `{x : Ax >= 0}`, except on multiples of unit vector `apex`."""
    (m, r), first, second, weights = A.shape, leaf.first, leaf.second, leaf.weights
    require_array(weights, "f", 1, "weights")
    require(0 < len(weights) * r <= MOST_LEAF_ENTRIES, "a leaf is empty or too large")
    for rows in first, second:
        require_array(rows, "iu", 1, "pairs")
        require(len(rows) == len(weights) and rows.min() >= 0 and rows.max() < m, "a pair is out of range")
    if not (weights.min() >= 0 and weights.max() <= _HEAVIEST):
        return False
    slack = relative_error(len(weights))
    if leaf.definite:
        left, right = A[first] * weights[:, None], A[second]
        form, size = left.T @ right, np.abs(left).T @ np.abs(right)
        return eigenvalues_exceed(1 - np.eye(r) - (form + form.T) / 2, slack * (_length(size) + r))
    if A[first, apex].any():
        return False

    # From here the apex is the last coordinate. `form` has one more column than rows, for the apex.
    coordinates = [*range(apex), *range(apex + 1, r), apex]
    left, right = A[first][:, coordinates[:-1]] * weights[:, None], A[second][:, coordinates]
    form, size = left.T @ right, np.abs(left).T @ np.abs(right)
    residual = _length(np.abs(form[:, -1] - 2) + slack * (size[:, -1] + 2))

    # Changing each weight by at most the fraction `change` removes the residual.
    effects = left * right[:, -1:]
    smallest = _least_eigenvalue(effects.T @ effects, slack)
    if not smallest > 0:
        return False
    change = residual / math.sqrt(smallest)

    remainder = 1 - np.eye(r - 1) - (form[:, :-1] + form[:, :-1].T) / 2
    error = (change + slack) * _length(size[:, :-1]) + slack * r
    return change < 0.5 and eigenvalues_exceed(remainder, error)


def relative_error(terms: int) -> float:
    """Twice the error of a sum of that many products, with 64 roundings to spare for their factors."""
    return (terms + 64) * 2.0**-52


def _length(array: Floats) -> float:
    """An upper bound on the Euclidean or Frobenius norm, with room for the few roundings that follow."""
    return 1.01 * math.sqrt(np.vdot(array, array)) + _TINY


def _least_eigenvalue(gram: Floats, slack: float) -> float:
    """A proved lower bound, or 0, for a Gram matrix whose sums have that relative error. Overwrites."""
    guess = float(np.linalg.eigvalsh(gram)[0]) / 2
    return guess if guess > 0 and eigenvalues_exceed(gram, guess + slack * np.trace(gram)) else 0.0


def eigenvalues_exceed(symmetric: Floats, bound: float) -> bool:
    """Proves it by a Cholesky factorization, shifted by that method's backward error. Overwrites."""
    from scipy.linalg.lapack import dpotrf

    n = len(symmetric)
    symmetric.flat[:: n + 1] -= 1.01 * bound + relative_error(n) * np.abs(symmetric.diagonal()).sum() + _TINY
    factor, failed = dpotrf(symmetric.T, lower=True, overwrite_a=True, clean=False)
    return not failed and bool(np.isfinite(factor.diagonal()).all())
