"""Where the descent begins. Each start is a nonnegative W in the model's units."""

import dataclasses

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.columns import dense_columns
from unicone.factor.compress import Compressed
from unicone.factor.minvol.descent import descend
from unicone.factor.minvol.fit import VolumeFit
from unicone.factor.minvol.model import VolumeModel
from unicone.factor.minvol.penalties import Noise
from unicone.factor.separable.extremes import snpa, spa

# The whitened cone is this narrow, so that it lies well inside the orthant and `W >= 0` does not bind.
_APERTURE = 0.02


def first_fit(model: VolumeModel, W: Floats) -> VolumeFit:
    return VolumeFit(model, usable(W))


def usable(W: Floats) -> Floats:
    """W less its negative entries, and with a flat column for each that has nothing else."""
    W = np.maximum(W, 0)
    W[:, W.sum(axis=0) < 1e-12] = 1 / len(W)
    return W


def start(
    model: VolumeModel, compressed: Compressed, rank: int, max_iter: int, rng: np.random.Generator | None
) -> Floats:
    """Columns chosen by SNPA, grown to a minimum-volume cone where the data is clean. `rng` varies them."""
    if model.tail.is_clean and rank > 1:
        return _whitened_solution(model, compressed, rank, max_iter, rng)
    Y = compressed.coordinates[: rank + 1]
    # With more extremes than the rank, Newton's steps lead as far from SPA's choice, which is quicker.
    is_rough = model.has_misfit and model.suits_newton and rng is None
    chosen = spa(Y, rank) if is_rough else _extremes(Y, rank, rng)
    return dense_columns(model.X, chosen) / model.unit


def _extremes(Y: Floats, rank: int, rng: np.random.Generator | None) -> Ints:
    if rng is None:
        return snpa(Y, rank)
    some = rng.choice(Y.shape[1], min(Y.shape[1], 5 * rank), replace=False)
    return some[snpa(Y[:, some], rank)]


def _whitened_solution(
    model: VolumeModel, compressed: Compressed, rank: int, max_iter: int, rng: np.random.Generator | None
) -> Floats:
    """Solves the problem in coordinates where the data is equally wide in every direction.

    A linear map multiplies all volumes alike, so it keeps the smallest cone around exact data. But thin
    directions no longer hide from SNPA or trap the descent, and only `rank` rows are left.
    """
    roots = np.sqrt(compressed.energies[:rank])
    axes = compressed.basis[:, :rank] * roots
    # The rotation keeps column sums in proportion, and with them the meaning of `W'e = e`.
    rotation = _frame(np.ones(rank)) @ _frame(axes.sum(axis=0)).T
    forward = (_APERTURE * np.eye(rank) + (1 - _APERTURE) / rank) @ rotation
    Y = (forward / roots) @ compressed.coordinates[:rank]
    norm = float(np.linalg.norm(Y))
    weakest = _APERTURE / norm
    tail = dataclasses.replace(model.tail, weakest=weakest, strongest=weakest / model.tail.drop)
    whitened = dataclasses.replace(model, X=Y, norm=norm, tail=tail, given_offset=None)
    first = first_fit(whitened, Y[:, _extremes(Y, rank, rng)] / whitened.unit)
    W = axes @ np.linalg.solve(forward, descend(first, Noise(), max_iter).fit.W)
    return W * (whitened.unit * compressed.unit / model.unit)


def _frame(direction: Floats) -> Floats:
    """An orthogonal matrix whose first column points along `direction`."""
    Q, R = np.linalg.qr(direction[:, None], mode="complete")
    return Q if R[0, 0] >= 0 else -Q
