"""The streams that workers take turns on, each with its own device memory, and copies to and from arenas."""

import mmap
import queue
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import cupy
from cupy.cuda import runtime

from ....kernels.cuda.runtime import DeviceArray, round_up
from ....kernels.geometry import Array
from .arena import Arena

_DEVICE_PAGE = 2 << 20


class Workspace:
    """A stream, and a pool that is one block. It is whole again after each request, so it cannot fragment."""

    def __init__(self, number: int, most_bytes: int) -> None:
        self.number = number
        self._stream, self._pool = cupy.cuda.Stream(non_blocking=True), cupy.cuda.MemoryPool()
        self._most_bytes, self._reserved = most_bytes, 0

    @contextmanager
    def current(self, expected_bytes: int) -> Iterator[None]:
        with self._stream, cupy.cuda.using_allocator(self._pool.malloc):
            self._reserve(expected_bytes)
            try:
                yield
            finally:
                self._stream.synchronize()

    def release(self) -> None:
        self._pool.free_all_blocks()
        self._reserved = 0

    def _reserve(self, expected_bytes: int) -> None:
        """A request that outgrows the block gets further ones, which the next trades for a single one."""
        needed = max(min(expected_bytes, self._most_bytes), self._pool.total_bytes())
        if needed > self._reserved:
            self.release()
            size = round_up(min(needed * 5 // 4, self._most_bytes), _DEVICE_PAGE)
            with suppress(MemoryError):
                self._pool.malloc(size)
                self._reserved = size


class Workspaces:
    def __init__(self, count: int, most_bytes: int) -> None:
        self._count, self._idle, self._gathering = count, queue.LifoQueue[Workspace](), threading.Lock()
        for number in reversed(range(count)):
            self._idle.put(Workspace(number, most_bytes))

    @contextmanager
    def turn(self, expected_bytes: int, alone: bool) -> Iterator[Workspace]:
        """Make a workspace current. `alone` waits for all of them, and frees their memory first."""
        with self._gathering:
            taken = [self._idle.get() for _ in range(self._count if alone else 1)]
        try:
            for workspace in taken if alone else ():
                workspace.release()
            with taken[0].current(expected_bytes):
                yield taken[0]
        finally:
            for workspace in taken:
                self._idle.put(workspace)


class Transfers:
    """Copies between one arena and the device, on the current stream."""

    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self._pinned: Array | None = None
        self._unpin: weakref.finalize[[Array], Transfers] | None = None

    def address(self, offset: int, length: int) -> int:
        """Where those bytes of the arena are, pinned until it next grows."""
        address, mapping = self._arena.view(offset, length).ctypes.data, self._arena.memory
        if mapping is not self._pinned:
            if self._unpin:
                self._unpin()
            self._pinned = mapping
            mapping[:: mmap.PAGESIZE].max()  # in the driver, fresh pages would stall every worker
            with suppress(runtime.CUDARuntimeError):  # a limit on locked memory only slows the copies
                runtime.hostRegister(mapping.ctypes.data, len(mapping), 0)
                self._unpin = weakref.finalize(self, _unpin, mapping)
                self._unpin.atexit = False
        return int(address)

    def upload(self, offset: int, memory: DeviceArray) -> None:
        _copy(memory.data.ptr, self.address(offset, memory.nbytes), memory.nbytes, runtime.memcpyHostToDevice)

    def download(self, memory: DeviceArray, offset: int) -> None:
        # The arena may grow under earlier work, and an unpinned copy would spin while it waits.
        cupy.cuda.get_current_stream().synchronize()
        _copy(self.address(offset, memory.nbytes), memory.data.ptr, memory.nbytes, runtime.memcpyDeviceToHost)


def _copy(target: int, source: int, length: int, direction: int) -> None:
    runtime.memcpyAsync(target, source, length, direction, cupy.cuda.get_current_stream().ptr)


def _unpin(mapping: Array) -> None:
    with suppress(runtime.CUDARuntimeError):  # after a fault, every call fails
        runtime.hostUnregister(mapping.ctypes.data)
