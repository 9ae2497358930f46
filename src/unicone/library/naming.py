"""Names for components that were found blind: the library's entries that are nearest in angle."""

from collections.abc import Sequence

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.errors import InputError
from unicone._core.records import record

_KEPT = 3
_FEWEST_BANDS = 3


@record
class NearestEntries:
    """For each component, the `names` of a library's nearest entries and their `angles`, in radians."""

    names: tuple[tuple[str, ...], ...]
    angles: Floats

    def labels(self) -> tuple[str, ...]:
        """Phrases such as "Alunite (0.03 rad)"."""
        pairs = zip(self.names, self.angles, strict=True)
        return tuple(f"{names[0]} ({angles[0]:.2g} rad)" for names, angles in pairs)


def angles_between(first: Floats, second: Floats) -> Floats:
    """In radians, for each column of one and each of the other, over the bands that both have."""
    has_a, has_b = ~np.isnan(first) * 1.0, ~np.isnan(second) * 1.0
    a, b = (np.nan_to_num(M) for M in (first, second))
    a, b = (M / np.maximum(np.abs(M).max(axis=0), np.finfo(np.float64).tiny) for M in (a, b))
    lengths = np.sqrt(((a * a).T @ has_b) * (has_a.T @ (b * b)))
    cosines = np.divide(a.T @ b, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    return np.arccos(np.clip(cosines, -1.0, 1.0))


def nearest_entries(W: Floats, library: Floats, names: Sequence[str]) -> NearestEntries:
    """W and the library are on the same bands. Their units do not matter."""
    if len(W) < _FEWEST_BANDS:
        raise InputError(f"`name_from` shares only {len(W)} bands with the data: too few to compare shapes")
    angles = angles_between(W, library)
    nearest = np.argsort(angles, axis=1, kind="stable")[:, :_KEPT]
    return NearestEntries(
        tuple(tuple(names[entry] for entry in row) for row in nearest), np.take_along_axis(angles, nearest, 1)
    )
