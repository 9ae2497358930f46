from . import synthetic
from ._core.errors import InputError, InvalidCertificate
from ._core.version import __version__
from .factor import (
    MinVolResult,
    RankEstimate,
    SeparableResult,
    compare_factors,
    diagnose_components,
    estimate_rank,
    find_endmembers,
    minvol_nmf,
    refit_endmembers,
    separable_nmf,
    spectral_angles,
)
from .identifiability import Identifiability, Uniqueness, identifiability
from .io import read, read_library
from .leastsq import NNLSResult
from .noise import nnls
from .pipeline.results.unmixing import Unmixing, load
from .pipeline.run import unmix
from .report.alternative_figure import alternative_figure
from .report.curves import curve_figure, rank_figure
from .report.ssc_figure import ssc_figure
from .sparse import Fronts, SparseResult, pareto_fronts, sparse_nnls
from .ssc import (
    Certificate,
    SSCResult,
    Verdict,
    check_larger_cone,
    check_orthogonal,
    check_ssc,
    load_certificate,
    necessary_condition,
    scatter_level,
    verify,
    write_lp,
    zeros_per_row,
)

__all__ = [
    "Certificate",
    "Fronts",
    "Identifiability",
    "InputError",
    "InvalidCertificate",
    "MinVolResult",
    "NNLSResult",
    "RankEstimate",
    "SSCResult",
    "SeparableResult",
    "SparseResult",
    "Uniqueness",
    "Unmixing",
    "Verdict",
    "__version__",
    "alternative_figure",
    "check_larger_cone",
    "check_orthogonal",
    "check_ssc",
    "compare_factors",
    "curve_figure",
    "diagnose_components",
    "estimate_rank",
    "find_endmembers",
    "identifiability",
    "load",
    "load_certificate",
    "minvol_nmf",
    "necessary_condition",
    "nnls",
    "pareto_fronts",
    "rank_figure",
    "read",
    "read_library",
    "refit_endmembers",
    "scatter_level",
    "separable_nmf",
    "sparse_nnls",
    "spectral_angles",
    "ssc_figure",
    "synthetic",
    "unmix",
    "verify",
    "write_lp",
    "zeros_per_row",
]
