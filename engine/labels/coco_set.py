"""A COCO file. Annotations stay JSON text here; only the worker that moves them turns them into objects."""

import codecs
import hashlib
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, TypeAlias, cast

import msgspec
from msgspec import Raw

from ..errors import PixmillError
from ..settings import Settings, digest
from ..sources import Listing, Source
from ..sources.base import ANYONE, Spread
from ..splits import Splits
from .base import LabelSet, Orphan, Outputs, lacked, read_file, some
from .class_map import ClassMap
from .coco import TILE_OF, Catalogue, Category, CocoTicket
from .coco_writing import count_from_one, named_pieces, write_coco
from .objects import least_visible
from .pairing import Bridge, best_bridges, have_unique_names, pair, plain_path
from .sides import twins_of

Id: TypeAlias = int | str

_MEMBER = "coco.json"
_REMADE = ("images", "annotations")
_TEXT = rb'"(?:[^"\\]++|\\.)*+"?'
_TOO_LARGE = b"1e999"
"""Stands in for NaN and Infinity, which JSON lacks. It fails only where it is read as a number."""
_TURNED = re.compile(rb'"rotation"\s*:\s*-?[0.]*[1-9]')


class _Image(msgspec.Struct):
    id: Id
    file_name: str


class _Owned(msgspec.Struct, gc=False):
    image_id: Id
    segments_info: Raw = Raw()


class _Category(msgspec.Struct):
    id: Id
    name: Any = ""
    keypoints: list[Any] | None = None
    skeleton: list[list[int]] | None = None


