import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

from unicone import InputError, io
from unicone.io.tables import bulk

CLEAN = "wavelength,dry soil,Sample 12\n450.5,0.125,1.5\n550.5,0.25,2.5\n650.5,0.5,1234.5\n"
VALUES = [[0.125, 1.5], [0.25, 2.5], [0.5, 1234.5]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted decimal commas": "".join('"' + line.replace(";", '","') + '"\n' for line in GERMAN.splitlines()),
    "full-width digits": CLEAN.replace("450.5", "\uff14\uff15\uff10\uff0e\uff15"),
    "padded": CLEAN.replace(",", " , "),
    "title": "Field campaign 2024\n\n" + CLEAN,
    "padded title": "Field campaign,,\nYear,2024,\n,,\n" + CLEAN,
    "comments": "# made by hand, 3 bands\n# " + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": "".join(f",{line.replace(',', ',,')},\n" for line in CLEAN.splitlines()),
    "units": CLEAN.replace("12\n", "12\nnm,-,-\n"),
    "footnote": CLEAN + "\nSource: our own measurements\n",
    "total": CLEAN + "Total,0.875,1238.5\n",
    "capitals": CLEAN.replace("wavelength", "WAVELENGTH (NM)"),
    "micrometres": CLEAN.replace("450.5", "0.4505").replace("550.5", "0.5505").replace("650.5", "0.6505"),
    "wavelengths last": "dry soil,Sample 12,wl\n0.125,1.5,450.5\n0.25,2.5,550.5\n0.5,1234.5,650.5\n",
    "in rows": "Class,450.5,550.5,650.5\ndry soil,0.125,0.25,0.5\nSample 12,1.5,2.5,1234.5\n",
    "in rows with metadata": "id,name,lat,450.5nm,550.5nm,650.5nm\n7,dry soil,52.1,0.125,0.25,0.5\n"
    "8,Sample 12,52.2,1.5,2.5,1234.5\n",
    "in rows from R": '"X450.5" "X550.5" "X650.5"\n"dry soil" 0.125 0.25 0.5\n"Sample 12" 1.5 2.5 1234.5\n',
    "in rows with tabs": "\t450.5\t550.5\t650.5\ndry soil\t0.125\t0.25\t0.5\nSample 12\t1.5\t2.5\t1234.5\n",
    "ENVI plot": "ENVI ASCII Plot File [Mon]\nColumn 1: Wavelength\nColumn 2: dry soil~~1\n"
    "Column 3: Sample 12~~2\n  450.5  0.125  1.5\n  550.5  0.25  2.5\n  650.5  0.5  1234.5\n",
}


