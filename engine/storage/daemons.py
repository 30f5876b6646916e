"""A thread pool that a stalled request cannot keep alive. Python waits for its own pools at exit."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 1


class DaemonPool(Executor):
    """An idle thread soon ends, so the pool needs no shutdown."""

    def __init__(self, size: int) -> None:
        self._room, self._idle = size, 0
        self._waiting: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._changed = threading.Condition()

    def submit(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future: Future[T] = Future()
        with self._changed:
            self._waiting.append((future, partial(function, *arguments, **keywords)))
            self._changed.notify()
            if self._room and len(self._waiting) > self._idle:
                self._room -= 1
                threading.Thread(target=self._work, daemon=True).start()
        return future

    def _work(self) -> None:
        while True:
            with self._changed:
                self._idle += 1
                self._changed.wait_for(lambda: self._waiting, _IDLE_SECONDS)
                self._idle -= 1
                if not self._waiting:
                    self._room += 1
                    return
                future, call = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)
            del future, call  # they may hold a large file
