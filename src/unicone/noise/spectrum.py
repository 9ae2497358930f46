"""What the singular values of noise look like: the one test of "white", and the one of "clean"."""

import math
from typing import Any

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.records import record

#: Squared singular values from a Gram matrix are rounding under this share of their sum.
ROUNDING = 1e-14
# Noise may pass the Marchenko-Pastur edge by this factor, since its level and its weights are estimated.
_WHITE = 1.1
# Fewer directions than this cannot show that they are flat.
_FLOOR_WIDTH = 4
_CLEAN = 6.0


def white_edge(energy: Any, m: int, n: int, rank: Any) -> Any:
    """The most that a singular value of white noise reaches, if it has `energy` beyond `rank` directions."""
    return _WHITE * np.sqrt(np.maximum(energy, 0)) * ((m - rank) ** -0.5 + (n - rank) ** -0.5)


def directions_above_noise(energies: Floats, total: float, m: int, n: int) -> int | None:
    """The fewest leading directions that leave white noise or nothing. None if it takes over half of them.

    `energies` are the leading squared singular values of an m x n matrix, and `total` its squared norm.
    """
    ranks = np.arange(min(len(energies) - 1, m // 2, n // 2) + 1)
    tails = total - np.append(0, np.cumsum(energies))[ranks]
    flat = energies[ranks] <= np.maximum(white_edge(tails, m, n, ranks) ** 2, ROUNDING * total)
    return int(flat.argmax()) if flat.any() else None


@record
class Tail:
    """What lies beyond the leading `rank` directions of an m x n matrix.

    `weakest` is the last singular value within the rank and `strongest` the next, neither under the level of
    rounding. `energy` is the sum of the squares beyond the rank, and zero if they are rounding.
    """

    m: int
    n: int
    rank: int
    weakest: float
    strongest: float
    energy: float

    @classmethod
    def of(cls, energies: Floats, total: float, m: int, n: int, rank: int) -> "Tail":
        """From `rank + 1` or more squared singular values, if there are so many, and the squared norm."""
        floor, following = ROUNDING * total, float(energies[rank : rank + 1].sum())
        energy = max(float(total - energies[:rank].sum()), following) if following > floor else 0.0
        weakest, strongest = (math.sqrt(max(value, floor)) for value in (energies[rank - 1], following))
        return cls(m, n, rank, weakest, strongest, energy)

    @property
    def drop(self) -> float:
        return self.weakest / self.strongest

    @property
    def deviation(self) -> float:
        """That of the white noise which would reach `strongest`, or zero where none shows."""
        return self.strongest / (math.sqrt(self.m) + math.sqrt(self.n)) if self.energy else 0.0

    @property
    def is_white(self) -> bool:
        """Whether it is as flat as white noise."""
        wide = min(self.m, self.n) >= self.rank + _FLOOR_WIDTH
        return wide and bool(self.strongest < white_edge(self.energy, self.m, self.n, self.rank))

    @property
    def is_clean(self) -> bool:
        """Whether every direction within the rank stands well clear of it."""
        return self.drop > _CLEAN
