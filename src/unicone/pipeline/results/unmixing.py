"""What `unmix` returns."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from unicone._core import checks, progress, threads
from unicone._core.arrays import Bools, Floats
from unicone._core.records import record
from unicone.factor import Convergence, RankEstimate
from unicone.identifiability import Identifiability
from unicone.pipeline.options import Settings
from unicone.pipeline.results import exports, labels, store
from unicone.pipeline.results.factors import BareFactors
from unicone.pipeline.results.folder import filling


@record
class Unmixing:
    """A factorization `X ~ WH`, its verdict, and labelled views of it.

    Labelled values are DataArrays, or pandas objects if X was a DataFrame.

    Attributes
    ----------
    relative_error : float
        `|X - WH| / |X|` over the unmasked pixels and the bands in use.
    optimal : bool
        Whether H is proved to be the best for this W within the sparsity limits.
    gap : float
        No H within those limits has a squared error lower by more than this.
    identifiability : Identifiability
        Whether the answer is the only one, and the evidence.
    materials : tuple of str
        The names of the columns of W.
    method : str
        The method that found W or, with a library, the one that solved for H.
    notes : tuple of str
        What was dropped, resampled or chosen along the way.
    settings : Settings
        The arguments that repeat the run.
    factors : BareFactors
        The bare arrays, whatever the type of X.
    curve : ndarray, 2 x points
        Nonzeros per pixel, and the least relative error with that many, on a sample of the pixels.
    rank_estimate : RankEstimate or None
        The evidence behind `rank="auto"`.
    convergence : Convergence or None
        The record of minimum-volume NMF, where it ran.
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

    @property
    def W(self) -> Any:
        """Bands in use x materials. W and H are in the exact scaling that `identifiability.model` assumes."""
        return (
            labels.per_band(self.frame, self.factors.W, self.materials) if self._labelled else self.factors.W
        )

    @property
    def H(self) -> Any:
        """Materials x pixels, in the order of X's columns, with NaN at masked pixels."""
        return self._per_pixel(self.factors.H) if self._labelled else self.factors.H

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
        """The weights of `endmembers` in each pixel: a map for each material."""
        return self._per_pixel(self.layers("abundances"))

    @property
    def fractions(self) -> Any:
        """`abundances` as shares of their pixel."""
        return self._per_pixel(self.layers("fractions"))

    @property
    def residual(self) -> Any:
        """Each pixel's root-mean-square error, in the data's units."""
        return self._per_pixel(self.layers("residual")[0])

    @property
    def material_count(self) -> Any:
        """How many materials each pixel uses."""
        return self._per_pixel(self.layers("material_count")[0])

    def layers(self, name: str, pixels: Any = slice(None), dtype: Any = np.float64) -> Floats:
        """The map of that name as a bare array, layers x pixels, for the chosen columns of H."""
        H, residuals = self.factors.H[:, pixels], self.factors.residuals[pixels]
        if name == "residual":
            return (residuals[None] / np.sqrt(len(self.factors.W))).astype(dtype, copy=False)
        if name == "material_count":
            return np.where(np.isnan(residuals), np.nan, np.count_nonzero(H, axis=0))[None].astype(dtype)
        layers = np.empty(H.shape, dtype)
        for block in threads.blocks(H.shape[1], 1 << 14):
            weights = H[:, block] / self.factors.brightness[:, None]
            if name == "fractions":
                totals = weights.sum(axis=0)
                weights /= np.where(totals == 0, 1, totals)
            layers[:, block] = weights
        return layers

    def summary(self) -> dict[str, Any]:
        """The run's figures and verdicts as plain data."""
        claim, pixels = self.identifiability, int(np.count_nonzero(self.valid))
        masked = self.factors.H.shape[1] - pixels
        nonzeros = int(np.count_nonzero(self.factors.H)) - masked * len(self.materials)
        return {
            "source": self.settings.source,
            "rank": len(self.materials),
            "materials": list(self.materials),
            "bands": len(self.factors.W),
            "shape": list(self.frame.shape[1:]),
            "pixels": pixels,
            "masked_pixels": masked,
            "method": self.method,
            "relative_error": self.relative_error,
            "nonzeros": nonzeros,
            "mean_per_pixel": nonzeros / pixels,
            "optimal": self.optimal,
            "gap": self.gap,
            "ssc": None if claim.ssc is None else claim.ssc.verdict.value,
            "identifiability": claim.verdict.value,
            "by_construction": claim.by_construction,
            "sentence": claim.sentence,
            "notes": list(self.notes),
            "settings": self.settings.chosen(),
        }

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
        (bands, rank), pixels = self.factors.W.shape, self.factors.H.shape[1]
        return (
            f"Unmixing(W=<{bands} x {rank}>, H=<{rank} x {pixels}>, "
            f"relative_error={self.relative_error:.6g}, optimal={self.optimal}, "
            f"identifiability={self.identifiability.verdict.value!r})"
        )

    @property
    def _labelled(self) -> bool:
        return bool(self.frame.attrs["container"] != "numpy")

    def _per_pixel(self, values: Floats) -> Any:
        return labels.per_pixel(self.frame, values, self.materials)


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
    """
    return store.read_result(Path(folder), Unmixing)
