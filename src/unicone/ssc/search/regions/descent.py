"""A first-order solver for one piece, at ranks where a Newton step is too large.

Of the weights that leave a definite remainder `R = Q - sum w_jk sym(a_j a_k')`, it seeks those that minimise
`|w|^2 / 2 - barrier log det R`. They are `w_jk = max(0, -a_j' Y a_k)`, so few are positive, where Y minimises

    |w(Y)|^2 / 2 + <Q, Y> - barrier log det Y.

Where there are no such weights, Y grows without bound, along the moments of the points that stand in the way.
"""

from collections.abc import Iterator

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats, Ints, Matrix
from unicone.ssc.certificate import Leaf
from unicone.ssc.clock import Clock
from unicone.ssc.search.quasi_newton import Minimizer
from unicone.ssc.search.regions.relaxation import Unproved
from unicone.ssc.search.regions.remainder import MISFIT, TRACE, VALUE, gather_violations, measure_remainder
from unicone.ssc.verifier.bounded import MOST_LEAF_ENTRIES, leaf_is_proof

_MOST_STEPS, _STEPS_PER_PRECONDITIONER = 120, 6
# The barrier is 1 at this rank, and grows with the square. More gives fewer weights, but takes more steps.
_UNIT_BARRIER_RANK = 56
# The remainder tends to `barrier / Y`. Once that is this thin, it is quicker to prove two halves.
_THINNEST = 0.01
# A piece that is merely too wide ends with `<Q, Y>` well below this share of the trace of Y.
_EDGE = -0.02
_APEX_MISFIT = 0.02
_BLOCK_ROWS = 192
# The trace of the first Y, over `barrier * r`. Y grows readily, but is slow to shrink.
_COLD, _WARM = 0.15, 4


def descend(A: Floats, apex: int, guess: Floats | None, clock: Clock) -> Leaf | Unproved:
    """Tries to prove `{x : Ax >= 0}`, as `relax` does. `guess` is the moments of the piece's parent."""
    r, dual = A.shape[1], _Dual(A, apex, guess, clock)
    start, size = (np.eye(r) + 6 / r, _COLD) if guess is None else (guess, _WARM)
    start = dual.basis.T @ start @ dual.basis * (size * dual.barrier * r / np.trace(start))
    minimizer, tolerated = Minimizer(dual.evaluate, start), _APEX_MISFIT
    for step in range(_MOST_STEPS):
        if dual.figures[MISFIT] < tolerated:
            if dual.counts.sum() / 2 * r > MOST_LEAF_ENTRIES:
                dual.barrier *= 4
                minimizer = Minimizer(dual.evaluate, 2 * minimizer.point)
                minimizer.precondition(*dual.preconditioner())
                continue
            leaf = dual.leaf(minimizer.point)
            if leaf is not None and leaf_is_proof(A, apex, leaf):
                return leaf
            tolerated = dual.figures[MISFIT] / 4
        if dual.figures[TRACE] * _THINNEST > dual.barrier * r:
            break
        if step % _STEPS_PER_PRECONDITIONER == 0:
            minimizer.precondition(*dual.preconditioner())
        if not minimizer.advance(1e-5 * dual.barrier * r):
            break
    Y = minimizer.point
    Y[-1, -1] = 0
    moments = dual.basis @ Y @ dual.basis.T / np.trace(Y)
    return Unproved(moments, bool(moments.sum() - 1 > _EDGE), None)


class _Dual:
    """The function of Y, and what its last evaluation found: `figures`, and how many pairs each row is in.

    A product needs a factor that is zero at the apex, which `basis` makes the last coordinate. A piece that a
    cut parts from its apex gets a `definite` leaf, and a spare last coordinate where all rows are zero.
    """

    def __init__(self, A: Floats, apex: int, guess: Floats | None, clock: Clock) -> None:
        r = A.shape[1]
        self.A, self.apex, self.clock, self.definite = A, apex, clock, bool(A[:, apex].min() < 0)
        self.barrier, self.figures = (r / _UNIT_BARRIER_RANK) ** 2, np.array([0, 0, np.inf])
        self.basis = np.eye(r, r + 1) if self.definite else np.roll(np.eye(r), -1 - apex, axis=1)
        leading = A @ self.basis[:, -1] == 0
        order = np.argsort(~leading, kind="stable")
        self.order = order[A[order].any(axis=1)]
        self.blocks = threads.blocks(int(leading[self.order].sum()), _BLOCK_ROWS)
        # Rows are scaled by how much they vary over the piece, which evens out their pairs' weights.
        spread = np.eye(r) - 0.9 / r if guess is None else guess * (r / np.trace(guess))
        rows = A[self.order]
        self.scales = ((rows @ spread) * rows).sum(axis=1) ** -0.5
        self.B = rows @ self.basis * self.scales[:, None]
        self._single = self.B.astype(np.float32)
        self._squares = np.stack([self.basis.T @ (1 - np.eye(r)) @ self.basis] * 4)

    def evaluate(self, Y: Floats) -> tuple[float, Floats]:
        B, squares, gradient = self.B, 0.0, np.zeros(Y.shape)
        mixed, self.counts = np.zeros(B.shape), np.zeros(len(B))
        for start, products in self._products(Y):
            squares += gather_violations(products, B[start:], mixed[start:], self.counts[start:])
        if not measure_remainder(B, mixed, Y, self.barrier, self._squares, gradient, self.figures):
            return np.inf, gradient
        return squares / 2 + self.figures[VALUE], gradient

    def preconditioner(self) -> tuple[Floats, Floats]:
        """The Hessian is roughly a sum of two Kronecker squares, which one basis makes diagonal."""
        moment = (self.B.T * self.counts) @ self.B / np.sqrt(self.counts.sum() + 1)
        whitening = np.linalg.inv(np.linalg.cholesky(moment + 1e-3 * np.eye(len(moment))))
        values, V = np.linalg.eigh(whitening @ self._squares[2] @ whitening.T)
        return whitening.T @ V, 1 / (1 + self.barrier * np.outer(values, values))

    def leaf(self, Y: Floats) -> Leaf | None:
        """The weights at Y, for the rows of A, corrected so that nothing remains at the apex."""
        parts = []
        for start, products in self._products(Y):
            j, k = np.nonzero(np.triu(products < 0, 1))
            parts.append((j + start, k + start, -products[j, k]))
        j, k, weights = map(np.concatenate, zip(*parts, strict=True))
        first, second, weights = self.order[j], self.order[k], weights * self.scales[j] * self.scales[k]
        if not self.definite:
            weights = _restored(self.A, self.apex, first, second, weights)
        if not (len(weights) and weights.min() >= 0):
            return None
        return Leaf(first.astype(np.uint16), second.astype(np.uint16), weights, self.definite)

    def _products(self, Y: Floats) -> Iterator[tuple[int, Matrix]]:
        """`B Y B'` from its diagonal on, in blocks. Single precision serves, as any weights will do."""
        left = self._single @ Y.astype(np.float32)
        for block in self.blocks:
            self.clock.check()
            yield block.start, left[block] @ self._single[block.start :].T


def _restored(A: Floats, apex: int, first: Ints, second: Ints, weights: Floats) -> Floats:
    """The nearest weights, in proportion, under which the terms in `x_apex` add up to those of `x'Qx`."""
    others, heights = np.delete(A, apex, axis=1), A[second, apex]
    sums, squares = (np.bincount(first, weights * heights**power, len(A)) for power in (1, 2))
    change = np.linalg.lstsq((others.T * squares) @ others, 2 - sums @ others)[0]
    return weights * (1 + heights * (others @ change)[first])
