"""The classes of a pack, and its splits."""

import os
import posixpath
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from .codecs.formats import CSV, format_of
from .errors import Outage, PixmillError
from .labels.base import some
from .labels.captions import NO_CLASS
from .labels.class_lists import read_class_names
from .labels.labelling import Labelling
from .options import Options
from .repacking import EarlierPacks
from .sources import Listing, Source, is_archive, open_source
from .splits import SPLIT_FOLDER, SPLIT_NAMES
from .storage.places import is_clutter
from .storage.urls import is_url, redacted

"""With COCO's year, if any."""

Place: TypeAlias = tuple[str, ...]
"""The folders that a file lies in."""


class Layout(NamedTuple):
    """Which of a file's folders tells its split, and which its class."""

    splits: frozenset[str] = frozenset()
    split_depth: int = 0
    class_depth: int = 0

    def split(self, place: Place) -> str:
        folder = _folder_at(self.split_depth, place)
        return folder if folder in self.splits else ""

    def class_of(self, name: str) -> str:
        return self.class_folder(_place(name))

    def renamed(self, name: str, folder: str) -> str:
        """With another class folder."""
        parts = name.split("/")
        parts[[n for n, part in enumerate(parts) if not is_archive(part)][self.class_depth]] = folder
        return "/".join(parts)

    def class_folder(self, place: Place) -> str:
        return "" if self.splits and not self.split(place) else _folder_at(self.class_depth, place)


@dataclass(frozen=True)
class Classes:
    names: list[str]
    layout: Layout
    of_folder: dict[str, int]
    of_input: dict[str, int]
    """Of those that have a `.cls` file."""
    _known: dict[str, tuple[str, int]] = field(default_factory=dict)

    def locate(self, name: str) -> tuple[str, int]:
        """An input's split, which is empty if it lies in none, and its class."""
        folder = name[: name.rfind("/") + 1]
        if folder not in self._known:
            place = _place(folder)
            number = self.of_folder.get(self.layout.class_folder(place), NO_CLASS)
            self._known[folder] = self.layout.split(place), number
        split, number = self._known[folder]
        return split, self.of_input.get(name, number)


def find_classes(
    source: Source, listing: Listing, labelling: Labelling, packs: EarlierPacks, options: Options
) -> Classes:
    """From all of SRC, so that choosing inputs changes no number."""
    if options.labels_to:  # --classes then numbers the classes of the labels
        options = replace(options, classes=None)
    places = _places(listing)
    layout, given = _layout(places), read_class_names(options.classes) if options.classes else []
    stated = {name: packs.class_of(name, each) for name, each in labelling.classes.items()}
    root = source.root if is_url(source.root) else os.path.abspath(source.root)
    is_split = not (layout.splits or options.classes) and SPLIT_FOLDER.fullmatch(posixpath.basename(root))

    def beside(wrapper: Place) -> set[str]:
        others = _classes_of_other_splits(root, wrapper) if is_split else ()
        return set(others) - labelling.mask_folders - {""}

    layout, wrapper = _unwrapped(layout, places, [*given, *labelling.class_map.changes], beside)
    homes = {(layout.class_folder(_place(name)), each) for name, each in stated.items()}
    folders = set(map(layout.class_folder, places)) - {folder for folder, _ in homes} - {""}
    own = folders | {each for _, each in homes if isinstance(each, str)}
    titles = _titles(homes)
    if options.classes:
        names = given
        titles = {number: title for number, title in titles.items() if title in names}
        stated = {name: titles.get(each, each) for name, each in stated.items()}
        beyond = {each for each in stated.values() if isinstance(each, int) and each >= len(names)}
        if lacking := [*sorted(own - set(names)), *map(str, sorted(beyond))]:
            raise PixmillError(f"{redacted(options.classes)}: lacks {some(lacking, 'of the classes in SRC')}")
    elif packs.classes:
        names = packs.classes + sorted(own.difference(packs.classes))
    elif folders and is_split:
        names = sorted(own | beside(wrapper))
    elif titles and not own:
        names = [titles.get(number, str(number)) for number in range(max(map(int, titles)) + 1)]
    else:
        names = sorted(own)
    numbers = {name: number for number, name in enumerate(names)}
    of_input = {name: numbers[each] if isinstance(each, str) else each for name, each in stated.items()}
    return Classes(names, layout, {folder: numbers[folder] for folder in folders}, of_input)


def layout_of(listing: Listing) -> Layout:
    return _layout(_places(listing))


