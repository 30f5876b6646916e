"""What the loop works with, and what it asks of the parent meanwhile."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...kernels.ops import Form
from ..batch import Batch
from ..codecs.formats import JPG, Format, format_of
from ..codecs.picture import ReadOptions, Size
from ..devices.base import Device
from ..errors import Outage, explain
from ..settings import Settings
from ..sinks.base import Item, Sink
from ..sources import Source
from ..steps import Bands, Bucket, Keep, Letterbox, Normalize, Rescale, Resize
from ..timers import Timers

FAIL_FAST = "--fail-fast stops at the first failure"
LARGE_BYTES = 128 << 20
"""A larger file is mapped, not read, and a larger stack is streamed."""
SHARED_BYTES = 512 << 20
"""The most decoded frames that wait in memory for an input's other copies and tiles."""
_SLAB_BYTES = 512 << 20
_UNBUDGETED_BYTES = 128 << 20
"""What a worker may use without asking."""
_HEADROOM = 2
"""Beside pixels there are their results, and their encoder's buffers."""


class Progress(NamedTuple):
    """`frames` are finished, and `more` are found to be coming."""

    frames: int
    more: int


class Reserve(NamedTuple):
    """The memory that a worker is about to use, in place of what it had. The answer may take long."""

    size: int


class Parent(Protocol):
    def ask(self, message: object) -> Any: ...

    def tell(self, message: object) -> None: ...


class Halt(BaseException):
    """Ends the chunk and the run. It is no Exception, so that nothing mistakes it for a bad file."""


class Context:
    source: Source
    """The current chunk's."""

    def __init__(
        self, settings: Settings, sink: Sink, device: Device, timers: Timers, parent: Parent, threads: int = 1
    ) -> None:
        self.settings, self.options, self.sink, self.device = settings, settings.options, sink, device
        self.timers, self.parent = timers, parent
        self.threads = threads
        """How many cores this worker may keep busy: more than one when there are few inputs."""
        self.reserved = 0
        self.carries_colors = not any(isinstance(step, Normalize | Bands) for step in settings.chain.steps)
        """Whether a profile still describes the results. Means and deviations are those of sRGB."""
        self.carries_hdr = not any(isinstance(step, Rescale) for step in settings.chain.steps)
        """Stretched, the levels would no longer lie on their curve."""
        self._reading = cache(self._read_options)
        sink.open(settings, timers)

    @property
    def slab_bytes(self) -> int:
        """The memory that one slab of a large sample may take."""
        gpu = self.device.abilities
        return min(_SLAB_BYTES, 2 * gpu.request_bytes) if gpu else _SLAB_BYTES

    def settings_of(self, item: Item) -> Settings:
        return self.settings.unaugmented if item.is_held_out else self.settings

    def keeps_coding(self, item: Item) -> bool:
        return self.settings_of(item).keeps_coding and item.format == JPG == format_of(item.name)

    def reading(self, item: Item) -> ReadOptions:
        options = self._reading(item.format)
        return item.gaps.added_to(options, self.source) if item.gaps else options

    def admit(self, size: int) -> None:
        """Wait until the machine has room for so many bytes of pixels."""
        if _HEADROOM * size > max(self.reserved, _UNBUDGETED_BYTES):
            self.reserved = _HEADROOM * size
            self.parent.ask(Reserve(self.reserved))

    def release(self) -> None:
        if self.reserved:
            self.reserved = 0
            self.parent.ask(Reserve(0))

    @contextmanager
    def attempt(self, *items: Item) -> Iterator[None]:
        """An error in the block fails those of the inputs that are still open, and the work goes on."""
        try:
            yield
        except Exception as error:
            self.fail([item for item in items if not item.is_done and not item.error], error)

    def fail(self, items: list[Item], error: Exception, is_writing: bool = False) -> None:
        cause = explain(error)
        if is_writing and isinstance(error, OSError) and error.filename:
            cause = f"cannot write its output: {cause}"
        for item in items:
            item.is_done, item.error = False, cause
            item.is_outage = isinstance(error, OSError | Outage | MemoryError)
            self.sink.discard(item)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise Halt(f"{error.strerror}; make room and run the same command again") from None
        if self.options.fail_fast:
            raise Halt(FAIL_FAST) from None

    def _read_options(self, output: Format) -> ReadOptions:
        options, chain = self.options, self.settings.chain
        steps = [step for step in chain.steps if not isinstance(step, Keep) or step.needs_pixels]

        @lru_cache(maxsize=4096)
        def resized(width: int, height: int) -> Size:
            form = Form(np.array([[1, height, width]]), max(steps[0].channel_counts(), default=1))
            _, new_height, new_width = steps[0].apply(Batch.of("image", form)).forms[1].sizes[0].tolist()
            return new_width, new_height

        resizes_first = steps and isinstance(steps[0], Resize | Letterbox | Bucket) and not steps[0].is_random
        may_draft = options.draft and resizes_first
        return ReadOptions(
            options.volume,
            self.settings.color,
            options.max_pixels,
            resized if may_draft else None,
            output.alpha and self.settings.keeps_alpha,
            SHARED_BYTES if options.copies > 1 or chain.tilings else LARGE_BYTES,
            self.admit,
            depth=options.depth,
            layout=options.layout,
            as_stored=options.as_stored,
            keep_metadata=options.keep_metadata,
            keep_bands=options.color == "auto",
            output=output,
            find_masked=self.sink.wants == "histogram",
            keep_mask=3 not in chain.channel_counts,
        )
