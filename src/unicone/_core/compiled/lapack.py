"""SciPy's BLAS and LAPACK for kernels: in place, free of the GIL, and quicker to compile than `np.dot`."""

import sys
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from unicone._core.arrays import Floats
from unicone._core.compiled.jit import kernel

# Fortran sees a C-ordered matrix as its transpose.
_AS_IS, _TRANSPOSED, _LOWER = ord("N"), ord("T"), ord("L")


def _routine(library: str, name: str) -> Any:
    """A call that passes a tuple of arguments by reference, then LAPACK's status, which it returns.

    SciPy can be built with 32-bit or 64-bit BLAS integers. Each goes in a 64-bit slot, whose first four bytes
    hold the same number, so one compiled kernel is right for both. That fails for arrays of integers, and
    where the high bytes come first.
    """
    if sys.byteorder != "little":
        raise ImportError("unicone's BLAS calls need a little-endian machine")
    # Kernels refer to a symbol rather than an address, so that they can be cached.
    symbol = f"unicone_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = []
        for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True):
            if isinstance(kind, types.Array):
                if kind.dtype != types.float64:
                    raise TypeError(f"{name} takes only arrays of float64: BLAS integers have no fixed width")
                pointers.append(context.make_array(kind)(context, builder, value).data)
            else:
                passed = types.float64 if isinstance(kind, types.Float) else types.int64
                pointers.append(
                    cgutils.alloca_once_value(builder, context.cast(builder, value, kind, passed))
                )
        status = cgutils.alloca_once_value(builder, ir.IntType(64)(0))
        pointers += [status] * (library == "lapack")
        prototype = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol), pointers)
        return builder.load(status)

    return intrinsic(lambda context, arguments: (types.int64(arguments), generate))


_dgemm = _routine("blas", "dgemm")
_dpotrf = _routine("lapack", "dpotrf")
_dtrsv = _routine("blas", "dtrsv")


@kernel(inner=True)
def multiply(A: Floats, B: Floats, out: Floats) -> None:
    """`out = A B`, where A may have rows to spare."""
    m, n = out.shape
    k = A.shape[1]
    _dgemm((_AS_IS, _AS_IS, n, m, k, 1.0, B, n, A, k, 0.0, out, n))


@kernel(inner=True)
def multiply_transposed(A: Floats, B: Floats, out: Floats) -> None:
    """`out = A'B`, where A may have rows to spare."""
    m, n = out.shape
    _dgemm((_AS_IS, _TRANSPOSED, n, m, B.shape[0], 1.0, B, n, A, m, 0.0, out, n))


@kernel(inner=True)
def factor_leading(M: Floats) -> bool:
    """Cholesky in place on the upper triangle, without the last row and column. False if not definite."""
    n = M.shape[0]
    return _dpotrf((_LOWER, n - 1, M, n)) == 0 and M[n - 2, n - 2] > 0


@kernel(inner=True)
def solve_leading(factor: Floats, b: Floats) -> None:
    """Solves in place for b without its last entry."""
    n = factor.shape[0]
    _dtrsv((_LOWER, _AS_IS, _AS_IS, n - 1, factor, n, b, 1))
    _dtrsv((_LOWER, _TRANSPOSED, _AS_IS, n - 1, factor, n, b, 1))