def _places(listing: Listing) -> set[Place]:
    lost = (name for name, fault in listing.unreadable.items() if fault.is_outage and name != "./")
    return set(map(_place, {name[: name.rfind("/") + 1] for name in (*listing.names, *lost)}))


def _unwrapped(
    layout: Layout, places: set[Place], given: list[str], beside: Callable[[Place], set[str]]
) -> tuple[Layout, Place]:
    """Folders that only wrap the classes, as in `images/cat` and `images/dog`, are none. Returns them too."""
    places = set(filter(layout.class_folder, places))
    deeper, wrapper = layout, tuple[str, ...]()
    while places and "" not in (names := set(map(deeper.class_folder, places))):
        if len(names) > 1 or not names.isdisjoint(given) or beside(wrapper) - names:
            return deeper, wrapper
        deeper, wrapper = deeper._replace(class_depth=deeper.class_depth + 1), (*wrapper, *names)
    return layout, ()


def _titles(homes: set[tuple[str, int | str]]) -> dict[int | str, str]:
    """The name of each stated number, where each has a folder of its own."""
    titles: dict[int | str, str] = {
        each: folder for folder, each in homes if folder and isinstance(each, int) and each >= 0
    }
    return titles if len(set(titles.values())) == len(homes) else {}


def _place(name: str) -> Place:
    """Without the folders that only keep the members of two archives apart."""
    return tuple(folder for folder in name.split("/")[:-1] if not is_archive(folder))


def _folder_at(depth: int, place: Place) -> str:
    return place[depth] if depth < len(place) else ""


def _layout(places: set[Place]) -> Layout:
    """Splits lie at the top, or in folders that hold all the inputs, or in each class."""
    depth, places = 0, places - {()}
    while True:
        splits = _splits(places)
        if splits and (not depth or len(splits) > 1):
            return Layout(splits, depth, depth + 1)
        if len({place[0] for place in places}) != 1:
            break
        depth, places = depth + 1, {place[1:] for place in places} - {()}
    splits = frozenset(_folder_at(1, place) for place in places)
    if len(splits) > 1 and all(map(SPLIT_FOLDER.fullmatch, splits)):
        return Layout(splits, depth + 1, depth)
    return Layout()


def _splits(places: set[Place]) -> frozenset[str]:
    """Among other folders, `train` is a class: unless there are several splits, with folders in them."""
    tops = {place[0] for place in places}
    named = frozenset(filter(SPLIT_FOLDER.fullmatch, tops))
    has_folders = any(place[0] in named and len(place) > 1 for place in places)
    return named if named == tops or (has_folders and len(named) > 1) else frozenset()


def _classes_of_other_splits(root: str, wrapper: Place) -> Iterator[str]:
    (above, own), depth = posixpath.split(root), len(wrapper)
    try:
        if is_url(above) or not os.path.isdir(above):
            places = map(_place, _inputs_beside(above, own))
            yield from (_folder_at(depth, place) for place in places if place[:depth] == wrapper)
            return
        for split in os.listdir(above):
            path = os.path.join(above, split, *wrapper)
            is_other = split != own and SPLIT_FOLDER.fullmatch(split)
            if is_other and os.path.lexists(path) and not os.path.isfile(path):
                yield from (name for name in os.listdir(path) if _is_class(path, name))
    except OSError as error:
        raise Outage(
            f"{error.filename}: {error.strerror}. The class numbers depend on it; fix them with --classes"
        ) from None


def _inputs_beside(above: str, own: str) -> Iterator[str]:
    """Those of the other splits in an archive or a store. A store may hold more, so each is asked for."""
    year = own.lstrip(string.ascii_letters)
    spellings = str.lower, str.title, str.upper
    others = {spell(name) + year for name in SPLIT_NAMES for spell in spellings} - {own}
    if any(map(is_archive, above.split("/"))):
        paths = (name.partition("/") for name in open_source(above).scan(_is_input).names)
        yield from (rest for split, _, rest in paths if split in others)
    elif is_url(above):
        for split in sorted(others):
            yield from open_source(f"{above}/{split}").scan(_is_input).names


def _is_class(split: str, name: str) -> bool:
    """A folder with an input in it, or one that cannot be looked into."""
    path, errors = f"{split}/{name}", list[OSError]()
    if is_clutter(f"{name}/") or os.path.isfile(path):
        return False
    for _, folders, files in os.walk(path, onerror=errors.append):
        folders[:] = [each for each in folders if not is_clutter(f"{each}/")]
        if any(_is_input(file) or is_archive(file) for file in files):
            return True
    return bool(errors) and not _is_input(name)


def _is_input(name: str) -> bool:
    return format_of(name) not in (None, CSV) and not is_clutter(name)
