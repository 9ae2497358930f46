"""From a library and a sample of the data to all that the samples share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unicone._core.arrays import Floats, Ints, Matrix
from unicone._core.columns import dense_columns, unit_of
from unicone._core.records import record
from unicone._core.sampling import sample_indices
from unicone.library.findings import Lookalike
from unicone.library.sampler.likelihood import Misfit, fitted, judged, without_gaps
from unicone.library.sampler.prior import Prior
from unicone.library.search.residuals import presumed_noise
from unicone.library.search.shortlist import Search
from unicone.library.search.start import FEW_SAMPLES, start_from
from unicone.noise import NoiseModel

# The most samples and entries to learn from.
_MOST_SAMPLES, _MOST_ENTRIES = 1200, 1 << 22


@record
class Learnt:
    """What the samples share. `listed` holds the library's `members`, and `W` those and then what it lacks,
    times `unit`.

    `probability` is that of each member being in the data at all, and `identity` that of its not standing in
    for one of the `lookalikes`. `metric` takes abundances to coordinates in which a typical sample's noise is
    white. `doubtful` is the share of the samples with a doubtful component. `everyone` says whether the prior
    counts the whole `population`, and `exact` whether the data has no noise.
    """

    members: Ints
    listed: Floats
    W: Floats
    unit: float
    prior: Prior
    noise: NoiseModel
    misfit: Misfit | None
    probability: Floats
    identity: Floats
    lookalikes: tuple[Lookalike, ...]
    metric: Floats
    doubtful: float
    population: int
    everyone: bool
    exact: bool

    @property
    def lacking(self) -> Floats:
        return self.W[:, len(self.members) :]


class Learner:
    """Learns from X, a fair sample of a `population` of samples, and then from any that are picked out.

    `noise` is the model of X. None has it estimated, as is the dispersion of counts.
    """

    def __init__(self, W: Floats, X: Matrix, noise: NoiseModel | None, population: int) -> None:
        some = sample_indices(X.shape[1], min(_MOST_SAMPLES, max(FEW_SAMPLES, _MOST_ENTRIES // len(W))))
        X = np.ascontiguousarray(dense_columns(X, some))
        self.population, self.entries = max(population, len(some)), W.shape[1]
        noise = presumed_noise(W, X) if noise is None else noise.columns(some)
        # The squares of a library in far other units than the data would overflow.
        factor = unit_of(X) / unit_of(W)
        start = start_from(W * factor, X, noise)
        self.noise, self.misfit, self.exact, self.most = start.noise, start.misfit, start.exact, start.most
        self.library, self.W, self.unit = W, start.W * start.unit, start.unit * factor
        self.X, self.noises = np.zeros((len(W), 0)), list[NoiseModel]()
        self.rarity = np.zeros(0)
        self.search = self._searched(X, self.noise, 1.0, start.members, None)
        self.fair = len(some)

    def include(self, X: Floats, noise: NoiseModel) -> bool:
        """Learns from samples that were picked for their residuals too. Returns whether the list grew."""
        before = self.search
        self.most = max(self.most, len(before.members)) + 8
        self.search = self._searched(X, noise, self.fair / self.population, before.members, before.prior)
        return bool(np.setdiff1d(self.search.members, before.members).size)

    def learnt(self) -> Learnt:
        search = self.search
        listed = search.members < self.entries
        own = search.plain.components(search.members)
        grams = own.products(own.A)
        identity, lookalikes = search.lookalikes()
        occurs = 0.5 + 0.5 * np.tanh((search.scores() - search.price()) / 2)
        return Learnt(
            search.members[listed],
            self.library[:, search.members[listed]],
            self.W[:, search.members],
            self.unit,
            search.prior,
            self.noise,
            self.misfit,
            (occurs * identity)[listed],
            identity[listed],
            lookalikes,
            _root(np.average(grams, axis=0) * np.median(own.weights)),
            float(search.found.doubtful().mean()),
            self.population,
            everyone=self.fair == self.population,
            exact=self.exact,
        )

    def _searched(
        self, X: Floats, noise: NoiseModel, rarity: float, members: Ints, prior: Prior | None
    ) -> Search:
        noise = noise.on(X)
        if self.misfit is not None and self.misfit.shape is not None:
            X = without_gaps(self.W[:, members], X, noise)
        voters = self._voters(X, noise, members)
        if rarity == 1 and 2 * len(voters) < X.shape[1]:
            voters = np.arange(X.shape[1])
        self.noises.append(noise.columns(voters))
        self.X, self.rarity = (
            np.hstack([self.X, X[:, voters]]),
            np.append(self.rarity, [rarity] * len(voters)),
        )
        fixed = self.W.shape[1] - self.entries
        search = Search(self.W, self.X, side_by_side(self.noises), self.misfit, self.rarity, fixed)
        search.start(members, prior)
        search.run(self.most)
        return search

    def _voters(self, X: Floats, noise: NoiseModel, members: Ints) -> Ints:
        """The samples that the whole library can explain. The others would vote for whatever patches them."""
        odd = np.arange(X.shape[1])
        for W in (self.W[:, members], self.W):
            if odd.size:
                likelihood, H = fitted(W, X[:, odd], noise.columns(odd))
                likelihood = likelihood.shaped(self.misfit)
                H = H if self.misfit is None else likelihood.least_squares()
                odd = odd[judged(likelihood, H, noise, self.misfit)[1]]
        return np.setdiff1d(np.arange(X.shape[1]), odd)


def _root(gram: Floats) -> Floats:
    """A matrix with this Gram matrix, and as many rows as its rank."""
    values, vectors = np.linalg.eigh(gram)
    kept = values >= 1e-12 * values[-1]
    return np.asarray((vectors[:, kept] * np.sqrt(values[kept])).T)


def side_by_side(models: Sequence[NoiseModel]) -> NoiseModel:
    """The model of several sets of samples together, which differ only in their samples' own factors."""
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(model, name) for model in models], axis=-1)
        for name in ("samples", "entries")
        if getattr(models[0], name) is not None
    }
    return replace(models[0], **joined)
