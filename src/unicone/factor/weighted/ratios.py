"""The pass over sparse counts that a multiplicative update needs."""

from unicone._core.arrays import Floats, Ints
from unicone._core.compiled.jit import kernel
from unicone._core.compiled.lanes import LANES, load, spread, store, total


@kernel(allocates=False)
def weigh_ratios(
    starts: Ints, indices: Ints, counts: Floats, fixed: Floats, free: Floats, sums: Floats, means: Floats
) -> None:
    """Sums in each row of `sums` the rows of `fixed`, each times its count over its mean, which is stored.

    Row j of `free` has the counts from `starts[j]` to `starts[j + 1]`. Rows are padded to whole lanes.
    """
    width = free.shape[1]
    for j in range(len(free)):
        for entry in range(starts[j], starts[j + 1]):
            mean = spread(0.0)
            for c in range(0, width, LANES):
                mean += load(fixed, indices[entry], c) * load(free, j, c)
            means[entry] = total(mean)
        for c in range(0, width, LANES):
            weighed = spread(0.0)
            for entry in range(starts[j], starts[j + 1]):
                weighed += load(fixed, indices[entry], c) * (counts[entry] / means[entry])
            store(sums, j, c, weighed)
