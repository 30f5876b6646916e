"""Imports and listings make many objects that last and next to no garbage. Looking for some slows them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def importing() -> Iterator[None]:
    """For the command alone, since it would thaw what another program has frozen."""
    with collector_paused():
        yield
        gc.freeze()
        gc.unfreeze()  # the two move all objects to the oldest generation, without a look at any
