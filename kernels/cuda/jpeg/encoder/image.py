"""Tables of flat uint8 images in device memory."""

import numpy as np

from ....geometry import Array

IMAGE = np.dtype([("address", "i8"), ("pitch", "i8"), ("height", "i4"), ("width", "i4")])


def image_table(addresses: Array, pitches: Array, sizes: Array) -> Array:
    """`sizes` end in height and width."""
    images = np.empty(len(addresses), IMAGE)
    images["address"], images["pitch"] = addresses, pitches
    images["height"], images["width"] = sizes[:, -2], sizes[:, -1]
    return images
