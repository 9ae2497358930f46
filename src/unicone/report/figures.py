"""Pictures of an `unmix` result. Names come from users' files, so they are never parsed as mathematics."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from unicone._core.arrays import Floats, Ints
from unicone.io.frames import on_grid, sample_names

if TYPE_CHECKING:
    from unicone.pipeline.results.unmixing import Unmixing

_MOST_MATERIALS = 12
_LONGEST_SIDE = 500
_MOST_SAMPLES = 400
_MOST_TICKS = 40
_LONGEST_NAME = 28
_WIDTH = 11.0
_MASKED = "0.85"


def overview_figure(result: "Unmixing") -> Figure:
    """Each material's share of every pixel, above the spectra. A large library shows its most used ones."""
    pixels = _shown_pixels(result)
    fractions = result.layers("fractions", pixels.ravel())
    used = np.nansum(fractions, axis=1)
    shown = np.arange(len(used))
    if len(used) > _MOST_MATERIALS:
        shown = np.argsort(-used, kind="stable")[:_MOST_MATERIALS]
    names = [_short(result.materials[index]) for index in shown]
    across = len(shown) if len(shown) <= 4 else math.ceil(len(shown) / math.ceil(len(shown) / 4))
    down = math.ceil(len(shown) / across)
    height = down * _map_height(pixels, across) if pixels.ndim == 2 else 3.6

    figure = Figure(figsize=(_WIDTH, height + 3.2), layout="constrained")
    grid = figure.add_gridspec(2, 1, height_ratios=(height, 3.2))
    top, bottom = map(figure.add_subfigure, (grid[0], grid[1]))
    if pixels.ndim == 2:
        panels = [top.add_subplot(down, across, place + 1) for place in range(len(shown))]
        for axes, index, name in zip(panels, shown, names, strict=True):
            image = _draw_map(axes, fractions[index].reshape(pixels.shape), name, "viridis", 0, 1)
        top.colorbar(image, ax=panels, label="share of the pixel", shrink=0.8, pad=0.01)
    else:
        _draw_shares(top.subplots(), result, fractions[shown], pixels)
    if len(shown) < len(used):
        top.suptitle(f"The {len(shown)} most used of {len(used)} materials")
    _draw_spectra(bottom.subplots(), result, shown, names)
    return figure


def residual_figure(result: "Unmixing") -> Figure:
    """Where the fit is poor, and how many materials each pixel uses."""
    pixels = _shown_pixels(result)
    residual, count = (result.layers(name, pixels.ravel())[0] for name in ("residual", "material_count"))
    figure = Figure(
        figsize=(_WIDTH, _map_height(pixels, 2.6) if pixels.ndim == 2 else 3), layout="constrained"
    )
    left, right = figure.subplots(1, 2)
    titles = "Residual (root mean square)", "Materials used"
    if pixels.ndim == 2:
        most = int(np.nanmax(count, initial=1))
        steps = colormaps["cividis"].resampled(most + 1)
        figure.colorbar(_draw_map(left, residual.reshape(pixels.shape), titles[0], "magma", 0, None))
        counts = _draw_map(right, count.reshape(pixels.shape), titles[1], steps, -0.5, most + 0.5)
        figure.colorbar(counts, ticks=MaxNLocator(integer=True))
    else:
        for axes, values, title in zip((left, right), (residual, count), titles, strict=True):
            axes.plot(pixels + 1, values, ".")
            axes.set(title=title, xlabel="sample", ylim=(0, None))
        right.yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _shown_pixels(result: "Unmixing") -> Ints:
    """The columns of H to draw, laid out as the picture: evenly thinned where there are too many."""
    grid = on_grid(result.frame, np.arange(len(result.valid), dtype=np.uint32))
    step = math.ceil(max(grid.shape) / (_LONGEST_SIDE if grid.ndim == 2 else _MOST_SAMPLES))
    return np.array(grid[(slice(None, None, step),) * grid.ndim])


def _map_height(pixels: Ints, across: float) -> float:
    return float(np.clip((_WIDTH - 1) / across * pixels.shape[0] / pixels.shape[1], 1.2, 3.8)) + 0.4


def _draw_map(axes: Any, values: Floats, title: str, colours: Any, low: float, high: float | None) -> Any:
    axes.set_title(title, parse_math=False)
    axes.set(xticks=[], yticks=[], facecolor=_MASKED)
    aspect = "equal" if max(values.shape) <= 8 * min(values.shape) else "auto"
    return axes.imshow(values, cmap=colours, vmin=low, vmax=high, interpolation="nearest", aspect=aspect)


def _draw_shares(axes: Any, result: "Unmixing", fractions: Floats, samples: Ints) -> None:
    tops = np.cumsum(np.nan_to_num(fractions), axis=0)
    edges = np.arange(len(samples) + 1) + 0.5
    for place in reversed(range(len(tops))):
        axes.stairs(tops[place], edges, fill=True, color=_colour(place))
    axes.set(xlim=edges[[0, -1]], ylim=(0, 1), ylabel="share of the sample", facecolor=_MASKED)
    if len(result.valid) <= _MOST_TICKS:
        axes.set_xticks(
            samples + 1, [_short(name) for name in sample_names(result.frame)], rotation=90, parse_math=False
        )
    else:
        axes.set(xticks=[], xlabel=f"{len(samples):,} of {len(result.valid):,} samples, in their order")


def _draw_spectra(axes: Any, result: "Unmixing", shown: Ints, names: list[str]) -> None:
    factors, measured = result.factors, "wavelength" in result.frame.coords
    position = result.frame["wavelength"].values if measured else factors.bands + 1.0
    # Lines break where bands were left out or where a sensor's next detector steps back.
    breaks = (
        np.flatnonzero((np.diff(factors.bands) > 1) | (np.diff(position) * (position[-1] - position[0]) < 0))
        + 1
    )
    spectra = np.insert(factors.W[:, shown] * factors.brightness[shown], breaks, np.nan, axis=0)
    lines = axes.plot(np.insert(position, breaks, np.nan), spectra, marker="o" if len(position) < 20 else "")
    for place, line in enumerate(lines):
        line.set_color(_colour(place))
    axes.set(xlabel="wavelength (nm)" if measured else "band", ylabel="endmember")
    for text in axes.legend(
        lines, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
    ).get_texts():
        text.set_parse_math(False)


def _colour(place: int) -> Any:
    """The ten strong colours first, then their pale twins."""
    return colormaps["tab20"](2 * (place % 10) + place // 10)


def _short(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."
