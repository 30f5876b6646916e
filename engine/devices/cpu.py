"""The CPU as a device: the kernels run in the caller's thread, and a plain crop is a view."""

from collections.abc import Sequence
from typing import Any

from ...kernels.geometry import Array, Triples
from ...kernels.plan import Plan
from ..timers import Timers
from .base import Device, Wanted


class Cpu(Device):
    def __init__(self, timers: Timers) -> None:
        self._timers = timers

    def run(
        self, plan: Plan, samples: Sequence[Any], wanted: Wanted = "pixels", origins: Triples | None = None
    ) -> list[Array]:
        if wanted == "pixels" and origins is None and len(plan) == 1 and plan[0].only_crops:
            boxes = zip(samples, plan[0].loaded.start.tolist(), plan[0].loaded.stop.tolist(), strict=True)
            return [sample[tuple(map(slice, start, stop))] for sample, start, stop in boxes]  # needs no Numba
        from ...kernels import cpu

        with self._timers("compute"):
            results = cpu.run(plan, samples, origins)
            return list(map(cpu.histogram, results)) if wanted == "histogram" else results
