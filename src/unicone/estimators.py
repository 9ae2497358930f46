"""scikit-learn transformers. As usual there, samples are rows: `X ~ transform(X) @ components_`."""

import numbers
from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Floats, Matrix
from unicone._core.columns import dense_columns
from unicone._core.errors import InputError
from unicone.factor import estimate_rank, minvol_nmf, separable_nmf
from unicone.factor.weighted import checked_table, completed
from unicone.noise import NoiseModel, checked_noise, nnls
from unicone.sparse import METHODS, Budget, sparse_nnls

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils import check_array, check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "unicone.estimators needs scikit-learn 1.6 or later: pip install 'unicone[sklearn]'"
    ) from error

__all__ = ["MinVolNMF", "SeparableNMF", "SparseNNLS"]


class _Unmixer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Writes each sample as a nonnegative mixture of the rows of `components_`."""

    components_: Floats
    noise: Any
    n_jobs: int | None

    def fit_transform(self, X: Any, y: Any = None, *, noise: Any = None) -> Floats:
        """`fit`, then `transform`, both under this `noise` if it is given."""
        return self.fit(X, y, noise=noise).transform(X, noise=noise)

    def transform(self, X: Any, *, noise: Any = None) -> Floats:
        """The abundances of each sample, (n_samples, n_components).

        `noise` replaces the estimator's for this call, as deviations shaped like X must.
        """
        check_is_fitted(self)
        return self._abundances(self.components_.T, *self._columns(X, noise, reset=False)).T

    def inverse_transform(self, X: Any) -> Floats:
        """The samples that the abundances X stand for, (n_samples, n_features)."""
        check_is_fitted(self)
        X = check_array(X, accept_sparse=True)
        if X.shape[1] != len(self.components_):
            raise InputError(f"X must have {len(self.components_)} abundances in a row, not {X.shape[1]}")
        return X @ self.components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _abundances(self, W: Floats, X: Matrix, noise: Any) -> Floats:
        raise NotImplementedError

    def _columns(self, X: Any, noise: Any, *, reset: bool) -> tuple[Matrix, Any]:
        """X and its noise, with a sample in each column and the features in the order of `fit`."""
        noise = self.noise if noise is None else noise
        if reset:
            self._labels = X.columns if _is_frame(X) else None
        elif _is_frame(X) and not hasattr(self, "feature_names_in_"):
            # scikit-learn checks names only if they are text.
            X = _joined("X", X, self._labels)
        if hasattr(noise, "iloc"):
            noise = _joined("`noise`", noise, self._labels)
            if _is_frame(noise) and _is_frame(X):
                noise = _joined("`noise`", noise.T, X.index).T
        X = checks.real_array("X", X) if np.ma.isMaskedArray(X) else X
        X = validate_data(self, X, accept_sparse="csr", ensure_all_finite="allow-nan", reset=reset)
        if noise is None or isinstance(noise, str | NoiseModel):
            return X.T, noise
        noise = checks.real_array("`noise`", noise)
        if noise.shape not in ((), X.shape[1:], (1, X.shape[1]), (X.shape[0], 1), X.shape):
            raise InputError(
                f"`noise` must be a number, one for each of the {X.shape[1]} features, or shaped like X, "
                f"{X.shape}, but its shape is {noise.shape}"
            )
        return X.T, noise.T


class _BlindUnmixer(_Unmixer):
    n_components: int | str
    random_state: Any

    def _rank(self, X: Matrix, noise: Any) -> int:
        if self.n_components == "auto":
            return estimate_rank(X, noise=noise, n_jobs=self.n_jobs).rank
        return checks.integer("n_components", self.n_components, low=1)

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _keep(self, W: Floats, relative_error: float) -> None:
        self.components_ = np.ascontiguousarray(W.T)
        self.n_components_ = W.shape[1]
        self.relative_error_ = relative_error


class MinVolNMF(_BlindUnmixer):
    """Minimum-volume NMF, which needs no pure samples. See `unicone.minvol_nmf`.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" uses `unicone.estimate_rank`.
    target_error, penalty : float, optional
        The relative error to trade for volume, or the weight of the volume. By default it follows the noise.
    normalization : {"endmembers", "abundances", "simplex"}
        What sums to one: each component, each component's abundances, or each sample's abundances.
    restarts : int
        Further runs from random starts.
    max_iter : int
    random_state : int, RandomState or None
    noise : float, array_like, "counts" or NoiseModel, optional
        Standard deviations: one for all, one for each feature, or shaped like X. NaN in X has no weight.
    n_jobs : int, optional
        The number of threads. The default is every core.

    Attributes
    ----------
    components_ : ndarray, (n_components_, n_features_in_)
    n_components_, n_iter_ : int
    relative_error_ : float
        On the training data, in the Frobenius norm.
    chi_square_ : float
        The sum of the squared residuals over their variances.
    convergence_ : unicone.factor.Convergence

    Examples
    --------
    >>> from unicone.estimators import MinVolNMF
    >>> from unicone.synthetic import smooth_spectra, sparse_abundances
    >>> samples = (smooth_spectra(20, 3) @ sparse_abundances(3, 100, 2)).T
    >>> MinVolNMF().fit_transform(samples).shape
    (100, 3)
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        target_error: float | None = None,
        penalty: float | None = None,
        normalization: str = "endmembers",
        restarts: int = 0,
        max_iter: int = 500,
        random_state: Any = 0,
        noise: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.target_error = target_error
        self.penalty = penalty
        self.normalization = normalization
        self.restarts = restarts
        self.max_iter = max_iter
        self.random_state = random_state
        self.noise = noise
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, noise: Any = None) -> Self:
        """Learns the components from X, (n_samples, n_features). `y` is ignored."""
        X, noise = self._columns(X, noise, reset=True)
        result = minvol_nmf(
            X,
            self._rank(X, noise),
            noise=noise,
            target_error=self.target_error,
            penalty=self.penalty,
            normalization=self.normalization,
            restarts=self.restarts,
            max_iter=self.max_iter,
            seed=self._seed(),
            n_jobs=self.n_jobs,
        )
        self._keep(result.W, result.relative_error)
        self.chi_square_, self._fitted_noise = result.chi_square, result.noise
        self.convergence_ = result.convergence
        self.n_iter_ = result.convergence.iterations
        return self

    def _abundances(self, W: Floats, X: Matrix, noise: Any) -> Floats:
        # The fit has measured the dispersion of counts.
        if isinstance(noise, str) and self._fitted_noise and self._fitted_noise.gain and noise == "counts":
            noise = self._fitted_noise
        return nnls(W, X, noise=noise, sum_to_one=self.normalization == "simplex", n_jobs=self.n_jobs).H


