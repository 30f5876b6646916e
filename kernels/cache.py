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
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("PIXMILL_CACHE_DIR") or Path(home, "pixmill"), kind)
    path = folder / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.gz"
    if code := _read(path):
        return code
    with suppress(OSError):  # where nothing can be written, each run compiles what it lacks
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            with suppress(OSError):  # some cluster file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)  # one process compiles, and the others wait for it
            code = _read(path)
            if not code:
                code = make()
                file.truncate(0)
                file.write(gzip.compress(code))
    return code or make()


def _read(path: Path) -> bytes:
    """Nothing, unless the file is whole: gzip is here for its checksum."""
    try:
        return gzip.decompress(path.read_bytes())
    except (OSError, EOFError, zlib.error):
        return b""
