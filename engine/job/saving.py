"""How much of one core's time a GPU would save, which `--device auto` weighs against a GPU's start.

The figures are rough. Near the point where they decide, both devices take about as long.
"""

from collections.abc import Iterable, Mapping

from ..codecs.formats import JPG, Format
from ..settings import Route, Settings
from ..steps import Bucket, Crop, CropMirrorNormalize, Letterbox, RandomCrop, Resize, Step

START_SECONDS = 0.45
"""What opening and closing a GPU add to a run."""

_JPEG_VALUES, _CLIP_VALUES, _OTHER_VALUES = 10, 200, 1
"""For each byte of a file."""
_DECODING, _CONVERTING, _STEP, _ENCODING = 2.2e-9, 1e-9, 0.4e-9, 3e-9
"""Seconds for each value: of a JPEG file, of a clip's colours, of a step, and of a JPEG result."""
_SHRINKING_STEPS = Resize, Letterbox, Bucket, Crop, RandomCrop, CropMirrorNormalize
_SHRUNK = 0.2
"""The share of the values that those usually leave."""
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
            seconds = _DECODING * is_decoded + _CONVERTING * route.given.video
            seconds += options.copies * _after_decoding(settings.chain.steps, is_encoded)
            self.guessed += size * _values(route.given) * seconds
            self._shares["decode"] += is_decoded * size / max(self._left, 1)
            self._shares["encode"] += is_encoded * size / max(self._left, 1)

    def after(self, size: int, seconds: Mapping[str, float]) -> float:
        """On what is left, now that inputs of so many more bytes have taken those seconds."""
        self._done, self._left = self._done + size, self._left - size
        saved = sum(share * seconds.get(phase, 0) for phase, share in self._shares.items())
        self._measured += max(saved - _LOADING, 0)
        return self._measured * self._left / max(self._done, 1)


def _values(format: Format) -> int:
    return _CLIP_VALUES if format.video else _JPEG_VALUES if format == JPG else _OTHER_VALUES


def _after_decoding(steps: Iterable[Step], is_encoded: bool) -> float:
    seconds, share = 0.0, 1.0
    for step in steps:
        seconds += share * _STEP
        if isinstance(step, _SHRINKING_STEPS):
            share = _SHRUNK
    return seconds + share * _ENCODING * is_encoded
