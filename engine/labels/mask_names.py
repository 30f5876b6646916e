"""How a mask's name follows from its image's, worked out from the names themselves."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from ..codecs.formats import PNG, format_of
from ..sources import Source
from .base import Stamp, base_stem, evenly, stem

MASK_WORDS = ("mask", "label", "seg", "annot", "gt", "truth", "trimap")
"""A name that speaks of masks holds one of these. Looking for them is quicker than `speaks_of_masks`."""

_WORD = r"(?:mask|label|annot|truth|trimap|(?<![a-z])(?:ground.?truth|seg|gt))"
_MASK_WORD = re.compile(_WORD)
_LEADING_WORD = re.compile(rf"^{_WORD}[a-z]*[_.\- ]?", re.IGNORECASE)
_PREFIX = re.compile(r"^[A-Za-z]+[_.\- ]?(?=\d)")
_BEFORE_MARK = re.compile(r"(?<=.)(?=[_.\- ])")
MIDDLE = r"(?:[_.\- ][A-Za-z][^_.\- /]*+)++"
_NUMBERED = re.compile(rf"(.+?)({MIDDLE})((?:_\d+)+)")
_FIRST_CHANNEL = "_0000"
_LATER_CHANNEL = re.compile(r"((?:^|/)imagesT[rs]/[^/]*\d[^/]*)_000[1-9](?=\.)")
_SPLIT = re.compile("train|val|test")
MOST_RULES = 100
_VOTERS, _MOST_VOTES, _MOST_LOOKALIKES = 200, 20_000, 64


class Side(NamedTuple):
    """What the names of the images, or of the masks, have and the others lack."""

    folders: tuple[str, ...] = ()
    start: str = ""
    end: str = ""

    @property
    def speaks_of_masks(self) -> bool:
        return speaks_of_masks("/".join([*self.folders, self.start, self.end]))


class Rule(NamedTuple):
    """Names have no suffixes here."""

    depth: int
    """How many folders come before those that differ."""
    image: Side
    mask: Side

    def mask_of(self, image: str) -> str | None:
        """What a copy or a tile has added to the name is kept."""
        return _swapped(image, self.depth, self.image, self.mask)

    def claims(self, name: str) -> bool:
        """Whether it is named as these masks are, with or without an image."""
        is_marked = any(self.mask) and name.endswith(self.mask.end)
        return is_marked and _swapped(name, self.depth, self.mask, self.image) is not None

    def folder_of(self, mask: str) -> str:
        return "/".join(mask.split("/")[: self.depth + len(self.mask.folders)])

    @property
    def distance(self) -> tuple[int, int]:
        """Less for the likelier rule: one that stays in its split, and changes little."""
        image, mask = (set(_SPLIT.findall("/".join(side.folders).lower())) for side in self[1:])
        changes = (len(side.folders) + len(_words(side.start + side.end)) for side in self[1:])
        return bool(image and mask and image != mask), sum(changes)

    def pairs(self, images: Iterable[str], masks: Iterable[str]) -> dict[str, str]:
        """Each image with its mask, by whole names. Of masks with one stem, the PNG file counts."""
        by_stem = {stem(name): name for name in sorted(masks, key=lambda name: format_of(name) == PNG)}
        if self.image.end == _FIRST_CHANNEL:
            images = (name for name in images if first_channel(name) == name)
        return {name: mask for name in images if (mask := by_stem.get(self.mask_of(stem(name)) or ""))}


class Masks(NamedTuple):
    """Masks whose names follow from their images' by one rule. They go by their names in DST."""

    rule: Rule
    of_image: dict[str, str]
    stamps: dict[str, Stamp]
    folder: str | None = None
    """The one that --masks names; None for masks that were found."""
    outside: Source | None = None
    """That folder, if it is no part of SRC."""


