"""The last step of every run: its pieces as one result."""

from typing import Any

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone.pipeline.options import Settings
from unicone.pipeline.results import labels
from unicone.pipeline.results.factors import BareFactors
from unicone.pipeline.results.unmixing import Unmixing
from unicone.pipeline.tiles.abundances import SceneFit
from unicone.pipeline.tiles.scene import Scene


def assemble(
    scene: Scene,
    settings: Settings,
    notes: list[str],
    W: Floats,
    fit: SceneFit,
    *,
    used: Ints | None = None,
    brightness: Floats | None = None,
    **fields: Any,
) -> Unmixing:
    """`used` numbers the columns of W that `fit` has rows for, in rising order: by default, all."""
    used = np.arange(W.shape[1]) if used is None else used
    brightness = np.ones(W.shape[1]) if brightness is None else brightness
    return Unmixing(
        relative_error=fit.relative_error,
        optimal=fit.optimal,
        gap=fit.gap,
        notes=tuple(dict.fromkeys([*getattr(scene.data, "attrs", {}).get("notes", ()), *notes])),
        settings=settings.recorded(),
        factors=BareFactors(W, fit.H, used, fit.residuals, brightness, scene.bands),
        frame=labels.frame_of(scene),
        **fields,
    )
