"""The record of how far a blind result can be trusted."""

from enum import StrEnum

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.records import record

ASSUMPTION = "The radii assume that each component is nearly absent from some samples."


class Grade(StrEnum):
    """`firm`: the data bears out the rank, and every radius is small. `unsupported`: a component cannot be
    told from noise. `loose`: anything between.
    """

    FIRM = "firm"
    LOOSE = "loose"
    UNSUPPORTED = "unsupported"


@record
class Trust:
    """The result of `assess_trust`, and the `trust` of a blind `unmix`.

    Attributes
    ----------
    grade : Grade
    radius : ndarray, (r,)
        For each column of W, the angle in radians within which the true spectrum lies, nine times in ten or
        more. It is zero for a known component.
    sentence : str
        The grade in plain words, with the weak components and what to try.
    weak : tuple of int
        The columns of W that the sentence names, counting from 0.
    spread : ndarray, (m, r)
        How each radius is shared among the bands, for columns of unit length. See `band`.
    supported_rank : int
        The number of components that the data bears out.
    """

    grade: Grade
    radius: Floats
    sentence: str
    weak: tuple[int, ...]
    spread: Floats
    supported_rank: int

    def band(self, W: Floats) -> tuple[Floats, Floats]:
        """The lower and upper curves to draw around the columns of W, in whatever scale they have."""
        W = np.asarray(W, dtype=np.float64)
        reach = self.spread * np.hypot.reduce(W, axis=0)
        return np.maximum(W - reach, 0), W + reach
