"""What every presentation of an `unmix` result shares: the components and samples to show, by name."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone.io.frames import on_grid, sample_names
from unicone.report.drawing import chart
from unicone.report.profiles import MOST_NAMES, Along

if TYPE_CHECKING:
    from unicone.pipeline.results.unmixing import Unmixing

MOST_DRAWN = 12

_LONGEST_SIDE = 500
_MOST_SAMPLES = 800
# Where the typical band has under this share of the largest one's signal, linear bars show next to nothing.
_UNEVEN = 1 / 100


class View:
    """Components are numbered as the rows of `factors.used`, which leaves out most of a large library."""

    def __init__(self, result: "Unmixing") -> None:
        self.result, self.summary = result, result.summary()
        self.is_image = result.frame.ndim == 3
        self.has_library = "library" in self.summary["settings"]
        self.is_blind = not self.has_library or "rank" in self.summary["settings"]
        self.noun = "pixel" if self.is_image else "sample"
        self.names = [result.materials[index] for index in result.factors.used]

    @cached_property
    def units(self) -> Floats:
        """What a row of H is multiplied by before shares are taken.

        A table's components have no natural brightness, so theirs are shares of the fitted signal.
        """
        factors = self.result.factors
        sizes = (
            np.abs(factors.W).sum(axis=0) if self.is_blind and not self.is_image else 1 / factors.brightness
        )
        return np.asarray(sizes[factors.used])

    @cached_property
    def shares(self) -> Floats:
        rows = self.result.factors.rows
        amounts = self.units * rows.sum(axis=1, where=~np.isnan(rows[0]))
        return np.asarray(amounts / (amounts.sum() or 1.0))

    @cached_property
    def signal(self) -> Floats:
        """Bands x components: what each component adds to each band, in some unit."""
        W = self.result.factors.W[:, self.result.factors.used]
        return np.asarray(np.abs(W) / self.units * self.shares)

    @cached_property
    def has_uneven_bands(self) -> bool:
        """Whether named bands differ by decades, as the species of an air sample do."""
        totals = self.signal.sum(axis=1)
        return bool(len(totals) <= MOST_NAMES and 0 < np.median(totals) < _UNEVEN * totals.max())

    @cached_property
    def listed(self) -> Ints:
        """Those that were found, in their order. Of a library or of many, the largest first."""
        if self.is_blind and len(self.names) <= MOST_DRAWN:
            return np.arange(len(self.names))
        return np.argsort(-self.shares, kind="stable")[: max(np.count_nonzero(self.shares), 1)]

    @property
    def drawn(self) -> Ints:
        return self.listed[:MOST_DRAWN]

    @cached_property
    def titles(self) -> list[str]:
        """For those drawn."""
        nearest = self.result.nearest
        likes = [""] * len(self.names) if nearest is None else [f", like {row[0]}" for row in nearest.names]
        return [chart.short(self.names[index] + likes[index]) for index in self.drawn]

    @cached_property
    def pixels(self) -> Ints:
        """The columns of H to draw, laid out as the picture: evenly thinned where there are too many."""
        grid = on_grid(self.result.frame, np.arange(len(self.result.valid), dtype=np.uint32))
        step = math.ceil(max(grid.shape) / (_LONGEST_SIDE if self.is_image else _MOST_SAMPLES))
        return np.array(grid[(slice(None, None, step),) * grid.ndim])

    def layers(self, name: str) -> Floats:
        """One of the result's layers at `pixels`."""
        values = self.result.layers(name, self.pixels.ravel(), used_only=True)
        return np.asarray(values.reshape(-1, *self.pixels.shape))

    @cached_property
    def bands(self) -> Along:
        frame, numbers = self.result.frame, self.result.factors.bands
        if "wavelength" in frame.coords:
            return Along(frame["wavelength"].values, numbers, "band", "wavelength (nm)")
        labels = frame["band"].values if "band" in frame.coords else None
        return Along(labels, numbers, "band", frame.attrs.get("band_axis", ""))

    @cached_property
    def samples(self) -> Along:
        """For a table. Numbers that do not run one way are names."""
        frame = self.result.frame
        labels = frame["sample"].values if "sample" in frame.coords else None
        if (
            labels is not None
            and labels.dtype.kind in "iufM"
            and len(set((labels[1:] > labels[:-1]).tolist())) > 1
        ):
            labels = labels.astype(str)
        return Along(labels, np.arange(frame.shape[1]), "sample", frame.attrs.get("sample_axis", ""))

    def sample_names(self, columns: Ints) -> list[str]:
        """A pixel is named by its row and column, from 0."""
        frame = self.result.frame
        if not self.is_image:
            names = sample_names(frame)
            return [names[column] for column in columns]
        places = np.unravel_index(columns, frame.shape[1:], frame.attrs.get("pixel_order", "C"))
        return [f"({row}, {column})" for row, column in zip(*places, strict=True)]
