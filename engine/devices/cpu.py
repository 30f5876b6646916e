"""The CPU as a device: the kernels run in the caller's thread."""

from collections.abc import Sequence
from typing import Any

from ...kernels.geometry import Array, Triples
from ...kernels.plan import Plan
from ..timers import Timers
from .base import Device, Wanted


class Cpu(Device):
    def __init__(self, timers: Timers | None = None) -> None:
        self._timers = Timers() if timers is None else timers

    def run(
        self, plan: Plan, samples: Sequence[Any], wanted: Wanted = "pixels", origins: Triples | None = None
    ) -> list[Array]:
        from ...kernels import cpu

        with self._timers("compute"):
            results = cpu.run(plan, samples, origins)
            return list(map(cpu.histogram, results)) if wanted == "histogram" else results
