"""Blind factorization: separable and minimum-volume NMF, the choice between them, and the choice of rank."""

from unicone.factor.auto.mean_shift import NEARLY_PURE
from unicone.factor.data import has_gaps
from unicone.factor.endmembers import METHODS, default_search, find_endmembers
from unicone.factor.found import Endmembers
from unicone.factor.metrics import Comparison, compare_factors, directions, spectral_angles
from unicone.factor.minvol import Convergence, MinVolResult, MinVolStatus, Normalization
from unicone.factor.rank import RankEstimate, diagnose_components, estimate_rank
from unicone.factor.refit import Refit, refit_endmembers
from unicone.factor.separable.nmf import SEPARABLE_METHODS, SeparableResult, separable_nmf
from unicone.factor.volume import minvol_nmf
from unicone.factor.weighted import ProfileIntervals, bootstrap_profiles, checked_table, completed

__all__ = [
    "METHODS",
    "NEARLY_PURE",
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
    "checked_table",
    "compare_factors",
    "completed",
    "default_search",
    "diagnose_components",
    "directions",
    "estimate_rank",
    "find_endmembers",
    "has_gaps",
    "minvol_nmf",
    "refit_endmembers",
    "separable_nmf",
    "spectral_angles",
]
