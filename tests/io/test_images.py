import os
import pickle
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from unicone import io
from unicone.io.arrays import lazy, sources


@pytest.mark.parametrize("interleave", ["bsq", "bil", "BIP"])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">i2", "<u2", "<i4", ">f8"])
def test_envi_in_every_layout(envi, cube, interleave, dtype):
    header = envi(cube, interleave, dtype, offset=13)
    for path in (header, header.with_suffix(".img")):
        data = io.read(path)
        assert data.dims == ("band", "y", "x")
        assert_array_equal(data, cube)
    assert data.dtype == (np.float64 if dtype[1:] in ("i4", "f8") else np.float32)
    assert np.shares_memory(data.values, data.values.reshape(5, -1))


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("seek_bytes", [0, 2**15])
def test_any_selection_equals_numpy(envi, cube, monkeypatch, interleave, seek_bytes):
    monkeypatch.setattr(sources, "_SEEK_BYTES", seek_bytes)
    for module in (sources, lazy):
        monkeypatch.setattr(module, "PIECE_BYTES", 300)
    data = io.open_data(
        envi(cube, interleave, "<i2", "data gain values = {1, 2, 3, 4, 5}\nbbl = {1,1,0,1,1}")
    )
    expected = data.copy(data=cube * np.array([1, 2, np.nan, 4, 5])[:, None, None])

    def picks(size):
        # Early versions of xarray mistranslate an empty slice that runs backwards.
        slices = st.slices(size).filter(lambda part: range(size)[part] or (part.step or 1) > 0)
        return st.integers(-size, size - 1) | slices | st.lists(st.integers(0, size - 1), min_size=1)

    @given(picks(5), picks(7), picks(6))
    def check(band, y, x):
        assert_array_equal(data.variable[band, y, x].values, expected.variable[band, y, x].values)

    check()


def test_a_window_reads_only_its_rows(envi, cube, refused):
    header = envi(cube, "bil")
    data = io.open_data(header)
    os.truncate(header.with_suffix(".img"), cube[:, :2].nbytes)
    assert_array_equal(data.isel(y=slice(2)), cube[:, :2])
    refused("cut short", data.load)


@pytest.mark.parametrize("kind", ["envi", "geotiff"])
def test_windows_survive_pickling_and_threads(envi, geotiff, cube, monkeypatch, kind):
    path = envi(cube) if kind == "envi" else geotiff(cube, compress="deflate")
    monkeypatch.chdir(path.parent)
    data = io.open_data(path.name)
    monkeypatch.chdir(path.parent.parent)
    windows = [pickle.loads(pickle.dumps(data.variable[:, row % 7])) for row in range(28)]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(np.stack(list(pool.map(np.asarray, windows)), axis=1), np.tile(cube, (1, 4, 1)))


def test_no_data_bad_bands_and_scaling_are_honoured(envi, cube):
    cube[1, 2, 3] = -9999
    fields = (
        "data ignore value = -9999\nbbl = {1, 1, 1,\n 0.0, 1}\nreflectance scale factor = 100\n"
        "data gain values = {1, 2, 1, 1, 1}\ndata offset values = {0, 0, 5, 0, 0}\n"
        "wavelength units = Micrometers\nwavelength = {0.4174, 0.5, 0.6, 0.7, 0.8}\n"
        "fwhm = {.01,.01,.01,.01,.01}"
    )
    data = io.read(envi(cube, "bip", "<i2", fields))
    expected = cube.astype(float)
    expected[1] *= 2
    expected[2] += 5
    expected[1, 2, 3] = expected[3] = np.nan
    assert_array_equal(data, expected / 100)
    assert data.wavelength[0] == 417.4
    assert data.fwhm[0] == 10
    assert data.good.values.tolist() == [True, True, True, False, True]


def test_one_scaling_stated_twice_is_applied_once(envi, cube):
    fields = "reflectance scale factor = 10000\ndata gain values = {1e-4, 1e-4, 1e-4, 1e-4, 1e-4}"
    assert_allclose(io.read(envi(cube, fields=fields)), cube / 1e4, rtol=2e-7)


@pytest.mark.parametrize(
    ("dtype", "mark", "text"), [("<f4", -3.4028235e38, "-3.4028e+038"), ("<f4", -0.01, "-0.01")]
)
def test_no_data_as_the_header_rounds_it(envi, cube, dtype, mark, text):
    cube[0, 0, 0] = mark
    assert np.isnan(io.read(envi(cube, dtype=dtype, fields=f"data ignore value = {text}"))).sum() == 1


