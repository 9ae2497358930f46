"""What an identifiability check returns."""

import dataclasses
from collections.abc import Mapping
from enum import StrEnum
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np

from unicone._core import checks, codec
from unicone._core.arrays import Floats
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.identifiability import exact
from unicone.ssc import Certificate, ScatterLevel, SSCResult, Verdict


class Uniqueness(StrEnum):
    """What is proved about the factorization. `UNKNOWN` claims nothing."""

    UNIQUE = "unique"
    NOT_UNIQUE = "not_unique"
    NOT_MINIMAL = "not_minimal"
    UNKNOWN = "unknown"


class Model(StrEnum):
    """Which factorizations of WH compete with the given one."""

    MINVOL = "minvol"
    MINVOL_ABUNDANCES = "minvol_abundances"
    MINVOL_SIMPLEX = "minvol_simplex"
    SIMPLEX = "simplex"
    NMF = "nmf"
    SYMMETRIC = "symmetric"
    BOUNDED = "bounded"
    LIBRARY = "library"


@record
class Check:
    """One hypothesis of the theorem. `passed` is None where it was not decided."""

    name: str
    passed: bool | None
    detail: str

    @property
    def outcome(self) -> str:
        return {True: "met", False: "not met", None: "open"}[self.passed]


@record
class Rung:
    """How H stands with the share `set_aside` of its columns left out, at most.

    Every component gives up equally many of its purest, and at least one even if that exceeds the share.
    `columns` is how many columns were judged. Past the first rung, a very wide H is sampled.
    """

    set_aside: float
    columns: int
    ssc: Verdict
    scatter: ScatterLevel


@record
class AlternativeFactors:
    """A factorization `W @ H`."""

    W: Floats
    H: Floats


@record
class Alternative:
    """Another factorization `(W S^-1, S H)` of the same product, checked in exact arithmetic.

    Attributes
    ----------
    S : tuple of tuples of Fraction
        The exact r x r matrix, row by row, for W and H as they were given.
    volume_ratio : float or None
        Under a minimum-volume model, the volume `sqrt(det(W'W))` of the alternative over that of the
        given factorization, both normalised as the model requires.
    """

    S: tuple[tuple[Fraction, ...], ...] = dataclasses.field(repr=False)
    volume_ratio: float | None = None

    def factors(self, W: Any, H: Any) -> AlternativeFactors:
        """`W S^-1` and `S H` in floats, with no negative entry that is due to rounding."""
        W, H = checks.finite_matrix("W", W), checks.matrix("H", H)
        if W.shape[1] != H.shape[0]:
            raise InputError(f"W has {W.shape[1]} columns but H has {H.shape[0]} rows; they must match")
        inverse = self.inverse(W.shape[1])
        other_W = W @ inverse
        other_W[np.abs(other_W) < len(inverse) * 2.0**-52 * (np.abs(W) @ np.abs(inverse))] = 0.0
        return AlternativeFactors(other_W, np.maximum(np.array(self.S, dtype=np.float64) @ H, 0.0))

    def inverse(self, r: int) -> Floats:
        """`S^-1`, rounded, for factors with r components."""
        if r != len(self.S):
            raise InputError(f"the alternative has {len(self.S)} components, but the factors have {r}")
        return exact.floats(exact.rationals(self.S).inv())


@record
class AlternativeColumn:
    """Other nonnegative abundances `h` with `W h = W H[:, column]` exactly."""

    column: int
    h: tuple[Fraction, ...] = dataclasses.field(repr=False)


@record
class Identifiability:
    """Whether a factorization is the only one of its product, with the evidence.

    Attributes
    ----------
    verdict : Uniqueness
        `unique`, `not_unique`, `not_minimal` or `unknown`.
    model : Model
    sentence : str
        The verdict in plain words, with the distance of WH from X where that is known, and what it rests on.
    theorem : str
        The theorem used.
    checks : tuple of Check
        Its hypotheses. The verdict is `unique` exactly when all of them pass.
    relative_error : float or None
        `|X - WH| / |X|`.
    by_construction : bool
        H passes only because of how it was made, so the pass is no evidence for W.
    ssc, ssc_W : SSCResult or None
        The SSC of H, and of the matrix made from W where the theorem needs that too.
    row_scale : tuple of Fraction or None
        The exact scaling of the rows of H in which `ssc` was decided. Pass it, with `zero_tol`, to
        `verify`. `ssc_W` was decided in the inverse scaling.
    zero_tol : float
    ladder : tuple of Rung
        The SSC and the scatter level of H as its purest columns are set aside.
    alternative : Alternative or None
        The proof of `not_unique` or `not_minimal`.
    alternative_column : AlternativeColumn or None
        The proof of `not_unique` when W is a known library.
    """

    verdict: Uniqueness
    model: Model
    sentence: str
    theorem: str = dataclasses.field(repr=False)
    checks: tuple[Check, ...] = dataclasses.field(repr=False)
    relative_error: float | None = None
    by_construction: bool = False
    ssc: SSCResult | None = dataclasses.field(default=None, repr=False)
    ssc_W: SSCResult | None = dataclasses.field(default=None, repr=False)
    row_scale: tuple[Fraction, ...] | None = dataclasses.field(default=None, repr=False)
    zero_tol: float = dataclasses.field(default=0.0, repr=False)
    ladder: tuple[Rung, ...] = dataclasses.field(default=(), repr=False)
    alternative: Alternative | None = dataclasses.field(default=None, repr=False)
    alternative_column: AlternativeColumn | None = dataclasses.field(default=None, repr=False)

    def __bool__(self) -> NoReturn:
        raise TypeError('compare the verdict instead, as in result.verdict == "unique": it may be unknown')

    @property
    def certificates(self) -> dict[str, Certificate]:
        """The certificates of `ssc` and `ssc_W`, under the keys "H" and "W", where they exist."""
        results = {"H": self.ssc, "W": self.ssc_W}
        return {
            key: result.certificate
            for key, result in results.items()
            if result is not None and result.certificate is not None
        }

    def to_data(self) -> dict[str, Any]:
        """Everything but the `certificates`, as plain JSON data. Fractions become strings such as "1/3"."""
        return dict(codec.encode(self))

    @classmethod
    def from_data(cls, data: Mapping[str, Any], certificates: Mapping[str, Certificate]) -> "Identifiability":
        """The result whose `to_data()` and `certificates` these are. Nothing is verified again."""
        try:
            result: Identifiability = codec.decode(cls, data)
        except (ArithmeticError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"this is not a saved identifiability result: {error!r}") from error

        def certified(ssc: SSCResult | None, key: str) -> SSCResult | None:
            return None if ssc is None else dataclasses.replace(ssc, certificate=certificates.get(key))

        return dataclasses.replace(result, ssc=certified(result.ssc, "H"), ssc_W=certified(result.ssc_W, "W"))
