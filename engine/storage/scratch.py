"""Temporary files of a worker. Its parent names their folder, and so can clear it after a kill."""

import os
import secrets
import shutil
from tempfile import TemporaryDirectory, TemporaryFile

VARIABLE = "PIXMILL_SCRATCH"


def name_scratch() -> str:
    """The folder is made only if it is needed, which few runs do."""
    return os.path.join(os.getenv("TMPDIR") or "/tmp", f"pixmill-{secrets.token_hex(8)}")


def scratch_folder() -> "TemporaryDirectory[str]":
    if root := os.getenv(VARIABLE):
        os.makedirs(root, mode=0o700, exist_ok=True)
    return TemporaryDirectory(prefix="pixmill-", dir=root)


def nameless_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("pixmill")
    with TemporaryFile() as file:
        return os.dup(file.fileno())


def clear_scratch(root: str | None) -> None:
    if root:
        shutil.rmtree(root, ignore_errors=True)
