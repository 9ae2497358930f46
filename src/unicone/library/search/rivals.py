"""What the samples say of the components outside a shortlist: as additions, and in place of a member."""

from typing import Any

import numpy as np

from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.records import record
from unicone.library.sampler.likelihood import Likelihood
from unicone.library.sampler.prior import occurrence

# Only so many outsiders are weighed in full: as additions by each of three tests, and for each member.
_PROMISING, _NEAREST = 8, 5
# An exchange that raises the chi-square by this many of chance's deviations is not weighed in full.
_HOPELESS = 5.0
# Choosing a sample's members by their signs can lift what an outsider seems to add by this many deviations.
_BIAS = 1.0
# In nats: how strongly the test with every member free must speak against an exchange to settle it.
_VETO = 3.0
# A sum is off beyond this many deviations.
_CLEARLY = 2.0
# Curvatures: one that says nothing, and the factor that holds an amount at zero.
_FAINT, _PINNED = 1e-6, 1e6


@record
class Rivals:
    """Log Bayes factors: `members` for each on the list, and `additions` for each of the `outsiders`.

    A dark component hardly shows but in the sum of the others. `fillings` are for outsiders in the amounts
    that would keep that sum steady.
    `exchanges[i, a]` is that of outsider a over member i, in its place. `overlaps` are the correlations
    between members' abundances, and `echoes` those between what the outsiders would add.
    """

    members: Floats
    overlaps: Floats
    outsiders: Ints
    additions: Floats
    fillings: Floats
    echoes: Floats
    exchanges: Floats


def rivals(
    whole: Likelihood,
    members: Ints,
    presence: Floats,
    eligible: Ints,
    rarity: Floats,
    sums: tuple[float, Floats],
    slack: float = 0.0,
) -> Rivals:
    """`whole` has the whole library, of which those `eligible` may come in. `sums` are the usual sum of the
    abundances and each sample's deviation from it. Evidence under `slack` deviations is discounted.

    There are two tests. With every member free in every sample, chance is known exactly, so faint evidence
    adds up. With each sample held to the members that it uses, a component that is rare stands out more.
    """
    own = whole.components(members)
    H = own.least_squares()
    residuals = whole.weighed(whole.Y - own.A @ H) * whole.weights
    sizes = np.where(H.any(axis=0), H.sum(axis=0), 1.0)[:, None]

    def score(evidence: _Parabolas, bias: float = 0.0) -> Floats:
        deviations = evidence.curvatures**-0.5
        means = (evidence.slopes * deviations - bias - slack) * deviations
        return occurrence(means / sizes, (deviations / sizes) ** 2, rarity)

    deficits = np.median(H.sum(axis=0)) - H.sum(axis=0)
    outsiders, echoes = _promising(whole, members, np.setdiff1d(eligible, members), residuals, deficits)
    plain = np.isfinite(sums[1])
    absent = (H.T == 0) & plain[:, None]
    free, held = _Given(whole, members, outsiders, None), _Given(whole, members, outsiders, absent)
    additions = np.maximum(score(free.outside), score(held.outside, _BIAS))
    # The amounts that would bring each sum that is clearly off back to the usual one.
    clear = plain & (not slack) & (deficits**2 > _CLEARLY**2 * held.covariances.sum(axis=(1, 2)))
    fills = np.clip((deficits * clear)[:, None] / (1 - held.moves.sum(axis=1)), 0.0, 1.0)
    fillings = (fills * (free.outside.slopes - fills * free.outside.curvatures / 2)).sum(axis=0)
    exchanges = np.full((len(members), len(outsiders)), -np.inf)
    bound = _Given(whole, members, outsiders, absent, sums)
    for i in range(len(members)):
        mine, theirs = bound.inside.column(i), bound.without(i)
        # A substitute must do this member's work, in the samples that hold it.
        holders = presence[i] > 0.5 if presence[i].max() > 0.5 else H[i] > 0
        loss = holders @ (mine.gains() - theirs.gains())
        near = np.flatnonzero(loss < _HOPELESS * (np.sqrt(2 * holders.sum()) + 4))
        near = near[np.argsort(loss[near], kind="stable")[: 2 * _NEAREST]]
        if near.size:
            gain = score(theirs.column(near).scaled_like(mine)) - score(mine)
            gain = np.minimum(gain, _VETO + np.sqrt(holders.sum()) - loss[near] / 2)
            mine = free.inside.column(i)
            surely = score(free.without(i).column(near).scaled_like(mine)) - score(mine)
            exchanges[i, near] = np.where(surely < -_VETO, np.minimum(surely, gain), gain)
    # An outsider that is needed anyway is no substitute.
    exchanges -= np.maximum(additions, 0.0)
    return Rivals(
        np.maximum(score(free.inside), score(held.inside, _BIAS / 2)),
        free.overlaps(),
        outsiders,
        additions,
        fillings,
        echoes,
        exchanges,
    )


