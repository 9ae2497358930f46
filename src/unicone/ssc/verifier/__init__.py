"""Checks a certificate against a matrix, trusting nothing in it and sharing no code with the search.

docs/methods/certificates.md proves each check. Arithmetic is exact, or floating point with a bound on
its error. Every test is written so that NaN fails it.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from unicone._core import threads
from unicone._core.errors import InvalidCertificate
from unicone.ssc.certificate import (
    Certificate,
    Enumeration,
    Pairs,
    Regions,
    Separable,
    Witness,
    load_certificate,
)
from unicone.ssc.problem import SSCProblem, checked_problem
from unicone.ssc.verdict import Verdict
from unicone.ssc.verifier.bounded import check_pairs, check_regions
from unicone.ssc.verifier.exact import check_enumeration, check_separable, check_witness
from unicone.ssc.verifier.matrix import JudgedMatrix


def verify(
    H: Any,
    certificate: Certificate | str | os.PathLike[str],
    *,
    zero_tol: float = 0.0,
    row_scale: Sequence[Any] | None = None,
    n_jobs: int | None = None,
) -> Verdict:
    """The verdict on the SSC that `certificate` proves for H: `holds` or `fails`.

    Parameters
    ----------
    H
        A nonnegative r x n matrix, dense or sparse.
    certificate
        The `certificate` of a `check_ssc` result, or the path that it was saved to.
    zero_tol, row_scale
        As for `check_ssc`. They say which matrix is judged, so a certificate cannot supply them.
    n_jobs
        The number of threads; by default, every core.

    Raises
    ------
    InvalidCertificate
        If it is malformed, or proves nothing about this matrix.
    InputError
        If H or an option is invalid, or the path cannot be read.

    Examples
    --------
    >>> from unicone import check_ssc
    >>> H = [[1, 3, 3, 1, 0, 0], [3, 1, 0, 0, 1, 3], [0, 0, 1, 3, 3, 1]]
    >>> verify(H, check_ssc(H).certificate).value
    'holds'
    """
    problem = checked_problem(H, zero_tol, row_scale)
    if not isinstance(certificate, Certificate):
        certificate = load_certificate(certificate)
    with threads.limit(n_jobs):
        return check(problem, certificate, threads.checkpoint)


def check(problem: SSCProblem, certificate: Certificate, pause: Callable[[], None]) -> Verdict:
    """`pause` is called between pieces of work, and may raise to abandon it."""
    matrix = JudgedMatrix(problem)
    with np.errstate(all="ignore"):
        match certificate:
            case Witness():
                check_witness(matrix, certificate, pause)
                return Verdict.FAILS
            case Separable():
                check_separable(matrix, certificate)
            case Enumeration():
                check_enumeration(matrix, certificate, pause)
            case Pairs():
                check_pairs(matrix, certificate, pause)
            case Regions():
                check_regions(matrix, certificate, pause)
            case _:
                raise InvalidCertificate("the certificate is of no known kind")
    return Verdict.HOLDS
