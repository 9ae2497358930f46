"""Theorems on uniqueness: which matrix to check, in which scaling, and what follows."""

from unicone.identifiability.bands import Ambiguity, ambiguity, percentages
from unicone.identifiability.given import Given, component_names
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
    "Ambiguity",
    "Check",
    "Given",
    "Identifiability",
    "Model",
    "Rung",
    "Uniqueness",
    "ambiguity",
    "component_names",
    "identifiability",
    "library_identifiability",
    "percentages",
]
