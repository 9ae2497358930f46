"""Whether the abundances are unique when W is a known library. No SSC is involved."""

from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from unicone._core import threads
from unicone._core.arrays import Floats, Ints, Matrix
from unicone.identifiability import exact
from unicone.identifiability.fit import described_fit
from unicone.identifiability.given import Given
from unicone.identifiability.result import AlternativeColumn, Check, Identifiability, Model, Uniqueness
from unicone.identifiability.sentence import library_sentence
from unicone.leastsq import nnls_vector

_FULL_RANK = "If {atoms} has independent columns, then WG = WH{sums} only for G = H."
_FACES = (
    "A column h >= 0 is the only g >= 0 with Wg = Wh{sums} exactly when, in {atoms}, the components that h "
    "uses are independent and some y is orthogonal to them and has a positive product with every other one."
)
# Each support costs a few passes over W, so this many entries take some seconds.
_MOST_WORK = 30_000_000
_LEAST_WORK_PER_SUPPORT = 5_000
_SEPARATED = 1e-11


def library_identifiability(
    W: Any,
    H: Any,
    *,
    sum_to_one: bool = False,
    sparsity_limited: bool = False,
    relative_error: float | None = None,
    n_jobs: int | None = None,
) -> Identifiability:
    """Decides whether H is the only nonnegative matrix that gives the product WH with this W.

    It is when the columns of W are independent. Otherwise, as with more components than bands, each set
    that a column uses is examined, up to a limit on the work. Every step is proved exactly.

    Parameters
    ----------
    W : array_like, m x r
    H : array_like or sparse, r x n
        Nonnegative.
    sum_to_one : bool
        Rivals must keep the sum of each column. Zero columns are then taken for masked ones.
    sparsity_limited : bool
        H was fitted under a limit on its nonzeros. A rival then counts only if it has no more of them, and
        nothing is claimed about other sparse products that fit X as well.
    relative_error : float, optional
        `|X - WH| / |X|`, for the sentence.
    n_jobs : int, optional
        Threads. The default is every core.

    Returns
    -------
    Identifiability

    Examples
    --------
    >>> from unicone.identifiability import library_identifiability
    >>> library_identifiability([[1, 0, 1], [0, 1, 1]], [[1.0], [1.0], [0.0]]).verdict.value
    'not_unique'
    """
    with threads.limit(n_jobs):
        given = Given.checked(W, H)
        fit = described_fit(given.W, given.H, None, relative_error, from_pixels=False)
        r = given.W.shape[1]
        # Any constant row states the sums, and one in the units of W keeps the rank test free of them.
        atoms = given.rays_of_W
        if sum_to_one:
            atoms = np.vstack([atoms, np.full(r, np.abs(atoms).max() or 1, atoms.dtype)])
        other = None
        if exact.has_independent_columns(atoms, given.precision):
            theorem = _FULL_RANK
            check = Check("rank of W", True, f"the {r} components are independent")
        else:
            theorem = _FACES
            check, other = _Library(atoms, given, sparsity_limited).examine(sum_to_one)
    verdict = Uniqueness.UNIQUE if check.passed else Uniqueness.NOT_UNIQUE if other else Uniqueness.UNKNOWN
    wording = {"atoms": "[W; e']", "sums": " and equal sums"} if sum_to_one else {"atoms": "W", "sums": ""}
    return Identifiability(
        verdict,
        Model.LIBRARY,
        library_sentence(verdict, check, fit.relative_error, sum_to_one, sparsity_limited),
        theorem.format(**wording),
        (check,),
        fit.relative_error,
        alternative_column=other,
    )


