"""From a loop in Python to optimised LLVM code, through Numba. Only `jit.py` turns that into machine code."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from .instructions import INDEX, Type, Value
from .jit import ENTRY, INLINED, Form, Length


class _Program(JITCodeLibrary):  # type: ignore[misc]
    """Code that Numba links and optimises, but does not load."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Piece(_Program):
    """It is optimised as a part of each program that inlines it."""

    def _optimize_final_module(self) -> None:
        pass


def program(function: Callable[..., Any], forms: Sequence[Form]) -> str:
    """Its ENTRY takes a word for each argument, which for an array is the address of NumPy's object."""
    with global_compiler_lock:
        for each in INLINED:
            _make_callable(each)
        context, loop = cpu_target.target_context, _lowered(function, tuple(map(_type, forms)))
        library = _Program(context.codegen(), function.__name__)
        library.add_linking_library(loop.library)
        library.add_ir_module(_entry(context, loop.fndesc, forms))
        library.finalize()
        return str(library.get_llvm_str())


def _type(form: Form) -> Type:
    if isinstance(form, tuple):
        dtype, axes, is_contiguous = form
        return types.Array(numba.from_dtype(dtype), axes, "C" if is_contiguous else "A")
    return types.literal(int(form)) if isinstance(form, Length) else types.int64


@cache
def _lowered(function: Callable[..., Any], kinds: tuple[Type, ...]) -> Any:
    """All values of a Constant share this, which is the slower half of compiling."""
    flags, context = Flags(), cpu_target.target_context
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
    flags.error_model, flags.nrt = "numpy", False
    library = _Piece(context.codegen(), function.__name__)
    return compile_extra(cpu_target.typing_context, context, function, kinds, None, flags, {}, library)


@cache
def _make_callable(function: Callable[..., Any]) -> None:
    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, kinds: tuple[Type, ...], _: object) -> Any:
            return _lowered(function, kinds).signature

    @lower_builtin(function, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def lower(context: Any, builder: Any, call: Any, values: list[Value]) -> Value:
        callee = _lowered(function, call.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, call, values)


def _entry(context: Any, loop: Any, forms: Sequence[Form]) -> Any:
    module = context.create_module(ENTRY)
    entry = ir.Function(module, ir.FunctionType(cgutils.int32_t, [INDEX] * len(forms)), ENTRY)
    builder, values = ir.IRBuilder(entry.append_basic_block()), []
    for form, kind, word in zip(forms, loop.argtypes, entry.args, strict=True):
        if isinstance(form, tuple):
            values.append(_array(context, builder, kind, word))
        else:
            values.append(word if form is None else INDEX(int(form)))
    status, _ = context.call_internal_no_propagate(builder, loop, loop.restype(*loop.argtypes), values)
    builder.ret(builder.zext(status.is_error, cgutils.int32_t))
    return module


def _array(context: Any, builder: Any, kind: Type, address: Value) -> Value:
    """After Python's header, NumPy's C interface promises the data, the axes' count, shape and strides."""
    element = context.get_data_type(kind.dtype)
    lengths = ir.ArrayType(INDEX, kind.ndim).as_pointer()
    header = ir.ArrayType(cgutils.int8_t, object.__basicsize__)
    layout = ir.LiteralStructType([header, element.as_pointer(), cgutils.int32_t, lengths, lengths])
    fields = builder.load(builder.inttoptr(address, layout.as_pointer()))
    _, data, _, shape, strides = cgutils.unpack_tuple(builder, fields, 5)
    array, item_bytes = context.make_array(kind)(context, builder), context.get_abi_sizeof(element)
    shape, strides = builder.load(shape), builder.load(strides)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=item_bytes, meminfo=None)
    return array._getvalue()
