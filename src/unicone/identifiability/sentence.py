"""The verdict in one plain sentence."""

from unicone.identifiability.result import Alternative, Check, Rung, Uniqueness
from unicone.identifiability.theorems.ladder import Ladder
from unicone.ssc import Verdict

_NEGLIGIBLE_CHANGE = 0.01


def blind_sentence(
    verdict: Uniqueness,
    noun: str,
    terms: str,
    relative_error: float | None,
    construction: str | None,
    checks: tuple[Check, ...],
    alternative: Alternative | None,
) -> str:
    """The claim, with no full stop.

    `noun` and `terms` say which factorizations compete, and `construction` explains a free pass.
    """
    subject, terms = _product(relative_error), f" (with {terms})" if terms else ""
    if verdict is Uniqueness.UNIQUE and construction:
        error = "" if relative_error is None else f", an error of {_percent(relative_error)},"
        return (
            f"Only the fit to X{error} speaks for these factors: H passes the SSC by construction, because "
            f"{construction}, so that pass is no evidence for them, though the product WH has no other "
            f"{noun}{terms}"
        )
    if verdict is Uniqueness.UNIQUE:
        return (
            f"This is the only {noun} of {subject} up to the order and scale of its components{terms}; "
            "the claim is about WH, not about X or the true sources"
        )
    if alternative is not None and alternative.volume_ratio is not None:
        saving = "over 99.9%" if alternative.volume_ratio < 1e-3 else _percent(1 - alternative.volume_ratio)
        only = "only " if alternative.volume_ratio > 1 - _NEGLIGIBLE_CHANGE else ""
        return (
            f"This is not the {noun} of {subject} because another factorization of WH{terms}, checked "
            f"exactly, has {only}{saving} less volume; whether the minimum is unique stays open"
        )
    if alternative is not None:
        return (
            f"This is not the only {noun} of {subject} because a different one{terms} was found and "
            "checked exactly"
        )
    obstacle = min((check for check in checks if not check.passed), key=lambda check: check.passed is None)
    return (
        f"It is unknown whether this is the only {noun} of {subject} because {obstacle.detail}; the "
        "conditions are sufficient, not necessary, so this does not show that there is another"
    )


def difference(of_W: float, of_H: float, least_volume: bool) -> str:
    """How far an alternative is from the given factors, in the shares of a column and a row that moved."""
    W, H = (f"about {100 * min(change, 0.99):.2g}%" for change in (of_W, of_H))
    moves = f"a column of W moves by {W} and a row of H by {H}"
    if not least_volume:
        return f"in the widest one found {moves}, so the components are at least that ambiguous"
    negligible = "the difference is negligible: " if max(of_W, of_H) < _NEGLIGIBLE_CHANGE else ""
    return f"{negligible}in the smaller one {moves}, and none by more"


def standing(ladder: Ladder) -> str | None:
    """How an SSC that holds fares without the purest columns, as far as that was decided."""

    def share(rung: Rung) -> str:
        return f"{100 * (1 - rung.columns / ladder.pool):.2g}%"

    holding = [rung for rung in ladder.rungs[1:] if rung.ssc is Verdict.HOLDS]
    failing = [rung for rung in ladder.rungs[1:] if rung.ssc is Verdict.FAILS]
    columns = "a sample of the columns of H" if ladder.sampled else "the columns of H"
    if holding:
        limit = f", but not without {share(failing[0])}" if failing else ""
        return f"the SSC still holds without the purest {share(holding[-1])} of {columns}{limit}"
    if failing and ladder.sampled:
        return (
            f"the SSC may rest on few columns, as it fails on a sample without its purest {share(failing[0])}"
        )
    return f"the SSC rests on the purest {share(failing[0])} of {columns}" if failing else None


def library_sentence(
    verdict: Uniqueness, check: Check, relative_error: float | None, sum_to_one: bool, sparsity_limited: bool
) -> str:
    claim = f"the only nonnegative matrix{' with these column sums' if sum_to_one else ''} that gives "
    claim += f"{_product(relative_error)} because {check.detail}"
    if verdict is Uniqueness.UNIQUE:
        caveat = "; another choice of components might fit X as well" if sparsity_limited else ""
        return f"Given W, H is {claim}{caveat}."
    if verdict is Uniqueness.NOT_UNIQUE:
        return f"Given W, H is not {claim}{', with no more nonzeros' if sparsity_limited else ''}."
    return f"Given W, it is unknown whether H is {claim}."


def _product(relative_error: float | None) -> str:
    distance = "" if relative_error is None else f", which is {_percent(relative_error)} away from X,"
    return f"the product WH{distance}"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share < 9.99 else f"{100 * share:.0f}%"
