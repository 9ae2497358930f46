"""What the samples share: how often each component occurs, in what amounts, and how their sum varies.

Amounts are in units of the typical sample's sum. Each prior is a mixture of fixed Gaussians, an octave apart,
whose weights are learnt. Member 0 of a mixture stands for absence.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.lanes import LANES
from unicone._core.records import record

_MOST_OCTAVES = 31
# The deviation of a member over its mean, at which neighbours just merge.
_WIDTH = 1 / 3
# Before any sample is seen: imagined samples with a component and without it, and its amounts as a
# log-normal law. That law is worth a few samples, and the smooth shape fitted to the data twenty.
_WITH, _WITHOUT = (0.002, 0.3), 0.5
_USUAL, _SPREAD, _LAW_WORTH, _SHAPE_WORTH = 0.15, 1.3, 3.0, 20.0
_STRAY = 1e-4
# Under misfit: the components that a sample is expected to hold, the factor on what the law is worth (squared
# for the shape), and the least deviation of the sum.
_HELD, _CAUTION, _ROUGHLY_STEADY = 3.5, 7.0, 0.05
# With fewer samples than this the sum is left free.
_FEWEST = 5
_STEPS = 8
# The scales of the amounts that a component may have if it occurs at all.
_SCALES = 0.5 * 4.0 ** np.arange(-3, 1)


@record
class Prior:
    """`counts[i, k]` is how many of the `samples` hold component i in an amount near `amounts[k]`.

    `occurrences` counts the same by component, with each sample weighed by how many it stands for. The sum is
    near `brightness`, and `spreads` are the weights of its `deviations`, from `steadiest` up. `imagined`
    samples, with a component and without, are added to the real ones.
    """

    amounts: Floats
    counts: Floats
    occurrences: Floats
    resolutions: Floats
    samples: float
    brightness: float
    spreads: Floats
    imagined: tuple[float, float] = (0.1, _WITHOUT)
    caution: float = 1.0
    steadiest: float = 1e-3

    @classmethod
    def blank(cls, components: int, faintest: float, sums: Floats) -> "Prior":
        """Each component is as likely present as not, in any amount that can be seen."""
        top, brightness = 4 * max(float(sums.max()), 1.0), float(np.median(sums)) or 1.0
        octaves = min(max(math.ceil(math.log2(top / faintest)), LANES - 1), _MOST_OCTAVES)
        amounts, counts = top * 2.0 ** np.arange(1 - octaves, 1), np.zeros((components, octaves))
        spreads = np.full(octaves, 1 / octaves) if len(sums) >= _FEWEST else np.eye(octaves)[-1]
        return cls(
            amounts,
            counts,
            np.full(components, 0.5),
            np.zeros(components),
            1.0,
            brightness,
            spreads,
        )

    @property
    def deviations(self) -> Floats:
        """The last leaves the sum free."""
        return np.geomspace(self.steadiest, 16 * self.amounts[-1], len(self.amounts))

    @property
    def spread(self) -> float:
        """The relative deviation of the sum, at the median of the samples."""
        weights = self.frequencies()[:, None] * self.shapes()
        free = (weights @ self.amounts**2 - (weights @ self.amounts) ** 2).sum()
        bound = self.deviations[np.searchsorted(np.cumsum(self.spreads), 0.5)]
        return float((bound**-2 + 1 / free) ** -0.5 / (self.brightness or 1.0))

    def frequencies(self, own: Any = None) -> Floats:
        """The chance that a sample holds each component. `own` is its part in the counts, to leave out."""
        if own is None:
            return (self.occurrences + self.imagined[0]) / (self.samples + sum(self.imagined))
        others = np.clip(self.occurrences - own, 0.0, self.samples - 1)
        return (others + self.imagined[0]) / (self.samples - 1 + sum(self.imagined))

    def priced(self, price: float) -> "Prior":
        """With these log odds against a component that no other sample holds."""
        return replace(self, imagined=(float(np.clip(_WITHOUT * math.exp(-price), *_WITH)), _WITHOUT))

    def wary(self) -> "Prior":
        """For a library that is only roughly right. Its errors repeat from sample to sample, and would
        pass for a law, so each part of the prior takes more samples to move.
        """
        without = max(len(self.counts) / _HELD - 1, _WITHOUT)
        return replace(self, imagined=(1.0, without), caution=_CAUTION, steadiest=_ROUGHLY_STEADY)

    def leaving_out(self, own: Floats) -> Floats:
        """The factor on the odds of absence that takes each sample's `own` presence out of the counts."""
        with_it, without = self.frequencies(), self.frequencies(own.T)
        return ((1 - without) / without * with_it / (1 - with_it)).T

    def shapes(self) -> Floats:
        """The weights of each component's amounts: the counts, smoothed toward a law fitted to them."""
        logs, seen = np.log(self.amounts), self.counts.sum(axis=1, keepdims=True)
        before = _LAW_WORTH * self.caution
        worth = seen + before
        squares = (logs - ((self.counts @ logs)[:, None] + before * np.log(_USUAL)) / worth) ** 2
        variances = ((squares * self.counts).sum(axis=1, keepdims=True) + before * _SPREAD**2) / worth
        law = (1 + squares / (variances * (worth + 1))) ** (-worth / 2 - 1)
        law = law / law.sum(axis=1, keepdims=True) + _STRAY
        shapes = self.counts + _SHAPE_WORTH * self.caution**2 * law
        # Amounts too faint to tell from absence cannot be learnt. Their density is at most that of the
        # faintest that can be.
        visible = np.minimum(np.searchsorted(self.amounts, self.resolutions), len(logs) - 1)[:, None]
        level = np.take_along_axis(shapes, visible, 1) * self.amounts / self.amounts[visible]
        shapes = np.where(np.arange(len(logs)) < visible, np.minimum(shapes, level), shapes)
        return shapes / shapes.sum(axis=1, keepdims=True)

    def table(self) -> Floats:
        """Weights, means and variances, three rows for each component and then for the sum, padded."""
        octaves, frequencies, shapes = len(self.amounts), self.frequencies(), self.shapes()
        table = np.zeros((len(self.counts) + 1, 3, (octaves + LANES) // LANES * LANES))
        table[:-1, 0, 0], table[-1, 1] = 1 - frequencies, self.brightness
        members = table[:, :, 1 : octaves + 1]
        members[:-1, 0], members[:-1, 1] = frequencies[:, None] * shapes, self.amounts
        members[:-1, 2], members[-1, 2] = (_WIDTH * self.amounts) ** 2, self.deviations**2
        members[-1, 0] = self.spreads / self._favoured()
        return table.reshape(-1, table.shape[2])

    def states(self, H: Floats) -> Ints:
        """The members nearest to these abundances, a row for each sample, with the sum free."""
        members = np.searchsorted(self.amounts / math.sqrt(2), H.T)
        return np.ascontiguousarray(
            np.pad(
                members,
                ((0, 0), (0, 1)),
                constant_values=1 + self.spreads.argmax() if self.samples > 1 else len(self.amounts),
            )
        )

    def taking(self, sources: Any, occurrences: float) -> "Prior":
        """The prior of another list: each component's comes from a row of this one, or is new for -1."""
        counts = np.vstack([self.counts, 0 * self.amounts])[sources]
        return replace(
            self,
            counts=counts,
            occurrences=np.append(self.occurrences, occurrences)[sources],
            resolutions=np.append(self.resolutions, 0.0)[sources],
        )

    def refitted(
        self, chances: Floats, absent: Any, sums: Floats, stands_for: Floats, resolutions: Floats
    ) -> "Prior":
        """From the posterior under this prior: each member's `chances`, and the sums' means and variances."""
        stop = len(self.amounts) + 1
        factors = chances[:, :, :stop] / np.maximum(self.table()[::3, :stop], 1e-300)
        none, some = factors[:, :-1, 0] / np.transpose(absent), factors[:, :-1, 1:].swapaxes(0, 1).copy()
        prior, own = replace(self, resolutions=resolutions), None
        for _ in range(_STEPS):
            shapes, frequencies = prior.shapes(), prior.frequencies(own)
            present = (some @ shapes[:, :, None])[:, :, 0].T
            scale = frequencies / (frequencies * present + (1 - frequencies) * none + 1e-300)
            own, counts = scale * present * stands_for[:, None], (scale.T[:, None] @ some)[:, 0] * shapes
            prior = replace(
                prior, counts=counts, occurrences=own.sum(axis=0), samples=float(stands_for.sum())
            )
        return prior if len(chances) < _FEWEST else prior._with_sums(factors[:, -1, 1:], *sums)

    def _with_sums(self, chances: Floats, means: Floats, variances: Floats) -> "Prior":
        order = np.argsort(means, kind="stable")
        say = np.cumsum(1 / (variances + np.median(variances))[order])
        prior = replace(self, brightness=float(means[order[np.searchsorted(say, say[-1] / 2)]]))
        chances = chances / prior._favoured()
        # An imagined sample leaves the sum free, and another is spread over all the deviations.
        spreads = np.full(len(self.amounts), 1 / len(self.amounts))
        imagined = spreads + np.eye(len(spreads))[-1]
        for _ in range(50):
            spreads = (spreads * (1 / (chances @ spreads) @ chances) + imagined) / (len(means) + 2)
        return replace(prior, spreads=spreads)

    def _favoured(self) -> Floats:
        """How much independent amounts already favour each deviation, which must not be counted twice."""
        weights = self.frequencies()[:, None] * self.shapes()
        means = weights @ self.amounts
        variance = (weights @ self.amounts**2 * (1 + _WIDTH**2) - means**2).sum()
        wide = variance + self.deviations**2
        return np.exp(-0.5 * np.minimum((means.sum() - self.brightness) ** 2 / wide, 30)) / np.sqrt(wide)


def occurrence(means: Floats, variances: Floats, rarity: Floats) -> Floats:
    """The log Bayes factor that a component occurs at all, from a Gaussian on its amount in each sample.

    It averages over how often and in what amounts. `rarity` is below one for samples that were picked from
    many for their residuals, and so had that many more chances to look as if they held something.
    """
    n = len(means)
    variances, scales = variances[..., None], _SCALES**2
    z = means[..., None] * np.sqrt(scales / (variances * (variances + scales)))
    factors = np.log(2) + 0.5 * (z * z - np.log1p(scales / variances)) + log_ndtr(z)
    large = np.maximum(factors, 0.0)
    present, absent = np.exp(factors - large), np.exp(-large)
    frequencies = np.minimum(6.0 ** np.arange(np.ceil(np.log(n) / np.log(6)) + 1) / n, 1 - 0.01 * (n > 1))
    sums = [
        np.log(chance * present + (1 - chance) * absent + 1e-300).sum(axis=0)
        for chance in frequencies[:, None, None, None] * rarity[:, None, None]
    ]
    evidence = np.array(sums) + large.sum(axis=0)
    peak = evidence.max(axis=(0, 2), keepdims=True)
    return np.asarray(np.log(np.exp(evidence - peak).mean(axis=(0, 2))) + peak[0, :, 0])
