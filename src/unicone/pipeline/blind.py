"""A run that finds its components in the data."""

from typing import Any

import numpy as np

from unicone import factor
from unicone._core import progress
from unicone._core.arrays import Floats
from unicone.identifiability import identifiability
from unicone.pipeline.inputs import Inputs, surveyed
from unicone.pipeline.options import Settings
from unicone.pipeline.results.assembly import RESIDUAL_SAMPLE, assemble
from unicone.pipeline.results.factors import unmasked
from unicone.pipeline.results.unmixing import Unmixing
from unicone.pipeline.scaling import scale_rows_to_one
from unicone.pipeline.tiles import abundances
from unicone.pipeline.tiles.runner import Runner
from unicone.pipeline.tiles.samples import Samples
from unicone.pipeline.tiles.survey import Survey
from unicone.trust import assess_trust

# Pixels that W is learnt from.
_SAMPLE = 100_000
_PROOF_SECONDS = 60


def unmix_blind(inputs: Inputs, runner: Runner) -> Unmixing:
    settings = inputs.settings
    notes = list(inputs.notes)
    scene, seen = surveyed(inputs.scene, runner, settings, _SAMPLE, notes)
    assert settings.rank is not None
    with progress.task("Finding components"):
        found = factor.find_endmembers(
            seen.sample,
            settings.rank,
            method=settings.method or "auto",
            target_error=settings.target_error,
            penalty=settings.penalty,
            sum_to_one=settings.sum_to_one,
            k=settings.max_per_pixel,
            seed=settings.seed,
        )
    W = _refitted(found.W, seen, settings) if settings.refit else found.W.copy()
    # The factors are judged by the minimum-volume model that found them, if any did, and in its scaling.
    model = "minvol_abundances" if found.normalization == "abundances" else "minvol"
    if settings.sum_to_one:
        model, brightness = "minvol_simplex", np.ones(W.shape[1])
    else:
        brightness = scale_rows_to_one(W.T)
    word = "endmember" if scene.data.ndim == 3 else "component"
    names = tuple(f"{word} {number}" for number in range(1, W.shape[1] + 1))
    with progress.task("Judging how far to trust them"):
        trust = assess_trust(seen.sample, W, names=names, seed=settings.seed)
    curve, peak = abundances.sparsity_curve(W, seen, settings), seen.peak()
    seen = seen.thinned(RESIDUAL_SAMPLE)
    if scene.data.ndim == 2 and not scene.along_an_axis:
        # Signatures and topics are read as distributions, so they keep their sums of one.
        brightness = np.ones(W.shape[1])
    abundances.require_room(scene, W.shape[1])
    fit = abundances.fit_scene(W, scene, runner, settings, peak)
    if model == "minvol_abundances":
        sums = scale_rows_to_one(fit.H)
        W, brightness = W * sums, brightness / sums
    H = unmasked(fit.H)
    if settings.method in (None, "auto"):
        notes.append(found.reason)
    notes += found.notes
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
        brightness=brightness,
        identifiability=claim,
        materials=names,
        method=found.method,
        curve=curve,
        rank_estimate=found.rank_estimate,
        convergence=found.convergence,
    )


def _refitted(W: Floats, seen: Survey, settings: Settings) -> Floats:
    with progress.task("Refitting components"):
        if isinstance(settings.budget, int):
            budget = -(-settings.budget * seen.sample.shape[1] // seen.pixels)
        else:
            budget = (
                abundances.solve(W, settings, Samples(seen.sample)).nonzeros if settings.budgeted else None
            )
        limits: dict[str, Any] = {"k": settings.max_per_pixel, "budget": budget}
        return factor.refit_endmembers(W, seen.sample, sum_to_one=settings.sum_to_one, **limits).W.copy()
