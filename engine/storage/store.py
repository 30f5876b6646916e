"""The objects under a URL. This is the only code that calls fsspec, whose retries and credentials it uses."""

import errno
import hashlib
import mimetypes
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import PixmillError
from .urls import has_login, redacted

CONNECTIONS = 10
"""For each worker and direction: the size of botocore's pool."""
_VERSION_KEYS = ("ETag", "etag", "mtime", "last_modified", "modify", "date_time", "created")


class Stored(NamedTuple):
    name: str
    size: int
    version: int
    """Stands in for the modification time: a digest of the ETag, or of the time where there is no ETag."""


def open_store(url: str) -> "Store":
    scheme = url.partition("://")[0]
    if scheme == "memory":
        raise PixmillError(f"{url}: workers are other processes, and cannot see this one's memory")
    is_s3 = scheme in ("s3", "s3a")
    if not find_spec("s3fs" if is_s3 else "fsspec"):
        raise PixmillError(f"{redacted(url)}: URLs need an extra; add it with: pip install 'pixmill[s3]'")
    if is_s3 and not url.partition("://")[2].strip("/"):
        raise PixmillError(f"{url}: names no bucket; write s3://bucket/prefix")
    if is_s3 and has_login(url) and not url.startswith(f"{scheme}://arn:"):
        raise PixmillError(
            f"{redacted(url)}: keys do not go in the URL; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    return S3Store(url) if is_s3 else Store(url)


@cache
def _reopen_store(url: str) -> "Store":
    """Once for each worker, though a folder of masks comes with every chunk."""
    return open_store(url)


class Store:
    """Names are relative to the URL. Every failure is an OSError whose text holds no secret."""

    def __init__(self, url: str) -> None:
        self._url, self.root, self._prefix = url, redacted(url).rstrip("/"), ""
        self.pool = ThreadPoolExecutor(CONNECTIONS)
        with self._explained(""):
            from fsspec import url_to_fs

            self._files, path = url_to_fs(url, skip_instance_cache=True)
        self._prefix = path and path.rstrip("/") + "/"

    def __reduce__(self) -> tuple[Any, ...]:
        """Each process connects by itself, with the credentials of its own machine."""
        return _reopen_store, (self._url,)

    def shown(self, name: str) -> str:
        return f"{self.root}/{name}" if name else self.root

    def list(self, start: str = "") -> Iterator[Stored]:
        """The objects whose names begin with `start`, in any order."""
        with self._explained(""):
            yield from (each for each in self._list(start) if not f"/{each.name}".endswith("/"))

    def look_up(self, name: str) -> Stored | None:
        try:
            with self._explained(name):
                self._files.invalidate_cache()
                facts = self._files.info(self._path(name))
        except FileNotFoundError:
            return None
        return _stored(name, facts["size"], facts) if facts["type"] == "file" else None

    def read(self, name: str) -> bytes:
        with self._explained(name):
            return self._read(name)

    def read_range(self, name: str, start: int, stop: int) -> bytes:
        """As `read(name)[start:stop]`, in one request. `start` must lie in the object; `stop` need not."""
        if stop <= start:
            return b""  # S3 would answer with the whole object
        with self._explained(name):
            content = bytes(self._files.cat_file(self._path(name), start=start, end=stop))
            if start and len(content) > stop - start:
                raise OSError("the server does not send parts of a file")
            return content[: stop - start]

    def peek(self, name: str) -> None:
        self.read_range(name, 0, 1)

    def download(self, name: str, file: Path) -> None:
        with self._explained(name):
            self._files.get_file(self._path(name), str(file))

    def write(self, name: str, content: bytes | Path) -> Stored:
        with self._explained(name):
            stored = self._write(name, content) or self.look_up(name)
            if not stored:
                raise FileNotFoundError("it was written, and is gone")
            return stored

    def remove(self, name: str) -> None:
        with self._explained(name):
            self._files.rm_file(self._path(name))

    def _path(self, name: str) -> str:
        return (self._prefix + name).rstrip("/") or self._prefix

    def _list(self, start: str) -> Iterator[Stored]:
        self._files.invalidate_cache()
        folder = self._path(start.rpartition("/")[0])
        for path, facts in self._files.find(folder, maxdepth=1 if start else None, detail=True).items():
            if path.startswith(self._prefix + start):
                yield _stored(path.removeprefix(self._prefix), facts["size"], facts)

    def _read(self, name: str) -> bytes:
        return bytes(self._files.cat_file(self._path(name)))

    def _write(self, name: str, content: bytes | Path) -> Stored | None:
        self._files.makedirs(self._path(name.rpartition("/")[0]), exist_ok=True)
        if isinstance(content, Path):
            self._files.put_file(str(content), self._path(name))
        else:
            self._files.pipe_file(self._path(name), content)
        return None

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each file system has exceptions of its own
            cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
            number = getattr(error, "errno", None) or errno.EIO
            if isinstance(error, FileNotFoundError):
                number = errno.ENOENT
                cause = os.strerror(number) if cause == self._path(name) else cause
            elif isinstance(error, PermissionError):
                number, cause = (
                    errno.EACCES,
                    f"access is denied ({cause}); check the credentials and their rights",
                )
            raise OSError(number, redacted(" ".join(cause.split()), self._url), self.shown(name)) from None


class S3Store(Store):
    """Saves the requests that the general calls add, and lists a page at a time, not all into memory."""

    def _list(self, start: str) -> Iterator[Stored]:
        bucket, key, _ = self._files.split_path(self._prefix.rstrip("/"))
        folder = key and f"{key}/"
        request = {"Bucket": bucket, "Prefix": folder + start, **self._files.req_kw}
        while True:
            page = self._files.call_s3("list_objects_v2", **request)
            for facts in page.get("Contents", ()):
                yield _stored(facts["Key"].removeprefix(folder), facts["Size"], facts)
            if not page["IsTruncated"]:
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def _read(self, name: str) -> bytes:
        return bytes(self._files.cat_file(self._path(name), max_concurrency=1))

    def _write(self, name: str, content: bytes | Path) -> Stored | None:
        kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
        if isinstance(content, Path):
            self._files.put_file(str(content), self._path(name), ContentType=kind)
            return None
        reply = self._files.pipe_file(self._path(name), content, ContentType=kind)
        return _stored(name, len(content), reply) if reply else None


def number_for(text: str) -> int:
    """A digest that fits a signed 64-bit column."""
    return int.from_bytes(hashlib.blake2b(os.fsencode(text), digest_size=8).digest()) >> 1


def _stored(name: str, size: int | None, facts: dict[str, Any]) -> Stored:
    version = next(filter(None, map(facts.get, _VERSION_KEYS)), "")
    return Stored(name, size or 0, number_for(str(version).strip('"')))
