"""The objects under a URL. This is the only code that calls fsspec, whose credentials it uses."""

import errno
import hashlib
import mimetypes
import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

from ..errors import PixmillError
from .daemons import DaemonPool
from .patience import Patience, http_status
from .urls import WRAPPERS, canonical, has_login, normalized, redacted

T = TypeVar("T")
Facts: TypeAlias = dict[str, Any]

CONNECTIONS = 10
"""For each worker and direction: the size of botocore's pool."""
_VERSION_KEYS = (
    *("ETag", "etag"),  # S3, HTTP; Google, Azure, WebDAV
    *("mtime", "last_modified", "modify", "date_time"),  # SFTP, SMB, HDFS, tar; Azure; FTP; zip
    *("modified", "created"),  # WebDAV
    *("blob_id", "xet_hash", "sha", "hex"),  # Hugging Face's repositories and buckets; GitHub; Git
    *("Last-Modified", "LastModified", "modificationTime"),  # HTTP; S3; WebHDFS
)
"""The first that is there counts. Records hold its digest, so new keys go last."""
_ZIP_EPOCH = (1980, 1, 1, 0, 0, 0)
_FEW_KEYS = 50


class Stored(NamedTuple):
    name: str
    size: int
    version: int
    """Stands in for the modification time: a digest of the ETag, or of a hash or time where there is none.

    Where the store gives none of these it is random, so the object never looks unchanged, or like ours.
    """