def test_no_data_outside_the_stored_type_marks_nothing(envi, cube):
    cube[0, 0, 0] = 2**16 - 9999
    assert_array_equal(io.read(envi(cube, dtype="<u2", fields="data ignore value = -9999")), cube)


def test_a_header_as_windows_saves_it(envi, cube):
    header = envi(cube, name="SCENE.IMG")
    text = header.read_bytes().upper().replace(b"\n", b"\r\n")
    header.unlink()
    header = header.with_name("SCENE.IMG.HDR")
    header.write_bytes(b"\xef\xbb\xbf" + text + b"; lines = 1\r\ndescription = {in \xb5m,\r\n bands = 9}\r\n")
    assert_array_equal(io.read(header), cube)
    assert_array_equal(io.read(header.with_name("SCENE.IMG")), cube)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("lines = 8", "claims 960 bytes but holds at most 840"),
        ("lines = 999999999999999", "truncated"),
        ("header offset = 4", "truncated"),
        ("lines = -7", "'lines' must be a whole number"),
        ("data type = 6", "real numbers"),
        ("interleave = xyz", "bsq, bil or bip"),
        ("wavelength = {1, 2}", "has 2 values, and should have 5"),
        ("wavelength = {1, 2,", "no closing brace"),
        ("reflectance scale factor = 0", "scale factor"),
        ("file compression = 1", "not supported"),
    ],
)
def test_a_wrong_header_is_refused_on_opening(envi, cube, refused, fields, cause):
    refused(cause, io.open_data, envi(cube, fields=fields))


def test_a_missing_partner_is_named(envi, cube, refused):
    header = envi(cube)
    image = header.with_suffix(".img").rename(header.with_name("other.img"))
    refused("data file is missing", io.read, header)
    refused("beside its .hdr", io.read, image)


@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"blockysize": 2},
        {"endianness": "big"},
        {"compress": "lzw"},
        {"nbits": 14},
        {"tiled": True, "blockxsize": 16, "blockysize": 16},
    ],
    ids=str,
)
def test_geotiff_in_every_layout(geotiff, cube, interleave, options):
    data = io.open_data(geotiff(cube.astype(np.uint16), interleave=interleave, **options))
    assert_array_equal(data[1:4, 2:5, 1:], cube[1:4, 2:5, 1:])
    assert_array_equal(data, cube)
    assert data.attrs["transform"] == (30, 0, 500_000, 0, -30, 4_000_000)
    assert data.x[0] == 500_015
    assert not options.get("tiled") or data.attrs["rows_per_read"] == data.attrs["columns_per_read"] == 16


def test_tiles_that_a_sparse_file_leaves_out_are_no_data(geotiff):
    values = np.full((2, 20, 40), -1, np.int16)
    values[:, 3, 20] = 7
    path = geotiff(values, nodata=-1, tiled=True, blockxsize=16, blockysize=16, sparse_ok=True)
    assert_array_equal(io.read(path), np.where(values < 0, np.nan, values))


def test_one_long_compressed_strip(geotiff):
    values = (np.arange(2 * 2500 * 3) % 251).astype(np.uint8).reshape(2, 2500, 3)
    assert_array_equal(io.read(geotiff(values, compress="deflate", blockysize=2500)), values)


@pytest.mark.parametrize("namespace", [None, "IMAGERY"])
def test_geotiff_tags_are_honoured(geotiff, cube, namespace):
    def edit(dataset):
        dataset.scales, dataset.offsets = [0.5] * 5, [0, 0, 0, 0, 1]
        for band in dataset.indexes:
            tag = "CENTRAL_WAVELENGTH_UM" if namespace else "wavelength"
            dataset.update_tags(band, ns=namespace, **{tag: band / 2})

    cube[:, 0, 0] = -1
    data = io.read(geotiff(cube, edit=edit, nodata=-1))
    expected = np.where(cube < 0, np.nan, cube / 2)
    expected[4] += 1
    assert_array_equal(data, expected)
    assert data.wavelength.values.tolist() == [500, 1000, 1500, 2000, 2500]


def test_an_alpha_band_masks_and_is_not_data(geotiff):
    values = np.full((4, 3, 2), 255, np.uint8)
    values[3, 1, 1] = 0
    data = io.read(geotiff(values, photometric="RGB", alpha="YES"))
    assert data.shape == (3, 3, 2)
    assert np.argwhere(np.isnan(data.values[0])).tolist() == [[1, 1]]


