"""Each kind of table that once had its axis fitted, a number dropped, or its labels ignored."""

import csv
import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from unicone import io
from unicone.io.tables import bulk

RNG = np.random.default_rng(5)
BANDS, SAMPLES = 24, 12
X = (100 + 900 * RNG.random((BANDS, SAMPLES))).round(2)
COUNTS = RNG.poisson(30, X.shape)
NAMES = [f"plot {letter}" for letter in "abcdefghijkl"]
SHIFTS = (1800 - np.cumsum(np.linspace(60, 45, BANDS))).round(3)
GRID = np.array(list(itertools.product([20, 22.5, 25], [-3, -1, 1, 3])))[:, ::-1]
IDS = RNG.choice(90_000, BANDS, replace=False) + 10


def lines(*blocks, separator=","):
    rows = [row for block in blocks for row in (block if np.ndim(block[0]) else [block])]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def beside(*blocks):
    columns = [np.array(block, object).reshape(len(block), -1) for block in blocks]
    return np.hstack(columns).tolist()


def long_rows(samples, values=X):
    return [[*samples[j], SHIFTS[i], values[i, j]] for j in range(SAMPLES) for i in range(BANDS)]


MAPS = {
    "empty corners": lines(["", "", *SHIFTS], beside(GRID, X.T), separator="\t"),
    "no corners": lines(SHIFTS, beside(GRID, X.T), separator=" "),
    "comments": "#Laser=\t532\n#Date=\t1.2.2024\n"
    + lines(["", "", *SHIFTS], beside(GRID, X.T), separator="\t"),
    "zeros in the corners": lines([0, 0, *SHIFTS], beside(GRID, X.T)),
    "named": lines(["X (um)", "Y (um)", *SHIFTS], beside(GRID, X.T)),
    "named, with an index": lines(["", "x", "y", *SHIFTS], beside(range(SAMPLES), GRID, X.T)),
    "trailing, below types": lines(
        [*SHIFTS, "map_x", "map_y"], ["c"] * (BANDS + 2), [""] * BANDS + ["meta"] * 2, beside(X.T, GRID)
    ),
    "long": "#X\t\t#Y\t\t#Wave\t\t#Intensity\n" + lines(long_rows(GRID), separator="\t"),
    "long, with no header": lines(long_rows(GRID)),
    "long, band by band": lines(["shift (cm-1)", "x", "y", "counts"])
    + lines([[SHIFTS[i], *GRID[j], X[i, j]] for i in range(BANDS) for j in range(SAMPLES)]),
}


@pytest.mark.parametrize("form", MAPS)
def test_a_map_keeps_its_axis_and_coordinates_apart_from_its_values(text_file, form):
    data = io.read(text_file(MAPS[form]))
    assert_array_equal(data, X)
    assert_array_equal(data.band, SHIFTS)
    assert "band_axis" in data.attrs
    assert_array_equal(np.transpose([data.map_x, data.map_y]), GRID)