class Images:
    """The images, by what a mask's name may share with theirs."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_key, self._by_folder = defaultdict(list), defaultdict(list)
        for name in names:
            folder, _, base = stem(name).rpartition("/")
            self._by_folder[folder].append(name)
            keys = _beginnings(base)
            for key in {
                *keys,
                _PREFIX.sub("", keys[-1]),
                _without_middle(base),
                base.removesuffix(_FIRST_CHANNEL),
            }:
                self._by_key[key].append(name)

    def namesakes(self, mask: str) -> list[str]:
        folder, _, base = stem(mask).rpartition("/")
        rest = _LEADING_WORD.sub("", base)
        keys = {*_beginnings(base), *_beginnings(rest), _without_middle(base)}
        groups = [self._by_key.get(key, []) for key in keys]
        if not rest:  # case1/mask.png, beside case1/image.png
            groups.append(self._by_folder.get(folder, []))
        groups = sorted((group for group in groups if group and group != [mask]), key=len)
        few = [group for group in groups if len(group) <= _MOST_LOOKALIKES]
        return sorted({name for group in few + groups[len(few) : len(few) + 1] for name in group})

    def rules(self, masks: list[str], may_be_own: bool = True) -> dict[Rule, list[tuple[str, str]]]:
        """The rules that fit many of these masks, the likeliest first, with some of the pairs of each."""
        votes: dict[Rule, list[tuple[str, str]]] = defaultdict(list)
        voters = evenly([mask for mask in masks if self._may_have_namesakes(mask)], _VOTERS)
        cast = 0
        for mask in voters:
            for image in self.namesakes(mask):
                if may_be_own or image != mask:
                    votes[_rule(stem(image), stem(mask))].append((image, mask))
                    cast += 1
            if cast > _MOST_VOTES:
                break
        counts = Counter({rule: len({mask for _, mask in pairs}) for rule, pairs in votes.items()})
        most = max(counts.values(), default=0)
        likely = [rule for rule, count in counts.most_common() if 2 * count >= most]
        return {rule: votes[rule] for rule in sorted(likely, key=lambda rule: rule.distance)}

    def _may_have_namesakes(self, mask: str) -> bool:
        base = base_stem(mask)
        is_known = core(base) in self._by_key or _without_middle(base) in self._by_key
        return is_known or bool(_LEADING_WORD.match(base))


def first_channel(name: str) -> str:
    """nnU-Net keeps each channel of a case in a file. The first has the mask, and they all draw alike."""
    return _LATER_CHANNEL.sub(rf"\g<1>{_FIRST_CHANNEL}", name) if "imagesT" in name else name


def speaks_of_masks(name: str) -> bool:
    return bool(_MASK_WORD.search(name.lower()))


def core(base: str) -> str:
    """A name without the words at its end: `ulm_01` of `ulm_01_gtFine_color`."""
    return _beginnings(base)[-1]


def around_middle(base: str) -> tuple[str, str, str]:
    """`a_1`, `_left` and `_0_64` of `a_1_left_0_64`, a tile's name. Other names are all start."""
    found = _NUMBERED.fullmatch(base)
    return (found[1], found[2], found[3]) if found else (base, "", "")


def _without_middle(base: str) -> str:
    start, _, numbers = around_middle(base)
    return start + numbers


def _beginnings(base: str) -> list[str]:
    """The name, and what is left as each word at its end is taken off.

    A number is such a word only after one that speaks of masks, as in `a_mask_2`.
    """
    words, found = _words(base), [base]
    while len(words) > 1:
        if words.pop()[1:].isdecimal() and not (len(words) > 1 and speaks_of_masks(words[-1])):
            break
        found.append("".join(words))
    return found


def _words(base: str) -> list[str]:
    return _BEFORE_MARK.split(base) if base else []


def _rule(image: str, mask: str) -> Rule:
    (*here, ours), (*there, theirs) = image.split("/"), mask.split("/")
    while here and there and here[-1] == there[-1]:
        del here[-1], there[-1]
    depth = len(_shared(here, there))
    middles = [around_middle(base)[1] for base in (ours, theirs)]
    if ours != theirs and all(middles) and _without_middle(ours) == _without_middle(theirs):
        affixes = [("", middle) for middle in middles]
    elif shared := len("".join(_shared(_words(ours), _words(theirs)))):
        affixes = [("", base[shared:]) for base in (ours, theirs)]
    elif re.search(r"\d", tail := "".join(_shared(ours[::-1], theirs[::-1]))) or theirs.endswith(ours):
        affixes = [(base[: -len(tail)], "") for base in (ours, theirs)]
    else:
        affixes = [("", ours), ("", theirs)]
    return Rule(depth, Side(tuple(here[depth:]), *affixes[0]), Side(tuple(there[depth:]), *affixes[1]))


def _shared(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    """What both begin with."""
    return [part for part, _ in takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs, strict=False))]


def _swapped(name: str, depth: int, old: Side, new: Side) -> str | None:
    *folders, base = name.split("/")
    stop = depth + len(old.folders)
    if len(folders) < stop or tuple(folders[depth:stop]) != old.folders or not base.startswith(old.start):
        return None
    if (cut := base.rfind(old.end, len(old.start))) < 0:
        return None
    base = new.start + base[len(old.start) : cut] + new.end + base[cut + len(old.end) :]
    return "/".join([*folders[:depth], *new.folders, *folders[stop:], base])
