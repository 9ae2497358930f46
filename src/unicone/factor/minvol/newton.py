"""Damped Newton steps on W, for low ranks.

Moves within the span of W slide the facets of its cone across the data. They are flat and badly scaled, so
they get the exact Hessian. Moves out of the span are well described by the majorizer.
"""

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Bools, Floats
from unicone.factor.minvol.curvature import error_curvature, inverses_on, volume_curvature
from unicone.factor.minvol.fit import VolumeFit, ridged
from unicone.factor.minvol.result import Normalization

_FIRST_DAMPING = 0.03
_LEAST_DAMPING = 1e-10
_BACKTRACKS = 12
_EXCHANGES = 8
_ROWS_AT_ONCE = 64


class Newton:
    #: A gain under this share of the excess error counts as none.
    tolerance = 1e-4

    def __init__(self) -> None:
        self._damping = _FIRST_DAMPING

    def step(self, fit: VolumeFit, penalty: float) -> VolumeFit:
        """A fit with a lower objective, or `fit` itself if none is found."""
        gradient = fit.gradient(penalty)
        move = _Quadratic(fit, penalty, self._damping).minimum(gradient)
        promised, length = -2 * float(np.vdot(gradient, move)), 1.0
        for _ in range(_BACKTRACKS):
            if promised * length <= 1e-3 * self.tolerance * fit.excess:
                break
            trial = fit.moved(fit.W + length * move)
            share = fit.gain(trial, penalty) / (promised * length)
            if share > 0.01:
                if length < 1:
                    self._damping *= min(4, 1 / length)
                elif share > 0.3:
                    self._damping = max(self._damping / 4, _LEAST_DAMPING)
                return trial
            length *= max(0.5 / (1 - share), 0.1)
        if length < 1 or promised < 0:
            self._damping = min(self._damping * 100, 1.0)
        return fit


class _Quadratic:
    """A convex model of the objective around a fit, under the normalization and `W >= 0`.

    The columns of Q span W and the vector of ones, so the normalization constrains only `A = Q'move`.
    """

    def __init__(self, fit: VolumeFit, penalty: float, damping: float) -> None:
        self.W, self.B = fit.W, fit.majorizer(penalty)
        self.Q, triangle = np.linalg.qr(np.column_stack([fit.W, np.ones(len(fit.W))]))
        R, ones = triangle[:, :-1], triangle[:, -1]
        p, r = R.shape
        if fit.model.normalization is Normalization.ENDMEMBERS:
            self.constraints = _kron(ones[None], np.eye(r))
        elif fit.model.normalization is Normalization.ABUNDANCES:
            # H's row sums stay equal, to first order, while W's columns keep their sum within the span.
            self.constraints = _kron(np.eye(r, p), np.ones((1, r)))
        else:
            self.constraints = np.empty((0, p * r))
        hessian = (error_curvature(fit, R) + penalty * volume_curvature(fit, R)).reshape(p * r, p * r)
        # Damping counts the distance that each facet moves, as if every column lay on all of them.
        normals = R @ fit.gram_inverse * fit.heights
        across = normals @ normals.T + np.diag(np.where(np.arange(p) < r, 1e-9, 1.0))
        roots = np.linalg.cholesky(across), np.linalg.cholesky(ridged(fit.moments + 1e-6 * self.B))
        hessian = _convexified(hessian, roots, self.constraints, damping)
        self.B_inverse = np.linalg.inv(self.B)
        #: The forces within the span that A and the constraints' multipliers cause.
        self.forces = np.hstack([hessian - _kron(np.eye(p), self.B), self.constraints.T]).reshape(p, -1)
        free = self.B_inverse @ np.hstack([hessian, self.constraints.T]).reshape(p, r, -1)
        self.free_system = free.reshape(p * r, -1)

    def minimum(self, gradient: Floats) -> Floats:
        """The best move, by exchanging whole sets of entries between zero and free."""
        held = (self.W == 0) & (gradient > 0)
        for exchange in range(4 * _EXCHANGES):
            threads.checkpoint()
            move, multipliers = self._minimum_holding(gradient, held)
            # Exchanges can cycle, so after a few, entries are only added.
            kept = held & (multipliers > 0) if exchange < _EXCHANGES else held
            following = kept | (self.W + move < 0)
            if np.array_equal(following, held):
                break
            held = following
        return move

    def _minimum_holding(self, gradient: Floats, held: Bools) -> tuple[Floats, Floats]:
        """The best move that takes the `held` entries to zero, and the multipliers of those entries.

        Rows of W interact only through A, so they are eliminated, which leaves a small system for A.
        """
        Q, B, C = self.Q, self.B, self.constraints
        size, rows = len(self.free_system), np.flatnonzero(held.any(axis=1))
        inverses, fixed = inverses_on(B, ~held[rows]), np.where(held[rows], -self.W[rows], 0)

        def response(force: Floats) -> Floats:
            move = -force @ self.B_inverse
            move[rows] = fixed - np.einsum("ist,it->is", inverses, force[rows] + fixed @ B)
            return move

        system, right = np.zeros((size + len(C), size + len(C))), np.zeros(size + len(C))
        system[:size], system[size:, :size] = self.free_system, C
        for some in threads.blocks(len(rows), _ROWS_AT_ONCE):
            spans = Q[rows[some]]
            lost = (self.B_inverse - inverses[some]) @ (spans @ self.forces).reshape(len(spans), len(B), -1)
            system[:size] -= (spans.T @ lost.reshape(len(spans), -1)).reshape(size, -1)
        right[:size] = (Q.T @ response(gradient)).ravel()
        try:
            solution = np.linalg.solve(system, right)
        except np.linalg.LinAlgError:
            # The held entries contradict the normalization, and the next exchange frees some.
            solution = np.linalg.lstsq(system, right)[0]
        force = gradient + Q @ (self.forces.reshape(size, -1) @ solution).reshape(-1, len(B))
        move = response(force)
        return move, force + move @ B


def _kron(A: np.ndarray, B: np.ndarray) -> Floats:
    """The Kronecker product. NumPy's general one takes an eighth of a step at low rank."""
    return (A[:, None, :, None] * B[:, None]).reshape(len(A) * len(B), -1)


def _convexified(
    hessian: Floats, roots: tuple[np.ndarray, np.ndarray], constraints: Floats, damping: float
) -> Floats:
    """The Hessian on the allowed moves, with positive eigenvalues in the metric of these two roots."""
    root, whiten = _kron(*roots), _kron(*map(np.linalg.inv, roots))
    barred = np.linalg.qr(whiten @ constraints.T)[0]
    whiten -= barred @ (barred.T @ whiten)
    values, vectors = np.linalg.eigh(whiten @ hessian @ whiten.T)
    directions = root @ (vectors - barred @ (barred.T @ vectors)) * np.sqrt(np.abs(values) + damping)
    return directions @ directions.T
