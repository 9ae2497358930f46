"""How far each component moves when the fit is disturbed, which foretells how far it is from its source."""

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats, Ints, Matrix
from unicone._core.columns import column_norms, extent, project, unit_of
from unicone._core.sampling import sample_indices
from unicone.factor import NEARLY_PURE, completed, default_search, directions, has_gaps
from unicone.noise import NoiseModel

# The refits see this many samples at random, and this many of the richest in each component.
_SAMPLES, _RICHEST = 3000, 30
# The share of the samples, those nearest the facets, that one refit goes without.
_OUTERMOST = 0.25
# A radius is the root of the sum of squares of these multiples: of the component's largest move within the
# span of W, the median of those, its move out of the span, and the scatter of its nearly pure samples.
_OWN, _SHARED, _OUTWARD, _SCATTER = 1.9, 1.0, 1.5, 1.2


def telling_sample(X: Matrix, W: Floats, most: int, seed: int) -> Ints:
    """So many samples at random, with the richest in each component lest a small target be missed."""
    if X.shape[1] <= most:
        return np.arange(X.shape[1])
    coordinates = np.nan_to_num(_coordinates(X, directions(W)))
    richest = np.argpartition(-coordinates, _RICHEST, axis=1)[:, :_RICHEST]
    return sample_indices(X.shape[1], most, including=richest.ravel(), seed=seed)


def spreads(X: Matrix, W: Floats, noise: NoiseModel, known: int, seed: int, n: int) -> Floats | None:
    """For each unit column of W, a vector as long as its radius. None if there are too few samples to tell.

    X is a sample of the n that W was found in.
    """
    spectra, rank, chosen = directions(W), W.shape[1], telling_sample(X, W, _SAMPLES, seed)
    X, noise = X[:, chosen], noise.columns(chosen)
    shares, order = _shares(X, spectra, noise), np.random.default_rng(seed).permutation(len(chosen))
    outermost = np.argsort(shares, axis=1, kind="stable")[:, : max(1, int(_OUTERMOST * len(chosen) / rank))]
    subsets = [np.sort(order[::2]), np.sort(order[1::2]), np.setdiff1d(order, outermost)]
    if any(len(part) < rank or extent(X[:, part])[1] <= 0 for part in subsets):
        return None

    def refit(turn: int) -> tuple[Floats, str]:
        part = subsets[turn]
        found = default_search(
            X[:, part], rank, noise.columns(part), known=W[:, :known], seed=seed + turn + 1, hint=W
        )
        return _matched(directions(found.W), spectra) - spectra, found.method

    moves, methods = zip(*threads.run(refit, range(len(subsets))), strict=True)
    span = np.linalg.qr(spectra)[0]
    within = span @ (span.T @ np.array(moves))
    # Out of the span, the error is noise averaged over all the samples, and each half shows as much of it.
    outward = np.square(np.array(moves) - within)[:2].mean(axis=0) * (len(chosen) / n)
    sizes = np.linalg.norm(within, axis=1)
    own = np.square(within[sizes.argmax(axis=0), :, np.arange(rank)].T)
    # A facet that is misplaced moves all the components on it, though a few refits may spare one.
    evenly = (_SHARED * np.median(sizes.max(axis=0)[known:])) ** 2 + np.zeros(rank)
    if "purest" in methods:
        # A typical spectrum lies inside the cloud of its samples, and every refit shares that bias.
        evenly += (_SCATTER * _scatter(shares, spectra)) ** 2
    return np.sqrt(_OWN**2 * own + _OUTWARD**2 * outward + evenly * np.square(spectra))


def _coordinates(X: Matrix, spectra: Floats) -> Floats:
    return project(np.asarray(np.linalg.pinv(spectra, rcond=1e-9), np.float64).T, X, unit_of(X))


def _shares(X: Matrix, spectra: Floats, noise: NoiseModel) -> Floats:
    """The coordinates of each sample on the spectra, over the sum of the positive ones."""
    X = completed(X, min(spectra.shape[1], *X.shape), noise.on(X)) if has_gaps(X) else X
    coordinates = _coordinates(X, spectra)
    return coordinates / np.maximum(np.maximum(coordinates, 0).sum(axis=0), 1e-12)


def _scatter(shares: Floats, spectra: Floats) -> Floats:
    """The median angle from each component to its nearly pure samples."""
    points = directions(np.linalg.qr(spectra, mode="r") @ np.hstack([np.eye(len(shares)), shares]))
    vertices, points = points[:, : len(shares)], points[:, len(shares) :]
    pure = shares >= np.minimum(NEARLY_PURE, shares.max(axis=1, keepdims=True))
    return np.array(
        [np.median(column_norms(points[:, own] - vertices[:, [k]])) for k, own in enumerate(pure)]
    )


def _matched(found: Floats, spectra: Floats) -> Floats:
    """The columns of `found` in the order of `spectra`, nearest pairs first. SciPy's is slow to import."""
    cosines = spectra.T @ found
    order: Ints = np.empty(len(cosines), dtype=np.intp)
    for _ in order:
        row, column = divmod(int(cosines.argmax()), len(cosines))
        order[row], cosines[row], cosines[:, column] = column, -np.inf, -np.inf
    return found[:, order]
