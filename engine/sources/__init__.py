"""SRC: listing its files in the parent, and reading them in a worker."""

from ..storage.places import Location, plain
from ..storage.urls import is_url
from .base import Listing, Source
from .folder import FolderSource

__all__ = ["Listing", "Source", "open_source"]


def open_source(location: Location) -> Source:
    if not is_url(src := plain(location, "SRC")):
        return FolderSource(src)
    from .store import StoreSource

    return StoreSource(src)
