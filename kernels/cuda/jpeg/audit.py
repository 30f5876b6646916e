"""Find the files whose coded blocks are cut short or damaged."""

import numpy as np

from ...geometry import Integers
from ..compiler import Program
from ..runtime import DeviceArray, allocate, launch, upload

THREADS = 1024


def audit(addresses: Integers, lengths: Integers) -> DeviceArray:
    """Whether each file in device memory is surely whole. All must be baseline, with one scan."""
    _tables, tables = upload(addresses.astype(np.int64), lengths.astype(np.int64))
    is_whole = allocate(len(addresses))
    launch(
        Program.of("cuda/jpeg/audit.cu", THREADS=THREADS), "audit", len(addresses), THREADS, *tables, is_whole
    )
    return is_whole.view(bool)
