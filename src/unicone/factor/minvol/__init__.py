"""Minimum-volume nonnegative matrix factorization, where all entries weigh the same."""

from unicone.factor.minvol.descent import LARGEST_PENALTY
from unicone.factor.minvol.nmf import Cone, VolumeOptions, first_cone, smallest_cone
from unicone.factor.minvol.result import Convergence, MinVolResult, MinVolStatus, Normalization

__all__ = [
    "LARGEST_PENALTY",
    "Cone",
    "Convergence",
    "MinVolResult",
    "MinVolStatus",
    "Normalization",
    "VolumeOptions",
    "first_cone",
    "smallest_cone",
]
