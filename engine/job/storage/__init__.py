"""All that a run does to its inputs and outputs on disk. Names are relative, with forward slashes."""

from .destination import FRAME_NAME, Destination, Output, Status, not_ours, write_all
from .source import Listing, Source, is_clutter, take

__all__ = [
    "FRAME_NAME",
    "Destination",
    "Listing",
    "Output",
    "Source",
    "Status",
    "is_clutter",
    "not_ours",
    "take",
    "write_all",
]
