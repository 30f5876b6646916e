"""The masks that --masks names."""

import posixpath
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..errors import Outage, PixmillError, naming
from ..sources import Listing, Source
from ..storage.places import relative
from ..storage.urls import redacted
from .base import Stamp, files_of, is_still, leave_behind, stamps, stem
from .mask_names import MOST_RULES, Images, Masks, Rule
from .paths import Paths

_ENDINGS = ("_mask", "_label", "_seg", "_segmentation")
"""Of the masks that `--masks SRC` names."""
_RULES_COMPARED = 8


class NamedMasks(NamedTuple):
    shown: str
    folder: str
    """In DST."""
    stamps: dict[str, Stamp]
    outside: Source | None = None

    def paired(self, images: list[str]) -> list[Masks]:
        """Each split, and each ending, may have a rule of its own."""
        index, left = Images(images), list(self.stamps)
        parts: list[Masks] = []
        with naming(self.shown):
            while len(parts) < MOST_RULES and (rules := list(index.rules(left))):
                rule, pairs = _best(rules, images, left)
                # More masks for the same images, in another folder, are likelier another split's than theirs.
                elsewhere = (part for part in parts if part.rule.mask.folders != rule.mask.folders)
                if any(not pairs.keys().isdisjoint(part.of_image) for part in elsewhere):
                    break
                parts.append(Masks(rule, pairs, self.stamps, self.folder, self.outside))
                used = set(pairs.values())
                left = [name for name in left if name not in used and not rule.claims(stem(name))]
            if not parts:
                example = f"{stem(images[0])}_mask.png"
                raise PixmillError(f"holds no mask with the name of an image, such as {example}")
        return parts


def take_named_masks(path: str, paths: Paths, images: Listing) -> NamedMasks:
    """Those in SRC are taken out of `images`."""
    shown, inner = redacted(path), paths.name_in_src(path)
    if inner == "":
        return NamedMasks(shown, "", stamps(images.take(lambda name: stem(name).endswith(_ENDINGS))))
    if inner and any(name.startswith(f"{inner}/") for name in [*images.names, *images.unreadable]):
        masks = images.take(lambda name: name.startswith(f"{inner}/"))
        leave_behind({name for name in files_of(masks) if not is_still(name)}, masks, images)
        return NamedMasks(shown, inner, _reachable(masks, ""))
    if inner and "*" in inner:
        masks = images.take(lambda name: fnmatchcase(name, inner) and is_still(name))
        return NamedMasks(shown, posixpath.dirname(inner.partition("*")[0]), stamps(masks))
    outside = paths.open(path)
    if outside.only or relative(paths.source.root, outside.root):
        raise PixmillError(f"{shown}: --masks takes the masks' folder, or SRC if they lie beside the images")
    folder = paths.name_in_dst(outside.root)
    return NamedMasks(shown, folder, _reachable(outside.scan(is_still, paths.dst), f"{folder}/"), outside)


def _reachable(masks: Listing, prefix: str) -> dict[str, Stamp]:
    for name, fault in masks.unreadable.items():
        if name.endswith("/"):
            raise Outage(f"{posixpath.normpath(prefix + name)}/: {fault.cause}")
    return {prefix + name: stamp for name, stamp in stamps(masks).items()}


def _best(rules: list[Rule], images: list[str], masks: list[str]) -> tuple[Rule, dict[str, str]]:
    """Of the likeliest rules, the one that pairs the most."""
    alike = [rule for rule in rules[:_RULES_COMPARED] if rule.distance == rules[0].distance]
    (rule, pairs), *others = sorted(
        ((rule, rule.pairs(images, masks)) for rule in alike), key=lambda each: -len(each[1])
    )
    for rival, theirs in others:
        if rival.mask.folders != rule.mask.folders and theirs.keys() == pairs.keys() and len(images) > 1:
            here, there = ("/".join(each.mask.folders) for each in (rule, rival))
            raise PixmillError(f"the masks could be those in {here} or {there}; give their folder to --masks")
    return rule, pairs
