"""Pillow with pixmill's size limit in place of its own, and with nothing written to stderr."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from PIL import Image

from ..errors import PixmillError
from .picture import ReadOptions, Size

_reading: ContextVar[ReadOptions | None] = ContextVar("reading", default=None)
_pillows_check = Image._decompression_bomb_check


def _check_size(size: Size, **flags: Any) -> None:
    if options := _reading.get():
        options.check_size(*size)
    else:
        _pillows_check(size, **flags)


# Pillow calls this before each large allocation. Its public limit is one number for the whole process,
# and changing that would disarm it for a program that imports pixmill.
Image._decompression_bomb_check = _check_size
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.\w+ImagePlugin")
logging.getLogger("PIL").addHandler(logging.NullHandler())


@contextmanager
def size_limit(options: ReadOptions) -> Iterator[None]:
    token = _reading.set(options)
    try:
        yield
    finally:
        _reading.reset(token)


def heif_plugin() -> ModuleType:
    try:
        import pillow_heif
    except ImportError:
        raise PixmillError("HEIC needs a codec that is missing; run pip install pillow-heif") from None
    plugin: ModuleType = pillow_heif
    return plugin
