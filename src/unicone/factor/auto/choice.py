"""The evidence on which the default method chooses between pure pixels and minimum volume."""

import numpy as np

from unicone._core.arrays import Bools, Floats, Matrix
from unicone._core.columns import squared_norms
from unicone._core.records import record
from unicone.factor.compress import Compressed
from unicone.factor.metrics import directions
from unicone.leastsq import nnls
from unicone.noise import Tail, estimate_noise
from unicone.noise.spectrum import ROUNDING

# An outlier has this many times the squared residual that nine columns in ten stay under.
_OUTLYING, _OUTLYING_FOR_BRIGHTNESS = 8.0, 3.0
# It may hide by making up this share of a direction, and this many times the share of an average column.
_LEVERAGE, _EXCESS = 0.3, 8
_COLUMNS_PER_SOURCE = 20
# Outlying columns this near each other, in radians, are a material. So are more than this many.
_ALIKE, _MOST_ISOLATED = 0.1, 1000
# The overhang that pure columns may leave. Minimum volume takes any variation of the materials for mixing,
# so it needs stronger evidence the less the singular values after the rank look like noise.
_OVERHANG_IF_LINEAR, _OVERHANG_AFTER_DROP, _OVERHANG_OTHERWISE = 0.7, 1.5, 3.0
_CLEAR_DROP = 3.0
# Single columns serve as sources only if the overhang is so small
# that few columns can lie on the faces, where they would guide minimum volume.
_OVERHANG_OF_CORNERS = 0.25


@record
class Outliers:
    """Columns far from the rest: those that are `isolated`, and those that are `grouped` with their like."""

    isolated: Bools
    grouped: Bools


def find_outliers(compressed: Compressed, squares: Floats, rank: int) -> Outliers:
    """The columns any one of which would pull a vertex to itself.

    Those without which the data would lose its rank do not count: they are the only trace of a source.
    """
    Y, floor = compressed.coordinates, ROUNDING * compressed.total
    none = np.zeros(Y.shape[1], dtype=bool)
    if len(Y) <= rank or Y.shape[1] < _COLUMNS_PER_SOURCE * rank:
        return Outliers(none, none)
    beyond_rank = _outlying(Y[:rank], squares, floor)
    suspects = beyond_rank | lone_columns(Y, compressed.total)
    if not (suspects.any() and Y[:, ~suspects].any()):
        return Outliers(none, none)
    # Outliers tilt the leading directions toward themselves, so they are judged by those of the others.
    energies, vectors = np.linalg.eigh(Y[:, ~suspects] @ Y[:, ~suspects].T)
    lacks_a_source = energies[-rank] <= 2 * energies[-rank - 1] + floor
    if lacks_a_source and not beyond_rank.any():
        return Outliers(none, none)
    outlying = _outlying(vectors[:, -rank:].T @ Y, squares, floor)
    grouped = outlying.copy()
    if outlying.sum() <= _MOST_ISOLATED:
        spectra = directions(Y[:, outlying])
        grouped[outlying] = np.sum(spectra.T @ spectra > np.cos(_ALIKE), axis=0) > 1
    return Outliers(outlying & ~grouped, none if lacks_a_source else grouped)


def _outlying(coordinates: Floats, squares: Floats, floor: float) -> Bools:
    """Far from the subspace both outright and for its brightness, since noise may grow with either."""
    residuals = np.maximum(squares - np.einsum("ij,ij->j", coordinates, coordinates), 0)
    shares = residuals / (squares + floor)
    far = residuals > _OUTLYING * np.quantile(residuals, 0.9) + floor
    return far & (shares > _OUTLYING_FOR_BRIGHTNESS * np.quantile(shares, 0.9))


def lone_columns(Y: Floats, total: float) -> Bools:
    """The columns that alone make up much of a singular direction, and far more than the average.

    Y holds singular coordinates of a matrix whose squared norm is `total`.
    """
    squares = Y**2
    leverages = (1 / (squares.sum(axis=1) + ROUNDING * total)) @ squares
    return leverages > max(_LEVERAGE, _EXCESS * len(Y) / Y.shape[1])


class Signal:
    """The leading `rank` directions of compressed columns, and the noise that they leave out.

    The noise is the strongest of the other directions. It blurs each facet of a true cone by about as much,
    so the overhang of the data beyond a true cone, in that unit, is about 1 or less. Only the columns that
    are `chosen` count.
    """

    def __init__(self, X: Matrix, compressed: Compressed, rank: int, chosen: Bools) -> None:
        Y, m = compressed.coordinates[:, chosen], X.shape[0]
        total = compressed.total
        if not chosen.all():
            total -= squared_norms(X[:, ~chosen], compressed.unit).sum()
        energies, vectors = np.linalg.eigh(Y @ Y.T)
        tail = Tail.of(energies[::-1], total, m, Y.shape[1], rank)
        self.basis = vectors[:, -rank:]
        self.coordinates = self.basis.T @ Y
        self._noise, self._drop = tail.strongest, tail.drop
        self.deviation, self.is_clean = tail.deviation, tail.is_clean
        #: Whether the columns are mixtures of fixed spectra, and all the rest is noise.
        self.is_linear = tail.is_clean or tail.is_white or not estimate_noise(X, rank).misfit

    def is_inside(self, sources: Floats) -> bool:
        """Whether the cone of the compressed `sources` holds the columns, up to noise and variation."""
        if self.is_linear:
            return self._overhang(sources) <= _OVERHANG_IF_LINEAR
        allowed = _OVERHANG_AFTER_DROP if self._drop > _CLEAR_DROP else _OVERHANG_OTHERWISE
        return self._overhang(sources) <= allowed

    def is_near(self, sources: Floats) -> bool:
        """Whether that cone is close enough to the columns to start from."""
        return self._overhang(sources) <= _OVERHANG_OTHERWISE

    def is_well_inside(self, sources: Floats) -> bool:
        return self._overhang(sources) <= _OVERHANG_OF_CORNERS

    def _overhang(self, sources: Floats) -> float:
        outside = nnls(self.basis.T @ sources, self.coordinates).squared_errors.sum()
        return float(np.sqrt(outside / sources.shape[1]) / self._noise)
