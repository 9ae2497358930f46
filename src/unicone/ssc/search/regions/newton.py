"""Compiled interior-point steps for the semidefinite program of one piece of a region.

The piece is `{x : Ax >= 0}`. Its apex is the last coordinate, and the z rows of A that are zero there come
first. With G the identity less its last entry, and pairs j < k with j < z, the two programs are

    max t  with  Q - sym(A'NA) - tG = S,  N >= 0,  S positive semidefinite and zero at the apex,
    min <Q, X>  with  AXA' = Z >= 0 on the pairs,  <G, X> = 1,  X positive semidefinite off the apex.

N and Z are z x m. Outside the pairs N is 0, and stays so.
"""

from functools import cache

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lapack import factor_leading, multiply, multiply_transposed, solve_leading

# The entries of `Iterate.figures`.
GAP, BOUND, SLACK_MISFIT, APEX_MISFIT, IS_DEFINITE = range(5)

_TO_BOUNDARY = 0.95
_LEAST_CENTRING = 0.02
# How readily the definite block absorbs a correction, beside the weights. More, and it loses definiteness.
_GIVE = 0.1


@cache
def _packing(r: int) -> tuple[Ints, Ints, Ints]:
    """The upper triangle's rows and columns, and each entry's place in it. The apex's own comes last."""
    rows, columns = np.triu_indices(r)
    slot = np.empty((r, r), np.uintp)
    slot[rows, columns] = slot[columns, rows] = np.arange(len(rows))
    return rows, columns, slot


class Iterate:
    """N, Z, X and S, the remainder `R = Q - sym(A'NA)`, and the space that a step works in."""

    def __init__(self, A: Floats, z: int) -> None:
        m, r = A.shape
        rows, columns, slot = _packing(r)
        self.A, self.z = A, z
        self._pairs, self._squares, self.figures = np.zeros((6, z, m)), np.zeros((9, r, r)), np.zeros(5)
        self.N, self.Z = self._pairs[:2]
        self.X, self.S, self.R = self._squares[:3]
        self._sides = A, np.ascontiguousarray(A.T), np.empty((z, r))
        products = np.ascontiguousarray(A[:, rows] * A[:, columns])
        d = len(rows)
        self._system = products, np.empty((z, d)), np.empty((2, d, d)), np.empty((2, d)), slot

    def measure(self) -> None:
        """Brings R and `figures` up to date, as `advance` needs."""
        _measure(*self._sides, self._pairs, self._squares, self.figures)

    def advance(self) -> bool:
        """One predictor-corrector step. False if the Newton system is singular to working precision."""
        arguments = *self._sides, self._pairs, self._squares, float(self.figures[GAP]), *self._system
        return _advance(*arguments)

    def restoring_step(self, room: Floats) -> Floats | None:
        """The least relative change of N that makes R equal to `room`, itself changed in proportion."""
        products, mixed, newton, vectors, slot = self._system
        if not _factor_newton(self.N * self.N, room * _GIVE, room, products, mixed, newton, vectors, slot):
            return None
        direction = room - self.R
        _solve_newton(newton[1], direction, vectors[0], slot)
        return -self.N * (self.A[: self.z] @ direction @ self.A.T)


@kernel(reorder=True)
def _measure(A: Floats, At: Floats, thin: Floats, pairs: Floats, squares: Floats, figures: Floats) -> None:
    N, Z, misfit = pairs[0], pairs[1], pairs[2]
    X, S, R, scratch = squares[0], squares[1], squares[2], squares[3]
    r = A.shape[1]
    multiply(A, X, thin)
    multiply(thin, At, misfit)
    gap = slack_misfit = bound = apex_misfit = 0.0
    for j in range(N.shape[0]):
        for k in range(N.shape[1]):
            misfit[j, k] = misfit[j, k] - Z[j, k] if N[j, k] > 0 else 0.0
            gap += N[j, k] * Z[j, k]
            slack_misfit += N[j, k] * abs(misfit[j, k])
    multiply(N, A, thin)
    multiply_transposed(A, thin, scratch)
    for a in range(r):
        for b in range(r):
            R[a, b] = (1.0 if a != b else 0.0) - 0.5 * (scratch[a, b] + scratch[b, a])
            gap += S[a, b] * X[a, b]
            bound += X[a, b] if a != b else 0.0
        apex_misfit += R[a, r - 1] * R[a, r - 1]
    figures[GAP], figures[BOUND], figures[SLACK_MISFIT] = gap, bound, slack_misfit
    figures[APEX_MISFIT] = apex_misfit**0.5
    _add_scaled(R, 0.0, R, scratch)
    figures[IS_DEFINITE] = 1.0 if factor_leading(scratch) else 0.0


