"""Sorting SRC's files into the inputs, what follows them, and the rest."""

import posixpath
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ..errors import Outage, PixmillError
from ..settings import Settings
from ..sources import Listing, Source
from ..sources.base import Spread
from .base import ONLY_PICTURES, LabelSet, Orphan, files_of, in_labels_folder, is_still, leave_behind, some
from .box_sets import AUTO, NONE, BoxSets
from .captions import CaptionSet, CaptionTicket, find_captions, read_classes
from .class_map import ClassMap
from .kinds import Kinds, is_metadata, is_text
from .labelling import Labelling
from .mask_names import Masks, speaks_of_masks
from .mask_search import find_masks
from .named_masks import take_named_masks
from .paths import Paths
from .sidecars import Sidecars, is_sidecar

if TYPE_CHECKING:
    from .converting.base import Conversion


def may_follow(name: str) -> bool:
    return is_text(name) or is_sidecar(name)


def find_labelling(
    source: Source,
    settings: Settings,
    dst: str | None,
    images: Listing,
    texts: Listing,
    only_pixels: bool,
    spread: Spread,
) -> Labelling:
    """Takes the masks out of `images`, and counts there as ignored each file that does not follow.

    With `only_pixels` nothing follows, as with --pack npy.
    """
    sidecars = Sidecars(source, texts.take(is_sidecar), images.names)
    finder = _Finder(Paths(source, dst), settings, images, texts)
    masks = finder.take_masks()
    finder.found.gaps = sidecars.gaps(images)
    is_array = settings.options.pack == "npy"
    if images.names and (only_pixels or (is_array and not settings.chain.needs_labels)):
        finder.leave_out(masks)
    elif images.names:
        finder.add_all(masks, sidecars, spread)
        if is_array:
            finder.found.warnings.append(_left_out("labels and masks that choose the tiles"))
    for name in *files_of(texts), *sorted(sidecars.unused):
        images.ignore(name)
    return finder.found


def _left_out(what: str) -> str:
    return f"--pack npy leaves out the {what}; to keep them, use --pack tar"


