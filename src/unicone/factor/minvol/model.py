"""A minimum-volume problem in units that make it scale-free, with what the singular values say about it."""

import math
from functools import cached_property

from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import combine, project
from unicone._core.records import record
from unicone.factor.compress import Compressed
from unicone.factor.minvol.result import Normalization
from unicone.noise import Tail

# Exact data is fitted as if it had this much noise, relative to its entries.
_LEAST_NOISE = 1e-11
_NEWTON_WORK = 1 << 17


@record
class VolumeModel:
    """`|X - WH|^2 / |X|^2 + penalty * logdet(W'W + offset I)`, where `norm` is `|X|`.

    Fits see `X / unit`, whose entries have a root mean square of `1 / m`. A column of W then sums to about
    one under every normalization, so an offset means the same in each. `tail` is that of `X / norm`.
    With `leading`, products with X go through those of its singular vectors, which is quicker but not exact.
    """

    X: Matrix
    norm: float
    tail: Tail
    normalization: Normalization
    given_offset: float | None = None
    leading: Compressed | None = None

    @classmethod
    def of(
        cls, X: Matrix, compressed: Compressed, rank: int, normalization: Normalization, offset: float | None
    ) -> "VolumeModel":
        tail = Tail.of(compressed.energies / compressed.total, 1.0, X.shape[0], X.shape[1], rank)
        return cls(X, compressed.unit * math.sqrt(compressed.total), tail, normalization, offset)

    def correlations(self, W: Floats) -> Floats:
        """`W' X / unit`."""
        if self.leading is None:
            return project(W, self.X, self.unit)
        return (W.T @ self.leading.basis * (self.leading.unit / self.unit)) @ self.leading.coordinates

    def combinations(self, H: Floats) -> Floats:
        """`X H' / unit`."""
        if self.leading is None:
            return combine(self.X, H, self.unit)
        return self.leading.basis @ (self.leading.coordinates @ H.T * (self.leading.unit / self.unit))

    @cached_property
    def total(self) -> float:
        """The squared norm of `X / unit`."""
        return self.X.shape[1] / self.X.shape[0]

    @cached_property
    def unit(self) -> float:
        return self.norm / math.sqrt(self.total)

    @cached_property
    def deviation(self) -> float:
        """That of the noise, in `unit`s."""
        return max(self.tail.deviation * math.sqrt(self.total), _LEAST_NOISE / self.X.shape[0])

    @property
    def least_error(self) -> float:
        """A squared relative error that no factorization can beat."""
        return self.tail.energy if self.X.shape[0] > self.tail.rank else 0.0

    @property
    def shows_noise(self) -> bool:
        """Whether a singular value is left beyond the rank, to measure the noise by."""
        return self.tail.rank < min(self.tail.m, self.tail.n)

    @property
    def has_misfit(self) -> bool:
        """Whether X goes on beyond the rank with more than noise, so that no cone is the true one."""
        return self.shows_noise and not (self.tail.is_clean or self.tail.is_white)

    @property
    def suits_newton(self) -> bool:
        """A Newton step costs the sixth power of the rank. The better the rank explains the data, the more
        of that it repays, because the facets are then so stiff that alternating steps stall.
        """
        m, r = self.X.shape[0], self.tail.rank
        if not self.shows_noise:
            # Any matrix is explained by its full rank, so that is no sign of a cone.
            highest_rank = 16
        elif self.tail.drop**2 > 5:
            highest_rank = 32
        elif self.least_error < 1e-3:
            highest_rank = 20
        else:
            highest_rank = min(12, math.isqrt(_NEWTON_WORK // m))
        return r <= highest_rank

    @property
    def offset(self) -> float:
        return self.deviation**2 if self.given_offset is None else self.given_offset

    @property
    def sum_to_one(self) -> bool:
        return self.normalization is Normalization.SIMPLEX
