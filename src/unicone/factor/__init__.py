"""Blind factorization: separable and minimum-volume NMF, the choice between them, and the choice of rank."""

from unicone.factor.diagnosis import diagnose_components
from unicone.factor.endmembers import METHODS, Endmembers, find_endmembers
from unicone.factor.metrics import Comparison, compare_factors, spectral_angles
from unicone.factor.minvol import Convergence, MinVolResult, MinVolStatus, Normalization
from unicone.factor.rank import RankEstimate, estimate_rank
from unicone.factor.refit import Refit, refit_endmembers
from unicone.factor.separable.nmf import SEPARABLE_METHODS, SeparableResult, separable_nmf
from unicone.factor.volume import minvol_nmf
from unicone.factor.weighted import ProfileIntervals, bootstrap_profiles

__all__ = [
    "METHODS",
    "SEPARABLE_METHODS",
    "Comparison",
    "Convergence",
    "Endmembers",
    "MinVolResult",
    "MinVolStatus",
    "Normalization",
    "ProfileIntervals",
    "RankEstimate",
    "Refit",
    "SeparableResult",
    "bootstrap_profiles",
    "compare_factors",
    "diagnose_components",
    "estimate_rank",
    "find_endmembers",
    "minvol_nmf",
    "refit_endmembers",
    "separable_nmf",
    "spectral_angles",
]
