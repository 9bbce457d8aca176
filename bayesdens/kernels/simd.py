"""Short vectors of doubles for numba, so that inner loops run on SIMD registers.

numba has no vector `exp`, and its loop vectoriser gives up on short or nested loops. A `Lanes`
value is an LLVM vector, which LLVM maps to whatever registers the processor has. It supports
``+``, ``-`` and ``*``, with another of its width or with a float.

Loads and stores index a C-contiguous array as if it were flat and check no bounds, so callers pad
their arrays by one vector.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDE = 16
"""Lanes in a streaming loop: enough independent work to hide the latency of a polynomial."""
NARROW = 8
"""Lanes in one row of a spline stencil."""
SMALLEST_POWER = 600.0
"""`half_power` stops at 2^-600, clear of the subnormal numbers that slow some processors."""

_FUSE = ("contract",)
_EXP2 = np.polynomial.Chebyshev.interpolate(np.exp2, 8, domain=[-0.5, 0.5])
_EXP2_COEFFICIENTS = _EXP2.convert(kind=np.polynomial.Polynomial).coef
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits


class Lanes(types.Type):
    """The numba type of a vector of `width` doubles."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes{width}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.DoubleType(), lanes.width))


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(vector, vector, mask)


def _broadcast(builder: Any, value: Any, width: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    empty = ir.Constant(ir.VectorType(value.type, 1), ir.Undefined)
    return _pick(builder, builder.insert_element(empty, value, ir.IntType(32)(0)), [0] * width)


def _address(context: Any, builder: Any, signature: Any, args: Any, width: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    vector = ir.VectorType(ir.DoubleType(), width)
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())


def _constructors(width: int) -> tuple[Any, Any]:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_address(context, builder, signature, args, width), align=8)

        return Lanes(width)(array, types.intp), emit

    @intrinsic
    def fill(_: Any, value: Any) -> Any:
        return Lanes(width)(types.float64), lambda _, b, __, args: _broadcast(b, args[0], width)

    return load, fill


load_wide, fill_wide = _constructors(WIDE)
load_narrow, fill_narrow = _constructors(NARROW)


@intrinsic
def _store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, lanes.width), align=8)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def _total(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, half = args[0], lanes.width // 2
        while half:
            low, high = list(range(half)), list(range(half, 2 * half))
            vector = builder.fadd(_pick(builder, vector, low), _pick(builder, vector, high))
            half //= 2
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(lanes), emit


@intrinsic
def _half_power(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        doubles, integers = args[0].type, ir.VectorType(ir.IntType(64), lanes.width)

        def constant(value: float, kind: Any = doubles) -> Any:
            return ir.Constant(kind, [value] * lanes.width)

        limit = constant(SMALLEST_POWER)
        power = builder.select(builder.fcmp_ordered("<", args[0], limit), args[0], limit)
        whole = builder.fadd(power, constant(_ROUNDER))
        rest = builder.fsub(builder.fsub(whole, constant(_ROUNDER)), power)
        value = constant(float(_EXP2_COEFFICIENTS[-1]))
        for coefficient in _EXP2_COEFFICIENTS[-2::-1]:
            product = builder.fmul(value, rest, flags=_FUSE)
            value = builder.fadd(product, constant(float(coefficient)), flags=_FUSE)
        exponent = builder.shl(builder.bitcast(whole, integers), constant(52, integers))
        return builder.bitcast(builder.sub(builder.bitcast(value, integers), exponent), doubles)

    return lanes(lanes), emit


store: Callable[..., None] = _store
"""``store(array, index, lanes)`` writes a vector."""
total: Callable[..., float] = _total
"""The sum of a vector's lanes."""
half_power: Callable[..., Any] = _half_power
"""2^-t in each lane, to a relative error of 2e-12, for t between -1000 and `SMALLEST_POWER`."""


def _define(symbols: tuple[Any, Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = (_broadcast(builder, a, left.width) for a in args)
            return getattr(builder, instruction)(*operands, flags=_FUSE)

        return left(left, right if isinstance(right, Lanes) else types.float64), emit

    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        return (lambda left, right: apply(left, right)) if isinstance(left, Lanes) else None

    for symbol in symbols:
        overload(symbol)(choose)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
