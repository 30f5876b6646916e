"""The `width` and `height` among a picture's fields, as img2dataset writes them. Loaders bucket by them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..motion import Motion


def sides_among(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The width and then the height, under their own spellings; or neither."""
    keys = {key.lower(): key for key in sorted(fields)}  # lower case comes last, and so counts
    is_stated = "width" in keys and "height" in keys
    return {keys[side]: fields[keys[side]] for side in ("width", "height")} if is_stated else {}


def new_sides(fields: Mapping[str, Any], motion: Motion) -> dict[str, Any]:
    """The result's, if the fields state the input's and those differ. Other numbers mean something else."""
    sides = sides_among(fields)
    try:
        stated = [float(str(length)) for length in sides.values()]
    except ValueError:
        return {}
    shown, turn = motion.before[1:], motion.turn
    stored = turn.stored_size or (shown[::-1] if turn.orientation >= 5 else shown)
    *given, made = ([width, height] for height, width in (shown, stored, motion.after[1:]))
    if stated == made or stated not in given:
        return {}
    return {key: type(old)(new) for (key, old), new in zip(sides.items(), made, strict=True)}


def with_new_sides(text: bytes, motion: Motion) -> bytes:
    """Of a JSON file. Any other text stays as it is."""
    with suppress(ValueError, RecursionError):
        fields = json.loads(text)
        if isinstance(fields, dict) and (sides := new_sides(fields, motion)):
            return json.dumps(fields | sides).encode()
    return text
