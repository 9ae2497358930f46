"""A run whose components all come from a library, and names from a library for those that were found."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from unicone import io, leastsq, library
from unicone._core import progress
from unicone._core.arrays import Floats, Ints, Matrix
from unicone._core.columns import dense_columns
from unicone._core.errors import InputError
from unicone.identifiability import Identifiability, library_identifiability
from unicone.pipeline.inputs import Inputs, read_library, surveyed
from unicone.pipeline.library import passes
from unicone.pipeline.library.exact import fit_exactly
from unicone.pipeline.library.outcome import shortlisted
from unicone.pipeline.options import Settings
from unicone.pipeline.results.assembly import assemble
from unicone.pipeline.results.factors import unmasked
from unicone.pipeline.results.unmixing import Unmixing
from unicone.pipeline.tiles import abundances
from unicone.pipeline.tiles.runner import Runner
from unicone.pipeline.tiles.scene import Scene
from unicone.pipeline.tiles.survey import Survey

# Samples behind the shortlist, the check of units and the sparsity curve.
_SAMPLE = 4000
# Samples behind the noise of a run with no shortlist.
_FEW = 200
# Under `sum_to_one` the darkest component is kept as shade, if it is under this share of the typical one.
_SHADE = 0.1


def unmix_known(inputs: Inputs, runner: Runner) -> Unmixing:
    settings, scene = inputs.settings, inputs.scene
    _require_sense(settings, scene)
    known = io.align_library(inputs.library, scene.data, gaps=settings.shortlist)
    if not settings.shortlist:
        abundances.require_room(scene, len(known.names))
    notes = [*inputs.notes, *known.notes]
    scene, seen = surveyed(scene.keeping(known.covered), runner, settings, _SAMPLE, notes)
    W = known.on(scene.bands) * (settings.library_scale or 1.0)
    if not np.nan_to_num(W).any():
        raise InputError("the library is all zeros on the bands in use")
    classes = None if known.classes is None else library.classify(known.classes, known.names, W)
    if settings.sum_to_one:
        _require_matching_units(_bridged(W), seen.sample, scale_given=settings.library_scale is not None)
    listed, fields, deviations = np.arange(W.shape[1]), dict[str, Any](), None
    exactly = settings.sparse or settings.sum_to_one or bool(settings.l1) or not settings.shortlist
    if settings.shortlist:
        learnt, W, scene, seen = _learn(W, scene, seen, runner, notes)
        listed = np.union1d(learnt.members, _shade(W) if settings.sum_to_one else []).astype(np.intp)
        abundances.require_room(scene, 3 * len(listed))
        # The exact fit comes first, since it needs the most room.
        exact = fit_exactly(W[:, listed], scene, runner, settings, seen.peak()) if exactly else None
        groups = classes and library.indicator(classes[1][learnt.members], len(classes[0]))
        found = passes.infer(learnt, groups, scene, runner, spatial=settings.spatial)
        fit, deviations = exact or found.fit, found.group_deviations
    else:
        few = seen.thinned(_FEW)
        scene = scene.under(library.library_noise(W, dense_columns(few.sample), few.noise)[0])
        fit = abundances.fit_scene(W, scene, runner, settings, seen.peak())
    with progress.task("Checking uniqueness"):
        claim = library_identifiability(
            W[:, listed],
            unmasked(fit.H),
            relative_error=fit.relative_error,
            sum_to_one=settings.sum_to_one,
            sparsity_limited=settings.sparse,
        )
    if classes is not None:
        sums = library.indicator(classes[1][listed], len(classes[0])) @ fit.H
        fields["cover_by_class"] = library.Cover(*classes, library.shares(sums), deviations)
    if settings.shortlist:
        fit, more = shortlisted(learnt, found, fit, listed, known.names)
        fields |= more
    return assemble(
        scene,
        settings,
        notes,
        W,
        fit,
        seen,
        identifiability=_for_library(claim, listed, W.shape[1]),
        materials=known.names,
        method=settings.sparse_method if exactly else "posterior",
        curve=abundances.sparsity_curve(W[:, listed], seen, settings),
        **fields,
    )


def named(inputs: Inputs, scene: Scene, W: Floats, notes: list[str]) -> library.NearestEntries:
    """The entries of `name_from` that are nearest to the columns of W."""
    known = io.align_library(read_library(inputs.settings.name_from, inputs.settings), scene.data, gaps=True)
    entries = known.on(scene.bands)
    notes += known.notes
    return library.nearest_entries(W[known.covered[scene.bands]], entries, known.names)


def _require_sense(settings: Settings, scene: Scene) -> None:
    if not settings.spatial:
        return
    if scene.data.ndim != 3:
        raise InputError("`spatial` needs an image, but the data is a table or a plain matrix")
    if not settings.shortlist or settings.sparse or settings.l1 or settings.sum_to_one:
        raise InputError(
            "`spatial` pools the evidence behind the default abundances, so it cannot go with an exact fit "
            "of each pixel: drop the sparsity limit, `l1`, `sum_to_one` or `shortlist=False`"
        )


def _learn(
    W: Floats, scene: Scene, seen: Survey, runner: Runner, notes: list[str]
) -> tuple[library.Learnt, Floats, Scene, Survey]:
    """A band that some components lack is left out if that costs little, or one of them is shortlisted."""
    whole, before = np.isnan(W).sum(axis=1) == 0, len(W)
    whole |= 4 * whole.sum() < 3 * len(W)
    while True:
        if not whole.all():
            W, scene, seen = W[whole], scene.keeping(whole), seen.keeping(whole)
        learnt, under = passes.learn(_bridged(W), scene, seen, runner)
        if (whole := np.isnan(W[:, learnt.members]).sum(axis=1) == 0).all():
            break
        if not whole.any():
            raise InputError("no band has a value for all of the library's components that occur")
    if len(W) < before:
        notes.append(f"Left out for gaps in the library: {before - len(W)} of the bands.")
    if np.isnan(W).any():
        notes.append("Gaps in components that do not occur are bridged by straight lines in W.")
    return learnt, _bridged(W), under, seen


def _for_library(claim: Identifiability, listed: Ints, components: int) -> Identifiability:
    """A claim about the shortlist says so, and its rival has an entry for every component."""
    if len(listed) == components:
        return claim
    if (other := claim.alternative_column) is not None:
        amounts = dict(zip(listed.tolist(), other.h, strict=True))
        other = replace(other, h=tuple(amounts.get(index, Fraction(0)) for index in range(components)))
    sentence = f"{claim.sentence} This is about the {len(listed)} shortlisted components alone."
    return replace(claim, sentence=sentence, alternative_column=other)


def _bridged(W: Floats) -> Floats:
    bridged, bands = W.copy(), np.arange(len(W))
    for column in bridged.T:
        if (gaps := np.isnan(column)).any():
            column[gaps] = np.interp(bands[gaps], bands[~gaps], column[~gaps]) if not gaps.all() else 0.0
    return bridged


def _shade(W: Floats) -> list[int]:
    """It hardly shows in the data, but lets dark samples sum to one."""
    sizes = np.abs(W).max(axis=0)
    return [int(sizes.argmin())] if sizes.min() < _SHADE * np.median(sizes) else []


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
