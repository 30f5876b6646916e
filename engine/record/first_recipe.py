"""How version 1 of the record said what is done to an input. It is frozen."""

from functools import lru_cache

from ..codecs.formats import JPG
from ..codecs.jpeg import DEFAULT_QUALITY
from ..settings import Route, Settings, digest
from ..steps import Step

_LOSSLESS = ("png", "tiff", "bmp", "gif", "npy", "csv")
_FORMER_DEFAULTS = {
    "coord-flip": ("center=0.5",),
    "crop": ("fill=0",),
    "crop-mirror-normalize": ("fill=0", "unit=255"),
    "filter": ("dtype=uint8",),
    "letterbox": ("fill=114",),
    "normalize": ("unit=255",),
}


@lru_cache(maxsize=64)
def first_recipe(settings: Settings, route: Route) -> str:
    chain, options = settings.chain, settings.options
    if chain.is_on_points:
        return digest(*map(_first_spelling, chain.steps), options.copies)
    quality = options.quality or (DEFAULT_QUALITY if route.format == JPG else None)
    return digest(
        *map(_first_spelling, chain.steps),
        route.format.name,
        settings.color,
        options.volume,
        options.copies,
        None if route.format.name in _LOSSLESS else quality,
        options.full_chroma and route.format == JPG,
        options.seed if chain.is_random else None,
        options.draft and route.given == JPG,
        (options.every, float(options.fps or 0)) if route.given.video else None,
        *filter(None, (options.frames, options.segment, options.per_frame) if route.given.video else ()),
    )


def _first_spelling(step: Step) -> str:
    unsaid = _FORMER_DEFAULTS.get(step.name, ())
    return ":".join(word for word in str(step).split(":") if word not in unsaid)
