"""What named arrays mean, in a file and in memory: CF, undeclared fill, NEON and PRISMA."""

import io as streams
import struct
import zlib

import h5py
import numpy as np
import pytest
import scipy.io
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import warp
from rasterio.crs import CRS

from unicone import io

TRANSFORM = (30, 0, 299_985, 0, -30, 5_000_015)
UTM_33 = {
    "grid_mapping_name": "transverse_mercator",
    "longitude_of_central_meridian": 15.0,
    "latitude_of_projection_origin": 0.0,
    "scale_factor_at_central_meridian": 0.9996,
    "false_northing": 0.0,
}


def notes(data):
    return " ".join(data.attrs["notes"])


def scene(values, mapping=None, unit=("m", 1), first=500.5, **attrs):
    mapping = mapping or {"crs_wkt": CRS.from_epsg(32633).to_wkt()}
    bands, rows, columns = map(np.arange, values.shape)
    coords = {
        "channel": ("channel", first + 100 * bands, {"standard_name": "radiation_wavelength", "units": "nm"}),
        "y": ("y", (5e6 - 30 * rows) / unit[1], {"units": unit[0]}),
        "x": ("x", (3e5 + 30 * columns) / unit[1], {"units": unit[0]}),
    }
    cube = (("channel", "y", "x"), values, {"grid_mapping": "crs"} | attrs)
    return xr.Dataset({"cube": cube, "crs": ((), 0, mapping)}, coords)


@pytest.fixture(params=["netcdf4", "netcdf3", "zarr", "decoded", "undecoded", "dask"])
def reread(request, tmp_path):
    """Saves a Dataset, and reads it by name or through xarray."""

    def read(dataset, **options):
        if request.param == "zarr":
            dataset.to_zarr(path := tmp_path / "a.zarr", consolidated=False, **options)
            return io.read(path)
        engine = "scipy" if request.param == "netcdf3" else "h5netcdf"
        dataset.to_netcdf(path := tmp_path / "a.nc", engine=engine, **options)
        if request.param.startswith("netcdf"):
            return io.read(path)
        with xr.open_dataset(path, engine=engine, decode_cf=request.param == "decoded") as opened:
            if request.param == "dask":
                pytest.importorskip("dask")
                opened = opened.chunk(channel=2, y=4)
            return io.as_data(opened).load()

    return read


def test_packed_coordinates_are_unpacked(reread, cube):
    packed = {"dtype": "i2", "_FillValue": -1}
    encoding = {
        "channel": packed | {"scale_factor": 0.1},
        "x": packed | {"scale_factor": 30, "add_offset": 3e5},
    }
    data = reread(scene(cube), encoding=encoding)
    assert_allclose(data.wavelength, 500.5 + 100 * np.arange(5))
    assert_allclose(data.attrs["transform"], TRANSFORM)


@pytest.mark.parametrize("unit", [("km", 1000), ("m", 1)])
@pytest.mark.parametrize("as_text", [True, False])
def test_a_grid_is_placed_by_its_units_and_its_mapping(reread, cube, unit, as_text):
    mapping = None if as_text else UTM_33 | {"false_easting": 5e5 / unit[1]}
    data = reread(scene(cube, mapping, unit, grid_mapping="other: lat lon crs: x y"))
    assert_allclose(data.attrs["transform"], TRANSFORM)
    assert_allclose(warp.transform(data.attrs["crs"], "EPSG:32633", [3e5], [5e6]), [[3e5], [5e6]], atol=0.01)


def test_a_mapping_that_is_not_understood_is_noted(reread, cube):
    data = reread(scene(cube, {"grid_mapping_name": "unheard_of"}))
    assert "crs" not in data.attrs
    assert "not understood" in notes(data)


