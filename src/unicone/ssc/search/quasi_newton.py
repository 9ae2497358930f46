"""L-BFGS on square matrices, with a preconditioner that changes on the way, which SciPy's does not take.

The arithmetic is compiled so that it holds no lock, as many small problems are solved side by side.
"""

from collections.abc import Callable

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lapack import multiply

_MEMORY, _MOST_TRIES = 12, 30


class Minimizer:
    """Lowers a smooth convex function. `evaluate` gives its value and gradient, and last saw `point`."""

    def __init__(self, evaluate: Callable[[Floats], tuple[float, Floats]], start: Floats) -> None:
        self._evaluate, self.point = evaluate, start
        self.value, self.gradient = evaluate(start)
        # The last steps and their changes of the gradient, in a ring.
        self._steps, self._changes = np.empty((2, _MEMORY, *start.shape))
        self._numbers, self._taken = np.empty((2, _MEMORY)), 0
        self._squares = np.empty((6, *start.shape))

    def precondition(self, V: Floats, gains: Floats | float = 1.0) -> None:
        """From now on the inverse Hessian is taken to be about `G -> V (gains * V'GV) V'`."""
        self._squares[0], self._squares[1], self._squares[2] = V, V.T, gains

    def advance(self, noise: float) -> bool:
        """One step, which may raise the value by its rounding `noise`. False if there is none."""
        step = -self.gradient
        _apply_inverse_hessian(step, self._steps, self._changes, self._numbers, self._taken, self._squares)
        for _ in range(_MOST_TRIES):
            value, gradient = self._evaluate(point := self.point + step)
            if value <= self.value + 1e-4 * _inner(self.gradient, step) + noise:
                change, slot = gradient - self.gradient, self._taken % _MEMORY
                if (curvature := _inner(step, change)) > 0:
                    self._steps[slot], self._changes[slot], self._numbers[0, slot] = step, change, curvature
                    self._taken += 1
                self.point, self.value, self.gradient = point, value, gradient
                return True
            step /= 3
        return False


@kernel(reorder=True, allocates=False)
def _apply_inverse_hessian(
    G: Floats, steps: Floats, changes: Floats, numbers: Floats, taken: int, squares: Floats
) -> None:
    """The two-loop recursion, in place."""
    curvatures, amounts, oldest, scale = numbers[0], numbers[1], max(taken - _MEMORY, 0), 1.0
    for number in range(taken - 1, oldest - 1, -1):
        slot = number % _MEMORY
        amounts[slot] = _inner(steps[slot], G) / curvatures[slot]
        _mix(1.0, G, -amounts[slot], changes[slot])
    _precondition(G, squares, G)
    if taken:
        slot = (taken - 1) % _MEMORY
        _precondition(changes[slot], squares, squares[5])
        scale = curvatures[slot] / _inner(changes[slot], squares[5])
    _mix(scale, G, 0.0, G)
    for number in range(oldest, taken):
        slot = number % _MEMORY
        _mix(1.0, G, amounts[slot] - _inner(changes[slot], G) / curvatures[slot], steps[slot])


@kernel(inner=True, allocates=False)
def _precondition(G: Floats, squares: Floats, out: Floats) -> None:
    V, Vt, gains, half, whole = squares[0], squares[1], squares[2], squares[3], squares[4]
    multiply(Vt, G, half)
    multiply(half, V, whole)
    for a in range(len(G)):
        for b in range(len(G)):
            whole[a, b] *= gains[a, b]
    multiply(V, whole, half)
    multiply(half, Vt, out)


@kernel(reorder=True, allocates=False)
def _inner(U: Floats, V: Floats) -> float:
    total = 0.0
    for a in range(len(U)):
        for b in range(len(U)):
            total += U[a, b] * V[a, b]
    return total


@kernel(inner=True, allocates=False)
def _mix(s: float, U: Floats, t: float, V: Floats) -> None:
    for a in range(len(U)):
        for b in range(len(U)):
            U[a, b] = s * U[a, b] + t * V[a, b]