@record
class _Parabolas:
    """The log-likelihood of an amount h is `slopes * h - curvatures * h^2 / 2`: samples x components."""

    slopes: Floats
    curvatures: Floats

    def column(self, which: Any) -> "_Parabolas":
        which = np.atleast_1d(which)
        return _Parabolas(self.slopes[:, which], self.curvatures[:, which])

    def scaled_like(self, other: "_Parabolas") -> "_Parabolas":
        """In units that make the curvatures alike. Amounts are learnt, so being dark is no merit."""
        factors = np.exp(np.log(other.curvatures / self.curvatures).mean(axis=0))
        return _Parabolas(self.slopes * np.sqrt(factors), self.curvatures * factors)

    def gains(self) -> Floats:
        return np.maximum(self.slopes, 0) ** 2 / self.curvatures


class _Given:
    """Each component's evidence once the other members are fitted, save those `absent` from a sample."""

    def __init__(
        self,
        whole: Likelihood,
        members: Ints,
        outsiders: Ints,
        absent: Bools | None,
        sums: tuple[float, Any] = (0.0, np.inf),
    ) -> None:
        own, B, weights = whole.components(members), whole.A[:, outsiders], whole.weights[:, None]
        # What is known of the sum is like one more band, in which every component is 1.
        bond = np.reshape(sums[1], (-1, 1)) ** -2.0
        grams, cross = (own.products(other) * weights[:, :, None] + bond[:, :, None] for other in (own.A, B))
        lengths = np.diagonal(grams, axis1=1, axis2=2)
        # Amounts far above the sample's own are held back, so this serves more members than bands.
        holds = lengths * (1e-13 + 1 / (100 * whole.chi_square()[:, None] + 1)) + _FAINT
        holds = holds if absent is None else holds + _PINNED * lengths * absent
        self.covariances = np.linalg.inv(grams + holds[:, :, None] * np.eye(len(members)))
        self.means = (self.covariances @ (own.correlations() * weights + bond * sums[0])[:, :, None])[:, :, 0]
        self.variances = np.diagonal(self.covariances, axis1=1, axis2=2)
        self.inside = _Parabolas(self.means / self.variances, np.maximum(1 / self.variances - holds, _FAINT))
        self.moves = self.covariances @ cross
        lengths = ((B * B).sum(axis=0) if whole.V is None else whole.V.T @ (B * B)) * weights + bond
        curvatures = np.maximum(
            lengths - np.einsum("jia,jia->ja", cross, self.moves), _FAINT + 1e-12 * lengths
        )
        slopes = whole.weighed(whole.Y - own.A @ self.means.T).T @ B * weights
        self.outside = _Parabolas(
            slopes + bond * (sums[0] - self.means.sum(axis=1, keepdims=True)), curvatures
        )

    def without(self, i: int) -> _Parabolas:
        along = self.moves[:, i] / self.variances[:, i, None]
        slopes = self.outside.slopes + along * self.means[:, i, None]
        return _Parabolas(slopes, self.outside.curvatures + along * self.moves[:, i])

    def overlaps(self) -> Floats:
        sizes = np.sqrt(self.variances)
        return np.asarray((self.covariances / sizes[:, :, None] / sizes[:, None]).mean(axis=0))


def beyond_span(A: Floats, members: Ints, others: Ints) -> tuple[Floats, Floats, Floats]:
    """The part of each of the `others` that the members cannot make up, how they try to, and its curvature.

    Amounts far above the typical sum are held back, so this serves more members than bands.
    """
    own, B = A[:, members], A[:, others]
    gram = own.T @ own
    inverse = np.linalg.inv(gram + np.diag(1 + 1e-13 * np.diagonal(gram)))
    moves = inverse @ (own.T @ B)
    beyond = B - own @ moves
    curvatures = np.square(beyond).sum(axis=0) + np.square(moves).sum(axis=0) + 1e-3
    return beyond, moves, curvatures


def _promising(
    whole: Likelihood, members: Ints, others: Ints, residuals: Floats, deficits: Floats
) -> tuple[Ints, Floats]:
    """By a quick look that gives all the samples the same noise, and each of them all the members."""
    typical = 1.0 if whole.V is None else whole.V.mean(axis=1, keepdims=True)
    A = whole.A * np.sqrt(typical * np.median(whole.weights))
    beyond, moves, curvatures = beyond_span(A, members, others)
    chosen = np.arange(len(others))
    if len(others) > 4 * _PROMISING:
        sizes = whole.weights if whole.V is None else whole.V.mean(axis=0) * whole.weights
        z = (residuals / np.sqrt(sizes)).T @ whole.A[:, others] / np.sqrt(curvatures)
        tests = [np.square(np.maximum(z, 0)).sum(axis=0), z.max(axis=0), deficits @ z]
        best = [np.argsort(-test, kind="stable")[:_PROMISING] for test in tests]
        nearest = np.argsort(-moves / np.sqrt(curvatures), axis=1, kind="stable")[:, :_NEAREST]
        chosen = np.unique(np.concatenate([*best, nearest.ravel()]))
    return others[chosen], _correlations(beyond[:, chosen].T @ beyond[:, chosen])


def _correlations(matrix: Floats) -> Floats:
    sizes = np.sqrt(np.maximum(np.diagonal(matrix), 1e-300))
    return matrix / sizes / sizes[:, None]
