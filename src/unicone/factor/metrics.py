"""How close a factorization is to a reference, whatever the order and scale of its components."""

from typing import Any

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Floats, Ints
from unicone._core.columns import column_norms
from unicone._core.errors import InputError
from unicone._core.records import record


@record
class Comparison:
    """The result of `compare_factors`.

    Attributes
    ----------
    order : ndarray
        `W[:, order]` and `H[order]` line up with the reference.
    angles : ndarray
        The angle in radians from each reference spectrum to its match.
    mean_angle : float
    abundance_rmse : float or None
        The root mean square difference between the abundances, as fractions of each column.
    """

    order: Ints
    angles: Floats
    mean_angle: float
    abundance_rmse: float | None


def spectral_angles(A: Any, B: Any) -> Floats:
    """The angle in radians between each column of A and each column of B.

    A zero column is at a right angle to every other.

    Examples
    --------
    >>> from unicone import spectral_angles
    >>> spectral_angles([[1.0], [0.0]], [[1.0, 0.0], [1.0, 2.0]]).round(3)
    array([[0.785, 1.571]])
    """
    A, B = checks.finite_matrix("A", A), checks.finite_matrix("B", B)
    if len(A) != len(B):
        raise InputError(f"the spectra must have the same number of rows, not {len(A)} and {len(B)}")
    A, B = directions(A), directions(B)
    angles = np.empty((A.shape[1], B.shape[1]))
    for row, a in zip(angles, A.T[:, :, None], strict=True):
        # The arccosine of a dot product cannot resolve angles under 1e-8.
        row[:] = 2 * np.arctan2(np.linalg.norm(B - a, axis=0), np.linalg.norm(B + a, axis=0))
    return np.where(np.outer(A.any(axis=0), B.any(axis=0)), angles, np.pi / 2)


def compare_factors(W: Any, W_true: Any, H: Any = None, H_true: Any = None) -> Comparison:
    """Matches the columns of W to those of `W_true` with the least total angle, and measures the gap.

    Parameters
    ----------
    W, W_true : array_like, (m, r) and (m, s)
        The estimate may have more components than the reference. Those left over are ignored.
    H, H_true : array_like, (r, n) and (s, n), optional
        Abundances. Each row of H is first put in the scale of its reference spectrum, and then the
        columns of both are scaled to sum to one. So neither the way in which scale is split between W
        and H nor the brightness of a column counts as an error.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from unicone import compare_factors
    >>> compare_factors([[0.0, 2.0], [3.0, 0.0]], [[1.0, 0.0], [0.0, 1.0]]).mean_angle
    0.0
    """
    from scipy.optimize import linear_sum_assignment

    W, W_true = checks.finite_matrix("W", W), checks.finite_matrix("W_true", W_true)
    if not 0 < W_true.shape[1] <= W.shape[1]:
        raise InputError(f"W_true must have from 1 to {W.shape[1]} columns, not {W_true.shape[1]}")
    if (H is None) != (H_true is None):
        raise InputError("give both H and H_true, or neither")
    all_angles = spectral_angles(W_true, W)
    reference, order = linear_sum_assignment(all_angles)
    angles = all_angles[reference, order]
    rmse = None if H is None else _abundance_rmse(W, W_true, H, H_true, order)
    return Comparison(order, angles, float(angles.mean()), rmse)


def directions(W: Floats) -> Floats:
    """W with its nonzero columns scaled to unit length."""
    return divided(W, column_norms(W))


def divided(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, with zero where the denominator is zero."""
    return numerator / np.where(denominator == 0, np.inf, denominator)


def abundances_of(name: str, H: Any, W: Floats) -> Floats:
    """H as a finite matrix with a row for each column of W."""
    H = checks.finite_matrix(name, H)
    if len(H) != W.shape[1]:
        raise InputError(f"{name} must have a row for each of the {W.shape[1]} spectra, not {len(H)}")
    return H


def _abundance_rmse(W: Floats, W_true: Floats, H: Any, H_true: Any, order: Ints) -> float:
    H, H_true = abundances_of("H", H, W), abundances_of("H_true", H_true, W_true)
    if H.shape[1] != H_true.shape[1] or H.size == 0:
        raise InputError(
            f"H and H_true must have the same columns, at least one, not {H.shape[1]} and {H_true.shape[1]}"
        )
    matched = H[order] * divided(column_norms(W)[order], column_norms(W_true))[:, None]
    gap = divided(matched, matched.sum(axis=0)) - divided(H_true, H_true.sum(axis=0))
    return float(np.sqrt(np.mean(gap**2)))
