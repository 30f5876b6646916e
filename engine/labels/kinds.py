"""Which kinds of label SRC's text files hold, judged by their names and by a sample of them."""

import json
import posixpath
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse

from ..codecs.formats import format_of
from ..errors import Outage, PixmillError
from ..sources import Listing, Source
from .base import base_stem, evenly, in_labels_folder, read_file, stamps, stem
from .document_formats import DocumentFormat
from .mask_names import core

CAPTIONS = (".txt", ".caption", ".json", ".cls", ".cls2", ".text", ".tags", ".transcript")
YOLO_FILES = (".txt", ".yaml", ".yml", ".names", ".labels", ".data")
_TEXTS = (*CAPTIONS, *YOLO_FILES, ".xml", ".jsonl", ".csv")

_SAMPLE, _MOST_OPENED = 8, 32
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_GAP = r'[ \t,;"]++'
_WORD, _MORE, _END = rf"(?:\w++{_GAP})?", rf"(?:{_GAP}{_NUMBER})", r'[ \t,;"\r]*+$'
_YEARS = rf"(?:(?:19|20)\d\d\b(?:{_GAP})?){{4}}"
_ROW = re.compile(
    rf"""^[ \t"]*+ (?!{_WORD}{_YEARS})
        (?: {_WORD}{_NUMBER}{_MORE}{{7}} (?![^\s,;"])
        | {_WORD}{_NUMBER}{_MORE}{{3,6}} {_END}
        | {_NUMBER}{_MORE}{{3,6}} {_GAP}[^\s,;]++ {_END}
    )""".encode(),
    re.MULTILINE | re.VERBOSE,
)
"""Eight numbers, or four with one word at most. Captions hold runs of sizes and years, among more words."""
_POSITIONS = {
    ".txt": _ROW,
    ".xml": re.compile(rb"<(?:bndbox|robndbox|polygon|polyline|box|points)[ >]|<annotations?>"),
    ".json": re.compile(
        rb'"(?:shapes|bbox(?:es)?|boxes|box2d|points|polygons?|keypoints|landmarks|segmentation)"\s*:\s*[\[{]'
        rb'|"(?:shape_attributes|rectanglelabels|polygonlabels|x_?min)"\s*:'
    ),
    ".csv": re.compile(rb"\A.*\b(?:x_?min|bbox\w*|region_shape_attributes)\b", re.IGNORECASE),
}
_POSITIONS[".jsonl"] = _POSITIONS[".json"]
_COCO_NAME = re.compile("annotations|instances|coco", re.IGNORECASE)
_FILE_NAME = re.compile(rb'"file_name"\s*:\s*("(?:[^"\\]|\\.)*")')
_MENTION = re.compile(rb"""[^\s"'<>,;/\\]+""")
_HEAD = 1 << 20


def is_text(name: str) -> bool:
    return name.lower().endswith(_TEXTS)


def is_metadata(name: str) -> bool:
    return posixpath.basename(name) in ("metadata.jsonl", "metadata.csv")


def is_coco(content: bytes) -> bool:
    return b'"annotations"' in content and b'"images"' in content


def holds_positions(name: str, content: bytes) -> bool:
    pattern = _POSITIONS.get(_suffix(name))
    return bool(pattern and pattern.search(content[:_HEAD].removeprefix(BOM_UTF8)))


