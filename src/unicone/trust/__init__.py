"""How far the data determines a blind result: a radius for each component, a grade and a sentence."""

from unicone.trust.assess import assess_trust
from unicone.trust.library import library_trust
from unicone.trust.result import ASSUMPTION, Grade, Trust

__all__ = ["ASSUMPTION", "Grade", "Trust", "assess_trust", "library_trust"]
