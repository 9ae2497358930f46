import importlib
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from unicone import InputError
from unicone.estimators import MinVolNMF, SeparableNMF, SparseNNLS
from unicone.factor import compare_factors
from unicone.synthetic import smooth_spectra, sparse_abundances

W = smooth_spectra(12, 3)
H = np.hstack([np.eye(3), sparse_abundances(3, 150, 2)])
BANDS = [f"band {band}" for band in range(12)]
SAMPLES = pd.DataFrame((W @ H).T, columns=BANDS, index=range(100, 253))
LIBRARY = pd.DataFrame(W.T, columns=BANDS, index=["soil", "tree", "water"])


@parametrize_with_checks([MinVolNMF(), SeparableNMF(), SparseNNLS(), SparseNNLS(k=2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [MinVolNMF(), SeparableNMF(3), SparseNNLS(W.T, k=2)])
def test_frames_keep_their_labels_and_the_factors_are_right(estimator):
    codes = estimator.set_output(transform="pandas").fit_transform(SAMPLES)
    assert codes.index.equals(SAMPLES.index)
    assert list(codes.columns) == [f"{type(estimator).__name__.lower()}{column}" for column in range(3)]
    assert compare_factors(estimator.components_.T, W, codes.T, H).abundance_rmse < 1e-6
    np.testing.assert_allclose(estimator.inverse_transform(codes), SAMPLES, atol=1e-6)


def test_a_labelled_dictionary_is_joined_by_name():
    coder = SparseNNLS(LIBRARY[BANDS[::-1]], k=2).set_output(transform="pandas")
    codes = coder.fit_transform(SAMPLES)
    assert list(codes.columns) == ["soil", "tree", "water"]
    np.testing.assert_allclose(codes, H.T, atol=1e-9)
    with pytest.raises(InputError, match="band 0"):
        SparseNNLS(LIBRARY[BANDS[1:]]).fit(SAMPLES)


@pytest.mark.parametrize("kind", [float, int, str])
def test_numeric_labels_are_joined_too(kind):
    waves = 400 + 10 * np.arange(12)
    samples = SAMPLES.set_axis(waves.astype(float), axis=1)
    library = LIBRARY.set_axis([kind(wave) for wave in waves], axis=1).iloc[:, ::-1]
    coder = SparseNNLS(library).fit(samples)
    np.testing.assert_allclose(coder.transform(samples), H.T, atol=1e-9)
    np.testing.assert_allclose(coder.transform(samples.iloc[:, ::-1]), H.T, atol=1e-9)
    with pytest.raises(InputError, match="400"):
        SparseNNLS(library.iloc[:, :-1]).fit(samples)
    with pytest.raises(InputError, match="more than once"):
        SparseNNLS(pd.concat([library, library], axis=1)).fit(samples)


@pytest.mark.parametrize("options", [{"k": -3}, {"method": "bogus"}, {"budget": 1.5}, {"noise": 0}])
def test_fit_refuses_bad_parameters(options):
    with pytest.raises(InputError, match=next(iter(options))):
        SparseNNLS(W.T, **options).fit(SAMPLES)


@pytest.mark.parametrize("estimator", [MinVolNMF(3), SeparableNMF(3), SparseNNLS(LIBRARY, k=2)])
@pytest.mark.parametrize("by_entry", [False, True])
def test_a_noisy_feature_and_gaps_do_no_harm_once_declared(estimator, by_entry):
    rng, deviations = np.random.default_rng(0), pd.Series([0.2] + [1e-4] * 11, index=BANDS)
    samples = SAMPLES + deviations.to_numpy() * rng.standard_normal(SAMPLES.shape)
    samples.iloc[10::7, 5] = np.nan
    if by_entry:
        noise = (0 * SAMPLES + deviations) * rng.uniform(1, 1.2, SAMPLES.shape)
        codes = clone(estimator).fit_transform(samples, noise=noise.iloc[::-1, ::-1])
    else:
        codes = clone(estimator).set_params(noise=deviations[::-1]).fit_transform(samples)
    assert np.corrcoef(H, np.asarray(codes).T)[:3, 3:].max(axis=1).min() > 0.99


def test_a_budget_bounds_the_whole_batch():
    assert np.count_nonzero(SparseNNLS(W.T, budget=200).fit_transform(SAMPLES)) == 200


@pytest.mark.parametrize("estimator", [MinVolNMF(), SeparableNMF()])
def test_a_grid_search_over_a_pipeline_finds_the_rank(estimator):
    grid = {f"{type(estimator).__name__.lower()}__n_components": [1, 3]}
    search = GridSearchCV(make_pipeline(estimator, LogisticRegression(C=100)), grid, cv=2)
    search.fit(SAMPLES, H.argmax(axis=0))
    assert list(search.best_params_.values()) == [3]
    assert search.best_score_ > 0.85


def test_a_missing_scikit_learn_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "unicone.estimators")
    with pytest.raises(ImportError, match=r"unicone\[sklearn\]"):
        importlib.import_module("unicone.estimators")
