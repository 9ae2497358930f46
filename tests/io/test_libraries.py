import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from unicone import io


def on_bands(values, centres, widths=None):
    coords = {"wavelength": ("band", np.asarray(centres, float))}
    if widths is not None:
        coords["fwhm"] = ("band", np.full(len(centres), float(widths)))
    return xr.DataArray(np.asarray(values, float).reshape(len(centres), -1), coords, ("band", "sample"))


def align(library, data):
    library = io.read_library(library)
    return io.align_library(library, io.as_data(data, library=library))


def resampled(library, centres, widths=None):
    return align(library, on_bands(np.ones(len(centres)), centres, widths))


@pytest.mark.parametrize("picked", [slice(None), slice(None, None, -1), slice(3, None, 4)])
@pytest.mark.parametrize("widths", [None, 10])
def test_identical_bands_are_copied_across_units(picked, widths):
    # The second detector starts before the first ends.
    centres = np.r_[400:700:10, 675:900:10].astype(float)
    values = np.random.default_rng(0).random((len(centres), 3))
    result = resampled(on_bands(values, np.float32(centres / 1000)), centres[picked], widths)
    assert_array_equal(result.W, values[picked])
    assert result.notes == ()


def test_a_line_stays_a_line_and_nothing_is_extrapolated():
    centres = np.random.default_rng(0).permutation(np.arange(500, 900, 10))
    targets = np.arange(403, 1000, 7.0)
    result = resampled(on_bands(centres / 1000, centres), targets)
    assert_array_equal(result.covered, (targets >= 500) & (targets <= 890))
    assert_allclose(result.W[:, 0], targets[result.covered] / 1000, atol=2e-4)
    assert "does not cover 30 of the 86 bands" in result.notes[-1]


def test_a_wide_band_averages_a_fine_library():
    centres = np.arange(400, 700)
    result = resampled(on_bands(centres % 2 + centres / 100, centres), [500, 551], 20)
    assert_allclose(result.W[:, 0], [5.5, 6.01], atol=0.01)


def test_a_gap_in_the_library_is_not_bridged():
    centres = np.r_[1200:1350:10, 1450:1600:10]
    assert resampled(on_bands(centres, centres), [1305, 1400, 1505]).covered.tolist() == [True, False, True]


def test_ranges_that_do_not_meet_are_an_error(refused):
    refused("400 to 600 nm.*1000 to 1100 nm", resampled, on_bands([1, 2, 3], [400, 500, 600]), [1000, 1100])


def test_missing_values_cost_bands_or_else_spectra():
    W = np.ones((10, 4))
    W[2, 1] = -1.23e34
    few = align(W, np.ones((10, 2)))
    assert (few.W.shape, few.covered[2]) == ((9, 4), False)
    W[3:, 3] = np.nan
    many = align(W, np.ones((10, 2)))
    assert many.names == ("material 1", "material 2", "material 3")
    assert many.W.shape == (9, 3)
    assert "material 4" in many.notes[0]


@pytest.mark.parametrize("turn_library", [False, True])
@pytest.mark.parametrize("turn_data", [False, True])
def test_tables_are_joined_by_label_however_they_are_turned(tmp_path, turn_library, turn_data):
    library = pd.DataFrame(
        [[1, 2, 0], [3, 4, 0], [5, 6, 1]], ["iron", "zinc", "lead"], ["ore", "slag", "ash"]
    )
    data = pd.DataFrame(np.ones((4, 3)), ["LEAD", "tin", "iron ", "zinc"], ["p", "q", "r"])
    (library.T if turn_library else library).to_csv(tmp_path / "library.csv")
    (data.T if turn_data else data).to_csv(tmp_path / "data.csv")
    result = align(tmp_path / "library.csv", tmp_path / "data.csv")
    assert_array_equal(result.W, [[5, 6, 1], [1, 2, 0], [3, 4, 0]])
    assert result.covered.tolist() == [True, False, True, True]
    assert result.names == ("ore", "slag", "ash")


def test_both_spellings_of_a_mutation_join(text_file):
    data = text_file("Mutation type,Trinucleotide,s\nC>T,ACG,1\nC>A,ACG,1\nC>A,TCA,1\n")
    library = pd.DataFrame({"SBS1": [1, 2, 3]}, ["T[C>A]A", "A[C>A]G", "A[C>T]G"])
    assert align(library, data).W[:, 0].tolist() == [3, 2, 1]


def test_labels_that_cannot_be_joined_are_an_error(refused):
    def table(labels):
        return pd.DataFrame(np.ones((3, 2)), list(labels))

    refused("do not match", align, table("abc"), table("xyz"))
    refused("the library has 'a' 2 times", align, table("aab"), table("abc"))


def test_bands_counted_from_0_and_from_1_are_not_shifted(refused):
    library = pd.DataFrame({"m": [5.0, 6, 7]}, ["B1", "B2", "B3"])
    refused("do not match", align, library, pd.DataFrame(np.ones((3, 2)), ["B0", "B1", "B2"]))


def test_the_data_settles_a_librarys_orientation_unless_it_is_square(text_file, refused):
    assert align(text_file("a,1,2,3\nb,4,5,6\n"), np.ones((3, 9))).names == ("a", "b")
    refused("`library_orientation=", align, text_file("a,1,2\nb,4,5\n"), np.ones((2, 9)))


def test_other_counts_of_bands_are_an_error_that_names_the_way_out(refused):
    refused("has 4 bands and the data 5; they have no wavelengths", align, np.ones((4, 2)), np.ones((5, 9)))
    refused("`library_orientation=.rows.", align, np.ones((2, 5)), np.ones((5, 9)))
    refused("`orientation=.rows.", align, np.ones((9, 2)), scipy.sparse.csc_array((5, 9)))


def test_a_library_of_the_good_bands(envi, cube):
    result = align(np.eye(3), envi(cube, fields="bbl = {0, 1, 1, 0, 1}"))
    assert result.covered.tolist() == [False, True, True, False, True]


@pytest.mark.parametrize(
    ("library", "cause"),
    [
        (np.ones((2, 2, 2)), "matrix"),
        (np.ones((2, 0)), "matrix"),
        ([np.inf, 1], "infinite"),
        ([np.nan] * 2, "no values"),
    ],
)
def test_unusable_libraries_are_refused(refused, library, cause):
    refused(cause, align, library, np.ones((2, 3)))


def test_names_are_made_unique_and_a_library_reads_as_itself():
    frame = pd.DataFrame(np.ones((3, 4)), [400, 500, 600], ["soil", "soil", "soil (2)", " "])
    library = io.read_library(frame)
    assert library.material.values.tolist() == ["soil", "soil (3)", "soil (2)", "material 4"]
    assert_array_equal(io.read_library(library).material, library.material)
    assert_array_equal(io.read_library(library).wavelength, library.wavelength)
