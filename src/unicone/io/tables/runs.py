"""What tells an axis, a counter or a list of IDs from measurements, in the numbers alone."""

import numpy as np

from unicone._core.arrays import Floats
from unicone.io import labels, wavelengths
from unicone.io.tables import headings

#: So many numbers do not rise by chance.
LONG = 8
# Reflectance stays below the first, even over bright targets, and wavelengths in nm far above it.
_REFLECTANCE, _NANOMETRES = 10, 100
_SHORTEST_MICROMETRES = 0.3
# A measured spectrum does not rise in regular steps over so many bands.
_BANDS = 120
# So many lines beside a line show what the table's measurements are like.
_NEIGHBOURS = 8


def one_way(numbers: Floats, least: int = LONG) -> bool:
    """Whether the numbers rise or fall throughout, but for a few steps back where detectors overlap."""
    if len(numbers) < least or not np.isfinite(numbers).all():
        return False
    rises, falls = (numbers[1:] > numbers[:-1]).sum(), (numbers[1:] < numbers[:-1]).sum()
    # A measured curve that turns takes many steps back in a row.
    back = numbers[1:] <= numbers[:-1] if rises > falls else numbers[1:] >= numbers[:-1]
    return bool(back.sum() <= len(back) // 20 and (back[1:] & back[:-1]).sum() <= len(back) // 200)


def regular(numbers: Floats) -> bool:
    """Whether most steps are of about one size, or each like the one before."""
    steps = np.abs(np.diff(numbers[:5000]))
    usual = np.abs(steps - np.median(steps)) < 0.3 * np.median(steps)
    return bool(usual.mean() >= 0.7) or _even(numbers, 0.02)


def _even(numbers: Floats, share: float) -> bool:
    """Whether most steps differ from the one before by no more than this share, or than rounding."""
    numbers = numbers[:5000]
    steps = np.abs(np.diff(numbers))
    rounding = next((10.0**-places for places in range(5) if (numbers.round(places) == numbers).all()), 0)
    slack = np.maximum(share * steps[1:], np.minimum(1.01 * rounding, 0.12 * steps[1:]))
    return bool(np.mean(np.abs(np.diff(steps)) <= slack) >= 0.8)


def whole(numbers: Floats) -> bool:
    return all(np.isfinite(part).all() and (part == np.rint(part)).all() for part in (numbers[:64], numbers))


def distinct(numbers: Floats) -> bool:
    return levels(numbers) == len(numbers)


def levels(numbers: Floats) -> int:
    """How many different numbers there are."""
    return len(numbers) if (numbers[1:] > numbers[:-1]).all() else len(np.unique(numbers))


def counts(numbers: Floats) -> bool:
    """Whether the numbers count from 0 or from 1."""
    return numbers[0] in (0, 1) and all((np.diff(part) == 1).all() for part in (numbers[:3], numbers))


def restarts(numbers: Floats) -> bool:
    """Whether an axis goes over its range again and again, as in a long table."""
    repeats = np.unique(numbers, return_counts=True)[1]
    swept = one_way(numbers) and np.abs(np.diff(numbers)).sum() > 2.5 * np.ptp(numbers)
    return swept or (len(repeats) > 2 and repeats.min() == repeats.max() > 1)


def are_ids(line: Floats, others: Floats) -> bool:
    """Whether `line` is distinct whole numbers, and no column of `others` is whole."""
    return len(line) > 2 and whole(line) and distinct(line) and not any(map(whole, others.T[:_NEIGHBOURS]))


def stands_apart(line: Floats, others: Floats) -> bool:
    """Whether whole numbers are unlike the columns of `others`, as IDs would be."""
    if len(line) < LONG or not whole(line) or not np.ptp(line):
        return False
    kinds = list(map(whole, others.T))
    if not (all(kinds) and distinct(line)):
        return not any(kinds)
    # So many counts would not all differ, or these go together and the line goes with none.
    repeated = all(levels(other) <= len(line) - LONG for other in others.T)
    with np.errstate(all="ignore"):
        likeness = np.corrcoef(line, others.T)
    alone = len(kinds) > 2 and np.abs(likeness[0, 1:]).max() < 0.5 < 0.8 < np.median(likeness[1:, 1:])
    return bool(repeated or alone or line.min() > 10 * np.abs(others).max())


def is_axis(line: Floats, others: Floats, *, named: bool = False) -> bool | None:
    """Whether `line` is the axis of the columns of `others`. None if it could as well be one of them.

    A `named` line has a heading that does not say.
    """
    if not others.size or not one_way(line, 3):
        return False
    others = others[:, :_NEIGHBOURS]
    if line.min() > _NANOMETRES and wavelengths.plausible(line) and not (np.abs(others) > _REFLECTANCE).any():
        return True
    if len(line) < LONG:
        return False
    # Where measurements rise or fall too, only equal steps stand out.
    rivals = [other for other in others.T if one_way(other)]
    if rivals:
        even = _even(line, 1e-4) and sum(_even(rival, 1e-4) for rival in rivals) < others.shape[1]
    else:
        even = _even(line, 0.02) or (len(line) >= _BANDS and wavelengths.plausible(line) and regular(line))
    if np.abs(line).max() > 1 or (even and (np.abs(others) > _REFLECTANCE).any() and not named):
        return even or (False if rivals else None)
    return None if even and not named and not 0 < line.min() < _SHORTEST_MICROMETRES else False


def is_lattice(first: Floats, second: Floats) -> bool:
    """Whether two columns go through the points of a map, line by line."""
    for fast, slow in ((first, second), (second, first)):
        length = int(np.argmax(slow != slow[0]))
        if length > 1 and len(slow) % length == 0 and len(slow) >= LONG:
            lines, levels = np.sort(fast.reshape(-1, length)), slow.reshape(-1, length)
            if (lines == lines[0]).all() and (levels == levels[:, :1]).all():
                return one_way(lines[0], 2) and one_way(levels[:, 0], 2)
    return False


def axis_of(side: labels.Labels | None, heading: str = "") -> Floats | None:
    """The labels as numbers, if they are places on an axis and not IDs."""
    numbers = labels.numbers(side)
    if numbers is None or headings.names_axis(heading):
        return numbers
    if not one_way(numbers, 3):
        return None
    counted = (np.abs(np.diff(numbers)) == 1).all() and (len(numbers) < 100 or counts(numbers))
    spaced = len(numbers) >= LONG and regular(numbers) and not counted and not headings.names_labels(heading)
    return numbers if spaced or not whole(numbers) else None
