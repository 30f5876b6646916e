"""An animation, a stack or a volume that is too large for memory, or for the GPU: a slab at a time."""

from collections.abc import Iterator

import numpy as np

from ...kernels.geometry import Array, Z
from ..batch import Batch
from ..codecs.picture import Planes
from ..devices.base import Device
from ..sinks.base import Content, Frames, kept_delays
from ..storage.scratch import scratch_folder
from .context import Context
from .group import Decoded, Group, single_rows
from .slabs import run_in_slabs

_SCRATCH = 8
"""More than so many times its own bytes, a sample never needs."""


class Stack(Group):
    is_streamed = True

    def __init__(self, context: Context, decoded: Decoded, budget: int, device: Device | None = None) -> None:
        super().__init__(context, [decoded], device)
        self._budget = budget

    def contents(self, batch: Batch) -> Iterator[tuple[Batch, int, Content]]:
        self.context.admit(self._budget // 2 + self._gathered_bytes(batch, int(batch.sizes[:, Z].max())))
        delays = self.inputs[0].picture.delays
        for single in single_rows(batch):
            yield single, 0, Frames.of(self._planes(single), kept_delays(delays, single, 0))

    def pixels(self, batch: Batch) -> Iterator[Array]:
        return (next(self._planes(single))[None] for single in single_rows(batch))

    def retries(self, error: Exception) -> list[Group] | None:
        if not self.inputs or not isinstance(error, MemoryError):
            return None
        (decoded,) = self.inputs
        budget = min(self._budget // 2, _SCRATCH * decoded.nbytes)
        if budget >= decoded.nbytes // decoded.shape[Z]:
            return [Stack(self.context, decoded, budget, self.device)]
        spare = self._spare_device()
        return [Stack(self.context, decoded, self.context.slab_bytes, spare)] if spare else None

    def _planes(self, single: Batch) -> Iterator[Array]:
        (decoded,) = self.inputs
        first, last = single.source_planes(0)[[0, -1]]
        if first > last and isinstance(decoded.sample, Planes):
            decoded.sample = _on_disk(decoded.sample)  # or each slab would decode from the start
        for slab in run_in_slabs(single, decoded.sample, self.device, self._budget):
            yield from np.moveaxis(slab, single.form.axes.index(Z), 0)


def _on_disk(planes: Planes) -> Array:
    """The mapping outlasts the file's name."""
    with scratch_folder() as folder, open(f"{folder}/planes", "w+b") as file:
        file.writelines(plane.tobytes() for plane in planes)
        file.flush()
        return np.asarray(np.memmap(file, planes.dtype, "r", shape=planes.shape))
