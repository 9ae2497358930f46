"""How many components the data supports, and the signs of too many."""

from unicone.factor.rank.diagnosis import diagnose_components
from unicone.factor.rank.estimate import RankEstimate, estimate_rank

__all__ = ["RankEstimate", "diagnose_components", "estimate_rank"]
