"""Factorization where each entry has its own weight: uncertainties, gaps, counts and known components."""

from unicone.factor.weighted.bootstrap import ProfileIntervals, bootstrap_profiles
from unicone.factor.weighted.gaps import completed
from unicone.factor.weighted.nmf import WeightedFactors, checked_table, weighted_cone, weighted_nmf
from unicone.factor.weighted.peaks import as_peaks

__all__ = [
    "ProfileIntervals",
    "WeightedFactors",
    "as_peaks",
    "bootstrap_profiles",
    "checked_table",
    "completed",
    "weighted_cone",
    "weighted_nmf",
]