class _Finder:
    def __init__(self, paths: Paths, settings: Settings, images: Listing, texts: Listing) -> None:
        self._paths, self._settings, self._options = paths, settings, settings.options
        self._images, self._texts, self.found = images, texts, Labelling()
        if self._options.class_map:
            self.found.class_map, self.found.renumbers = ClassMap.read(self._options.class_map), True
        words = {each.lower() for each in self._options.labels}
        if NONE in words and len(words) > 1:
            raise PixmillError("--labels none cannot be given with other --labels")
        self._is_off, self._is_auto = NONE in words, AUTO in words or not words
        self._has_texts = bool(texts.names or texts.unreadable) and not self._is_off

    @cached_property
    def _kinds(self) -> Kinds:
        return Kinds(self._paths.source, self._images, self._texts)

    def take_masks(self) -> list[Masks]:
        """Those that were named come first, but are paired last, when only images are left."""
        given = [path for path in self._options.masks if path.lower() != NONE]
        named = [take_named_masks(path, self._paths, self._images) for path in given]
        folders = [each.folder for each in named if each.stamps and each.outside]
        if len(set(folders)) < len(folders):
            raise PixmillError("two folders of masks have one name, and so one place in DST; rename one")
        found = []
        if not self._is_off and len(given) == len(self._options.masks):
            found = find_masks(self._paths.source, self._images, self._options.max_pixels)
            found.sort(key=lambda part: part.rule.mask)
        if not self._images.names:
            return []
        parts = [part for each in named for part in each.paired(self._images.names)] + found
        self.found.mask_folders = {name.partition("/")[0] for part in parts for name in part.stamps}
        return parts

    def add_all(self, masks: list[Masks], sidecars: Sidecars, spread: Spread) -> None:
        found = self.found
        asked = [each for each in self._options.labels if each.lower() not in (AUTO, NONE)]
        boxes = BoxSets(self._paths, self._settings, self._images, self._texts, found)
        boxes.add(asked, self._kinds if self._is_auto and self._has_texts else None)
        self._check_reach(has_labels=any(each.minds_its_folders for each in found.sets))
        found.has_boxes = bool(found.sets)
        for each in found.sets if found.class_map else ():
            each.map_classes(found.class_map, self._paths.source, spread)
        folders = self._convert(spread).folders if self._options.labels_to else None
        if found.unasked:
            found.clips = {name for name in self._images.names if not is_still(name)}
        mask_sets = self._mask_sets(masks, folders) if masks else []
        found.sets += mask_sets
        if self._has_texts:
            self._add_texts()
        if not self._is_off:
            found.sets += map(CaptionSet, sidecars.tickets(self._images.names, mask_sets))
        found.warnings += (warning for each in found.sets for warning in each.warnings)

    def _convert(self, spread: Spread) -> "Conversion":
        from .converting import convert

        found = self.found
        target = convert(
            self._paths.source, spread, found.sets, found.unasked, self._images.names, self._options
        )
        found.sets, found.unasked, found.places = [target], [], target.places()
        found.renumbers = True
        if bare := [name for name in filter(is_still, self._images.names) if not target.ticket(name)]:
            found.dropped = dict.fromkeys(bare, "labels-to: it is unlabelled, and would pass for background")
            found.places |= {name: f"./{name}" for name in bare}
            found.warnings.append(f"dropped as unlabelled: {some(bare, 'of the images')}")
        return target

    def leave_out(self, masks: list[Masks]) -> None:
        self._check_reach(has_labels=False)
        left = sorted({name for part in masks if not part.outside for name in part.stamps})
        for name in left:
            self._images.ignore(name)
        if not self._options.pack:
            return
        examples = {"masks": left}
        if self._has_texts:
            kinds = self._kinds
            if kinds.yolo_file:
                from .yolo_set import ignore_caches

                ignore_caches(self._images)
            labels = [kinds.yolo_file, *kinds.coco_files(), *kinds.unread(self._texts)]
            captions = self._take_captions()
            examples["labels"] = list(filter(None, labels))
            examples["captions"] = sorted({each.name for tickets in captions for each in tickets.values()})
            for name in examples["captions"]:
                self._images.ignore(name)
            examples["captions"] = [name for name in examples["captions"] if name not in examples["labels"]]
            examples["metadata"] = list(filter(is_metadata, self._texts.names))
        for what, names in examples.items():
            if names:
                self.found.warnings.append(_left_out(f"{what}, such as {names[0]}"))

    def _check_reach(self, has_labels: bool) -> None:
        """A YOLO set answers for its `labels` folders itself, image by image."""
        lost = {name: fault for name, fault in self._images.unreadable.items() if speaks_of_masks(name)}
        # A folder of links that all lead nowhere is out of reach too.
        read = set(map(posixpath.dirname, self._images.names)) if lost else set()
        for name, fault in lost.items():
            is_ours = posixpath.dirname(name) not in read and not (has_labels and in_labels_folder(name))
            if is_ours and fault.is_outage and not self._is_off:
                raise Outage(f"{name}: {fault.cause}. It may hold labels or masks; {ONLY_PICTURES}")

    def _mask_sets(self, parts: list[Masks], folders: tuple[str, str, str] | None) -> Sequence[LabelSet]:
        from .masks import mask_sets, rehouse

        stills = list(filter(is_still, self._images.names))
        used = {part.of_image[name] for part in parts for name in stills if name in part.of_image}
        unused = {name: part for part in parts for name in part.stamps if name not in used}
        if unused:
            self.found.warnings.append(f"no image was found for {some(sorted(unused), 'of the masks')}")
            self.found.orphans += map(Orphan, sorted(unused))
        for name, part in unused.items():
            if not part.outside:
                self._images.ignore(name)
        sets = mask_sets(parts, stills, self._options)
        if self.found.class_map:
            from .mask_classes import map_classes

            sets = map_classes(sets, self.found, self._paths.source, self._images)
        if folders:
            rehouse(sets, *folders)
        return sets

    def _add_texts(self) -> None:
        from .metadata import MetadataSet, has_file_names

        found, source = self.found, self._paths.source
        unread = self._kinds.unread(self._texts)
        if unread and self._settings.chain.may_move:
            if not found.sets:
                raise PixmillError(
                    f"{unread[0]} holds labels of a kind that cannot be moved with the pixels. Convert "
                    f"them to YOLO or COCO, name other labels with --labels or --masks, or {ONLY_PICTURES}"
                )
            leave_behind(set(unread), self._texts, self._images)
        captions = self._take_captions()
        found.sets += map(CaptionSet, captions)
        tables = self._texts.take(lambda name: is_metadata(name) and has_file_names(source, name))
        if tables.names:
            members = {each.member for tickets in captions for each in tickets.values()}
            member = "metadata.json" if "json" in members else "json"
            in_shard = member if self._options.pack else None
            found.sets.append(MetadataSet(source, tables, self._images, in_shard, found.tickets))
        followed = {*tables.names, *(each.name for tickets in captions for each in tickets.values())}
        if lost := self._kinds.unopened():
            found.warnings.append(f"{lost[0]}; any labels in it are left behind")
        if left := [name for name in unread if name not in followed]:
            found.warnings.append(f"left behind: {some(left, 'of a kind of label that is not read')}")

    def _take_captions(self) -> list[dict[str, CaptionTicket]]:
        """A pack writes each sample's class itself, from its `.cls` file."""
        if self._kinds.yolo_file:
            labels = {name for name in files_of(self._texts) if name.lower().endswith(".txt")}
            leave_behind(labels, self._texts, self._images)
        captions = find_captions(self._settings, self._images, self._texts)
        if self._options.labels_to == "yolo":  # in a shard, `txt` is the rows
            for ticket in captions.get("txt", {}).values():
                ticket.member = "caption.txt"
        if self._options.pack:
            self.found.classes = read_classes(self._paths.source, self._images, captions.pop("cls", {}))
        elif self.found.class_map:
            self.found.class_files = captions.get("cls", {})
            self.found.classes = read_classes(self._paths.source, self._images, self.found.class_files)
        return list(captions.values())
