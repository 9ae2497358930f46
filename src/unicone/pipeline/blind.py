"""A run that finds its components in the data."""

import itertools
from typing import Any

import numpy as np

from unicone import factor, io
from unicone._core import progress
from unicone._core.arrays import Floats
from unicone.identifiability import identifiability
from unicone.pipeline.inputs import Inputs, surveyed
from unicone.pipeline.known import named
from unicone.pipeline.options import Settings
from unicone.pipeline.results.assembly import RESIDUAL_SAMPLE, assemble
from unicone.pipeline.results.factors import unmasked
from unicone.pipeline.results.unmixing import Unmixing
from unicone.pipeline.scaling import scale_rows_to_one
from unicone.pipeline.tiles import abundances
from unicone.pipeline.tiles.runner import Runner
from unicone.pipeline.tiles.samples import Samples
from unicone.pipeline.tiles.scene import Scene
from unicone.pipeline.tiles.survey import Survey
from unicone.trust import assess_trust

# Pixels that W is learnt from.
_SAMPLE = 100_000
_PROOF_SECONDS = 60


def unmix_blind(inputs: Inputs, runner: Runner) -> Unmixing:
    settings = inputs.settings
    notes = list(inputs.notes)
    scene, seen, known, given = _surveyed(inputs, runner, notes)
    assert settings.rank is not None
    # The bare word leaves the dispersion of the counts to be fitted.
    noise = "counts" if isinstance(settings.noise, str) and seen.noise and seen.noise.gain else seen.noise
    with progress.task("Finding components"):
        found = factor.find_endmembers(
            seen.sample,
            settings.rank,
            method=settings.method or "auto",
            noise=noise,
            known=known,
            target_error=settings.target_error,
            penalty=settings.penalty,
            sum_to_one=settings.sum_to_one,
            k=settings.max_per_pixel,
            seed=settings.seed,
        )
    assert found.noise is not None
    scene = scene.under(found.noise)
    W = _refitted(found, seen, settings) if settings.refit else found.W.copy()
    # The factors are judged by the minimum-volume model that found them, if any did, and in its scaling.
    model = "minvol_abundances" if found.normalization == "abundances" else "minvol"
    if settings.sum_to_one:
        model, brightness = "minvol_simplex", np.ones(W.shape[1])
    else:
        brightness = scale_rows_to_one(W.T)
    names = _names(given, W.shape[1], "endmember" if scene.data.ndim == 3 else "component")
    with progress.task("Judging how far to trust them"):
        trust = assess_trust(
            seen.sample, W, noise=found.noise, known=len(given), names=names, seed=settings.seed
        )
    curve, peak = abundances.sparsity_curve(W, seen, settings), seen.peak()
    seen = seen.thinned(RESIDUAL_SAMPLE)
    if scene.data.ndim == 2 and not scene.along_an_axis:
        # Signatures and topics are read as distributions, so they keep their sums of one.
        brightness[len(given) :] = 1
    abundances.require_room(scene, W.shape[1])
    fit = abundances.fit_scene(W, scene, runner, settings, peak)
    if model == "minvol_abundances":
        sums = scale_rows_to_one(fit.H)
        W, brightness = W * sums, brightness / sums
    H = unmasked(fit.H)
    if settings.method in (None, "auto"):
        notes.append(found.reason)
    notes += found.notes
    nearest = None if settings.name_from is None else named(inputs, scene, W, notes)
    with progress.task("Checking uniqueness"):
        claim = identifiability(
            W,
            H,
            model=model,
            relative_error=fit.relative_error,
            from_pixels=found.from_pixels and not settings.refit,
            time_limit=_PROOF_SECONDS if settings.time_limit is None else settings.time_limit,
        )
    return assemble(
        scene,
        settings,
        notes,
        W,
        fit,
        seen,
        trust=trust,
        nearest=nearest,
        brightness=brightness,
        identifiability=claim,
        materials=names,
        method=found.method,
        curve=curve,
        rank_estimate=found.rank_estimate,
        convergence=found.convergence,
    )


def _surveyed(
    inputs: Inputs, runner: Runner, notes: list[str]
) -> tuple[Scene, Survey, Floats | None, tuple[str, ...]]:
    """With the components that are known, on the bands in use, and their names."""
    settings, scene = inputs.settings, inputs.scene
    if inputs.library is None:
        return *surveyed(scene, runner, settings, _SAMPLE, notes), None, ()
    known = io.align_library(inputs.library, scene.data)
    notes += known.notes
    scene, seen = surveyed(scene.keeping(known.covered), runner, settings, _SAMPLE, notes)
    W = known.on(scene.bands) * (settings.library_scale or 1.0)
    return scene, seen, W, known.names


def _names(given: tuple[str, ...], rank: int, word: str) -> tuple[str, ...]:
    """Found components are numbered by their place, unless a known one has that name already."""
    numbered = (f"{word} {number}" for number in itertools.count(len(given) + 1))
    return (*given, *itertools.islice((name for name in numbered if name not in given), rank - len(given)))


def _refitted(found: factor.Endmembers, seen: Survey, settings: Settings) -> Floats:
    W, samples = found.W, Samples(seen.sample, found.noise)
    with progress.task("Refitting components"):
        if isinstance(settings.budget, int):
            budget = -(-settings.budget * seen.sample.shape[1] // seen.pixels)
        else:
            budget = abundances.solve(W, settings, samples).nonzeros if settings.budgeted else None
        limits: dict[str, Any] = {"k": settings.max_per_pixel, "budget": budget, "noise": found.noise}
        return factor.refit_endmembers(W, seen.sample, sum_to_one=settings.sum_to_one, **limits).W.copy()
