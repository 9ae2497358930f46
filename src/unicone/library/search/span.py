"""A first shortlist: the few components whose span leaves only noise.

It reads the samples through their second moments alone, so it is quick. It knows nothing of signs, and misses
what is rare. All is in units of white noise, where a component costs what chance could gain with it.
"""

import math

import numpy as np

from unicone import leastsq
from unicone._core.arrays import Floats, Ints
from unicone._core.records import record

_MOST_LACKING = 3
# A component this near the span of the others adds nothing that rounding does not.
_INSIDE = 1e-12
# Noise's strongest direction may pass the Marchenko-Pastur edge by this factor in energy.
_SLACK = 1.15
_PUREST = 20
# A library lacks a few things only if it has this share of the data.
_KNOWN = 0.1
# In radians: an entry this near to what is in the data is that material.
_SLIGHT = 0.01


@record
class Span:
    """The `components`, and the spectra of what the library is `lacking`, in the units of the samples.

    `complete` says whether together they leave white noise.
    """

    components: Ints
    lacking: Floats
    complete: bool


def span_of(A: Floats, Y: Floats) -> Span:
    search = _Search(A, Y)
    found = search.exchanged()
    fewer, directions = search.with_free_directions(found)
    if directions.shape[1]:
        known = search.basis(fewer)
        lacking = _purest(Y, known, directions)
        # Patches hold components in fixed proportions, which look like one. Their spectra tell them apart,
        # since all the samples fix a direction far better than one does.
        rays = lacking - known @ (known.T @ lacking)
        rays /= np.linalg.norm(np.linalg.lstsq(directions, rays, rcond=None)[0], axis=0)
        if not search.library_holds(fewer, rays) and not search.library_nearly_holds(fewer, directions):
            # A few things are lacking only if that is the plain account: one component to a direction,
            # and none negative. Otherwise the library is imperfect throughout.
            few = lacking.shape[1] <= min(_MOST_LACKING, len(fewer))
            known = search.A[:, fewer]
            fit = leastsq.nnls(np.hstack([known, lacking]), Y)
            few &= bool(np.linalg.norm(known @ fit.H[: len(fewer)]) > _KNOWN * fit.data_norm)
            plain = len(fewer) + lacking.shape[1] <= 1.25 * search.rank + 1
            plain &= bool(fit.squared_errors.mean() < _SLACK * len(Y))
            return Span(np.sort(fewer), lacking, bool(few and plain))
    return Span(np.sort(found), np.zeros((len(A), 0)), len(found) < search.most)


