"""The one noise model, and how its weights reach the solvers."""

from unicone.noise.bands import noise_only_bands
from unicone.noise.estimate import estimate_noise, noise_from_residuals
from unicone.noise.given import checked_noise
from unicone.noise.losses import FEWEST_SHARING, Group, Loss, SquaredLoss, SubsetFits, checked_loss
from unicone.noise.model import NoiseKind, NoiseModel, nonzero_price
from unicone.noise.solve import nnls
from unicone.noise.spectrum import ROUNDING, Tail, directions_above_noise, white_edge

__all__ = [
    "FEWEST_SHARING",
    "ROUNDING",
    "Group",
    "Loss",
    "NoiseKind",
    "NoiseModel",
    "SquaredLoss",
    "SubsetFits",
    "Tail",
    "checked_loss",
    "checked_noise",
    "directions_above_noise",
    "estimate_noise",
    "nnls",
    "noise_from_residuals",
    "noise_only_bands",
    "nonzero_price",
    "white_edge",
]
