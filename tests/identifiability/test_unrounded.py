"""Entries that a float would round are judged as they are, or refused."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from unicone import InputError, identifiability

A = 2**60
# The hexagon a hair inside the SSC, whose floats are a hair outside it.
HEXAGON = [
    [2 * A + 1, 2 * A + 1, A, A, 0, 0],
    [A, 0, 2 * A + 1, 0, 2 * A + 1, A],
    [0, A, 0, 2 * A + 1, A, 2 * A + 1],
]
fractions = np.vectorize(lambda entry: Fraction(int(entry)), otypes=[object])
FORMS = {
    "integers": np.array,
    "list": lambda rows: np.array(rows).tolist(),
    "fractions": fractions,
    "thirds": lambda rows: fractions(rows) / 3 / 2**70,
    "frame": pd.DataFrame,
    "sparse": lambda rows: sparse.csr_array(np.array(rows)),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("model", ["nmf", "symmetric", "minvol", "minvol_abundances"])
def test_the_last_digit_decides(form, model):
    H = np.array(HEXAGON)
    assert identifiability(form(H.T), form(H), model=model).verdict == "unique"


def test_the_rounded_hexagon_is_not_unique():
    H = np.array(HEXAGON, dtype=float)
    assert identifiability(H.T, H, model="nmf").verdict == "not_unique"


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_atoms_that_differ_past_a_floats_digits_are_independent(form):
    W = form([[2**53, 2**53 + 1], [2**53, 2**53]])
    assert identifiability(W, [[1.0], [1.0]], model="library").verdict == "unique"


def test_an_alternative_column_is_exact_for_fractions():
    W = np.array([[1, 0, Fraction(1, 3)], [0, 1, Fraction(1, 7)]])
    h = np.array([[Fraction(1, 10)], [Fraction(1, 11)], [Fraction(1, 13)]])
    other = identifiability(W, h, model="library").alternative_column
    assert list(W @ other.h) == list(W @ h[:, 0])
    assert min(other.h) >= 0


def test_the_scaling_is_exact_for_fractions():
    W = np.array([[Fraction(1, 3), 0], [Fraction(1, 3), Fraction(1, 7)]])
    assert identifiability(W, np.eye(2)).row_scale == (Fraction(2, 3), Fraction(1, 7))
    assert identifiability(np.eye(2), W, model="minvol_abundances").row_scale == (3, Fraction(21, 10))


@pytest.mark.parametrize("largest", [Fraction(3, 7), Fraction(1, 3), Fraction(29, 100), Fraction(7, 11)])
def test_an_entry_at_zero_tol_is_dropped_from_the_sums_as_from_the_ssc(largest):
    H = np.array([[largest, 0], [largest / 10, Fraction(1)]])
    assert identifiability(np.eye(2), H, model="minvol_abundances", zero_tol=0.1).row_scale == (
        1 / largest,
        1,
    )


def test_factors_that_agree_only_once_rounded_are_not_symmetric():
    H = np.array(HEXAGON)
    assert identifiability(H.T.astype(float), H, model="symmetric").verdict == "unknown"


@pytest.mark.parametrize(
    ("W", "options", "cause"),
    [
        ([[2**70 + 1, 2**70], [0, 1]], {"model": "nmf"}, "no multiples of 64-bit integers"),
        ([[1, Fraction(1, 10**400)], [0, 1]], {"model": "nmf"}, "too close to 0"),
        ([[Fraction(1, 3), 0], [0, 1]], {"model": "bounded"}, "W has entries that a float would round"),
        (np.eye(2) / 4, {"model": "bounded", "bounds": (0, Fraction(1, 3))}, "bounds has entries"),
    ],
)
def test_what_cannot_be_held_exactly_is_refused(W, options, cause):
    with pytest.raises(InputError, match=cause):
        identifiability(W, np.eye(2), **options)
