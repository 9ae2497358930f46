"""Small jobs that need the kernels of a run's later steps, for a first run to compile on its other cores."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unicone import library, noise, sparse, ssc
from unicone._core import checks
from unicone.pipeline.options import Settings

_W = np.eye(8, 3) + 0.1
_X = np.arange(160.0).reshape(8, 20) % 7


def later_steps(settings: Settings, data: Any) -> list[Callable[[], object]]:
    """The run compiles the NNLS core itself. The rest come longest first."""
    whole = data.ndim == 2 and (checks.is_sparse(data) or _is_whole(np.asarray(data[:20, :20])))
    wanted = {
        library.warm_up: settings.shortlist and not settings.blind,
        fit_counts: whole,
        draw_the_curve: True,
        spend_a_budget: settings.sparse,
        check_the_ssc: settings.blind,
    }
    return [job for job, needed in wanted.items() if needed]


def _is_whole(corner: Any) -> bool:
    return not np.any(corner > np.floor(corner))


def draw_the_curve() -> None:
    sparse.pareto_fronts(_W, _X).curve()


def spend_a_budget() -> None:
    sparse.sparse_nnls(_W, _X, budget=30)


def fit_counts() -> None:
    noise.nnls(_W, _X, noise="counts")


def check_the_ssc() -> None:
    # No column is pure and few pairs are alone, so the proof needs regions.
    rng = np.random.default_rng(0)
    ssc.check_ssc(rng.random((4, 200)) * (rng.random((4, 200)).argsort(axis=0) < 3))
