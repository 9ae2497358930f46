import itertools

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from unicone.library.classes import share_deviations, shares
from unicone.library.sampler.likelihood import Likelihood
from unicone.library.sampler.posterior import posterior
from unicone.library.sampler.prior import Prior, occurrence


def by_enumeration(A, y, prior, group):
    """Every state of the mixtures, each with its Gaussian posterior."""
    r, octaves = A.shape[1], len(prior.amounts)
    table = prior.table().reshape(r + 1, 3, -1)
    B, logs, means, squares, held = np.vstack([A, np.ones(r)]), [], [], [], []
    for *members, spread in itertools.product(*[range(octaves + 1)] * r, np.flatnonzero(table[r, 0])):
        weights, centres, variances = table[np.arange(r), :, members].T
        target = np.append(y, prior.brightness)
        covariance = B * variances @ B.T + np.diag([*np.ones(len(y)), table[r, 2, spread]])
        density = multivariate_normal.logpdf(target, B @ centres, covariance)
        logs.append(np.log(weights).sum() + np.log(table[r, 0, spread]) + density)
        gain = variances[:, None] * B.T @ np.linalg.inv(covariance)
        means.append(centres + gain @ (target - B @ centres))
        squares.append(np.diag(variances) - gain @ B * variances + np.outer(means[-1], means[-1]))
        held.append(np.array(members) > 0)
    chances = np.exp(logs - logsumexp(logs))
    mean = chances @ means
    covariance = np.tensordot(chances, squares, 1) - np.outer(mean, mean)
    return chances @ held, mean, np.diagonal(covariance), group @ covariance @ group


@pytest.mark.parametrize("seed", range(3))
def test_the_walk_matches_the_sum_over_every_state(seed):
    rng = np.random.default_rng(seed)
    A = 6 * (rng.random((5, 1)) + 0.6 * rng.random((5, 3)))
    y, group = A @ [0.7, 0.3, 0] + rng.standard_normal(5), np.array([1.0, 0, 1])
    prior = Prior.blank(3, 0.1, np.ones(9))
    spreads = np.zeros(len(prior.amounts))
    spreads[[3, -1]] = 0.5
    prior = Prior(**vars(prior) | {"spreads": spreads})
    presence, mean, variances, grouped = by_enumeration(A, y, prior, group)
    likelihood = Likelihood(A, y[:, None], None, np.ones(1))
    found = posterior(
        likelihood, prior, prior.states(np.zeros((3, 1))), 60_000, groups=group[None], fresh=True
    )
    np.testing.assert_allclose(found.presence[:, 0], presence, atol=0.03)
    np.testing.assert_allclose(found.means[:, 0], mean, atol=0.02)
    np.testing.assert_allclose(found.variances[:, 0], variances, rtol=0.1, atol=1e-3)
    assert found.covariances[0, 0, 0] == pytest.approx(grouped, rel=0.1)


def test_of_many_lookalikes_the_sparse_choice_keeps_one_with_the_whole_amount():
    A = np.tile(100.0 + 50 * np.arange(8)[:, None], 5)
    likelihood, prior = Likelihood(A, A[:, :1], None, np.ones(1)), Prior.blank(5, 0.01, np.ones(1))
    prior = Prior(**vars(prior) | {"occurrences": np.zeros(5), "imagined": (0.05, 0.5)})
    found = posterior(likelihood, prior, prior.states(np.eye(5, 1)), 20_000)
    assert found.presence.max() < 0.5
    assert np.count_nonzero(found.H) == 1
    assert found.H.sum() == pytest.approx(1, abs=0.02)


def test_a_bayes_factor_averages_one_where_there_is_nothing():
    z = np.random.default_rng(0).standard_normal((3, 20_000))
    assert np.exp(occurrence(z, np.ones_like(z), np.ones(3))).mean() == pytest.approx(1, abs=0.03)


def test_the_deviations_of_shares_match_a_simulation():
    rng = np.random.default_rng(1)
    sums, root = np.array([[2.0], [1.0], [0.5]]), 0.02 * rng.standard_normal((3, 3))
    drawn = shares(sums + root @ rng.standard_normal((3, 50_000)))
    np.testing.assert_allclose(
        share_deviations(sums, (root @ root.T)[None])[:, 0], drawn.std(axis=1), rtol=0.03
    )