PAIRED = np.stack([np.repeat(SHIFTS[:, None], SAMPLES, axis=1), X], axis=2).reshape(BANDS, -1)
GENES = ["WLS", "NM", "WL", *(f"G{letter}" for letter in "ABCDEFGHIJKLMNOPQRSTU")]
TIMES = np.arange(SAMPLES) * 0.5
FORMS = {
    "units": (lines(["Raman shift", *NAMES], ["cm-1", *["counts"] * SAMPLES], beside(SHIFTS, X)), None),
    "distinct units": (
        lines(["Date", *GENES], ["", *(f"u{i}/m3" for i in range(BANDS))], beside(NAMES, X.T)),
        None,
    ),
    "units below numbers": (lines(["name", *SHIFTS], ["", *["cm-1"] * BANDS], beside(NAMES, X.T)), None),
    "metadata below the names": (
        lines(["Wavenumber", *NAMES], ["Gain", *[2] * SAMPLES], beside(SHIFTS, X)),
        None,
    ),
    "an axis in the corner": (lines(["Raman shift", *SHIFTS], beside(NAMES, X.T)), None),
    "an unknown corner": (lines(["Probe", *SHIFTS], beside(NAMES, X.T)), None),
    "two axes": (lines(["time (min)", *SHIFTS], beside(TIMES, X.T)), None),
    "two axes and an empty corner": (lines(["", *TIMES], beside(SHIFTS, X)), "columns"),
    "two axes and a zero": (lines([0, *TIMES], beside(SHIFTS, X)), "columns"),
    "two axes and a NaN": (lines(["NaN", *TIMES], beside(SHIFTS, X)), "columns"),
    "an unknown axis": (lines(["voltage", *NAMES], beside(np.linspace(-2, 2, BANDS), X)), "columns"),
    "uneven masses": (lines(["m/z", *NAMES], beside(np.sort(IDS), X)), None),
    "an axis beside each spectrum": (lines([n for name in NAMES for n in ("cm-1", name)], PAIRED), None),
    "the same with no header": (lines(PAIRED), None),
    "an axis before each group": (lines(beside(SHIFTS, X[:, :5], SHIFTS, X[:, 5:])), None),
    "an axis at the end": (lines([*NAMES, "wavenumber"], beside(X, SHIFTS)), None),
    "an axis after band numbers": (
        lines(["band", "wavelength", *NAMES], beside(range(1, 25), SHIFTS, X)),
        None,
    ),
    "genes named as wavelengths": (lines(["gene", *NAMES], beside(GENES, X)), None),
    "the same in columns": (lines(["sample", *GENES], beside(NAMES, X.T)), None),
    "two rows of names": (
        lines(["donor", *"AB" * 6], ["visit", *range(3, 15)], ["gene", *[""] * SAMPLES], beside(GENES, X)),
        None,
    ),
    "years and months": (
        lines(["year", "month", *GENES], beside([2020] * SAMPLES, range(1, 13), X.T)),
        "rows",
    ),
    "x, y and z": (lines(["x", "y", "z", *GENES], beside(X.T[:, :3] + 1, X.T)), None),
    "row numbers and names": (lines(["no", "gene", *NAMES], beside(range(1, 25), GENES, X)), None),
    "dates with points": (
        lines(["site", "day", *SHIFTS], beside(NAMES, ["10.03.2024"] * SAMPLES, X.T)),
        None,
    ),
    "an empty column of labels": (lines(["name", *SHIFTS], beside([""] * SAMPLES, X.T)), None),
    "numeric gene IDs": (lines(["GeneID", *NAMES], beside(IDS, X)), None),
    "IDs and symbols": (lines(["entrez_id", "symbol", *NAMES], beside(IDS, GENES, X)), None),
    "numeric sample IDs": (lines(["gene", *IDS[:SAMPLES]], beside(GENES, X)), None),
    "numeric IDs on both sides": (lines(["", *IDS[:SAMPLES]], beside(IDS, X)), "columns"),
    "numeric IDs in rows": (lines(["patient", *GENES], beside(IDS[:SAMPLES], X.T)), None),
    "some IDs with letters": (lines(["Sample", *GENES], beside(["blank", *IDS[:10], "7b"], X.T)), None),
    "a word above rising IDs": (lines(["Sample", *GENES], beside(["blank", *range(101, 112)], X.T)), None),
    "two keys, and more columns than either has values": (
        lines(["plot", "season", *GENES], beside(list(itertools.product("ABC", "wxyz")), X.T)),
        "rows",
    ),
    "long": (lines(["spot", "Raman shift", "I"], long_rows([[name] for name in NAMES])), None),
    "long, of genes": (
        lines(
            ["gene", "donor", "n"],
            [[GENES[i], NAMES[j], X[i, j]] for i in range(BANDS) for j in range(SAMPLES)],
        ),
        None,
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_axes_and_labels_are_never_data(text_file, form):
    text, orientation = FORMS[form]
    assert_array_equal(io.read(text_file(text), orientation=orientation), X)


@pytest.mark.parametrize(
    "form", ["an axis beside each spectrum", "numeric gene IDs", "long", "uneven masses"]
)
def test_a_data_frame_reads_as_its_file_does(text_file, form):
    assert_array_equal(io.as_data(pd.read_csv(text_file(FORMS[form][0]))), X)


def test_measurements_that_rise_or_fall_are_not_taken_for_an_axis(text_file, refused):
    decays = 100 * np.exp(-np.outer(np.linspace(0, 1, 100), [0.4, 3, 2]))
    assert_array_equal(io.read(text_file(lines(decays))), decays)
    soil = 900 + np.cumsum(RNG.integers(16, 24, BANDS))
    refused("could be labels or an axis", io.read, text_file(lines(beside(soil, COUNTS))))


def test_a_long_gap_at_the_end_hides_no_header(text_file):
    rows = beside(SHIFTS, [*X[:9].tolist(), *[[""] * SAMPLES] * 15])
    data = io.read(text_file(lines(["", *NAMES], rows)), orientation="columns")
    assert_array_equal(data[:10], [*X[:9], [np.nan] * SAMPLES])


def test_spectra_on_axes_of_their_own_are_put_on_one(text_file):
    rows = [[400 + 10 * i, 0.1 * i, *((405 + 10 * i, 7) if i < 9 else ("", ""))] for i in range(12)]
    data = io.read(text_file(lines(["soil", "", "leaf", ""], ["Wavelength (nm)", "Abs"] * 2, rows)))
    assert data["sample"].values.tolist() == ["soil", "leaf"]
    assert_allclose(data[:, 1], [np.nan, *[7] * 8, *[np.nan] * 3])


INDELS = [
    (size, kind, unit, count)
    for kind in ("Del", "Ins")
    for size, unit in ((1, "C"), (5, "R"))
    for count in range(6)
]
SIX = {0: 0, 1: 1, 2: 2, 3: 3, 4: 4, 5: "5+"}


@pytest.mark.parametrize(
    ("names", "spell"),
    [
        (["size", "kind", "unit", "repeats"], lambda *parts: parts),
        (["Type", "Subtype", "Indel_size", "Repeat_MH_size"], lambda s, k, u, c: (k.upper(), u, s, c)),
        (["Type", "Subtype", "a", "b"], lambda s, k, u, c: (k, u.replace("R", "repeats"), SIX[s], SIX[c])),
        (["class"], lambda *parts: ["X" + ".".join(map(str, parts))]),
    ],
)
def test_indel_classes_in_several_columns_join_their_usual_spelling(text_file, names, spell):
    data = io.read(text_file(lines([*names, *NAMES], beside([spell(*parts) for parts in INDELS], COUNTS))))
    assert_array_equal(data, COUNTS)
    library = pd.DataFrame({"ID1": range(BANDS)}, [":".join(map(str, parts)) for parts in INDELS])[::-1]
    assert io.align_library(io.read_library(library), data).W.ravel().tolist() == list(range(BANDS))


@pytest.mark.parametrize(
    "form",
    ["{l}.{o}.{n}.{r}", "{l}{o}{r}>{l}{n}{r}", "{o}>{n}:{l}{o}{r}", "{l}{o}{r}_{o}>{n}", "{o}{n} {l}.{r}"],
)
def test_spellings_of_substitutions_agree(form):
    classes = [dict(zip("lonr", parts, strict=True)) for parts in itertools.product("AC", "C", "AGT", "GT")]
    library = pd.DataFrame({"SBS1": range(12)}, ["{l}[{o}>{n}]{r}".format(**parts) for parts in classes])
    data = pd.DataFrame(np.ones((12, 2)), [form.format(**parts) for parts in classes[::-1]])
    assert (
        io.align_library(io.read_library(library), io.as_data(data)).W.ravel().tolist() == [*range(12)][::-1]
    )


def aligned(library, data, **options):
    return io.align_library(io.read_library(library), io.as_data(data, orientation="columns"), **options)


def column(labels, name=None, values=None):
    return pd.DataFrame({"m": range(len(labels)) if values is None else values}, pd.Index(labels, name=name))


def test_labels_are_joined_or_refused_but_never_matched_in_order(refused):
    assert aligned(column(["B01", "B02", "B8A"]), column(["band 2", "b8a", "B9"])).W.ravel().tolist() == [
        1,
        2,
    ]
    assert aligned(column(["a", "x", "x", "b"]), column(["b", "y", "y", "a"])).W.ravel().tolist() == [3, 0]
    assert aligned(column(["Co", "CO"]), column(["CO", "Co"])).W.ravel().tolist() == [1, 0]
    refused("do not match", aligned, column(["B2", "B3", "B4"]), column(["blue", "green", "red"]))
    refused("do not match", aligned, column([1, 2, 3]), column(["B2", "B3", "B4"]))
    refused("`wavelengths`", aligned, column([450, 550, 650], "nm"), column(["blue", "green", "red"]))
    assert "matched in order" in aligned(np.ones((3, 1)), column(["u", "v", "w"])).notes[0]


def test_sorted_ids_are_not_interpolated():
    known = np.sort(IDS)
    result = aligned(column(known, "EntrezID"), column([known[0], known[1] + 1, known[5]], "EntrezID"))
    assert result.W.ravel().tolist() == [0, 5]


@pytest.mark.parametrize("name", ["time (s)", "m/z", "ppm", "Raman shift (cm-1)", None])
@pytest.mark.parametrize(
    "axis", [np.linspace(-3, 7, 41), np.linspace(7, -3, 41), np.geomspace(1, 11, 61) - 4]
)
def test_any_numeric_axis_is_resampled(name, axis):
    targets = np.linspace(6.03, -2.01, 60)
    assert_allclose(
        aligned(column(axis, name, 5 + axis), column(targets, name)).W.ravel(), 5 + targets, atol=0.005
    )


def test_a_data_arrays_own_axis_is_resampled_too():
    library, data = (
        xr.DataArray(axis, {"wavenumber": axis})
        for axis in (np.arange(90, 400, 5.0), np.arange(101, 300, 7.0))
    )
    assert_allclose(io.align_library(io.read_library(library), io.as_data(data)).W.ravel(), data)


def test_a_row_of_units_gives_the_unit_of_the_wavelengths(text_file):
    assert io.read(text_file("wavelength,a\num,\n100,1\n110,2\n120,4\n")).wavelength[0] == 100_000


def test_an_axis_with_no_unit_meets_wavelengths_only_where_the_ranges_agree(refused):
    infrared, visible = column(np.linspace(2.5, 25, 90), "um"), column(np.linspace(350, 2500, 90), "nm")
    refused("data's axis has no unit", aligned, infrared, column(np.linspace(4000, 400, 50)))
    refused("data's axis has no unit", aligned, visible, column(np.linspace(90, 1800, 50)))
    refused("`library_wavelengths`", aligned, column(np.linspace(4000, 400, 50)), infrared)
    assert aligned(visible, column(np.linspace(400, 1000, 50))).covered.all()


def test_axes_in_other_units_are_refused(refused):
    axis = np.linspace(400, 900, 30)
    refused("convert", aligned, column(axis, "time (s)"), column(axis, "time (min)"))
    refused("convert", aligned, column(axis, "wavelength"), column(axis, "Raman shift"))
    assert len(aligned(column(axis, "Wavenumber (1/cm)"), column(axis, "Raman shift [cm⁻¹]")).W) == 30
    assert len(aligned(column(axis), column(axis, "Raman shift")).W) == 30


@pytest.mark.parametrize(
    "text",
    [
        ",apple,price,total\nt1,1,0,0\nt2,0,1,0\nt3,0,0,1\n",
        "type,price,volume\n1,0,0\n0,1,0\n0,0,1\n",
        "x,y,z\n1,0,0\n0,1,0\n0,0,1\n",
        "id,wavelength,sum\n1,0,0\n0,1,0\n0,0,1\n",
        "type,1,0,0\nname,0,1,0\nTotal,0,0,1\n",
    ],
)
def test_no_word_drops_a_factors_numbers(text_file, text):
    assert_array_equal(io.read_matrix(text_file(text)), np.eye(3))


def test_a_factor_keeps_a_column_that_happens_to_count(text_file):
    H = np.column_stack([range(3), [0, 2.5, 0.5], *X[:10, :3]])
    assert_array_equal(io.read_matrix(text_file(lines([[f"{v:g}" for v in row] for row in H]))), H)


@pytest.mark.parametrize(
    ("read", "text", "option", "shapes"),
    [
        (io.read_matrix, "type,a,b\n1,0,1\n2,1,0\n3,1,1\n", "label_columns", [(3, 2), (3, 3)]),
        (io.read_matrix, "class,4,0,2\nu,0,1,0\nv,1,0,0\n", "header", [(2, 3), (3, 3)]),
        (io.read_library, lines(["locus", *NAMES], beside(IDS, X)), "label_columns", [(24, 12), (24, 13)]),
        (
            io.read_library,
            lines(["locus", *NAMES], beside(IDS + 10**6, COUNTS)),
            "label_columns",
            [(24, 12), (24, 13)],
        ),
        (
            io.read_library,
            lines(["locus", *NAMES], beside(IDS, IDS[::-1, None] + COUNTS)),
            "label_columns",
            [(24, 12), (24, 13)],
        ),
        (
            io.read_matrix,
            lines(["taxon", *IDS[:SAMPLES]], beside(GENES, COUNTS)),
            "header",
            [(24, 12), (25, 12)],
        ),
        (io.read_library, lines(beside(np.sort(IDS), COUNTS)), "label_columns", [(24, 12), (24, 13)]),
    ],
)
def test_a_doubt_names_both_readings_and_each_can_be_chosen(text_file, refused, read, text, option, shapes):
    path, prefix = text_file(text), "library_" * (read is io.read_library)
    refused(f"could be .*`{prefix}{option}=(1|True)`.* or data .*`{prefix}{option}=(0|False)`", read, path)
    choices = (True, False) if option == "header" else (1, 0)
    assert [read(path, **{option: choice}).shape for choice in choices] == shapes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,a,b\nsoil,1.5,0 g\ngrass,0,4.5 g\n", "'0 g'"),
        ("gene,a,b\nu,n.d.,3\nv,1,2\nw,4,5\n", "line 2 has 'n.d.'"),
        ("gene,a,b\nu,<0.1,<0.1\nv,1,2\nw,4,5\n", "line 2 has '<0.1'"),
        ("a,b,c\n1.5,2,3\noops,5,6\n0.5,8,9\n", "'oops'"),
        (lines(["nm", *NAMES], beside(["#DIV/0!", *SHIFTS[1:]], X)), "line 2 has '#DIV/0!'"),
        (lines(["name", *SHIFTS[:5], "n/a", *SHIFTS[6:]], beside(NAMES, X.T)), "'n/a' stands among bands"),
        ("gene,start,strand,a,b\nu,501,+,1,2\nv,77,-,3,4\n", "`label_columns=3`.* or data"),
        (
            lines(["gene", "donor", "n", "sd"], [[g, d, *RNG.random(2)] for g in GENES for d in NAMES]),
            "long table",
        ),
        (
            lines(["sample", "element", "ppb", "sd"], [[d, g, *RNG.random(2)] for d in NAMES for g in GENES]),
            "could be a long table.*`label_columns=2`",
        ),
        (
            lines(["x", "y", "shift", "I", "dark"], [[*row, row[-1] / 9] for row in long_rows(GRID)]),
            "long table",
        ),
        (lines(["spot", "nm", "I"], [[s, w + ord(s) / 9, 1] for s in "abcd" for w in SHIFTS]), "long table"),
        (
            lines(["i", "j", "n"], [[i, j, 3] for i in range(2, 9) for j in range(9) if (i + j) % 3]),
            "lacks some",
        ),
        ("gene,a,b\nu,1,2\nv,,oops\nw,3,4\n", "line 3 has 'oops'"),
        ("nm,a\n400,1\n5OO,2\n600,3\n", "'5OO'"),
        ("wavelength,a\n400,1\n,2\n600,3\n", "where a number of 'wavelength' should be"),
        ("A,p,q,r,s\nA,1,2,3,4\nB,p,q,r\nB,1,2,3\n", "line 3"),
        (lines(["spot", "nm", "I"], long_rows([[name] for name in NAMES])[:-1]), "long table"),
        (
            lines(
                ["nm", "spot", "I", "sd"], [[w, s, v, v / 9] for s, w, v in long_rows([[n] for n in NAMES])]
            ),
            "long",
        ),
        (lines(["doc", "term", "n"], [[f"d{i % 7}", f"t{i % 5}", i] for i in range(25)]), "long table"),
    ],
)
def test_what_cannot_be_a_matrix_is_refused(text_file, refused, text, cause):
    refused(cause, io.read, text_file(text), orientation="columns")


