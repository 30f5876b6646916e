"""Finding the files that programs for maps keep beside a picture.

Those with its position follow it as labels do. Those that mark its no-data are read with its pixels.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..codecs.formats import TIFF, format_of
from ..codecs.picture import ReadOptions
from ..errors import Outage, PixmillError
from ..sources import Listing, Source
from ..sources.base import Fault
from .base import Label, LabelSet, Stamp, Ticket, fetched, is_still, read_file, read_text, stamps, stem
from .captions import Text

_AUX, _MASK, _WORLD, _PROJECTION = "aux.xml", "msk", "wld", "prj"
_SHORT = {".tif": ".tfw", ".jpg": ".jgw", ".png": ".pgw", ".bmp": ".bpw", ".gif": ".gfw", ".jp2": ".j2w"}
"""The usual suffixes of world files. Any other is the picture's with a w."""
_LONG = tuple(f"{suffix}w" for suffix in (*_SHORT, ".tiff", ".jpeg", ".webp"))
_SIDECARS = (f".{_AUX}", f".{_MASK}", f".{_WORLD}", f".{_PROJECTION}", *_SHORT.values(), *_LONG)


def is_sidecar(name: str) -> bool:
    return name.lower().endswith(_SIDECARS)


class Gaps(NamedTuple):
    """What marks a TIFF's missing pixels from outside it."""

    nodata: str | None
    mask: str | None
    """The name of a file."""
    stamp: Stamp

    @property
    def version(self) -> object:
        return self.nodata, self.mask, self.stamp[:2]

    def added_to(self, options: ReadOptions, source: Source) -> ReadOptions:
        return replace(options, nodata=self.nodata, mask=read_file(source, self.mask) if self.mask else None)


class PositionTicket(Ticket):
    is_positional = False
    """It holds for all frames, and marks no object."""

    def __init__(self, name: str, stamp: Stamp, kind: str, mask: Ticket | None) -> None:
        """`mask` is given if the file lies beside that, and not beside the input."""
        self.name, self.stamp, self.kind, self.mask = name, stamp, kind, mask
        self.member = f"{stem(mask.member)}.{kind}" if mask else kind
        self.file, self.mode = (name, stamp.size), stamp.mode

    @property
    def version(self) -> object:
        return self.name, self.stamp[:2]

    def output(self, image: str) -> str:
        picture = self.mask.output(image) if self.mask else image
        if self.kind == _AUX or not format_of(picture):
            return f"{picture}.{self.kind}"
        return _world_names(picture)[0] if self.kind == _WORLD else f"{stem(picture)}.{self.kind}"

    def load(self, source: Source) -> Label:
        from .positions import AuxFile, WorldFile

        if self.kind == _PROJECTION:
            return Text(read_file(source, self.name))
        return (AuxFile if self.kind == _AUX else WorldFile).parse(self.name, read_text(source, self.name))


class Sidecars:
    def __init__(self, source: Source, files: Listing, pictures: list[str]) -> None:
        self._source, self._stamps = source, stamps(files)
        self._names = {_folded(name): name for name in self._stamps}
        self._placing: set[str] = set()
        """The `.aux.xml` files that hold a position. Most have only statistics."""
        self._nodata: dict[str, str] = {}
        self._faults: dict[str, Fault] = {}
        self.unused = set(self._stamps)
        if self._stamps:
            self._read_aux_files(pictures)

    def _read_aux_files(self, pictures: list[str]) -> None:
        from .positions import POSITION_TAGS, parse_aux

        names = filter(None, map(self._aux_of, pictures))
        for name in fetched(self._source, {name: self._stamps[name].size for name in names}):
            try:
                root = parse_aux(name, read_text(self._source, name))
            except PixmillError as error:
                self._faults[name] = Fault(str(error), isinstance(error, Outage))
                continue
            if any(each.tag in POSITION_TAGS for each in root):
                self._placing.add(name)
            if nodata := root.findtext("PAMRasterBand/NoDataValue"):
                self._nodata[name] = nodata

    def gaps(self, images: Listing) -> dict[str, Gaps]:
        """An input whose `.aux.xml` cannot be read becomes unreadable in `images`."""
        if not self._stamps:
            return {}
        found, faults = {}, {}
        for image in images.names:
            aux, mask = self._aux_of(image) or "", self._find(f"{image}.{_MASK}")
            if aux in self._faults:
                faults[image] = self._faults[aux]
            elif format_of(image) == TIFF and (mask or aux in self._nodata):
                found[image] = Gaps(self._nodata.get(aux), mask, self._stamps[mask] if mask else Stamp())
                self.unused -= {mask, aux} if aux in self._nodata else {mask}
        images.take(faults.__contains__)
        images.unreadable |= faults
        return found

    def tickets(self, images: list[str], mask_sets: Sequence[LabelSet]) -> list[dict[str, Ticket]]:
        """For each member of a shard, each input's ticket."""
        if not self._stamps:
            return []
        found: dict[str, dict[str, Ticket]] = defaultdict(dict)
        for image in images:
            masks = (mask for each in mask_sets if (mask := each.ticket(image)))
            pictures = {image: None} | {mask.file[0]: mask for mask in masks if mask.file}
            for picture, mask in pictures.items():
                for kind, name in self._positions(picture):
                    ticket = PositionTicket(name, self._stamps[name], kind, mask)
                    found[ticket.member][image] = ticket
                    self.unused.discard(name)
        return [found[member] for member in sorted(found)]

    def _positions(self, picture: str) -> Iterator[tuple[str, str]]:
        if not is_still(picture):
            return
        if (aux := self._aux_of(picture)) and aux in self._placing:
            yield _AUX, aux
        if world := self._find(*_world_names(picture)):
            yield _WORLD, world
            # Pictures of one stem share it, and so do their results.
            if (projection := self._find(f"{stem(picture)}.{_PROJECTION}")) and projection in self.unused:
                yield _PROJECTION, projection

    def _aux_of(self, picture: str) -> str | None:
        """A shard's member lacks the picture's suffix."""
        return self._find(f"{picture}.{_AUX}", f"{stem(picture)}.{_AUX}")

    def _find(self, *names: str) -> str | None:
        return next(filter(None, map(self._names.get, map(_folded, names))), None)


def _world_names(picture: str) -> list[str]:
    """The first is the one to write."""
    start, suffix = posixpath.splitext(picture)
    short, long = f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w"
    endings = short if suffix.lower() in _SHORT else long, short, long, f".{_WORLD}"
    return [start + (ending.upper() if suffix.isupper() else ending) for ending in endings]


def _folded(name: str) -> str:
    start, suffix = posixpath.splitext(name)
    return start + suffix.lower()
