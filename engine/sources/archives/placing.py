"""Where a folder's archives are seen unpacked: beside themselves, unless that would mix up their files."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from posixpath import basename

from ...codecs.formats import CSV, format_of, split_suffix
from ...errors import PixmillError
from ..base import Fault, Listing, Source, Wanted
from ..unpacked import ARCHIVE_FORMATS
from .base import Member, refused
from .contents import Contents
from .limits import FREE_BYTES

_MOST_COMPARED = 8
"""For each archive. Comparing all of its members would be reading it twice."""


def place_archives(archives: list[Contents], files: Source, listing: Listing, is_wanted: Wanted) -> None:
    """Gives each its `folder`, and takes out the members that are read from elsewhere."""
    plain = dict(zip(listing.names, listing.sizes, strict=True)) | dict.fromkeys(listing.unreadable, -1)
    placing = _Placing(files, plain, is_wanted)
    for contents in archives:
        contents.folder = folder_of(contents.archive.name)
        if fault := placing.leave_out_unpacked(contents):
            listing.unreadable[contents.archive.name] = fault
    for contents in {*placing.sharing_names(archives), *placing.sharing_sidecars(archives)}:
        contents.folder = f"{contents.archive.name}/"


def folder_of(name: str) -> str:
    return name[: name.rfind("/") + 1]


def is_picture(name: str) -> bool:
    return format_of(name) not in (None, CSV)


class _Placing:
    def __init__(self, files: Source, plain: dict[str, int], is_wanted: Wanted) -> None:
        self._files, self._plain, self._is_wanted = files, plain, is_wanted

    def leave_out_unpacked(self, contents: Contents) -> Fault | None:
        """It counts as unpacked if most files with its members' names are the same. Some may be edited."""
        name = contents.archive.name
        suffix = next(filter(name.lower().endswith, chain(*ARCHIVE_FORMATS.values())))
        pictures = list(filter(is_picture, contents.members))
        telling = pictures or list(contents.members)
        for folder in (f"{name[: -len(suffix)]}/", folder_of(name)):
            present = [inner for inner in telling if folder + inner in self._plain]
            sample = present[:: len(present) // _MOST_COMPARED + 1]
            copies = sum(self._is_copy(contents, inner, None, folder + inner) for inner in sample)
            if 2 * copies > len(sample):
                contents.folder, contents.ignored = folder, []
                contents.members = {
                    inner: member
                    for inner, member in contents.members.items()
                    if folder + inner not in self._plain and self._is_wanted(basename(inner))
                }
                return _refuse_the_rest(contents) if pictures else None
        return None

    def sharing_names(self, archives: list[Contents]) -> Iterator[Contents]:
        """The same list of classes or licence in several of them is no clash."""
        owners: dict[str, Contents | None] = dict.fromkeys(self._plain)
        compared: Counter[Contents] = Counter()
        for contents, name in self._wanted(archives):
            if (owner := owners.setdefault(name, contents)) is not contents:
                compared[contents] += 1
                may_be_copy = not is_picture(name) and compared[contents] <= _MOST_COMPARED
                if not (may_be_copy and self._is_copy(contents, name[len(contents.folder) :], owner, name)):
                    yield from filter(None, (contents, owner))

    def sharing_sidecars(self, archives: list[Contents]) -> Iterator[Contents]:
        """With one shard's `a.jpg` beside another's `a.png`, an `a.txt` would describe them both."""
        names = [*((None, name) for name in self._plain), *self._wanted(archives)]
        described = {split_suffix(name)[0] for _, name in names if not is_picture(name)}
        owners: dict[str, Contents | None] = {}
        for contents, name in names:
            if is_picture(name) and (stem := split_suffix(name)[0]) in described:
                owner = owners.setdefault(stem, contents)
                if owner is not contents:
                    yield from filter(None, (contents, owner))

    def _wanted(self, archives: list[Contents]) -> Iterator[tuple[Contents, str]]:
        for contents in archives:
            wanted = (inner for inner in contents.members if self._is_wanted(basename(inner)))
            yield from ((contents, contents.folder + inner) for inner in wanted)

    def _is_copy(self, contents: Contents, inner: str, owner: Contents | None, name: str) -> bool:
        """Whether a member equals the file `name`, which is another archive's or a plain one."""
        member = contents.members[inner]
        read: Callable[[], list[bytes]]
        if owner is None:
            size, read = self._plain[name], lambda: [self._files.read(name)]
        elif isinstance(other := owner.members[name[len(owner.folder) :]], Member):
            size, read = other.size, partial(owner.archive.fetch, [other])
        else:
            return False
        if isinstance(member, Member) and member.size == size:
            with suppress(OSError, PixmillError):
                return _is_long_clip(name, size) or contents.archive.fetch([member]) == read()
        return False


def _refuse_the_rest(contents: Contents) -> Fault | None:
    """Nothing tells members that were deleted on purpose from those that were never unpacked."""
    missing, contents.members = list(contents.members), {}
    if not missing:
        return None
    return refused(
        f"is unpacked, but for {len(missing):,} of its files, such as {contents.folder}{missing[0]}; "
        "if you deleted them, move it out of SRC, and if not, unpack the rest"
    )


def _is_long_clip(name: str, size: int) -> bool:
    """Two of these are not equally long by chance, as two arrays may be."""
    format = format_of(name)
    return bool(format and format.video) and size > FREE_BYTES