def test_unsigned_numbers_with_their_fill_and_range(reread, cube):
    stored = (cube + 50_000).astype(np.uint16)
    stored[0, 0, :2] = 65535, 65533
    attrs = {"_Unsigned": "true", "_FillValue": np.int16(-1), "valid_range": np.int16([0, -6])}
    data = reread(scene(stored.view(np.int16), scale_factor=0.5, **attrs))
    assert_allclose(data, np.where(stored > 65530, np.nan, stored / 2))
    assert "valid range" in notes(data)


def test_floats_are_scaled_too(reread, cube):
    assert_allclose(reread(scene(cube, scale_factor=0.5, add_offset=-2.0)), cube / 2 - 2)


def test_bands_may_be_described_by_attributes(cube):
    attrs = {"wavelength": [0.4, 0.5, 0.6, 0.7, 0.8], "bbl": [1, 0, 1, 1, 1], "scales": (1, 2, 3, 4, 5)}
    data = io.as_data(xr.DataArray(cube, attrs=attrs))
    assert_array_equal(data, cube * np.array([1, np.nan, 3, 4, 5])[:, None, None])
    assert "1 of the bands (500 nm)" in notes(data)


def test_a_range_that_arithmetic_has_outdated_is_not_applied(cube):
    assert_array_equal(io.as_data(scene(cube, valid_range=[0.0, 1.0])), cube)


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
@pytest.mark.parametrize(("dtype", "fill"), [("f4", 9.969209968386869e36), ("i2", -32767)])
def test_netcdf_s_default_fill_is_no_data(tmp_path, cube, engine, dtype, fill):
    stored = cube.astype(dtype)
    stored[1, 2, 3], cube[1, 2, 3] = fill, np.nan
    scene(stored).to_netcdf(tmp_path / "a.nc", engine=engine, encoding={"cube": {"_FillValue": None}})
    assert_array_equal(io.read(tmp_path / "a.nc"), cube)


def test_large_integers_stay_exact_under_the_default_fill(tmp_path):
    matrix = np.array([[2**62 + 1, 0], [0, 1]])
    xr.Dataset({"H": (("a", "b"), matrix)}).to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    assert io.read_matrix(tmp_path / "a.nc").tolist() == matrix.tolist()


@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_each_group_has_its_own_coordinates(tmp_path, cube, name):
    other = scene(cube, {"crs_wkt": CRS.from_epsg(32632).to_wkt()}, first=1500)
    bare = xr.Dataset({"cube": (("band", "row", "column"), cube)})
    tree = xr.DataTree.from_dict({"a": scene(cube), "b": other.assign_coords(x=other.x + 7), "c": bare})
    if name == "a.nc":
        tree.to_netcdf(tmp_path / name, engine="h5netcdf")
    else:
        tree.to_zarr(tmp_path / name, consolidated=False)
    data = io.read(f"{tmp_path / name}:b/cube")
    assert (data.wavelength[0], data.x[0], CRS.from_wkt(data.attrs["crs"]).to_epsg()) == (
        1500,
        300_007,
        32632,
    )
    assert "wavelength" not in io.read(f"{tmp_path / name}:c/cube").coords


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"fletcher32": True}], ids=str)
def test_deflated_chunks_agree_with_hdf5_s_own_reading(tmp_path, options):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        node = file.create_dataset("a", (70, 90, 12), ">f4", chunks=(40, 50, 5), compression=1, **options)
        node[:, :45] = np.random.default_rng(0).random((70, 45, 12))
        expected = node[...].transpose(2, 0, 1)
    assert_array_equal(io.open_data(tmp_path / "a.h5")[3:, 30:, 20:], expected[3:, 30:, 20:])


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("options", [{}, {"compressors": None}, {"order": "F"}, {"dtype": ">f4"}], ids=str)
def test_chunks_agree_with_zarr_s_own_reading(tmp_path, cube, version, options):
    if version == 3 and "order" in options:
        options = {"shards": (4, 8, 4)}
    layout = {"shape": cube.shape, "chunks": (2, 4, 4), "dtype": "f4", "fill_value": 3, **options}
    array = zarr.create_array(tmp_path / "a", zarr_format=version, attributes={"_FillValue": "NaN"}, **layout)
    array[:3] = cube[:3]
    assert_array_equal(io.open_data(tmp_path / "a", orientation="bands-first")[1:, 2:], array[1:, 2:])


