from dataclasses import dataclass

from .ranks import Ranking


@dataclass(frozen=True, eq=False)
class Median(Ranking):
    """Replace each pixel by the median of a window around it, as SciPy's median_filter does.

    This removes specks and hot pixels, and keeps edges. On a volume, WxHxD also reaches across slices.
    """

    name = "median"
    example = "median:3"
    pick = "median"
    most_taps = 1 << 14
