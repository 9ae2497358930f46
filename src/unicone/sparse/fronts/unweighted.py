"""What weighted fronts keep of X, so that any of their solutions can be measured without the weights."""

import numpy as np

from unicone._core.arrays import Floats, Ints
from unicone._core.records import record
from unicone.leastsq import Shadow
from unicone.noise import Loss


@record
class Unweighted:
    """Columns that share weights need only their `deviations`, or with weights by band a `shadow`.

    The `others` are kept whole in `loss`. `norms` are the weighted lengths of all the columns.
    """

    norms: Floats
    deviations: Floats | None
    shadow: Shadow | None
    others: Ints | slice
    loss: Loss

    def measure(self, H: Floats, roots: Floats) -> tuple[Floats, Floats, Floats]:
        """From the roots of H's costs: the lengths of the residuals and columns, and the chi-squares."""
        if self.shadow is not None:
            errors, norms = self.shadow.residual_norms(H), self.shadow.norms.copy()
        else:
            stretch = 1.0 if self.deviations is None else self.deviations
            errors, norms = roots * stretch, self.norms * stretch
        with np.errstate(over="ignore"):
            chi_squares, at = np.square(roots), self.others
        if self.loss.X.shape[1]:
            errors[at], norms[at] = self.loss.plain_norms(H[:, at])
            chi_squares[at] = self.loss.chi_squares(slice(None), H[:, at], roots[at])
        lost = np.isnan(roots)
        errors[lost], norms[lost], chi_squares[lost] = np.nan, 0.0, np.nan
        return errors, norms, chi_squares
