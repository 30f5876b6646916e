"""Filter kernels saved as .npy, or as rows of text."""

from pathlib import Path

import numpy as np

from ...kernels.geometry import Array
from ..errors import PixmillError

KERNEL_SUFFIXES = (".npy", ".csv", ".txt")


def read_kernel_file(path: Path) -> Array:
    try:
        if path.suffix.lower() == ".npy":
            return np.asarray(np.load(path, allow_pickle=False))
        return np.loadtxt(path.read_text("utf-8-sig").replace(",", " ").splitlines(), ndmin=2)
    except (OSError, ValueError, EOFError) as error:
        raise PixmillError(f"{path}: {error}") from None
