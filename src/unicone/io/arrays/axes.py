"""Which axis of an array holds the bands."""

import re
from collections.abc import Sequence
from typing import Any

from unicone._core import checks
from unicone._core.errors import InputError
from unicone._core.records import record
from unicone.io.locations import by
from unicone.io.tables import headings

#: Where the samples of a table are, or the bands of a cube. The first two put the bands first.
ORIENTATIONS = ("columns", "bands-first", "rows", "bands-last")

_Y = re.compile("y|lat|latitude|rows?|lines?|downtrack|along_?track|northing|height", re.IGNORECASE)
_X = re.compile("x|lon|longitude|cols?|columns?|samples?|cross_?track|easting|width", re.IGNORECASE)
_SAMPLES = re.compile("(?:sample|pixel|observation|material|endmember|component)s?|spectr(?:um|a)", re.I)


@record
class Hints:
    """What the caller knows: a stated orientation, the library for this data, or that this is a library."""

    orientation: str | None = None
    library: Any = None
    is_library: bool = False
    name: str = "X"
    #: The number of bands, where wavelengths were given.
    bands: int | None = None

    def __post_init__(self) -> None:
        if self.orientation is not None:
            checks.one_of(self.option, self.orientation, ORIENTATIONS)

    @property
    def option(self) -> str:
        return "`library_orientation`" if self.is_library else "`orientation`"

    @property
    def called(self) -> str:
        return "the library" if self.is_library else self.name

    @property
    def bands_first(self) -> bool | None:
        return None if self.orientation is None else self.orientation in ORIENTATIONS[:2]


def roles_of(
    name: str, shape: Sequence[int], dims: Sequence[str], hints: Hints, bands: Sequence[int] = ()
) -> tuple[str, ...]:
    """Each axis's role: by the caller's word, the axes' names, known counts of `bands`, or convention."""
    if len(shape) not in (2, 3):
        raise InputError(f"{name} must be a matrix or a cube, but its shape is {by(shape)}")
    names = list(dims) or [""] * len(shape)
    band = _band_axis(shape, names, hints, bands)
    if band is None:
        band = 0 if len(shape) == 2 else 2
    if len(shape) == 2:
        return ("sample", "band") if band else ("band", "sample")
    first, second = (dim for axis, dim in enumerate(names) if axis != band)
    roles = ["x", "y"] if _X.fullmatch(first) and _Y.fullmatch(second) else ["y", "x"]
    roles.insert(band, "band")
    return tuple(roles)


def convention_notes(
    shape: Sequence[int], dims: Sequence[str], hints: Hints, bands: Sequence[int] = ()
) -> tuple[str, ...]:
    """Says so when nothing but convention has placed the bands of a cube, or of a matrix in doubt."""
    if _band_axis(shape, list(dims) or [""] * len(shape), hints, bands) is not None:
        return ()
    if len(shape) == 3:
        return (
            f"The cube is taken as rows x columns x bands ({by(shape)}); "
            "if not, pass `orientation='bands-first'`.",
        )
    if hints.is_library or shape[0] <= shape[1]:
        return ()
    return (f"The matrix is taken as bands x samples ({by(shape)}); if not, pass `orientation='rows'`.",)


def _band_axis(shape: Sequence[int], names: list[str], hints: Hints, bands: Sequence[int]) -> int | None:
    # `orientation` has no word for bands in the middle, so it cannot mean to overrule them.
    if len(shape) == 3 and names[1] == "band":
        return 1
    if hints.bands_first is not None:
        return 0 if hints.bands_first else len(shape) - 1
    spatial = (_Y, _X) if len(shape) == 3 else (_SAMPLES,)
    clues = (
        [headings.names_bands(name) for name in names],
        [size in bands or size == hints.bands for size in shape],
        [not any(pattern.fullmatch(name) for pattern in spatial) for name in names],
    )
    return next((clue.index(True) for clue in clues if sum(clue) == 1), None)
