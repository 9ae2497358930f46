"""L-BFGS on matrices, with a preconditioner that changes from step to step, which SciPy's does not take."""

from collections.abc import Callable

import numpy as np

from unicone._core.arrays import Floats

_MEMORY, _MOST_TRIES = 12, 30


class Minimizer:
    """Lowers a smooth convex function. `evaluate` gives its value and gradient, and last saw `point`."""

    def __init__(self, evaluate: Callable[[Floats], tuple[float, Floats]], start: Floats) -> None:
        self._evaluate, self.point = evaluate, start
        self.value, self.gradient = evaluate(start)
        # The last steps and their changes of the gradient, in a ring.
        self._steps, self._changes = np.zeros((2, _MEMORY, start.size))
        self._curvatures, self._newest = np.zeros(_MEMORY), -1
        # The inverse of the triangle of products of each step with its own and later changes.
        self._inverse = np.zeros((_MEMORY, _MEMORY))

    def advance(self, precondition: Callable[[Floats], Floats], noise: float) -> bool:
        """One step, which may raise the value by its rounding `noise`. False if there is none."""
        step = self._direction(precondition)
        for _ in range(_MOST_TRIES):
            value, gradient = self._evaluate(self.point + step)
            if value <= self.value + 1e-4 * np.vdot(self.gradient, step) + noise:
                self._remember(step.ravel(), (gradient - self.gradient).ravel())
                self.point, self.value, self.gradient = self.point + step, value, gradient
                return True
            step /= 3
        return False

    def _remember(self, step: Floats, change: Floats) -> None:
        if (curvature := step @ change) > 0:
            slot = self._newest = (self._newest + 1) % _MEMORY
            self._steps[slot], self._changes[slot], self._curvatures[slot] = step, change, curvature
            self._inverse[slot] = self._inverse[:, slot] = 0
            self._inverse[:, slot] = self._inverse @ (self._steps @ change) / -curvature
            self._inverse[slot, slot] = 1 / curvature

    def _direction(self, precondition: Callable[[Floats], Floats]) -> Floats:
        """The two-loop recursion, with each loop as a product by `_inverse`."""
        shape = self.point.shape
        amounts = self._inverse @ (self._steps @ self.gradient.ravel())
        direction = precondition(self.gradient - (amounts @ self._changes).reshape(shape)).ravel()
        if self._newest >= 0:
            change = self._changes[self._newest].reshape(shape)
            direction *= self._curvatures[self._newest] / np.vdot(change, precondition(change))
        direction += (amounts * self._curvatures - self._changes @ direction) @ self._inverse @ self._steps
        return -direction.reshape(shape)
