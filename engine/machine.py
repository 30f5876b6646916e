"""What this machine lets a job use: its cores, and its memory as a budget that all workers share."""

import math
import os
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def usable_cores(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """The cores that this process may run on, or fewer under a container's or a service's quota."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    quotas = [[group / "cpu.max"] for group in _groups(cgroups, membership)]
    quotas.append([cgroups / "cpu/cpu.cfs_quota_us", cgroups / "cpu/cpu.cfs_period_us"])
    for files in quotas:
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)


def usable_memory(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """In bytes: what is available now, or less under a container's or a service's limit."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with suppress(OSError, IndexError):
        limits.append(1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]))
    files = [group / "memory.max" for group in _groups(cgroups, membership)]
    for file in (*files, cgroups / "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(file.read_text()))
    return min(limits)


def _groups(cgroups: Path, membership: Path) -> list[Path]:
    """This process's control group, and those above it."""
    with suppress(OSError, ValueError):
        own = Path(membership.read_text().rpartition("0::")[2].strip()).relative_to("/")
        return [cgroups / group for group in (own, *own.parents)]
    return [cgroups]


class Budget:
    """Workers are admitted in turn. One that needs more than there is goes alone."""

    def __init__(self) -> None:
        self._held: dict[object, int] = {}
        self._queue, self._change = threading.Lock(), threading.Condition()

    @cached_property
    def total(self) -> int:
        """The rest is for the workers themselves, and for small pictures."""
        return usable_memory() // 2

    def reserve(self, worker: object, size: int) -> None:
        """In place of what the worker held, so that no two wait for each other."""
        with self._change:
            self._held.pop(worker, None)
            self._change.notify_all()
        if size:
            with self._queue, self._change:
                self._change.wait_for(lambda: not self._held or sum(self._held.values()) + size <= self.total)
                self._held[worker] = size