@kernel(reorder=True)
def _advance(
    A: Floats,
    At: Floats,
    thin: Floats,
    pairs: Floats,
    squares: Floats,
    gap: float,
    products: Floats,
    mixed: Floats,
    newton: Floats,
    vectors: Floats,
    slot: Ints,
) -> bool:
    N, Z, misfit, D, dN, dZ = pairs[0], pairs[1], pairs[2], pairs[3], pairs[4], pairs[5]
    X, S, first, second = squares[0], squares[1], squares[2], squares[3]
    inverse, dX, dS, centring, along_G = squares[4], squares[5], squares[6], squares[7], squares[8]
    (z, m), r, factor, vector = N.shape, A.shape[1], newton[1], vectors[0]

    _add_scaled(X, 0.0, X, first)
    if not factor_leading(first):
        return False
    for a in range(r):
        for b in range(r):
            inverse[a, b] = along_G[a, b] = 1.0 if a == b and a < r - 1 else 0.0
            dS[a, b] = dX[a, b] = 0.0
        solve_leading(first, inverse[a])
    for j in range(z):
        for k in range(m):
            D[j, k] = N[j, k] / Z[j, k]
            dN[j, k] = dZ[j, k] = 0.0
    if not _factor_newton(D, S, inverse, products, mixed, newton, vectors, slot):
        return False
    _solve_newton(factor, along_G, vector, slot)

    target = primal = dual = 0.0
    for _ in range(2):
        # The predictor aims at a gap of 0. The corrector aims at `target`, less the predictor's products.
        for j in range(z):
            for k in range(m):
                dN[j, k] = (target - dN[j, k] * dZ[j, k]) / Z[j, k] if N[j, k] > 0 else 0.0
                dZ[j, k] = dN[j, k] - D[j, k] * misfit[j, k]
        multiply(dS, dX, first)
        multiply(first, inverse, second)
        multiply(dZ, A, thin)
        multiply_transposed(A, thin, dX)
        for a in range(r):
            for b in range(r):
                centring[a, b] = target * inverse[a, b] - 0.5 * (second[a, b] + second[b, a])
                dX[a, b] += centring[a, b] - (1.0 if a != b else 0.0)
        _solve_newton(factor, dX, vector, slot)
        short, rate = 1.0, 0.0
        for a in range(r - 1):
            short -= X[a, a] + dX[a, a]
            rate += along_G[a, a]
        _add_scaled(dX, short / rate, along_G, dX)

        multiply(A, dX, thin)
        multiply(thin, At, dZ)
        for j in range(z):
            for k in range(m):
                dZ[j, k] = dZ[j, k] + misfit[j, k] if N[j, k] > 0 else 0.0
                dN[j, k] -= N[j, k] + D[j, k] * dZ[j, k]
        multiply(S, dX, first)
        multiply(first, inverse, second)
        for a in range(r):
            for b in range(r):
                dS[a, b] = centring[a, b] - S[a, b] - 0.5 * (second[a, b] + second[b, a])

        primal, dual = _step_length(Z, dZ, X, dX, first), _step_length(N, dN, S, dS, first)
        reached = _gap_after(N, dual, dN, Z, primal, dZ) + _gap_after(S, dual, dS, X, primal, dX)
        target = max((reached / gap) ** 2, _LEAST_CENTRING) * gap / (z * m - z * (z + 1) / 2 + r - 1)

    _add_scaled(N, dual, dN, N)
    _add_scaled(S, dual, dS, S)
    _add_scaled(Z, primal, dZ, Z)
    _add_scaled(X, primal, dX, X)
    return True


@kernel(reorder=True)
def _factor_newton(
    D: Floats,
    left: Floats,
    right: Floats,
    products: Floats,
    mixed: Floats,
    newton: Floats,
    vectors: Floats,
    slot: Ints,
) -> bool:
    """Factors the map `X -> sym(A'(D * AXA')A + left X right)` into `newton[1]`.

    Its matrix is a rearrangement of `P'DP`, where row j of P holds the products of row j of A with itself.
    So it costs two matrix products, however many pairs there are.
    """
    T, M, u, v = newton[0], newton[1], vectors[0], vectors[1]
    r, d = slot.shape[0], T.shape[0]
    multiply(D, products, mixed)
    multiply_transposed(products, mixed, M)
    for a in range(r):
        for b in range(r):
            u[slot[a, b]], v[slot[a, b]] = left[a, b], right[a, b]
    for p in range(d):
        for q in range(d):
            T[p, q] = M[p, q] + M[q, p] + u[p] * v[q] + v[p] * u[q]
    for a in range(r):
        for b in range(a, r):
            for c in range(a, r):
                ab, ac, bc = slot[a, b], slot[a, c], slot[b, c]
                for e in range(np.uintp(c), np.uintp(r)):
                    M[ab, slot[c, e]] = T[ac, slot[b, e]] + T[bc, slot[a, e]]
    return factor_leading(M)


@kernel
def _solve_newton(factor: Floats, B: Floats, vector: Floats, slot: Ints) -> None:
    """Replaces B by the X that the factored map takes to `sym(B)`."""
    r = B.shape[0]
    for a in range(r):
        for b in range(r):
            vector[slot[a, b]] = B[a, b] + B[b, a]
    solve_leading(factor, vector)
    for a in range(r):
        for b in range(r):
            B[a, b] = vector[slot[a, b]] * (2.0 if a == b else 1.0)
    B[r - 1, r - 1] = 0.0


@kernel(inner=True)
def _step_length(
    positive: Floats, step: Floats, definite: Floats, its_step: Floats, scratch: Floats
) -> float:
    """A step of at most 1 that keeps one array positive and one definite, and stops short of the edge."""
    shrink = _TO_BOUNDARY
    for j in range(positive.shape[0]):
        for k in range(positive.shape[1]):
            if step[j, k] + shrink * positive[j, k] < 0:
                shrink = -step[j, k] / positive[j, k]
    for _ in range(100):
        _add_scaled(definite, 1 / shrink, its_step, scratch)
        if factor_leading(scratch):
            break
        shrink *= 1.1
    return _TO_BOUNDARY / shrink


@kernel(inner=True, reorder=True)
def _gap_after(U: Floats, s: float, dU: Floats, V: Floats, t: float, dV: Floats) -> float:
    total = 0.0
    for j in range(U.shape[0]):
        for k in range(U.shape[1]):
            total += (U[j, k] + s * dU[j, k]) * (V[j, k] + t * dV[j, k])
    return total


@kernel(inner=True)
def _add_scaled(U: Floats, s: float, V: Floats, out: Floats) -> None:
    for j in range(U.shape[0]):
        for k in range(U.shape[1]):
            out[j, k] = U[j, k] + s * V[j, k]
