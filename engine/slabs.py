"""A sample too large for memory, done a range of planes at a time with the bytes of doing it whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ..kernels.geometry import Array, Region, Triples, Z
from ..kernels.ops import Equalize, Lookup, Op, Stencil
from ..kernels.plan import Plan, plan
from .chain import Lowered
from .samples import Samples

Run: TypeAlias = Callable[[Plan, Array, Triples], Array]
"""Applies a plan to the part of one sample that begins at an origin."""

_ALONG_Z = np.array([[True, False, False]])
_SCRATCH_BYTES = 8
"""For each value that a stencil or a resize loads: two passes of partial sums."""


class Slab:
    """The work for some planes of one sample's result."""

    def __init__(self, lowered: Lowered, planes: range) -> None:
        source = self._source = lowered.states[0]
        wanted = Region(_ALONG_Z * planes.start, np.where(_ALONG_Z, planes.stop, lowered.result.sizes))
        self._plan = plan(lowered.stages, source.sizes, source.channels, wanted)
        reads = self._plan[0].reads
        self.needs = range(reads.start[0, Z], reads.stop[0, Z])
        """The source planes that it depends on: none, if it is all padding."""

    @property
    def memory(self) -> int:
        """The bytes that computing it takes, at most."""
        source = len(self.needs) * self._source.sizes[0, 1:].prod() * self._source.channels
        results = sum(each.shapes.prod() * each.dtype.itemsize for each in self._plan)
        loads = (each.reads.size.prod() * each.load.channels for each in self._plan if each.operation)
        return int(source + results + _SCRATCH_BYTES * max(loads, default=0))

    def compute(self, source: Array, run: Run) -> Array:
        """The result in its layout, given the planes in `needs`."""
        if not self.needs:
            source = np.zeros((1, 1, 1, self._source.channels), np.uint8)
        return run(self._plan, source, _ALONG_Z * self.needs.start)


def run_in_slabs(lowered: Lowered, volume: Array, run: Run, budget: int) -> Iterator[Array]:
    """The result for one `[D, H, W, C]` sample, as consecutive ranges of planes in the result's layout.

    No call of `run` takes more than `budget` bytes, unless a single plane of the result does.
    """
    planes = range(lowered.result.sizes[0, Z])
    stretch = _Stretch(volume.__getitem__, lowered, run, budget)
    if Slab(lowered, planes).memory > budget:
        stretch = replace(stretch, lowered=Lowered((), lowered.states[:1]))
        for stage, after in zip(lowered.stages, lowered.states[1:], strict=True):
            stretch = stretch.then(stage, after)
    return stretch.slabs(planes)


@dataclass(frozen=True, eq=False)
class _Stretch:
    """Stages that need only nearby planes, on a source that gives planes as they are asked for."""

    source: Callable[[slice], Array]
    lowered: Lowered
    run: Run
    budget: int

    @property
    def depth(self) -> int:
        return int(self.lowered.result.sizes[0, Z])

    def then(self, stage: Op, after: Samples) -> "_Stretch":
        """With one more stage. The two kinds that reach along the whole depth are rewritten."""
        match stage:
            case Equalize(per_plane=False):
                stage = Lookup(self._equalizing_table(stage))
            case Stencil(border="wrap") if stage.kernels[0].extent[Z] > 1 and stage.size[0, Z] == self.depth:
                return self._unwrapped(stage, after)
        return replace(self, lowered=Lowered((*self.lowered.stages, stage), (*self.lowered.states, after)))

    def slabs(self, planes: range) -> Iterator[Array]:
        """Each lasts only until the next: `run` may reuse its memory."""
        step = len(planes)
        while planes:
            slab = Slab(self.lowered, planes[:step])
            if step > 1 and slab.memory > self.budget:
                step = (step + 1) // 2
                continue
            source = self.source(slice(slab.needs.start, slab.needs.stop))
            yield slab.compute(source, self.run)
            planes = planes[step:]

    def _equalizing_table(self, stage: Equalize) -> Array:
        from ..kernels.cpu import equalizing_table, histogram

        counts = np.sum([histogram(slab) for slab in self.slabs(range(self.depth))], axis=0)
        return equalizing_table(counts, stage.keep_alpha)

    def _unwrapped(self, stage: Stencil, after: Samples) -> "_Stretch":
        """`stage` on a deeper source, whose ends already hold the planes that would wrap around."""
        lead = _ALONG_Z * stage.anchor
        before = self.lowered.result
        deeper = replace(before, sizes=before.sizes + _ALONG_Z * (stage.kernels[0].extent[Z] - 1))

        def source(asked: slice) -> Array:
            planes = range(asked.start - lead[0, Z], asked.stop - lead[0, Z])
            whole = rest = np.empty((len(planes), *before.sizes[0, 1:], before.channels), np.uint8)
            for run in _wrapped_runs(planes, self.depth):
                for slab in self.slabs(run):
                    rest[: len(slab)], rest = slab, rest[len(slab) :]
            return whole

        inner = replace(stage, anchor=stage.anchor - lead, shift=stage.shift + lead)
        return replace(self, source=source, lowered=Lowered((inner,), (deeper, after)))


def _wrapped_runs(planes: range, depth: int) -> Iterator[range]:
    """`planes` modulo `depth`, as runs of consecutive planes."""
    while planes:
        run = range(planes.start % depth, depth)[: len(planes)]
        yield run
        planes = planes[len(run) :]
