"""The last digits of a factorization without noise, on which the zeros of H depend.

A descent leaves each facet some 1e-11 from the columns that lie on it. Those inside then have tiny abundances
where zeros are meant, and the SSC can fail for it.
"""

import numpy as np

from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import column_norms, dense_columns, unit_of
from unicone.factor.metrics import directions
from unicone.leastsq import nnls

#: A relative error under this may be all the solver's own.
NEARLY_EXACT = 1e-8
# In each pass, an abundance under this share of its column is taken for zero.
_ROUGH_SHARES, _ZERO_SHARES = (3e-3, 1e-4), (1e-7, 1e-10, 1e-12)
_ROUNDING = 1e-14
_ENTRIES = 1 << 21


def on_facets(W: Floats, X: Matrix) -> Floats | None:
    """The cone near a rough W that holds X exactly, if each facet then has more samples than define it."""
    W = polished(W, X, shares=_ROUGH_SHARES + _ZERO_SHARES)
    fit = nnls(W, X)
    on_each = np.count_nonzero((fit.H == 0) & fit.H.any(axis=0), axis=1).min()
    return W if fit.relative_error < _ZERO_SHARES[-1] and on_each > 2 * W.shape[1] else None


def polished(
    W: Floats, X: Matrix, *, sum_to_one: bool = False, shares: tuple[float, ...] = _ZERO_SHARES
) -> Floats:
    """W with each facet laid through the columns that nearly lie on it, unless that spoils the fit."""
    unit, (m, n) = unit_of(X), X.shape
    sample = dense_columns(X, slice(None, None, max(1, m * n // _ENTRIES))) / unit
    spectra = directions(W)
    if np.linalg.svdvals(spectra)[-1] < NEARLY_EXACT:
        return W
    for share in shares:
        H = _tilted(_coordinates(spectra, sample), share)
        spectra = spectra + np.linalg.lstsq(H @ H.T, H @ (sample - spectra @ H).T)[0].T
    scales = 1 / np.linalg.lstsq(H.T, np.ones(H.shape[1]))[0] * unit if sum_to_one else column_norms(W)
    better = np.where(spectra > _ROUNDING, spectra, 0) * scales
    before, after = (nnls(each / unit, sample, sum_to_one=sum_to_one).relative_error for each in (W, better))
    return better if after <= max(before, _ROUNDING) and better.min() >= 0 else W


def _coordinates(spectra: Floats, columns: Floats) -> Floats:
    Q, R = np.linalg.qr(spectra)
    return np.linalg.solve(R, Q.T @ columns)


def _tilted(H: Floats, share: float) -> Floats:
    """H less the combination of its other rows that accounts for each row's near-zeros."""
    zeros, moved = abs(H) <= share * abs(H).sum(axis=0), H.copy()
    for source, on_facet in enumerate(zeros):
        others = np.delete(H, source, axis=0)
        tilt = np.linalg.lstsq(others[:, on_facet].T, H[source, on_facet], rcond=1e-4)[0]
        moved[source] -= tilt @ others
    return np.where(zeros, 0, moved)
