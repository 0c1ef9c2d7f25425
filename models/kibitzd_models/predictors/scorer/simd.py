"""Vectors of 16 floats for kernels. LLVM maps them to whatever registers the processor has.

numba's own vectoriser leaves rows as short as the network's to its scalar remainder loop.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

LANES = 16
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(numba.types.Type):  # type: ignore[misc]
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


_VECTOR = _VectorType("Vector")


def _intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(typer))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _LLVM_VECTOR.as_pointer())


def _is_row(row: Any) -> bool:
    return bool(row.dtype == numba.float32 and row.layout == "C")


@_intrinsic
def load(_context: Any, row: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return (_VECTOR(row, numba.int64), emit) if _is_row(row) else None


@_intrinsic
def store(_context: Any, row: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return (numba.none(row, numba.int64, _VECTOR), emit) if _is_row(row) else None


@_intrinsic
def splat(_context: Any, value: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        lane = builder.insert_element(_LLVM_VECTOR(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(lane, lane, ir.VectorType(ir.IntType(32), LANES)(None))

    return _VECTOR(numba.float32), emit


@_intrinsic
def add(_context: Any, left: Any, right: Any) -> Any:
    return _VECTOR(_VECTOR, _VECTOR), lambda _c, builder, _s, args: builder.fadd(*args)


@_intrinsic
def multiply_add(_context: Any, left: Any, right: Any, addend: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR] * 3)
        name = f"llvm.fmuladd.v{LANES}f32"
        return builder.call(get_or_insert_function(builder.module, kind, name), args)

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), emit
