"""The default method under even noise: the purest samples where materials vary, or the likeliest cone."""

from dataclasses import replace
from typing import Any

import numpy as np

from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import column_norms, combine, dense_columns
from unicone.factor import data
from unicone.factor.auto.exact import NEARLY_EXACT, on_facets, polished
from unicone.factor.auto.purest import purest_columns
from unicone.factor.auto.race import best_simplex
from unicone.factor.auto.survey import Overview, surveyed
from unicone.factor.found import Endmembers, at_natural_brightness, from_minvol
from unicone.factor.minvol import Normalization
from unicone.factor.separable.extremes import snpa
from unicone.factor.volume import minvol_nmf
from unicone.leastsq import nnls
from unicone.noise import ROUNDING, NoiseKind, NoiseModel

# The overhang that typical pure samples may leave where materials vary, and single ones in clean data.
_OVERHANG_OF_PUREST, _OVERHANG_OF_CORNERS = 2.5, 0.25
# Beyond this drop to the noise, the likelihood's cooling would not reach it, and minimum volume finishes.
_NEARLY_NOISELESS = 200.0
# Above this rank a step of that takes tenths of a second, so it only closes the fit, in so many steps
# and to about this error or better.
_HIGHEST_NEWTON, _FEW_STEPS, _CLOSED = 16, 10, 0.01
# A band is noisy beyond this many times the median deviation.
_NOISY_BAND = 2.0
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
    if noise.kind is NoiseKind.WHITE:
        found, survey = _if_varying(X, survey, rng, hint)
    else:
        found = among_purest(X, rank, survey.bands, seed, hint) if _varies(survey) else None
        survey = survey.without(survey.unusual)
    return found or _noted(_corners(X, survey) or _enclosing(X, survey, noise, rng, hint), survey)


def among_purest(X: Matrix, rank: int, bands: Floats, seed: int, hint: Floats | None) -> Endmembers | None:
    """The purest samples, if the materials vary and those account for the rest.

    The variation then outweighs the noise, so of the deviations of the `bands` only the worst count.
    """
    noise = NoiseModel(bands=np.maximum(bands / (_NOISY_BAND * np.median(bands)), 1))
    return _if_varying(X, surveyed(X, rank, noise), np.random.default_rng(seed), hint)[0]


def _varies(survey: Overview) -> bool:
    tail = survey.tail
    return bool(tail.energy) and not (tail.is_white or tail.is_clean)


def _if_varying(
    X: Matrix, survey: Overview, rng: np.random.Generator, hint: Floats | None
) -> tuple[Endmembers | None, Overview]:
    """The purest samples, if more than noise lies beyond the rank, and the survey of those that count."""
    usual = survey.without(survey.unusual)
    if usual is survey and not _varies(survey):
        return None, survey
    located = None if hint is None else survey.located(hint)
    weights = purest_columns(survey.coordinates, survey.rank, rng, located)
    spread, unit = np.zeros((survey.rank, X.shape[1])), survey.compressed.unit
    spread[:, survey.index] = weights / survey.levels
    W = np.maximum(combine(X, spread / spread.sum(axis=1, keepdims=True), unit), 0) * unit
    # A component made of outlying samples is a small target, which a fit of the others would lose.
    judge = survey if (weights @ survey.unusual).max() > 0.5 else usual
    if (judge is usual and not _varies(usual)) or _overhang(judge, judge.located(W)) > _OVERHANG_OF_PUREST:
        return None, usual
    single = bool(np.all(weights.max(axis=1) > 1 - 1e-6))
    return _noted(Endmembers(W, "purest", _REASONS["purest"], single), survey), usual


def _noted(found: Endmembers, survey: Overview) -> Endmembers:
    note = f"The components were fitted without {survey.outliers} of the samples, which are unlike the rest."
    return replace(found, notes=(*found.notes, note)) if survey.outliers else found


def _overhang(survey: Overview, vertices: Floats) -> float:
    """How far the samples reach beyond a cone, in units of the strongest direction beyond the rank.

    Noise blurs each facet of a true cone by about that much, so it leaves an overhang under 1.
    """
    outside = nnls(vertices[: survey.rank], survey.coordinates[: survey.rank]).squared_errors.sum()
    return float(np.sqrt(outside / vertices.shape[1]) / survey.tail.strongest)


def _corners(X: Matrix, survey: Overview) -> Endmembers | None:
    """The most extreme samples, if the data is nearly free of noise and they enclose it."""
    tail, Y = survey.tail, survey.coordinates[: survey.rank]
    if tail.energy and tail.drop < _NEARLY_NOISELESS:
        return None
    bright = column_norms(Y) >= _NEARLY_NOISELESS * tail.deviation
    corners = snpa(data.on_simplex(Y * bright, survey.even), survey.rank)
    if _overhang(survey, survey.coordinates[:, corners]) > _OVERHANG_OF_CORNERS:
        return None
    W = np.maximum(dense_columns(X, survey.index[corners]), 0)
    return Endmembers(W if tail.energy else polished(W, X), "spa", _REASONS["spa"], from_pixels=True)


def _enclosing(
    X: Matrix, survey: Overview, noise: NoiseModel, rng: np.random.Generator, hint: Floats | None
) -> Endmembers:
    """The likeliest cone, which with next to no noise is only a start."""
    rank, compressed = survey.rank, survey.compressed
    exact_rank = max(int(np.sum(compressed.energies[:rank] > ROUNDING * compressed.total)), 1)
    if exact_rank < rank:
        # The spare components have nothing to do, unless no smaller cone has nonnegative edges.
        found = by_default(X, exact_rank, noise, 0)
        spare = dense_columns(X, survey.index[snpa(survey.coordinates, rank - exact_rank)])
        found = replace(found, W=np.hstack([found.W, np.maximum(spare, 0)]))
        if nnls(found.W, X).relative_error < (NEARLY_EXACT if exact_rank <= _HIGHEST_NEWTON else _CLOSED):
            return found
    else:
        found = Endmembers(_likeliest(survey, rng, hint), "likelihood", _REASONS["likelihood"])
        if rank == 1 or survey.tail.drop < _NEARLY_NOISELESS:
            return found
    if not found.W.any(axis=0).all():
        return found
    X = X if len(survey.index) == X.shape[1] else X[:, survey.index]
    if not survey.tail.energy and (W := on_facets(found.W, X)) is not None:
        return replace(found, W=at_natural_brightness(W, nnls(W, X).H))
    is_costly = _HIGHEST_NEWTON < rank == exact_rank
    if is_costly and hint is not None:
        return found
    # Under the other normalizations, whether the truth has the least volume depends on its brightness.
    limits: dict[str, Any] = {"penalty": 0, "max_iter": _FEW_STEPS} if is_costly else {}
    fit = minvol_nmf(X, rank, normalization=Normalization.ABUNDANCES, init=found.W, **limits)
    smallest = from_minvol(fit, _REASONS["minvol"])
    return replace(found, W=smallest.W, notes=smallest.notes) if is_costly else smallest


def _likeliest(survey: Overview, rng: np.random.Generator, hint: Floats | None) -> Floats:
    Y = survey.coordinates * survey.levels
    if survey.rank == 1:
        return survey.spectra(np.eye(len(Y), 1) * np.abs(Y[0]).mean())
    vertices, sums_to_one = best_simplex(survey, rng, None if hint is None else survey.located(hint))
    return survey.spectra(vertices if sums_to_one else at_natural_brightness(vertices, nnls(vertices, Y).H))
