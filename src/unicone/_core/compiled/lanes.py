"""Eight floats at a time inside kernels.

The solver's rows are often only 8 to 16 entries long. On those, the loops that LLVM vectorizes by itself
spend their time in alias checks and remainders, and they are slow to compile. LLVM maps this type to whatever
vector registers the machine has. Arithmetic works between lanes, or between lanes and a float.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from unicone._core.arrays import Floats

LANES = 8
#: For annotations. The type exists only in compiled code.
Lanes: TypeAlias = Any

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_POSITIONS = _VECTOR([float(lane) for lane in range(LANES)])
_INDEX = ir.IntType(32)
# Numba's stubs describe how an intrinsic is defined, not how it is called.
_intrinsic: Callable[[Any], Any] = intrinsic


def aligned_empty(rows: int, width: int) -> Floats:
    """A matrix whose rows start on cache lines if `width` is a multiple of `LANES`."""
    buffer = np.empty(rows * width + LANES)
    start = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[start : start + rows * width].reshape(rows, width)


def aligned_zeros(rows: int, width: int) -> Floats:
    matrix = aligned_empty(rows, width)
    matrix.fill(0.0)
    return matrix


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="lanes")


_lanes = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Any) -> None:
        super().__init__(manager, lanes, _VECTOR)


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    entry = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, arguments[1:3])
    return builder.bitcast(entry, _VECTOR.as_pointer())


@_intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + LANES]` of a C-ordered matrix. Indices must not be negative."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _lanes(matrix, types.intp, types.intp), generate


@_intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """`matrix[row, column : column + LANES] = value`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(
            _spread(builder, arguments[3]), _address(context, builder, signature, arguments), align=8
        )
        return context.get_dummy_value()

    return types.none(matrix, types.intp, types.intp, value), generate


def _by_room(context: Any, builder: Any, signature: Any, arguments: Any, whole: Any, part: Any) -> None:
    """Emits `whole(address)` if all lanes come before the stop, and otherwise `part(address, mask)`."""
    kind, (vector, start, stop) = signature.args[0], arguments[:3]
    entry = cgutils.get_item_pointer(
        context, builder, kind, context.make_array(kind)(context, builder, vector), [start]
    )
    address = builder.bitcast(entry, ir.VectorType(context.get_data_type(kind.dtype), LANES).as_pointer())
    room = builder.sub(stop, start)
    with builder.if_else(builder.icmp_signed(">=", room, room.type(LANES)), likely=True) as (then, otherwise):
        with then:
            whole(address)
        with otherwise:
            rooms = _spread(builder, builder.sitofp(room, _VECTOR.element))
            part(address, builder.fcmp_ordered("<", _POSITIONS, rooms))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@_intrinsic
def read(typing: Any, vector: Any, start: Any, stop: Any) -> Any:
    """`vector[start:stop]` of a contiguous vector of any real type, cut or padded with zeros to `LANES`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(vector.dtype), LANES)
        slot = cgutils.alloca_once(builder, stored)
        name = f"llvm.masked.load.v{LANES}{stored.element.intrinsic_name}.p0"

        def whole(address: Any) -> None:
            builder.store(builder.load(address, align=1), slot)

        def part(address: Any, mask: Any) -> None:
            builder.store(_call(builder, name, stored, address, _INDEX(1), mask, stored(None)), slot)

        _by_room(context, builder, signature, arguments, whole, part)
        if isinstance(vector.dtype, types.Float):
            return builder.fpext(builder.load(slot), _VECTOR)
        widen = builder.sitofp if vector.dtype in types.signed_domain else builder.uitofp
        return widen(builder.load(slot), _VECTOR)

    return _lanes(vector, types.intp, types.intp), generate


@_intrinsic
def write(typing: Any, vector: Any, start: Any, stop: Any, value: Any) -> Any:
    """Puts the lanes in a contiguous float64 vector from `start` on, but not from `stop` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def whole(address: Any) -> None:
            builder.store(arguments[3], address, align=8)

        def part(address: Any, mask: Any) -> None:
            _call(
                builder,
                f"llvm.masked.store.v{LANES}f64.p0",
                ir.VoidType(),
                arguments[3],
                address,
                _INDEX(8),
                mask,
            )

        _by_room(context, builder, signature, arguments, whole, part)
        return context.get_dummy_value()

    return types.none(vector, types.intp, types.intp, _lanes), generate


@_intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{LANES}f64", _VECTOR, arguments[0])

    return _lanes(_lanes), generate


@_intrinsic
def spread(typing: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _lanes(types.float64), lambda context, builder, signature, arguments: _spread(
        builder, arguments[0]
    )


@_intrinsic
def count_from(typing: Any, start: Any) -> Any:
    """`start`, `start + 1` and so on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(_spread(builder, arguments[0]), _POSITIONS)

    return _lanes(types.float64), generate


@_intrinsic
def if_greater(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `left > right`, and `otherwise` in the rest, which include NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b, chosen, other = (_spread(builder, argument) for argument in arguments)
        return builder.select(builder.fcmp_ordered(">", a, b), chosen, other)

    return _lanes(left, right, then, otherwise), generate


def _fold(combine: Callable[[Any, Any, Any], Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, step = arguments[0], LANES
        while step := step // 2:
            partners = ir.VectorType(_INDEX, LANES)([lane ^ step for lane in range(LANES)])
            value = combine(builder, value, builder.shuffle_vector(value, value, partners))
        return builder.extract_element(value, _INDEX(0))

    return types.float64(_lanes), generate


@_intrinsic
def largest(typing: Any, value: Any) -> Any:
    """The largest lane. None may be NaN."""
    return _fold(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@_intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return _fold(lambda builder, a, b: builder.fadd(a, b))


def _define(operators: tuple[Any, ...], instruction: str) -> None:
    operands = [(_lanes, _lanes), (_lanes, types.float64), (types.float64, _lanes)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = (_spread(builder, argument) for argument in arguments)
        return getattr(builder, instruction)(left, right, flags=["contract"])

    for function in operators:
        type_callable(function)(lambda context: lambda a, b: _lanes if (a, b) in operands else None)
        for pair in operands:
            lower_builtin(function, *pair)(generate)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv,), "fdiv")
