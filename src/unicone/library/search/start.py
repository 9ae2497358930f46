"""Where the search starts: the noise, whether the library is right down to it, and a first list."""

import math
from dataclasses import replace

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.records import record
from unicone._core.sampling import sample_indices
from unicone.library.sampler.likelihood import Likelihood, Misfit, fitted, most_used, without_gaps
from unicone.library.search.residuals import evening, floored, library_noise, smoothness
from unicone.library.search.span import span_of
from unicone.noise import NoiseModel, estimate_noise

#: The samples that are fitted with the whole library.
FEW_SAMPLES = 200
# Second moments say little with fewer samples than this, or fewer bands.
_ENOUGH_SAMPLES, _ENOUGH_BANDS = 30, 16
# Residuals are misfit if this many bands say no more than one, or they have this many times the variance.
_POOR = 2.0
# Structure in residuals of counts is harmless if they have under this share of the variance of counting.
_FAINT = 0.1
# A sample is wild with this many times the typical chi-square.
_WILD = 2.0
# The samples times the cube of the list's length. Measured scenes always have use for more components, so
# under misfit the data sets no limit.
_AFFORDABLE = 4e7


@record
class Start:
    """`W` is the library and then what it lacks, of which the list has `members`, and may have `most`.

    `unit` is the typical sum of a sample's abundances, and `exact` says that the data has no noise.
    """

    W: Floats
    members: Ints
    most: int
    unit: float
    noise: NoiseModel
    exact: bool = False
    misfit: Misfit | None = None


def start_from(W: Floats, X: Floats, given: NoiseModel | None) -> Start:
    start = _start(W, X, given)
    if start.misfit is not None and not start.noise.gain and X.shape[1] >= FEW_SAMPLES:
        # A few wild samples are no reason to doubt the library in the others.
        likelihood, H = fitted(W[:, start.members], X, start.noise)
        left = likelihood.chi_square(H)
        tame = np.flatnonzero(left < _WILD * np.median(left))
        if 0.9 * X.shape[1] < len(tame) < X.shape[1]:
            again = _start(W, X[:, tame], given and given.columns(tame))
            if again.misfit is None:
                return again if given is None or given.gain else replace(again, noise=start.noise)
    return start


def _start(W: Floats, X: Floats, given: NoiseModel | None) -> Start:
    (m, n), few = X.shape, sample_indices(X.shape[1], FEW_SAMPLES)
    found, H = library_noise(W, X[:, few], given and given.columns(few))
    found = given if given is not None and not given.gain else found
    noise, sums, affordable = floored(found, X), H.sum(axis=0), round((_AFFORDABLE / n) ** (1 / 3))
    likelihood = Likelihood.of(W, X[:, few], noise.columns(few), W @ H)
    members = most_used(likelihood, H, affordable) if H.any() else np.flatnonzero(W.any(axis=0))[:1]
    unit = float(np.median(sums[sums > 0])) if sums.any() else 1.0
    start = Start(W, members, W.shape[1], unit, noise, exact=noise is not found)
    smooth = 1.0 if start.exact else smoothness(likelihood, H)
    excess = float(np.median(likelihood.chi_square(H) / likelihood.freedom(H)))
    if noise.gain:
        rough = smooth >= _POOR and excess > _FAINT
        return replace(start, misfit=Misfit(1.0, math.sqrt(smooth))) if rough else start
    poor = noise.misfit or max(smooth, excess) > _POOR
    if noise.separable and n >= _ENOUGH_SAMPLES and m >= _ENOUGH_BANDS:
        # What the library lacks is in its residuals, but is no part of the noise that the data has by itself.
        blind = estimate_noise(X) if poor and given is None else found
        if blind.separable and (spanned := _spanned(start, X, blind, poor)) is not None:
            return spanned
    elif not poor:
        return start
    return _under_misfit(replace(start, most=affordable, exact=False), X[:, few], noise.columns(few), smooth)


def _spanned(start: Start, X: Floats, found: NoiseModel, poor: bool) -> Start | None:
    """The list from the second moments, or None if no list explains them down to the noise."""
    W, members, noise = start.W, start.members, floored(found, X)
    model, live = noise.on(X), np.flatnonzero(W.any(axis=0))
    bands, samples = model.scales(*X.shape)
    for _ in range(1 + bool(np.isnan(X).any())):
        filled = without_gaps(W[:, members], X, model)
        span = span_of(W[:, live] / bands[:, None], filled / np.outer(bands, samples))
        members = live[span.components]
    if not span.lacking.size:
        return None if poor else replace(start, members=members if span.complete else start.members)
    if not span.complete:
        return None
    lacking = span.lacking * bands[:, None] * float(np.median(samples)) / start.unit
    members = np.append(members, W.shape[1] + np.arange(lacking.shape[1]))
    return replace(start, W=np.hstack([W, lacking]), members=members, noise=noise, exact=False)


def _under_misfit(start: Start, X: Floats, noise: NoiseModel, smooth: float) -> Start:
    shape = evening(start.W / noise.scales(len(X), 0)[0][:, None], (1 - 1 / smooth) / 2)
    misfit = Misfit(1.0, math.sqrt(smooth), distinct=shape is None and start.W.shape[1] <= len(X))
    if noise.separable and shape is not None:
        misfit, X = replace(misfit, shape=shape), without_gaps(start.W, X, noise)
    likelihood = Likelihood.of(start.W, X, noise).shaped(misfit)
    H = likelihood.least_squares()
    members = most_used(likelihood, H, start.most) if H.any() else start.members
    likelihood = likelihood.components(members)
    H = likelihood.least_squares()
    left = likelihood.chi_square(H)
    variance = max(float(np.median(left / likelihood.freedom(H))), 0.1)
    share = float(np.median(left / np.maximum(likelihood.chi_square(), 1e-300)))
    return replace(start, members=members, misfit=replace(misfit, variance=variance, share=share))
