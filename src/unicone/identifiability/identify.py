"""Applies the theorem of a model to a factorization."""

from typing import Any

from unicone._core import checks, threads
from unicone._core.errors import InputError
from unicone.identifiability import exact
from unicone.identifiability.alternatives.moves import Keeps
from unicone.identifiability.alternatives.search import find_alternative, largest_changes, widest_alternative
from unicone.identifiability.fit import FitToData, described_fit
from unicone.identifiability.given import Given, Side
from unicone.identifiability.library import library_identifiability
from unicone.identifiability.result import Alternative, Check, Identifiability, Model, Uniqueness
from unicone.identifiability.sentence import blind_sentence, difference, standing
from unicone.identifiability.theorems import scaling
from unicone.identifiability.theorems.ladder import Ladder, ladder
from unicone.identifiability.theorems.models import THEOREMS, Setting, Theorem
from unicone.ssc import Clock, SSCResult, Step, Verdict


def identifiability(
    W: Any,
    H: Any,
    *,
    model: str = "minvol",
    X: Any = None,
    relative_error: float | None = None,
    from_pixels: bool = False,
    bounds: Any = None,
    zero_tol: float = 0.0,
    time_limit: float = 300,
    n_jobs: int | None = None,
) -> Identifiability:
    """Decides whether `(W, H)` is the only factorization of the product WH that a model allows.

    The hypotheses of the model's theorem are proved exactly. If they fail, another factorization
    `(W S^-1, S H)` is sought and checked exactly. With neither proof, the verdict is `unknown`.

    The default model asks whether this is the one factorization of least volume. For factors from plain NMF
    or curve resolution, pass `model="nmf"`, and see `ambiguity` for how far the others range.

    Parameters
    ----------
    W : array_like, m x r
    H : array_like or sparse, r x n
        Nonnegative.
    model : str
        - "minvol": least volume with `W'e = e`. The columns of W are divided by their exact sums.
        - "minvol_abundances": least volume with `He = e`. The rows of H are divided by their exact sums.
        - "minvol_simplex": least volume with `H'e = e`.
        - "simplex": the same, with W of any sign.
        - "nmf": `W >= 0` and `H >= 0`, with no objective. The scaling is searched for.
        - "symmetric": `W = H'`.
        - "bounded": `H'e = e`, and W within `bounds`. The scaling is searched for.
        - "library": W is known. `library_identifiability` has more options.
    X : array_like or sparse, m x n, optional
        The data. The sentence then gives its distance from WH, and a W made of its columns is noticed.
    relative_error : float, optional
        `|X - WH| / |X|`, in place of X.
    from_pixels : bool
        Says that W was taken from the columns of X, so that a pass is reported as one by construction.
    bounds : (low, high), optional
        For "bounded": two numbers, or two vectors with an entry for each row of W. The default is (0, 1).
    zero_tol : float
        Entries up to this share of the largest in their column of H are read as zeros. For "nmf"
        each row of W is treated alike, and for "bounded" so are its distances to the bounds.
        The verdict is then about the factors so changed.
    time_limit : float
        Seconds for all the searches together.
    n_jobs : int, optional
        Threads. The default is every core.

    Returns
    -------
    Identifiability

    References
    ----------
    N. Gillis and R. Luce, Checking the Sufficiently Scattered Condition using a Global Non-Convex
    Optimization Software.

    Examples
    --------
    >>> import unicone
    >>> W = [[2.0, 1.0], [1.0, 2.0]]
    >>> H = [[1.0, 0.0, 1.0], [0.0, 1.0, 1.0]]
    >>> unicone.identifiability(W, H).verdict.value
    'unique'
    >>> unicone.identifiability(W, H, model="nmf").verdict.value
    'not_unique'
    """
    model = Model(checks.one_of("model", model, Model))
    if bounds is not None and model is not Model.BOUNDED:
        raise InputError(f"bounds belong to `model='bounded'`, not to {model.value!r}")
    if zero_tol and model is Model.LIBRARY:
        raise InputError("zero_tol has no use with `model='library'`, which checks no SSC")
    clock = Clock.checked(time_limit)
    with threads.limit(n_jobs):
        given = Given.checked(W, H, zero_tol, bounds)
        fit = described_fit(given.W, given.H, X, relative_error, from_pixels)
        if model is Model.LIBRARY:
            return library_identifiability(W, H, relative_error=fit.relative_error)
        theorem = THEOREMS[model]
        case = _Case(theorem, theorem.setting(given), given, clock)
        alternative = case.alternative()
        verdict = _verdict(theorem, case.checks, alternative)
        construction = case.construction(fit.from_pixels)
        steps = Ladder() if case.ssc_H is None else ladder(case.H, case.ssc_H, clock)
        noun = f"rank-{given.H.shape[0]} {theorem.noun}"
        claim = blind_sentence(
            verdict, noun, case.terms(), fit.relative_error, construction, case.checks, alternative
        )
        if verdict is Uniqueness.UNIQUE:
            remarks = case.remarks(fit, construction, steps)
        else:
            remarks = case.reservations(alternative, construction)
        return Identifiability(
            verdict,
            model,
            "; ".join([claim, *remarks]) + ".",
            theorem.statement,
            case.checks,
            fit.relative_error,
            by_construction=construction is not None,
            ssc=case.ssc_H,
            ssc_W=case.ssc_W,
            row_scale=case.H.row_scale,
            zero_tol=given.zero_tol,
            ladder=steps.rungs,
            alternative=alternative,
        )


