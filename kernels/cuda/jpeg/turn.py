"""Apply EXIF orientations."""

import numpy as np

from ...geometry import Array
from ..compiler import Program
from ..runtime import launch, upload

SIDE = 16


def turn(stored: Array, upright: Array, orientations: Array, channels: int) -> None:
    """Copy between two tables of IMAGE, so that each shows as a viewer would show it."""
    _tables, addresses = upload(stored, upright, orientations.astype(np.int64))
    blocks = len(upright), -(-int(upright["height"].max()) // SIDE)
    launch(Program.of("cuda/jpeg/turn.cu", CHANNELS=channels), "turn", blocks, SIDE * SIDE, *addresses)
