"""Looks at every sample for what a shortlist has missed, since a rare material is in no random subset."""

import math

import numpy as np

from unicone._core.arrays import Floats, Ints, Matrix
from unicone._core.columns import unit_of
from unicone._core.records import record
from unicone.library.inference import Part, for_each_part
from unicone.library.learning import Learnt
from unicone.library.sampler.likelihood import Likelihood, times
from unicone.library.search.rivals import beyond_span
from unicone.noise import NoiseModel

# The samples kept for each component that they point to, so that a common one hides no rare one, and in all.
_EACH, _MOST = 8, 150
# A gain that chance does not give in any scene.
_CLEAR = 100.0


@record
class Suspects:
    """`samples` whose chi-square the `components` outside the shortlist might lower by the `gains`."""

    samples: Ints
    components: Ints
    gains: Floats

    def strongest(self) -> Ints:
        """Which of them to keep. Keeping those of each part first changes nothing."""
        order = np.lexsort((self.samples, -self.gains, self.components))
        ranks = np.arange(len(order)) - np.searchsorted(self.components[order], self.components[order])
        kept = order[ranks < _EACH]
        return kept[np.argsort(-self.gains[kept], kind="stable")[:_MOST]]

    def crowded(self) -> bool:
        """Whether these, once kept, may have pushed others out."""
        clear = self.components[self.gains > _CLEAR]
        return bool(len(clear) >= _MOST or np.bincount(clear, minlength=1).max() >= _EACH)

    def taking(self, which: Ints) -> "Suspects":
        return Suspects(self.samples[which], self.components[which], self.gains[which])


def probes_for(learnt: Learnt, W: Floats, X: Floats, noise: NoiseModel) -> Floats:
    """What each of the library's other components has beyond the shortlist, weighed as these samples are."""
    both = np.hstack([learnt.W, np.delete(W, learnt.members, axis=1) * learnt.unit])
    both, r = both[:, both.any(axis=0)], learnt.W.shape[1]
    likelihood = Likelihood.of(both, np.nan_to_num(X), noise).shaped(learnt.misfit)
    typical = 1.0 if likelihood.V is None else likelihood.V.mean(axis=1, keepdims=True)
    A = likelihood.A * np.sqrt(typical * np.median(likelihood.weights))
    return both[:, r:] - learnt.W @ beyond_span(A, np.arange(r), np.arange(r, both.shape[1]))[1]


def suspects(learnt: Learnt, probes: Floats, X: Matrix, noise: NoiseModel) -> Suspects:
    components, gains = np.zeros(X.shape[1], np.intp), np.zeros(X.shape[1])

    def look(part: Part) -> None:
        own = part.likelihood
        B = probes / unit_of(learnt.W)
        if own.V is None:
            B = probes / part.noise.scales(len(B), 0)[0][:, None]
            B = B if learnt.misfit is None or learnt.misfit.shape is None else learnt.misfit.shape @ B
        B = (B / np.maximum(np.linalg.norm(B, axis=0), 1e-300)).astype(np.float32)
        pulls = own.weighed(own.Y - own.A @ part.best)
        z = pulls.T.astype(np.float32) @ B
        if own.V is not None:
            z /= np.sqrt(own.V.T @ (B * B) + 1e-300)
        components[part.at] = best = z.argmax(axis=1)
        beyond = np.maximum(z[np.arange(len(z)), best], 0, dtype=np.float64) ** 2
        # Within the span, a missed component shows as members that would have to be negative.
        slopes = pulls.T @ own.A
        gain = (beyond + (times(own.inverses(), slopes) * slopes).sum(axis=1)) * own.weights
        if learnt.misfit is not None:
            left = np.maximum(own.chi_square(part.best) - gain, 0) / len(own.A)
            gain /= learnt.misfit.inflation * np.maximum(left, learnt.misfit.variance)
        gains[part.at] = gain

    for_each_part(learnt, X, noise, look)
    chance = 2 * math.log(learnt.population * probes.shape[1]) + len(learnt.members) / 2
    samples = np.flatnonzero(gains > chance)
    found = Suspects(samples, components[samples], gains[samples])
    return found.taking(found.strongest())
