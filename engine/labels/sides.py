"""Left and right in the names of keypoints."""

import re
from typing import Any

_SIDES = {"left": "right", "right": "left", "l": "r", "r": "l"}
_WORD = re.compile(r"(?i:left|right)|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def twins_of(keypoints: list[Any]) -> tuple[int, ...]:
    """For each keypoint, the one whose name has the other side in it, or else itself."""
    names = [tuple(word.lower() for word in _WORD.findall(str(name))) for name in keypoints]
    places = {name: place for place, name in enumerate(names) if _SIDES.keys() & name}
    mirrored = (tuple(_SIDES.get(word, word) for word in name) for name in names)
    return tuple(places.get(name, place) for place, name in enumerate(mirrored))


def other_side(name: str) -> str:
    """`RightEar` for `LeftEar`. A name without a side stays as it is."""

    def swapped(word: re.Match[str]) -> str:
        if not (other := _SIDES.get(word[0].lower())):
            return word[0]
        return other.upper() if word[0].isupper() else other.title() if word[0].istitle() else other

    return _WORD.sub(swapped, name)
