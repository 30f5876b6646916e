"""The sink of a check: what duplicates are found by, and beside that each input's looks and labels."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ....kernels.geometry import Array
from ....kernels.levels import UINT8
from ...curation.measuring import Measuring
from ...curation.signatures import luma_of
from ...sinks.base import Item, Result
from ..display import shown
from .audit import LabelFault, audit_labels, class_of

LOOKS = np.dtype([("contrast", float), ("brightness", float), ("sharpness", float)])
"""They come from sums of whole numbers, and so agree on every machine."""
UNJUDGED = np.array((np.nan, np.nan, np.nan), LOOKS)
"""Those of an input with several frames."""
_FAINT = 80
"""Detail with less energy counts for little, as it may be no more than rounding and JPEG's blocks."""


class Labelled(NamedTuple):
    objects: Counter[str]
    """By class."""
    faults: list[LabelFault]


class Examining(Measuring):
    def __init__(self, drawn_on: str | None) -> None:
        super().__init__()
        self._drawn_on = drawn_on
        self._looks: dict[int, tuple[float, float, float]] = {}
        self._labelled: dict[int, Labelled] = {}

    def keep(self, result: Result, planes: Array) -> None:
        super().keep(result, planes)
        item = result.item
        if len(planes) == 1:
            self._looks[item.index] = _looks(planes[0], self._seen[item.index].luma, result)
        if item.tickets:
            figures, faults, _ = audit_labels(result, self._drawn_on)
            self._labelled[item.index] = Labelled(Counter(map(class_of, figures)), faults)

    def discard(self, item: Item) -> None:
        super().discard(item)
        self._looks.pop(item.index, None)
        self._labelled.pop(item.index, None)

    def close(self) -> Any:
        """What was measured, the looks of those inputs, and by input what its labels hold."""
        measured, unjudged = super().close(), UNJUDGED.item()
        looks = np.array([self._looks.get(index, unjudged) for index in measured.indices.tolist()], LOOKS)
        labelled, self._looks, self._labelled = self._labelled, {}, {}
        return measured, looks, labelled


def _looks(plane: Array, luma: Array, result: Result) -> tuple[float, float, float]:
    """Deep levels may fill little of their type, so all but their brightness is judged once stretched."""
    batch = result.batch
    is_plain = plane.dtype == UINT8 and batch.channels - batch.alpha in (1, 3)
    luma = luma if is_plain else luma_of(shown(plane, batch).pixels)
    if is_plain:
        brightness = _highlight(luma)
    elif plane.dtype.kind == "u" and batch.nodata is None:
        brightness = _highlight(plane[..., : batch.channels - batch.alpha]) * 255 / batch.full_white
    else:
        brightness = np.nan
    return int(luma.max() - luma.min()), brightness, sharpness(luma)


def _highlight(levels: Array) -> float:
    """The level that one pixel in a hundred reaches. A lit thing on a black ground is not dark."""
    return float(np.sort(levels[::2, ::2], axis=None, kind="stable")[-(levels.size // 400)])


def sharpness(luma: Array) -> float:
    """The energy of the finest detail, as a share of that of detail twice as large.

    Unlike the Laplacian's variance, it is much the same for busy and for empty scenes.
    """
    width, levels = luma.shape[1], luma.ravel().astype(np.int16)

    def energy(step: int) -> float:
        def moved(by: int) -> Array:
            return levels[2 * width + by : len(levels) - 2 * width + by]

        around = moved(-step) + moved(step) + moved(-step * width) + moved(step * width)
        laplacian = (around - 4 * moved(0)).reshape(-1, width)[:, 2:-2].astype(float).ravel()
        return float(laplacian @ laplacian) / len(laplacian)

    return energy(1) / (energy(2) + _FAINT)
