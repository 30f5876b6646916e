"""What SRC holds: the inputs, and apart from them their labels."""

from typing import NamedTuple

from .errors import PixmillError
from .labels.hints import find_labels, is_text
from .labels.labelling import Labelling
from .settings import Settings
from .sources import Listing, Source
from .sources.base import Spread
from .steps import Normalize


class Inputs(NamedTuple):
    listing: Listing
    labelling: Labelling
    warnings: list[str]
    """Of labels that are incomplete or not asked for, and of numbers that look wrong."""


def find_inputs(
    src: str, source: Source, settings: Settings, dst: str | None = None, spread: Spread = map
) -> Inputs:
    """`src` is SRC as it is shown, and `dst` the root of DST."""
    options = settings.options
    listing, texts = scan(source, settings, dst, spread)
    labelling = Labelling(source, settings, dst, listing, texts)
    if not listing.names and not listing.unreadable:
        wanted = "point files (.npy or .csv)" if settings.chain.is_on_points else "images or videos"
        ignored = f"; {listing.ignored:,} hidden or with other suffixes were ignored" * bool(listing.ignored)
        raise PixmillError(f"{src}: no {wanted} found{ignored}")
    warnings = [warning for each in labelling.sets for warning in each.warnings]
    if not settings.chain.is_on_points:
        found = find_labels(source, listing, texts, options.labels, options.masks)
        warnings += (each.hint(src) for each in found)
    doubts = (step.doubt() for step in settings.chain.steps if isinstance(step, Normalize))
    return Inputs(listing, labelling, [*warnings, *filter(None, doubts)])


def scan(
    source: Source, settings: Settings, dst: str | None = None, spread: Spread = map
) -> tuple[Listing, Listing]:
    """The inputs, and the text files that may be labels."""
    route, has_texts = settings.route, False

    def is_wanted(name: str) -> bool:
        nonlocal has_texts
        if route(name):
            return True
        has_texts |= is_text(name)
        return is_text(name)

    listing = source.scan(is_wanted, dst, spread)
    return listing, listing.take(is_text) if has_texts else Listing()
