"""--class-map, for the classes of whole inputs: their folders and their `.cls` files."""

from dataclasses import replace

from .classes import Classes, find_classes
from .errors import PixmillError
from .labels.base import some
from .labels.captions import NO_CLASS
from .labels.class_lists import read_class_names
from .labels.class_map import ClassMap
from .labels.labelling import Labelling
from .options import Options
from .repacking import EarlierPacks
from .sources import Listing, Source


def map_classes(source: Source, listing: Listing, labelling: Labelling, options: Options) -> Classes:
    """Returns the classes of a pack. `labelling` learns which inputs move, and which are dropped."""
    class_map = labelling.class_map
    if labelling.has_positions:  # numbers are then the masks'
        class_map = class_map.of_names()
    found = find_classes(
        source, listing, labelling, EarlierPacks.among(listing), replace(options, classes=None)
    )
    numbers, names = _renumbering(found, class_map, options.classes)
    titles = dict(enumerate(found.names))
    for name in listing.names:
        _, old = found.locate(name)
        if (new := numbers.get(old, old)) is None:
            labelling.dropped[name] = f"class-map: its class is {titles.get(old, old)}"
            labelling.places[name] = f"./{name}"  # another class may take its folder
            continue
        title = class_map.changes.get(titles[old]) or names[new] if old in titles else None
        if title and title != titles[old] and found.layout.class_of(name) == titles[old] and not options.pack:
            labelling.places[name] = found.layout.renamed(name, _as_folder(title, class_map))
        if ticket := labelling.class_files.get(name):
            stated = labelling.classes[name]
            if (result := title if isinstance(stated, str) else new) != stated:
                ticket.content = str(result).encode()

    def mapped(given: dict[str, int]) -> dict[str, int]:
        return {
            key: NO_CLASS if (new := numbers.get(old, old)) is None else new for key, old in given.items()
        }

    return Classes(names, found.layout, mapped(found.of_folder), mapped(found.of_input))


def _renumbering(
    found: Classes, class_map: ClassMap, file: str | None
) -> tuple[dict[int, int | None], list[str]]:
    """Each class's new number, and the names by those. `file` is that of --classes."""
    if not found.names:
        return class_map.use_numbers() if found.of_input else {}, read_class_names(file) if file else []
    changed, titles = class_map.renumbering(dict(enumerate(found.names)), closes_gaps=True)
    numbers, names = {old: changed.get(old, old) for old in range(len(found.names))}, list(titles.values())
    if file:
        order = read_class_names(file)
        if lacking := sorted(set(names) - set(order)):
            raise PixmillError(f"--classes lacks {some(lacking, 'of the classes that --class-map gives')}")
    elif found.names == sorted(found.names) and class_map.of_names() == class_map:
        order = sorted(names)
    else:
        return numbers, names
    places = {name: place for place, name in enumerate(order)}
    return {old: new if new is None else places[names[new]] for old, new in numbers.items()}, order


def _as_folder(name: str, class_map: ClassMap) -> str:
    if name.startswith(".") or "/" in name or "\\" in name:
        raise PixmillError(f"{class_map.file}: {name} cannot be the name of a class's folder")
    return name
