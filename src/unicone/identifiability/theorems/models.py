"""The theorem of each model, and its hypotheses other than the SSC. Proofs: docs/methods/theorems.md."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone._core.arrays import Bools, Floats, Matrix
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.identifiability import exact
from unicone.identifiability.alternatives.moves import Keeps
from unicone.identifiability.given import Given, unrounded
from unicone.identifiability.result import Check, Model

# Columns of H this close to summing to 1 were meant to, and lost digits in a solver or a text file.
_SUM_TOLERANCE = 1e-3
# A smaller rescaling is the rounding of single precision, which the sentence need not mention.
_SUM_ROUNDING = 1e-6
_WIDEST_SUMS = 10**200
_FARTHEST_BOUND = 16


@record
class Setting:
    """The exact factorization that a theorem is applied to.

    Attributes
    ----------
    checks : tuple of Check
        The hypotheses that place the factorization in the model.
    scale : tuple of Fraction or None
        The row scaling of H that the model prescribes.
    signed : array or None
        The matrix made from W that the model holds nonnegative, with one column for each component.
    terms : str
        What the sentence must add about the model or the factors.
    signed_tol : float
        The `zero_tol` that is still to be applied to the rows of `signed`.
    scattered : array or None
        The matrix made from W that needs the SSC too, if any: `signed`, or some of its rows.
    """

    checks: tuple[Check, ...]
    scale: tuple[Fraction, ...] | None = None
    signed: Matrix | None = None
    terms: str = ""
    signed_tol: float = 0.0
    scattered: Matrix | None = None


@record
class Theorem:
    """`least_volume` models compare volumes. `second_matrix` is the name of `Setting.scattered`."""

    statement: str
    noun: str
    setting: Callable[[Given], Setting]
    keeps: Keeps
    least_volume: bool = False
    second_matrix: str | None = None


def _unit_endmembers(given: Given) -> Setting:
    sums = tuple(exact.total(column) for column in given.true_W.T)
    return _signs_optional(given, *_scaling(sums, sums, "column", "W"), "the columns of W summing to 1")


def _unit_abundances(given: Given) -> Setting:
    parts = threads.run(lambda block: [exact.total(row) for row in given.true_columns(block)], given.blocks())
    sums = tuple(sum(row, Fraction(0)) for row in zip(*parts, strict=True))
    inverses = tuple(1 / (total or Fraction(1)) for total in sums)
    return _signs_optional(given, *_scaling(sums, inverses, "row", "H"), "the rows of H summing to 1")


def _scaling(
    sums: tuple[Fraction, ...], scale: tuple[Fraction, ...], line: str, name: str
) -> tuple[Check, tuple[Fraction, ...] | None]:
    for index, total in enumerate(sums):
        if total <= 0:
            detail = f"{line} {index} of {name} has no positive sum, so it cannot be scaled to sum to 1"
            return Check("scaling", False, detail), None
    if max(sums) > _WIDEST_SUMS * min(sums):
        return Check("scaling", False, f"the {line} sums of {name} differ by a factor above 1e200"), None
    return Check("scaling", True, f"each {line} of {name} is divided by its exact sum"), scale


def _nonnegative_simplex(given: Given) -> Setting:
    scaling, terms = _sums_to_one(given)
    return _signs_optional(given, scaling, None, terms)


def _signs_optional(given: Given, scaling: Check, scale: tuple[Fraction, ...] | None, terms: str) -> Setting:
    """The volume theorems do not use `W >= 0`, so a W with negative entries competes with all of any sign."""
    if given.W.min() >= 0:
        return Setting((scaling,), scale, given.rays_of_W, terms)
    detail = (
        f"W has entries down to {given.W.min():.3g}, which the theorem allows, so rivals may have some too"
    )
    return Setting((scaling, Check("sign of W", True, detail)), scale, None, f"{terms} and W of any sign")


def _simplex(given: Given) -> Setting:
    scaling, terms = _sums_to_one(given)
    return Setting((scaling,), terms=f"{terms} and W of any sign")


def _sums_to_one(given: Given) -> tuple[Check, str]:
    """The check, and its terms for the sentence. What `zero_tol` drops does not count against the sums."""
    stored = replace(given, zero_tol=0.0)
    worst = max(stored.over_blocks(lambda block: np.abs(np.minimum(block, 1e100).sum(axis=0) - 1).max()))
    terms = "the columns of H summing to 1"
    if worst > _SUM_TOLERANCE:
        detail = f"the columns of H must sum to 1 within {_SUM_TOLERANCE:g}, but one is off by {worst:.3g}"
        return Check("scaling", False, detail), terms
    if worst > _SUM_ROUNDING:
        terms = f"the columns of H rescaled, by up to {100 * worst:.2g}%, to sum to 1"
    detail = f"each column of H is divided by its exact sum, which is within {max(worst, 1e-15):.1g} of 1"
    return Check("scaling", True, detail), terms


def _nmf(given: Given) -> Setting:
    lowest = given.W.min()
    detail = (
        "W is nonnegative" if lowest >= 0 else f"W must be nonnegative, but has entries down to {lowest:.3g}"
    )
    sign = Check("sign of W", bool(lowest >= 0), detail)
    W = given.rays_of_W if sign.passed else None
    return Setting((sign,), signed=W, signed_tol=given.zero_tol, scattered=W)


def _symmetric(given: Given) -> Setting:
    H = given.true_H
    same = given.W.shape == H.shape[::-1] and np.array_equal(
        given.true_W.T, H.toarray() if checks.is_sparse(H) else H
    )
    return Setting((Check("symmetry", same, f"W is {'' if same else 'not '}the transpose of H"),))


def _bounded(given: Given) -> Setting:
    if given.true_W.dtype == object:
        raise InputError("W has entries that a float would round, and the bounded model needs floats")
    W, (low, high) = given.W, _checked_bounds(given.bounds, len(given.W))
    scaling, terms = _sums_to_one(given)
    terms += " and W within its bounds"
    if (excess := np.maximum(low - W, W - high).max()) > 0:
        outside = Check("bounds", False, f"W leaves its bounds by up to {excess:.3g}")
        return Setting((scaling, outside), terms=terms)
    distances, is_true = _exact_distances(W - low, high - W, high - low, given.zero_tol)
    inside = Check(
        "bounds", True, "W is within its bounds, and its distances to them are rounded to 14 digits"
    )
    return Setting((scaling, inside), None, distances, terms, scattered=distances * is_true)


def _exact_distances(above: Floats, below: Floats, span: Floats, zero_tol: float) -> tuple[Floats, Bools]:
    """`[W - ae'; be' - W]` for a W moved to a grid on which it is exact, and the rows for true bounds.

    A bound far from all of a row would make that grid coarse, so a nearer one stands in for it. What keeps
    within the stand-in keeps within the bound, but a proof of uniqueness may not use it.
    """
    flipped = below.max(axis=1, keepdims=True) < above.max(axis=1, keepdims=True)
    near, far = np.where(flipped, below, above), np.where(flipped, above, below)
    reach = _FARTHEST_BOUND * near.max(axis=1, keepdims=True)
    stands_in = (reach > 0) & (reach < span)
    span = np.where(stands_in, reach, span)
    grid = np.spacing(span)
    # Only `zero_tol` moves an entry onto a bound.
    rounded = np.clip(np.round(near / grid) * grid, grid, span - grid)
    near = np.select([near <= zero_tol * span, far <= zero_tol * span], [0.0, span], rounded)
    above = np.where(flipped, span - near, near)
    return np.vstack([above, span - above]), ~np.vstack([stands_in & flipped, stands_in & ~flipped])


def _checked_bounds(bounds: Any, m: int) -> Floats:
    try:
        low, high = (0.0, 1.0) if bounds is None else bounds
        stated = np.stack([np.broadcast_to(np.asarray(side, object).ravel(), m) for side in (low, high)])
        both = stated.astype(np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"bounds must be (low, high), each one number or {m} of them") from error
    if not (np.abs(both).max() < 1e300 and (both[0] <= both[1]).all()):
        raise InputError("bounds must be finite, with low at most high")
    if unrounded("bounds", stated, both) is not None:
        raise InputError("bounds has entries that a float would round, and the bounded model needs floats")
    return both[:, :, None]


def _volume_statement(constraints: str, source: str) -> str:
    return (
        f"If rank(W) = r and H satisfies the SSC, then among the factorizations of WH with r components, "
        f"H >= 0 and {constraints}, only (W, H) and its reorderings have the least det(W'W) ({source})."
    )


_VOLUME = "minimum-volume factorization"
_FU_2015 = "Fu, Ma, Huang and Sidiropoulos 2015; Lin, Ma, Li, Chi and Ambikapathi 2015"
_HUANG = "Huang, Sidiropoulos and Swami 2013"

THEOREMS = {
    Model.MINVOL: Theorem(
        _volume_statement("W'e = e", "Leplat, Gillis and Ang 2020"),
        _VOLUME,
        _unit_endmembers,
        Keeps.COLUMN_SUMS,
        least_volume=True,
    ),
    Model.MINVOL_ABUNDANCES: Theorem(
        _volume_statement("He = e", "Fu, Huang and Sidiropoulos 2018"),
        _VOLUME,
        _unit_abundances,
        Keeps.ROW_SUMS,
        least_volume=True,
    ),
    Model.MINVOL_SIMPLEX: Theorem(
        _volume_statement("H'e = e", _FU_2015),
        _VOLUME,
        _nonnegative_simplex,
        Keeps.COLUMN_SUMS,
        least_volume=True,
    ),
    Model.SIMPLEX: Theorem(
        _volume_statement("H'e = e", _FU_2015),
        "simplex-structured factorization of minimum volume",
        _simplex,
        Keeps.COLUMN_SUMS,
        least_volume=True,
    ),
    Model.NMF: Theorem(
        "If DH and (W D^-1)' both satisfy the SSC for some positive diagonal D, then every nonnegative "
        f"factorization of WH with r components is (W, H), reordered and rescaled ({_HUANG}).",
        "nonnegative factorization",
        _nmf,
        Keeps.NOTHING,
        second_matrix="W'",
    ),
    Model.SYMMETRIC: Theorem(
        "If H satisfies the SSC, then every nonnegative G with r rows and G'G = H'H is H with its rows "
        f"reordered ({_HUANG}).",
        "symmetric nonnegative factorization",
        _symmetric,
        Keeps.ORTHOGONALITY,
    ),
    Model.BOUNDED: Theorem(
        "If DH and ([W - ae'; be' - W] D^-1)' both satisfy the SSC for some positive diagonal D, then every "
        "factorization of WH with r components, H >= 0, H'e = e and the columns of W between a and b is "
        "(W, H), reordered (Vu Thanh, Gillis and Lecron 2023).",
        "bounded simplex-structured factorization",
        _bounded,
        Keeps.COLUMN_SUMS,
        second_matrix="the distances from W to its bounds",
    ),
}
