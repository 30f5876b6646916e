"""Workers and the GPU's driver are slow to start, and can do so while Python imports the engine."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from ..engine.devices.choice import wake_driver
from ..engine.job.pools.spawning import spawning_early
from ..engine.machine import usable_cores
from ..engine.options import Options

_MANY_ENTRIES = 100
_OWN_CORES = 2
"""Left to this process and the driver."""


@contextmanager
def head_start(src: str, dst: str | None, options: Options) -> Iterator[None]:
    """Only as much as a glance at SRC warrants. A DST that exists may hold all the results already."""
    if options.ray:
        yield
        return
    entries, device = len(list(islice(_entries(src), _MANY_ENTRIES))), options.device.lower()
    has_work = not options.dry_run and not (dst and os.path.exists(dst))
    if device != "cpu" and (device != "auto" or (has_work and entries == _MANY_ENTRIES)):
        wake_driver()
    workers = min(entries, options.workers or entries, usable_cores() - _OWN_CORES)
    with spawning_early(max(workers, 1) if has_work else 0):
        yield


def _entries(folder: str) -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            yield entry.name
            if entry.is_dir(follow_symlinks=False):
                yield from _entries(entry.path)
