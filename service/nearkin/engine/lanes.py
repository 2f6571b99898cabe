"""Several float32 values as one, in vector registers. Kernels write `+`, `-` and `*`, and a number fills every lane."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from nearkin.engine.arrays import Array
from nearkin.engine.machine import address_of, operation

LANES, OCTET = 32, 8
"""The two widths. The narrow one is for lists that are often short, such as a document's clusters."""

# A float's bits, read as an integer, are its binary logarithm in fixed point, but for a bow between powers of 2.
_UNIT, _BITS_OF_ONE = 1 << 23, 127 << 23
_BOW = 11 / 32
_FUSED = ["contract"]


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes{width}")
        self.vector = ir.VectorType(ir.FloatType(), width)


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))
_WIDE, _NARROW = _Lanes(LANES), _Lanes(OCTET)


def aligned_zeros(size: int) -> Array:
    """float32 zeros that start on a cache line, so that no vector load straddles two."""
    padded = np.zeros(size + 16, np.float32)
    return padded[-padded.ctypes.data % 64 // 4 :][:size]


def _alike(*given: Any) -> Any:
    """Stands for whichever width the arguments have."""
    return next((kind for kind in given if isinstance(kind, _Lanes)), None)


def _each(like: Any, value: float) -> Any:
    return like.type([value] * like.type.count)


def _integers(lanes: Any) -> Any:
    return ir.VectorType(ir.IntType(32), lanes.type.count)


def _shuffled(builder: Any, lanes: Any, source_of: Callable[[int], int]) -> Any:
    return builder.shuffle_vector(lanes, lanes, _integers(lanes)(list(map(source_of, range(lanes.type.count)))))


@lower_cast(types.Number, _Lanes)  # type: ignore[untyped-decorator]
def _fill(context: Any, builder: Any, source: Any, target: Any, number: Any) -> Any:
    single = context.cast(builder, number, source, types.float32)
    return _shuffled(builder, builder.insert_element(target.vector(None), single, ir.IntType(32)(0)), lambda _: 0)


def _define_operator(sign: Any, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds = zip(values, signature.args, strict=True)
        left, right = (context.cast(builder, value, kind, signature.return_type) for value, kind in kinds)
        return getattr(builder, instruction)(left, right, flags=_FUSED)

    type_callable(sign)(lambda context: lambda left, right: _alike(left, right))
    for pair in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(sign, *pair)(emit)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


def _sources(kind: _Lanes) -> tuple[Callable[..., Any], Callable[..., Any]]:
    @operation(kind, None, types.intp)
    def load(builder: Any, values: Any, index: Any) -> Any:
        return builder.load(address_of(builder, values, index, kind.vector), align=4)

    @operation(kind, kind)
    def same(builder: Any, filled: Any) -> Any:
        return filled

    return load, same


load_lanes, same_lanes = _sources(_WIDE)
load_octet, same_octet = _sources(_NARROW)


@operation(_WIDE, None, types.intp)
def load_bytes_as_lanes(builder: Any, data: Any, index: Any) -> Any:
    address = address_of(builder, data, index, ir.VectorType(ir.IntType(8), LANES))
    return builder.uitofp(builder.load(address, align=1), _WIDE.vector)


@operation(types.void, None, types.intp, _alike)
def store(builder: Any, values: Any, index: Any, lanes: Any) -> Any:
    return builder.store(lanes, address_of(builder, values, index, lanes.type), align=4)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


larger = operation(_alike, _alike, _alike)(_larger)


@operation(types.uint64, _WIDE, _WIDE, _WIDE)
def reaching_either(builder: Any, lanes: Any, floor: Any, other_floor: Any) -> Any:
    """A bit for each lane that is at least one of its floors."""
    lowest = builder.select(builder.fcmp_ordered("<", floor, other_floor), floor, other_floor)
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">=", lanes, lowest), ir.IntType(LANES)), ir.IntType(64))


def _reduced(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    distance = lanes.type.count
    while distance := distance // 2:
        lanes = combine(lanes, _shuffled(builder, lanes, distance.__xor__))
    return builder.extract_element(lanes, ir.IntType(32)(0))


@operation(types.float32, _alike)
def largest(builder: Any, lanes: Any) -> Any:
    return _reduced(builder, lanes, lambda left, right: _larger(builder, left, right))


@operation(types.float32, _alike)
def summed(builder: Any, lanes: Any) -> Any:
    return _reduced(builder, lanes, builder.fadd)


def _add_bow(builder: Any, value: Any, bits: Any, height: float) -> Any:
    """Adds `height` f (1 - f), where f is the fraction that `bits` have in fixed point."""
    fraction = builder.sitofp(builder.and_(bits, _each(bits, _UNIT - 1)), value.type)
    fall = builder.fmul(fraction, _each(value, -height / _UNIT**2), flags=_FUSED)
    slope = builder.fadd(fall, _each(value, height / _UNIT), flags=_FUSED)
    return builder.fadd(builder.fmul(fraction, slope, flags=_FUSED), value, flags=_FUSED)


@operation(_alike, _alike)
def log2(builder: Any, lanes: Any) -> Any:
    """To within 0.01, of positive values."""
    bits = builder.bitcast(lanes, _integers(lanes))
    bits = builder.sub(bits, _each(bits, _BITS_OF_ONE))
    return _add_bow(builder, builder.fmul(builder.sitofp(bits, lanes.type), _each(lanes, 1 / _UNIT)), bits, _BOW)


@operation(_alike, _alike)
def exp2(builder: Any, lanes: Any) -> Any:
    """To within 1%, of values up to 0. It stops at -40, far above where floats turn denormal and slow."""
    scaled, integers = builder.fmul(_larger(builder, lanes, _each(lanes, -40)), _each(lanes, _UNIT)), _integers(lanes)
    bits = builder.fptosi(_add_bow(builder, scaled, builder.fptosi(scaled, integers), -_BOW * _UNIT), integers)
    return builder.bitcast(builder.add(bits, _each(bits, _BITS_OF_ONE)), lanes.type)
