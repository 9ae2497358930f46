"""A run whose components all come from a library."""

import numpy as np

from unicone import io, leastsq
from unicone._core import progress
from unicone._core.arrays import Floats, Matrix
from unicone._core.errors import InputError
from unicone.identifiability import library_identifiability
from unicone.pipeline.inputs import Inputs, surveyed
from unicone.pipeline.results.assembly import assemble
from unicone.pipeline.results.factors import unmasked
from unicone.pipeline.results.unmixing import Unmixing
from unicone.pipeline.tiles import abundances
from unicone.pipeline.tiles.runner import Runner

# Pixels behind the check of units and the sparsity curve.
_SAMPLE = 10_000


def unmix_known(inputs: Inputs, runner: Runner) -> Unmixing:
    settings, scene = inputs.settings, inputs.scene
    known = io.align_library(inputs.library, scene.data)
    abundances.require_room(scene, len(known.names))
    notes = list(known.notes)
    scene, seen = surveyed(scene.keeping(known.covered), runner, settings, _SAMPLE, notes)
    W = known.W[np.isin(np.flatnonzero(known.covered), scene.bands)] * (settings.library_scale or 1.0)
    if settings.sum_to_one:
        _require_matching_units(W, seen.sample, scale_given=settings.library_scale is not None)
    fit = abundances.fit_scene(W, scene, runner, settings, seen.peak())
    with progress.task("Checking uniqueness"):
        claim = library_identifiability(
            W,
            unmasked(fit.H),
            relative_error=fit.relative_error,
            sum_to_one=settings.sum_to_one,
            sparsity_limited=settings.sparse,
        )
    return assemble(
        scene,
        settings,
        notes,
        W,
        fit,
        seen,
        identifiability=claim,
        materials=known.names,
        method=settings.sparse_method,
        curve=abundances.sparsity_curve(W, seen, settings),
    )


def _require_matching_units(W: Floats, sample: Matrix, *, scale_given: bool) -> None:
    """Under sum-to-one nothing absorbs a factor between the library's units and the data's."""
    free = leastsq.nnls(W, sample)
    sums = free.H.sum(axis=0)
    factor = float(np.median(sums[sums > 0])) if sums.any() else 1.0
    if 1 / 2 <= factor <= 2:
        return
    # Dark atoms let a library's free weights stray well away from 1 although the constrained fit is good.
    # Far away, a good fit only means that a shade atom takes most of every pixel, which is taken for a dark
    # scene only on the caller's word.
    darkest = 1 / 100 if scale_given else 1 / 5
    constrained = leastsq.nnls(W, sample, sum_to_one=True).relative_error
    if not darkest <= factor <= 30 or constrained > 2 * free.relative_error + 0.1:
        raise InputError(
            f"the data is about {factor:.3g} times the library, so their units differ and abundances cannot "
            f"sum to one: pass the true factor, perhaps {10.0 ** round(np.log10(factor)):g}, as "
            "`library_scale`, or drop `sum_to_one`"
        )
