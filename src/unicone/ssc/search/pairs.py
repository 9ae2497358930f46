"""Step 3: write `Q = ee' - I` as a positive sum of products of columns with disjoint supports.

The weights of greatest entropy are `N_jk = exp(h_j' Y h_k)`, where Y minimises a smooth convex function.
"""

import math
from collections.abc import Iterator

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone.ssc.certificate import Pairs
from unicone.ssc.clock import Clock
from unicone.ssc.search.quasi_newton import Minimizer
from unicone.ssc.search.reduction import WorkingColumns, purest
from unicone.ssc.verifier.bounded import MOST_PAIRS_COLUMNS

# Below this rank the regions are as quick, and never a wasted try.
_LEAST_ROWS = 10
_TOLERANCE = 1e-6
_MOST_STEPS = 150


def propose_pairs(working: WorkingColumns, clock: Clock) -> Iterator[Pairs]:
    """Solutions on more and more of the purest columns. Only the verifier tests that the products span."""
    if working.columns.r >= _LEAST_ROWS:
        for indices in _subsets(working):
            exponents = _greatest_entropy(working.columns.take(indices), clock)
            if exponents is not None:
                yield Pairs(indices, exponents)


def _subsets(working: WorkingColumns) -> Iterator[Ints]:
    columns = working.columns
    if columns.are_few and len(working.indices) <= MOST_PAIRS_COLUMNS:
        yield working.indices
        return
    ranked = purest(columns, 40)
    for count in 10, 20, 40:
        indices = columns.distinct(np.concatenate([ranked[:, :count].T.ravel(), working.indices]))
        yield indices[:MOST_PAIRS_COLUMNS]
        if len(indices) >= min(columns.n, MOST_PAIRS_COLUMNS):
            return


class _Entropy:
    """`log sum exp(h_j' Y h_k) - <Q, Y> / sum(Q)`, which bounds the entropy of any solution from above."""

    def __init__(self, C: Floats, clock: Clock) -> None:
        r = C.shape[1]
        self.C, self.clock, self.target = C, clock, (1 - np.eye(r)) / (r * (r - 1))
        support = (C > 0).astype(np.float32)
        self.disjoint = support @ support.T == 0
        self._weights = np.empty(self.disjoint.shape)

    def evaluate(self, Y: Floats) -> tuple[float, Floats]:
        """The value and the gradient. The sum of the weights and its shares stay for later use."""
        self.clock.check()
        N = np.matmul(self.C @ Y, self.C.T, out=self._weights)
        N *= self.disjoint
        self.shift = N.max()
        N -= self.shift
        np.exp(np.maximum(N, -200, out=N), out=N)
        N *= self.disjoint
        mixed = N @ self.C
        self.shares = mixed.sum(axis=1)
        total = self.shares.sum()
        self.log_total = self.shift + math.log(total)
        self.shares /= total
        return self.log_total - np.vdot(self.target, Y), self.C.T @ mixed / total - self.target

    def whitening(self) -> Floats:
        """The Hessian is roughly the Kronecker square of the columns' second moment. This whitens that."""
        moment = (self.C.T * self.shares) @ self.C
        return np.linalg.inv(np.linalg.cholesky(moment + 1e-9 * np.eye(len(moment)))).T


def _greatest_entropy(C: Floats, clock: Clock) -> Floats | None:
    """Y by preconditioned L-BFGS, or None as soon as the entropy is too low for enough pairs to span."""
    r, entropy = C.shape[1], _Entropy(C, clock)
    ordered_pairs = r * (r - 1)
    if np.count_nonzero(entropy.disjoint) < ordered_pairs:
        return None
    minimizer = Minimizer(entropy.evaluate, np.zeros((r, r)))
    for _ in range(_MOST_STEPS):
        if np.linalg.norm(minimizer.gradient) * ordered_pairs < _TOLERANCE:
            # The verifier counts each pair once, so its weights sum to `ordered_pairs`.
            Y = (minimizer.point + minimizer.point.T) / 2
            return (Y + (math.log(2 * ordered_pairs) - entropy.log_total)) * (1 - np.eye(r))
        minimizer.precondition(entropy.whitening())
        if not minimizer.advance(1e-13) or minimizer.value < math.log(ordered_pairs) - 0.1:
            return None
    return None
