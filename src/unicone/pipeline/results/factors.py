"""A result's arrays, without labels."""

from functools import cached_property

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.records import record


@record
class BareFactors:
    """`W` and `H` as plain arrays. `bands` are the input's bands behind the rows of W, counting from 0.

    Most of a large library is in no sample, so only the `rows` of H that are numbered in `used` are held.
    """

    W: Floats
    rows: Floats
    used: Ints
    residuals: Floats
    brightness: Floats
    bands: Ints

    @cached_property
    def H(self) -> Floats:
        return self.spread(self.rows)

    def spread(self, rows: Floats) -> Floats:
        """Values of the components in use, with rows of zeros for the others. Masked samples are NaN."""
        if len(self.used) == self.W.shape[1]:
            return rows
        whole = np.zeros((self.W.shape[1], rows.shape[1]), rows.dtype)
        whole[:, np.isnan(rows[:1]).any(axis=0)] = np.nan
        whole[self.used] = rows
        return whole

    def unmasked(self) -> Floats:
        return unmasked(self.H)


def unmasked(H: Floats) -> Floats:
    """The columns of H that have data, copied only if some have none."""
    valid = ~np.isnan(H[0])
    return H if valid.all() else H.compress(valid, axis=1)