class _Library:
    """Dependent atoms, examined one support at a time."""

    def __init__(self, atoms: Matrix, given: Given, sparsity_limited: bool) -> None:
        self.atoms, self.given, self.sparsity_limited = atoms, given, sparsity_limited
        sizes = np.abs(atoms).max(axis=0)
        self.shapes = atoms / np.where(sizes > 0, sizes, 1.0)

    @cached_property
    def integers(self) -> Any:
        """A positive multiple of the atoms, as the rows of an integer matrix."""
        return exact.rationals(self.atoms.T.tolist()).numer_denom()[0]

    def examine(self, skip_empty: bool) -> tuple[Check, AlternativeColumn | None]:
        allowance = max(4, _MOST_WORK // max(self.atoms.size, _LEAST_WORK_PER_SUPPORT))
        in_use = np.flatnonzero(np.any(self.given.over_blocks(lambda block: block.any(axis=1)), axis=0))
        # What is proved for a set of atoms holds for its subsets.
        if self._spans_face(in_use):
            return Check(
                "supports", True, "no other mixture of the components equals a mixture of those in use"
            ), None
        supports = self._supports(allowance + 1, skip_empty)
        open_column = None
        for support, column in list(supports.items())[:allowance]:
            threads.checkpoint()
            if self._spans_face(np.array(support, dtype=int)):
                continue
            if (other := self._other_mixture(column)) is not None:
                return Check(
                    "supports", False, f"column {column} equals another mixture of the components"
                ), other
            open_column = column if open_column is None else open_column
        if open_column is not None:
            detail = f"W has dependent columns, at least to rounding, and column {open_column} is unsettled"
        elif len(supports) > allowance:
            detail = f"W has dependent columns, and only the first {allowance} of the sets in use were proved"
        else:
            return Check(
                "supports", True, "no other mixture of the components equals any of the columns"
            ), None
        return Check("supports", None, detail), None

    def _supports(self, most: int, skip_empty: bool) -> dict[tuple[int, ...], int]:
        """The first column with each support, until at least `most` are found."""
        found: dict[tuple[int, ...], int] = {}
        for block in self.given.blocks():
            used = self.given.dense(block).T > 0
            packed = np.ascontiguousarray(np.packbits(used, axis=1))
            for j in np.sort(np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1]).tolist():
                if used[j].any() or not skip_empty:
                    found.setdefault(tuple(np.flatnonzero(used[j]).tolist()), block.start + j)
            if len(found) >= most:
                break
        return found

    def _nearest_mixture(self, support: Ints) -> tuple[Ints, Floats]:
        """The mixture of the other atoms that is nearest the span of these: its atoms, and its offset."""
        others = np.setdiff1d(np.arange(self.atoms.shape[1]), support)
        basis = np.linalg.qr(self.shapes[:, support])[0]
        offsets = self.shapes[:, others] - basis @ (basis.T @ self.shapes[:, others])
        # The last row keeps the weights from vanishing, and changes only their sum.
        weights = nnls_vector(np.vstack([offsets, np.ones(len(others))]), np.eye(len(offsets) + 1)[-1])
        return others[weights > _SEPARATED], offsets @ weights

    def _spans_face(self, support: Ints) -> bool:
        if len(support) and not exact.has_independent_columns(self.atoms[:, support], self.given.precision):
            return False
        if len(support) == self.atoms.shape[1]:
            return True
        offset = self._nearest_mixture(support)[1]
        if np.abs(offset).max() < max(_SEPARATED, 4 * self.given.precision):
            return False
        y = exact.rationals(np.round(offset[:, None] / np.abs(offset).max() * 2**52).tolist())
        if len(support):
            used = exact.rationals(self.atoms.T[support].tolist())
            y -= used.transpose() * (used * used.transpose()).solve(used * y)
        products = (self.integers * y.numer_denom()[0]).entries()
        return sum(product > 0 for product in products) == len(products) - len(support)

    def _other_mixture(self, column: int) -> AlternativeColumn | None:
        """Follows an exact null vector from this column until an abundance reaches zero."""
        stored = self.given.true_columns(slice(column, column + 1)).ravel()
        h = [Fraction(entry) for entry in stored.tolist()]
        involved = support = np.flatnonzero(stored)
        if not len(support) or exact.has_independent_columns(self.atoms[:, support], self.given.precision):
            involved = np.union1d(support, self._nearest_mixture(support)[0])
        involved = involved[: len(self.atoms) + 1]
        null, count = exact.rationals(self.atoms[:, involved].tolist()).numer_denom()[0].nullspace()
        for sign in (1, -1) if count else ():
            move = {atom: sign * int(null[i, 0]) for i, atom in enumerate(involved.tolist())}
            limits = [h[atom] / -change for atom, change in move.items() if change < 0]
            step = min(limits) if limits else Fraction(1, max(move.values()))
            other = tuple(entry + step * move.get(atom, 0) for atom, entry in enumerate(h))
            if step > 0 and not (self.sparsity_limited and sum(map(bool, other)) > len(support)):
                return AlternativeColumn(column, other)
        return None