class CocoSet(LabelSet):
    has_pieces = True

    def __init__(
        self,
        file: Source,
        name: str,
        source: Source,
        settings: Settings,
        images: Listing,
        *,
        only_listed: bool = False,
        mode: int | None = None,
    ) -> None:
        """`name` is the file's in DST, and in SRC if it lies there. `mode` is its own, from SRC's listing.

        With `only_listed`, other inputs are no part of the set, as where each split has its file.
        """
        super().__init__()
        data = read_file(file, file.only, name).removeprefix(codecs.BOM_UTF8)
        data = _replace_words(data, (b"NaN", b"Infinity"), _TOO_LARGE)
        self.files, self._only_listed, options = [name], only_listed, settings.options
        self.mode = min(file.scan(bool).modes, default=ANYONE) if mode is None else mode
        try:
            self._fields = msgspec.json.decode(data, type=dict[str, Raw])
            for key in self._fields.keys() - _REMADE:
                text = bytes(self._fields[key])
                self._fields[key] = Raw(_replace_words(text, (b"-" + _TOO_LARGE, _TOO_LARGE), b"null"))
            entries, annotations = self._entries("images", _Image), self._entries("annotations", _Owned)
            categories = self._entries("categories", _Category)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise PixmillError(f"{name}{_explained(error, data)}") from None
        if not entries:
            raise PixmillError(f"{name}: lists no `images`, so it is not a COCO file")
        if annotations and annotations[0][0].segments_info:
            raise PixmillError(f"{name}: panoptic segments cannot be moved; give their PNG files to --masks")
        known = {str(each.id): _category(number, each) for number, (each, _) in enumerate(categories)}
        self._catalogue = Catalogue(name, known, options.copies, least_visible(settings), options.drawn_on)
        self._catalogue.keeps_fields = options.labels_to in (None, "coco")
        entries_of_classes = [msgspec.json.decode(text) for _, text in categories]
        self.legend, self.title = {"categories": entries_of_classes}, name
        self.classes = _classes(entries_of_classes)
        owned: dict[str, list[Raw]] = defaultdict(list)
        for annotation, text in annotations:
            owned[str(annotation.image_id)].append(text)
        listed, shared = self._pair(entries, source, images.names), digest(known)
        self._check_ids([str(image.id) for image, _ in entries], owned)
        self._tickets: dict[str, CocoTicket] = {}
        for input, (key, text) in listed.items():
            image, notes = bytes(text), b"[%b]" % b",".join(owned.get(key, ()))
            version = shared + hashlib.sha256(image + notes).hexdigest() + self._revision(notes)
            self._tickets[input] = CocoTicket(self._catalogue, image, notes, version, _MEMBER, self.mode)
        self.listed = self._tickets.keys()
        """The inputs that the file speaks of."""
        # A Raw holds on to the whole file.
        self._fields = {key: Raw(b"[]") if key in _REMADE else text for key, text in self._fields.items()}
        self.version = hashlib.sha256(msgspec.json.encode([self._fields, list(self._tickets)])).hexdigest()

    def splits(self) -> Splits:
        splits = super().splits()
        splits.add(self._catalogue.file, self.listed)
        return splits

    def take_number(self, number: int) -> None:
        """In a pack, its member becomes `2.coco.json`, and its part of the index `2.categories`."""
        self.legend = {f"{number}.{key}": value for key, value in self.legend.items()}
        for ticket in self._tickets.values():
            ticket.member = f"{number}.{_MEMBER}"

    def map_classes(self, class_map: ClassMap, source: Source, spread: Spread) -> None:
        """A category keeps its id, and a merged one takes that of the one that it joins."""
        ((key, given),) = self.legend.items()
        entries = cast(list[dict[str, Any]], given)
        has_numbers = all(str(each["id"]).isdecimal() for each in entries)
        old = {int(each["id"]) if has_numbers else n: each for n, each in enumerate(entries)}
        names = {number: str(each.get("name") or each["id"]) for number, each in old.items()}
        numbers, new_names = class_map.renumbering(names, closes_gaps=False)
        if not numbers and new_names == names:
            return
        new: dict[int, dict[str, Any]] = {}
        for was in sorted(old, key=numbers.__contains__):
            if (number := numbers.get(was, was)) is not None:
                entry = old[was] | {
                    "id": old[number]["id"] if number in old else number,
                    "name": new_names[number],
                }
                first = new.setdefault(number, entry)
                if (first.get("keypoints") or []) != (entry.get("keypoints") or []):
                    raise PixmillError(
                        f"{class_map.file}: {names[was]} has other keypoints than {first['name']}"
                    )
        entries, catalogue = [new[number] for number in sorted(new)], self._catalogue
        catalogue.new_ids = {
            str(old[was]["id"]): now if now is None else new[now]["id"] for was, now in numbers.items()
        }
        checked = msgspec.convert(entries, list[_Category], strict=False)
        catalogue.categories = {str(each.id): _category(number, each) for number, each in enumerate(checked)}
        self.legend, self.classes = {key: entries}, _classes(entries)
        self._fields["categories"], self.version = Raw(msgspec.json.encode(entries)), (self.version, entries)
        for ticket in self._tickets.values() if numbers else ():
            ticket.digest = digest(ticket.digest, catalogue.new_ids)

    def _revision(self, notes: bytes) -> str:
        """Each rule only where it can change the result, so that a rerun keeps the results that it cannot."""
        if notes == b"[]":
            return ""
        least, drawn_on = self._catalogue.min_visible, self._catalogue.drawn_on
        revision = f" min_visible={least}" if least else ""
        if _TURNED.search(notes):
            revision += " rotation"
        return f"{revision} drawn on {drawn_on}" if drawn_on else revision

    def _entries(self, key: str, kind: Any) -> list[tuple[Any, Raw]]:
        text = self._fields.get(key, b"[]")
        try:
            checked = msgspec.json.decode(text, type=list[kind], strict=False)
        except msgspec.ValidationError as error:
            raise msgspec.ValidationError(str(error).replace("`$", f"`{key}")) from None
        return list(zip(checked, msgspec.json.decode(text, type=list[Raw]), strict=True))

    def _check_ids(self, ids: list[str], owners: Iterable[str]) -> None:
        file, counts = self._catalogue.file, Counter(ids)
        if shared := [key for key, count in counts.items() if count > 1]:
            raise PixmillError(f"{file}: several images have the id {shared[0]}")
        if strays := [f"image_id {key}" for key in owners if key not in counts]:
            self.warnings.append(f"{file}: annotations are left out for {some(strays, 'unlisted image(s)')}")
            self.orphans += (Orphan(file, f"has orphaned annotations: no image has {it}") for it in strays)

    def _pair(
        self, entries: list[tuple[_Image, Raw]], source: Source, names: list[str]
    ) -> dict[str, tuple[str, Raw]]:
        """For each input that the file lists, its id and its entry."""
        file, listed, missing = self._catalogue.file, {}, []
        paths = [plain_path(image.file_name) for image, _ in entries]
        bridge = _choose(paths, names, file, source.root)
        for path, found, (image, text) in zip(paths, pair(paths, names, bridge), entries, strict=True):
            if not found:
                missing.append(path)
            elif len(found) > 1:
                raise PixmillError(f"{file}: {path} could be {found[0]} or {found[1]}; give its folder too")
            elif found[0] in listed:
                raise PixmillError(f"{file}: lists {path} twice; merge the two entries")
            else:
                listed[found[0]] = str(image.id), text
        self._folder = bridge.there if all(name.startswith(bridge.there) for name in listed) else ""
        """Where the results' `file_name` starts."""
        if missing:
            self.warnings.append(f"{file}: SRC lacks {some(missing, 'of its images')}")
            self.orphans += lacked(file, missing)
        if not self._only_listed and (unlisted := [name for name in names if name not in listed]):
            self.warnings.append(f"{file} says nothing of {some(unlisted, 'of the inputs')}")
        return listed

    def ticket(self, name: str) -> CocoTicket | None:
        if name in self._tickets or self._only_listed:
            return self._tickets.get(name)
        return CocoTicket(self._catalogue, b"", b"[]", None, _MEMBER, self.mode)

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        pieces = list(named_pieces(self._tickets, outputs, self._folder))
        if any(TILE_OF in piece.image for piece in pieces):
            count_from_one(pieces)
        write_coco(path, self._fields, pieces)


