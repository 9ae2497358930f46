"""The gradient and the Hessian, against finite differences of the objective."""

import numpy as np
import pytest

from unicone.factor.compress import compress
from unicone.factor.minvol.curvature import error_curvature, volume_curvature
from unicone.factor.minvol.fit import VolumeFit
from unicone.factor.minvol.model import VolumeModel
from unicone.factor.minvol.result import Normalization

PENALTY = 0.02


def fit_and_move(normalization, m):
    rng = np.random.default_rng(0)
    X, W, move = rng.random((m, 60)), 0.1 + rng.random((m, 3)), rng.standard_normal((m, 3))
    model = VolumeModel.of(X, compress(X, 4), 3, normalization, 0.01)
    return VolumeFit(model, W / W.sum(axis=0)), move


@pytest.mark.parametrize("normalization", Normalization)
def test_the_gradient_follows_the_abundances_and_the_normalization(normalization):
    fit, move = fit_and_move(normalization, 7)
    rise = fit.moved(fit.W + 1e-7 * move).gain(fit.moved(fit.W - 1e-7 * move), PENALTY)
    assert rise / 4e-7 == pytest.approx(np.vdot(fit.gradient(PENALTY), move), rel=1e-5)


@pytest.mark.parametrize("normalization", [Normalization.ENDMEMBERS, Normalization.SIMPLEX])
def test_the_hessian_is_exact_within_the_span(normalization):
    fit, move = fit_and_move(normalization, 3)
    move -= move.mean(axis=0)
    bend = -sum(fit.gain(fit.moved(fit.W + step * move), PENALTY) for step in (-1e-5, 1e-5)) / 2e-10
    hessian = error_curvature(fit, fit.W) + PENALTY * volume_curvature(fit, fit.W)
    assert bend == pytest.approx(np.einsum("as,asbt,bt", move, hessian, move), rel=1e-3)
