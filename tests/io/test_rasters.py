"""TIFF and ENVI files as their makers mean them."""

import os

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio.enums import ColorInterp

from unicone import io
from unicone.io.formats.rasters import tiff_blocks


def notes(data):
    return " ".join(data.attrs["notes"])


@pytest.mark.parametrize(
    ("bands", "dtype", "nodata"),
    [(1, "u1", None), (3, "u2", None), (5, "u2", None), (30, "i2", None), (3, "f4", None), (3, "u2", 9)],
)
@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_alpha_masks_any_number_of_bands(tmp_path, bands, dtype, nodata, interleave):
    values = np.random.default_rng(0).integers(10, 200, (bands + 1, 8, 6)).astype(dtype)
    values[-1], values[-1, :3], values[-1, 3, 0] = 255, 0, 128
    layout = {"count": bands + 1, "height": 8, "width": 6, "dtype": values.dtype, "interleave": interleave}
    place = rasterio.Affine(30, 0, 0, 0, -30, 0)
    with rasterio.open(path := tmp_path / "a.tif", "w", nodata=nodata, transform=place, **layout) as file:
        file.colorinterp = [ColorInterp.gray, *[ColorInterp.undefined] * (bands - 1), ColorInterp.alpha]
        file.write(values)
    data = io.open_data(path)
    assert_array_equal(data[:, 2:5, 1:], np.where(values[-1] > 0, values[:-1], np.nan)[:, 2:5, 1:])
    assert f"Band {bands + 1} is alpha" in notes(data)


@pytest.mark.parametrize("blank", [np.s_[20], np.s_[2:], np.s_[:]], ids=["a row", "nearly all", "all"])
def test_near_infrared_is_not_alpha_however_much_is_blank(geotiff, blank):
    values = np.random.default_rng(0).integers(20, 256, (4, 41, 40)).astype(np.uint8)
    values[3, blank] = 0
    data = io.read(geotiff(values))
    assert_array_equal(data, values)
    assert "so it is data" in notes(data)


@pytest.mark.parametrize("options", [{"tiled": True, "blockxsize": 16, "blockysize": 16}, {"blockysize": 16}])
@pytest.mark.parametrize("compress", [None, "deflate"])
def test_blocks_left_out_are_zeros_without_a_no_data_value(geotiff, options, compress):
    values = np.ones((3, 48, 32), np.int16)
    values[:, :16] = values[:, 32:] = 0
    assert_array_equal(io.read(geotiff(values, sparse_ok=True, compress=compress, **options)), values)


@pytest.mark.parametrize("options", [{}, {"bigtiff": "yes", "endianness": "big"}], ids=str)
def test_overviews_and_masks_are_not_pages(geotiff, cube, options):
    def edit(dataset):
        dataset.write_mask(cube[0] > 5000)
        dataset.build_overviews([2])

    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        path = geotiff(cube, edit=edit, **options)
    assert_array_equal(io.read(path), np.where(cube[0] > 5000, cube, np.nan))


def test_widths_survive_gdal_s_conversion_from_envi(envi, cube, tmp_path):
    fields = "wavelength units = nm\nwavelength = {500,600,700,800,900}\nfwhm = {10,11,12,13,14}"
    if rasterio.gdal_version().startswith(("3.9", "3.8")):
        pytest.skip("GDAL keeps the widths from 3.10")
    rasterio.shutil.copy(envi(cube, fields=fields).with_suffix(".img"), tmp_path / "b.tif", driver="GTiff")
    assert io.read(tmp_path / "b.tif").fwhm.values.tolist() == [10, 11, 12, 13, 14]


def save_pages(path, pages, description, **options):
    first, *others = map(Image.fromarray, pages)
    first.save(path, save_all=True, append_images=others, description=description, **options)
    return path


OME = '<OME><Image><Pixels DimensionOrder="XYZCT" SizeC="3" SizeT="2" SizeZ="2"/></Image></OME>'


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize(
    ("description", "axes"),
    [
        ("ImageJ=1.54f\nimages=12\nchannels=3\nslices=2\nframes=2\nhyperstack=true\n", (1, 2, 0, 3, 4)),
        (OME, (1, 0, 2, 3, 4)),
        ('{"shape": [3, 2, 2, 4, 5], "axes": "CTZYX"}', (0, 1, 2, 3, 4)),
    ],
    ids=["ImageJ", "OME", "tifffile"],
)
def test_the_channels_of_a_hyperstack_are_its_bands(tmp_path, description, axes, compression):
    stack = np.random.default_rng(0).random((3, 2, 2, 4, 5), np.float32)
    pages = stack.transpose(axes).reshape(12, 4, 5)
    data = io.open_data(save_pages(tmp_path / "a.tif", pages, description, compression=compression))
    assert_array_equal(data[1:, 3:9, 1:], stack.reshape(3, 16, 5)[1:, 3:9, 1:])
    assert_array_equal(data, stack.reshape(3, 16, 5))
    assert "3 channels" in notes(data)