class _Case:
    """The hypotheses of one theorem, checked on one factorization."""

    def __init__(self, theorem: Theorem, setting: Setting, given: Given, clock: Clock) -> None:
        self.theorem, self.setting, self.given, self.clock = theorem, setting, given, clock
        self.H = Side(given.rays_of_H, given.zero_tol, setting.scale)
        self.W: Side | None = None
        if setting.signed is not None and setting.signed.any():
            inverse = setting.scale and tuple(1 / entry for entry in setting.scale)
            self.W = Side(setting.signed.T, setting.signed_tol, inverse)
        self.ssc_H: SSCResult | None = None
        self.ssc_W: SSCResult | None = None
        if given.H.max() > 0:
            self._decide_ssc()
        self.rank = self._rank_check()
        self.checks = (*setting.checks, self.rank, self._ssc_check("SSC of H", "H", self.ssc_H))
        if theorem.second_matrix and self.ssc_W is not None:
            self.checks += (self._ssc_check("SSC of W", theorem.second_matrix, self.ssc_W),)

    def alternative(self) -> Alternative | None:
        """Sought when the factorization belongs to the model and an SSC fails."""
        results = (self.ssc_H, self.ssc_W)
        witnesses = [
            result.witness for result in results if result is not None and result.witness is not None
        ]
        in_model = all(check.passed for check in self.setting.checks)
        # Dependent columns have no volume left to lose.
        if not (witnesses and in_model) or (self.theorem.least_volume and not self.rank.passed):
            return None
        H, W = self.H, self.W
        if self.theorem.second_matrix and W is not None:
            H, W = scaling.balanced(H, W)
        first = find_alternative(self.theorem, H, W, witnesses, self.clock)
        if first is None or W is None or self.theorem.least_volume:
            return first
        return widest_alternative(first, self.theorem, self.given, H, W, self.clock)

    def construction(self, from_pixels: bool) -> str | None:
        """Why H could not have failed, if that is so."""
        if self.ssc_H is None or self.ssc_H.verdict is not Verdict.HOLDS:
            return None
        if self.given.has_one_entry_per_column():
            return "each column of H has at most one nonzero"
        return "the columns of W are taken from X" if from_pixels else None

    def remarks(self, fit: FitToData, construction: str | None, steps: Ladder) -> list[str]:
        """What a proof of uniqueness rests on. A pass by construction already says so."""
        if construction:
            return []
        remarks = [standing(steps)]
        # With no word of X, a W made of its columns cannot be noticed.
        if self.ssc_H is not None and self.ssc_H.step is Step.SEPARABLE and fit.relative_error is None:
            remarks.insert(0, "H is separable, as it would be by construction if W was taken from X")
        return list(filter(None, remarks))

    def reservations(self, alternative: Alternative | None, construction: str | None) -> list[str]:
        """What a reader needs so as not to make too much of any other verdict."""
        remarks = [f"H passes the SSC by construction, because {construction}"] if construction else []
        if alternative is None:
            return remarks
        # The measure ignores scale, which is all that an unused component may change under bounds.
        if max(changes := largest_changes(alternative, self.given)) > 1e-12:
            remarks.insert(0, difference(changes[0], changes[1], self.theorem.least_volume))
        for name, result in (("H", self.ssc_H), (self.theorem.second_matrix, self.ssc_W)):
            if name and result is not None and result.near_zeros is not None:
                remarks.append(self._ssc_check(name, name, result).detail)
        return remarks

    def terms(self) -> str:
        dropped = f"relative entries up to {self.given.zero_tol:.3g} read as 0" if self.given.zero_tol else ""
        return ", and ".join(filter(None, (self.setting.terms, dropped)))

    def _decide_ssc(self) -> None:
        if self.setting.scattered is not None and self.W is not None:
            W = Side(self.setting.scattered.T, self.W.zero_tol)
            found = scaling.find_scaling(self.H, W, self.clock)
            self.H, self.ssc_H, self.ssc_W = found.H, found.ssc_H, found.ssc_W
        else:
            self.ssc_H = self.H.check_ssc(self.clock)

    def _rank_check(self) -> Check:
        matrix = self.given.rays_of_W if self.setting.signed is None else self.setting.signed
        # A matrix that passes the SSC has full rank, however its entries are scaled.
        scattered = self.ssc_H if self.theorem.keeps is Keeps.ORTHOGONALITY else self.ssc_W
        in_model = all(check.passed for check in self.setting.checks)
        implied = in_model and scattered is not None and scattered.verdict is Verdict.HOLDS
        # The distances to two bounds have the rank of W with a row of ones added.
        title = "rank of W" if len(matrix) == len(self.given.W) else "affine rank of W"
        if implied or exact.has_independent_columns(matrix, self.given.precision):
            return Check(title, True, f"the rank is {matrix.shape[1]}, proved exactly")
        return Check(title, False, "the columns of W are dependent, at least to within rounding")

    def _ssc_check(self, title: str, name: str, result: SSCResult | None) -> Check:
        if result is None:
            return Check(title, False, f"{name} is zero")
        if result.verdict is Verdict.HOLDS:
            return Check(title, True, f"the SSC holds for {name}")
        if result.verdict is Verdict.UNDECIDED:
            return Check(title, None, f"the SSC is undecided for {name}")
        detail = f"the SSC fails for {name}"
        if result.near_zeros is not None:
            detail += f" through entries close to 0, which `zero_tol={result.near_zeros:g}` would drop"
        elif self.ssc_W is not None:
            detail += " as given, and no scaling was found in which both factors pass"
        return Check(title, False, detail)


def _verdict(theorem: Theorem, hypotheses: tuple[Check, ...], alternative: Alternative | None) -> Uniqueness:
    if all(check.passed for check in hypotheses):
        return Uniqueness.UNIQUE
    if alternative is None:
        return Uniqueness.UNKNOWN
    return Uniqueness.NOT_MINIMAL if theorem.least_volume else Uniqueness.NOT_UNIQUE
