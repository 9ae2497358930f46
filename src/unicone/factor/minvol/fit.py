"""The objective as a function of W alone, with H eliminated by exact nonnegative least squares."""

import numpy as np

from unicone._core.arrays import Floats
from unicone._core.columns import length, residual_norms
from unicone.factor.minvol.model import VolumeModel
from unicone.factor.minvol.result import Normalization
from unicone.leastsq import nnls_gram

# Under this squared relative error, the difference of norms that gives it has too few digits left.
_CANCELLATION = 1e-9


class VolumeFit:
    """A nonnegative W with its best H, both normalized. Errors and moments are relative to `|X|^2`."""

    def __init__(self, model: VolumeModel, W: Floats, start: Floats | None = None) -> None:
        self.model = model
        if model.normalization is Normalization.ENDMEMBERS:
            W = W / W.sum(axis=0)
        gram, correlations = W.T @ W, model.correlations(W)
        H = nnls_gram(gram, correlations, start=start, sum_to_one=model.sum_to_one)
        if model.normalization is Normalization.ABUNDANCES:
            shares = np.where(H.any(axis=1), len(H) * H.mean(axis=1), 1.0)[:, None]
            W, gram, correlations, H = (
                W * shares.T,
                gram * shares * shares.T,
                correlations * shares,
                H / shares,
            )
        self.W, self.H, self.gram, self.correlations, self.rank = W, H, gram, correlations, len(H)
        self.moments = self.H @ self.H.T / model.total
        left = 1 - 2 * np.vdot(self.correlations, self.H) / model.total + np.vdot(self.gram, self.moments)
        if left <= _CANCELLATION:
            left = (length(residual_norms(W * model.unit, model.X, H)) / model.norm) ** 2
        self.squared_error = float(left)
        values, vectors = np.linalg.eigh(ridged(gram))
        self.gram_inverse = vectors / values @ vectors.T
        self.inverse = vectors / (values + model.offset) @ vectors.T
        self.logdet = float(np.log(values + model.offset).sum())

    @property
    def heights(self) -> Floats:
        """The distance of each column of W from the span of the others."""
        return self.gram_inverse.diagonal() ** -0.5

    @property
    def has_full_rank(self) -> bool:
        """Whether W's thinnest direction is still comparable with the data's."""
        thinness = self.heights.min() / np.sqrt(self.gram.diagonal()).mean()
        return bool(thinness > max(0.02 * self.model.tail.weakest, 1e-6))

    @property
    def leverage(self) -> Floats:
        """How half the logdet grows with the logarithm of each column's length."""
        return np.einsum("ij,ji->i", self.gram, self.inverse)

    @property
    def excess(self) -> float:
        """The part of the squared error that a change of W might remove: the scale on which gains count."""
        return max(self.squared_error - self.model.least_error, 1e-3 * self.squared_error, 1e-18)

    def gradient(self, penalty: float) -> Floats:
        """Half the gradient of the objective, through H and the normalization."""
        model = self.model
        weights, square = self.H / model.total, self.moments + penalty * self.inverse
        if model.normalization is Normalization.ABUNDANCES:
            # The columns of W are scaled by the row sums of H, which move with W.
            response = penalty * self.rank / self.H.shape[1] * self._response(self.leverage)
            mixed = self.H @ response.T
            weights, square = weights - response, square - mixed - mixed.T
        gradient = self.W @ square
        gradient -= model.combinations(weights)
        if model.normalization is Normalization.ENDMEMBERS:
            gradient -= penalty * self.leverage
        return gradient

    def majorizer(self, penalty: float) -> Floats:
        """B such that `tr(D B D')` bounds the second-order change of the objective from W to W + D."""
        return ridged(self.moments + penalty * self.inverse)

    def gain(self, other: "VolumeFit", penalty: float) -> float:
        """How much lower the objective is at `other`."""
        return self.squared_error - other.squared_error + penalty * (self.logdet - other.logdet)

    def moved(self, W: Floats) -> "VolumeFit":
        """The fit of a nearby W, less its negative entries. A column that would vanish stays as it is."""
        W = np.maximum(W, 0)
        vanished = W.sum(axis=0) < 1e-12
        W[:, vanished] = self.W[:, vanished]
        return VolumeFit(self.model, W, self.H)

    def _response(self, push: Floats) -> Floats:
        """The derivative of H as `push` is added to each column of `W'X`, by a finite difference."""
        size = 1e-6 * max(self.heights.min() ** 2, 1e-5 * self.gram.max()) / push.max()
        return (self.H - nnls_gram(self.gram, self.correlations - size * push[:, None], start=self.H)) / size


def ridged(gram: Floats) -> Floats:
    """A positive semidefinite matrix, made just invertible."""
    return gram + (1e-14 * np.trace(gram) or 1.0) * np.eye(len(gram))
