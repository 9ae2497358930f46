"""Factorization where each entry has its own weight: uncertainties, gaps, counts and known components."""

from unicone.factor.weighted.bootstrap import ProfileIntervals, bootstrap_profiles
from unicone.factor.weighted.gaps import completed, varying_spectra
from unicone.factor.weighted.nmf import WeightedFactors, checked_table, weighted_cone, weighted_nmf
from unicone.factor.weighted.peaks import as_peaks
from unicone.factor.weighted.starts import without_nearest

__all__ = [
    "ProfileIntervals",
    "WeightedFactors",
    "as_peaks",
    "bootstrap_profiles",
    "checked_table",
    "completed",
    "varying_spectra",
    "weighted_cone",
    "weighted_nmf",
    "without_nearest",
]
