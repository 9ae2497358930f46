"""Folders of spectra, AnnData, and what goes with data or a library: uncertainties and classes."""

from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from unicone import io


def test_a_folder_has_a_spectrum_in_each_file(tmp_path, text_file, refused):
    text_file("nm,R\n400,1\n450,2\n500,3\n550,4\n", "soil.csv")
    text_file("Wavelength (um);R\n0,55;8\n0,45;6\n", "leaf.TXT")
    text_file("About these", "README.txt")
    library = io.read_library(tmp_path)
    assert library.material.values.tolist() == ["leaf", "soil"]
    assert library.wavelength.values.tolist() == [400, 450, 500, 550]
    assert_allclose(library.T, [[np.nan, 6, 7, 8], [1, 2, 3, 4]])
    assert "README.txt" in library.attrs["notes"][1]
    text_file("nm,R,sd\n400,1,1\n450,2,1\n", "rock.csv")
    refused("rock.csv: a file in a folder holds one spectrum", io.read, tmp_path)


def test_files_with_no_header_have_their_axis_first(tmp_path, text_file):
    text_file("0.1 5\n0.4 7\n0.5 2\n", "a.001")
    text_file("0.1 1\n0.4 3\n0.5 9\n", "a.002")
    data = io.read(tmp_path)
    assert (data.values.tolist(), data.band.values.tolist()) == ([[5, 1], [7, 3], [2, 9]], [0.1, 0.4, 0.5])


def test_files_of_counts_are_joined_by_label(tmp_path, text_file, refused):
    refused("no files of spectra", io.read, tmp_path)
    text_file("ACTB\t5\nCD4\t7\n", "a.tsv")
    text_file("CD4\t1\nWLS\t2\nACTB\t3\n", "b.tsv")
    assert_array_equal(io.read(tmp_path).sel(band=["ACTB", "CD4", "WLS"]), [[5, 3], [7, 1], [np.nan, 2]])


CELLS, GENES = ["c1", "c2", "c3"], ["WLS", "CD4"]
COUNTS = np.array([[1.0, 0], [0, 2], [3, 4]])


@pytest.mark.parametrize("name", ["cells.h5ad", "cells.h5"])
@pytest.mark.parametrize("form", ["csr", "csc", "dense"])
def test_anndata_gives_genes_by_cells_and_never_an_embedding(tmp_path, refused, name, form):
    with h5py.File(path := tmp_path / name, "w") as file:
        if form == "dense":
            file["X"] = COUNTS
        else:
            matrix = scipy.sparse.coo_array(COUNTS).asformat(form)
            for part in ("data", "indices", "indptr"):
                file[f"X/{part}"] = getattr(matrix, part)
            file["X"].attrs.update({"encoding-type": f"{form}_matrix", "shape": COUNTS.shape})
        file["obs/barcode"], file["var/_index/values"] = CELLS, GENES
        file["obs"].attrs["_index"] = "barcode"
        file["obsm/X_umap"], file["layers/spliced"] = np.ones((3, 2)), 2 * COUNTS
    data = io.read(path)
    assert scipy.sparse.issparse(data) == (form != "dense")
    assert_array_equal(data if form == "dense" else data.toarray(), COUNTS.T)
    assert io.labelled(data)["sample"].values.tolist() == CELLS
    library = io.read_library(pd.DataFrame({"T": [5, 6]}, GENES[::-1]))
    assert io.align_library(library, data).W.ravel().tolist() == [6, 5]
    if name.endswith("ad"):
        assert_array_equal(io.read(f"{path}:spliced"), 2 * COUNTS.T)
        refused("choose among X, spliced", io.read, f"{path}:obsm/X_umap")


def test_an_anndata_object_stays_sparse():
    data = io.as_data(SimpleNamespace(X=scipy.sparse.csr_matrix(COUNTS), obs_names=CELLS, var_names=GENES))
    assert_array_equal(data.toarray(), COUNTS.T)
    assert io.labelled(data).band.values.tolist() == GENES