class SeparableNMF(_BlindUnmixer):
    """NMF whose components are samples, or medians of a few. See `unicone.separable_nmf`.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" uses `unicone.estimate_rank`.
    method : {"snpa", "spa", "vca", "sspa", "svca", "ssnmf"}
    pool : int, optional
        How many samples go into each median of `sspa` and `svca`.
    k : int, optional
        The most components in one sample. `ssnmf` needs it.
    sum_to_one : bool
        Whether each sample's abundances sum to one.
    random_state : int, RandomState or None
    noise : float, array_like, "counts" or NoiseModel, optional
        Standard deviations: one for all, one for each feature, or shaped like X. NaN in X has no weight.
    n_jobs : int, optional
        The number of threads. The default is every core.

    Attributes
    ----------
    components_ : ndarray, (n_components_, n_features_in_)
    n_components_ : int
    relative_error_ : float
        On the training data, in the Frobenius norm.
    indices_ : ndarray or None
        The training samples that are the components, or None for medians.

    Examples
    --------
    >>> from unicone.estimators import SeparableNMF
    >>> sorted(SeparableNMF(2).fit([[1, 1, 2], [2, 0, 2], [0, 2, 2]]).indices_.tolist())
    [1, 2]
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        method: str = "snpa",
        pool: int | None = None,
        k: int | None = None,
        sum_to_one: bool = False,
        random_state: Any = 0,
        noise: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.pool = pool
        self.k = k
        self.sum_to_one = sum_to_one
        self.random_state = random_state
        self.noise = noise
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, noise: Any = None) -> Self:
        """Learns the components from X, (n_samples, n_features). `y` is ignored."""
        X, noise = self._columns(X, noise, reset=True)
        X, rank, model, has_gaps = checked_table(X, self._rank(X, noise), noise)
        evened, bands = completed(X, rank, model) if has_gaps else X, model.band_factors()
        evened = evened if bands is None else evened / bands[:, None]
        result = separable_nmf(
            evened,
            rank,
            method=self.method,
            pool=self.pool,
            k=self.k,
            sum_to_one=self.sum_to_one,
            seed=self._seed(),
            n_jobs=self.n_jobs,
        )
        W, plain = result.W if bands is None else result.W * bands[:, None], noise is None and not has_gaps
        self._keep(W, result.relative_error if plain else self._fit_abundances(W, X, noise).relative_error)
        self.indices_ = result.indices
        return self

    def _abundances(self, W: Floats, X: Matrix, noise: Any) -> Floats:
        return self._fit_abundances(W, X, noise).H

    def _fit_abundances(self, W: Floats, X: Matrix, noise: Any) -> Any:
        solve = nnls if self.k is None else partial(sparse_nnls, k=self.k)
        return solve(W, X, noise=noise, sum_to_one=self.sum_to_one, n_jobs=self.n_jobs)


class SparseNNLS(_Unmixer):
    """Sparse nonnegative codes over a known dictionary. See `unicone.sparse_nnls`.

    Parameters
    ----------
    dictionary : array_like, (n_components, n_features), optional
        One component a row; by default, the training samples that have no gaps. A DataFrame's index names the
        output, and its columns are matched to those of the data by label, be it text or a number.
    k : int, optional
        The most components in one sample.
    budget : int or "auto", optional
        The most nonzeros in all that one call of `transform` returns, so codes then depend on the batch.
    method : {"exact", "homotopy", "nnomp", "nnols"}
    sum_to_one : bool
        Whether each sample's code sums to one.
    noise : float, array_like, "counts" or NoiseModel, optional
        Standard deviations: one for all, one for each feature, or shaped like X. NaN in X has no weight.
    n_jobs : int, optional
        The number of threads. The default is every core.

    Attributes
    ----------
    components_ : ndarray, (n_components, n_features_in_)

    Examples
    --------
    >>> from unicone.estimators import SparseNNLS
    >>> SparseNNLS([[1, 0, 0], [0, 1, 1]], k=1).fit_transform([[1, 3, 3]]).round(6)
    array([[0., 3.]])
    """

    def __init__(
        self,
        dictionary: Any = None,
        *,
        k: int | None = None,
        budget: Budget = None,
        method: str = "exact",
        sum_to_one: bool = False,
        noise: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.dictionary = dictionary
        self.k = k
        self.budget = budget
        self.method = method
        self.sum_to_one = sum_to_one
        self.noise = noise
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, noise: Any = None) -> Self:
        """Checks the dictionary against X, (n_samples, n_features), or takes X as the dictionary."""
        X, noise = self._columns(X, noise, reset=True)
        if self.dictionary is None:
            atoms = dense_columns(X).T
            atoms = atoms[~np.isnan(atoms).any(axis=1)]
        else:
            given = (
                _joined("the dictionary", self.dictionary, self._labels)
                if _is_frame(self.dictionary)
                else self.dictionary
            )
            atoms = dense_columns(checks.matrix("dictionary", given))
        if atoms.shape[1] != X.shape[0]:
            raise InputError(f"the dictionary has {atoms.shape[1]} features, but X has {X.shape[0]}")
        checks.one_of("method", self.method, METHODS)
        # Solving for no sample checks the other parameters.
        model = None if noise is None else checked_noise(noise, X.shape, X).columns(slice(0))
        self._abundances(atoms.T, X[:, :0], model)
        self.components_ = np.array(atoms, order="C")
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The dictionary's row labels if they are text, and otherwise sparsennls0, sparsennls1, ..."""
        numbered = super().get_feature_names_out(input_features)
        labels = self.dictionary.index if _is_frame(self.dictionary) else numbered
        return np.array(labels, dtype=object) if all(isinstance(name, str) for name in labels) else numbered

    def _abundances(self, W: Floats, X: Matrix, noise: Any) -> Floats:
        if self.k is None and self.budget is None:
            return nnls(W, X, noise=noise, sum_to_one=self.sum_to_one, n_jobs=self.n_jobs).H
        return sparse_nnls(
            W,
            X,
            k=self.k,
            budget=self.budget,
            noise=noise,
            method=self.method,
            sum_to_one=self.sum_to_one,
            n_jobs=self.n_jobs,
        ).H


def _is_frame(value: Any) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "columns")


def _joined(name: str, table: Any, labels: Any) -> Any:
    """A DataFrame's columns, or a Series, in the order of `labels`. Labels 0, 1, 2, ... are positions."""
    if labels is None:
        return table
    own, wanted = ([_key(label) for label in each] for each in (table.axes[-1], labels))
    places = {key: place for place, key in enumerate(own)}
    missing = [label for label, key in zip(labels, wanted, strict=True) if key not in places]
    if own == wanted or (missing and any(keys == list(range(len(keys))) for keys in (own, wanted))):
        return table
    if missing:
        raise InputError(f"{name} has nothing labelled {missing[0]!r}")
    repeated = {key for place, key in enumerate(own) if places[key] != place}
    if used := [label for label, key in zip(labels, wanted, strict=True) if key in repeated]:
        raise InputError(f"{name} has the label {used[0]!r} more than once")
    return table.take([places[key] for key in wanted], axis=table.ndim - 1)


def _key(label: Any) -> Any:
    """400, 400.0 and "400" are one label."""
    with suppress(TypeError, ValueError):
        return float(label) if float(label) == float(label) else label
    return label
