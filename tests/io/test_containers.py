import json
import os
import pickle
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

from unicone import io

MATRIX = np.array([[0.1, 0, 3], [0, 1 / 3, 5e-324]])


def save_mat_73(path, **variables):
    """MATLAB's layout: HDF5 behind a header of 512 bytes, with every array transposed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            if scipy.sparse.issparse(value):
                node = file.create_group(name)
                node.update(data=value.data, ir=value.indices.astype("u8"), jc=value.indptr.astype("u8"))
                node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
            elif isinstance(value, list):
                texts = [
                    file.create_dataset(f"#refs#/{t}", data=np.array([[ord(c)] for c in t], "u2"))
                    for t in value
                ]
                for text in texts:
                    text.attrs["MATLAB_class"] = np.bytes_("char")
                node = file.create_dataset(name, data=[[text.ref for text in texts]], dtype=h5py.ref_dtype)
            else:
                node = file.create_dataset(name, data=np.atleast_2d(value).T)
            node.attrs["MATLAB_class"] = np.bytes_("cell" if isinstance(value, list) else "double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_hdf5(path, values, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("group/values", data=values, **options)


WRITERS = {
    "a.npy": np.save,
    "fortran.npy": lambda path, values: np.save(path, np.asfortranarray(values)),
    "swapped.npy": lambda path, values: np.save(path, values.astype(">f8")),
    "a.npz": lambda path, values: np.savez(path, values=values, rank=3),
    "packed.npz": lambda path, values: np.savez_compressed(path, values),
    "v5.mat": lambda path, values: scipy.io.savemat(path, {"Y": values, "note": "text", "rank": 3}),
    "v7.MAT": lambda path, values: scipy.io.savemat(path, {"s": {"Y": values}}, False, do_compression=True),
    "v73.mat": lambda path, values: save_mat_73(path, Y=values, rank=3.0),
    "plain.h5": save_hdf5,
    "chunked.hdf5": lambda path, values: save_hdf5(path, values, compression="gzip"),
    "v3.nc": lambda path, values: xr.DataArray(values, name="v").to_netcdf(path, engine="scipy"),
    "v4.nc": lambda path, values: xr.DataArray(values, name="v").to_netcdf(path, engine="h5netcdf"),
    "v2.zarr": lambda path, values: zarr.create_array(path, data=values, zarr_format=2),
    "v3.zarr": lambda path, values: zarr.create_array(path, data=values),
}
MATRIX_WRITERS = {
    "v4.mat": lambda path, values: scipy.io.savemat(path, {"Y": values}, format="4"),
    "dense.mtx": scipy.io.mmwrite,
}
SPARSE_WRITERS = {
    "a.npz": scipy.sparse.save_npz,
    "a.mtx": scipy.io.mmwrite,
    "v5.mat": WRITERS["v5.mat"],
    "v73.mat": WRITERS["v73.mat"],
}


@pytest.mark.parametrize("name", WRITERS | MATRIX_WRITERS)
def test_a_matrix_comes_back_exactly(tmp_path, name):
    (WRITERS | MATRIX_WRITERS)[name](tmp_path / name, MATRIX)
    assert_array_equal(io.read_matrix(tmp_path / name), MATRIX)
    assert io.read_matrix(tmp_path / name).dtype.isnative
    assert_array_equal(io.read(tmp_path / name), MATRIX)
    assert_array_equal(io.read(tmp_path / name, orientation="rows"), MATRIX.T)


@pytest.mark.parametrize("name", WRITERS)
def test_a_bare_cube_has_its_bands_last(tmp_path, cube, name):
    WRITERS[name](tmp_path / name, np.ascontiguousarray(cube.transpose(1, 2, 0)))
    data = pickle.loads(pickle.dumps(io.open_data(tmp_path / name)))
    assert_array_equal(data[:, 2:5, 1:3], cube[:, 2:5, 1:3])
    assert_array_equal(data, cube)
    assert "orientation='bands-first'" in data.attrs["notes"][0]
    assert io.open_data(tmp_path / name, orientation="bands-first").shape == (7, 6, 5)


@pytest.mark.parametrize("name", SPARSE_WRITERS)
def test_sparse_files_stay_sparse(tmp_path, name):
    SPARSE_WRITERS[name](tmp_path / name, scipy.sparse.csc_array(MATRIX))
    for read in (io.read_matrix, io.read):
        assert isinstance(read(tmp_path / name), scipy.sparse.csc_array)
        assert_array_equal(read(tmp_path / name).toarray(), MATRIX)


@pytest.mark.parametrize("name", [name for name in WRITERS | MATRIX_WRITERS if "zarr" not in name])
@pytest.mark.parametrize("kept", [0.02, 0.5, 0.95])
def test_a_truncated_file_is_refused_on_opening(tmp_path, refused, name, kept):
    path = tmp_path / name
    (WRITERS | MATRIX_WRITERS)[name](path, np.random.default_rng(0).random((20, 30)))
    os.truncate(path, int(kept * path.stat().st_size))
    refused("(?i)truncated|cannot be read", io.open_data, path)


def test_enormous_claims_are_refused(tmp_path, text_file, refused):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "a.npy")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", (10**6, 10**6), "f8", chunks=(100, 100))
    zarr.create_array(tmp_path / "a.zarr", shape=(10**6, 10**6), dtype="f8")
    text_file("%%MatrixMarket matrix coordinate real general\n9 9 1000000000000\n1 1 1\n", "a.mtx")
    for name in ("a.npy", "a.npz", "a.h5", "a.zarr", "a.mtx"):
        refused("claims", io.open_data, tmp_path / name)
    wide = text_file("%%MatrixMarket matrix coordinate real general\n9 900000000000 1\n1 1 1\n", "b.mtx")
    refused("the limit is 100,000,000", io.read_matrix, wide)


def test_sparse_indices_out_of_range_are_refused(tmp_path, refused):
    np.savez(tmp_path / "a.npz", format=b"csc", shape=(2, 1), data=[1.0], indices=[7], indptr=[0, 1])
    refused("cannot be read", io.read_matrix, tmp_path / "a.npz")


def test_nothing_is_unpickled(tmp_path, refused):
    objects = np.array([[{}, {}]], dtype=object)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", H=objects)
    zarr.create_array(tmp_path / "a.zarr", data=MATRIX, zarr_format=2)
    metadata = tmp_path / "a.zarr/.zarray"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"compressor": {"id": "pickle"}}))
    refused("pickled", io.read, tmp_path / "a.npy")
    refused("objects", io.read, tmp_path / "a.npz")
    refused("pickle", io.read, tmp_path / "a.zarr")


def test_several_matrices_are_listed_and_chosen_by_name(tmp_path, refused):
    path = tmp_path / "a:b.mat"
    scipy.io.savemat(path, {"W": MATRIX, "fit": {"H": MATRIX.T}, "z": MATRIX * 1j, "rank": 2})
    refused(r"W \(2 x 3\), fit/H \(3 x 2\); choose one by name, as in .*a:b.mat:W", io.read_matrix, path)
    refused("no variable 'V'; it holds W", io.read_matrix, f"{path}:V")
    refused("real numbers", io.read_matrix, f"{path}:z")
    assert_array_equal(io.read_matrix(f"{path}:w"), MATRIX)
    assert_array_equal(io.read_matrix(f"{path}:fit.H"), MATRIX.T)


@pytest.mark.parametrize(
    ("shape", "cause"), [((2, 0), "no values"), ((), "a matrix or a cube"), ((2,) * 4, "a cube")]
)
def test_other_shapes_are_refused(tmp_path, refused, shape, cause):
    np.save(tmp_path / "a.npy", np.ones(shape))
    refused(cause, io.read, tmp_path / "a.npy")


def test_what_is_not_a_data_file_is_refused(tmp_path, text_file, refused):
    refused("no such file", io.read, tmp_path / "absent.mat:Y")
    refused("folder", io.read, tmp_path)
    refused("path of a file", io.read, 3)
    refused("no variables or sheets", io.read, f"{text_file('1,2')}:Y")
    for name in ("a.mat", "a.npy", "a.npz", "a.nc", "a.xlsx", "a.xls", "a.mtx", "a.hdr", "a.tif"):
        refused(name, io.read, text_file("not this format " * 20, name))


@pytest.mark.parametrize("save", [lambda path, **named: scipy.io.savemat(path, named), save_mat_73])
@pytest.mark.parametrize("turned", [False, True])
def test_nrow_and_ncol_give_a_column_major_image(tmp_path, cube, save, turned):
    pixels = cube.reshape(5, -1, order="F")
    save(tmp_path / "a.mat", Y=pixels.T if turned else pixels, nRow=7.0, nCol=6.0)
    data = io.read(tmp_path / "a.mat")
    assert_array_equal(data, cube)
    assert data.attrs["pixel_order"] == "F"


def test_names_in_a_version_73_file(tmp_path):
    save_mat_73(tmp_path / "a.mat", M=MATRIX, cood=["tree", "water", "road"])
    assert io.read_library(tmp_path / "a.mat").material.values.tolist() == ["tree", "water", "road"]


@pytest.mark.parametrize("name", ["v3.nc", "v4.nc", "v2.zarr", "v3.zarr"])
@pytest.mark.parametrize("encoding", [{"dtype": "i2", "scale_factor": 0.5, "add_offset": 10.0}, {}], ids=str)
def test_cf_conventions_are_honoured(tmp_path, cube, name, encoding):
    cube[2, 1, 0] = np.nan
    coords = {
        "wavelength": ("wavelength", np.arange(5) / 10 + 0.4, {"units": "um"}),
        "lat": 50 - np.arange(7) / 4,
        "lon": 10 + np.arange(6) / 2,
    }
    scene = xr.DataArray(cube, coords, name="rho").transpose("lon", "wavelength", "lat").expand_dims("time")
    scene.encoding = {"_FillValue": -9999, **encoding}
    if name.endswith(".nc"):
        scene.to_netcdf(tmp_path / name, engine="scipy" if "3" in name else "h5netcdf")
    else:
        scene.to_zarr(tmp_path / name, zarr_format=int(name[1]), consolidated=False)
    data = io.read(tmp_path / name)
    assert_array_equal(data, cube)
    assert data.wavelength.values.tolist() == [400, 500, 600, 700, 800]
    assert data.attrs["transform"] == (0.5, 0, 9.75, 0, -0.25, 50.125)
    assert "WGS 84" in data.attrs["crs"]


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf", "zarr"])
def test_a_table_with_named_dimensions_keeps_its_labels(tmp_path, engine):
    table = xr.DataArray(MATRIX, {"sample": ["p", "q"], "type": ["a", "b", "cc"]}, name="counts")
    if engine == "zarr":
        table.to_zarr(path := tmp_path / "a.zarr", zarr_format=2, consolidated=False)
    else:
        table.to_netcdf(path := tmp_path / "a.nc", engine=engine)
    data = io.read(path)
    assert_array_equal(data, MATRIX.T)
    assert (data.band.values.tolist(), data["sample"].values.tolist()) == (["a", "b", "cc"], ["p", "q"])


def test_emit_layout(tmp_path, cube):
    cube[:, 0, 0] = -9999
    swath, (rows, columns) = ("downtrack", "crosstrack"), np.indices((7, 6))
    groups = {
        "/": xr.Dataset(
            {"reflectance": ((*swath, "bands"), cube.transpose(1, 2, 0), {"_FillValue": np.float32(-9999)})},
            # These describe the orthorectified grid, not the swath.
            attrs={"geotransform": [10, 0.1, 0, 50, 0, -0.1], "spatial_ref": "EPSG:4326"},
        ),
        "sensor_band_parameters": xr.Dataset(
            {
                "wavelengths": ("bands", [400.0, 500, 600, 700, 800], {"units": "nm"}),
                "fwhm": ("bands", [8.5] * 5),
                "good_wavelengths": ("bands", np.uint8([1, 1, 0, 1, 1])),
            }
        ),
        "location": xr.Dataset(
            {"lat": (swath, 50 - rows / 10), "lon": (swath, 10 + columns / 10), "elev": (swath, rows * 1.0)}
            | dict.fromkeys(("glt_x", "glt_y"), (("ortho_y", "ortho_x"), np.ones((9, 8), np.int32)))
        ),
    }
    xr.DataTree.from_dict(groups).to_netcdf(tmp_path / "EMIT_L2A_RFL.nc", engine="h5netcdf")
    data = io.read(tmp_path / "EMIT_L2A_RFL.nc")
    cube[:, 0, 0] = cube[2] = np.nan
    assert_array_equal(data, cube)
    assert (data.wavelength[1], data.fwhm[1]) == (500, 8.5)
    assert "transform" not in data.attrs
    assert_allclose(data.attrs["gcps"][-1], (6.5, 5.5, 10.5, 49.4))
    json.dumps(data.attrs)


def test_what_is_read_can_be_saved_by_xarray(geotiff, cube, tmp_path):
    data = io.read(geotiff(cube))[:, 2:, 1:]
    data.to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    again = io.read(tmp_path / "a.nc")
    assert_array_equal(again, data)
    assert_array_equal(again.x, data.x)


def test_reading_a_matrix_imports_nothing_heavy(tmp_path, text_file):
    np.save(tmp_path / "a.npy", MATRIX)
    np.savez(tmp_path / "a.npz", MATRIX)
    code = (
        "import sys; from unicone.io import read_matrix; [read_matrix(path) for path in sys.argv[1:]];"
        "print({'pandas', 'xarray', 'scipy', 'rasterio', 'h5py', 'numba'} & set(sys.modules))"
    )
    paths = [tmp_path / "a.npy", tmp_path / "a.npz", text_file("1,2")]
    assert subprocess.check_output([sys.executable, "-c", code, *paths], text=True).strip() == "set()"


def test_wavelengths_in_an_attribute_place_the_bands(tmp_path, cube):
    with h5py.File(tmp_path / "scene.h5", "w") as file:
        file["scene/cube"], file["other"] = cube, MATRIX
        file["scene/cube"].attrs["wavelengths"] = [400, 500, 600, 700, 800]
    data = io.read(f"{tmp_path}/scene.h5:scene")
    assert_array_equal(data, cube)
    assert data.wavelength[-1] == 800


def test_netcdf_3_marks_unsigned_numbers(tmp_path):
    stored = np.array([[1, 200, 255]], np.uint8).view(np.int8)
    array = xr.DataArray(stored, name="counts", attrs={"_Unsigned": "true", "_FillValue": np.int8(-1)})
    array.to_netcdf(tmp_path / "counts.nc", engine="scipy")
    assert_array_equal(io.read(tmp_path / "counts.nc"), [[1, 200, np.nan]])


def test_a_tall_matrix_says_how_it_is_taken(tmp_path):
    np.save(tmp_path / "X.npy", np.ones((9, 2)))
    assert "orientation='rows'" in io.read(tmp_path / "X.npy").attrs["notes"][0]
