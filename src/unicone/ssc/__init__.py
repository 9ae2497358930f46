"""The sufficiently scattered condition (SSC): deciding it, and checking the evidence."""

from unicone.ssc.certificate import Certificate, load_certificate
from unicone.ssc.check import NecessaryCondition, ZeroCounts, check_ssc, necessary_condition, zeros_per_row
from unicone.ssc.clock import Clock
from unicone.ssc.exact import whole
from unicone.ssc.problem import was_rounded
from unicone.ssc.result import Condition, SSCResult, Step
from unicone.ssc.search.columns import Columns
from unicone.ssc.search.steps import decide, uninterrupted
from unicone.ssc.variants.orthogonal import OrthogonalResult, check_orthogonal, orthogonal_verdict
from unicone.ssc.variants.qp import write_lp
from unicone.ssc.variants.scatter import (
    LargerConeResult,
    ScatterBounds,
    ScatterLevel,
    check_larger_cone,
    checked_cone,
    larger_cone_verdict,
    scatter_level,
)
from unicone.ssc.verdict import Verdict
from unicone.ssc.verifier import verify

__all__ = [
    "Certificate",
    "Clock",
    "Columns",
    "Condition",
    "LargerConeResult",
    "NecessaryCondition",
    "OrthogonalResult",
    "SSCResult",
    "ScatterBounds",
    "ScatterLevel",
    "Step",
    "Verdict",
    "ZeroCounts",
    "check_larger_cone",
    "check_orthogonal",
    "check_ssc",
    "checked_cone",
    "decide",
    "larger_cone_verdict",
    "load_certificate",
    "necessary_condition",
    "orthogonal_verdict",
    "scatter_level",
    "uninterrupted",
    "verify",
    "was_rounded",
    "whole",
    "write_lp",
    "zeros_per_row",
]
