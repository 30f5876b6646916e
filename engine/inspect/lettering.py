"""The fonts that names are drawn in. Servers have none of their own, and Pillow's has little but ASCII."""

import os
import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any

from PIL import ImageFont

_UNIFONT = Path(__file__).with_name("unifont") / "unifont.woff"
_BEYOND_UNIFONT = re.compile("[\U00010000-\U0010ffff]")


def drawable(text: str) -> str:
    """On one line, with accents joined to their letters, which macOS stores apart. Emoji become escapes."""
    text = unicodedata.normalize("NFC", os.fsencode(text).decode(errors="replace"))
    return _BEYOND_UNIFONT.sub(lambda match: ascii(match[0])[1:-1], " ".join(text.split()))


def font_for(text: str, size: int) -> Any:
    return _font(text.isascii(), size)


@cache
def _font(is_ascii: bool, size: int) -> Any:
    return ImageFont.load_default(size) if is_ascii else ImageFont.truetype(_UNIFONT, size)