def set_apart(sets: list[CocoSet]) -> None:
    """In a pack, files share a name only if they have other images and equal categories, as splits do."""
    groups: list[tuple[dict[str, object], set[str]]] = []
    for each in sets:
        alike = (
            number
            for number, (legend, listed) in enumerate(groups)
            if legend == each.legend and listed.isdisjoint(each.listed)
        )
        if (number := next(alike, len(groups))) == len(groups):
            groups.append((each.legend, set()))
        groups[number][1].update(each.listed)
        if number:
            each.take_number(number + 1)


def _replace_words(data: bytes, words: tuple[bytes, ...], stand_in: bytes) -> bytes:
    """Those outside JSON's strings."""
    if not any(word in data for word in words):
        return data
    return re.sub(b"|".join([_TEXT, *words]), lambda found: stand_in if found[0] in words else found[0], data)


def _explained(error: Exception, data: bytes) -> str:
    if isinstance(error, UnicodeError) or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ": is not UTF-8 text; save it as UTF-8"
    if isinstance(error, msgspec.ValidationError):
        return f": is not a COCO file: {error}"
    if at := re.search(r" \(byte (\d+)\)", str(error)):
        offset = int(at[1])
        line, text = data.count(b"\n", 0, offset) + 1, data[offset : offset + 20].decode(errors="replace")
        return f", line {line}: {str(error).replace(at[0], '')}, at {text!r}"
    return f": is not whole JSON: {error}"


def _choose(paths: list[str], names: list[str], file: str, root: str) -> Bridge:
    """Between folders with the same file names, the one that the file's name or place points to."""
    if not (bridges := best_bridges(paths, names)):
        raise PixmillError(f"{file}: none of its images, such as {paths[0]}, is in SRC")

    def fit(bridge: Bridge) -> tuple[bool, ...]:
        folders = bridge.there.split("/")[:-1]
        return (
            bridge.there == posixpath.join(posixpath.dirname(file), "") and f"{root}/".endswith(bridge.here),
            not bridge.there and f"{root}/".endswith(bridge.here),
            any(folder in file for folder in folders),
            "images" in folders,
        )

    best, *others = sorted(bridges, key=fit, reverse=True)
    rivals = [other for other in others if fit(other) == fit(best)]
    if rivals and not (have_unique_names(paths) and have_unique_names(names)):
        known = set(names)
        pairs = {path: name for path in paths if (name := best.over(path)) in known}
        taken = set(pairs.values())
        for other in rivals:  # one that pairs other paths with other inputs is only another style of path
            if any(path in pairs or name in taken for path in paths if (name := other.over(path)) in known):
                places = " or ".join(each.there or each.here for each in (best, other))
                raise PixmillError(f"{file}: its images could be those in {places}; give their folder as SRC")
    return best


def _classes(categories: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """In the order of their ids."""
    ordered = sorted(categories, key=lambda each: (len(str(each["id"])), str(each["id"])))
    return {
        str(each.get("name") or each["id"]): {key: each[key] for key in each if key not in ("id", "name")}
        for each in ordered
    }


def _category(number: int, given: _Category) -> Category:
    bones = [(ends[0] - 1, ends[1] - 1) for ends in given.skeleton or () if len(ends) == 2]
    return Category(str(given.name or given.id), number, twins_of(given.keypoints or []), bones)
