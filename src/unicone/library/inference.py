"""The abundances of any samples, with their presence and deviations, from what was learnt."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Bools, Floats, Ints, Matrix
from unicone._core.columns import dense_columns
from unicone._core.records import record
from unicone.library.classes import share_deviations
from unicone.library.learning import Learnt
from unicone.library.sampler.counts import absence_factors, attributed
from unicone.library.sampler.likelihood import Likelihood, fitted, judged, without_gaps
from unicone.library.sampler.posterior import posterior
from unicone.noise import NoiseModel

# Entries of X, or of the samples' Gram matrices, that are worked on at once.
_BLOCK = 1 << 18
_SURE = 0.9
# The sweeps of a lone sample, which fall as the cube root of the samples, and the fewest and most.
_ALONE, _SWEEPS = 1000, (15, 2000)
# Samples left in doubt share as many sweeps again, and each gets at most this many times its first.
_LONGER = 8


@record
class Inferred:
    """A row for each member of the shortlist, or for each group, and a column for each sample.

    `H` is the sparse choice that the posterior favours, and `deviations` are about it. `unexplained` flags
    the samples that hold what the library lacks. A sample with no value at all is NaN.
    """

    H: Floats
    presence: Floats
    deviations: Floats
    group_deviations: Floats
    unexplained: Bools


@record
class Part:
    """Samples that are all with gaps or all without, and their least-squares fit `best` on the shortlist.

    They are the columns `at` of what was given. `levels` raise their variances, and `odd` ones do not fit.
    """

    at: Ints
    X: Floats
    noise: NoiseModel
    likelihood: Likelihood
    best: Floats
    levels: Floats
    odd: Bools


def for_each_part(learnt: Learnt, X: Matrix, noise: NoiseModel, work: Callable[[Part], None]) -> None:
    """On the threads. Samples with no value are passed over."""
    W, misfit = learnt.W, learnt.misfit

    def prepare(block: slice) -> None:
        columns = dense_columns(X, block)
        gaps = np.isnan(columns).sum(axis=0)
        for which in (np.flatnonzero(gaps == 0), np.flatnonzero((gaps > 0) & (gaps < len(W)))):
            if which.size:
                some = columns if len(which) == columns.shape[1] else columns[:, which]
                model = noise.columns(block).columns(which).on(some)
                if misfit is not None and misfit.shape is not None:
                    likelihood = Likelihood.of(W, without_gaps(W, some, model), model).shaped(misfit)
                    best = likelihood.least_squares()
                else:
                    likelihood, best = fitted(W, some, model)
                levels, odd = judged(likelihood, best, model, misfit)
                work(Part(block.start + which, some, model, likelihood, best, levels, odd))

    r = W.shape[1]
    threads.run(prepare, threads.blocks(X.shape[1], max(16, _BLOCK // max(len(W), r * r // 4))))


def infer(
    learnt: Learnt, X: Matrix, noise: NoiseModel, groups: Floats | None = None, pooled: Floats | None = None
) -> Inferred:
    """`noise` is the learnt model, on these samples. `groups` sums members, for the deviations of their
    shares. `pooled` is what the samples' neighbours add, from `pool`.
    """
    n, r = X.shape[1], len(learnt.members)
    groups = np.zeros((0, r)) if groups is None else groups
    H, presence, deviations = np.full((3, r, n), np.nan)
    found = Inferred(H, presence, deviations, np.full((len(groups), n), np.nan), np.zeros(n, bool))
    for_each_part(learnt, X, noise, lambda part: _infer(learnt, part, groups, pooled, found))
    return found


def _infer(learnt: Learnt, part: Part, groups: Floats, pooled: Floats | None, found: Inferred) -> None:
    W, r, prior, noise = learnt.W, len(learnt.members), learnt.prior, part.noise
    counted = bool(noise.gain) and pooled is None
    likelihood, best = part.likelihood.tempered(part.levels), part.best
    if pooled is not None:
        moves = likelihood.A @ np.linalg.pinv(learnt.metric) @ pooled[:-1, part.at]
        likelihood = replace(likelihood, Y=likelihood.Y + moves).tempered(1 / pooled[-1, part.at])
        best = likelihood.least_squares()
    sums = np.pad(groups, ((0, 0), (0, W.shape[1] - r)))
    states, absent = prior.states(best), np.ones(best.shape)
    sweeps = max(int(_ALONE / learnt.population ** (1 / 3)), _SWEEPS[0])
    # Under misfit many components are alike, and the walk takes longer to pass between them.
    sweeps = min(sweeps * (1 + (learnt.misfit is not None and learnt.everyone)), _SWEEPS[1])
    if rehearsed := counted or learnt.everyone:
        first = posterior(likelihood, prior, states, max(sweeps // 4, _SWEEPS[0]), fresh=True)
        states, absent = first.states, prior.leaving_out(first.presence) if learnt.everyone else absent
        if counted:
            likelihood = Likelihood.of(W, part.X, noise, W @ first.means)
            absent = absent * absence_factors(
                W, part.X, noise, likelihood.tempered(part.levels), first.H > 0, learnt.misfit is not None
            )
            likelihood = likelihood.tempered(part.levels)
    which = np.arange(len(part.at))
    for longer in (1, int(min(_LONGER, 1 / (learnt.doubtful + 1e-9), _SWEEPS[1] / sweeps))):
        result = posterior(
            likelihood, prior, states, longer * sweeps, absent=absent, groups=sums, fresh=not rehearsed
        )
        at, H = part.at[which], (attributed(W, part.X[:, which], result.H) if counted else result.H)[:r]
        if learnt.misfit is not None and learnt.misfit.distinct:
            # With nothing to choose among, a prior that is learnt from misfit could only do harm.
            H = best[:r, which]
        found.H[:, at], found.presence[:, at] = H * learnt.unit, result.presence[:r]
        found.deviations[:, at] = np.sqrt(result.variances[:r] + (result.means[:r] - H) ** 2) * learnt.unit
        found.group_deviations[:, at] = share_deviations(groups @ H, result.covariances)
        found.unexplained[at] = part.odd[which] | (result.presence[r:] > _SURE).any(axis=0)
        which, rehearsed = np.flatnonzero(result.doubtful()), True
        if not which.size or learnt.doubtful > 0.5 or 2 * sweeps > _SWEEPS[1]:
            break
        likelihood, states, absent = likelihood.samples(which), result.states[which], absent[:, which]
