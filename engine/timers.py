"""Where a run's time goes."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

PHASES = ("read", "decode", "compute", "encode", "write")


class Timers(defaultdict[str, float]):
    """Seconds by phase: `with timers("decode"): ...`."""

    def __init__(self) -> None:
        super().__init__(float)

    @contextmanager
    def __call__(self, phase: str) -> Iterator[None]:
        start = perf_counter()
        try:
            yield
        finally:
            self[phase] += perf_counter() - start

    def add(self, seconds: dict[str, float]) -> None:
        for phase, spent in seconds.items():
            self[phase] += spent
