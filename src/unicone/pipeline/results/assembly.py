"""The last step of every run: its pieces as one result."""

import math
from typing import Any

import numpy as np

from unicone import io
from unicone._core.arrays import Floats, Ints
from unicone._core.columns import blocks_of, dense_columns, unit_of
from unicone._core.errors import InputError
from unicone._core.sampling import sample_indices
from unicone.pipeline.options import Settings
from unicone.pipeline.results import labels
from unicone.pipeline.results.factors import BareFactors
from unicone.pipeline.results.unmixing import Unmixing
from unicone.pipeline.tiles.abundances import SceneFit
from unicone.pipeline.tiles.scene import Scene
from unicone.pipeline.tiles.survey import Survey

#: The samples behind the residual of each band, and at most this many entries.
RESIDUAL_SAMPLE, _RESIDUAL_ENTRIES = 2000, 1 << 22
# An outlier's residual is this many times the median one, and this many robust deviations above it.
_TIMES, _DEVIATIONS = 3.0, 5.0
# Residuals under this share of the data are rounding.
_EXACT = 1e-6


def assemble(
    scene: Scene,
    settings: Settings,
    notes: list[str],
    W: Floats,
    fit: SceneFit,
    seen: Survey,
    *,
    used: Ints | None = None,
    brightness: Floats | None = None,
    **fields: Any,
) -> Unmixing:
    """`used` numbers the columns of W that `fit` has rows for, in rising order: by default, all."""
    if np.isnan(fit.residuals).all():
        raise InputError("no sample has enough values to determine its abundances")
    used = np.arange(W.shape[1]) if used is None else used
    brightness = np.ones(W.shape[1]) if brightness is None else brightness
    noise, chi_squares = scene.noise or seen.noise, fit.chi_squares
    judged: dict[str, Any] = {
        # The user has the uncertainties of single samples already, and they are as large as the data.
        "noise": None if noise is None or chi_squares is None else noise.columns(np.empty(0, np.intp)),
        "chi_square": None if chi_squares is None else math.fsum(chi_squares[~np.isnan(chi_squares)]),
        "band_residuals": _band_residuals(W[:, used], fit.H, seen),
        "outliers": _outliers(fit),
    }
    return Unmixing(
        relative_error=fit.relative_error,
        optimal=fit.optimal,
        gap=fit.gap,
        notes=tuple(dict.fromkeys([*io.notes_of(scene.labels), *notes])),
        settings=settings.recorded(),
        factors=BareFactors(W, fit.H, used, fit.residuals, brightness, scene.bands),
        frame=labels.frame_of(scene),
        **judged | fields,
    )


def _band_residuals(W: Floats, H: Floats, seen: Survey) -> Floats:
    few = seen.thinned(min(RESIDUAL_SAMPLE, max(_RESIDUAL_ENTRIES // len(W), 1)))
    unit = unit_of(few.sample)
    squares, counts = np.zeros((2, len(W)))
    for block in blocks_of(few.sample):
        residuals = (dense_columns(few.sample, block) - W @ H[:, few.positions[block]]) / unit
        squares += np.nansum(np.square(residuals), axis=1)
        counts += np.count_nonzero(~np.isnan(residuals), axis=1)
    return unit * np.sqrt(squares / np.maximum(counts, 1))


def _outliers(fit: SceneFit) -> Ints:
    """The samples that the fit leaves far worse than the rest, worst first."""
    misfit = fit.residuals if fit.chi_squares is None else np.sqrt(fit.chi_squares)
    fitted = np.flatnonzero(misfit > 0)
    if fit.relative_error < _EXACT or not len(fitted):
        return np.empty(0, np.intp)
    sizes = np.log(misfit[fitted])
    typical = sizes[sample_indices(len(sizes), 10 * RESIDUAL_SAMPLE)]
    middle = np.median(typical)
    far = sizes > middle + max(math.log(_TIMES), _DEVIATIONS * 1.4826 * np.median(np.abs(typical - middle)))
    return fitted[far][np.argsort(-sizes[far], kind="stable")]
