"""Which of SRC's pictures are masks that nobody named: by their names, and by a look at a few of them."""

import posixpath
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice
from typing import TypeAlias

from ..codecs.formats import (
    BMP,
    GIF,
    NIFTI,
    NIFTI_GZ,
    NPY,
    PBM,
    PGM,
    PNG,
    PNM,
    PPM,
    TGA,
    TIFF,
    WEBP,
    format_of,
)
from ..errors import PixmillError
from ..sources import Listing, Source
from .base import ONLY_PICTURES, base_stem, evenly, is_still, stamps, stem
from .mask_looks import Look, look_at
from .mask_names import (
    MASK_WORDS,
    MIDDLE,
    MOST_RULES,
    Images,
    Masks,
    Rule,
    around_middle,
    core,
    speaks_of_masks,
)

Looker: TypeAlias = Callable[[str, bool], Look | None]
"""Takes a name, and whether it is called a mask."""

_MASK_FORMATS = (PNG, TIFF, BMP, GIF, WEBP, NPY, NIFTI, NIFTI_GZ, PBM, PGM, PNM, PPM, TGA)
_LOSSLESS = tuple(suffix for format in _MASK_FORMATS for suffix in format.suffixes)
_SAMPLE, _MOST_TRAITS, _SUSPECTS_A_TRAIT = 1000, 24, 3
_RULES_TRIED, _PAIRS_SEEN, _STRAYS_SEEN = 8, 4, 32
_MANY = 20
_DIGITS = re.compile(r"\d+")


def find_masks(source: Source, listing: Listing, max_pixels: int) -> list[Masks]:
    """Takes them out of `listing`, along with those of the same pattern that have no image."""

    @cache
    def look(name: str, is_called_mask: bool) -> Look | None:
        return None if name in listing.unreadable else look_at(source, name, is_called_mask, max_pixels)

    parts: list[Masks] = []
    while suspects := _suspects(listing.names, look):
        if not (found := _Search(listing, look).first_rule(suspects)):
            break
        rule, pairs = found
        masks = set(pairs.values())
        if len(parts) == MOST_RULES:
            raise _unclear(f"masks such as {min(masks)} are named in more than {MOST_RULES} ways")
        masks.update(name for name in listing.names if name not in pairs and rule.claims(stem(name)))
        parts.append(Masks(rule, pairs, stamps(listing.take(masks.__contains__))))
    if parts and (strays := _strays(listing.names, parts, look)):
        parts[-1].stamps.update(stamps(listing.take(strays.__contains__)))
    return parts


def _strays(names: list[str], parts: list[Masks], look: Looker) -> set[str]:
    """Masks that no rule names. They have no mask themselves, and another format than the images that do."""
    formats = {format_of(name) for part in parts for name in part.of_image}
    others = [name for name in names if name.lower().endswith(_LOSSLESS) and format_of(name) not in formats]
    opened = evenly(others, _STRAYS_SEEN)
    masks = [name for name in opened if _is_mask(look(name, speaks_of_masks(name)))]
    if masks == opened:
        return set(others)
    if masks and opened != others:
        raise _unclear(f"{masks[0]} looks like a mask, but no image of its name and size was found")
    return set(masks)


def _unclear(doubt: str) -> PixmillError:
    return PixmillError(
        f"{doubt}. Name the masks with --masks DIR or --masks 'PATTERN', "
        f"add --masks none if there are none, or {ONLY_PICTURES}"
    )


def _is_mask(look: Look | None) -> bool:
    return bool(look and look.is_mask)


def _are_masks(looks: list[Look]) -> bool:
    """Most of them."""
    return 2 * sum(look.is_mask for look in looks) > len(looks)