class Kinds:
    def __init__(self, source: Source, images: Listing, texts: Listing) -> None:
        self._source, self._images, self._stamps = source, images, stamps(texts)
        self._contents: dict[str, bytes] = {}
        self._panoptic: list[str] = []
        self._faults: dict[str, str] = {}
        self._stems = {base_stem(name) for name in images.names}
        self.paired: dict[str, list[str]] = defaultdict(list)
        """By suffix, the files that have an image's name, in whatever folder."""
        self._others = []
        for name in self._stamps:
            base = base_stem(name)
            if (base in self._stems or stem(base) in self._stems) and not is_metadata(name):
                self.paired[_suffix(name)].append(name)
            else:
                self._others.append(name)
        self._others.sort(key=lambda name: -self._stamps[name].size)

    @cached_property
    def yolo_file(self) -> str | None:
        """One that shows the set to be YOLO."""
        placed = [name for name in self.paired[".txt"] if in_labels_folder(name)]
        sample = self._sample(placed) or self._sample(self.paired[".txt"])
        if found := next((name for name in sample if _has_yolo_rows(self._read(name))), None):
            return found
        is_described = any(name.endswith((".names", "data.yaml", "dataset.yaml")) for name in self._others)
        if sample:  # where they lie shows it, and their reader will say what is wrong with them
            return sample[0] if placed and is_described and not self._with_positions(sample) else None
        background = placed or (self.paired[".txt"] if is_described else [])
        return background[0] if background else None

    def caption_among_yolo(self) -> str | None:
        """A text beside its image, where the YOLO rows lie beside theirs too."""
        if not self.yolo_file or in_labels_folder(self.yolo_file):
            return None
        sample = self._sample(self.paired[".txt"])
        return next((name for name in sample if re.match(rb"\s*[^\W\d]", self._read(name))), None)

    def may_hold(self, format: DocumentFormat, files: list[str]) -> bool:
        """A quick look, which spares most sets of captions or YOLO rows the pairing."""
        groups = defaultdict(list)
        for name in files:
            folder, _, base = name.rpartition("/")
            groups["" if folder in self._folders else folder, base_stem(base) in self._stems].append(name)
        return any(self.look_like(format, groups[key]) for key in evenly(list(groups), _MOST_OPENED))

    def look_like(self, format: DocumentFormat, files: list[str]) -> bool:
        """Whether files that lie and end alike have that format."""
        sample = list(map(self._read, self._sample(files)))
        if format.is_home(files[0]):
            return not any(map(_has_yolo_rows, sample))
        return any(map(format.signature.search, sample))

    def coco_files(self) -> dict[str, bool]:
        """Each with whether it lists an image of SRC."""
        jsons = [name for name in self._others if _suffix(name) == ".json"]
        named = [name for name in jsons if _COCO_NAME.search(posixpath.basename(name))]
        found = self._cocos(jsons[:_MOST_OPENED])
        if found or self._cocos(evenly(named, _SAMPLE)):  # there may be one for each of many folders
            bases = {posixpath.basename(name) for name in [*found, *named]}
            found |= self._cocos(
                [each for each in jsons if posixpath.basename(each) in bases and each not in found]
            )
        return dict(sorted(found.items()))

    def unread(self, left: Listing) -> list[str]:
        """Those of the files left that hold positions, of a kind that is not read."""
        known = self._stamps.keys() - left.names
        found = [name for name in self._panoptic if name not in known]
        for suffix, names in self.paired.items():
            if suffix in _POSITIONS and not (suffix == ".txt" and self.yolo_file):
                by_place = defaultdict(list)
                for name in filterfalse(known.__contains__, names):
                    is_beside = posixpath.dirname(name) in self._folders
                    by_place[base_stem(name) in self._stems, is_beside].append(name)
                for group in by_place.values():
                    if self._with_positions(self._sample(group)):
                        found += group
        others = [name for name in self._others if _suffix(name) in _POSITIONS and name not in known]
        tables = [name for name in others if is_metadata(name)]
        for name in self._with_positions(dict.fromkeys([*others[:_MOST_OPENED], *evenly(tables, _SAMPLE)])):
            if not is_coco(self._read(name)) and self._names_an_image(name):
                found.append(name)
        return list(dict.fromkeys(found))

    def unopened(self) -> list[str]:
        """Why each file that belongs to no one image, and may hold labels, could not be read."""
        return [self._faults[name] for name in self._others if name in self._faults]

    def _cocos(self, names: list[str]) -> dict[str, bool]:
        found = {}
        for name in names:
            content = self._whole(name)
            self._contents[name] = content[:_HEAD]
            if is_coco(content) and b'"segments_info"' in content:
                self._panoptic.append(name)
            elif is_coco(content) and _FILE_NAME.search(content):
                found[name] = any(self._is_image(each[1]) for each in _FILE_NAME.finditer(content))
            elif _COCO_NAME.search(posixpath.basename(name)) and content.count(b"{") > content.count(b"}"):
                found[name] = True  # it is cut short, and its reader will say so
        return found

    def _is_image(self, quoted: bytes) -> bool:
        with suppress(ValueError):
            return base_stem(json.loads(quoted).replace("\\", "/")) in self._stems
        return False

    @cached_property
    def _folders(self) -> set[str]:
        return set(map(posixpath.dirname, self._images.names))

    def _names_an_image(self, name: str) -> bool:
        """In its text, or in its own name, as `a_1_polygons.json` and `gt_a_1.txt` do."""
        words = (each.decode(errors="replace") for each in _MENTION.findall(self._read(name)))
        if any(stem(word) in self._stems for word in words if format_of(word)):
            return True
        return core(base_stem(name).removeprefix("gt_")) in self._cores

    @cached_property
    def _cores(self) -> set[str]:
        return set(map(core, self._stems))

    def _with_positions(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if holds_positions(name, self._read(name))]

    def _sample(self, names: list[str]) -> list[str]:
        """Of those that hold something."""
        filled = evenly([name for name in names if self._stamps[name].size], _SAMPLE)
        return [name for name in filled if self._read(name).strip()]

    def _read(self, name: str) -> bytes:
        """Its beginning."""
        if name not in self._contents:
            self._contents[name] = self._whole(name)[:_HEAD]
        return self._contents[name]

    def _whole(self, name: str) -> bytes:
        """A file that cannot be read stops the run only if its name speaks of labels."""
        try:
            content = read_file(self._source, name)
        except PixmillError as error:
            # The damaged label of one image fails that image, when it is read for it.
            is_alone = not isinstance(error, Outage) and base_stem(name) in self._stems
            if not is_alone and (_COCO_NAME.search(name) or in_labels_folder(name)):
                raise
            self._faults[name] = str(error)
            return b""
        # Labels in UTF-16 must be noticed, so that their reader can refuse them.
        is_utf16 = content.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
        return content[2:].replace(b"\0", b"") if is_utf16 else content


def _has_yolo_rows(content: bytes) -> bool:
    from .yolo_rows import row_cells

    for line in content.decode("utf-8-sig", "replace").splitlines():
        with suppress(ValueError):
            kind, *values = map(float, row_cells(line))
            are_shares = len(values) >= 4 and all(-0.5 <= value <= 1.5 for value in values[:4])
            # Without a fraction, it is likelier a row of flags for several classes.
            if kind.is_integer() and are_shares and not all(map(float.is_integer, values)):
                return True
    return False


def _suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()
