"""The public call: radii from disturbed fits, the rank from the singular values, and the grade from both."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unicone._core import checks, threads
from unicone.factor import compare_factors, estimate_rank, find_endmembers
from unicone.trust.result import Grade, Trust

_SMALL = 0.05


def assess_trust(
    X: Any,
    W: Any,
    *,
    noise: Any = None,
    known: int = 0,
    names: Sequence[str] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Trust:
    """Says how far the data X determines the components W."""
    X, W = checks.matrix("X", X), checks.finite_matrix("W", W)
    rng, r = np.random.default_rng(seed), W.shape[1]
    names = names or [f"component {k + 1}" for k in range(r)]
    unit = W / np.maximum(np.hypot.reduce(W, axis=0), 1e-300)
    radius, spread = np.full(r, np.pi / 2), np.zeros(W.shape)
    with threads.limit(n_jobs):
        X = X[:, rng.permutation(X.shape[1])[:4000]]
        X = X if checks.is_sparse(X) else np.nan_to_num(X)
        supported = estimate_rank(X).rank
        halves = [X[:, start::2] for start in (0, 1)]
        if all(min(half.shape) >= r and half.max() > 0 for half in halves):
            fits = [find_endmembers(half, r).W for half in halves]
            fits = [V[:, compare_factors(V, W).order] for V in fits]
            moves = [V / np.maximum(np.hypot.reduce(V, axis=0), 1e-300) - unit for V in fits]
            spread = 2 * np.abs(moves).max(axis=0)
            radius = np.minimum(np.linalg.norm(spread, axis=0), np.pi / 2)
    radius[:known], spread[:, :known] = 0, 0
    weak = tuple(np.flatnonzero(radius > _SMALL).tolist())
    if supported == r and not weak:
        sentence = f"The data determines every component to within {radius.max():.2g} rad."
        return Trust(Grade.FIRM, radius, sentence, weak, spread, supported)
    named = ", ".join(names[k] for k in weak) or "the rank"
    sentence = f"The data only loosely determines {named}: try more samples, or rank {supported}."
    return Trust(
        Grade.LOOSE if supported >= r else Grade.UNSUPPORTED, radius, sentence, weak, spread, supported
    )
