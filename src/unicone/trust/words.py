"""The one sentence that leads a blind result."""

from collections.abc import Sequence

_MOST_NAMED = 6


def firm(rank: int, radius: float, beside_known: bool) -> str:
    if not rank:
        return "Every component was given, and the data shows no other."
    word = "new component" if beside_known else "component"
    subject = f"the one {word}" if rank == 1 else f"each of the {rank} {word}s"
    return f"The data bears out the rank, and determines {subject} {_to_within(radius)}."


def loose(names: Sequence[str], radii: Sequence[float], rank: int, supported: int, fades: bool) -> str:
    """`names` and `radii` are those of the components that are poorly determined."""
    finding = f"determines {_listed(names)} only {_to_within(max(radii, default=0))}"
    if supported == rank:
        return f"The data {finding}: more samples, less noise, or purer samples would narrow that."
    also = f", and {finding}" if names else ""
    if fades:
        return f"The data does not settle the rank{also}: compare the result at rank {supported}."
    count = f"{supported} component{'s' * (supported > 1)}"
    doubt = f"shows {count}, not {rank}" if supported > rank else f"clearly shows only {count} of the {rank}"
    return f"The data {doubt}{also}: try rank {supported}."


def unsupported(names: Sequence[str], supported: int) -> str:
    return (
        f"The data cannot tell {_listed(names)} from noise: try rank {supported}, or more or cleaner samples."
    )


def redundant(names: Sequence[str], supported: int) -> str:
    return f"The data has exactly rank {supported}, so it does not call for {_listed(names)}: try that rank."


NOTHING_VARIES = "The samples differ only by noise, so there is nothing to unmix: try data that varies more."
NO_ROOM = "The rank leaves no band or sample to show the noise, so any data would fit: try a lower rank."
TOO_FEW = "There are too few samples to tell how well the data determines the components: try more of them."


def _to_within(radius: float) -> str:
    return "to rounding error" if radius < 1e-7 else f"to within {radius:.2g} rad"


def _listed(names: Sequence[str]) -> str:
    """Names that differ only in their numbers share one word: "components 1 and 3"."""
    stems = {name.rstrip("0123456789") for name in names}
    if len(names) > 1 and (stem := stems.pop()).endswith(" ") and not stems:
        names = [f"{stem[:-1]}s {names[0][len(stem) :]}", *(name[len(stem) :] for name in names[1:])]
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
