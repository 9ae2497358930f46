"""Counts are sampled under a Gaussian that matches them near the fit. This corrects it far from there."""

import numpy as np

from unicone import leastsq
from unicone._core import threads
from unicone._core.arrays import Bools, Floats
from unicone.library.sampler.likelihood import Likelihood
from unicone.noise import NoiseModel, checked_loss

#: In deviations: what a rough library's own error may add to the evidence, in every sample alike.
SHARED_ERROR = 1.0
# The deviations beyond which a component's presence is settled, whichever law is used.
_SETTLED = 5.5
_SAMPLES_AT_ONCE = 16


def absence_factors(
    W: Floats, X: Floats, noise: NoiseModel, gaussian: Likelihood, held: Bools, rough: bool
) -> Floats:
    """The odds against each component by the counts' own law, over those by the `gaussian`.

    Both come from the best fits with it and without it, beside the others that the sample has `held`. If the
    library is `rough`, the evidence is discounted too.
    """
    r, n = held.shape
    assert gaussian.V is not None
    flips = np.vstack([np.zeros(r, bool), np.eye(r, dtype=bool)])
    samples, allowed = np.repeat(np.arange(n), r + 1), (held.T[:, None] ^ flips).reshape(-1, r)
    grams, correlations = leastsq.weighted_grams(gaussian.A, gaussian.V), gaussian.correlations()[samples]
    H = leastsq.nnls_grams(grams[:, samples], np.where(allowed, correlations, 0.0).T.copy()).T * allowed
    loss = checked_loss(W, X, noise, False)

    def fit(block: slice) -> Floats:
        tasks = slice(block.start * (r + 1), block.stop * (r + 1))
        start = np.ascontiguousarray(H[tasks])
        return loss.fitter(block)(samples[tasks] - block.start, allowed[tasks], start).roots ** 2

    exact = np.concatenate(threads.run(fit, threads.blocks(n, _SAMPLES_AT_ONCE)))
    sizes = []
    for costs in (np.minimum(exact, 1e12), -(H * correlations).sum(axis=1)):
        changes = (costs.reshape(n, -1)[:, 1:] - costs[:: r + 1, None]).T
        sizes.append(np.sqrt(np.maximum(np.where(held, changes, -changes) * gaussian.weights, 0.0)))
    true, assumed = np.clip([sizes[0] - SHARED_ERROR * rough, sizes[1]], 0.0, _SETTLED)
    return np.asarray(np.exp((assumed**2 - true**2) / 2))


def attributed(W: Floats, X: Floats, H: Floats) -> Floats:
    """H once each count is shared among the components by what they are expected to give its band.

    The abundances then account for just the counts that there are. Poisson's best fit already does.
    """
    mean, known = W @ H, ~np.isnan(X)
    ratios = np.divide(X, mean, out=np.zeros_like(mean), where=known & (mean > 0))
    return H * (W.T @ ratios) / np.maximum(W.T @ known, np.finfo(np.float64).tiny)
