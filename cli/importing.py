"""Imports make many objects that last and next to no garbage, so looking for some only delays the start."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()  # the two move all objects to the oldest generation, without a look at any
        gc.enable()
