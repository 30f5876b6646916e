"""The classes of a pack, and its splits."""

import json
import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from .codecs.formats import CSV, format_of
from .errors import Outage, PixmillError
from .labels.base import SPLITS, read_text, some
from .labels.labelling import Labelling
from .options import Options
from .sources import Listing, Source, is_archive, open_source
from .storage.places import is_clutter
from .storage.urls import is_url, redacted

NO_CLASS = -1
_READ_TOGETHER, _MOST_DIGITS = 256, 7


@dataclass(frozen=True)
class Classes:
    names: list[str]
    splits: frozenset[str]
    """The top folders that are splits."""
    of_folder: dict[str, int]
    of_input: dict[str, int]
    """Of those that have a `.cls` file."""

    def number(self, name: str) -> int:
        return self.of_input.get(name, self.of_folder.get(_folder(_place(name), self.splits), NO_CLASS))

    def split(self, name: str) -> str:
        """Empty for an input that lies in none."""
        top = _place(name).partition("/")[0]
        return top if top in self.splits else ""


def find_classes(source: Source, listing: Listing, labelling: Labelling, options: Options) -> Classes:
    """From all of SRC, so that choosing inputs changes no number."""
    lost = (name for name, fault in listing.unreadable.items() if fault.is_outage and name != "./")
    places = set(map(_place, {name[: name.rfind("/") + 1] for name in (*listing.names, *lost)}))
    splits = _splits(places)
    stated = _stated_classes(source, labelling.class_files)
    homes = {(_folder(_place(name), splits), each) for name, each in stated.items()}
    folders = {_folder(place, splits) for place in places} - {folder for folder, _ in homes} - {""}
    own = folders | {each for _, each in homes if isinstance(each, str)}
    titles = _titles(homes)
    if options.classes:
        names = _read_names(options.classes)
        titles = {number: title for number, title in titles.items() if title in names}
        stated = {name: titles.get(each, each) for name, each in stated.items()}
        beyond = {each for each in stated.values() if isinstance(each, int) and each >= len(names)}
        if lacking := [*sorted(own - set(names)), *map(str, sorted(beyond))]:
            raise PixmillError(f"{redacted(options.classes)}: lacks {some(lacking, 'of the classes in SRC')}")
    elif folders and not splits and posixpath.basename(source.root).lower() in SPLITS:
        names = sorted(own | (set(_classes_of_other_splits(source)) - labelling.mask_folders - {""}))
    elif titles and not own:
        names = [titles.get(number, str(number)) for number in range(max(map(int, titles)) + 1)]
    else:
        names = sorted(own)
    numbers = {name: number for number, name in enumerate(names)}
    of_input = {name: numbers[each] if isinstance(each, str) else each for name, each in stated.items()}
    return Classes(names, splits, {folder: numbers[folder] for folder in folders}, of_input)


def _titles(homes: set[tuple[str, int | str]]) -> dict[int | str, str]:
    """The name of each stated number, where each has a folder of its own."""
    titles: dict[int | str, str] = {
        each: folder for folder, each in homes if folder and isinstance(each, int) and each >= 0
    }
    return titles if len(set(titles.values())) == len(homes) else {}


def _place(name: str) -> str:
    """Its folder, without those that only keep the members of two archives apart."""
    return "".join(f"{folder}/" for folder in name.split("/")[:-1] if not is_archive(folder))


def _splits(places: set[str]) -> frozenset[str]:
    """Among other folders, `train` is a class: unless there are several splits, with folders in them."""
    tops = {place.partition("/")[0] for place in places} - {""}
    named = frozenset(top for top in tops if top.lower() in SPLITS)
    nested = named & {place.partition("/")[0] for place in places if place.count("/") > 1}
    return named if named == tops or (nested and len(named) > 1) else frozenset()


def _folder(name: str, splits: frozenset[str]) -> str:
    """The one that tells its class."""
    top, slash, rest = name.partition("/")
    if splits:
        return _folder(rest, frozenset()) if top in splits else ""
    return top if slash else ""


def _stated_classes(source: Source, files: dict[str, tuple[str, int]]) -> dict[str, int | str]:
    """A number, or else a name."""
    stated: dict[str, int | str] = {}
    inputs = list(files)
    inputs = [inputs[index] for index in source.order([file for file, _ in files.values()])]
    for start in range(0, len(inputs), _READ_TOGETHER):
        batch = {name: files[name] for name in inputs[start : start + _READ_TOGETHER]}
        sizes = dict(batch.values())
        with source.fetching(list(sizes), list(sizes.values())):
            for name, (file, _) in batch.items():
                text = read_text(source, file).strip() or str(NO_CLASS)
                if "\n" in text or (text.removeprefix("-").isdecimal() and len(text) > _MOST_DIGITS):
                    raise PixmillError(f"{file}: must hold one class, as a name or a number below 10 million")
                stated[name] = max(int(text), NO_CLASS) if text.removeprefix("-").isdecimal() else text
    return stated


def _read_names(path: str) -> list[str]:
    shown, file = redacted(path), open_source(path)
    if not file.only:
        raise PixmillError(f"{shown}: is a folder; give --classes a pack's index.json, or a list of names")
    text = read_text(file, file.only)
    if path.lower().endswith(".json"):
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise PixmillError(f"{shown}: is not JSON: {error}") from None
        names = fields.get("classes") if isinstance(fields, dict) else fields
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise PixmillError(f"{shown}: has no list of `classes`, as a pack's index.json has")
    else:
        names = list(filter(None, map(str.strip, text.splitlines())))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise PixmillError(f"{shown}: lists the class {repeated[0]} twice")
    return names


def _classes_of_other_splits(source: Source) -> Iterator[str]:
    above, own = posixpath.split(source.root)
    try:
        if is_url(above) or not os.path.isdir(above):
            yield from (
                _folder(_place(name), frozenset()) for name in _inputs_beside(above, own) if "/" in name
            )
            return
        for split in os.listdir(above):
            if split != own and split.lower() in SPLITS and not os.path.isfile(path := f"{above}/{split}"):
                yield from (name for name in os.listdir(path) if _is_class(path, name))
    except OSError as error:
        raise Outage(
            f"{error.filename}: {error.strerror}. The class numbers depend on it; fix them with --classes"
        ) from None


def _inputs_beside(above: str, own: str) -> Iterator[str]:
    """Those of the other splits in an archive or a store. A store may hold more, so each is asked for."""
    others = {spell(name) for name in SPLITS for spell in (str.lower, str.title, str.upper)} - {own}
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
