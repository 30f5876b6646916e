"""Threads that keep decoding, computing and encoding busy at once, with a bounded amount in between."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import repeat
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def in_order(work: Callable[[T], R], items: Iterable[T], threads: int, lead: int) -> Generator[R]:
    """`map` on threads, at most `lead` items ahead of the caller. Closing it waits for the threads."""
    pool, pending = ThreadPoolExecutor(threads), deque[Future[R]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > lead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def ahead(items: Generator[T], lead: int) -> Generator[T]:
    """`items`, none of which is None, made on a thread of their own."""
    with closing(items), closing(in_order(lambda _: next(items, None), repeat(None), 1, lead)) as made:
        while (item := next(made)) is not None:
            yield item