DAYS = pd.date_range("2024-01-01", periods=3, name="Date")
DATA = pd.DataFrame(np.arange(9.0).reshape(3, 3), DAYS, ["Fe", "Zn", "Pb"])


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("saved", [False, True])
def test_uncertainties_are_joined_by_label_on_both_axes(tmp_path, turned, saved):
    noise = (DATA + 1).iloc[::-1, [1, 2, 0]].assign(Cu=9.0)
    noise = noise.T if turned else noise
    if saved:
        noise.to_csv(noise := tmp_path / "noise.csv")
    assert_array_equal(io.align_noise(noise, io.as_data(DATA)), DATA.T + 1)


def test_uncertainties_with_no_labels_lie_as_the_data_did():
    aligned = io.align_noise(DATA.to_numpy() + 1, io.as_data(DATA))
    assert_array_equal(aligned, DATA.T + 1)
    assert "matched in order" in aligned.attrs["notes"][0]
    data = io.as_data(DATA.to_numpy(), orientation="rows")
    assert_array_equal(io.align_noise(DATA.to_numpy(), data, orientation="rows"), data)


def test_one_uncertainty_for_each_band(text_file):
    data = io.as_data(DATA)
    forms = ("Zn,Pb,Fe\n2,3,1\n", "species,sd\nPb,3\nFe,1\nZn,2\n", "1.0\n2.0\n3.0\n")
    for noise in ([1, 2, 3], *(text_file(text, f"{len(text)}.csv") for text in forms)):
        assert_array_equal(io.align_noise(noise, data).values, [1, 2, 3])


@pytest.mark.parametrize(
    ("noise", "cause"),
    [
        (DATA.iloc[:2], "lacks 1 of the data's samples"),
        (DATA.rename(columns={"Pb": "Hg"}), "lacks 1 of the data's bands: Pb"),
        (DATA.set_axis(list("uvw"), axis=1), "do not match"),
        (np.ones((3, 4)), "shaped like the data"),
        (np.ones(4), "shaped like the data"),
        (np.ones((3, 3, 3)), "shaped like the data"),
    ],
)
def test_uncertainties_that_do_not_fit_are_refused(refused, noise, cause):
    refused(cause, io.align_noise, noise, io.as_data(DATA))


def test_a_cube_of_uncertainties_is_joined_without_being_read(envi, cube):
    data = io.open_data(envi(cube, fields="wavelength = {400, 500, 600, 700, 800}"))
    options = {"fields": "wavelength = {0.8, 0.7, 0.60001, 0.5, 0.4}", "name": "noise.img"}
    noise = io.align_noise(envi(cube, **options), data)
    envi(2 * cube, **options)
    assert_array_equal(noise, 2 * cube[::-1])
    assert io.align_noise([1, 2, 3, 4, 5], data).dims == ("band",)
    assert_array_equal(io.align_noise(cube.transpose(1, 2, 0), data), cube)


def test_gaps_cost_a_band_only_to_the_components_that_have_them():
    W = np.ones((6, 3))
    W[1, 0] = W[2] = W[1:, 2] = np.nan
    known = io.align_library(io.read_library(W, classes=list("uvw")), io.as_data(np.ones((6, 2))), gaps=True)
    assert_array_equal(known.W, W[[0, 1, 3, 4, 5], :2])
    assert known.classes == ("u", "v")


def test_classes_come_from_a_column_of_the_library(text_file, refused):
    path = text_file("Class,site,450,550,650\nSOIL,a,1,2,3\nSOIL,b,4,5,6\nPV,c,7,8,9\n")
    assert io.read_library(path, classes="class")["class"].values.tolist() == ["SOIL", "SOIL", "PV"]
    refused("its columns of labels are Class, site", io.read_library, path, classes="level")
    refused("has 2 entries", io.read_library, path, classes=["x", "y"])
    refused("no class for the library's 'c'", io.read_library, path, classes={"a": "x", "b": "y"})


@pytest.mark.parametrize(
    "table",
    ["spectra names,level_1\nelm,tree\nclay,soil\noak,tree\n", "level_1;source\ntree;x\ntree;y\nsoil;z\n"],
)
def test_classes_come_from_the_table_beside_a_library(tmp_path, text_file, table):
    io.write_spectra(tmp_path / "lib.sli", np.ones((4, 3)), ["oak", "elm", "clay"])
    text_file(table, "lib.csv")
    library = io.read_library(tmp_path / "lib.sli", classes="level_1")
    assert library["class"].values.tolist() == ["tree", "tree", "soil"]
    assert_array_equal(io.read_library(library)["class"], library["class"])
