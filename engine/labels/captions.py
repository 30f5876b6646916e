"""Text that lies beside a picture or a clip under its name, and is copied to each result."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping
from typing import NamedTuple

from ..codecs.formats import format_of
from ..errors import Outage, PixmillError
from ..motion import Motion
from ..settings import Settings
from ..sources import Listing, Source
from ..sources.base import Fault
from .base import Figure, LabelSet, Stamp, Ticket, fetched, read_file, read_text, stamps, stem
from .kinds import CAPTIONS, holds_positions, is_metadata
from .stated_sizes import with_new_sides

NO_CLASS = -1
_MOST_DIGITS = 7


class Text(NamedTuple):
    content: bytes
    name: str = ""
    """Its file, if it is yet to be seen whether it holds positions."""

    def moved(self, motion: Motion, tally: Counter[str]) -> "Text":
        if not motion.is_still and holds_positions(self.name, self.content):
            raise PixmillError(
                f"{self.name} holds positions of a kind that cannot be moved; "
                "convert it to YOLO or COCO, or add --labels none"
            )
        if self.name.lower().endswith(".json"):
            return self._replace(content=with_new_sides(self.content, motion))
        return self

    @property
    def has_objects(self) -> bool:
        return False

    def encoded(self) -> bytes:
        return self.content

    def figures(self, width: int, height: int) -> list[Figure]:
        return []


class CaptionTicket(Ticket):
    is_positional = False
    content: bytes | None = None
    """What is written in place of the file's own."""

    def __init__(
        self, name: str, stamp: Stamp, member: str, ending: str, follows_suffix: bool = False
    ) -> None:
        """`ending` follows the result's stem or, with `follows_suffix`, its whole name."""
        self.name, self.member, self.ending, self.follows_suffix = name, member, ending, follows_suffix
        self.size, self.mtime, self.mode = stamp
        self.file = name, self.size

    @property
    def version(self) -> object:
        version = self.name, self.size, self.mtime, self.ending
        return version if self.content is None else (*version, self.content)

    def output(self, image: str) -> str:
        """A folder of frames has no suffix, even if it has a dot."""
        return (image if self.follows_suffix or not format_of(image) else stem(image)) + self.ending

    def load(self, source: Source) -> Text:
        return Text(read_file(source, self.name) if self.content is None else self.content, self.name)


class CaptionSet(LabelSet):
    """The files of one kind that lie beside the inputs, such as all `.txt` files."""

    has_positions = False

    def __init__(self, tickets: Mapping[str, Ticket]) -> None:
        super().__init__()
        self._tickets = tickets

    def ticket(self, name: str) -> Ticket | None:
        return self._tickets.get(name)


def find_captions(settings: Settings, images: Listing, texts: Listing) -> dict[str, dict[str, CaptionTicket]]:
    """Takes them out of `texts`. For each member of a shard, each input's ticket."""
    candidates = {
        name: stamp
        for name, stamp in stamps(texts).items()
        if name.lower().endswith(CAPTIONS) and not is_metadata(name)
    }
    if not candidates:
        return {}
    by_stem = defaultdict(list)
    for name in images.names:
        by_stem[stem(name)].append(name)
    found: dict[str, dict[str, CaptionTicket]] = defaultdict(dict)
    owners, own = {*images.names, *by_stem}, []
    for name, stamp in candidates.items():
        if (owner := owner_of(name, owners)) is None:
            continue
        ending = name[len(owner) :]
        member = ending[1:].lower()
        if owner in by_stem:
            first, *others = sharers = by_stem[owner]
            found[member].setdefault(first, CaptionTicket(name, stamp, member, ending))
            for image in others:
                if image + ending not in candidates:
                    mark = "" if _part_ways(settings, sharers) else image[len(owner) :]
                    found[member].setdefault(image, CaptionTicket(name, stamp, member, mark + ending))
        else:
            own.append((owner, CaptionTicket(name, stamp, member, ending, True)))
    for image, ticket in own:
        if image in found[ticket.member]:
            ticket.member = f"image.{ticket.member}"
        found[ticket.member][image] = ticket
    taken = {ticket.name for tickets in found.values() for ticket in tickets.values()}
    texts.take(taken.__contains__)
    return dict(sorted(found.items()))


def owner_of(caption: str, owners: Container[str]) -> str | None:
    """Among the inputs' names and stems: `a` of a.txt and a.en.txt, and `a.jpg` of a.jpg.txt."""
    return next((name for name in (stem(caption), stem(stem(caption))) if name in owners), None)


def _part_ways(settings: Settings, names: list[str]) -> bool:
    """Whether inputs of one stem get results of several, as they must if all get the same suffix."""
    return all(route and route.new_suffix and route.makes_file for route in map(settings.route, names))


def read_classes(source: Source, images: Listing, tickets: dict[str, CaptionTicket]) -> dict[str, int | str]:
    """What each input's `.cls` file says. An input whose file is damaged becomes unreadable in `images`."""
    said: dict[str, int | str | Fault] = {}
    for file in fetched(source, {each.name: each.size for each in tickets.values()}):
        try:
            said[file] = _read_class(source, file)
        except Outage:  # the numbers of other classes may depend on it
            raise
        except PixmillError as error:
            said[file] = Fault(str(error), is_outage=False)
    classes, faults = {}, {}
    for name, ticket in tickets.items():
        if isinstance(found := said[ticket.name], Fault):
            faults[name] = found
        else:
            classes[name] = found
    if faults:
        images.take(faults.__contains__)
        images.unreadable |= faults
    return classes


def _read_class(source: Source, name: str) -> int | str:
    text = read_text(source, name).strip() or str(NO_CLASS)
    is_number = text.removeprefix("-").isdecimal()
    if "\n" in text or (is_number and len(text) > _MOST_DIGITS):
        raise PixmillError(f"{name}: must hold one class, as a name or a number below 10 million")
    return max(int(text), NO_CLASS) if is_number else text
