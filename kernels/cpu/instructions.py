"""The functions and arithmetic of `vectors.py` as LLVM's vector instructions, which suit any processor."""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, zip_longest
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from . import vectors
from .vectors import VECTOR

Type: TypeAlias = Any
Value: TypeAlias = Any

INDEX = ir.IntType(64)
INTEGERS = ir.VectorType(ir.IntType(32), VECTOR)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _InRegisters(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.dtype].get_value_type(), VECTOR))


class Emitter:
    """Writes the instructions of one call."""

    def __init__(self, context: Any, builder: Any, kinds: list[Type]) -> None:
        self._context, self._builder, self._kinds = context, builder, kinds

    def full(self, value: Value) -> Value:
        return self._widened(value, self._kinds[0], _filled(*self._kinds))

    def load(self, array: Value, at: Value) -> Value:
        vector = self._context.get_value_type(Vector(self._kinds[0].dtype))
        start, count = self._span(array, at)
        result = cgutils.alloca_once(self._builder, vector)
        with self._whole_or_part(count) as (whole, part):
            with whole:
                self._builder.store(self._builder.load(self._as(start, vector), align=1), result)
            with part:
                buffer = cgutils.alloca_once_value(self._builder, vector(None))
                cgutils.raw_memcpy(self._builder, buffer, start, count, self._item_bytes)
                self._builder.store(self._builder.load(buffer), result)
        return self._builder.load(result)

    def prefetch(self, array: Value, at: Value) -> None:
        address, word = self._as(self._span(array, at)[0], ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        hint = cgutils.get_or_insert_function(self._builder.module, kind, "llvm.prefetch.p0")
        self._builder.call(hint, [address, word(0), word(3), word(1)])  # to read, into every cache, as data

    def store(self, array: Value, at: Value, vector: Value) -> None:
        given, wanted = self._kinds[2].dtype, self._kinds[0].dtype
        if given != wanted and isinstance(wanted, types.Integer) and not wanted.signed:
            clamped = self._clamped(vector, 2**wanted.bitwidth - 1)
            vector = self._builder.trunc(self._nearest(clamped), self._context.get_value_type(Vector(wanted)))
        else:
            vector = self._widened(vector, self._kinds[2], Vector(wanted))
        if _is_float(vector):
            vector = self.known(vector, vector.type(math.nan))
        start, count = self._span(array, at)
        with self._whole_or_part(count) as (whole, part):
            with whole:
                self._builder.store(vector, self._as(start, vector.type), align=1)
            with part:
                buffer = cgutils.alloca_once_value(self._builder, vector)
                cgutils.raw_memcpy(self._builder, start, buffer, count, self._item_bytes)

    def copy(self, source: Value, start: Value, target: Value, at: Value, count: Value) -> None:
        origin, destination = self._address(0, source, start), self._address(2, target, at)
        cgutils.raw_memcpy(self._builder, destination, origin, count, self._item_bytes)

    def known(self, vector: Value, otherwise: Value) -> Value:
        if not _is_float(vector):
            return vector
        return self._builder.select(self._builder.fcmp_unordered("uno", vector, vector), otherwise, vector)

    def rounded(self, vector: Value) -> Value:
        return self._nearest(self._widened(vector, self._kinds[0], _common(*self._kinds)))

    def _nearest(self, vector: Value) -> Value:
        if not _is_float(vector):
            return vector
        return self._builder.fptosi(self._intrinsic("rint", vector), INTEGERS)

    def _intrinsic(self, name: str, *operands: Value) -> Value:
        """One of LLVM's that gives what it takes."""
        vector = operands[0].type
        name = f"llvm.{name}.v{VECTOR}{vector.element.intrinsic_name}"
        kind = ir.FunctionType(vector, [vector] * len(operands))
        return self._builder.call(cgutils.get_or_insert_function(self._builder.module, kind, name), operands)

    def interleave(self, evens: Value, odds: Value) -> Value:
        order = [place + side for place in range(VECTOR) for side in (0, VECTOR)]
        return self._shuffled(evens, odds, order)

    def deinterleave(self, first: Value, second: Value) -> Value:
        return self._shuffled(first, second, [*range(0, 2 * VECTOR, 2), *range(1, 2 * VECTOR, 2)])

    def lower(self, first: Value, second: Value) -> Value:
        return self._intrinsic("umin", first, second)

    def higher(self, first: Value, second: Value) -> Value:
        return self._intrinsic("umax", first, second)

    def tallied(self, counts: Value, values: Value, limits: Value) -> Value:
        is_below = self._builder.icmp_unsigned("<", values, limits)
        return self._builder.add(counts, self._builder.zext(is_below, counts.type))

    def sorted_loads(self, array: Value, at: Value, offsets: Value, _: Value) -> Value:
        builder, vector = self._builder, self._context.get_value_type(Vector(self._kinds[0].dtype))
        start, _ = self._span(array, at)
        table = self._context.make_array(self._kinds[2])(self._context, builder, offsets).data
        places = (builder.load(builder.gep(table, [INDEX(i)])) for i in range(self._kinds[3].literal_value))
        loaded = [builder.load(self._as(builder.gep(start, [place]), vector), align=1) for place in places]
        return cgutils.pack_array(builder, self._sorted(loaded))

    def middle(self, first: Value, second: Value) -> Value:
        """LLVM drops the comparisons that the middle does not depend on."""
        both = self._merged(*(cgutils.unpack_tuple(self._builder, run) for run in (first, second)))
        return both[len(both) // 2]

    def _sorted(self, run: list[Value]) -> list[Value]:
        half = len(run) // 2
        return self._merged(self._sorted(run[:half]), self._sorted(run[half:])) if half else run

    def _merged(self, first: list[Value], second: list[Value]) -> list[Value]:
        """Batcher's odd-even merge."""
        if not first or not second:
            return first + second
        if len(first) == len(second) == 1:
            return [self.lower(*first, *second), self.higher(*first, *second)]
        lowest, *evens = self._merged(first[::2], second[::2])
        pairs = zip_longest(self._merged(first[1::2], second[1::2]), evens)
        ordered = (
            self._merged([] if odd is None else [odd], [] if even is None else [even]) for odd, even in pairs
        )
        return [lowest, *chain.from_iterable(ordered)]

    def calculate(self, on_integers: str, on_floats: str, left: Value, right: Value) -> Value:
        common = _common(*self._kinds)
        left, right = (self._widened(*each, common) for each in zip((left, right), self._kinds, strict=True))
        if on_integers in "<>":
            return self._builder.zext(self._compare(on_integers, left, right), INTEGERS)
        return getattr(self._builder, on_floats if _is_float(left) else on_integers)(left, right)

    def _widened(self, value: Value, kind: Type, to: Vector) -> Value:
        builder = self._builder
        if not isinstance(kind, Vector):
            scalar = self._context.cast(builder, value, kind, to.dtype)
            first = builder.insert_element(self._context.get_value_type(to)(None), scalar, INDEX(0))
            return builder.shuffle_vector(first, first, INTEGERS(None))
        given, wanted = kind.dtype, self._context.get_value_type(to)
        if given == to.dtype:
            return value
        if isinstance(given, types.Float):
            return (builder.fpext if given.bitwidth < to.dtype.bitwidth else builder.fptrunc)(value, wanted)
        value = (builder.sext if given.signed else builder.zext)(value, INTEGERS)
        return builder.sitofp(value, wanted) if isinstance(to.dtype, types.Float) else value

    def _compare(self, sign: str, left: Value, right: Value) -> Value:
        compare = self._builder.fcmp_ordered if _is_float(left) else self._builder.icmp_signed
        return compare(sign, left, right)

    def _clamped(self, vector: Value, highest: int) -> Value:
        for sign, limit in (">", vector.type(0)), ("<", vector.type(highest)):
            vector = self._builder.select(self._compare(sign, vector, limit), vector, limit)
        return vector

    def _shuffled(self, left: Value, right: Value, order: list[int]) -> Value:
        halves = INTEGERS(order[:VECTOR]), INTEGERS(order[VECTOR:])
        return cgutils.pack_array(
            self._builder, [self._builder.shuffle_vector(left, right, h) for h in halves]
        )

    def _address(self, place: int, array: Value, at: Value) -> Value:
        """Of a flat index in the array that is the call's argument at `place`."""
        fields = self._context.make_array(self._kinds[place])(self._context, self._builder, array)
        return self._builder.gep(fields.data, [at])

    def _span(self, array: Value, at: Value) -> tuple[Value, Value]:
        """The address of a flat index, and how many values lie from there on."""
        builder, kind = self._builder, self._kinds[0]
        assert kind.layout == "C", "only contiguous arrays have flat indices"
        fields = self._context.make_array(kind)(self._context, builder, array)
        at = self._context.cast(builder, at, self._kinds[1], types.int64)
        left = builder.sub(fields.nitems, at)
        count = builder.select(builder.icmp_signed(">", left, INDEX(0)), left, INDEX(0))
        return builder.gep(fields.data, [at]), count

    @contextmanager
    def _whole_or_part(self, count: Value) -> Iterator[Any]:
        with self._builder.if_else(
            self._builder.icmp_signed(">=", count, INDEX(VECTOR)), likely=True
        ) as ways:
            yield ways

    def _as(self, address: Value, kind: Type) -> Value:
        return self._builder.bitcast(address, kind.as_pointer())

    @property
    def _item_bytes(self) -> int:
        return int(self._kinds[0].dtype.bitwidth // 8)


def _is_float(vector: Value) -> bool:
    return not isinstance(vector.type.element, ir.IntType)


def _filled(kind: Type) -> Vector:
    return Vector(kind if isinstance(kind, types.Float) else types.int32)


def _common(*kinds: Type) -> Vector:
    if any(getattr(kind, "dtype", None) == types.float64 for kind in kinds):
        return Vector(types.float64)
    is_float = any(isinstance(getattr(kind, "dtype", kind), types.Float) for kind in kinds)
    return Vector(types.float32 if is_float else types.int32)


def _define(function: Any, emit: Callable[..., Value], result: Callable[..., Type], *forms: Any) -> None:
    """Calls whose arguments have the classes of one of `forms` give `result(*types)`, through `emit`."""

    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, kinds: tuple[Type, ...], _: object) -> Any:
            fits = any(len(form) == len(kinds) and all(map(isinstance, kinds, form)) for form in forms)
            return signature(result(*kinds), *kinds) if fits else None

    def lower(context: Any, builder: Any, call: Any, values: list[Value]) -> Value:
        return emit(Emitter(context, builder, call.args), *values) or context.get_dummy_value()

    for form in forms:
        lower_builtin(function, *form)(lower)


def _define_operator(name: str, on_integers: str, on_floats: str = "") -> None:
    def emit(emitter: Emitter, left: Value, right: Value) -> Value:
        return emitter.calculate(on_integers, on_floats, left, right)

    result = _common if on_floats else lambda *_: Vector(types.int32)
    forms = (Vector, Vector), (Vector, types.Number), (types.Number, Vector)
    _define(getattr(operator, name), emit, result, *forms)
    if in_place := getattr(operator, f"i{name}", None):
        _define(in_place, emit, result, *forms)


_define(vectors.full, Emitter.full, _filled, [types.Number])
_define(vectors.load, Emitter.load, lambda array, _: Vector(array.dtype), [types.Array, types.Integer])
_define(vectors.prefetch, Emitter.prefetch, lambda *_: types.none, [types.Array, types.Integer])
_define(vectors.store, Emitter.store, lambda *_: types.none, [types.Array, types.Integer, Vector])
_define(vectors.copy, Emitter.copy, lambda *_: types.none, [*[types.Array, types.Integer] * 2, types.Integer])
_define(vectors.known, Emitter.known, lambda kind, _: kind, [Vector, Vector])
_define(vectors.rounded, Emitter.rounded, lambda _: Vector(types.int32), [Vector])
_define(vectors.interleave, Emitter.interleave, lambda kind, _: types.UniTuple(kind, 2), [Vector, Vector])
_define(vectors.deinterleave, Emitter.deinterleave, lambda kind, _: types.UniTuple(kind, 2), [Vector, Vector])
_define(vectors.lower, Emitter.lower, lambda kind, _: kind, [Vector, Vector])
_define(vectors.higher, Emitter.higher, lambda kind, _: kind, [Vector, Vector])
_define(
    vectors.sorted_loads,
    Emitter.sorted_loads,
    lambda array, _at, _offsets, count: types.UniTuple(Vector(array.dtype), count.literal_value),
    [types.Array, types.Integer, types.Array, types.IntegerLiteral],
)
_define(vectors.tallied, Emitter.tallied, lambda kind, *_: kind, [Vector, Vector, Vector])
_define(vectors.middle, Emitter.middle, lambda run, _: run.dtype, [types.UniTuple, types.UniTuple])
_define_operator("add", "add", "fadd")
_define_operator("sub", "sub", "fsub")
_define_operator("mul", "mul", "fmul")
_define_operator("truediv", "sdiv", "fdiv")
_define_operator("and_", "and_")
_define_operator("rshift", "ashr")
_define_operator("lt", "<")
_define_operator("gt", ">")
