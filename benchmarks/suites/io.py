"""Reading and writing files. They are in the page cache, so a plain read is as fast as it can be."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import scipy.io
import spectral
import xarray as xr

from benchmarks.harness import Row, measure
from unicone import io
from unicone.synthetic import smooth_spectra, sparse_abundances

BANDS = 200
ROWS_A_READ = 16
PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 0, 0, -30, 0)}
AXES = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}


def cube(rows, columns=1000):
    return np.random.default_rng(rows).random((BANDS, rows, columns), np.float32)


def save_envi(path, values, interleave):
    values.transpose(AXES[interleave]).copy().tofile(path)
    sizes = "bands = {}\nlines = {}\nsamples = {}\n".format(*values.shape)
    fields = f"data type = 4\ninterleave = {interleave}\nbyte order = 0\ndata ignore value = -9999\n"
    path.with_suffix(".hdr").write_text(f"ENVI\n{sizes}{fields}")


def save_geotiff(path, values, **options):
    layout = dict(zip(("count", "height", "width"), values.shape, strict=True))
    with rasterio.open(
        path, "w", "GTiff", dtype=values.dtype, nodata=-9999, **layout, **PLACE, **options
    ) as file:
        file.write(values)


def save_named(path, values):
    data = xr.DataArray(values.transpose(1, 2, 0), dims=("y", "x", "band"), name="reflectance")
    if path.suffix == ".nc":
        data.to_netcdf(path, engine="h5netcdf")
    else:
        data.encoding = {"chunks": (ROWS_A_READ, 250, BANDS), "compressors": None}
        data.to_zarr(path, consolidated=False)


def stream(path, step=None):
    data = io.open_data(path)
    step = step or max(ROWS_A_READ, data.attrs["rows_per_read"])
    for top in range(0, data.shape[1], step):
        data.variable[:, top : top + step].load()


def stream_by_gdal(path):
    with warnings.catch_warnings(action="ignore"), rasterio.open(path) as file:
        step = max(ROWS_A_READ, file.block_shapes[0][0])
        for top in range(0, file.height, step):
            file.read(window=((top, top + step), (0, file.width)))


def stream_by_xarray(path):
    options = {"engine": "zarr", "consolidated": False} if path.suffix == ".zarr" else {"engine": "h5netcdf"}
    with xr.open_dataarray(path, chunks=None, cache=False, **options) as data:
        for top in range(0, data.shape[0], ROWS_A_READ):
            data.variable[top : top + ROWS_A_READ].load()


def stream_by_numpy(path):
    values = np.load(path, mmap_mode="r")
    for top in range(0, len(values), ROWS_A_READ):
        np.array(values[top : top + ROWS_A_READ])


PEERS = {
    **dict.fromkeys((".img", ".tif"), ("rasterio", stream_by_gdal)),
    **dict.fromkeys((".nc", ".zarr"), ("xarray", stream_by_xarray)),
    ".npy": ("NumPy's memory map", stream_by_numpy),
}


def plain_read(path):
    buffer = bytearray(2**24)
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb", buffering=0) as opened:
            while opened.readinto(buffer):
                pass


def bench_streaming():
    savers = {
        **{f"ENVI {name}": (".img", partial(save_envi, interleave=name)) for name in AXES},
        "GeoTIFF, strips": (".tif", save_geotiff),
        "GeoTIFF, tiles": (".tif", partial(save_geotiff, tiled=True, blockxsize=128, blockysize=128)),
        ".npy": (".npy", lambda path, values: np.save(path, values.transpose(1, 2, 0).copy())),
        "NetCDF": (".nc", save_named),
        "Zarr": (".zarr", save_named),
    }
    for rows, names in ((2, ["ENVI bil"]), (256, savers), (2560, ["ENVI bil"])):
        values = cube(rows)
        for name in names:
            suffix, save = savers[name]
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"scene{suffix}")
                save(path, values)
                ours, plain = measure(partial(stream, path)), measure(partial(plain_read, path))
                peer, call = PEERS[suffix]
                theirs = measure(partial(call, path))
            size, note = f"{values.nbytes / 1e6:,.0f} MB", f"{ours.seconds / plain.seconds:.1f}x a plain read"
            yield Row("io.open_data", f"{name}, {size} in blocks", ours, peer, theirs, note=note)


def bench_large_chunks():
    """The peer is the format's own library, reading the whole image into memory."""
    values = (cube(512, 512) * 1000).astype(np.int16)
    with tempfile.TemporaryDirectory() as folder:
        tiff, netcdf = Path(folder, "scene.tif"), Path(folder, "scene.nc")
        save_geotiff(tiff, values, tiled=True, blockxsize=512, blockysize=512, compress="zstd", zstd_level=1)
        encoding = {"cube": {"zlib": True, "complevel": 1, "chunksizes": (1, 512, 512)}}
        xr.Dataset({"cube": (("band", "y", "x"), values)}).to_netcdf(netcdf, encoding=encoding)

        def by_rasterio():
            with rasterio.open(tiff) as file:
                file.read()

        for name, path, peer, whole in (
            ("GeoTIFF, compressed 512 x 512 tiles", tiff, "rasterio", by_rasterio),
            ("NetCDF, a compressed chunk a band", netcdf, "xarray", lambda: xr.load_dataset(netcdf).sizes),
        ):
            ours = measure(partial(stream, path, 4 * ROWS_A_READ))
            yield Row("io.open_data", f"{name}, {values.nbytes / 1e6:,.0f} MB", ours, peer, measure(whole))


