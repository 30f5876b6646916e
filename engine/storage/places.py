"""SRC and DST as they are typed, and the names in them."""

import os
import re
from typing import TypeAlias

from ..errors import PixmillError
from .urls import canonical, is_url, unwrapped

Location: TypeAlias = str | os.PathLike[str]

_CLUTTER_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


def plain(location: Location, what: str) -> str:
    """A URL of a local file is a path, and keeps a path's speed and its checks."""
    if not isinstance(location, str | os.PathLike):
        raise PixmillError(f"{what} must be a path or a URL; got {location!r}")
    if not (text := unwrapped(os.fspath(location))):
        raise PixmillError(f"{what} is empty; name a folder")
    if spoilt := re.match(r"(s3a?|gs|gcs|az|abfss?|hf):/(?!/)", text, re.I):
        raise PixmillError(f"a URL begins with {spoilt[0]}/, not {spoilt[0]} as pathlib.Path makes it")
    return text


def relative(path: str, folder: str) -> str | None:
    """The way from `folder` down to `path`: empty if they are one, and None if there is none."""
    path, folder = unwrapped(path), unwrapped(folder)
    for resolve in (canonical,) if is_url(path) or is_url(folder) else (os.path.abspath, os.path.realpath):
        below, above = (resolve(each).rstrip("/") + "/" for each in (path, folder))
        if below.startswith(above):
            return below.removeprefix(above).rstrip("/")
    return None


def is_clutter(name: str) -> bool:
    """Whether it is hidden, or in a folder that is hidden or a system's own."""
    return "/." in f"/{name}" or not _CLUTTER_FOLDERS.isdisjoint(name.split("/")[:-1])
