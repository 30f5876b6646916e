"""Which inputs a model is judged on, and so are not augmented."""

import re
from collections.abc import Iterable
from posixpath import basename, dirname
from typing import NamedTuple

SPLIT_NAMES = "train", "training", "val", "valid", "validation", "test", "testing"
SPLIT_WORDS = "|".join(SPLIT_NAMES)
SPLIT_FOLDER = re.compile(rf"(?:{SPLIT_WORDS})(?:20\d\d)?", re.IGNORECASE)
"""The whole name of a folder that says nothing but which split it is."""
_SPLIT = re.compile(rf"(?<![a-z])(?:{SPLIT_WORDS})(?![a-z])|(?<=^images)t[rs]$", re.IGNORECASE)
"""As a word of a name, or as nnU-Net has it."""


class Splits(NamedTuple):
    """The inputs that a label file gives to training, and those that it gives to validation or a test."""

    training: set[str]
    held_out: set[str]
    testing: set[str]
    """Those of `held_out` that are for a test."""

    @classmethod
    def joined(cls, stated: Iterable["Splits"]) -> "Splits":
        """What any of them states."""
        joined = cls(set(), set(), set())
        for each in stated:
            joined.training.update(each.training)
            joined.held_out.update(each.held_out)
            joined.testing.update(each.testing)
        return joined

    def add(self, split: str, names: Iterable[str]) -> None:
        """`split` is the name of a folder, a file or a key. It may tell nothing."""
        if found := _SPLIT.search(basename(split)):
            (self.training if _is_training(found) else self.held_out).update(names := list(names))
            if _is_test(found):
                self.testing.update(names)


def held_out(names: list[str], others: list[str], stated: list[Splits]) -> frozenset[str]:
    """By the folders of `names` and `others`, and by what label files state. There, training wins."""
    folders = _held_out_folders({dirname(name) for name in (*names, *others)})
    held = {name for name in names if dirname(name) in folders} if folders else set()
    joined = Splits.joined(stated)
    if joined.training:
        held = (held | joined.held_out) - joined.training
    return frozenset(held)


def given_splits(names: list[str], stated: list[Splits]) -> dict[str, str]:
    """`train`, `val` or `test` for each input that is in one. Empty unless some are held out."""
    if not (held := held_out(names, [], stated)):
        return {}
    training, _, testing = Splits.joined(stated)
    splits = {}
    for name in names:
        words = [found for folder in name.split("/")[:-1] if (found := _SPLIT.search(folder))]
        if name in held:
            splits[name] = "test" if name in testing or any(map(_is_test, words)) else "val"
        elif name in training or any(map(_is_training, words)):
            splits[name] = "train"
    return splits


def named_split(folder: str) -> str:
    """`train`, `val` or `test`, if its name speaks of one."""
    if not (found := _SPLIT.search(folder)):
        return ""
    return "train" if _is_training(found) else "test" if _is_test(found) else "val"


def _held_out_folders(folders: set[str]) -> set[str]:
    """Those within a folder such as `val2017` or `val_images` that has a sibling so named for training."""
    splits = {folder: found for folder in folders if (found := _splits_above(folder))}
    trained = {family for found in splits.values() for family, is_training in found if is_training}
    return {
        folder for folder, found in splits.items() if any(each in trained and not it for each, it in found)
    }


def _splits_above(folder: str) -> list[tuple[tuple[str, ...], bool]]:
    """For each split in the path: what it shares with its siblings, and whether it is for training."""
    parts, splits = folder.split("/"), []
    for depth, part in enumerate(parts):
        if found := _SPLIT.search(part):
            rest = re.sub(r"\d", "", part[: found.start()] + part[found.end() :])
            splits.append(((*parts[:depth], rest.lower()), _is_training(found)))
    return splits


def _is_training(split: re.Match[str]) -> bool:
    return split[0].lower().startswith("tr")


def _is_test(split: re.Match[str]) -> bool:
    return split[0].lower().startswith(("te", "ts"))
