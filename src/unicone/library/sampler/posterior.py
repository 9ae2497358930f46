"""Each sample's abundances under the learnt prior, averaged over which components it may hold."""

from typing import Any

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Bools, Floats, Ints
from unicone._core.compiled.lanes import LANES, aligned_zeros
from unicone._core.records import record
from unicone._core.sampling import lottery
from unicone.library.sampler import gibbs
from unicone.library.sampler.likelihood import Likelihood
from unicone.library.sampler.prior import Prior

# A call of the kernel visits about this many abundances.
_SLICE = 1 << 17


@record
class Posterior:
    """Components x samples: `presence`, the `means` and `variances`, and one sparse choice `H`.

    `states` go on with the walk. `covariances` holds that of each sample's groups, and `chances` those of the
    members of each mixture, if they were asked for.
    """

    presence: Floats
    means: Floats
    variances: Floats
    H: Floats
    sums: Floats
    states: Ints
    covariances: Floats
    chances: Floats

    def doubtful(self) -> Bools:
        """The samples in which some component is neither clearly present nor clearly absent."""
        return np.asarray((np.abs(self.presence - 0.5) < 0.35).any(axis=0))


def posterior(
    likelihood: Likelihood,
    prior: Prior,
    states: Ints,
    sweeps: int,
    *,
    absent: Floats | None = None,
    groups: Floats | None = None,
    lesson: int | None = None,
    fresh: bool = False,
) -> Posterior:
    """Walks on from the `states`. `absent` multiplies each sample's odds against each component.

    Every sample gets the same random numbers, so that its answer depends on it alone. In a numbered `lesson`
    they differ, so that errors cancel in what is learnt, and the `chances` are kept.
    """
    n, r = len(likelihood.weights), likelihood.A.shape[1]
    grams, correlations, table = likelihood.products(likelihood.A), likelihood.correlations(), prior.table()
    sums = np.ones((1, r)) if groups is None else np.vstack([np.ones(r), groups])
    odds, states, members = np.ones((n, r + 1)), states.copy(), table.shape[1]
    odds[:, :r] = 1.0 if absent is None else absent.T
    evenly = np.tile((np.arange(sweeps)[:, None] + 0.5) / sweeps, r + 1)
    draws = np.ascontiguousarray(np.random.default_rng(lesson or 0).permuted(evenly, axis=0))
    offsets = np.zeros(n) if lesson is None else lottery(np.arange(n) + lesson)
    found, moments = np.zeros((n, 4, r + 1)), np.zeros((n, len(sums), len(sums) - 1))
    chances = np.zeros((0 if lesson is None else n, r + 1, members))

    def visit(block: slice) -> None:
        size = r + len(sums)
        work = aligned_zeros(size + gibbs.SPARE_ROWS, max(members, -(-size // LANES) * LANES))
        data = (grams if len(grams) == 1 else grams[block], likelihood.weights[block], correlations[block])
        walk = (odds[block], draws, offsets[block], fresh, states[block])
        arguments: tuple[Any, ...] = (*data, sums, table, *walk, found[block], moments[block], chances[block])
        gibbs.sample_supports(work, *arguments)

    threads.run(visit, threads.blocks(n, max(1, _SLICE // (r * sweeps))))
    presence, means, variances, H = found[:, :, :r].transpose(1, 2, 0)
    covariances = moments[:, :-1] - moments[:, -1, :, None] * moments[:, -1, None]
    presence, means, totals = (
        np.clip(presence, 0, 1),
        np.maximum(means, 0),
        found[:, gibbs.MEAN : gibbs.CHOSEN, r].T,
    )
    return Posterior(presence, means, variances, np.abs(H), totals, states, covariances, chances)


def warm_up() -> None:
    """Compiles the walk, for a first run to do on another core."""
    prior = Prior.blank(1, 0.1, np.ones(1))
    posterior(
        Likelihood(np.ones((1, 1)), np.ones((1, 1)), None, np.ones(1)),
        prior,
        prior.states(np.ones((1, 1))),
        5,
    )
