"""A floating-point search for a feasible S far from the identity, where no small move exists."""

from collections.abc import Iterator

import numpy as np

from unicone._core.arrays import Floats
from unicone.identifiability.alternatives.moves import NEGLIGIBLE, Keeps, Sample, without_noise

_HIGHEST_RANK = 8
_RANDOM_STARTS = 8
_DIFFERENCE = 1e-7


def starts(r: int, witnesses: list[Floats]) -> Iterator[Floats]:
    """Rotated copies of the orthant: turned to each witness, mirrored in its axis, and turned at random."""
    if not 3 <= r <= _HIGHEST_RANK:
        return
    identity = np.eye(r)
    for witness in witnesses:
        direction = witness / np.abs(witness).max()
        normal = direction / np.linalg.norm(direction) - identity[direction.argmax()]
        if normal @ normal > NEGLIGIBLE:
            yield identity - 2 * np.outer(normal, normal) / (normal @ normal)
    yield 2 / r - identity
    rng, centring = np.random.default_rng(r), identity - 1 / r
    for _ in range(_RANDOM_STARTS):
        yield _nearest_orthogonal(centring @ rng.standard_normal((r, r)) @ centring + 1 / r)


def jump(sample: Sample, start: Floats) -> Floats | None:
    """Maximises the smallest entry of `S H` and `W S^-1`, and the gain in volume if one is wanted."""
    from scipy.optimize import linear_sum_assignment, minimize

    r = len(start)
    nudges = _DIFFERENCE * np.eye(r * r + 1, r * r, k=-1)

    def slack(point: Floats) -> Floats:
        return _margins(sample, point[None, :-1].reshape(1, r, r))[0] - point[-1]

    def slack_jacobian(point: Floats) -> Floats:
        margins = _margins(sample, (point[:-1] + nudges).reshape(-1, r, r))
        return np.column_stack([(margins[1:] - margins[0]).T / _DIFFERENCE, -np.ones(margins.shape[1])])

    descent = -np.eye(r * r + 1)[-1]
    try:
        point = minimize(
            lambda point: -point[-1],
            np.append(start, _margins(sample, start[None]).min()),
            jac=lambda point: descent,
            method="SLSQP",
            constraints={"type": "ineq", "fun": slack, "jac": slack_jacobian},
            options={"maxiter": 40, "ftol": 1e-12},
        ).x
        margin = slack(point).min() + point[-1]
    except np.linalg.LinAlgError:
        return None
    S = without_noise(_shaped(sample, point[:-1].reshape(r, r)), 1e-7)
    # A margin of zero is kept: an isolated alternative may have simple rational entries.
    if not (margin > -1e-7 and np.count_nonzero(S) > r):
        return None
    # Each component keeps the place of the one that it most resembles.
    return np.asarray(S[linear_sum_assignment(S.T, maximize=True)[1]])


def _shaped(sample: Sample, S: Floats) -> Floats:
    if sample.keeps is Keeps.ORTHOGONALITY:
        return _nearest_orthogonal(S)
    return np.asarray(S / np.linalg.norm(S, axis=-1, keepdims=True))


def _nearest_orthogonal(S: Floats) -> Floats:
    left, _, right = np.linalg.svd(S)
    return np.asarray(left @ right)


def _margins(sample: Sample, stack: Floats) -> Floats:
    S = _shaped(sample, stack)
    inverse = np.linalg.inv(S)
    parts = [S @ sample.H.T, sample.W @ (inverse / np.linalg.norm(inverse, axis=1, keepdims=True))]
    if sample.shrink:
        parts.append(sample.gain(S))
    return np.hstack([part.reshape(len(S), -1) for part in parts])
