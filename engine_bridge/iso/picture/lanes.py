"""Sixteen 32-bit integers that a kernel works on at once, in whatever vector registers the machine has.

Sprites are short runs of palette lookups, which numba's own vectorizer leaves scalar. Lanes take the usual operators,
with each other or with integers, and a comparison gives -1 where it holds. Arrays must be contiguous, and `at` counts
their elements as if they were flat. Every load and store covers all the lanes, so arrays need room at their end.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from ...numba_internals import raw_memcpy

Lanes: TypeAlias = Any
WIDTH = 16

_WORD, _BYTE = ir.IntType(32), ir.IntType(8)
_WORDS, _FLOATS = ir.VectorType(_WORD, WIDTH), ir.VectorType(ir.FloatType(), WIDTH)
_ALL_BYTES, _RGB_BYTES, _LOW_BYTES = (ir.VectorType(_BYTE, count * WIDTH) for count in (4, 3, 1))


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORDS))


def _define(function: Any, generate: Callable[..., Any], result: Any = _LANES) -> None:
    """Let kernels call `function`. `generate` gets the builder, then arrays as pointers and integers as 64 bits."""
    _, *parameters = inspect.signature(generate).parameters.values()

    def typed(*kinds: Any) -> Any:
        return result if function is generate or _LANES in kinds else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = []
        for kind, value in zip(signature.args, values, strict=True):
            if isinstance(kind, types.Array):
                value = context.make_array(kind)(context, builder, value).data
            arguments.append(
                context.cast(builder, value, kind, types.int64) if isinstance(kind, types.Integer) else value
            )
        return generate(builder, *arguments) or context.get_dummy_value()

    typed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    type_callable(function)(lambda context: typed)
    if function is generate:
        lower_builtin(function, *[types.Any] * len(parameters))(lower)
    else:
        for pair in ((_LanesType, _LanesType), (_LanesType, types.Integer), (types.Integer, _LanesType)):
            lower_builtin(function, *pair)(lower)


def _giving(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def define(generate: Callable[..., Any]) -> Callable[..., Any]:
        _define(generate, generate, result)
        return generate

    return define


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _WORDS:
        return value
    first = builder.insert_element(_WORDS(ir.Undefined), builder.trunc(value, _WORD), _WORD(0))
    return _shuffled(builder, first, [0] * WIDTH)


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_WORD, len(order))(order))


def _address(builder: Any, array: Any, at: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array, [at]), kind.as_pointer())


def _define_operator(function: Any, apply: Callable[[Any, Any, Any], Any]) -> None:
    _define(function, lambda builder, left, right: apply(builder, _spread(builder, left), _spread(builder, right)))


def _comparison(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: builder.sext(builder.icmp_signed(sign, left, right), _WORDS)


def _quotient(builder: Any, left: Any, right: Any) -> Any:
    """Rounds toward zero, and is exact for small numbers. Vector units divide only floats."""
    return builder.fptosi(builder.fdiv(builder.sitofp(left, _FLOATS), builder.sitofp(right, _FLOATS)), _WORDS)


for _function, _apply in {
    operator.add: ir.IRBuilder.add,
    operator.sub: ir.IRBuilder.sub,
    operator.mul: ir.IRBuilder.mul,
    operator.floordiv: _quotient,
    operator.and_: ir.IRBuilder.and_,
    operator.or_: ir.IRBuilder.or_,
    operator.lshift: ir.IRBuilder.shl,
    operator.rshift: ir.IRBuilder.ashr,
    operator.lt: _comparison("<"),
    operator.le: _comparison("<="),
    operator.gt: _comparison(">"),
    operator.ge: _comparison(">="),
}.items():
    _define_operator(_function, _apply)


@_giving(_LANES)
def counting(builder: Any, first: Any) -> Any:
    """`first`, `first + 1`, and so on."""
    return builder.add(_spread(builder, first), _WORDS(list(range(WIDTH))))


@_giving(_LANES)
def where(builder: Any, holds: Any, chosen: Any, otherwise: Any) -> Any:
    is_set = builder.icmp_signed("<", holds, _WORDS(None))
    return builder.select(is_set, _spread(builder, chosen), _spread(builder, otherwise))


@_giving(types.int32)
def lane(builder: Any, lanes: Any, which: Any) -> Any:
    return builder.extract_element(lanes, which)


@_giving(_LANES)
def add_channels(builder: Any, left: Any, right: Any) -> Any:
    """Add byte by byte, stopping at 255."""
    left, right = builder.bitcast(left, _ALL_BYTES), builder.bitcast(right, _ALL_BYTES)
    total = builder.add(left, right)
    overflows = builder.icmp_unsigned("<", total, left)
    return builder.bitcast(builder.select(overflows, _ALL_BYTES([255] * _ALL_BYTES.count), total), _WORDS)


@_giving(_LANES)
def load(builder: Any, array: Any, at: Any) -> Any:
    """Sixteen neighbours in an array of bytes or of 32-bit words."""
    stored = _LOW_BYTES if builder.load(array).type == _BYTE else _WORDS
    values = builder.load(_address(builder, array, at, stored), align=1)
    return values if stored == _WORDS else builder.zext(values, _WORDS)


@_giving(types.void)
def store(builder: Any, array: Any, at: Any, lanes: Any) -> None:
    stored, values = _LOW_BYTES if builder.load(array).type == _BYTE else _WORDS, _spread(builder, lanes)
    builder.store(
        values if stored == _WORDS else builder.trunc(values, stored), _address(builder, array, at, stored), align=1
    )


@_giving(_LANES)
def load_rgb(builder: Any, array: Any, at: Any) -> Any:
    """Sixteen three-byte pixels, as 0x??BBGGRR."""
    packed = builder.load(_address(builder, array, at, _RGB_BYTES), align=1)
    order = [3 * pixel + channel for pixel in range(WIDTH) for channel in (0, 1, 2, 2)]
    return builder.bitcast(_shuffled(builder, packed, order), _WORDS)


@_giving(types.void)
def store_rgb(builder: Any, array: Any, at: Any, lanes: Any) -> None:
    order = [4 * pixel + channel for pixel in range(WIDTH) for channel in range(3)]
    packed = _shuffled(builder, builder.bitcast(lanes, _ALL_BYTES), order)
    builder.store(packed, _address(builder, array, at, _RGB_BYTES), align=1)


@_giving(_LANES)
def gather(builder: Any, words: Any, at: Any, offsets: Any) -> Any:
    """The word at each of these offsets from `at`."""
    first, found = builder.gep(words, [at]), _WORDS(ir.Undefined)
    for which in map(_WORD, range(WIDTH)):
        word = builder.load(builder.gep(first, [builder.extract_element(offsets, which)]))
        found = builder.insert_element(found, word, which)
    return found


@_giving(_LANES)
def look_up(builder: Any, palettes: Any, palette_at: Any, indices: Any, at: Any) -> Any:
    """The words that sixteen neighbouring bytes index."""
    palette, first, found = builder.gep(palettes, [palette_at]), builder.gep(indices, [at]), _WORDS(ir.Undefined)
    for which in map(_WORD, range(WIDTH)):
        index = builder.zext(builder.load(builder.gep(first, [which])), _WORD)
        found = builder.insert_element(found, builder.load(builder.gep(palette, [index])), which)
    return found


@_giving(types.void)
def copy_bytes(builder: Any, target: Any, target_at: Any, source: Any, source_at: Any, count: Any) -> None:
    raw_memcpy(builder, builder.gep(target, [target_at]), builder.gep(source, [source_at]), count, 1)
