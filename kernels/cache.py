"""Where compiled kernels are kept between runs."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path | None:
    """A writable folder in the user's cache, or None: a run then compiles what it needs each time."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("PIXMILL_CACHE_DIR") or Path(home, "pixmill"), name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None
