"""A lookup of uint8 has no launch of its own: store.cuh applies its table."""

from dataclasses import replace

from ...cuda.work import Work
from ...geometry import Array


def through(work: Work, table: Array) -> Work:
    """The same work, storing `table[channel, value]`, or each job's own of three axes."""
    return replace(work.with_table(table, axes=2), storing=replace(work.storing, has_table=True))


def look_up(work: Work) -> None:
    """Each job has its table."""
    work.launch_values("ops/lookup/lookup.cu")
