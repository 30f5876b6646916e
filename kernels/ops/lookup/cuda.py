"""A lookup has no launch of its own: store.cuh applies its table."""

from dataclasses import replace

from ...cuda.runtime import upload
from ...cuda.work import Work
from ...geometry import Array


def through(work: Work, table: Array) -> Work:
    """The same work, storing `table[channel, value]`."""
    memory, (address,) = upload(table)
    return replace(work.setting(memory, table=address), storing=replace(work.storing, has_table=True))
