"""A sample too large for memory, done a range of planes at a time with the bytes of doing it whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ...kernels.geometry import Array, Region, Z
from ...kernels.ops import Measuring, Op, Sometimes
from ..batch import Batch
from ..codecs.picture import Planes
from ..devices.base import Device, Sample, Wanted

_ALONG_Z = np.array([[True, False, False]])
_SCRATCH_BYTES = 8
"""For each value that a stencil or a resize loads: two passes of partial sums."""


class Slab:
    """The work for some planes of one sample's result."""

    def __init__(self, single: Batch, planes: range) -> None:
        self._source = single.pixels.form
        self._plan = single.plan_for(
            Region(_ALONG_Z * planes.start, np.where(_ALONG_Z, planes.stop, single.sizes))
        )
        reads = self._plan[0].reads
        self.needs = range(reads.start[0, Z], reads.stop[0, Z])
        """The source planes that it depends on: none, if it is all padding."""

    @property
    def memory(self) -> int:
        """The bytes that computing it takes, at most."""
        source = len(self.needs) * self._source.sizes[0, 1:].prod() * self._source.channels
        source *= self._source.dtype.itemsize
        results = sum(each.shapes.prod() * each.dtype.itemsize for each in self._plan)
        loads = (each.reads.size.prod() * each.load.channels for each in self._plan if each.operation)
        return int(source + results + _SCRATCH_BYTES * max(loads, default=0))

    def compute(self, source: Sample, device: Device, wanted: Wanted = "pixels") -> Array:
        """The result in its layout, given the planes in `needs`. It lasts until the device's next call."""
        if not self.needs:
            source = np.zeros((1, 1, 1, self._source.channels), self._source.dtype)
        return np.asarray(device.run(self._plan, [source], wanted, _ALONG_Z * self.needs.start)[0])


def run_in_slabs(single: Batch, volume: Array | Planes, device: Device, budget: int) -> Iterator[Array]:
    """The result for one `[D, H, W, C]` sample, as consecutive ranges of planes in the result's layout.

    No call of the device takes more than `budget` bytes, unless a single plane of the result does.
    """
    planes = range(single.sizes[0, Z])
    local = _Local(volume.__getitem__, single, device, budget)
    if Slab(single, planes).memory > budget:
        local = replace(local, single=Batch.of(single.kind, single.pixels.form))
        for op in single.pending:
            local = local.then(op)
    return local.slabs(planes)


@dataclass(frozen=True, eq=False)
class _Local:
    """Operations that need only nearby planes, on a source that gives planes as they are asked for."""

    source: Callable[[slice], Array]
    single: Batch
    device: Device
    budget: int

    @property
    def depth(self) -> int:
        return int(self.single.sizes[0, Z])

    def then(self, op: Op) -> "_Local":
        """With one more operation. The kinds that reach along the whole depth are rewritten."""
        match op:
            case Sometimes() if op.chosen[0]:
                return self.then(op.op)
            case Measuring(per_plane=False):
                op = op.measured_in(lambda: chain.from_iterable(self.slabs(range(self.depth))))
        if unwrapped := op.unwrapped(self.single.form):
            return self._deepened(*unwrapped)
        return replace(self, single=self.single.then(op))

    def slabs(self, planes: range) -> Iterator[Array]:
        step = len(planes)
        while planes:
            slab = Slab(self.single, planes[:step])
            if step > 1 and slab.memory > self.budget:
                step = (step + 1) // 2
                continue
            yield slab.compute(self.source(slice(slab.needs.start, slab.needs.stop)), self.device)
            planes = planes[step:]

    def _deepened(self, lead: int, trail: int, ops: tuple[Op, ...]) -> "_Local":
        """`ops` on a deeper source, whose ends already hold the planes that a window would wrap around to."""
        before = self.single.form
        deeper = before._replace(sizes=before.sizes + _ALONG_Z * (lead + trail))

        def source(asked: slice) -> Array:
            planes = range(asked.start - lead, asked.stop - lead)
            whole = rest = np.empty((len(planes), *before.sizes[0, 1:], before.channels), before.dtype)
            for run in _wrapped_runs(planes, self.depth):
                for slab in self.slabs(run):
                    rest[: len(slab)], rest = slab, rest[len(slab) :]
            return whole

        return replace(self, source=source, single=Batch.of(self.single.kind, deeper).then(*ops))


def _wrapped_runs(planes: range, depth: int) -> Iterator[range]:
    """`planes` modulo `depth`, as runs of consecutive planes."""
    while planes:
        run = range(planes.start % depth, depth)[: len(planes)]
        yield run
        planes = planes[len(run) :]