class _Search:
    def __init__(self, A: Floats, Y: Floats) -> None:
        (m, n), choices = Y.shape, math.log(A.shape[1]) + 2
        self.A = A / np.linalg.norm(A, axis=0)
        # The Gram matrix would square the range of the strengths, and lose the noise under exact data.
        directions, strengths, _ = np.linalg.svd(_triangle(Y.T).T, full_matrices=False)
        self.F = directions * strengths
        self.price = n + 2 * math.sqrt(n * choices) + 2 * choices
        self.edge = _SLACK * (math.sqrt(m) + math.sqrt(n)) ** 2
        self.rank = int(np.count_nonzero(strengths**2 > self.edge))
        self.correlations = self.F.T @ self.A
        self.most = max(1, min(m - 1, 2 * m // 3, 2 * self.rank + 40))
        self.closeness = np.square(directions[:, : max(self.rank, 1)].T @ self.A).sum(axis=0)

    def basis(self, members: list[int]) -> Floats:
        return np.linalg.qr(self.A[:, members])[0]

    def exchanged(self) -> list[int]:
        """From the components nearest the signal: drops, exchanges and adds while the cost falls."""
        members: list[int] = []
        for a in np.argsort(-self.closeness, kind="stable")[: min(2 * self.rank + 4, self.most)].tolist():
            if _triangle(self.A[:, [*members, a]])[-1, -1] ** 2 > _INSIDE:
                members.append(a)
        for _ in range(10 * self.most):
            Q, duals = self._duals(members)
            inside, own = Q.T @ self.A, self.F.T @ duals
            beyond = np.maximum(1 - np.square(inside).sum(axis=0), 0.0)
            Z = self.correlations - (self.F.T @ Q) @ inside
            losses, energies, along = np.square(own).sum(axis=0), np.square(Z).sum(axis=0), duals.T @ self.A
            gains = np.where(beyond > _INSIDE, energies / np.maximum(beyond, _INSIDE), 0.0)
            swaps = energies + 2 * along * (own.T @ Z) + along**2 * losses[:, None]
            swaps = swaps / np.maximum(beyond + along**2, _INSIDE) - losses[:, None] * (1 + 1e-9)
            swaps[:, beyond <= _INSIDE] = 0.0
            i, a = np.unravel_index(swaps.argmax(), swaps.shape)
            if gains.max() > max(self.price, 2 * swaps[i, a]) and len(members) < self.most:
                members.append(int(gains.argmax()))
            elif losses.min() < self.price and len(members) > 1:
                del members[losses.argmin()]
            elif swaps[i, a] > 1:
                members[i] = int(a)
            else:
                break
        return members

    def with_free_directions(self, members: list[int]) -> tuple[list[int], Floats]:
        """The cheapest part of the list if any direction may be had at the price of noise's strongest."""
        leading = self.F[:, : self.rank + 1]
        members, best, cheapest = list(members), list(members), math.inf
        while members:
            Q, duals = self._duals(members)
            left = leading - Q @ (Q.T @ leading)
            own = np.vstack([np.zeros(self.F.shape[1]), duals.T @ self.F])
            heads = own[:, : leading.shape[1]]
            energies = np.linalg.eigvalsh(left.T @ left + heads[:, :, None] * heads[:, None])
            costs = np.square(self.F - Q @ (Q.T @ self.F)).sum() + np.square(own).sum(axis=1)
            costs -= np.maximum(energies[:, -_MOST_LACKING - 1 :] - self.edge, 0).sum(axis=1)
            if (cost := costs[0] + self.price * len(members)) < cheapest:
                best, cheapest = list(members), cost
            if costs[1:].min() - costs[0] > self.price + (_MOST_LACKING + 1) * self.edge:
                break
            del members[costs[1:].argmin()]
        Q = self.basis(best)
        directions, strengths, _ = np.linalg.svd(leading - Q @ (Q.T @ leading), full_matrices=False)
        return best, (directions * strengths)[:, strengths**2 > self.edge]

    def library_holds(self, members: list[int], rays: Floats) -> bool:
        """Whether mixtures of the library give these rays, each of which has unit noise in every band."""
        Q = self.basis(members)
        errors = leastsq.nnls(self.A - Q @ (Q.T @ self.A), rays).squared_errors
        return bool(errors.max() < _SLACK * len(Q) + 3 * math.sqrt(2 * len(Q)))

    def library_nearly_holds(self, members: list[int], directions: Floats) -> bool:
        """Whether entries would give these directions, but for the slight errors of any measured one."""
        Q, free = self.basis(members), np.linalg.qr(directions)[0]
        beyond = np.square(self.A - Q @ (Q.T @ self.A)).sum(axis=0)
        left = beyond - np.square(free.T @ self.A).sum(axis=0)
        near = free.T @ self.A[:, (left < np.minimum(_SLIGHT**2, beyond / 20)) & (beyond > _INSIDE)]
        return bool(near.size and np.linalg.matrix_rank(near, 0.1 * np.abs(near).max()) == free.shape[1])

    def _duals(self, members: list[int]) -> tuple[Floats, Floats]:
        """A basis of the span, and the unit direction that each member alone adds to it."""
        Q, R = np.linalg.qr(self.A[:, members])
        duals = Q @ np.linalg.inv(R).T
        return Q, duals / np.linalg.norm(duals, axis=0)


def _triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _purest(Y: Floats, known: Floats, directions: Floats) -> Floats:
    """For each free direction, the mean of the samples that reach furthest in it, less their noise."""
    free = np.linalg.qr(directions)[0]
    basis, left, spectra = np.hstack([known, free]), free.T @ Y, []
    for _ in range(free.shape[1]):
        ray = left[:, np.square(left).sum(axis=0).argmax()]
        reach = ray @ left / (ray @ ray)
        nearest = np.argsort(-reach, kind="stable")[:_PUREST]
        spectra.append(Y[:, nearest[reach[nearest] > 0.9]].mean(axis=1))
        left = left - np.outer(ray, reach)
    return basis @ (basis.T @ np.column_stack(spectra))
