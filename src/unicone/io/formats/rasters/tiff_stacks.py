"""What the pages of a TIFF are, by the description that ImageJ, OME or tifffile gives the first."""

import json
import math
import re

import numpy as np

from unicone._core.arrays import Ints
from unicone.io.locations import Location

_WORDS = {"C": "channels", "Z": "slices", "T": "frames"}


def stated_axes(description: str) -> list[tuple[str, int]]:
    """The name and length of each axis that the pages run through, slowest first, if it is longer than 1."""
    axes: list[tuple[str, int]] = []
    if description.startswith("ImageJ="):
        counts = {name: int(count) for name, count in re.findall(r"^(\w+)=(\d+)\s*$", description, re.M)}
        axes = [(_WORDS[axis], counts.get(_WORDS[axis], 1)) for axis in "TZC"]
        if all(size == 1 for _, size in axes):
            axes = [("images", counts.get("images", 1))]
    elif pixels := re.findall(r"<(?:\w+:)?Pixels\s([^>]*)", description):
        fields = dict(re.findall(r"(\w+)=[\"']([^\"']*)", pixels[0]))
        order = fields.get("DimensionOrder", "XYCZT")[:1:-1]
        axes = [("images", len(pixels)), *((_WORDS[axis], int(fields[f"Size{axis}"])) for axis in order)]
    elif description.startswith('{"shape":'):
        fields = json.loads(description)
        sizes = [int(size) for size in fields["shape"]]
        named = zip(fields.get("axes", "?" * len(sizes)), sizes, strict=True)
        axes = [(_WORDS.get(axis, "pages"), size) for axis, size in named if size > 1][:-2]
    return [(name, size) for name, size in axes if size > 1]


def arrange(location: Location, axes: list[tuple[str, int]], count: int) -> tuple[Ints, tuple[str, ...]]:
    """The pages of each band, in the order in which they are put below one another; and what to say of it."""
    names, sizes = [name for name, _ in axes], [size for _, size in axes]
    stated = " and ".join(f"{size} {name}" for name, size in reversed(axes))
    if len(axes) < 2 and names != ["channels"]:
        note = f"The {count} pages are taken as bands; if they are rows, pass `orientation='bands-last'`."
        return np.arange(count)[:, None], (note,)
    if math.prod(sizes) != count:
        raise location.error(f"it states {stated}, but has {count} pages")
    if "channels" not in names:
        raise location.error(f"it has {stated} and no channels; save the axis of the bands as its channels")
    pages = np.moveaxis(np.arange(count).reshape(sizes), names.index("channels"), 0)
    pages = pages.reshape(len(pages), -1)
    note = f"The file has {stated}: the channels are the bands, and its planes are put below one another."
    return pages, (note,) if len(axes) > 1 else ()
