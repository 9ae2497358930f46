"""The first two steps of every run: opening its inputs, and choosing the bands to use."""

import dataclasses
import numbers
import os
from typing import Any

import numpy as np

from unicone import io
from unicone._core import checks, threads
from unicone._core.arrays import Bools
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.noise import NoiseModel, noise_only_bands
from unicone.pipeline.kinds import name_of
from unicone.pipeline.options import Options, Settings
from unicone.pipeline.results import labels
from unicone.pipeline.tiles.runner import Runner
from unicone.pipeline.tiles.scene import Scene, open_scene
from unicone.pipeline.tiles.survey import Survey, survey

_FAINTEST = 1e-290


@record
class Inputs:
    """`library` is as it was read, and not yet on the data's bands. `notes` are about the noise."""

    settings: Settings
    scene: Scene
    library: Any
    notes: tuple[str, ...]


def open_inputs(X: Any, options: dict[str, Any]) -> Inputs:
    if unknown := options.keys() - {field.name for field in dataclasses.fields(Options)}:
        raise TypeError(f"unmix() got an unexpected keyword argument {min(unknown)!r}")
    settings = Settings(source=str(name_of(X)), **options)
    with threads.limit(settings.n_jobs):
        library = None
        if settings.library is not None:
            library = read_library(settings.library, settings)
        data = io.as_data(X, library=library, **settings.reading())
        noise, notes = _read_noise(data, settings)
        scene = open_scene(data, labels.container_of(X), settings.window, settings.mask, noise)
        return Inputs(settings, scene, library, notes)


def read_library(library: Any, settings: Settings) -> Any:
    return io.read_library(library, classes=settings.classes, **settings.reading("library_"))


def _read_noise(data: Any, settings: Settings) -> tuple[Any, tuple[str, ...]]:
    noise = settings.noise
    if isinstance(noise, str) and noise.lower() == "counts":
        return "counts", ()
    if isinstance(noise, str) and noise.isalpha() and not os.path.exists(noise):
        raise InputError(f"`noise` must be a number, a file or 'counts', not {noise!r}")
    if noise is None or isinstance(noise, NoiseModel | numbers.Number) or getattr(noise, "shape", 0) == ():
        return noise, ()
    if isinstance(noise, np.ndarray) and data.ndim == 2 and noise.shape == (1, data.shape[1]):
        return noise, ()
    aligned = io.align_noise(noise, data, orientation=settings.orientation)
    return aligned.values if aligned.ndim == 1 else aligned, tuple(aligned.attrs["notes"])


def surveyed(
    scene: Scene, runner: Runner, settings: Settings, size: int, notes: list[str]
) -> tuple[Scene, Survey]:
    """The scene without its bad, ignored, empty and noise-only bands, and about `size` of its samples."""
    scene = scene.keeping(_wanted_bands(scene, settings, notes)[scene.bands])
    if not len(scene.bands):
        raise InputError("no band is left once the bad, ignored and uncovered ones are set aside")
    seen = survey(scene, runner, size, quick=not settings.blind)
    if 0 < seen.peak() < _FAINTEST:
        raise InputError(
            f"the data's largest entry is {seen.peak():.3g}, where doubles lose digits: rescale it"
        )
    if not seen.filled.all():
        notes.append(f"Dropped as empty everywhere: {np.count_nonzero(~seen.filled)} of the bands.")
    scene = scene.keeping(seen.filled)
    # A gene or a species that nothing else predicts is a finding, and given uncertainties speak for a band.
    measured = scene.data.ndim == 3 or (scene.along_an_axis and not checks.is_sparse(seen.sample))
    if measured and settings.noise is None and (noisy := noise_only_bands(seen.sample)).any():
        flags = np.isin(np.arange(scene.data.shape[0]), scene.bands[noisy])
        which = io.band_ranges(
            flags, None if scene.wavelengths is None else scene.labels["wavelength"].values
        )
        notes.append(f"Left out as holding only noise or fill: {noisy.sum()} of the bands ({which}).")
        return scene.keeping(~noisy), seen.keeping(~noisy)
    return scene, seen


def _wanted_bands(scene: Scene, settings: Settings, notes: list[str]) -> Bools:
    good = "good" in scene.labels.coords
    wanted = scene.labels["good"].values.astype(bool) if good else np.ones(scene.data.shape[0], bool)
    if not settings.ignore:
        return wanted
    if scene.wavelengths is None:
        raise InputError("wavelength ranges cannot be ignored: the data has no wavelengths")
    wavelengths = scene.labels["wavelength"].values
    for low, high in settings.ignore:
        inside = (low <= wavelengths) & (wavelengths <= high)
        if not wavelengths.min() <= high or not low <= wavelengths.max():
            raise InputError(
                f"the ignored range {low:g} to {high:g} nm lies outside the data's "
                f"{wavelengths.min():g} to {wavelengths.max():g} nm"
            )
        notes.append(f"Ignored from {low:g} to {high:g} nm: {np.count_nonzero(inside)} of the bands.")
        wanted &= ~inside
    return wanted
