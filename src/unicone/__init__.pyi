from . import synthetic
from ._core.errors import InputError, InvalidCertificate
from ._core.version import __version__
from .factor import (
    Endmembers,
    MinVolResult,
    ProfileIntervals,
    RankEstimate,
    SeparableResult,
    bootstrap_profiles,
    compare_factors,
    diagnose_components,
    estimate_rank,
    find_endmembers,
    minvol_nmf,
    refit_endmembers,
    separable_nmf,
    spectral_angles,
)
from .identifiability import Ambiguity, Identifiability, Uniqueness, ambiguity, identifiability
from .io import read, read_library
from .leastsq import NNLSResult
from .noise import NoiseModel, estimate_noise, nnls
from .pipeline.results.unmixing import Unmixing, load
from .pipeline.run import unmix
from .report.alternative_figure import alternative_figure
from .report.ambiguity_figure import ambiguity_figure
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
from .trust import Grade, Trust, assess_trust

__all__ = [
    "Ambiguity",
    "Certificate",
    "Endmembers",
    "Fronts",
    "Grade",
    "Identifiability",
    "InputError",
    "InvalidCertificate",
    "MinVolResult",
    "NNLSResult",
    "NoiseModel",
    "ProfileIntervals",
    "RankEstimate",
    "SSCResult",
    "SeparableResult",
    "SparseResult",
    "Trust",
    "Uniqueness",
    "Unmixing",
    "Verdict",
    "__version__",
    "alternative_figure",
    "ambiguity",
    "ambiguity_figure",
    "assess_trust",
    "bootstrap_profiles",
    "check_larger_cone",
    "check_orthogonal",
    "check_ssc",
    "compare_factors",
    "curve_figure",
    "diagnose_components",
    "estimate_noise",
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
