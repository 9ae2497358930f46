"""The three answers, which the search and the verifier both give."""

from enum import StrEnum
from typing import NoReturn


class Verdict(StrEnum):
    """`holds` and `fails` are proved. `undecided` says nothing about the matrix."""

    HOLDS = "holds"
    FAILS = "fails"
    UNDECIDED = "undecided"


class ThreeOutcomes:
    """A result with a verdict. `bool()` raises, so that `undecided` is never taken for an answer."""

    def __bool__(self) -> NoReturn:
        raise TypeError("this result has three outcomes: compare its verdict with 'holds' or 'fails'")
