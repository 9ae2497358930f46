import numpy as np
import pytest
from numpy.testing import assert_allclose

from unicone.io.library.resampling import resample

FINE = np.arange(2000.0, 2400)


def line(width, centres=FINE):
    return 1 - 0.5 * 16 ** -(((centres[:, None] - 2200) / width) ** 2)


@pytest.mark.parametrize(("band", "feature"), [(10, 10), (10, 20), (30, 20)])
@pytest.mark.parametrize(
    "centres", [FINE, np.r_[FINE, np.arange(2200.5, 2300)][::-1]], ids=["even", "overlap"]
)
def test_a_gaussian_line_is_widened_as_the_convolution_says(band, feature, centres):
    targets, wider = 2200.0 + band * np.arange(-3, 4), np.hypot(band, feature)
    found, _ = resample(line(feature, centres), centres, None, targets, np.full(7, band))
    assert_allclose(1 - found, (1 - line(wider, targets)) * feature / wider, atol=1e-3)


def test_a_gap_counts_only_near_the_centre_of_a_response():
    spectra = np.ones((len(FINE), 2))
    spectra[FINE == 2208, 0] = np.nan
    found, _ = resample(spectra, FINE, None, np.array([2190.0, 2200, 2210]), np.full(3, 10.0))
    assert_allclose(found, [[1, 1], [1, 1], [np.nan, 1]])
