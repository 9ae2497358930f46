"""Odd input and odd callers, through the public API: a sound answer or an `InputError`, and nothing else."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unicone
from unicone.synthetic import add_noise, smooth_spectra, sparse_abundances

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FILLS = {
    "random": lambda rng, shape: rng.random(shape),
    "sparse": lambda rng, shape: rng.random(shape) * (rng.random(shape) < 0.4),
    "counts": lambda rng, shape: rng.integers(0, 3, shape),
    "single": lambda rng, shape: rng.random(shape, np.float32),
    "flags": lambda rng, shape: rng.random(shape) < 0.5,
    "zero": lambda rng, shape: np.zeros(shape),
    "constant": lambda rng, shape: np.full(shape, 7.0),
    "signed": lambda rng, shape: rng.normal(1, 1, shape),
    "infinite": lambda rng, shape: np.where(rng.random(shape) < 0.1, np.inf, rng.random(shape)),
    "missing": lambda rng, shape: np.where(rng.random(shape) < 0.1, np.nan, rng.random(shape)),
}
LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
    lambda array: array.astype(array.dtype.newbyteorder()),
]


@st.composite
def matrices(draw, shape):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    fill = draw(st.sampled_from(["random", "sparse"] * 3 + list(FILLS)))
    array = draw(st.sampled_from(LAYOUTS))(FILLS[fill](rng, shape))
    array.flags.writeable = False
    return array


@st.composite
def problems(draw):
    """W, H and X of matching shapes, down to no columns, one pixel, one band and rank 1."""
    m, r, n = (draw(st.sampled_from(sizes)) for sizes in ([1, 2, 7], [1, 2, 3], [0, 1, 2, 9, 30]))
    return [draw(matrices(shape)) for shape in ((m, r), (r, n), (m, n))]


def unless_refused(call, *args, **kwargs):
    try:
        return call(*args, **kwargs)
    except unicone.InputError as error:
        message = str(error)
    assert message
    assert "\n" not in message
    return None


def assert_fits(W, H, X, relative_error):
    X, kept = X.astype(float), ~np.isnan(H).any(axis=0)
    assert kept[~np.isnan(X).any(axis=0)].all()
    assert (H[:, kept] >= 0).all()
    residuals = X - W @ H
    known = ~np.isnan(residuals)
    if X[known].any():
        expected = np.linalg.norm(residuals[known]) / np.linalg.norm(X[known])
        assert relative_error == pytest.approx(expected, abs=1e-6)


def ordinary(X, rank):
    """Data that no factorization may refuse."""
    return min(X.shape) >= rank and np.isfinite(X).all() and (X > 0).all()


@given(problems(), st.booleans(), st.sampled_from([{}, {"k": 1}, {"budget": 31}, {"budget": "auto"}]))
def test_least_squares(problem, sum_to_one, limit):
    W, _, X = problem
    result = unless_refused(
        unicone.sparse_nnls if limit else unicone.nnls, W, X, sum_to_one=sum_to_one, **limit
    )
    if np.isfinite(W).all() and not np.isinf(X).any():
        assert_fits(W, result.H, X, result.relative_error)


@given(problems(), st.sampled_from([unicone.minvol_nmf, unicone.separable_nmf]))
def test_factorizations(problem, factorize):
    W, _, X = problem
    result = unless_refused(factorize, X, W.shape[1])
    if result is not None or ordinary(X, W.shape[1]):
        assert result.W.shape == W.shape
        assert_fits(result.W, result.H, X, result.relative_error)


@given(problems(), st.sampled_from(["minvol", "minvol_abundances", "simplex", "nmf", "bounded"]))
def test_verdicts(problem, model):
    W, H, _ = problem
    result = unless_refused(unicone.check_ssc, H)
    if result is not None or ordinary(H, 2):
        assert unicone.verify(H, result.certificate) == result.verdict
    claim = unless_refused(unicone.identifiability, W, H, model=model)
    if claim is not None or (ordinary(H, 2) and ordinary(W, 2) and model in ("minvol", "nmf")):
        assert (claim.verdict == "unique") == all(check.passed for check in claim.checks)


@given(problems(), st.booleans(), st.sampled_from([{}, {"mean_per_pixel": 1.2}, {"sum_to_one": True}]))
def test_unmix(problem, blind, options):
    W, _, X = problem
    job = {"rank": W.shape[1]} if blind else {"library": W}
    result = unless_refused(unicone.unmix, X, **job, **options)
    # Sum-to-one may refuse a library whose units seem to differ.
    if result is not None or (
        ordinary(X, W.shape[1]) and ordinary(W, 1) and (blind or "sum_to_one" not in options)
    ):
        assert_fits(result.W, result.H, X[result.factors.bands], result.relative_error)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 5), (1, 9, 4), (6, 5, 1), (4, 1), (1, 6)])
@pytest.mark.parametrize("fill", ["zero", "constant"])
def test_the_smallest_results_save_and_load(shape, fill, tmp_path):
    job = (
        {"rank": 1} if fill == "constant" else {"library": np.ones((shape[-1 if len(shape) == 3 else 0], 2))}
    )
    result = unicone.unmix(FILLS[fill](None, shape), **job)
    assert unicone.load(result.save(tmp_path / "out")).summary() == result.summary()


MIXED = add_noise(smooth_spectra(40, 4) @ sparse_abundances(4, 20_000, 2), 0.01)


def whole_job(n_jobs=2):
    result = unicone.unmix(MIXED, rank=4, mean_per_pixel=1.7, n_jobs=n_jobs)
    return result.H.tobytes(), result.summary(), unicone.check_ssc(sparse_abundances(10, 100, 6)).reason


def test_threads_that_call_at_once_get_the_serial_answer():
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(whole_job, [1, 2, 3])) == [whole_job(1)] * 3


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_the_parents_answer():
    expected = whole_job()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(whole_job).get(120) == expected