@pytest.fixture(autouse=True, scope="module", params=["cell by cell", "in bulk"])
def _either_path(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "in bulk":
            patch.setattr(bulk, "_repays", lambda size: True)
            patch.setattr(bulk, "opening", lambda at: b"".join(at.path.read_bytes().splitlines(True)[:10]))
        yield


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_gives_the_clean_result(text_file, form):
    data = io.read(text_file(SAVED[form], "TABLE.CSV"))
    assert_array_equal(data, VALUES)
    assert data.wavelength.values.tolist() == [450.5, 550.5, 650.5]
    assert data["sample"].values.tolist() == ["dry soil", "Sample 12"]


@given(
    arrays(np.float64, array_shapes(min_dims=2, max_dims=2, max_side=7), elements=st.floats(allow_nan=False)),
    st.sampled_from([",", ";", "\t", " ", ", ", "   "]),
    st.sampled_from(["%.17e", "%s"]),
)
def test_plain_numbers_come_back_exactly(tmp_path_factory, matrix, separator, style):
    path = tmp_path_factory.mktemp("plain") / "H.txt"
    np.savetxt(path, matrix, fmt=style, delimiter=separator)
    assert io.read_matrix(path).tobytes() == matrix.tobytes()


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("columns", [3, 9])
def test_pandas_default_labels_are_not_data(tmp_path, index, header, columns):
    H = np.random.default_rng(1).random((3, columns))
    pd.DataFrame(H).to_csv(tmp_path / "H.csv", index=index and header, header=header)
    table = io.read_labelled(tmp_path / "H.csv")
    assert_array_equal(table.values, H)
    assert table.rows is table.columns is None


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("0,1,2\n1,0,0\n", [[0, 1, 2], [1, 0, 0]]),
        ("0,1\n0.5,0.5\n", [[0, 1], [0.5, 0.5]]),
        ("100,200,300\n400,500,600\n", [[100, 200, 300], [400, 500, 600]]),
        ("1,5 2,5\n3,5 4\n", [[1.5, 2.5], [3.5, 4]]),
        ("1,500;2,250\n", [[1.5, 2.25]]),
        ("7\n", [[7]]),
        ("1,,3\n4,NA,nan\n7,8,9\n", [[1, np.nan, 3], [4, np.nan, np.nan], [7, 8, 9]]),
        (",2,3\n4,5,6\n7,9,1\n", [[5, 6], [9, 1]]),
        ("a,1,2\nb,3,4\n", [[1, 2], [3, 4]]),
        ("name,x,y\n1_1,1,2\n1_2,3,4\n", [[1, 2], [3, 4]]),
        ("Type,101,205\nA,1,2\nB,3,4\n", [[1, 2], [3, 4]]),
        ("taxon,x,y\nk__A;p__B,1,2\nk__A;p__C,3,4\n", [[1, 2], [3, 4]]),
        ("# 2 2\n1 2\n3 4\n", [[1, 2], [3, 4]]),
        ("Run 4 of the 7 that we made\n1 2\n3 \u22124\n", [[1, 2], [3, -4]]),
        ("a,b\n,\n1,\n3,4\n", [[1, np.nan], [3, 4]]),
    ],
)
def test_small_matrices_keep_every_number(text_file, text, values):
    assert_array_equal(io.read_matrix(text_file(text)), values)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (" \n\n", "no numbers"),
        ("a,b\nc,d\n", "no numbers"),
        ("1,2,3\n4,5\n7,8,9\n", "line 2 has 2 cells, but line 1 has 3"),
        ("1,2,3\n4,5,6\n7,8", "line 3 has 2 cells"),
        ("1,2\n3,4,5\n6,7\n", "line 2 has 3 cells"),
        ("1,2\n3,4\n5,6,7\n", "line 3 has 3 cells"),
        ("name,a,b\n1,2\nv,3,4\nw,5,6\n", "line 2 has 2 cells"),
        ("1,2\n3,4,5\n", "has . cells"),
        ("1 2 3\n4 5\n", "has . cells"),
        ("1,2\n3,abc\n", "line 2 has 'abc' in column 2"),
        ("1,abc\n3,4\n", "line 1 has 'abc'"),
        ("abc,1,2\n3,4,5\n6,7,8\n", "line 1 has 'abc'"),
        ("1,2\n3,4\nx,y\n", "line 3"),
        ("1/3,1,0\n1/2,0,1\n", "'1/3'"),
        ("a,b\n1,2\na,b\n3,4\n", "line 3 has 'a'"),
        ("a,b\n1,12%\n2,15%\n", "'12%'"),
        ("a\tb\n1,234\t5\n6\t7\n", "'1,234', which could be a decimal or a number of thousands"),
        ("a;b\n1.234;5\n6;7\n", "'1.234', which could be"),
        ("a;b\n0,5;0.5\n0,25;1\n", "decimal mark"),
        ("a,b\n0,5,0,25\n1,5,2,5\n", "decimal commas need another separator"),
        ('n,a\nx,1\n"y,2\nz,3\n', "not a number"),
        ("0,1,2,3,4\n5,3,0,0,1\n", "could be a header .*header=True.* or data .*header=False"),
    ],
)
def test_a_damaged_or_ambiguous_table_is_refused(text_file, refused, text, cause):
    refused(cause, io.read_matrix, text_file(text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_usual_encodings_give_the_same_labels(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("grün,5 € ±°C\n1,2\n", encoding)
    assert io.read_labelled(tmp_path / "t.csv").columns == ["grün", "5 € ±°C"]


@given(st.lists(st.sampled_from([*',,,;\t \n\n\n"#.-e0112a', "nan", "wl", "id", "Total", "450", "fwhm"])))
def test_any_text_gives_data_or_an_input_error(tmp_path_factory, parts):
    path = tmp_path_factory.mktemp("fuzz") / "t.csv"
    path.write_text("".join(parts))
    try:
        data = io.read(path)
    except InputError as error:
        message = str(error)
    else:
        message = ""
        assert data.dims == ("band", "sample")
    assert "\n" not in message


def test_an_orientation_without_evidence_is_never_guessed(text_file, refused):
    path = text_file("x,p,q,r\na,1,2,3\nb,4,5,6\n")
    refused("orientation=.columns.` or `orientation=.rows.", io.read, path)
    refused("`orientation` must be one of", io.read, path, orientation="sideways")
    assert io.read(path, orientation="columns").band.values.tolist() == ["a", "b"]
    turned = io.read(path, orientation="rows")
    assert_array_equal(turned, [[1, 4], [2, 5], [3, 6]])
    assert turned.attrs["transposed"]


def test_numbered_sample_names_are_not_wavelengths(text_file, refused):
    refused("`orientation=", io.read, text_file("x,SP1008,SP1015,SP1047\na,1,2,3\nb,4,5,6\n"))
    refused("`orientation=", io.read, text_file(",2001,2002,2003\na,1,2,3\nb,4,5,6\n"))


@pytest.mark.parametrize("turned", [False, True])
def test_classes_of_mutations_are_bands(tmp_path, turned):
    frame = pd.DataFrame([[1, 2, 3], [4, 5, 6]], ["A[C>A]A", "A[C>T]G"], [301, 415, 520])
    (frame.T if turned else frame).to_csv(tmp_path / "counts.csv")
    assert_array_equal(io.read(tmp_path / "counts.csv"), frame)


@pytest.mark.parametrize("turned", [False, True])
def test_unnamed_wavelengths_are_found_and_noted(tmp_path, turned):
    table = np.column_stack([np.linspace(0.4, 2.4, 11), np.random.default_rng(2).random((11, 2))])
    np.savetxt(tmp_path / "t.txt", table.T if turned else table)
    data = io.read(tmp_path / "t.txt")
    assert_array_equal(data, table[:, 1:])
    assert data.wavelength[-1] == 2400
    assert "taken as wavelengths" in data.attrs["notes"][-1]
    assert io.read_matrix(tmp_path / "t.txt").size == table.size


def test_a_ramp_that_could_be_reflectance_is_refused(tmp_path, refused):
    np.savetxt(tmp_path / "t.txt", np.column_stack([np.linspace(0.4, 0.9, 11), np.arange(11) % 3 / 4]))
    refused("could be .* or data", io.read, tmp_path / "t.txt")


def test_uneven_numbers_that_could_be_wavelengths_are_refused(text_file, refused):
    text = "443,490,560,665,705,740,783,842,1610,2190\n900,300,700,200,900,100,800,400,600,500\n"
    refused("could be .* or data", io.read, text_file(text))


def test_widths_follow_the_unit_of_the_wavelengths(text_file):
    data = io.read(text_file("wavelength,fwhm,soil\n0.4,0.01,1\n0.5,0.02,2\n"))
    assert data.fwhm.values.tolist() == [10, 20]
    assert data.shape == (2, 1)


def test_sheets_are_listed_and_chosen_by_name(tmp_path, refused):
    frame = pd.DataFrame(VALUES, pd.Index([450.5, 550.5, 650.5], name="nm"), ["a", "b"])
    path = tmp_path / "Book.XLSX"
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as book:
        pd.DataFrame({"About": ["Two plots"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="June", startrow=2, startcol=1)
        (2 * frame).to_excel(book, sheet_name="July")
    refused("several sheets of numbers: June, July; choose one as .*XLSX:June", io.read, path)
    refused("no sheet 'May', only Notes, June, July", io.read, f"{path}:May")
    assert_array_equal(io.read(f"{path}:june"), VALUES)


SPECTRA = np.random.default_rng(3).random((12, 9))


@pytest.mark.parametrize("turned", [False, True])
def test_wavelengths_with_thousands_separators_are_kept(text_file, turned):
    cells = [["nm", "soil", "grass"], ["800,5", "0,1", "0,2"], ["900,5", "0,3", "0,4"]]
    cells += [["950,5", "0,5", "0,6"], ["1.000,5", "0,7", "0,8"]]
    data = io.read(text_file("\n".join(map(";".join, np.transpose(cells) if turned else cells))))
    assert data.wavelength.values.tolist() == [800.5, 900.5, 950.5, 1000.5]


def test_a_spoiled_heading_among_wavelengths_is_refused(text_file, refused):
    text = "name,400,450,#REF!,550,600\nsoil,1,2,3,4,5\ngrass,5,4,3,2,1\n"
    refused("'#REF!' stands among bands", io.read, text_file(text))


def test_an_index_without_a_header_is_not_data(tmp_path):
    pd.DataFrame(SPECTRA).to_csv(tmp_path / "H.csv", header=False)
    table = io.read_labelled(tmp_path / "H.csv")
    assert_array_equal(table.values, SPECTRA)
    assert "counts the rows" in table.notes[0]


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("heading", ["cm-1", "ppm", "mz", "2theta", "Energy (eV)", "Raman shift"])
def test_other_spectral_axes_are_bands_but_not_wavelengths(tmp_path, heading, numbered):
    frame = pd.DataFrame(SPECTRA, pd.Index(np.linspace(400, 900, 12), name=heading), list("abcdefghi"))
    frame.reset_index().to_csv(tmp_path / "t.csv", index=numbered)
    data = io.read(tmp_path / "t.csv")
    assert_array_equal(data, SPECTRA)
    assert "wavelength" not in data.coords


def test_an_axis_of_any_name_is_not_a_sample(tmp_path):
    frame = pd.DataFrame(SPECTRA, pd.Index(np.arange(12) / 4, name="depth"), list("abcdefghi"))
    frame.to_csv(tmp_path / "t.csv")
    assert_array_equal(io.read(tmp_path / "t.csv", orientation="columns"), SPECTRA)


@pytest.mark.parametrize(
    ("samples", "bands"),
    [
        (pd.Index(list("abcdefghi"), name="Sample ID"), list("ABCDEFGHIJKL")),
        (pd.date_range("2020", periods=9), list("ABCDEFGHIJKL")),
        ([f"Sample_{number}" for number in range(9)], list("ABCDEFGHIJKL")),
        (None, [f"B{number}" for number in range(1, 13)]),
    ],
)
def test_labels_that_name_samples_or_bands_orient_a_table(tmp_path, samples, bands):
    frame = pd.DataFrame(SPECTRA.T, samples, bands)
    frame.to_csv(tmp_path / "t.csv")
    assert_array_equal(io.read(tmp_path / "t.csv"), SPECTRA)
    assert_array_equal(io.as_data(frame), SPECTRA)


def test_coordinates_beside_bands_are_left_out(tmp_path):
    frame = pd.DataFrame(SPECTRA.T, columns=[f"band_{number}" for number in range(12)])
    frame.assign(x=5e5, y=4e6).to_csv(tmp_path / "t.csv", index=False)
    assert_array_equal(io.read(tmp_path / "t.csv"), SPECTRA)


def test_the_names_that_r_makes_up_count_as_none(tmp_path):
    pd.DataFrame(SPECTRA, range(1, 13), [f"V{number}" for number in range(1, 10)]).to_csv(tmp_path / "t.csv")
    data = io.read(tmp_path / "t.csv")
    assert_array_equal(data, SPECTRA)
    assert "taken to be the columns" in data.attrs["notes"][0]


@pytest.mark.parametrize("gap", ["", "NA"])
@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), (";", "."), ("\t", ",")])
def test_gaps_and_decimal_commas_leave_labels_as_they_are(tmp_path, separator, mark, gap):
    frame = pd.DataFrame(SPECTRA.copy(), [f"plot {row},,NA,;;1.5" for row in range(12)], list("abcdefghi"))
    frame.iloc[2, 3:] = frame.iloc[4, :2] = np.nan
    frame.to_csv(tmp_path / "t.csv", sep=separator, decimal=mark, na_rep=gap)
    table = io.read_labelled(tmp_path / "t.csv")
    assert_array_equal(table.values, frame)
    assert table.rows == list(frame.index)


@pytest.mark.parametrize("labels", [{"index": False}, {"header": False}])
def test_a_sheet_writes_zeros_as_it_does_default_labels(tmp_path, refused, labels):
    sparse = np.where(SPECTRA > 0.5, SPECTRA, 0).round(6)[:, :3]
    pd.DataFrame(sparse).to_excel(tmp_path / "W.xlsx", **labels)
    assert_array_equal(io.read(tmp_path / "W.xlsx"), sparse)
    refused("could be .* or data", io.read_matrix, tmp_path / "W.xlsx")


@pytest.mark.parametrize("turned", [False, True])
def test_an_unnamed_axis_is_not_data_and_does_not_say_where_the_samples_are(tmp_path, refused, turned):
    table = np.column_stack([np.linspace(100, 3000, 12), 5000 * SPECTRA])
    np.savetxt(path := tmp_path / "raman.txt", table.T if turned else table)
    refused("`orientation=", io.read, path)
    assert_array_equal(io.read(path, orientation="rows" if turned else "columns"), table[:, 1:])


def test_a_straight_spectrum_is_not_an_axis(tmp_path):
    frame = pd.DataFrame({"ramp": np.linspace(0.1, 0.9, 12), "soil": SPECTRA[:, 0]})
    frame.to_csv(tmp_path / "library.csv", index=False)
    assert_array_equal(io.read_library(tmp_path / "library.csv"), frame)
