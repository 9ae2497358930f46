"""scikit-learn transformers. As usual there, samples are rows: `X ~ transform(X) @ components_`."""

import numbers
from typing import Any, Self

import numpy as np

from unicone._core import checks
from unicone._core.arrays import Floats, Matrix
from unicone._core.errors import InputError
from unicone.factor import estimate_rank, minvol_nmf, separable_nmf
from unicone.noise import nnls
from unicone.sparse import sparse_nnls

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
    n_jobs: int | None

    def transform(self, X: Any) -> Floats:
        """The abundances of each sample, (n_samples, n_components)."""
        check_is_fitted(self)
        return self._abundances(self.components_.T, self._columns(X, reset=False)).T

    def inverse_transform(self, X: Any) -> Floats:
        """The samples that the abundances X stand for, (n_samples, n_features)."""
        check_is_fitted(self)
        X = check_array(X, accept_sparse=True)
        if X.shape[1] != len(self.components_):
            raise InputError(f"X must have {len(self.components_)} abundances in a row, not {X.shape[1]}")
        return X @ self.components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _abundances(self, W: Floats, X: Matrix) -> Floats:
        raise NotImplementedError

    def _columns(self, X: Any, *, reset: bool) -> Matrix:
        return validate_data(self, X, accept_sparse="csr", reset=reset).T


class _BlindUnmixer(_Unmixer):
    n_components: int | str
    random_state: Any

    def _rank(self, X: Matrix) -> int:
        if self.n_components == "auto":
            return estimate_rank(X, n_jobs=self.n_jobs).rank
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
    n_jobs : int, optional
        The number of threads. The default is every core.

    Attributes
    ----------
    components_ : ndarray, (n_components_, n_features_in_)
    n_components_, n_iter_ : int
    relative_error_ : float
        On the training data, in the Frobenius norm.
    convergence_ : unicone.factor.Convergence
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
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.target_error = target_error
        self.penalty = penalty
        self.normalization = normalization
        self.restarts = restarts
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns the components from X, (n_samples, n_features). `y` is ignored."""
        X = self._columns(X, reset=True)
        result = minvol_nmf(
            X,
            self._rank(X),
            target_error=self.target_error,
            penalty=self.penalty,
            normalization=self.normalization,
            restarts=self.restarts,
            max_iter=self.max_iter,
            seed=self._seed(),
            n_jobs=self.n_jobs,
        )
        self._keep(result.W, result.relative_error)
        self.convergence_ = result.convergence
        self.n_iter_ = result.convergence.iterations
        return self

    def _abundances(self, W: Floats, X: Matrix) -> Floats:
        return nnls(W, X, sum_to_one=self.normalization == "simplex", n_jobs=self.n_jobs).H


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
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.pool = pool
        self.k = k
        self.sum_to_one = sum_to_one
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns the components from X, (n_samples, n_features). `y` is ignored."""
        X = self._columns(X, reset=True)
        result = separable_nmf(
            X,
            self._rank(X),
            method=self.method,
            pool=self.pool,
            k=self.k,
            sum_to_one=self.sum_to_one,
            seed=self._seed(),
            n_jobs=self.n_jobs,
        )
        self._keep(result.W, result.relative_error)
        self.indices_ = result.indices
        return self

    def _abundances(self, W: Floats, X: Matrix) -> Floats:
        if self.k is None:
            return nnls(W, X, sum_to_one=self.sum_to_one, n_jobs=self.n_jobs).H
        return sparse_nnls(W, X, k=self.k, sum_to_one=self.sum_to_one, n_jobs=self.n_jobs).H


class SparseNNLS(_Unmixer):
    """Sparse nonnegative codes over a known dictionary. See `unicone.sparse_nnls`.

    Parameters
    ----------
    dictionary : array_like, (n_atoms, n_features), optional
        One atom a row. By default the training samples are the atoms. A DataFrame's index names the output,
        and its columns are matched to those of the data by name.
    k : int, optional
        The most atoms in one sample.
    budget : int, optional
        The most nonzeros in all that one call of `transform` returns, so codes then depend on the batch.
    method : {"exact", "homotopy", "nnomp", "nnols"}
    sum_to_one : bool
        Whether each sample's code sums to one.
    n_jobs : int, optional
        The number of threads. The default is every core.

    Attributes
    ----------
    components_ : ndarray, (n_atoms, n_features_in_)
    """

    def __init__(
        self,
        dictionary: Any = None,
        *,
        k: int | None = None,
        budget: int | None = None,
        method: str = "exact",
        sum_to_one: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.dictionary = dictionary
        self.k = k
        self.budget = budget
        self.method = method
        self.sum_to_one = sum_to_one
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Checks the dictionary against X, (n_samples, n_features), or takes X as the dictionary."""
        samples = self._columns(X, reset=True).T
        atoms = checks.finite_matrix("dictionary", samples if self.dictionary is None else self._aligned())
        if atoms.shape[1] != samples.shape[1]:
            raise InputError(f"the dictionary has {atoms.shape[1]} features, but X has {samples.shape[1]}")
        self.components_ = atoms.copy()
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The dictionary's row labels if they are text, and otherwise sparsennls0, sparsennls1, ..."""
        numbered = super().get_feature_names_out(input_features)
        labels = self.dictionary.index if _is_frame(self.dictionary) else numbered
        return np.array(labels, dtype=object) if all(isinstance(name, str) for name in labels) else numbered

    def _aligned(self) -> Any:
        if not (_is_frame(self.dictionary) and hasattr(self, "feature_names_in_")):
            return self.dictionary
        missing = [name for name in self.feature_names_in_ if name not in self.dictionary.columns]
        if missing:
            raise InputError(f"the dictionary has no column for the feature {missing[0]!r}")
        return self.dictionary[self.feature_names_in_]

    def _abundances(self, W: Floats, X: Matrix) -> Floats:
        if self.k is None and self.budget is None:
            return nnls(W, X, sum_to_one=self.sum_to_one, n_jobs=self.n_jobs).H
        return sparse_nnls(
            W,
            X,
            k=self.k,
            budget=self.budget,
            method=self.method,
            sum_to_one=self.sum_to_one,
            n_jobs=self.n_jobs,
        ).H


def _is_frame(value: Any) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "columns")
