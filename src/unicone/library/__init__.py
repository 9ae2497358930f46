"""Which of a library's components are in the data, and in each sample. The samples share their evidence."""

from unicone.library.classes import Cover, classify, indicator, shares
from unicone.library.findings import Findings, Lookalike
from unicone.library.inference import Inferred, infer
from unicone.library.learning import Learner, Learnt, side_by_side
from unicone.library.naming import NearestEntries, nearest_entries
from unicone.library.pooling import REACH, coordinates, pool
from unicone.library.rare import Suspects, probes_for, suspects
from unicone.library.sampler.posterior import warm_up
from unicone.library.search.residuals import library_noise

__all__ = [
    "REACH",
    "Cover",
    "Findings",
    "Inferred",
    "Learner",
    "Learnt",
    "Lookalike",
    "NearestEntries",
    "Suspects",
    "classify",
    "coordinates",
    "indicator",
    "infer",
    "library_noise",
    "nearest_entries",
    "pool",
    "probes_for",
    "shares",
    "side_by_side",
    "suspects",
    "warm_up",
]