@pytest.mark.parametrize("interleave", ["bsq", "bip"])
@pytest.mark.parametrize(("dtype", "fill"), [("<i2", -9999), ("<f4", -50), ("<f4", -0.005), ("<u2", 65535)])
@pytest.mark.parametrize("gains", [1, [0.1, 0.2, 0.3, 0.4, 0.5]])
def test_whole_pixels_of_undeclared_fill_are_no_data(envi, cube, interleave, dtype, fill, gains):
    gains = np.broadcast_to(gains, 5)
    cube[:, 3, 1:3] = cube[:3, 5, 5] = fill
    cube[4] = 7
    fields = f"bbl = {{1,1,1,1,0}}\ndata gain values = {{{','.join(map(str, gains))}}}"
    header, expected = envi(cube, interleave, dtype, fields), cube * gains[:, None, None]
    expected[:, 3, 1:3] = expected[4] = np.nan
    data = io.open_data(header)
    for window in (np.s_[0], np.s_[:3, 3:], np.s_[:]):
        assert_allclose(data[window], expected[window], rtol=1e-6)
    assert f"({fill})" in io.notes_of(data[:, 1:])[-1]
    assert f"({fill})" in notes(io.read(header))


def test_fill_in_memory_is_no_data_and_the_caller_s_array_is_left_alone(cube):
    cube[:, 0, 0] = -9999
    for given in (cube, xr.DataArray(cube, dims=("band", "y", "x"))):
        data = io.as_data(given, orientation="bands-first")
        assert_array_equal(data, np.where(cube < 0, np.nan, cube))
        assert "-9999" in notes(data)
    assert cube[0, 0, 0] == -9999


@pytest.mark.parametrize(("value", "attrs"), [(-2, {}), (0, {}), (255, {}), (-9999, {"add_offset": 1e4})])
def test_flat_pixels_that_could_be_measured_are_data(cube, value, attrs):
    cube[:, 0, 0] = value
    assert not np.isnan(io.as_data(xr.DataArray(cube, dims=("band", "y", "x"), attrs=attrs))).any()


def test_a_whole_neon_tile(tmp_path):
    stored = np.random.default_rng(0).integers(0, 9000, (6, 6, 6), np.int16)
    stored[0, 0] = -9999
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("SITE/Reflectance")
        group.attrs.update(Band_Window_1_Nanometers=[1340, 1445], Band_Window_2_Nanometers=[1790, 1955])
        group["Reflectance_Data"] = stored
        group["Reflectance_Data"].attrs.update(Scale_Factor=10000.0, Data_Ignore_Value=-9999.0)
        group["Metadata/Spectral_Data/Wavelength"] = [500.0, 1400, 1600, 1800, 1900, 2200]
        group["Metadata/Ancillary_Imagery/Weather_Quality_Indicator"] = np.zeros((6, 6, 3), "u1")
        group["Metadata/Logs/Table"] = np.zeros((2, 9))
        place = "UTM, 1.0, 1.0,  257000.00,  4112000.0, 1.0, 1.0, 11, North, WGS-84, units=Meters, 0"
        group["Metadata/Coordinate_System/Map_Info"] = place
        group["Metadata/Coordinate_System/EPSG Code"] = "32611"
    data, expected = io.read(tmp_path / "a.h5"), np.where(stored < 0, np.nan, stored / 1e4).transpose(2, 0, 1)
    expected[[1, 3, 4]] = np.nan
    assert_allclose(data, expected, rtol=1e-6)
    assert data.attrs["transform"] == (1, 0, 257_000, 0, -1, 4_112_000)
    assert CRS.from_wkt(data.attrs["crs"]).to_epsg() == 32611
    assert "3 of the bands (1400, 1800 to 1900 nm)" in notes(data)


