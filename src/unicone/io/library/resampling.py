"""Spectra on other bands. Wavelengths are in nm, in any order."""

import numpy as np

from unicone._core.arrays import Bools, Floats
from unicone._core.threads import blocks

# Two bands are one if their centres differ by less than this share of the spacing.
_SAME_CENTRE = 0.02
# A band this many times wider than the library's is an average of several of them.
_WIDER = 1.5
# A step this many times the usual one is a gap, such as a removed water band, and is not bridged.
_GAP = 2.5
_NEIGHBOURS = 3
_MOSTLY = 0.8
# This many widths from its centre, a Gaussian response has fallen to 3e-8.
_REACH = 2.5
# Neighbouring responses overlap, so they are applied this many at a time.
_TOGETHER = 16


def resample(
    spectra: Floats, centres: Floats, widths: Floats | None, targets: Floats, target_widths: Floats | None
) -> tuple[Floats, Bools]:
    """The spectra (bands by materials) on the target bands, and which of those were copied unchanged.

    A target that is wider than the library's bands gets their mean under its Gaussian response. Any other
    gets the band at its centre, or else a straight line between its neighbours. A value is NaN if one that
    it needs is, within the half-maximum of a response, and a row is NaN if the library does not reach it.
    """
    if centres.shape == targets.shape and np.allclose(centres, targets, rtol=1e-6, atol=0):
        return spectra, np.ones(len(targets), bool)
    order = np.argsort(centres, kind="stable")
    if (np.diff(centres) < 0).any():
        centres, spectra = centres[order], spectra[order]
    spacing = _usual_spacing(centres)
    widths = spacing if widths is None else np.maximum(widths[order], spacing)
    above = np.searchsorted(centres, targets).clip(max=len(centres) - 1)
    below = (above - 1).clip(min=0)
    nearest = np.where(np.abs(targets - centres[below]) < np.abs(centres[above] - targets), below, above)
    same = np.abs(centres[nearest] - targets) <= _SAME_CENTRE * spacing[nearest] + 1e-6 * np.abs(targets)
    step = centres[above] - centres[below]
    inside = (centres[0] < targets) & (targets < centres[-1])
    between = inside & ~same & (step <= _GAP * np.maximum(widths[below], widths[above]))
    target_spacing = _narrowest_spacing(targets)
    spans = target_spacing if target_widths is None else target_widths
    wide = (same | between) & (spans > _WIDER * widths[nearest])
    # Shared centres mean one sensor, unless the library is merely so fine that it has every centre.
    if same.sum() > _MOSTLY * (same | between).sum():
        scale = (
            0 if target_widths is None else min(np.median(target_widths), np.median(target_spacing) or np.inf)
        )
        wide &= scale > _WIDER * np.median(widths)

    out = np.full((len(targets), spectra.shape[1]), np.nan)
    same, between = same & ~wide, between & ~wide
    out[same] = spectra[nearest[same]]
    share = ((targets - centres[below])[between] / step[between])[:, None]
    out[between] = (1 - share) * spectra[below[between]] + share * spectra[above[between]]
    if wide.any():
        out[wide] = _averaged(spectra, centres, spacing, targets[wide], spans[wide])
    return out, same


def _averaged(spectra: Floats, centres: Floats, spacing: Floats, targets: Floats, widths: Floats) -> Floats:
    """Each band counts for the stretch that it stands for, up to halfway to its neighbours or into a gap."""
    steps = np.diff(centres, prepend=-np.inf, append=np.inf)
    sides = np.array([steps[:-1], steps[1:]])
    cells = np.where(sides > _GAP * spacing, spacing, sides).sum(axis=0)
    first, last = (np.searchsorted(centres, targets + sign * _REACH * widths) for sign in (-1, 1))
    out = np.empty((len(targets), spectra.shape[1]))
    for group in blocks(len(targets), _TOGETHER):
        near = slice(first[group].min(), last[group].max())
        offsets = (centres[near] - targets[group, None]) / widths[group, None]
        weights = np.where(np.abs(offsets) <= _REACH, 16 ** -(offsets**2), 0) * cells[near]
        weights /= weights.sum(axis=1, keepdims=True)
        with np.errstate(invalid="ignore", divide="ignore"):
            out[group] = weights @ spectra[near]
            gapped = np.flatnonzero(np.isnan(out[group]).any(axis=0))
            if gapped.size:
                # A gap in a response's tail is left out of the mean.
                values = spectra[near, gapped]
                missing = np.isnan(values)
                means = weights @ np.where(missing, 0, values) / (weights @ ~missing)
                out[group, gapped] = np.where((np.abs(offsets) <= 0.5) * 1.0 @ missing, np.nan, means)
    return out


def _usual_spacing(rising: Floats) -> Floats:
    """The median step around each band, which neither a gap nor the overlap of two detectors moves."""
    steps = np.diff(rising)
    if not steps.size:
        return np.zeros(1)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(steps, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS)
    return np.median(windows, axis=1)


def _narrowest_spacing(centres: Floats) -> Floats:
    """A stand-in for unknown widths. The nearer neighbour keeps a multispectral band from spanning a gap."""
    order = np.argsort(centres)
    steps = np.diff(centres[order], prepend=-np.inf, append=np.inf)
    widths = np.empty(len(centres))
    widths[order] = np.minimum(steps[:-1], steps[1:])
    return np.where(np.isfinite(widths), widths, 0)
