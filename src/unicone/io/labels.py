"""Labels of bands, samples and components: how they compare and join, and how they are made unique."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.errors import InputError
from unicone.io.locations import listing

#: Text, or numbers where there may be too many to spell.
Labels: TypeAlias = list[str] | np.ndarray

_BAND = re.compile(r"(?:[a-z]{2,3}_)?(?:band|channel|ch|feature|b)[ _.]?0*(\d+|8A)", re.IGNORECASE)
_SAMPLE = re.compile(
    r"(?:(?:sample|pixel|spectrum|patient|obs|doc)[ _.-]?|.*::\D*)\d+"
    r"|(?:\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}).*",
    re.IGNORECASE,
)
_MADE_UP = re.compile(
    r"(?:[vxwhb]|var|band|channel|layer|feature|sample|component|material)?[ _.]?(?=\d)", re.I
)
# R puts an X before a heading that is a number.
_MEASURE = re.compile(r"x?(-?\d+(?:\.\d+)?) ?(?:cm\W{0,3}1|ppm|s|min|k?eV|[kMG]?Hz)?", re.IGNORECASE)
# Spellings of a substitution with its context, and of a doublet, once their punctuation is spaces.
_SUBSTITUTIONS = [
    re.compile(pattern.replace("N", "[acgt]"))
    for pattern in (
        "(?P<left>N+) (?P<old>N) (?P<new>N) (?P<right>N{1,2})",
        "(?P<old>N) ?(?P<new>N) (?P<left>N)(?P=old)(?P<right>N)",
        "(?P<left>N)(?P<old>N)(?P<right>N) (?P=old) ?(?P<new>N)",
        "(?P<left>N)(?P<old>N)(?P<right>N) (?P=left)(?P<new>N)(?P=right)",
        "(?P<old>N)(?P<new>N) (?P<left>N) (?P<right>N)",
        "(?P<left>)(?P<old>NN) (?P<new>NN)(?P<right>)",
    )
]
_INDELS = [
    re.compile(r"x?(?P<size>\d) (?P<kind>del|ins) (?P<unit>[ctrm]) (?P<count>\d)"),
    re.compile(r"(?P<kind>del|ins) (?P<unit>[ctrm])(?:epeats|h)? (?P<size>\d) (?P<count>\d)"),
]


def labels_of(data: Any, dim: str) -> list[str] | None:
    if dim not in getattr(data, "coords", ()):
        return None
    return [str(label) for label in data[dim].values]


def texts(labels: Labels) -> list[str]:
    return labels if isinstance(labels, list) else list(map(str, labels.tolist()))


def numbers(labels: Labels | None) -> Floats | None:
    """The labels as finite numbers, if all of them are."""
    if labels is None or not len(labels):
        return None
    if isinstance(labels, list):
        with suppress(ValueError):
            float(labels[0])
            labels = labels if "_" in "".join(labels) else np.array(labels, np.float64)
    if isinstance(labels, list):
        if not all(map(_MEASURE.fullmatch, labels)):
            return None
        labels = np.array([match[1] for match in map(_MEASURE.fullmatch, labels) if match], np.float64)
    return labels.astype(np.float64, copy=False) if np.isfinite(labels).all() else None


def unless_default(labels: Labels | None) -> Labels | None:
    """None for the labels 0, 1, 2 and so on, which pandas gives to what has no names."""
    if isinstance(labels, np.ndarray):
        return None if labels.dtype.kind != "f" and np.array_equal(labels, np.arange(len(labels))) else labels
    return labels if labels and any(label != str(index) for index, label in enumerate(labels)) else None


def key(label: str) -> str:
    """What the spellings of one label have in common."""
    text = unicodedata.normalize("NFKC", label).strip().casefold()
    if band := _BAND.fullmatch(text):
        return band[1]
    with suppress(ValueError):
        number = text.removeprefix("x")
        return str(int(number)) if number.isdigit() else repr(float(number)).removesuffix(".0")
    return _mutation(text) or re.sub(r"(?<=\w)[-._ ]+(?=\w)", " ", text)


def _mutation(text: str) -> str | None:
    words = re.sub(r"[\W_]+", " ", text.lower()).strip()
    if len(words) <= 20:
        for patterns, form in (
            (_SUBSTITUTIONS, "{left}[{old}>{new}]{right}"),
            (_INDELS, "{size}:{kind}:{unit}:{count}"),
        ):
            if match := next(filter(None, (pattern.fullmatch(words) for pattern in patterns)), None):
                return form.format_map(match.groupdict())
    return None


def join(known: Sequence[str], wanted: Sequence[str], owners: tuple[str, str]) -> Ints:
    """For each wanted label, its position among the known ones, or -1. A label that is used must be unique.

    Letter case and punctuation count only where they tell two labels apart.
    """
    order = np.full(len(wanted), -1)
    if list(known) == list(wanted):
        return np.arange(len(known))
    for spelling in (str.strip, key):
        taken, free = set(order.tolist()), defaultdict(list)
        for position, label in enumerate(known):
            if position not in taken:
                free[spelling(label)].append(position)
        rest = {index: spelling(wanted[index]) for index in np.flatnonzero(order < 0).tolist()}
        uses = Counter(rest.values())
        for index, label in rest.items():
            if found := free.get(label):
                for owner, count in zip(owners, (len(found), uses[label]), strict=True):
                    if count > 1:
                        raise InputError(f"cannot join by label: {owner} has {wanted[index]!r} {count} times")
                order[index] = found[0]
    return order


def matched(known: Labels | None, wanted: Labels | None, owners: tuple[str, str], nouns: str) -> Ints | None:
    """`join`, or None if one side has no labels but made-up ones, so that the order is all there is."""
    if known is None or wanted is None:
        return None
    order = join(texts(known), texts(wanted), owners)
    shared, made_up = int((order >= 0).sum()), [side for side in (known, wanted) if say_nothing(side)]
    if made_up and not shared:
        return None
    # A count that overlaps other labels may be shifted against them. A sensor's own bands start at B1.
    if not shared or (shared < min(len(known), len(wanted)) and any(side[0] != "B1" for side in made_up)):
        raise InputError(
            f"the labels of the {nouns} of {owners[0]} ({listing(known, 3)}) do not match those of "
            f"{owners[1]} ({listing(wanted, 3)}); rename them, or drop one side's to match in order"
        )
    return order


def share_most(first: Labels | None, second: Labels | None) -> bool:
    """Whether two lists of labels name the same things. Made-up numbers could count anything."""
    if first is None or second is None or (say_nothing(first) and str(first[0]).isdigit()):
        return False
    shorter, longer = sorted((first, second), key=len)
    shared = set(map(key, texts(shorter[:500]))) & set(map(key, texts(longer[:100_000])))
    return 2 * len(shared) > len(shorter[:500])


def name_bands(labels: Labels | None) -> bool:
    """Whether the labels can only be those of bands: Band 7, or classes of mutations."""
    if not isinstance(labels, list) or not labels:
        return False
    return all(map(is_band, labels)) or all(
        _mutation(label) or re.search("[ACGT]>[ACGT]", label) for label in labels
    )


def is_band(label: str) -> bool:
    return bool(_BAND.fullmatch(label))


def name_samples(labels: Labels | None) -> bool:
    """Whether the labels are such as Sample 7, or dates."""
    return bool(isinstance(labels, list) and labels and all(map(_SAMPLE.fullmatch, labels)))


def say_nothing(labels: Labels | None) -> bool:
    """Whether the labels are those that programs make up: 1, 2, 3, or V1, Band 1 or sample 0 and so on."""
    if labels is None or not len(labels):
        return True
    if isinstance(labels, np.ndarray):
        return bool(labels[0] in (0, 1) and (np.diff(labels) == 1).all())
    prefix = _MADE_UP.match(labels[0])
    return prefix is not None and any(
        all(label == f"{prefix[0]}{number}" for number, label in enumerate(labels, start)) for start in (0, 1)
    )


def made_unique(names: Sequence[str]) -> list[str]:
    """Repeats become `name (2)`, `name (3)` and so on."""
    taken, seen, unique = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        repeat = seen[name] > 1
        while repeat and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        unique.append(f"{name} ({seen[name]})" if repeat else name)
        taken.add(unique[-1])
    return unique
