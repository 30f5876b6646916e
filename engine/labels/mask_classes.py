"""Which masks --class-map applies to."""

from ..errors import Outage, PixmillError
from ..sources import Listing, Source
from .base import evenly
from .labelling import Labelling
from .masks import MaskSet

_OPENED = 4


def map_classes(sets: list[MaskSet], labelling: Labelling, source: Source, images: Listing) -> list[MaskSet]:
    """Returns those that still follow. Colours would show the old classes beside masks that have the new."""
    class_map, of_classes = labelling.class_map, [each for each in sets if not each.has_instances]
    if not of_classes:
        return sets
    if not class_map.use_numbers():
        labelling.warnings.append(
            f"{class_map.file} has no numbers, so masks such as {of_classes[0].title} keep their classes"
        )
        return sets
    coloured = [each for each in of_classes if _has_colours(each, source)]
    left = [] if coloured == of_classes else coloured
    for each in of_classes:
        each.numbers = class_map.numbers
    for each in left:
        labelling.warnings.append(f"left behind: masks such as {each.title}, whose colours cannot be mapped")
        for ticket in map(each.ticket, each.images):
            if ticket and ticket.file:
                images.ignore(ticket.name)
    return [each for each in sets if each not in left]


def _has_colours(masks: MaskSet, source: Source) -> bool:
    for ticket in filter(None, map(masks.ticket, evenly(masks.images, _OPENED))):
        try:
            if ticket.load(source).has_colours:
                return True
        except Outage:
            raise
        except PixmillError:  # it fails its image, when it is read for that
            continue
    return False