def test_a_fourth_band_of_bytes_is_data_although_gdal_calls_it_alpha(geotiff):
    values = np.arange(24, dtype=np.uint8).reshape(4, 3, 2)
    values[3, 0, 0] = 0
    assert_array_equal(io.read(geotiff(values)), values)


def test_the_pages_of_a_tiff_are_a_cube(tmp_path, cube, refused):
    from PIL import Image

    cube = np.concatenate([cube, cube + 1, cube + 2])
    first, *others = map(Image.fromarray, cube)
    first.save(path := tmp_path / "stack.tif", save_all=True, append_images=others)
    assert_array_equal(io.read(path), cube)
    assert_array_equal(io.open_data(path)[1:4, 2:5, 1:3], cube[1:4, 2:5, 1:3])
    assert_array_equal(io.read(path, orientation="bands-last"), cube.transpose(2, 0, 1))
    first.save(path, save_all=True, append_images=[first.resize((2, 2))])
    refused("page 2 is not", io.read, path)


def test_a_tiff_that_has_lost_its_scales_is_refused(geotiff, cube, refused):
    path = geotiff(cube, edit=lambda dataset: setattr(dataset, "scales", [0.5] * 5), compress="deflate")
    path.write_bytes(path.read_bytes()[:-100])
    refused("truncated", io.open_data, path)


def test_enmap_takes_its_bands_from_the_metadata_file(geotiff, cube):
    path = geotiff(cube.astype(np.int16), "ENMAP01-L2A-SPECTRAL_IMAGE.TIF", nodata=-32768)
    bands = "".join(
        f'<bandID number="{band}"><wavelengthCenterOfBand>{400 + 10 * band}</wavelengthCenterOfBand>'
        "<FWHMOfBand>6</FWHMOfBand><GainOfBand>0.0001</GainOfBand><OffsetOfBand>0</OffsetOfBand></bandID>"
        for band in range(1, 6)
    )
    path.with_name("ENMAP01-L2A-METADATA.XML").write_text(
        f"<level_X><specific><bandCharacterisation>{bands}</bandCharacterisation></specific></level_X>"
    )
    data = io.read(path)
    assert_allclose(data, cube / 1e4, rtol=2e-7)
    assert data.wavelength.values.tolist() == [410, 420, 430, 440, 450]


def test_the_header_of_an_envi_copy_is_not_applied_to_a_tiff(envi, geotiff, cube):
    envi(cube, fields="reflectance scale factor = 10")
    assert_array_equal(io.read(geotiff(cube)), cube)


@pytest.mark.parametrize("options", [{}, {"compress": "deflate"}, {"interleave": "band"}], ids=str)
def test_a_truncated_geotiff_is_refused_on_opening(geotiff, cube, refused, options):
    path = geotiff(cube, **options)
    os.truncate(path, path.stat().st_size - 20)
    refused("truncated", io.open_data, path)


@pytest.mark.parametrize("nodata", [None, -1])
@pytest.mark.parametrize("height", [8, 70, 60_000])
def test_a_geotiff_that_claims_more_rows_is_refused(geotiff, cube, refused, nodata, height):
    path = geotiff(cube, nodata=nodata)
    entry = struct.pack("<HHI", 257, 3, 1)
    path.write_bytes(
        path.read_bytes().replace(entry + struct.pack("<H", 7), entry + struct.pack("<H", height))
    )
    refused("truncated|cannot be read", io.open_data, path)


def test_only_local_files_are_read(geotiff, cube, tmp_path, monkeypatch, refused):
    monkeypatch.chdir(tmp_path)
    refused("only local files", io.read, "file://absent/scene.tif")
    refused("no such file", io.read, "/vsimem/scene.tif")
    for name in ("zip:scene.tif", "a?b#c!d.tif"):
        geotiff(cube, name)
        assert_array_equal(io.read(name), cube)


def test_a_virtual_raster_is_not_followed(tmp_path, refused):
    (tmp_path / "a.tif").write_text(
        '<VRTDataset rasterXSize="1" rasterYSize="1"><VRTRasterBand/></VRTDataset>'
    )
    refused("cannot be read", io.read, tmp_path / "a.tif")


def test_a_mask_has_one_band(geotiff, cube, tmp_path, refused):
    assert_array_equal(io.read_mask(geotiff(cube[:1])), cube[0])
    refused("one band, not 5", io.read_mask, geotiff(cube))
    np.save(tmp_path / "mask.npy", [True, False])
    assert io.read_mask(tmp_path / "mask.npy").tolist() == [True, False]
