"""Real files, against what their sources say about them."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import scipy.io
import spectral
from numpy.testing import assert_allclose, assert_array_equal

from unicone import io
from unicone.io.georeferencing import gdal_open

AVIRIS = "envi/ang20150422t163638_corr_v1e_img_4000-4010_550-560"
EMIT = "envi/emit20250324t221005_jpl_unmix_ex"
ENMAP = "geotiff/enmap_potsdam_tile_128_96.tif"


@pytest.mark.parametrize(
    ("file", "shape", "missing", "first_nm"),
    [
        (f"{AVIRIS}.img", (432, 10, 10), 59 * 100 + 373 * 60, 346.3),
        (EMIT, (285, 10, 10), 41 * 100, 381.0),
        (ENMAP, (224, 32, 32), 6 * 1024, 418.2),
        ("envi/radiance_1.hdr", (1, 61, 76), 0, 412.7),
        ("envi/refcube__Landsat-5__TM__nclust50__nsamp1000.hdr", (6, 1000, 9), 360, 486.3),
        ("dlr_hysu/Full.hdr", (135, 86, 123), 0, 417.4),
        ("geotiff/rgb-byte-tenth.tif", (3, 71, 79), 5472, None),
        ("cuprite/Rcuprite50x90x188.mat", (188, 50, 90), 0, None),
        ("samson/Samson.mat", (156, 95, 95), 0, None),
        ("urban/urban_undersampled4.mat", (162, 5929), 0, None),
        ("mutational/Samples.txt", (96, 21), 0, None),
        ("mutational/pcawg_breast_sbs.csv", (96, 192), 0, None),
    ],
)
def test_data_opens(shared, file, shape, missing, first_nm):
    data = io.read(shared(f"data/{file}"))
    assert (data.shape, np.isnan(data.values).sum()) == (shape, missing)
    assert (round(float(data.wavelength[0]), 1) if "wavelength" in data.coords else None) == first_nm


@pytest.mark.parametrize(
    ("file", "shape", "first_name"),
    [
        ("csv_spectra/Spectral_Space_3.csv", (2151, 1), "material 1"),
        ("csv_spectra/basic_endmember_library.csv", (224, 5), "SOIL"),
        ("cuprite/Cuprite_GT_nEnd12.mat", (224, 12), "#1 Alunite"),
        ("dlr_hysu/DLR_HySU_HS_library_ASCII.txt", (135, 7), "Bitumen"),
        ("envi_sli/library_berlin.sli", (177, 75), "red clay tile 1"),
        ("envi_sli/s07_AV95_envi.hdr", (224, 2457), "Acmite NMNH133746 Pyroxene BECKa AREF"),
        ("mat73/bundles.mat", (144, 50), "material 1"),
        ("usgs/USGS_1995_Library.mat", (224, 498), "Acmite NMNH133746"),
    ],
)
def test_libraries_open(shared, file, shape, first_name):
    library = io.read_library(shared(f"data/{file}"))
    assert (library.shape, library.material[0]) == (shape, first_name)
    assert library.indexes["material"].is_unique
    assert np.nanmin(library) > -1e3


@pytest.mark.parametrize("file", [f"{AVIRIS}.hdr", f"{EMIT}.hdr"])
def test_envi_agrees_with_spectral(shared, file):
    data = io.read(shared(f"data/{file}"))
    theirs = spectral.envi.open(shared(f"data/{file}")).open_memmap(interleave="bsq")
    theirs = theirs[data.good.values]
    # The AVIRIS-NG scene has pixels beyond the swath, which its header does not declare.
    assert_array_equal(data[data.good], np.where((theirs == np.float32(-0.005)).all(axis=0), np.nan, theirs))


@pytest.mark.parametrize(
    ("file", "scale"),
    [("envi/radiance_1.img", 0.009474839083850384), ("dlr_hysu/Full.tif", 1e-4), (ENMAP, 1e-4)],
)
def test_scaled_images_agree_with_gdal(shared, file, scale):
    with gdal_open(shared(f"data/{file}")) as dataset:
        theirs = dataset.read(masked=True).astype(float).filled(np.nan)
    assert_allclose(io.read(shared(f"data/{file}")), theirs * scale, rtol=1e-7)


def test_rotated_georeferencing_agrees_with_gdal(shared):
    with rasterio.open(shared(f"data/{AVIRIS}.img")) as dataset:
        assert io.open_data(dataset.name).attrs["transform"] == tuple(dataset.transform)[:6]


def aligned(shared, library, data):
    library = io.read_library(shared(f"data/{library}"))
    return io.align_library(library, io.open_data(shared(f"data/{data}"), library=library))


def test_lists_of_selected_bands_are_followed(shared):
    truth = scipy.io.loadmat(shared("data/cuprite/Cuprite_GT_nEnd12.mat"))
    cuprite = aligned(shared, "cuprite/Cuprite_GT_nEnd12.mat", "cuprite/Rcuprite50x90x188.mat")
    assert_array_equal(cuprite.W, truth["M"][truth["slctBnds"].ravel() - 1])
    assert aligned(shared, "usgs/USGS_1995_Library.mat", "jasper/jasperRidge2_R198.mat").W.shape == (198, 498)


def test_catalogues_in_another_order_are_joined(shared):
    library, data = "mutational/COSMIC_v3.4_SBS_GRCh37.txt", "mutational/pcawg_breast_sbs.csv"
    signatures = pd.read_csv(shared(f"data/{library}"), sep="\t", index_col=0, float_precision="round_trip")
    order = pd.read_csv(shared(f"data/{data}"), index_col=0).index
    assert_array_equal(aligned(shared, library, data).W, signatures.loc[order])
