"""What to tell of the bands and pixels that are left out."""

from typing import Any

import numpy as np

from unicone._core.arrays import Bools
from unicone.io.locations import listing

#: In the `encoding` of data, which its windows share: the set of undeclared fill values met so far.
FILL_SEEN = "unicone_fill_seen"


def notes_of(data: Any) -> tuple[str, ...]:
    """What was assumed or left out of some data, with what has shown only as its values were read.

    Examples
    --------
    >>> from unicone import io
    >>> io.notes_of(io.as_data([[1, -9999, 2], [3, -9999, 4]]))
    ('Samples with one fill value in every band (-9999) are taken as no data.',)
    """
    notes = tuple(getattr(data, "attrs", {}).get("notes", ()))
    if seen := getattr(data, "encoding", {}).get(FILL_SEEN):
        values = listing([f"{value:g}" for value in sorted(seen)], 3)
        note = f"{'Pixels' if data.ndim == 3 else 'Samples'} with one fill value in every band ({values})"
        notes = tuple(dict.fromkeys([*notes, f"{note} are taken as no data."]))
    return notes


def band_ranges(flags: Bools, wavelengths: Any = None) -> str:
    """The flagged bands in words, by their wavelengths or else counted from 1.

    Examples
    --------
    >>> from unicone import io
    >>> io.band_ranges([True, True, False, True], [1340, 1445, 2000, 2500])
    '1340 to 1445, 2500 nm'
    """
    places = np.arange(1, len(flags) + 1) if wavelengths is None else np.asarray(wavelengths)
    runs = np.ma.clump_masked(np.ma.masked_array(flags, flags))
    words = [" to ".join(dict.fromkeys(f"{end:.0f}" for end in places[run][[0, -1]])) for run in runs]
    return f"numbers {listing(words)}" if wavelengths is None else f"{listing(words)} nm"
