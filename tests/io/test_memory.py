import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from numpy.testing import assert_array_equal

from unicone import io


def test_arrays_are_not_copied_or_cast(cube):
    counts = cube.astype(np.int16)
    counts.flags.writeable = False
    for given, expected in ((counts[0], counts[0]), (counts.transpose(1, 2, 0), counts)):
        data = io.as_data(given)
        assert_array_equal(data, expected, strict=True)
        assert np.shares_memory(data.values, counts)
    assert io.as_data(counts, orientation="bands-first").shape == counts.shape
    assert io.as_data([[1, 2, 3]], orientation="rows").shape == io.as_data([1, 2, 3]).shape == (3, 1)
    assert io.as_data(np.ones((3, 0))).shape == (3, 0)


def test_sparse_input_stays_sparse():
    data = io.as_data(scipy.sparse.csr_matrix(np.eye(2, 3)), orientation="rows")
    assert isinstance(data, scipy.sparse.csc_array)
    assert data.shape == (3, 2)


@pytest.mark.parametrize(
    "wrap", [lambda array: array, lambda array: xr.DataArray(array, dims=("y", "x", "wl"))]
)
def test_dask_arrays_stay_lazy(cube, wrap):
    dask = pytest.importorskip("dask.array")
    data = io.as_data(wrap(dask.from_array(cube.transpose(1, 2, 0), chunks=3)))
    assert isinstance(data.data, dask.Array)
    assert_array_equal(data, cube)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "a matrix or a cube"),
        ([[1, 2], [3]], "rectangular"),
        (np.ones((2, 2), complex), "real numbers"),
        (np.ones((2,) * 4), "a matrix or a cube"),
        (pd.DataFrame({"a": [1.0], "b": ["12%"]}), "column 'b'"),
        (xr.Dataset({name: (("p", "q"), np.eye(2)) for name in "ab"}), "one of its variables: a, b"),
    ],
)
def test_other_values_are_refused(refused, value, cause):
    refused(cause, io.as_data, value)


def test_a_data_frame_has_its_samples_in_columns_and_keeps_its_labels():
    days = pd.date_range("2024-01-01", periods=3)
    data = io.as_data(pd.DataFrame(np.arange(6).reshape(2, 3), ["u", "v"], days))
    assert data.band.values.tolist() == ["u", "v"]
    assert data.indexes["sample"].equals(days)


def test_wavelengths_show_where_a_data_frames_bands_are():
    by_rows = pd.DataFrame([[1, 2, 3], [4, 5, None]], ["p", "q"], [450.0, 550.0, 650.0]).convert_dtypes()
    for frame in (by_rows, by_rows.T, by_rows.reset_index(), by_rows.T.reset_index(names="wavelength")):
        data = io.as_data(frame)
        assert_array_equal(data, [[1, 4], [2, 5], [3, np.nan]])
        assert data.wavelength.values.tolist() == [450, 550, 650]
        assert data["sample"].values.tolist() == ["p", "q"]


def test_a_selection_of_numbered_columns_is_not_taken_for_wavelengths():
    frame = pd.DataFrame(np.ones((5, 900)))
    for columns in (slice(400, None), slice(400, None, 2), [401, 450, 720]):
        assert io.as_data(frame.iloc[:, columns]).sizes["band"] == 5
    spectra = io.as_data(pd.DataFrame(np.ones((5, 50)), columns=range(400, 900, 10)))
    assert spectra.shape == (50, 5)
    assert "rows are taken as the samples" in spectra.attrs["notes"][0]


def test_a_data_array_is_ordered_by_its_names_which_are_remembered(cube):
    coords = {"wl": [0.4, 0.5, 0.6, 0.7, 0.8], "lat": 50.0 - np.arange(7), "lon": 10.0 + np.arange(6)}
    given = xr.DataArray(cube, coords).assign_coords(day=3).transpose("lon", "wl", "lat")
    data = io.as_data(given)
    assert_array_equal(data, cube)
    assert (data.attrs["dims"], data.attrs["source_dims"]) == (("wl", "lat", "lon"), ("lon", "wl", "lat"))
    assert (data.wavelength[0], data.y[0], data.day) == (400, 50, 3)
    assert data.attrs["transform"] == (1, 0, 9.5, 0, -1, 50.5)
    assert given.dims == ("lon", "wl", "lat")


def test_attributes_that_were_left_undecoded_are_applied():
    packed = xr.DataArray(np.int16([[2, -1]]), attrs={"_FillValue": -1, "scale_factor": 0.5})
    assert_array_equal(io.as_data(packed), [[1, np.nan]])


def test_opened_data_passes_through_unread(envi, cube):
    header = envi(
        cube, fields="map info = {UTM, 1, 1, 500, 900, 2, 2, 33, North, WGS-84}\nwavelength = {4,5,6,7,8}"
    )
    window = io.open_data(header).isel(y=slice(2, 5))
    data = io.as_data(window)
    envi(2 * cube)
    assert_array_equal(data, 2 * cube[:, 2:5])
    assert data.coords.to_dataset().equals(window.coords.to_dataset())
    assert data.attrs["transform"] == window.attrs["transform"]
