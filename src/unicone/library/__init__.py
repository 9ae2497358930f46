"""Which of a library's components are in the data, and in each sample. The samples share their evidence."""

from unicone.library.classes import Cover, classify, indicator, shares
from unicone.library.findings import Findings, Lookalike
from unicone.library.naming import NearestEntries, nearest_entries

__all__ = [
    "Cover",
    "Findings",
    "Lookalike",
    "NearestEntries",
    "classify",
    "indicator",
    "nearest_entries",
    "shares",
]
