"""How the loops become machine code, and how it is called.

Starting Numba takes longer than most runs on small folders, even when its own cache is full. So it compiles
each loop once, to an object file in the user's cache, and later runs load that file without it.
"""

import ctypes
import hashlib
import inspect
import threading
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from ..cache import cached
from ..geometry import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Form: TypeAlias = tuple[np.dtype[Any], int, bool] | int | None
"""What code is specialised on: an array's type, axes and contiguity, a Constant, or nothing of an int."""

ENTRY = "entry"
INLINED: list[Callable[..., Any]] = []
"""The functions that compiled ones may call."""

_loading = threading.Lock()


class Constant(int):
    """An argument whose value is compiled in."""


class Length(Constant):
    """A Constant that decides a type, as a tuple's length does. Numba must know it, and not only LLVM."""


def unrolled(channels: int) -> int:
    """Loops over the usual numbers of channels unroll."""
    return Constant(channels) if channels <= 4 else channels


def sized(pixel_bytes: int) -> int:
    """A pixel of a usual size is copied in a move or two."""
    return Constant(pixel_bytes) if pixel_bytes in (1, 2, 3, 4, 6, 8, 12, 16) else pixel_bytes


def rows(pixels: Array) -> Array:
    """`[D, H, W, C]` as `[D, H, W * C]`, the shape that the loops run along."""
    return pixels.reshape(*pixels.shape[:2], -1)


def inlined(function: Function) -> Function:
    """A function that compiled functions may call: any, if it lies in this folder, else those of its own."""
    INLINED.append(function)
    return function


def compiled(function: Function) -> Function:
    """Compile on first use. The function takes arrays and ints, allocates nothing, and returns nothing."""
    entries: dict[tuple[Form, ...], Callable[..., int]] = {}

    @wraps(function)
    def call(*arguments: Array | int) -> None:
        forms, words = _flatten(arguments)
        if (entry := entries.get(forms)) is None:
            with _loading:
                entry = entries.get(forms) or _link(_machine_code(function, forms), len(words))
                entries[forms] = entry
        if entry(*words):
            raise RuntimeError(f"{function.__name__} raised an exception")

    return cast(Function, call)


def _flatten(arguments: tuple[Array | int, ...]) -> tuple[tuple[Form, ...], list[int]]:
    """A word for each. The code reads an array's fields from its object, far quicker than Python can."""
    forms: list[Form] = []
    words: list[int] = []
    for each in arguments:
        if isinstance(each, np.ndarray):
            forms.append((each.dtype, each.ndim, each.flags.c_contiguous))
            words.append(id(each))
        else:
            forms.append(each if isinstance(each, Constant) else None)
            words.append(each)
    return tuple(forms), words


def _link(code: bytes, words: int) -> Callable[..., int]:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * words)
    entry: Any = prototype(engine.get_function_address(ENTRY))
    entry.engine = engine  # which owns the code
    return cast(Callable[..., int], entry)


def _machine_code(function: Callable[..., Any], forms: tuple[Form, ...]) -> bytes:
    key = _fingerprint(inspect.getfile(function)) + repr(forms)
    return cached("cpu", function.__name__.lstrip("_"), key, lambda: _compile(function, forms))


@cache
def _fingerprint(file: str) -> str:
    """Of all that decides the code of a file's functions, the constants that it imports included."""
    own, here = Path(file), Path(__file__).parent
    sources = {own, *own.parent.glob("__init__.py"), *here.glob("*.py"), *here.parent.glob("*.py")}
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()
    return f"{digest} {llvmlite.__version__} {llvm.get_process_triple()} {_processor()}"


def _compile(function: Callable[..., Any], forms: tuple[Form, ...]) -> bytes:
    from .compiler import program

    return cast(bytes, _target().emit_object(llvm.parse_assembly(program(function, forms))))


def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = _processor()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(name, features, jit=True)


@cache
def _processor() -> tuple[str, str]:
    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list the features of some Arm processors
        return llvm.get_host_cpu_name(), ""
