"""What a library run says of the data as a whole."""

from unicone._core.arrays import Floats, Ints
from unicone._core.records import record


@record
class Lookalike:
    """A `component` of the library that could be there in place of the shortlisted one, `of`.

    `probability` is that of this being so, and `angle` is between the two, in radians.
    """

    component: int
    of: int
    probability: float
    angle: float


@record
class Findings:
    """What is in the data, of all that the library holds. Components are numbered as in the library, from 0.

    Attributes
    ----------
    shortlist : ndarray of int
        The components that the abundances may use, rising. The next three have an entry for each.
    probability : ndarray
        That it is in the data at all, and not a look-alike in its place.
    frequency : ndarray
        The share of the samples that hold it.
    share : ndarray
        Its share of the sum of all the abundances.
    lookalikes : tuple of Lookalike
        What the data cannot rule out, the likeliest first.
    unexplained : ndarray of int
        The samples that hold something that the library lacks, as columns of H.
    lacking : ndarray of shape (m, q)
        Estimates of what it lacks, where enough samples show it.
    brightness_spread : float
        The relative deviation of the sum of a sample's abundances, beyond what noise explains.
    misfit : bool
        Whether the library matches the typical sample less closely than noise allows, as in most images.
    """

    shortlist: Ints
    probability: Floats
    frequency: Floats
    share: Floats
    lookalikes: tuple[Lookalike, ...]
    unexplained: Ints
    lacking: Floats
    brightness_spread: float
    misfit: bool