def _suspects(names: list[str], look: Looker) -> list[str]:
    """Files that look like masks. Few are opened, and in most folders of plain pictures none."""
    text = "\0/".join(["", *names]).lower()
    # Not at even steps, which could miss masks that alternate with their images.
    sample = sorted(random.Random(0).sample(names, min(len(names), _SAMPLE)))
    lossless = [name for name in sample if name.lower().endswith(_LOSSLESS)]
    called = _typical([name for name in _with_mask_words(names, text) if is_still(name)])
    likely = [
        name
        for name in called
        if name.lower().endswith(_LOSSLESS) or speaks_of_masks(posixpath.basename(name))
    ]
    typical = [*called, *_typical(lossless)]
    opened = list(
        dict.fromkeys([*likely, *_with_namesakes(typical, text), *_with_other_middles(typical, text)])
    )
    found = [name for name in opened if _is_mask(look(name, speaks_of_masks(name)))]
    is_all_drawings = not called and lossless == sample and found == opened
    return [] if is_all_drawings else found


def _with_mask_words(names: list[str], text: str) -> list[str]:
    """A sample, which misses no word however rare. Searching one text is quicker than searching each name."""
    found = set()
    for word in MASK_WORDS:
        index, counted, at = -1, 0, text.find(word)
        while at >= 0:
            index, counted = index + text.count("\0", counted, at), at
            found.add(names[index])
            at = text.find(word, at + 1 + len(text) // _SAMPLE)
    return sorted(filter(speaks_of_masks, found))


def _typical(names: list[str]) -> list[str]:
    """A few for each of the commonest folder names and endings."""
    by_trait = defaultdict(list)
    for name in names:
        for trait in (*enumerate(_DIGITS.sub("", name).split("/")[:-1]), (-1, _ending(name))):
            by_trait[trait].append(name)
    groups = sorted(by_trait.values(), key=len, reverse=True)[:_MOST_TRAITS]
    return [name for group in groups for name in evenly(group, _SUSPECTS_A_TRAIT)]


def _with_namesakes(names: list[str], text: str) -> list[str]:
    """`text` holds all names in lower case, each after a slash."""
    if not names:
        return []
    cores = [core(base_stem(name)).lower() for name in names]
    counts = Counter(re.findall(rf"/({_one_of(cores)})[_.\- ]", text))
    return [name for name, each in zip(names, cores, strict=True) if counts[each] > 1]


def _with_other_middles(names: list[str], text: str) -> list[str]:
    """Those that differ from another name at most in the words before their last numbers."""
    parts = {name: around_middle(base_stem(name).lower()) for name in names}
    if not (ends := {name: (start, numbers) for name, (start, middle, numbers) in parts.items() if middle}):
        return []
    starts, numbers = map(_one_of, zip(*ends.values(), strict=True))
    counts = Counter(re.findall(rf"/({starts}){MIDDLE}({numbers})\.", text))
    return [name for name in ends if counts[ends[name]] > 1]


def _one_of(texts: Iterable[str]) -> str:
    """A pattern, which tries the longer of two texts first."""
    return "|".join(map(re.escape, sorted(set(texts), reverse=True)))


def _ending(name: str) -> str:
    """With the suffix."""
    base = posixpath.basename(name)
    return base[len(core(stem(base))) :]


def _kind(name: str) -> tuple[str, str, str, bool]:
    """Equal for files that are all masks, or all not."""
    return posixpath.dirname(name), _ending(name), around_middle(base_stem(name))[1], speaks_of_masks(name)


class _Search:
    def __init__(self, listing: Listing, look: Looker) -> None:
        self._look, self._stamps = look, stamps(listing)
        self._names = list(filter(is_still, self._stamps))
        self._images = Images(self._names)
        self._doubts: list[str] = []

    def first_rule(self, suspects: list[str]) -> tuple[Rule, dict[str, str]] | None:
        for kind, suspect in {_kind(name): name for name in suspects}.items():
            folder, ending, *_ = kind
            near = (name for name in self._names if name.startswith(folder) and name.endswith(ending))
            if found := self._best_rule(suspect, [name for name in near if _kind(name) == kind]):
                return found
        if self._doubts:
            raise _unclear(self._doubts[0])
        return None

    def _best_rule(self, suspect: str, kin: list[str]) -> tuple[Rule, dict[str, str]] | None:
        if self._is_lone(suspect, kin):
            return None
        is_called = speaks_of_masks(suspect)
        looks = [look for name in evenly(kin, _PAIRS_SEEN) if (look := self._look(name, is_called))]
        if not _are_masks(looks):
            return None
        votes = self._images.rules(kin, may_be_own=False)

        def order(rule: Rule) -> tuple[object, ...]:
            image = votes[rule][0][0]
            return rule.image.speaks_of_masks, rule.distance, -self._stamps[image].size

        fitting: list[Rule] = []
        for rule in islice(sorted(votes, key=order), _RULES_TRIED):
            if (not fitting or rule.distance == fitting[0].distance) and self._fits(rule, votes[rule]):
                fitting.append(rule)
        if fitting:
            return self._choose(fitting, suspect)
        if is_called and not all(look.is_blank for look in looks) and self._stands_out(suspect):
            self._doubts.append(f"{suspect} looks like a mask, but no image of its name and size was found")
        return None

    def _is_lone(self, suspect: str, kin: list[str]) -> bool:
        """One file among many, with no image of just its name, is a picture whatever it is called."""
        if len(kin) > 1 or len(self._names) < _MANY:
            return False
        names = base_stem(suspect), core(base_stem(suspect))
        return not any(base_stem(name) in names for name in self._names if name != suspect)

    def _fits(self, rule: Rule, pairs: list[tuple[str, str]]) -> bool:
        """Whether the rule leads from pictures to masks of their size."""
        is_called = rule.mask.speaks_of_masks and not rule.image.speaks_of_masks
        fullest = max(pairs, key=lambda pair: self._stamps[pair[1]].size)  # most masks may be blank
        images, masks = [], []
        for image, mask in dict.fromkeys([*pairs[:: len(pairs) // _PAIRS_SEEN + 1], fullest]):
            if theirs := self._look(mask, speaks_of_masks(mask)):
                masks.append(theirs)
                images.append(self._look(image, False) or Look(theirs.size, False, False, False))
        sizes_match = any(ours.size == theirs.size for ours, theirs in zip(images, masks, strict=True))
        if not sizes_match or not _are_masks(masks):
            return False
        if not _are_masks(images):
            return is_called or not all(mask.is_blank for mask in masks)
        # Both have few values. Only colour in the images, and none in the masks, tells them apart.
        are_distinct = all(mask.is_plain for mask in masks) and not any(image.is_plain for image in images)
        if is_called and not are_distinct:
            self._doubts.append(f"{pairs[0][1]} may be the mask of {pairs[0][0]}, or a picture like it")
            return False
        return is_called

    def _choose(self, rules: list[Rule], suspect: str) -> tuple[Rule, dict[str, str]] | None:
        """The one that pairs the most."""
        found = sorted(((rule, self._pairs(rule, suspect)) for rule in rules), key=lambda each: -len(each[1]))
        (_, best), *others = found
        if others and len(others[0][1]) == len(best):
            first, second = (min(pairs, key=pairs.__getitem__) for pairs in (best, others[0][1]))
            self._doubts.append(f"{best[first]} looks like a mask, which could belong to {first} or {second}")
            return None
        return found[0] if best else None

    def _pairs(self, rule: Rule, suspect: str) -> dict[str, str]:
        if any(rule.mask) or any(rule.image):
            pairs = rule.pairs(self._names, self._names)
        else:  # only the suffix tells them apart
            masks = {name for name in self._names if format_of(name) == format_of(suspect)}
            pairs = rule.pairs((name for name in self._names if name not in masks), masks)
        masks = set(pairs.values())
        return {image: mask for image, mask in pairs.items() if image not in masks}

    def _stands_out(self, suspect: str) -> bool:
        """Among drawings or icons, a file with few colours is a picture like the rest."""
        others = evenly([name for name in self._names if not speaks_of_masks(name)], _PAIRS_SEEN)
        return suspect.lower().endswith(_LOSSLESS) and not all(
            _is_mask(self._look(name, True)) for name in others
        )
