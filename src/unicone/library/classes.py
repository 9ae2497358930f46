"""Cover: each sample's abundances summed by class, as fractions of what is not shade."""

from collections.abc import Sequence

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.errors import InputError
from unicone._core.records import record

_SHADE = frozenset({"shade", "shadow", "shadows", "photometric shade"})


@record
class Cover:
    """Fractions by class. A sample that is masked, or holds nothing but shade, is NaN.

    Attributes
    ----------
    classes : tuple of str
        In order of first appearance in the library. Shade is not among them.
    membership : ndarray of int
        The class of each component of the library, or -1 for shade.
    fractions, deviations : ndarray of shape (classes, n)
        The cover, which sums to one, and its standard deviation. `deviations` is None without a shortlist.
    """

    classes: tuple[str, ...]
    membership: Ints
    fractions: Floats
    deviations: Floats | None

    @property
    def dominant(self) -> Ints:
        """The class that covers most of each sample, or -1 where there is no cover."""
        return np.where(np.isnan(self.fractions[0]), -1, self.fractions.argmax(axis=0))

    @property
    def areas(self) -> Floats:
        """The sum of each class's cover over the samples: its area, in pixels."""
        return np.nansum(self.fractions, axis=1)

    @property
    def area_shares(self) -> Floats:
        """Each class's share of all the cover."""
        areas = self.areas
        return areas / (areas.sum() or 1)


def classify(labels: Sequence[str], names: Sequence[str], W: Floats) -> tuple[tuple[str, ...], Ints]:
    """The classes, and each component's among them. Shade is all zeros, or has that for its name or class."""
    shade = [
        not spectrum.any() or bool({label.strip().lower(), name.strip().lower()} & _SHADE)
        for label, name, spectrum in zip(labels, names, W.T, strict=True)
    ]
    classes = tuple(dict.fromkeys(label for label, dark in zip(labels, shade, strict=True) if not dark))
    if not classes:
        raise InputError("`classes` holds nothing but shade, so there is no cover")
    number = {label: index for index, label in enumerate(classes)}
    return classes, np.array([-1 if dark else number[x] for x, dark in zip(labels, shade, strict=True)])


def indicator(membership: Ints, classes: int) -> Floats:
    """The matrix that sums abundances by class."""
    return (membership == np.arange(classes)[:, None]).astype(np.float64)


def shares(sums: Floats) -> Floats:
    """Each column over its total, or NaN where that is zero."""
    totals = sums.sum(axis=0)
    return sums / np.where(totals > 0, totals, np.nan)


def share_deviations(sums: Floats, covariances: Floats) -> Floats:
    """The deviations of `shares(sums)` to first order, given a covariance matrix for each column."""
    fractions, totals = shares(sums).T, sums.sum(axis=0)[:, None]
    with_total = covariances.sum(axis=2)
    variances = np.diagonal(covariances, axis1=1, axis2=2) - 2 * fractions * with_total
    variances = variances + fractions**2 * with_total.sum(axis=1, keepdims=True)
    # No number between 0 and 1 has a deviation above a half.
    return np.minimum(np.sqrt(np.maximum(variances, 0.0)) / np.where(totals > 0, totals, np.nan), 0.5).T
