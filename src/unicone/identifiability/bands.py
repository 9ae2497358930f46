"""How large the ambiguity is: the range of each component over the nonnegative factorizations of WH."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from unicone._core import checks, columns, progress, threads
from unicone._core.arrays import Floats
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.identifiability import exact
from unicone.identifiability.alternatives.ascent import both_sides
from unicone.identifiability.alternatives.extremes import HIGHEST_RANK, Extremes
from unicone.identifiability.alternatives.interior import TINY
from unicone.identifiability.alternatives.search import distant_alternatives
from unicone.identifiability.given import Given, Side, component_names
from unicone.identifiability.result import Alternative, Model
from unicone.identifiability.theorems import scaling
from unicone.identifiability.theorems.models import THEOREMS
from unicone.ssc import Clock

# Once a component moves this far, a separate piece of the set would not change the picture.
_WIDE = 0.2
_UNMOVED = 1e-6
_CACHED_COLUMNS = 2048


@record
class Ambiguity:
    """Ranges over the nonnegative factorizations of WH. Each end is attained, so they are at least this wide.

    Throughout, the columns of W keep the sums that they were given with, and H carries the amounts.

    Attributes
    ----------
    share : ndarray, r x 2
        Each component's least and greatest fraction of the sum of WH.
    sentence : str
    given_share : ndarray, r
        Its fraction in the given factorization.
    change : ndarray, r
        The largest fraction of each column of W that moves to other bands.
    W_low, W_high : ndarray, m x r
        The least and the greatest value of each entry of W.
    H_low, H_high : ndarray, r x n
        The same for H.
    ends : tuple of pairs of Alternative
        For each component, the factorizations with its least and its greatest share.
    alternatives : tuple of Alternative
        All that were found, the given one first. The bands are their envelope.
    complete : bool
        False if the time limit cut the search short.
    """

    share: Floats
    sentence: str
    given_share: Floats = dataclasses.field(repr=False)
    change: Floats = dataclasses.field(repr=False)
    W_low: Floats = dataclasses.field(repr=False)
    W_high: Floats = dataclasses.field(repr=False)
    H_low: Floats = dataclasses.field(repr=False)
    H_high: Floats = dataclasses.field(repr=False)
    ends: tuple[tuple[Alternative, Alternative], ...] = dataclasses.field(repr=False)
    alternatives: tuple[Alternative, ...] = dataclasses.field(repr=False)
    complete: bool = dataclasses.field(repr=False)


def ambiguity(
    W: Any,
    H: Any,
    *,
    names: Sequence[object] | None = None,
    zero_tol: float = 0.0,
    time_limit: float = 300,
    n_jobs: int | None = None,
) -> Ambiguity:
    """Finds how far each component can range among the nonnegative factorizations of the product WH.

    These are the feasible bands of curve resolution. The search is local, and every factorization
    `(W S^-1, S H)` that it reports is checked in exact arithmetic, so the ranges are at least this wide.

    Parameters
    ----------
    W : array_like, m x r
    H : array_like or sparse, r x n
        Both nonnegative, with r up to 24.
    names : sequence, optional
        One for each component, for the sentence. The default is the columns of a DataFrame W.
    zero_tol : float
        Entries up to this share of the largest in their column of H, or row of W, are read as zeros.
    time_limit : float
        Seconds, after which the ranges found so far are returned.
    n_jobs : int, optional
        Threads. The default is every core.

    Returns
    -------
    Ambiguity

    Examples
    --------
    >>> import unicone
    >>> W = [[2.0, 1.0], [1.0, 2.0]]
    >>> H = [[1.0, 0.0, 1.0], [0.0, 1.0, 1.0]]
    >>> unicone.ambiguity(W, H).share.round(3)
    array([[0.25, 0.75],
           [0.25, 0.75]])
    """
    clock = Clock.checked(time_limit)
    with threads.limit(n_jobs), progress.task("Finding the feasible bands"):
        given = Given.checked(W, H, zero_tol)
        labels = component_names(getattr(W, "columns", None) if names is None else names, given.W.shape[1])
        spectra, totals = _kept(given)
        sides = Side(given.rays_of_H, given.zero_tol), Side(given.rays_of_W.T, given.zero_tol)
        amounts = spectra.sum(axis=0) / columns.unit_of(spectra) * totals
        extremes = Extremes(*sides, spectra, clock, amounts / amounts.sum())
        _explore(extremes, sides, clock)
        complete = clock.left > 0
        shares = np.maximum(extremes.found @ extremes.shares, 0.0)
        ends = np.column_stack([shares.argmin(axis=0), shares.argmax(axis=0)])
        share, change = np.take_along_axis(shares.T, ends, axis=1), extremes.changes(1).max(axis=0)
        points = both_sides(extremes.found * extremes.sizes / extremes.sizes[:, None])
        W_low, W_high = _envelope(points[:, 1], spectra.T)
        H_low, H_high = np.concatenate(
            given.over_blocks(lambda block: _envelope(points[:, 0], block)), axis=2
        )
        found = tuple(Alternative(exact.fractions(extremes.restated(i))) for i in range(len(extremes.found)))
        moved = extremes.changes(0).max() > _UNMOVED or change.max() > _UNMOVED
        sentence = _sentence(labels, share, change) if moved else _NONE_FOUND
        return Ambiguity(
            share,
            "; ".join([sentence, *_reservations(given, extremes, complete)]) + ".",
            extremes.shares,
            change,
            W_low.T,
            W_high.T,
            H_low,
            H_high,
            tuple((found[least], found[greatest]) for least, greatest in ends),
            found,
            complete,
        )


def _kept(given: Given) -> tuple[Floats, Floats]:
    """W without what `zero_tol` covers, and the row sums of such an H in some unit."""
    checks.require_nonnegative("W", given.W)
    if given.W.shape[1] > HIGHEST_RANK:
        raise InputError(f"W has {given.W.shape[1]} columns, and bands are found for at most {HIGHEST_RANK}")
    spectra = given.W * Side(given.rays_of_W.T, given.zero_tol).kept().T
    unit = columns.unit_of(given.H)
    totals = np.sum(given.over_blocks(lambda block: (block / unit).sum(axis=1)), axis=0)
    if len(unused := np.flatnonzero(~spectra.any(axis=0) | (totals == 0))):
        raise InputError(
            f"component {unused[0]} (counting from 0) is zero in W or H, so it could take any part of any "
            "other; leave it out"
        )
    return spectra, totals


def _explore(extremes: Extremes, sides: tuple[Side, Side], clock: Clock) -> None:
    if extremes.r == 1:
        return
    extremes.reach_shares()
    if max(extremes.changes(side).max() for side in (0, 1)) < _WIDE:
        for distant in distant_alternatives(THEOREMS[Model.NMF], *scaling.balanced(*sides), clock):
            extremes.include(exact.rationals(distant.S))
    extremes.reach_bands()
    extremes.reach_changes()
    extremes.polish_shares()
    extremes.reach_changes()


def _envelope(points: Floats, block: Floats) -> Floats:
    """The least and the greatest of `S @ block` over a stack of S."""
    bands = np.stack([block, block])
    for part in threads.blocks(block.shape[1], _CACHED_COLUMNS):
        low, high = bands[..., part]
        for S in points:
            moved = S @ block[:, part]
            np.minimum(low, moved, out=low)
            np.maximum(high, moved, out=high)
    return np.maximum(bands, 0.0)


_NONE_FOUND = (
    "No other nonnegative factorization of WH was found, which does not prove that there is none; "
    "`model='nmf'` looks for a proof"
)


def _sentence(names: list[str], share: Floats, change: Floats) -> str:
    widest, farthest = int(np.ptp(share, axis=1).argmax()), int(change.argmax())
    low, high = percentages(*share[widest])
    return (
        f"Among the nonnegative factorizations of WH, the share of {names[widest]} in the total ranges at "
        f"least from {low} to {high}, and the shape of {names[farthest]} can change by at least "
        f"{percentages(0.0, change[farthest])[1]}; these are the widest ranges found, and every end "
        "was checked exactly"
    )


def percentages(low: float, high: float, *within: float) -> list[str]:
    """The ends of a range, rounded inward so that "at least" stays true, and any values inside it."""
    if high - low <= _UNMOVED:
        return [f"{low:.1%}"] * (2 + len(within))
    digits = max(1, 1 - math.floor(math.log10(100 * (high - low))))
    unit = 10.0 ** -(digits + 2)
    # The search stops a hair short of a round end.
    low, high = math.ceil(low / unit - 1e-3) * unit, math.floor(high / unit + 1e-3) * unit
    return [f"{min(max(value, low), high):.{digits}%}" for value in (low, high, *within)]


def _reservations(given: Given, extremes: Extremes, complete: bool) -> list[str]:
    remarks = [] if complete else ["the search stopped at `time_limit`, so the ranges may be much wider"]
    if given.zero_tol:
        remarks.append(f"relative entries up to {given.zero_tol:.3g} were read as 0")
    if extremes.is_pinned_by_tiny_entries:
        remarks.append(
            f"entries close to 0 hold some components in place, which `zero_tol={TINY:g}` would free"
        )
    return remarks
