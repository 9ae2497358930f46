"""The sufficiently scattered condition (SSC): deciding it, and checking the evidence."""

from unicone.ssc.certificate import Certificate, load_certificate
from unicone.ssc.check import NecessaryCondition, ZeroCounts, check_ssc, necessary_condition, zeros_per_row
from unicone.ssc.result import Condition, SSCResult, Step
from unicone.ssc.variants.orthogonal import OrthogonalResult, check_orthogonal
from unicone.ssc.variants.qp import write_lp
from unicone.ssc.variants.scatter import LargerConeResult, ScatterLevel, check_larger_cone, scatter_level
from unicone.ssc.verdict import Verdict
from unicone.ssc.verifier import verify

__all__ = [
    "Certificate",
    "Condition",
    "LargerConeResult",
    "NecessaryCondition",
    "OrthogonalResult",
    "SSCResult",
    "ScatterLevel",
    "Step",
    "Verdict",
    "ZeroCounts",
    "check_larger_cone",
    "check_orthogonal",
    "check_ssc",
    "load_certificate",
    "necessary_condition",
    "scatter_level",
    "verify",
    "write_lp",
    "zeros_per_row",
]
