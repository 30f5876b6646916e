"""What duplicates are judged by: a picture, or three frames of a clip or stack, as 8-bit RGB."""

import numpy as np

from ...kernels.geometry import Array, Z
from ...kernels.levels import UINT8, is_missing, store
from ..batch import Batch
from ..codecs.colors import with_channels
from ..sinks.base import Frames, Result

QUARTERS = 4


def telling_planes(result: Result) -> Array:
    """Its only one, or those between its quarters. Many clips and scans begin and end alike."""
    content, batch = result.content, result.batch
    is_still = batch.forms[0].sizes.item(result.row, Z) == 1 and not batch.is_clip
    if is_still and not isinstance(content, Frames):
        return np.asarray(content)
    places = [0] if is_still else [round((result.depth - 1) * n / QUARTERS) for n in range(1, QUARTERS)]
    if not isinstance(content, Frames):
        return np.asarray(content)[places]
    kept = {place: frame.content for place, frame in enumerate(content.each(np.copy)) if place in places}
    return np.array([kept[place] for place in places])


def has_colours(batch: Batch) -> bool:
    return batch.form.dtype.kind == "u" and batch.channels - batch.alpha in (1, 3) and batch.times == 1


def views_of(planes: Array, batch: Batch) -> list[Array]:
    """Copies, over white. Levels that fill little of a deep type have a second view, which is stretched."""
    if not has_colours(batch):
        return [_data_view(planes, batch)]
    if planes.dtype == UINT8:
        return [planes.copy() if planes.shape[-1] == 3 else with_channels(planes.copy(), 3)]
    views = [store(planes * np.float32(255 / batch.full_white), UINT8)]
    colours = planes[..., : batch.channels - batch.alpha]
    if span := _narrow_span(colours, batch):
        low, high = span
        views.append(store((colours.astype(float) - low) * 255 / (high - low), UINT8))
    return [with_channels(view, 3) for view in views]


def _narrow_span(colours: Array, batch: Batch) -> tuple[int, int] | None:
    """As 12 bits have in 16. A fill around the scene, marked as no-data or not, is no part of it."""
    levels = colours if batch.nodata is None else colours[colours != batch.nodata]
    if not levels.size:
        return None
    low, high = np.percentile(levels, (0.5, 99.5), method="nearest").tolist()
    if high - low < batch.full_white / 3:
        return (low, high) if low < high else None
    inside = levels[(levels > low) & (levels < high)]
    if not inside.size or (low > levels.min() and high < levels.max()):
        return None
    low, high = np.percentile(inside, (10, 90), method="nearest").tolist()  # the fill's edge is blurred
    return (low, high) if 0 < high - low < batch.full_white / 16 else None


def _data_view(planes: Array, batch: Batch) -> Array:
    """Each band counts alike, whatever its range."""
    total = np.zeros(planes.shape[:-1])
    for band in np.moveaxis(planes, -1, 0)[: batch.channels - batch.alpha]:
        is_unknown = np.isinf(band) | is_missing(band, np.nan if batch.nodata is None else batch.nodata)
        total[~is_unknown] += _from_0_to_1(band[~is_unknown].astype(float))
    return with_channels(store(_from_0_to_1(total)[..., None] * 255, UINT8), 3)


def _from_0_to_1(values: Array) -> Array:
    return (values - values.min()) / (np.ptp(values) or 1) if values.size else values