def open_store(url: str) -> "Store":
    shown, url = redacted(url), normalized(url)
    scheme, _, rest = url.partition("://")
    if scheme == "memory":
        raise PixmillError(f"{shown}: workers are other processes, and cannot see this one's memory")
    if scheme in WRAPPERS:
        raise PixmillError(f"{shown}: hides where the files are; give their own URL")
    if not find_spec("s3fs" if scheme == "s3" else "fsspec"):
        raise PixmillError(f"{shown}: URLs need an extra; add it with: pip install 'pixmill[s3]'")
    if scheme == "s3" and not rest:
        raise PixmillError(f"{shown}: names no bucket; write s3://bucket/prefix")
    if scheme == "s3" and has_login(url) and not rest.startswith("arn:"):
        raise PixmillError(
            f"{shown}: keys do not go in the URL; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    kinds = {"s3": S3Store, "abfs": AzureStore, "http": WebStore, "https": WebStore}
    return kinds.get(scheme, Store)(url)


@cache
def _reopen_store(url: str) -> "Store":
    """Once for each worker, though a folder of masks comes with every chunk."""
    return open_store(url)


class Store:
    """Names are relative to the URL. Every failure is an OSError whose text holds no secret."""

    def __init__(self, url: str) -> None:
        from fsspec import url_to_fs

        self.url = url
        """Opens the store again. It may hold a password."""
        self.root = canonical(url)
        """Names the place, however it was spelt, and may be shown."""
        self.pool = DaemonPool(CONNECTIONS)
        self._patience, self._prefix = Patience(), ""
        self._files, path = self._ask("", url_to_fs, url, skip_instance_cache=True)
        self._patience = Patience()  # opening most stores sends nothing, so it was no answer
        self._prefix = path and path.rstrip("/") + "/"
        self.root = self._root()

    def __reduce__(self) -> tuple[Any, ...]:
        """Each process connects by itself, with the credentials of its own machine."""
        return _reopen_store, (self.url,)

    def hurry(self) -> None:
        """For Ctrl-C: a few seconds from now, every call that is under way or still to come fails."""
        self._patience.hurry()

    def shown(self, name: str) -> str:
        return f"{self.root}/{name}" if name else self.root

    def list(self, start: str = "") -> Iterator[Stored]:
        """The objects whose names begin with `start`, in any order.

        Unless `start` is empty or ends in a slash, those in deeper folders may be left out.
        """
        for path, facts in self._list(start):
            if path.startswith(self._prefix + start) and not path.endswith("/"):
                yield _stored(path.removeprefix(self._prefix), facts)

    def look_up(self, name: str) -> Stored | None:
        self._files.invalidate_cache()
        try:
            facts = self._ask(name, self._files.info, self._path(name))
        except FileNotFoundError:
            return None
        is_index = not name and facts.get("mimetype") == "text/html"  # over HTTP, folders are files too
        return _stored(name, facts) if facts["type"] == "file" and not is_index else None

    def read(self, name: str) -> bytes:
        return bytes(self._ask(name, self._files.cat_file, self._path(name)))

    def read_range(self, name: str, start: int, stop: int) -> bytes:
        """As `read(name)[start:stop]`, in one request. `start` must lie in the object; `stop` need not."""
        if stop <= start:
            return b""  # S3 would answer with the whole object
        return bytes(self._ask(name, self._files.cat_file, self._path(name), start=start, end=stop))

    def peek(self, name: str) -> None:
        self.read_range(name, 0, 1)

    def download(self, name: str, file: Path) -> None:
        self._ask(name, self._files.get_file, self._path(name), str(file))

    def write(self, name: str, content: bytes | Path) -> Stored:
        return self._ask(name, self._write, name, content) or self._found(name)

    def move(self, name: str, new_name: str) -> Stored:
        self._ask(name, self._files.cp_file, self._path(name), self._path(new_name))
        self.remove(name)
        return self._found(new_name)

    def _found(self, name: str) -> Stored:
        if stored := self.look_up(name):
            return stored
        raise FileNotFoundError(errno.ENOENT, "it was written, and is gone", self.shown(name))

    def remove(self, name: str) -> None:
        self._ask(name, self._files.rm_file, self._path(name))

    def _root(self) -> str:
        """A file system lists the synonyms of its scheme, the usual one first."""
        scheme, _, rest = self.root.partition("://")
        synonyms = self._files.protocol
        return (
            f"{synonyms[0]}://{rest}" if not isinstance(synonyms, str) and scheme in synonyms else self.root
        )

    def _path(self, name: str) -> str:
        return (self._prefix + name).rstrip("/") or self._prefix

    def _list(self, start: str) -> Iterator[tuple[str, Facts]]:
        """Stores have a quick `find`. fsspec's general one takes an unreadable folder for an empty one."""
        self._files.invalidate_cache()
        top, _, stem = start.rpartition("/")
        find = getattr(type(self._files), "_find", type(self._files).find)
        if not stem and find.__module__ not in ("fsspec.spec", "fsspec.asyn"):
            yield from dict(self._ask(top, self._files.find, self._path(top), detail=True)).items()
            return
        folders = [top]
        while folders:
            folder = folders.pop()
            with suppress(FileNotFoundError, NotADirectoryError):
                for facts in self._ask(folder, self._files.ls, self._path(folder), detail=True):
                    name = facts["name"].removeprefix(self._prefix).rstrip("/")
                    if facts["type"] != "directory":
                        yield facts["name"], facts
                    elif not stem and _is_child(facts["name"], self._path(folder)):
                        folders.append(name)

    def _write(self, name: str, content: bytes | Path) -> Stored | None:
        self._files.makedirs(self._path(name.rpartition("/")[0]), exist_ok=True)
        if isinstance(content, Path):
            self._files.put_file(str(content), self._path(name))
        else:
            self._files.pipe_file(self._path(name), content)
        return None

    def _ask(self, name: str, request: Callable[..., T], /, *arguments: Any, **keywords: Any) -> T:
        try:
            return self._patience.call(partial(request, *arguments, **keywords))
        except Exception as error:  # each file system has exceptions of its own
            number, cause = _explained(error, self._path(name))
            raise OSError(number, redacted(" ".join(cause.split()), self.url), self.shown(name)) from None


class S3Store(Store):
    """Saves the requests that the general calls add, and lists a page at a time, not all into memory."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        # s3fs repeats botocore's attempts, twice over; by default a stalled read would take half an hour.
        self._files.retries = 2
        if "AWS_MAX_ATTEMPTS" not in os.environ:
            self._files.config_kwargs = {"retries": {"total_max_attempts": 3}, **self._files.config_kwargs}
        self._bucket, key, _ = self._files.split_path(self._path(""))
        self._folder = key and f"{key}/"

    def look_up(self, name: str) -> Stored | None:
        """Who may list only a prefix is denied what is missing. A listing tells the two apart."""
        try:
            return super().look_up(name)
        except PermissionError:
            with suppress(PermissionError):
                names = (each.name for each in self.list(name))
                is_absent = name not in names if name else any(names)
                if is_absent:
                    return None
            raise

    def read(self, name: str) -> bytes:
        return bytes(self._ask(name, self._files.cat_file, self._path(name), max_concurrency=1))

    def _list(self, start: str) -> Iterator[tuple[str, Facts]]:
        """Policies and directory buckets take only a prefix that ends in a slash."""
        top, slash, stem = start.rpartition("/")
        request: Facts = {"Bucket": self._bucket, "Prefix": self._folder + top + slash}
        is_sorted, first = not self._bucket.endswith("--x-s3"), self._folder + start
        if stem and is_sorted:
            request |= {"StartAfter": first[:-1], "MaxKeys": _FEW_KEYS}
        elif stem:
            request |= {"Delimiter": "/"}
        while True:
            page = self._ask("", self._files.call_s3, "list_objects_v2", **request)
            key = ""
            for facts in page.get("Contents", ()):
                key = facts["Key"]
                yield self._prefix + key.removeprefix(self._folder), {**facts, "size": facts["Size"]}
            if not page["IsTruncated"] or (is_sorted and key[: len(first)] > first):
                return
            request |= {"ContinuationToken": page["NextContinuationToken"], "MaxKeys": 1000}

    def _write(self, name: str, content: bytes | Path) -> Stored | None:
        kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
        if isinstance(content, Path):
            self._files.put_file(str(content), self._path(name), ContentType=kind)
            return None
        reply = self._files.pipe_file(self._path(name), content, ContentType=kind)
        return _stored(name, {**reply, "size": len(content)}) if reply else None


class AzureStore(Store):
    def _root(self) -> str:
        """The account may come from a connection string, which wins, the URL or the environment."""
        named = re.search("AccountName=([^;]+)", getattr(self._files, "connection_string", None) or "", re.I)
        account = named[1] if named else getattr(self._files, "account_name", None)
        container, _, path = self._prefix.partition("/")
        host = f"{container}@{account.lower()}.dfs.core.windows.net" if account else container
        return f"abfs://{host}/{path}".rstrip("/")


class WebStore(Store):
    """An index page gives neither sizes nor versions, and a server need not heed a range."""

    _sends_parts = False

    def read_range(self, name: str, start: int, stop: int) -> bytes:
        if start and not self._sends_parts:
            if len(super().read_range(name, 0, 1)) > 1:
                raise OSError(errno.ESPIPE, "the server does not send parts of a file", self.shown(name))
            self._sends_parts = True
        return super().read_range(name, start, stop)[: stop - start]

    def list(self, start: str = "") -> Iterator[Stored]:
        return DaemonPool(CONNECTIONS).map(self._described, super().list(start))

    def _described(self, listed: Stored) -> Stored:
        with suppress(PermissionError):  # it fails alone, when it is read
            return self.look_up(listed.name) or listed
        return listed

    def _root(self) -> str:
        return self.root


def number_for(text: str) -> int:
    """A digest that fits a signed 64-bit column."""
    return int.from_bytes(hashlib.blake2b(os.fsencode(text), digest_size=8).digest()) >> 1


def _stored(name: str, facts: Facts) -> Stored:
    version = next(filter(None, map(facts.get, _VERSION_KEYS)), None)
    if version == _ZIP_EPOCH:  # what every member of a reproducible archive has
        version = facts["CRC"]
    number = secrets.randbits(63) if version is None else number_for(str(version).strip('"'))
    return Stored(name, facts["size"] or 0, number)


def _is_child(path: str, folder: str) -> bool:
    """A listing may also hold the folder itself, or a link upwards."""
    parent, _, name = path.rstrip("/").rpartition("/")
    return parent == folder.rstrip("/") and name not in ("", ".", "..")


def _explained(error: BaseException, path: str) -> tuple[int, str]:
    """The error number and the cause. Over HTTP, fsspec calls a file missing whatever went wrong."""
    if isinstance(error, FileNotFoundError) and error.args == (path,) and "://" in path:
        error = error.__cause__ or error
    cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
    if isinstance(error, FileNotFoundError) or http_status(error) == 404:
        return errno.ENOENT, os.strerror(errno.ENOENT) if cause == path else cause
    if isinstance(error, PermissionError) or http_status(error) in (401, 403):
        return errno.EACCES, f"access is denied ({cause}); check the credentials and their rights"
    return getattr(error, "errno", None) or errno.EIO, cause