def bench_read():
    with tempfile.TemporaryDirectory() as folder:
        for rows in (1, 50, 500):
            path = Path(folder, f"{rows}.img")
            save_envi(path, cube(rows), "bil")
            peer = measure(lambda path=path: spectral.envi.open(path.with_suffix(".hdr")).load().shape)
            ours = measure(lambda path=path: io.read(path).shape)
            yield Row("read", f"ENVI, {BANDS} x {rows} x 1,000", ours, "spectral", peer)


def bench_matrices():
    with tempfile.TemporaryDirectory() as folder:
        n = 500_000
        H = sparse_abundances(6, n, 3, seed=41)
        scipy.io.savemat(path := Path(folder, "H.mat"), {"H": H})
        peer = measure(partial(scipy.io.loadmat, path))
        yield Row(
            "io.read_matrix", f".mat, 6 x {n:,}", measure(partial(io.read_matrix, path)), "loadmat", peer
        )


def bench_libraries():
    fine, centres = np.arange(350.0, 2501), np.linspace(400, 2450, BANDS)
    data = io.as_data(xr.DataArray(np.ones((BANDS, 1)), {"wavelength": centres}, ("wavelength", "sample")))
    for r in (5, 500, 5000):
        library = pd.DataFrame(smooth_spectra(len(fine), r, seed=41), fine)
        ours = measure(lambda library=library: io.align_library(io.read_library(library), data))
        peer = measure(lambda library=library: spectral.BandResampler(fine, centres)(library.to_numpy()))
        yield Row("io.align_library", f"{r:,} spectra, 2,151 to {BANDS} bands", ours, "spectral", peer)


def bench_library_maps():
    """20 of the layers have values. The peer is rasterio with its own defaults for Deflate."""
    rng = np.random.default_rng(41)
    present = rng.random((548, 548), np.float32) * (rng.random((548, 548)) < 0.15)
    layers = [present if index % 25 == 0 else np.zeros_like(present) for index in range(498)]
    layout = {"count": 498, "height": 548, "width": 548, "dtype": "float32", "interleave": "band"}

    def by_rasterio(path):
        with rasterio.open(path, "w", "GTiff", compress="deflate", **layout, **PLACE) as file:
            for band, layer in enumerate(layers, 1):
                file.write(layer, band)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "maps.tif")
        ours = measure(lambda: io.write_maps(path, iter(layers), range(498)))
        note = f"{path.stat().st_size / 1e6:.1f} MB"
        peer = measure(partial(by_rasterio, path))
    yield Row("io.write_maps", ".tif, 498 x 548 x 548, mostly zero", ours, "rasterio", peer, note=note)


def bench_writers():
    with tempfile.TemporaryDirectory() as folder:
        for rows in (10, 1000, 10_000):
            maps = np.random.default_rng(rows).random((6, rows, 1000))
            for suffix in (".tif", ".img")[: 1 + (rows == 1000)]:
                call = partial(io.write_maps, Path(folder, f"maps{suffix}"), maps, list("abcdef"))
                yield Row("io.write_maps", f"{suffix}, 6 x {rows:,} x 1,000", measure(call))
        path = Path(folder, "table.csv")
        for n in (100, 20_000, 200_000):
            frame = pd.DataFrame(sparse_abundances(6, n, 3, seed=41).T)
            ours = measure(partial(io.write_table, path, frame, rows=frame.index, columns=frame.columns))
            yield Row("io.write_table", f"{n:,} x 6", ours, "pandas", measure(partial(frame.to_csv, path)))
