"""Arithmetic on eight float32 values at once. Narrower than `machine.LANES`, so that few clusters cost little."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from nearkin.engine.machine import address_of, operation

OCTET = 8

_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), OCTET), ir.VectorType(ir.IntType(32), OCTET)
_TYPE: Any = type("OctetType", (types.Type,), {})("Octet")
register_model(type(_TYPE))(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))

# A float's bits, read as an integer, are its binary logarithm in fixed point, but for a bow between powers of 2.
_UNIT, _BITS_OF_ONE = 1 << 23, 127 << 23
_BOW = 11 / 32


def _each(kind: Any, value: float) -> Any:
    return kind([value] * OCTET)


def _shuffled(builder: Any, octet: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(octet, octet, _INTEGERS(places))


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=["contract"]), addend, flags=["contract"])


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _add_bow(builder: Any, value: Any, bits: Any, height: float) -> Any:
    """Adds `height` f (1 - f), where f is the fraction that `bits` have in fixed point."""
    fraction = builder.sitofp(builder.and_(bits, _each(_INTEGERS, _UNIT - 1)), _FLOATS)
    slope = _multiply_add(builder, fraction, _each(_FLOATS, -height / _UNIT**2), _each(_FLOATS, height / _UNIT))
    return _multiply_add(builder, fraction, slope, value)


def _reduced(builder: Any, octet: Any, combine: Any) -> Any:
    for distance in (4, 2, 1):
        octet = combine(octet, _shuffled(builder, octet, [place ^ distance for place in range(OCTET)]))
    return builder.extract_element(octet, ir.IntType(32)(0))


@operation(_TYPE, None, types.intp)
def load(builder: Any, values: Any, index: Any) -> Any:
    return builder.load(address_of(builder, values, index, _FLOATS), align=4)


@operation(types.void, None, types.intp, _TYPE)
def store(builder: Any, values: Any, index: Any, octet: Any) -> Any:
    return builder.store(octet, address_of(builder, values, index, _FLOATS), align=4)


@operation(_TYPE, types.float32)
def same(builder: Any, value: Any) -> Any:
    return _shuffled(builder, builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0)), [0] * OCTET)


@operation(_TYPE, _TYPE, _TYPE, _TYPE)
def multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return _multiply_add(builder, left, right, addend)


@operation(_TYPE, _TYPE, _TYPE)
def larger(builder: Any, left: Any, right: Any) -> Any:
    return _larger(builder, left, right)


@operation(types.float32, _TYPE)
def largest(builder: Any, octet: Any) -> Any:
    return _reduced(builder, octet, lambda left, right: _larger(builder, left, right))


@operation(types.float32, _TYPE)
def summed(builder: Any, octet: Any) -> Any:
    return _reduced(builder, octet, builder.fadd)


@operation(_TYPE, _TYPE)
def log2(builder: Any, octet: Any) -> Any:
    """To within 0.01, of positive values."""
    bits = builder.sub(builder.bitcast(octet, _INTEGERS), _each(_INTEGERS, _BITS_OF_ONE))
    return _add_bow(builder, builder.fmul(builder.sitofp(bits, _FLOATS), _each(_FLOATS, 1 / _UNIT)), bits, _BOW)


@operation(_TYPE, _TYPE)
def exp2(builder: Any, octet: Any) -> Any:
    """To within 1%, of values up to 0. It stops at -40, far above where floats turn denormal and slow."""
    scaled = builder.fmul(_larger(builder, octet, _each(_FLOATS, -40)), _each(_FLOATS, _UNIT))
    bits = builder.fptosi(_add_bow(builder, scaled, builder.fptosi(scaled, _INTEGERS), -_BOW * _UNIT), _INTEGERS)
    return builder.bitcast(builder.add(bits, _each(_INTEGERS, _BITS_OF_ONE)), _FLOATS)
