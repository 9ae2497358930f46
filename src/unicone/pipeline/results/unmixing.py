"""What `unmix` returns."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from unicone._core import checks, progress
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.records import record
from unicone.factor import Convergence, RankEstimate
from unicone.identifiability import Identifiability
from unicone.library import Cover, Findings, NearestEntries
from unicone.noise import NoiseModel
from unicone.pipeline.options import Settings
from unicone.pipeline.results import exports, labels, layers, store
from unicone.pipeline.results.factors import BareFactors
from unicone.pipeline.results.folder import filling
from unicone.pipeline.results.summary import summarise
from unicone.trust import Trust


@record
class Unmixing:
    """A factorization `X ~ WH`, how far to trust it, and labelled views of it.

    Labelled values are DataArrays, or pandas objects if X was a DataFrame.

    Attributes
    ----------
    trust : Trust or None
        How far the data determines the answer: a grade, a sentence and, for components that were found, a
        radius each. None with `shortlist=False`.
    identifiability : Identifiability
        Whether the answer is the only one in exact arithmetic, and the evidence.
    materials : tuple of str
        The names of the components, which are the columns of W.
    relative_error : float
        `|X - WH| / |X|`, unweighted, over the entries in use.
    noise : NoiseModel or None
        The model that the fit was weighted by, without the uncertainties of single samples.
    chi_square : float or None
        The sum of the squared residuals over their variances.
    band_residuals : ndarray
        Each band's root-mean-square error, on at most 2,000 of the samples.
    outliers : ndarray of int
        The columns of H that are fitted far worse than the rest, worst first.
    optimal : bool
        Whether H is proved to be the best for this W within the sparsity limits, on the shortlist if any.
    gap : float
        No such H has a weighted squared error lower by more than this.
    method : str
        The method that found W or, with a library, the one that gave H.
    notes : tuple of str
        What was assumed, left out or chosen along the way.
    settings : Settings
        The arguments that repeat the run.
    factors : BareFactors
        `W` and `H` as bare arrays, whatever the type of X.
    curve : ndarray, 2 x points
        Nonzeros per sample, and the least relative error with that many, on some of the samples.
    rank_estimate : RankEstimate or None
        The evidence behind `rank="auto"`.
    convergence : Convergence or None
        The record of minimum-volume NMF, where it ran.
    findings : Findings or None
        What of a library is present, its look-alikes, and the samples that it cannot explain.
    nearest : NearestEntries or None
        With `name_from`, each component's nearest entries in that library, and their angles.
    """

    relative_error: float
    optimal: bool
    gap: float
    identifiability: Identifiability
    materials: tuple[str, ...]
    method: str
    notes: tuple[str, ...]
    settings: Settings
    factors: BareFactors
    curve: Floats
    frame: xr.DataArray
    rank_estimate: RankEstimate | None = None
    convergence: Convergence | None = None
    trust: Trust | None = None
    noise: NoiseModel | None = None
    chi_square: float | None = None
    band_residuals: Floats | None = None
    outliers: Ints | None = None
    findings: Findings | None = None
    presence_rows: Floats | None = None
    deviation_rows: Floats | None = None
    cover_by_class: Cover | None = None
    nearest: NearestEntries | None = None

    @property
    def W(self) -> Any:
        """Bands in use x components. W and H are scaled exactly as `identifiability.model` assumes."""
        return (
            labels.per_band(self.frame, self.factors.W, self.materials) if self._labelled else self.factors.W
        )

    @property
    def H(self) -> Any:
        """Components x samples, in the order of X's columns, with NaN at masked samples."""
        H = self.factors.H
        return labels.per_pixel(self.frame, H, self.materials) if self._labelled else H

    @property
    def valid(self) -> Bools:
        """Flags the unmasked columns of H."""
        return ~np.isnan(self.factors.residuals)

    @property
    def certificate(self) -> Any:
        """The SSC's certificate for the unmasked columns of H, or None."""
        return self.identifiability.certificates.get("H")

    @property
    def endmembers(self) -> Any:
        """W, labelled. Spectra that were found have the brightness of a pure pixel."""
        return labels.per_band(self.frame, self.factors.W * self.factors.brightness, self.materials)

    @property
    def abundances(self) -> Any:
        """The weights of `endmembers` in each sample: for an image, a map of each."""
        return self._layer("abundances")

    @property
    def fractions(self) -> Any:
        """`abundances` as shares of their sample."""
        return self._layer("fractions")

    @property
    def residual(self) -> Any:
        """Each sample's root-mean-square error, in the data's units."""
        return self._layer("residual")

    @property
    def material_count(self) -> Any:
        """How many components each sample uses."""
        return self._layer("material_count")

    @property
    def presence(self) -> Any:
        """With a shortlist, the probability that each component is in each sample. Else None."""
        return self._layer("presence")

    @property
    def deviations(self) -> Any:
        """With a shortlist, the standard deviation of each of the `abundances`. Else None."""
        return self._layer("deviations")

    @property
    def cover(self) -> Any:
        """With `classes`, each one's fraction of each sample, shade aside. Else None."""
        return self._layer("cover")

    @property
    def cover_deviations(self) -> Any:
        """The standard deviations of `cover`, or None."""
        return self._layer("cover_deviations")

    @property
    def dominant_class(self) -> Any:
        """With `classes`, the name of the one that covers most of each sample, or "". Else None."""
        if (cover := self.cover_by_class) is None:
            return None
        return labels.per_pixel(self.frame, np.array([*cover.classes, ""])[cover.dominant], ())

    def layers(
        self, name: str, pixels: Any = slice(None), dtype: Any = np.float64, *, used_only: bool = False
    ) -> Any:
        """The map of that name as a bare array, layers x pixels, for the chosen columns of H.

        With `used_only` there is a layer for each of `factors.used`, and none for the rest of a library.
        """
        values = layers.held(self, name, pixels, dtype)
        as_held = used_only or name not in layers.BY_COMPONENT
        return values if values is None or as_held else self.factors.spread(values)

    def summary(self) -> dict[str, Any]:
        """The run's figures and verdicts as plain data."""
        return summarise(self)

    def save(self, folder: str | os.PathLike[str], *, maps: str = "geotiff", force: bool = False) -> Path:
        """Writes the result folder, report included, whole or not at all, and returns its path.

        Parameters
        ----------
        folder : path
            A folder that is new or empty.
        maps : {"geotiff", "envi"}
            The format of an image's maps.
        force : bool
            Writes into a folder that is not empty, and replaces an earlier result there. No other file is
            touched: one that is in the way is an error.
        """
        from unicone.report import page

        checks.one_of("maps", maps, exports.MAP_ENDINGS)
        inputs = self.settings.files()
        with progress.task("Writing the results"), filling(folder, inputs, force=force) as scratch:
            exports.write_exports(self, scratch, maps)
            page.write_report(self, scratch)
            store.write_result(self, scratch)
        return Path(folder)

    def figure(self) -> Any:
        """The abundance maps above their spectra, as a Matplotlib figure."""
        from unicone.report.figures import overview_figure

        return overview_figure(self)

    def _repr_html_(self) -> str:
        from unicone.report import page

        return page.digest(self)

    def __repr__(self) -> str:
        (bands, rank), pixels = self.factors.W.shape, self.factors.rows.shape[1]
        return (
            f"Unmixing(W=<{bands} x {rank}>, H=<{rank} x {pixels}>, "
            f"trust={self.trust and self.trust.grade.value!r}, "
            f"relative_error={self.relative_error:.6g}, optimal={self.optimal}, "
            f"identifiability={self.identifiability.verdict.value!r})"
        )

    @property
    def _labelled(self) -> bool:
        return bool(self.frame.attrs["container"] != "numpy")

    def _layer(self, name: str) -> Any:
        if (values := self.layers(name)) is None:
            return None
        if name in layers.SINGLE:
            return labels.per_pixel(self.frame, values[0], ())
        dim = "class" if name in layers.BY_CLASS else "material"
        return labels.per_pixel(self.frame, values, layers.names_of(self, name), dim)


def load(folder: str | os.PathLike[str]) -> Unmixing:
    """Opens a result that `unicone unmix` or `Unmixing.save` wrote.

    The verdict is read as it was stored. To check a folder from elsewhere, pass its `H.npy` and
    `certificate.json` to `verify`.

    Parameters
    ----------
    folder : path

    Returns
    -------
    Unmixing

    Examples
    --------
    >>> import tempfile, unicone
    >>> result = unicone.unmix([[2.0, 1.0], [0.0, 3.0]], library=[[1.0, 0.0], [0.0, 1.0]], shortlist=False)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     unicone.load(result.save(folder)).H
    array([[2., 1.],
           [0., 3.]])
    """
    return store.read_result(Path(folder), Unmixing)
