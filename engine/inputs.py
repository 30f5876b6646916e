"""What SRC holds: the inputs, and apart from them what follows them."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from .choosing import choose
from .errors import PixmillError
from .labels.finding import find_labelling, may_follow
from .labels.labelling import Labelling
from .placing import TRAIN, Home
from .settings import Settings
from .sources import Listing, Source
from .sources.base import Spread
from .splits import held_out
from .steps import Normalize

if TYPE_CHECKING:
    from .classes import Classes


class Inputs(NamedTuple):
    listing: Listing
    labelling: Labelling
    warnings: list[str]
    """Of labels that are incomplete or left out, and of numbers that look wrong."""
    chosen: Callable[[str], bool] | None
    """Whether a name of the listing, readable or not, is to be done. None if all are."""
    held_out: frozenset[str]
    """Those that are not augmented, as they are for validation or a test."""
    dropped: Mapping[str, str] = {}
    """Those that --labels-to, --class-map or --dedupe drops, each with the reason."""
    homes: Mapping[str, Home] = {}
    """Of every input, under --split."""
    classes: "Classes | None" = None
    """Those of a pack, if --class-map has changed them."""

    def for_training(self) -> "Inputs":
        """Without those that --split has given to validation or a test."""
        others = {name for name, home in self.homes.items() if home.split != TRAIN}
        if not others:
            return self
        return self._replace(
            chosen=lambda name: name not in others and (not self.chosen or self.chosen(name))
        )


def find_inputs(
    src: str,
    source: Source,
    settings: Settings,
    dst: str | None = None,
    spread: Spread = map,
    *,
    only_pixels: bool = False,
) -> Inputs:
    """`src` is SRC as it is shown, and `dst` the root of DST.

    With `only_pixels` no label is read, though masks are still told from the inputs.
    """
    if settings.chain.is_on_points:
        listing, labelling = source.scan(settings.route, dst, spread), Labelling()
    else:
        listing, texts = _scan(source, settings, dst, spread)
        labelling = find_labelling(source, settings, dst, listing, texts, only_pixels, spread)
    if not listing.names and not listing.unreadable:
        wanted = "point files (.npy or .csv)" if settings.chain.is_on_points else "images or videos"
        ignored = (
            f"; {listing.ignored:,} hidden or with other suffixes were ignored" if listing.ignored else ""
        )
        raise PixmillError(f"{src}: no {wanted} found{ignored}")
    classes = None
    if labelling.class_map and listing.names:
        if not labelling.has_boxes:
            from .class_folders import map_classes

            classes = map_classes(source, listing, labelling, settings.options)
        labelling.warnings += labelling.class_map.doubts()
    doubts = (step.doubt() for step in settings.chain.steps if isinstance(step, Normalize))
    warnings = [*labelling.warnings, *filter(None, doubts)]
    spared = frozenset[str]()
    if settings.spares_splits:
        spared = held_out(listing.names, list(listing.unreadable), [each.splits() for each in labelling.sets])
    chosen = choose(source, listing, settings.options)
    return Inputs(listing, labelling, warnings, chosen, spared, labelling.dropped, classes=classes)


def _scan(source: Source, settings: Settings, dst: str | None, spread: Spread) -> tuple[Listing, Listing]:
    """The inputs and masks, and the files that may follow them."""
    route, has_texts = settings.route, False

    def is_wanted(name: str) -> bool:
        nonlocal has_texts
        if route(name):
            return True
        has_texts |= (is_found := may_follow(name))
        return is_found

    listing = source.scan(is_wanted, dst, spread)
    return listing, listing.take(may_follow) if has_texts else Listing()
