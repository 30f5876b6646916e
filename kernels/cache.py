"""Where compiled kernels are kept between runs."""

import fcntl
import gzip
import hashlib
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def cached(kind: str, name: str, key: str, make: Callable[[], bytes]) -> bytes:
    """The code that `make` compiles, once for each machine. `key` must hold all that decides it."""
    if folder := cache_folder(kind):
        path = folder / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.gz"
        with suppress(OSError), path.open("a+b") as file:
            with suppress(OSError):  # some cluster file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)  # one process compiles, and the others wait for it
            with suppress(gzip.BadGzipFile, EOFError, zlib.error):  # gzip is here for its checksum
                if code := gzip.decompress(path.read_bytes()):
                    return code
            code = make()
            file.truncate(0)
            file.write(gzip.compress(code))
            return code
    return make()


def cache_folder(name: str) -> Path | None:
    """A writable folder in the user's cache, or None: a run then compiles what it needs each time."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("PIXMILL_CACHE_DIR") or Path(home, "pixmill"), name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None
