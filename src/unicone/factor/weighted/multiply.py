"""The multiplicative update of one factor of sparse counts."""

from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, if_greater, load, spread, sqrt, store, total

#: Rows by component: one over the other factor's sum (zero holds a component fixed), its floor for each
#: count, and the sum of the new values.
RECIPROCALS, FLOORS, SUMS = range(3)


@kernel(allocates=False)
def multiply(
    starts: Ints,
    indices: Ints,
    counts: Floats,
    other: Floats,
    own: Floats,
    bold: bool,
    by_component: Floats,
    ratios: Floats,
) -> None:
    """Multiplies each row of `own` by its gains, to the power 1.5 if `bold`, and stores counts over means.

    Row j has the counts from `starts[j]` to `starts[j + 1]`. Rows are padded with zeros to whole lanes.
    """
    width = own.shape[1]
    for j in range(len(own)):
        counted = 0.0
        for entry in range(starts[j], starts[j + 1]):
            mean = spread(0.0)
            for c in range(0, width, LANES):
                mean += load(other, indices[entry], c) * load(own, j, c)
            ratios[entry] = counts[entry] / total(mean)
            counted += counts[entry]
        for c in range(0, width, LANES):
            gain, reciprocal = spread(0.0), load(by_component, RECIPROCALS, c)
            for entry in range(starts[j], starts[j + 1]):
                gain += load(other, indices[entry], c) * ratios[entry]
            gain *= reciprocal
            if bold:
                gain *= if_greater(gain, 4.0, 2.0, sqrt(gain))
            value, floor = load(own, j, c) * gain, load(by_component, FLOORS, c) * counted
            value = if_greater(reciprocal, 0.0, if_greater(value, floor, value, floor), load(own, j, c))
            store(own, j, c, value)
            store(by_component, SUMS, c, load(by_component, SUMS, c) + value)
