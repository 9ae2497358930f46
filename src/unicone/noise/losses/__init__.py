"""Where a loss enters the solvers. A new one is a subclass of `Loss`, and a line in `checked_loss`."""

from typing import Any

import numpy as np

from unicone._core import checks
from unicone._core.errors import InputError
from unicone.leastsq import checked_problem
from unicone.noise.given import checked_noise
from unicone.noise.losses.base import Group, Loss, SubsetFits
from unicone.noise.losses.counts import CountLoss
from unicone.noise.losses.squares import FEWEST_SHARING, SquaredLoss

__all__ = ["FEWEST_SHARING", "Group", "Loss", "SquaredLoss", "SubsetFits", "checked_loss"]


def checked_loss(W: Any, X: Any, noise: Any, sum_to_one: bool, l1: float = 0.0) -> Loss:
    """The loss that `noise` calls for, on the bands in which every component has a value."""
    W = checks.matrix("W", W)
    gaps = (
        np.isnan(W)
        if not checks.is_sparse(W) and W.dtype.kind == "f" and np.isnan(W.min(initial=0))
        else None
    )
    W, X, is_vector = checked_problem(W if gaps is None else np.where(gaps, 0.0, W), X)
    model = None if noise is None else checked_noise(noise, X.shape, X).on(X)
    if gaps is not None:
        whole = np.flatnonzero(~gaps.any(axis=1))
        if len(whole) < min(W.shape[1] - sum_to_one, len(W) / 2) or not whole.size:
            worst = gaps.sum(axis=0).argmax()
            raise InputError(
                f"W has NaN in {len(W) - len(whole)} of its {len(W)} rows, which leaves too few to fit on; "
                f"column {worst} (counting from 0) has the most"
            )
        W, X, model = W[whole], checks.matrix("X", X[whole]), model and model.rows(whole)
    if model and model.gain:
        return CountLoss(W, X, model, bool(sum_to_one), l1, is_vector)
    return SquaredLoss(W, X, model, bool(sum_to_one), l1, is_vector)