def test_large_whole_numbers_are_never_rounded(text_file, refused):
    odd = 2**61 + 1
    assert io.read_matrix(text_file(f"{odd},0\n0,3\n")).tolist() == [[odd, 0], [0, 3]]
    assert io.read_matrix(text_file(f",p,q\nu,{4 * odd},0\nv,0,3\n")).tolist() == [[4 * odd, 0], [0, 3]]
    refused("would be rounded", io.read_matrix, text_file(f"{odd},0\n0,0.5\n"))
    refused("would be rounded", io.read_matrix, text_file(f"{16 * odd},0\n0,1\n"))


def test_text_cells_of_a_sheet_take_the_mark_that_the_others_prove(tmp_path):
    rows = [["nm", "soil"], ["900,5", 0.25], ["1.100,5", "0,5"], ["1.200", 1.125]]
    pd.DataFrame(rows).to_excel(tmp_path / "t.xlsx", header=False, index=False)
    data = io.read(tmp_path / "t.xlsx")
    assert (data.wavelength.values.tolist(), data.values.ravel().tolist()) == (
        [900.5, 1100.5, 1200],
        [0.25, 0.5, 1.125],
    )


def test_wavelengths_can_be_supplied(text_file, tmp_path, refused):
    path, centres = text_file(lines(NAMES, X)), np.linspace(0.4, 2.7, BANDS)
    np.save(tmp_path / "w.npy", centres)
    listed = text_file(
        lines(["band", "wavelength", "fwhm"], beside(range(BANDS), centres, [0.01] * BANDS)), "w.csv"
    )
    for given in (
        centres,
        tmp_path / "w.npy",
        text_file(lines(centres), "w.txt"),
        lines(centres).strip(),
        listed,
    ):
        data = io.read(path, wavelengths=given)
        assert_array_equal(data, X)
        assert_allclose(data.wavelength, 1000 * centres)
    assert data.fwhm[0] == 10
    assert io.as_data(np.ones((BANDS, 5, 7)), wavelengths=centres).shape == (BANDS, 5, 7)
    refused("has 2 values, for 24 bands", io.as_data, X, wavelengths=[400, 500])
    refused("`library_wavelengths` must be", io.read_library, X, wavelengths=[-1, 2])


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
def test_no_separator_exposes_a_formula(tmp_path, separator):
    names = ["x;=1+1;y", 'a|"@b', "u\t+1", "v,=2", "w\n-x", "z;'=3"]
    io.write_table(tmp_path / "t.csv", np.ones((6, 6)), rows=names, columns=names)
    with (tmp_path / "t.csv").open(newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]
    assert io.read_labelled(tmp_path / "t.csv").rows == names


