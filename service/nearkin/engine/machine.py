"""Processor operations that numba has no words for. LLVM maps each to what the processor offers."""

from collections.abc import Callable
from inspect import isfunction
from itertools import starmap
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

WINDOW = 64
"""The bytes that `bytes_between` looks at."""
_BITS = ir.IntType(64)


def operation(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes `emit(builder, *values)` callable from kernels.

    An argument type of None stands for an array. A function in a type's place chooses it from the types given.
    """

    def chosen(kind: Any, given: Any) -> Any:
        return kind(*given) if isfunction(kind) else kind

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            def argument(position: int, given: Any) -> Any:
                value, wanted = builder.extract_value(packed[0], position), arguments[position]
                if wanted is None:
                    return context.make_array(given)(context, builder, value).data
                return context.cast(builder, value, given, chosen(wanted, signature.args[0]))

            value = emit(builder, *starmap(argument, enumerate(signature.args[0])))
            return context.get_dummy_value() if result is types.void else value

        def typed(typing_context: Any, *given: Any) -> Any:
            return chosen(result, given)(types.StarArgTuple.from_types(given)), generate

        typed.__name__ = emit.__name__
        defined: Callable[..., Any] = intrinsic(typed)
        return defined

    return define


def address_of(builder: Any, array: Any, index: Any, pointee: Any) -> Any:
    return builder.bitcast(builder.gep(array, [index]), pointee.as_pointer())


@operation(types.uint64, None, types.intp)
def load_word(builder: Any, data: Any, index: Any) -> Any:
    """Eight bytes, the first one lowest."""
    return builder.load(address_of(builder, data, index, _BITS), align=1)


@operation(types.void, None, types.intp, types.uint64)
def store_word(builder: Any, data: Any, index: Any, word: Any) -> Any:
    return builder.store(word, address_of(builder, data, index, _BITS), align=1)


@operation(types.uint64, None, types.intp, types.uint8, types.uint8)
def bytes_between(builder: Any, data: Any, index: Any, lowest: Any, highest: Any) -> Any:
    """A bit for each of WINDOW bytes that is in this range, the first one lowest."""
    kind, first = ir.VectorType(ir.IntType(8), WINDOW), ir.VectorType(ir.IntType(32), WINDOW)(None)

    def each(byte: Any) -> Any:
        return builder.shuffle_vector(builder.insert_element(kind(None), byte, ir.IntType(32)(0)), kind(None), first)

    above = builder.sub(builder.load(address_of(builder, data, index, kind), align=1), each(lowest))
    return builder.bitcast(builder.icmp_unsigned("<=", above, each(builder.sub(highest, lowest))), _BITS)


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
