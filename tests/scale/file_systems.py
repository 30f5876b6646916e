"""fsspec file systems that keep their objects in a folder, and describe them as a real store does."""

import hashlib
import os
import re
from pathlib import Path

import fsspec
from fsspec.spec import AbstractFileSystem


class Plain(AbstractFileSystem):
    """Tells no version."""

    protocol = ("plain", "bare")

    def version(self, file):
        return {}

    def ls(self, path, detail=True):
        if "denied" in path:
            raise PermissionError(path)
        return [self.info(f"{path}/{name}") for name in os.listdir(self._file(path))]

    def info(self, path):
        file = self._file(path)
        facts = {"name": path, "size": file.stat().st_size, "type": "directory"}
        return {**facts, "type": "file", **self.version(file)} if file.is_file() else facts

    def makedirs(self, path, exist_ok):
        self._file(path).mkdir(parents=True, exist_ok=True)

    def mkdirs(self, path, exist_ok):
        self.makedirs(path, exist_ok)

    def rm_file(self, path):
        self._file(path).unlink()

    def _open(self, path, mode, **_):
        return self._file(path).open(mode)

    def _file(self, path):
        return Path(os.environ["TEST_OBJECTS"], path)


class Hub(Plain):
    protocol = "hf"

    def version(self, file):
        return {"blob_id": hashlib.sha1(file.read_bytes()).hexdigest(), "lfs": None, "last_commit": None}


class Google(Plain):
    protocol = ("gs", "gcs")

    def version(self, file):
        return {"etag": hashlib.sha1(file.read_bytes()).hexdigest()}


class Azure(Google):
    protocol = ("abfs", "az", "abfss")

    def __init__(self, account_name=None, **options):
        super().__init__(**options)
        self.account_name = account_name or os.getenv("AZURE_STORAGE_ACCOUNT_NAME")
        self.connection_string = os.getenv("AZURE_STORAGE_CONNECTION_STRING")

    @classmethod
    def _strip_protocol(cls, path):
        return re.sub(r"^\w+\.\w+\.core.windows.net/|@[\w.]+", "", super()._strip_protocol(path))

    @staticmethod
    def _get_kwargs_from_urls(url):
        found = re.search(r"(\w+)\.\w+\.core\.windows\.net", url)
        return {"account_name": found[1]} if found else {}


KINDS = dict.fromkeys(Plain.protocol, Plain) | {"hf": Hub, "gs": Google, "abfs": Azure}


def register():
    for scheme, kind in KINDS.items():
        fsspec.register_implementation(scheme, kind, clobber=True)