@pytest.mark.parametrize(
    "form", ["named", "two axes", "an unknown axis", "numeric gene IDs", "numeric IDs in rows"]
)
def test_written_results_read_back(text_file, tmp_path, form):
    text, orientation = FORMS.get(form) or (MAPS[form], None)
    data, W, H = io.read(text_file(text), orientation=orientation), X[:, :2], X[:2]
    samples = data["sample"].values if "sample" in data.coords else NAMES
    io.write_spectra(tmp_path / "W.csv", W, ["p", "q"], like=data)
    io.write_table(tmp_path / "H.csv", H.T, rows=samples, columns=["p", "q"], corner="sample", like=data)
    factors = io.read_factors(tmp_path / "W.csv", tmp_path / "H.csv")
    assert_array_equal(factors.W, W)
    assert_array_equal(factors.H, H)
    assert_array_equal(io.align_library(io.read_library(tmp_path / "W.csv"), data).W, W)


@pytest.mark.parametrize("shape", [(4000, 4), (120, 320)])
@pytest.mark.parametrize(
    "style", [{}, {"sep": "\t"}, {"sep": ";", "decimal": ",", "na_rep": "NA", "lineterminator": "\r\n"}]
)
def test_the_middle_of_a_long_file_is_read_in_bulk_and_still_checked(
    tmp_path, monkeypatch, refused, shape, style
):
    frame = pd.DataFrame(RNG.random(shape), [f"gene {i}" for i in range(shape[0])]).add_prefix("s")
    frame = frame.rename({"gene 90": "NA", "gene 91": "007"})
    middle, path, separator = shape[0] // 2, tmp_path / "t.csv", style.get("sep", ",")
    frame.iloc[middle, -1] = np.nan
    frame.to_csv(path, **style)
    parsed, parse = [], bulk.parse
    monkeypatch.setattr(bulk, "parse", lambda *arguments: parsed.append(parse(*arguments)) or parsed[-1])
    table = io.read_labelled(path)
    assert_array_equal(table.values, frame)
    assert parsed
    assert table.rows == list(frame.index)
    rows = path.read_text().split("\n")
    for damage, cause in ((rows[middle].rpartition(separator)[0], "cells"), (rows[middle] + "x", "'.*x'")):
        path.write_text("\n".join([*rows[:middle], damage, *rows[middle + 1 :]]))
        refused(f"line {middle + 1} has.* {cause}", io.read_matrix, path)
    path.write_text("\n".join([*rows[:middle], separator * shape[1], *rows[middle:]]))
    assert_array_equal(io.read_matrix(path), frame)
