"""The search for the components that occur. It learns the prior, then adds, drops and exchanges members."""

import itertools
import math

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Bools, Floats, Ints
from unicone.library.findings import Lookalike
from unicone.library.naming import angles_between
from unicone.library.sampler.counts import SHARED_ERROR, absence_factors
from unicone.library.sampler.likelihood import Likelihood, Misfit, judged
from unicone.library.sampler.posterior import Posterior, posterior
from unicone.library.sampler.prior import Prior
from unicone.library.search.rivals import Rivals, rivals
from unicone.noise import NoiseModel

_MOST_TURNS, _LAST_ROUNDS, _AT_ONCE = 12, 3, 4
# The sweeps of a lesson, over all its samples, and the fewest and most for each.
_VISITS, _SWEEPS = 3000, (10, 200)
# In nats: what a change must gain beyond its price, so that the search does not go back and forth.
_MARGIN = 1.0
# Changes to components that are correlated above this are made one at a time.
_ENTANGLED = 0.3
# Spectra at a smaller angle are the same, and rounding must not choose between them.
_SAME = 1e-6
#: A look-alike less probable than this is ruled out.
RULED_OUT = 0.02


class Search:
    """The state of the search on some samples. W is in units of the typical sum, and its last `fixed`
    columns stand for what the library lacks. A sample with a `rarity` below one stands for that few.
    """

    found: Posterior

    def __init__(
        self, W: Floats, X: Floats, noise: NoiseModel, misfit: Misfit | None, rarity: Floats, fixed: int
    ) -> None:
        self.W, self.X, self.noise, self.misfit, self.rarity = W, X, noise, misfit, rarity
        self.entries = W.shape[1] - fixed
        self.eligible = np.flatnonzero(W[:, : self.entries].any(axis=0))
        self.rough = misfit is not None and not noise.gain
        self.vouched = np.full(W.shape[1], -np.inf)
        self.plain = self.whole = Likelihood.of(W, X, noise).shaped(misfit)

    def start(self, members: Ints, prior: Prior | None = None) -> None:
        self.members, self.lessons = members, 0
        self.own: Floats | None = None
        H = self.plain.components(members).least_squares()
        self._weigh(H)
        self.prior = prior or self._blank(H)
        if self.misfit is not None:
            self.prior = self.prior.wary()
        self.states = self.prior.states(H)
        self.learn(2 if prior or self.misfit else 3)

    def run(self, most: int) -> None:
        """Changes the list, which may have `most` members, until no change pays."""
        if self.rough:
            # Some change always seems to pay, and none makes the list right, so only the rare come in.
            if (picked := self.rarity < 1).any():
                self._admit_for(picked)
            self.learn(1)
            return
        left = np.zeros(self.W.shape[1], int)
        for turn in itertools.count():
            threads.checkpoint()
            self.rivals = self._rivals()
            members, sources = self._changes(self.rivals, most, left < 2)
            if turn == _MOST_TURNS or np.array_equal(members, self.members):
                break
            left[np.setdiff1d(self.members, members)] += 1
            self._become(members, sources)
            self.learn(2)
        self.learn(_LAST_ROUNDS)

    def learn(self, rounds: int) -> None:
        for _ in range(rounds):
            self.lessons += 1
            absent: Floats = np.ones(1) if self.own is None else self.prior.leaving_out(self.own)
            own = self.whole.components(self.members)
            if self.noise.gain and self.own is not None:
                absent = absent * absence_factors(
                    self.W[:, self.members],
                    self.X,
                    self.noise,
                    own,
                    self.found.H > 0,
                    self.misfit is not None,
                )
            sweeps = int(np.clip(_VISITS // len(self.rarity), *_SWEEPS))
            self.found = found = posterior(
                own,
                self.prior,
                self.states,
                sweeps,
                absent=absent,
                lesson=self.lessons,
                fresh=self.own is None,
            )
            self.prior = self.prior.refitted(
                found.chances, absent, found.sums, self.rarity, _resolutions(found)
            )
            if self.misfit is None:
                self.prior = self.prior.priced(self.price())
            self.states, self.own = found.states, found.presence * self.rarity
            if self.noise.gain:
                self._weigh(found.means)

    def lookalikes(self) -> tuple[Floats, tuple[Lookalike, ...]]:
        """The chance that each member is the right one, and the outsiders that share the rest."""
        if self.misfit is None or self.noise.gain:
            outsiders = self.rivals.outsiders
            angles = self._angles(outsiders)
            odds = np.exp(np.minimum(np.where(angles < _SAME, 0.0, self.rivals.exchanges), _MARGIN))
        else:
            # No number of samples tells apart entries that are nearer to each other than to the data.
            outsiders = np.setdiff1d(self.eligible, self.members)
            angles = self._angles(outsiders)
            odds = np.exp(-0.5 * angles**2 / max(self.misfit.share, _SAME**2))
        odds[self.members >= self.entries] = 0.0
        chances = 1 / (1 + odds.sum(axis=1))
        odds *= chances[:, None]
        found = [
            Lookalike(int(outsiders[a]), int(self.members[i]), odds[i, a].item(), angles[i, a].item())
            for i, a in np.argwhere(odds >= RULED_OUT)
        ]
        return chances, tuple(sorted(found, key=lambda other: -other.probability))

    def scores(self) -> Floats:
        """The log Bayes factor that each member occurs at all."""
        surest = np.clip(self.found.presence.max(axis=1), 1e-9, 1 - 1e-9)
        shown = self.price() + np.log(surest / (1 - surest))
        if self.rough:
            return np.asarray(shown)
        scores = np.maximum(self.rivals.members, self.vouched[self.members])
        # The rivals are weighed under a Gaussian, which makes too little of counts that would go unexplained.
        return np.maximum(scores, shown - math.log(10)) if self.noise.gain and self.misfit is None else scores

    def price(self) -> float:
        """The log odds against any one component, if each is as likely as the list's length suggests."""
        listed = int(np.sum(self.prior.occurrences[self.members < self.entries] > 0.5))
        # A list that holds most of a small library must not vouch for itself.
        return max(math.log((len(self.eligible) - listed + 1) / (listed + 1)), 0.0)

    def _weigh(self, H: Floats) -> None:
        """Brings the variances into line with this fit."""
        if self.noise.gain:
            self.whole = Likelihood.of(self.W, self.X, self.noise, self.W[:, self.members] @ H)
            if self.misfit is not None:
                self.whole = self.whole.tempered(np.array(self.misfit.inflation))
        elif self.misfit is not None:
            levels = judged(self.plain.components(self.members), H, self.noise, self.misfit)[0]
            # A picked sample may hold what the list still lacks, which must not pass for its noise.
            if (picked := self.rarity < 1).any():
                few = self.plain.samples(picked)
                levels[picked] = judged(few, few.least_squares(), self.noise, self.misfit)[0]
            self.whole = self.plain.tempered(levels)

    def _admit_for(self, picked: Bools) -> None:
        few, free = self.whole.samples(picked), np.full(np.count_nonzero(picked), self.prior.deviations[-1])
        seen = rivals(
            few,
            self.members,
            self.found.presence[:, picked],
            self.eligible,
            self.rarity[picked],
            (self.prior.brightness, free),
        )
        best = np.argsort(-seen.additions, kind="stable")[:_AT_ONCE]
        members = np.union1d(
            self.members, seen.outsiders[best[seen.additions[best] > self.price() + _MARGIN]]
        )
        self._become(
            members, np.where(np.isin(members, self.members), np.searchsorted(self.members, members), -1)
        )
        self.learn(2)

    def _rivals(self) -> Rivals:
        deviations = self.prior.deviations[self.states[:, -1] - 1]
        # What the library lacks is known in its span alone, so its signs and its sum say nothing.
        plain = (self.found.presence[self.members >= self.entries] < 0.5).all(axis=0)
        sums = self.prior.brightness, np.where(plain, deviations, np.inf)
        return rivals(
            self.whole,
            self.members,
            self.found.presence,
            self.eligible,
            self.rarity,
            sums,
            SHARED_ERROR * (self.misfit is not None),
        )

    def _blank(self, H: Floats) -> Prior:
        own = self.whole.components(self.members)
        lengths = np.diagonal(own.products(own.A), axis1=1, axis2=2).max(axis=1) * own.weights
        return Prior.blank(len(H), float(np.quantile(lengths, 0.9)) ** -0.5, H.sum(axis=0))

    def _angles(self, outsiders: Ints) -> Floats:
        return angles_between(self.W[:, self.members], self.W[:, outsiders])

    def _changes(self, seen: Rivals, most: int, welcome: Bools) -> tuple[Ints, Ints]:
        """The next list, and the member that each of it takes its prior from, or -1."""
        # Few samples cannot rule much out, so there even an unlikely component stays, with its low presence.
        doubt = min(0.5, RULED_OUT * len(self.rarity))
        bar = self.price() + math.log(doubt / (1 - doubt))
        members, changed = self.members.copy(), np.zeros(len(self.members), bool)
        free = self.members < self.entries

        def alone(i: int) -> bool:
            return bool(free[i] and not (np.abs(seen.overlaps[i, changed]) > _ENTANGLED).any())

        scores = self.scores()
        for i in np.argsort(scores, kind="stable").tolist():
            unseen = self.found.presence[i].sum() < doubt / 10
            unwanted = (unseen and free[i]) or (scores[i] < bar and alone(i))
            if unwanted and np.count_nonzero(members[free] >= 0) > 1:
                members[i], changed[i] = -1, not unseen
        fresh = welcome[seen.outsiders]
        exchanges = np.where((self._angles(seen.outsiders) < _SAME) | ~fresh, -np.inf, seen.exchanges)
        taken = np.zeros(len(seen.outsiders), bool)
        for i in np.argsort(-exchanges.max(axis=1, initial=-np.inf), kind="stable").tolist():
            pays = exchanges[i].max(initial=0) > _MARGIN and members[i] >= 0 and alone(i)
            if pays and not taken[a := exchanges[i].argmax()]:
                members[i], changed[i], taken[a] = seen.outsiders[a], True, True
        sources = np.flatnonzero(members >= 0)
        added: list[int] = []
        additions, room = np.maximum(seen.additions, seen.fillings), min(most - len(sources), _AT_ONCE)
        for a in np.argsort(-additions, kind="stable").tolist():
            if additions[a] < max(bar, self.price()) + _MARGIN or len(added) >= room:
                break
            if fresh[a] and not (np.abs(seen.echoes[a, taken]) > _ENTANGLED).any():
                added.append(int(seen.outsiders[a]))
                self.vouched[seen.outsiders[a]] = seen.fillings[a]
                taken[a] = True
        members = np.append(members[sources], np.array(added, np.intp))
        order = np.argsort(members, kind="stable")
        return members[order], np.append(sources, np.full(len(added), -1))[order]

    def _become(self, members: Ints, sources: Ints) -> None:
        self.prior = self.prior.taking(sources, 0.2 * self.prior.samples)
        self.members, self.own = members, None
        H = self.whole.components(members).least_squares()
        self.states = self.prior.states(H)
        self._weigh(H)


def _resolutions(found: Posterior) -> Floats:
    """The typical deviation of each component's amount, where it is present."""
    weights = found.presence + 1e-9
    return np.exp((weights * np.log(found.variances + 1e-300)).sum(axis=1) / weights.sum(axis=1) / 2)
