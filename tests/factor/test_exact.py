import numpy as np
import pytest
from scipy import sparse

from unicone.factor import compare_factors, find_endmembers, minvol_nmf
from unicone.factor.auto.exact import polished
from unicone.leastsq import nnls
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

# Spectra this alike give tiny abundances in place of zeros after the least error in W.
W = smooth_spectra(40, 6) + 1
H = sparse_abundances(6, 1500, 3)
H = H[:, H.max(axis=0) < 0.85]


@pytest.mark.parametrize("normalization", ["endmembers", "abundances", "simplex"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array, lambda X: X * 1e150])
def test_minimum_volume_returns_the_true_zeros_of_exact_data(normalization, form):
    result = minvol_nmf(form(W @ H), 6, normalization=normalization)
    np.testing.assert_array_equal(result.H[compare_factors(result.W, W).order] == 0, H == 0)


def test_the_default_returns_the_true_zeros_of_exact_data():
    found = find_endmembers(W @ H, 6).W
    np.testing.assert_array_equal(nnls(found, W @ H).H[compare_factors(found, W).order] == 0, H == 0)


def test_polishing_never_spoils_a_fit():
    X = add_noise(W @ H, 1e-9)
    assert nnls(polished(W, X), X).relative_error <= nnls(W, X).relative_error
