"""Memory and launches, on CuPy's current device and stream."""

import threading
from functools import cache
from typing import Any, TypeAlias

import cupy
import numpy as np

from ..geometry import Array
from .compiler import Program, cubin
from .probe import Gpu, find_gpus

DeviceArray: TypeAlias = Any

_MAX_DYNAMIC_SHARED_BYTES = 8  # CUfunction_attribute
_compiling: dict[Program, threading.Lock] = {}


def current_gpu() -> Gpu:
    return find_gpus()[int(cupy.cuda.runtime.getDevice())]


def allocate(size: int) -> DeviceArray:
    """Bytes from the current stream's pool. They may be dropped once their last launch is queued."""
    return cupy.empty(int(size), np.uint8)


def zeros(size: int) -> DeviceArray:
    return cupy.zeros(int(size), np.uint8)


def upload(*arrays: Array) -> tuple[DeviceArray, Array]:
    """Copy arrays in one transfer. Returns the memory, to be kept until launch, and each one's address."""
    sizes = np.array([array.nbytes for array in arrays], np.int64)
    spans = round_up(sizes, 16)
    offsets = spans.cumsum() - spans
    packed = np.empty(spans.sum(), np.uint8)
    for array, offset in zip(arrays, offsets.tolist(), strict=True):
        packed[offset : offset + array.nbytes] = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    memory = cupy.asarray(packed)
    return memory, memory.data.ptr + offsets


def upload_rows(rows: Array) -> tuple[DeviceArray, Array]:
    """The same for one array, with the address of each of its rows."""
    memory, (address,) = upload(rows)
    return memory, address + rows[:1].nbytes * np.arange(len(rows))


def round_up(value: Any, multiple: int) -> Any:
    return -(-value // multiple) * multiple


def number_blocks(counts: Array) -> tuple[Array, Array]:
    """Number the blocks of several owners through: each owner's first block, and each block's owner."""
    return counts.cumsum() - counts, np.arange(len(counts), dtype=np.int32).repeat(counts)


def launch(
    program: Program,
    entry: str,
    blocks: int | tuple[int, ...],
    threads: int,
    *arguments: Any,
    shared: int = 0,
) -> None:
    """Queue a kernel. `arguments` are CuPy arrays and NumPy scalars; `shared` is its dynamic bytes."""
    with _compiling.setdefault(program, threading.Lock()):
        function = _function(program, entry, shared, current_gpu())
    grid = blocks if isinstance(blocks, tuple) else (int(blocks),)
    if all(grid):
        function(grid, (threads,), arguments, shared_mem=shared)


@cache
def _function(program: Program, entry: str, shared: int, gpu: Gpu) -> Any:
    function = _module(program, gpu).get_function(entry)
    if shared:
        cupy.cuda.driver.funcSetAttribute(function.ptr, _MAX_DYNAMIC_SHARED_BYTES, shared)
    return function


@cache
def _module(program: Program, gpu: Gpu) -> Any:
    module = cupy.cuda.Module()
    module.load(cubin(program, gpu.architecture))
    return module
