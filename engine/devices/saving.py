"""How much of one core's time a GPU would save, which `--device auto` weighs against a GPU's start.

The figures are rough. Near the point where they decide, both devices take about as long.
"""

from collections.abc import Mapping

from ..codecs.formats import JPG
from ..settings import Route, Settings

START_SECONDS = 0.6
"""What opening and closing a GPU add to a run."""

_JPEG_VALUES, _CLIP_VALUES, _OTHER_VALUES = 8, 200, 1
"""For each byte of a file."""
_DECODING, _STEP, _ENCODING = 3e-9, 0.4e-9, 1.5e-9
"""Seconds for each value."""
_LOADING = 0.2
"""So many of a chunk's seconds may have gone into loading the CPU's kernels."""


class Saving:
    """Guessed from the sizes of a job's files, and measured as the CPU works through them."""

    def __init__(self, settings: Settings, sizes: Mapping[Route, int]) -> None:
        options, self._left = settings.options, sum(sizes.values())
        self.guessed = 0.0
        self._done, self._measured = 0, 0.0
        self._shares = {"compute": 1.0, "decode": 0.0, "encode": 0.0}
        """Of each phase of the work, what a GPU would take over."""
        for route, size in sizes.items():
            is_decoded = route.given == JPG and not options.exact
            is_encoded = route.format == JPG and not route.given.video
            each_copy = _STEP * len(settings.chain.steps) + _ENCODING * is_encoded
            self.guessed += (
                size * _values(route, settings) * (_DECODING * is_decoded + options.copies * each_copy)
            )
            self._shares["decode"] += is_decoded * size / max(self._left, 1)
            self._shares["encode"] += is_encoded * size / max(self._left, 1)

    def after(self, size: int, seconds: Mapping[str, float]) -> float:
        """On what is left, now that inputs of so many more bytes have taken those seconds."""
        self._done, self._left = self._done + size, self._left - size
        saved = sum(share * seconds.get(phase, 0) for phase, share in self._shares.items())
        self._measured += max(saved - _LOADING, 0)
        return self._measured * self._left / max(self._done, 1)


def _values(route: Route, settings: Settings) -> int:
    options = settings.options
    if route.given.video and not (options.fps or options.every > 1):
        return _CLIP_VALUES
    return _JPEG_VALUES if route.given == JPG else _OTHER_VALUES
