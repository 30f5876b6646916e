"""The codec of the formats that Pillow reads and writes."""

from .pillow_reader import read
from .pillow_writer import write

__all__ = ["read", "write"]
