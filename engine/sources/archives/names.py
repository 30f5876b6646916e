"""The names of members, which whoever made the archive chose."""

import os
import re

_LEAVES = re.compile(r"^/|^[A-Za-z]:|(?:^|/)\.\.(?:/|$)|[\\\0]")
_MOST_PART_BYTES, _MOST_NAME_BYTES = 255, 2048
_MOST_SHOWN = 300


def is_safe(name: str) -> bool:
    """Whether it can be a file's path inside any folder, on any system."""
    stored = os.fsencode(name)
    if len(stored) > _MOST_NAME_BYTES or max(map(len, stored.split(b"/"))) > _MOST_PART_BYTES:
        return False
    return not _LEAVES.search(name)


def tidy(name: str) -> str:
    """Without `./` and doubled slashes. A leading slash stays."""
    root = "/" if name.startswith("/") else ""
    return root + "/".join(part for part in name.split("/") if part not in ("", "."))


def defused(name: str) -> str:
    """An unsafe name as one printable part of a path, for the report."""
    shown = name if len(name) <= _MOST_SHOWN else f"{name[: _MOST_SHOWN // 2]}…{name[-_MOST_SHOWN // 2 :]}"
    return re.sub(r"[/\\\0-\x1f]", lambda found: f"%{ord(found[0]):02X}", shown)
