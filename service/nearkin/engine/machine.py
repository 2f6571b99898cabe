"""Processor operations that numba has no words for. LLVM maps each to what the processor offers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from nearkin.engine.arrays import Array

LANES = 32
"""How many float32 values a kernel holds as one value, in vector registers."""

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_BITS = ir.IntType(64)
_LANES_TYPE: Any = type("LanesType", (types.Type,), {})("Lanes")
register_model(type(_LANES_TYPE))(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned_zeros(size: int) -> Array:
    """float32 zeros that start on a cache line, so that no vector load straddles two."""
    padded = np.zeros(size + 16, np.float32)
    return padded[-padded.ctypes.data % 64 // 4 :][:size]


def operation(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes `emit(builder, *values)` callable from kernels. An argument type of None stands for an array."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [
                context.make_array(given)(context, builder, builder.extract_value(packed[0], position)).data
                if wanted is None
                else context.cast(builder, builder.extract_value(packed[0], position), given, wanted)
                for position, (given, wanted) in enumerate(zip(signature.args[0], arguments, strict=True))
            ]
            value = emit(builder, *values)
            return context.get_dummy_value() if result is types.void else value

        def typed(typing_context: Any, *given: Any) -> Any:
            return result(types.StarArgTuple.from_types(given)), generate

        typed.__name__ = emit.__name__
        defined: Callable[..., Any] = intrinsic(typed)
        return defined

    return define


def address_of(builder: Any, array: Any, index: Any, pointee: Any) -> Any:
    return builder.bitcast(builder.gep(array, [index]), pointee.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@operation(types.uint64, None, types.intp)
def load_word(builder: Any, data: Any, index: Any) -> Any:
    """Eight bytes, the first one lowest."""
    return builder.load(address_of(builder, data, index, _BITS), align=1)


@operation(types.void, None, types.intp, types.uint64)
def store_word(builder: Any, data: Any, index: Any, word: Any) -> Any:
    return builder.store(word, address_of(builder, data, index, _BITS), align=1)


@operation(types.intp, types.uint64)
def trailing_zeros(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))


@operation(types.intp, types.uint64)
def count_ones(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@operation(types.void, None, types.intp)
def prefetch(builder: Any, array: Any, index: Any) -> Any:
    address, flag = address_of(builder, array, index, ir.IntType(8)), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    return builder.call(function, [address, flag(0), flag(3), flag(1)])  # to read, to keep, as data


@operation(_LANES_TYPE, None, types.intp)
def load_lanes(builder: Any, values: Any, index: Any) -> Any:
    return builder.load(address_of(builder, values, index, _VECTOR), align=4)


@operation(types.void, None, types.intp, _LANES_TYPE)
def store_lanes(builder: Any, values: Any, index: Any, lanes: Any) -> Any:
    return builder.store(lanes, address_of(builder, values, index, _VECTOR), align=4)


@operation(_LANES_TYPE, types.float32)
def same_lanes(builder: Any, value: Any) -> Any:
    return _spread(builder, value)


@operation(_LANES_TYPE, _LANES_TYPE, types.float32, _LANES_TYPE)
def add_scaled(builder: Any, total: Any, factor: Any, lanes: Any) -> Any:
    product = builder.fmul(_spread(builder, factor), lanes, flags=["contract"])
    return builder.fadd(total, product, flags=["contract"])


@operation(types.uint64, _LANES_TYPE, types.float32, _LANES_TYPE)
def reaching_either(builder: Any, lanes: Any, floor: Any, own_floors: Any) -> Any:
    """A bit for each lane that is at least `floor`, or at least its own floor."""
    shared = _spread(builder, floor)
    lowest = builder.select(builder.fcmp_ordered("<", shared, own_floors), shared, own_floors)
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">=", lanes, lowest), ir.IntType(LANES)), _BITS)


@operation(_LANES_TYPE, None, types.intp)
def load_bytes_as_lanes(builder: Any, data: Any, index: Any) -> Any:
    return builder.uitofp(
        builder.load(address_of(builder, data, index, ir.VectorType(ir.IntType(8), LANES)), align=1), _VECTOR
    )


@operation(_LANES_TYPE, _LANES_TYPE, _LANES_TYPE)
def multiplied(builder: Any, left: Any, right: Any) -> Any:
    return builder.fmul(left, right)


@operation(_LANES_TYPE, _LANES_TYPE, _LANES_TYPE)
def larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@operation(types.float32, _LANES_TYPE)
def largest(builder: Any, lanes: Any) -> Any:
    kind = ir.FunctionType(ir.FloatType(), [_VECTOR])
    function = builder.module.declare_intrinsic(f"llvm.vector.reduce.fmax.v{LANES}f32", fnty=kind)
    return builder.call(function, [lanes], fastmath=("nnan",))
