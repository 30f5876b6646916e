from dataclasses import dataclass

from ...kernels.weights import MAX_TAPS
from .ranks import Ranking


@dataclass(frozen=True, eq=False)
class Dilate(Ranking):
    """Replace each pixel by the highest in a window around it, as SciPy's maximum_filter does.

    What is bright grows. On a volume, WxHxD also reaches across slices.
    """

    name = "dilate"
    example = "dilate:3"
    pick = "highest"
    most_taps = MAX_TAPS


@dataclass(frozen=True, eq=False)
class Erode(Ranking):
    """Replace each pixel by the lowest in a window around it, as SciPy's minimum_filter does.

    What is dark grows. On a volume, WxHxD also reaches across slices.
    """

    name = "erode"
    example = "erode:3"
    pick = "lowest"
    most_taps = MAX_TAPS
