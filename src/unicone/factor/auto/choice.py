"""The default method under even noise: the purest samples where materials vary, or the likeliest cone."""

from dataclasses import replace

import numpy as np

from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import combine, dense_columns
from unicone.factor import data
from unicone.factor.auto.exact import NEARLY_EXACT, polished
from unicone.factor.auto.purest import purest_columns
from unicone.factor.auto.race import best_simplex
from unicone.factor.auto.survey import Survey, surveyed
from unicone.factor.found import Endmembers, at_natural_brightness, from_minvol
from unicone.factor.minvol import Normalization
from unicone.factor.separable.extremes import snpa
from unicone.factor.volume import minvol_nmf
from unicone.leastsq import nnls
from unicone.noise import ROUNDING, NoiseModel

# The overhang that typical pure samples may leave where materials vary, and single ones in clean data.
_OVERHANG_OF_PUREST, _OVERHANG_OF_CORNERS = 2.5, 0.25
# Beyond this drop to the noise, the likelihood's cooling would not reach it, and minimum volume finishes.
_NEARLY_NOISELESS = 200.0
_REASONS = {
    "purest": "The materials vary, and their purest samples account for the others, "
    "so each component is the typical spectrum of its purest samples.",
    "spa": "The data is nearly free of noise and its most extreme samples enclose it, "
    "so they are the components.",
    "likelihood": "The components are those that make the samples likeliest, given the noise.",
    "minvol": "The data is nearly free of noise and has no pure samples, "
    "so the components are the smallest cone around it.",
}


def by_default(X: Matrix, rank: int, noise: NoiseModel, seed: int, hint: Floats | None = None) -> Endmembers:
    """Components of a finite X. A `hint` is a W that is known to be good, and shortens the search."""
    survey, rng = surveyed(X, rank, noise), np.random.default_rng(seed)
    found = None
    if survey.unusual.any():
        # A component made of outlying samples is a small target, which a fit of the others would lose.
        found = _purest(X, survey, rng, hint, for_target=True)
        survey = survey if found else survey.without(survey.unusual)
    tail = survey.tail
    if not found and tail.energy and not (tail.is_white or tail.is_clean):
        found = _purest(X, survey, rng, hint)
    found = found or _corners(X, survey) or _enclosing(X, survey, noise, rng, hint)
    note = f"The components were fitted without {survey.outliers} of the samples, which are unlike the rest."
    return replace(found, notes=(*found.notes, note)) if survey.outliers else found


def _overhang(survey: Survey, vertices: Floats) -> float:
    """How far the samples reach beyond a cone, in units of the strongest direction beyond the rank.

    Noise blurs each facet of a true cone by about that much, so it leaves an overhang under 1.
    """
    outside = nnls(vertices[: survey.rank], survey.coordinates[: survey.rank]).squared_errors.sum()
    return float(np.sqrt(outside / vertices.shape[1]) / survey.tail.strongest)


def _purest(
    X: Matrix, survey: Survey, rng: np.random.Generator, hint: Floats | None, *, for_target: bool = False
) -> Endmembers | None:
    weights = purest_columns(
        survey.coordinates, survey.rank, rng, None if hint is None else survey.located(hint)
    )
    if for_target and (weights @ survey.unusual).max() < 0.5:
        return None
    if _overhang(survey, survey.coordinates @ weights.T) > _OVERHANG_OF_PUREST:
        return None
    spread, unit = np.zeros((survey.rank, X.shape[1])), survey.compressed.unit
    spread[:, survey.index] = weights / survey.levels
    W = np.maximum(combine(X, spread / spread.sum(axis=1, keepdims=True), unit), 0) * unit
    return Endmembers(W, "purest", _REASONS["purest"], bool(np.all(weights.max(axis=1) > 1 - 1e-6)))


def _corners(X: Matrix, survey: Survey) -> Endmembers | None:
    """The most extreme samples, if the data is clean and they enclose it."""
    if survey.tail.energy and survey.tail.drop < _NEARLY_NOISELESS:
        return None
    corners = snpa(data.on_simplex(survey.coordinates[: survey.rank], survey.even), survey.rank)
    if _overhang(survey, survey.coordinates[:, corners]) > _OVERHANG_OF_CORNERS:
        return None
    W = np.maximum(dense_columns(X, survey.index[corners]), 0)
    return Endmembers(W if survey.tail.energy else polished(W, X), "spa", _REASONS["spa"], from_pixels=True)


def _enclosing(
    X: Matrix, survey: Survey, noise: NoiseModel, rng: np.random.Generator, hint: Floats | None
) -> Endmembers:
    """The likeliest cone, which without noise is a start for the smallest."""
    energies, rank = survey.compressed.energies, survey.rank
    exact_rank = int(np.sum(energies[:rank] > ROUNDING * survey.compressed.total))
    if exact_rank < rank:
        # The spare components have nothing to do, unless no smaller cone has nonnegative edges.
        fewer = by_default(X, max(exact_rank, 1), noise, 0)
        spare = dense_columns(X, survey.index[snpa(survey.coordinates, rank - fewer.W.shape[1])])
        W = np.hstack([fewer.W, np.maximum(spare, 0)])
        if nnls(W, X).relative_error < NEARLY_EXACT or not W.any(axis=0).all():
            return replace(fewer, W=W)
    else:
        if rank == 1:
            W = survey.spectra(
                np.eye(len(survey.coordinates), 1) * abs(survey.coordinates[0] * survey.levels).mean()
            )
            return Endmembers(W, "likelihood", _REASONS["likelihood"])
        vertices, sums_to_one = best_simplex(survey, rng, None if hint is None else survey.located(hint))
        if not sums_to_one:
            vertices = at_natural_brightness(vertices, nnls(vertices, survey.coordinates).H * survey.levels)
        W = survey.spectra(vertices)
        if survey.tail.drop < _NEARLY_NOISELESS or not W.any(axis=0).all():
            return Endmembers(W, "likelihood", _REASONS["likelihood"])
    # Under the other normalizations, whether the truth has the least volume depends on its brightness.
    kept = X if len(survey.index) == X.shape[1] else X[:, survey.index]
    return from_minvol(
        minvol_nmf(kept, rank, normalization=Normalization.ABUNDANCES, init=W), _REASONS["minvol"]
    )
