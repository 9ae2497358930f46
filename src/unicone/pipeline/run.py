"""The main job: data in; components, abundances and a verdict out."""

from contextlib import ExitStack
from typing import Any

from unicone._core import threads
from unicone._core.compiled.ahead import compiled_ahead
from unicone.pipeline.blind import unmix_blind
from unicone.pipeline.inputs import Inputs, open_inputs
from unicone.pipeline.known import unmix_known
from unicone.pipeline.options import Options, taking
from unicone.pipeline.results.unmixing import Unmixing
from unicone.pipeline.tiles import cluster
from unicone.pipeline.tiles.runner import ThreadRunner
from unicone.pipeline.warm_up import later_steps


@taking(Options)
def unmix(X: Any, **options: Any) -> Unmixing:
    """Factors `X ~ WH` with nonnegative and optionally sparse H, and says how far to trust the answer.

    Give `rank` to find the components, `library` where they are known, or both where some are. Files are
    streamed in tiles.

    Parameters
    ----------
    X : path, array, sparse matrix, DataFrame, DataArray or AnnData
        A file, a matrix with a sample in each column, or a cube (rows, columns, bands). NaN is a missing
        entry. A sample with too few entries left is masked, and a band that is empty everywhere is dropped.
    **options

    Returns
    -------
    Unmixing

    Examples
    --------
    >>> import unicone
    >>> scene = unicone.synthetic.landscape(40, 50, bands=30, rank=3)
    >>> result = unicone.unmix(scene.image, rank="auto")
    >>> result.abundances.shape, result.trust.grade.value
    ((3, 40, 50), 'firm')
    """
    return run(open_inputs(X, options))


def run(inputs: Inputs) -> Unmixing:
    settings = inputs.settings
    with threads.limit(settings.n_jobs), ExitStack() as cleanup:
        cleanup.enter_context(compiled_ahead(lambda: later_steps(settings, inputs.scene.data)))
        client = cluster.connect(settings.scheduler, inputs.scene, cleanup)
        runner = ThreadRunner(cleanup) if client is None else cluster.ClusterRunner(client)
        return (unmix_blind if settings.blind else unmix_known)(inputs, runner)
