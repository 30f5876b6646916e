"""A COCO file. Annotations stay JSON text here; only the worker that moves them turns them into objects."""

import codecs
import hashlib
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, Any, TypeAlias

import msgspec
from msgspec import Raw

from ..errors import PixmillError
from ..settings import Settings, digest
from ..sources import Listing, Source
from .base import LabelSet, Outputs, read_file, some
from .coco import Catalogue, Category, CocoTicket
from .pairing import Bridge, best_bridges

Id: TypeAlias = int | str

_REMADE = ("images", "annotations")
_SIDES = {"left": "right", "right": "left", "l": "r", "r": "l"}
_WORD = re.compile(r"(?i:left|right)|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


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


class _Piece(msgspec.Struct):
    image: dict[str, Any]
    annotations: Raw


class CocoSet(LabelSet):
    has_pieces = True

    def __init__(self, file: Source, name: str, source: Source, settings: Settings, images: Listing) -> None:
        """`name` is the file's in DST, and in SRC if it lies there."""
        super().__init__()
        data = read_file(file, file.only, name).removeprefix(codecs.BOM_UTF8)
        self.files = [name]
        try:
            self._fields = msgspec.json.decode(data, type=dict[str, Raw])
            entries, annotations = self._entries("images", _Image), self._entries("annotations", _Owned)
            categories = self._entries("categories", _Category)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise PixmillError(f"{name}{_explained(error, data)}") from None
        if not entries:
            raise PixmillError(f"{name}: lists no `images`, so it is not a COCO file")
        if annotations and annotations[0][0].segments_info:
            raise PixmillError(f"{name}: panoptic segments cannot be moved; give their PNG files to --masks")
        known = {str(each.id): _category(number, each) for number, (each, _) in enumerate(categories)}
        self._catalogue = Catalogue(name, known, settings.options.copies)
        self.legend = {"categories": [msgspec.json.decode(text) for _, text in categories]}
        owned: dict[str, list[Raw]] = defaultdict(list)
        for annotation, text in annotations:
            owned[str(annotation.image_id)].append(text)
        listed, shared = self._pair(entries, source, images.names), digest(known)
        self._check_ids([str(image.id) for image, _ in entries], owned)
        self._tickets: dict[str, CocoTicket] = {}
        for input, (key, text) in listed.items():
            image, notes = bytes(text), b"[%b]" % b",".join(owned.get(key, ()))
            version = shared + hashlib.sha256(image + notes).hexdigest()
            self._tickets[input] = CocoTicket(self._catalogue, image, notes, version)
        # Every Raw holds on to the whole file.
        self._fields = {
            key: Raw(b"[]" if key in _REMADE else bytes(text)) for key, text in self._fields.items()
        }
        self.version = hashlib.sha256(msgspec.json.encode([self._fields, list(self._tickets)])).hexdigest()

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

    def _pair(
        self, entries: list[tuple[_Image, Raw]], source: Source, names: list[str]
    ) -> dict[str, tuple[str, Raw]]:
        """For each input that the file lists, its id and its entry."""
        file, inputs, listed, missing = self._catalogue.file, set(names), {}, []
        paths = [posixpath.normpath(image.file_name.replace("\\", "/")) for image, _ in entries]
        self._bridge = _choose(best_bridges(paths, names), file, source.root, paths[0])
        for path, (image, text) in zip(paths, entries, strict=True):
            name = self._bridge.over(path)
            if name is None or name not in inputs:
                missing.append(path)
            elif name in listed:
                raise PixmillError(f"{file}: lists {path} twice; merge the two entries")
            else:
                listed[name] = str(image.id), text
        if missing:
            self.warnings.append(f"{file}: SRC lacks {some(missing, 'of its images')}")
        if unlisted := [name for name in names if name not in listed]:
            self.warnings.append(f"{file} says nothing of {some(unlisted, 'of the inputs')}")
        return listed

    def ticket(self, name: str) -> CocoTicket:
        return self._tickets.get(name) or CocoTicket(self._catalogue, b"", b"[]")

    def write(self, name: str, path: str, outputs: Outputs) -> None:
        pieces = list(self._pieces(outputs))
        lists: dict[str, Iterable[Any]] = {
            "images": (msgspec.json.encode(piece.image) for piece in pieces),
            "annotations": (memoryview(piece.annotations)[1:-1] for piece in pieces),
        }
        with open(path, "wb") as file:
            for number, (key, text) in enumerate(self._fields.items()):
                file.write(b"%b%b: " % (b",\n" if number else b"{", msgspec.json.encode(key)))
                _write_list(file, lists[key]) if key in lists else file.write(text)
            file.write(b"}\n")

    def _pieces(self, outputs: Outputs) -> Iterator[_Piece]:
        for source in self._tickets:
            for output, text in zip(outputs.names.get(source, ()), outputs.pieces(source), strict=False):
                piece = msgspec.json.decode(text, type=_Piece)
                piece.image["file_name"] = output.removeprefix(self._bridge.there)
                yield piece


def _write_list(file: IO[bytes], parts: Iterable[Any]) -> None:
    file.write(b"[")
    for number, part in enumerate(filter(None, parts)):
        file.writelines([b",\n" if number else b"\n", part])
    file.write(b"]")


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


def _choose(bridges: list[Bridge], file: str, root: str, example: str) -> Bridge:
    """Between folders with the same file names, the one that the file's name or place points to."""
    if not bridges:
        raise PixmillError(f"{file}: none of its images, such as {example}, is in SRC")

    def fit(bridge: Bridge) -> tuple[bool, ...]:
        folders = bridge.there.split("/")[:-1]
        return (
            bridge.there == posixpath.join(posixpath.dirname(file), "") and f"{root}/".endswith(bridge.here),
            not bridge.there and f"{root}/".endswith(bridge.here),
            any(folder in file for folder in folders),
            "images" in folders,
        )

    best, *others = sorted(bridges, key=fit, reverse=True)
    if others and fit(others[0]) == fit(best):
        places = " or ".join(each.there or each.here for each in (best, others[0]))
        raise PixmillError(f"{file}: its images could be those in {places}; give their folder as SRC")
    return best


def _category(number: int, given: _Category) -> Category:
    bones = [(ends[0] - 1, ends[1] - 1) for ends in given.skeleton or () if len(ends) == 2]
    return Category(str(given.name or given.id), number, twins_of(given.keypoints or []), bones)


def twins_of(keypoints: list[Any]) -> tuple[int, ...]:
    """For each keypoint, the one whose name has the other side in it, or else itself."""
    names = [tuple(word.lower() for word in _WORD.findall(str(name))) for name in keypoints]
    places = {name: place for place, name in enumerate(names) if _SIDES.keys() & name}
    mirrored = (tuple(_SIDES.get(word, word) for word in name) for name in names)
    return tuple(places.get(name, place) for place, name in enumerate(mirrored))
