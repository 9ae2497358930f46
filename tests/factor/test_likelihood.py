import numpy as np
import pytest
from scipy import integrate, special

from unicone.factor.auto.likelihood import Cloud, Simplex, evidence
from unicone.factor.auto.prior import DirichletPrior
from unicone.factor.auto.propagation import REACH, STEP


@pytest.mark.parametrize("shape", [0.1, 0.7, 3.0])
@pytest.mark.parametrize("score", [-8.0, -1.0, 0.5, 3.0, 12.0])
def test_the_table_holds_the_moments_of_the_posterior(shape, score):
    def moment(power):
        def density(h):
            return h**power * np.exp(score * h - h * h / 2)

        return integrate.quad(density, 0, max(score, 0) + 9, weight="alg", wvar=(shape - 1, 0))[0]

    mean, variance = DirichletPrior(np.log([[shape, 1.0], [0.1, 0.1]])).table[
        0, round((score + REACH) / STEP), :2
    ]
    assert mean == pytest.approx(moment(1) / moment(0), rel=1e-3)
    assert variance == pytest.approx(moment(2) / moment(0) - mean**2, rel=1e-2)


def test_the_evidence_ranks_simplices_as_the_integral_over_abundances_does():
    rng, shapes = np.random.default_rng(0), np.array([1.0, 2.0, 1.5])
    truth = 30 + 25 * np.eye(4, 3)
    points = truth @ rng.dirichlet(shapes, 150).T + rng.standard_normal((4, 150))
    cloud = Cloud(points, np.ones(150), np.full(150, 1 / 150), np.zeros(4))
    draws, centre = rng.dirichlet(shapes, 20_000).T, truth.mean(axis=1, keepdims=True)
    ours, sampled = [], []
    for size in (0.8, 1.0, 1.3):
        W = centre + size * (truth - centre)
        ours.append(
            evidence(cloud, Simplex(W, DirichletPrior(np.array([np.log(shapes), np.full(3, -12.0)]))))
        )
        means = W @ draws
        squares = (points**2).sum(axis=0)[:, None] - 2 * points.T @ means + (means**2).sum(axis=0)
        sampled.append(special.logsumexp(-squares / 2, axis=1).mean())
    np.testing.assert_allclose(np.diff(ours), np.diff(sampled), atol=0.05)
