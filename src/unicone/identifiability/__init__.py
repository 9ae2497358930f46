"""Theorems on uniqueness: which matrix to check, in which scaling, and what follows."""

from unicone.identifiability.identify import identifiability
from unicone.identifiability.library import library_identifiability
from unicone.identifiability.result import (
    Alternative,
    AlternativeColumn,
    AlternativeFactors,
    Check,
    Identifiability,
    Model,
    Rung,
    Uniqueness,
)

__all__ = [
    "Alternative",
    "AlternativeColumn",
    "AlternativeFactors",
    "Check",
    "Identifiability",
    "Model",
    "Rung",
    "Uniqueness",
    "identifiability",
    "library_identifiability",
]
