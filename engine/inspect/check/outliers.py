"""The pictures that stand out from the rest of their set."""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.geometry import Array
from ...curation.signatures import THUMBNAIL

_LEAST_CONTRAST = 8
_SURELY_SHARP = 0.13
"""Photographs have about 0.25. Among pages of text, which have far more, they are still not blurry."""
_SHARPNESS_GAP = 0.08
"""Among pictures that are all smooth, compression alone makes smaller differences."""


class Scale(NamedTuple):
    """One measure of all the inputs. Those that are under the limit stand out."""

    values: Array
    """NaN for those that are not judged."""
    limit: float

    @property
    def under(self) -> list[int]:
        """The worst first."""
        found = np.flatnonzero(self.values < self.limit)
        return list(found[self.values[found].argsort(kind="stable")].tolist())


def find_outliers(measures: Array, looks: Array) -> dict[str, Scale]:
    """A blank picture is not also dark, and no other finding is also blurry."""
    sides = np.where(measures["is_read"], np.minimum(measures["width"], measures["height"]), np.nan)
    small = Scale(sides, math.ceil(_median(sides) / 3))
    blank = Scale(looks["contrast"], _LEAST_CONTRAST)
    is_blank = blank.values < blank.limit
    brightness = np.where(is_blank, np.nan, looks["brightness"])
    dark = Scale(brightness, _median(brightness) / 3)
    # Enlarging one to a thumbnail blurs it, which is fair only if the others are enlarged as much.
    is_enlarged = sides < min(THUMBNAIL, _median(sides))
    is_explained = is_blank | is_enlarged | (sides < small.limit) | (brightness < dark.limit)
    sharpness = np.where(is_explained, np.nan, looks["sharpness"])
    blurry = Scale(sharpness, min(max(_median(sharpness) - _SHARPNESS_GAP, 0), _SURELY_SHARP))
    return {"small": small, "blurry": blurry, "dark": dark, "blank": blank}


def _median(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else 0