@pytest.mark.parametrize("level", ["L1", "L2D"])
def test_prisma_s_two_cubes_are_one_image(tmp_path, level):
    stored = np.random.default_rng(0).integers(1, 60_000, (4, 7, 3), np.uint16)
    stored[0, :, 0] = stored[1, 1, 1] = 0
    centres = np.float32([0, 950, 600, 400, 2400, 940, 0])
    with h5py.File(path := tmp_path / "a.he5", "w") as file:
        for swath in ("HCO", "HRC")[: 1 + (level == "L1")]:
            group = file.create_group(f"HDFEOS/SWATHS/PRS_{level}_{swath}")
            group["Data Fields/VNIR_Cube"], group["Data Fields/SWIR_Cube"] = stored[:, :4], stored[:, 4:]
            group["Data Fields/VNIR_PIXEL_L2_ERR_MATRIX"] = np.zeros((4, 4, 3), "u1")
            for name, degrees in zip(("Latitude", "Longitude"), np.mgrid[:4, :3] + 10.0, strict=True):
                group[f"Geolocation Fields/{name}_VNIR"] = degrees
        file.attrs.update(List_Cw_Vnir=centres[:4], List_Cw_Swir=centres[4:])
        file.attrs.update(List_Fwhm_Vnir=[0, 9, 9, 9], List_Fwhm_Swir=[11, 11, 0])
        if level == "L1":
            file.attrs.update(ScaleFactor_Vnir=100, Offset_Vnir=0, ScaleFactor_Swir=50, Offset_Swir=1)
            physical = np.hstack([stored[:, :4] / 100, stored[:, 4:] / 50 - 1])
        else:
            file.attrs.update(L2ScaleVnirMin=0, L2ScaleVnirMax=1, L2ScaleSwirMin=0.1, L2ScaleSwirMax=0.6)
            file.attrs.update(Product_ULcorner_easting=3e5, Product_ULcorner_northing=5e6, Epsg_Code=32633)
            file.attrs.update(Product_LRcorner_easting=3e5 + 60, Product_LRcorner_northing=5e6 - 90)
            physical = np.hstack([stored[:, :4] / 65535, 0.1 + stored[:, 4:] / 65535 / 2])
    physical[0, :, 0] = np.nan
    data = io.read(path)
    assert_allclose(data, physical.transpose(1, 0, 2)[[3, 2, 5, 1, 4]])
    assert data.wavelength.values.tolist() == [400, 600, 940, 950, 2400]
    assert data.fwhm.values.tolist() == [9, 9, 11, 9, 11]
    assert (
        data.attrs["gcps"][-1] == (3.5, 2.5, 12, 13)
        if level == "L1"
        else data.attrs["transform"] == TRANSFORM
    )
    part = io.read(f"{path}:PRS_{level}_HCO/Data Fields/VNIR_Cube", orientation="bands-last")
    assert_allclose(part, physical.transpose(1, 0, 2)[1:4], rtol=1e-6)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(("place", "byte"), [(176, 0x33), (176, 14), (176, 0), (145, 8), (144, 5)])
def test_a_damaged_mat_file_is_refused_before_scipy_sees_it(tmp_path, refused, compressed, place, byte):
    scipy.io.savemat(stream := streams.BytesIO(), {"Y": np.ones((12, 80))})
    content = bytearray(stream.getvalue())
    content[place] = byte
    if compressed:
        packed = zlib.compress(content[128:])
        content[128:] = struct.pack("<II", 15, len(packed)) + packed
    (tmp_path / "a.mat").write_bytes(content)
    refused("damaged", io.read_matrix, tmp_path / "a.mat")