def test_a_stack_that_hides_its_bands_is_refused(tmp_path, refused):
    pages, path = np.ones((6, 4, 5), np.uint8), tmp_path / "a.tif"
    refused("3 slices and 2 frames", io.read, save_pages(path, pages, "ImageJ=1\nslices=3\nframes=2\n"))
    refused("but has 6 pages", io.read, save_pages(path, pages, "ImageJ=1\nchannels=4\nslices=2\n"))
    os.truncate(save_pages(path, pages, ""), 600)
    refused("truncated", io.read, path)


def test_imagej_may_describe_only_the_first_page(tmp_path, cube, refused):
    path = save_pages(tmp_path / "a.tif", cube[:1], "ImageJ=1.54f\nimages=5\nslices=5\n")
    refused("truncated", io.read, path)
    head = path.read_bytes().partition(cube[0].tobytes())[0]
    path.write_bytes(head + cube.tobytes())
    assert_array_equal(io.read(path), cube)


@pytest.mark.parametrize("ending", [".TIF", "_COG.tiff", ".BIL", ".JP2", "_VNIR.TIF", "_SWIR.BSQ"])
def test_every_delivery_of_enmap_uses_its_metadata(envi, geotiff, cube, tmp_path, ending):
    bands = {"_V": np.s_[:2], "_S": np.s_[2:]}.get(ending[:2], np.s_[:])
    cube[:, 0] = 0
    stored, path = cube[bands].astype(np.uint16), tmp_path / f"E-SPECTRAL_IMAGE{ending}"
    if path.suffix in (".BIL", ".BSQ"):
        envi(stored, path.suffix[1:], "<u2", name=path.name)
    elif path.suffix == ".JP2":
        rasterio.shutil.copy(geotiff(stored), path, driver="JP2OpenJPEG", reversible="yes", quality=100)
    else:
        geotiff(stored, path.name)
    assert "METADATA.XML is missing" in notes(io.read(path))
    listed = "".join(
        f"<bandID><wavelengthCenterOfBand>{400 + band}</wavelengthCenterOfBand><FWHMOfBand>6</FWHMOfBand>"
        f"<GainOfBand>{band}</GainOfBand><OffsetOfBand>0.5</OffsetOfBand></bandID>"
        for band in range(1, 6)
    )
    (tmp_path / "E-METADATA.xml").write_text(
        "<level_X><specific><numberOfSWIRBands>3</numberOfSWIRBands><numberOfVNIRBands>2</numberOfVNIRBands>"
        f"<backgroundValue>0</backgroundValue><bandCharacterisation>{listed}</bandCharacterisation>"
        "</specific></level_X>"
    )
    data, gains = io.read(path), np.arange(1, 6)
    assert_allclose(data, np.where(cube, cube * gains[:, None, None] + 0.5, np.nan)[bands])
    assert_array_equal(data.wavelength, 400 + gains[bands])
    assert "E-METADATA.xml" in notes(data)


def test_emit_s_good_wavelengths_are_a_bad_band_list(envi, cube):
    data = io.read(envi(cube, fields="good_wavelengths = { 1.0 , 0.0 , 1.0 , 1.0 , 1.0 }\nbbl = {1,1,1,0,1}"))
    assert np.isnan(data.values).all(axis=(1, 2)).tolist() == [False, True, False, True, False]


def test_comments_may_stand_inside_a_list(envi, cube):
    data = io.read(envi(cube, fields="wavelength = {\n500,\n; second {detector}\n600, 700,\n ; 3\n800, 900}"))
    assert data.wavelength.values.tolist() == [500, 600, 700, 800, 900]


@pytest.mark.parametrize("gap", [", ", ",\n"])
def test_a_name_may_hold_a_comma(envi, cube, gap):
    names = ["a", "K,Na", "c", "d", "e"]
    assert io.read(envi(cube, fields=f"band names = {{{gap.join(names)}}}")).band.values.tolist() == names
    assert "band names are not used" in notes(
        io.read(envi(cube, fields=f"band names = {{{','.join(names)}}}"))
    )


def test_a_missing_interleave_is_refused_where_it_matters(envi, cube, refused):
    refused("no 'interleave'", io.read, envi(cube, fields="interleave ="))
    assert_array_equal(io.read(envi(cube[:1], fields="interleave =")), cube[:1])


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("line", [np.s_[:, :, :1], np.s_[:, :1]], ids=["column", "row"])
def test_an_image_of_one_line_is_a_library(envi, cube, interleave, line):
    assert_array_equal(io.read_library(envi(cube[line], interleave)), cube[line].reshape(5, -1))


@pytest.mark.parametrize("dtype", ["i2", "f4"])
@pytest.mark.parametrize(
    "options",
    [{"compress": "zstd"}, {"compress": "deflate", "predictor": 2}, {"predictor": 2, "endianness": "big"}],
    ids=str,
)
def test_large_tiles_are_decoded_as_gdal_would(geotiff, monkeypatch, dtype, options):
    monkeypatch.setattr(tiff_blocks, "_LARGE_TILE_BYTES", 0)
    values = np.random.default_rng(0).integers(-9, 30_000, (5, 40, 70)).astype(dtype)
    path = geotiff(values, tiled=True, blockxsize=32, blockysize=16, **{"compress": "deflate"} | options)
    assert_array_equal(io.open_data(path)[1:, 9:, 20:], values[1:, 9:, 20:])
