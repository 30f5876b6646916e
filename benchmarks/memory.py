"""The memory of a running process and all below it. For Linux."""

from contextlib import suppress
from pathlib import Path


def resident_bytes(process: int) -> int:
    """With shared pages counted for each process."""
    return _total(process, "status", "VmRSS:")


def proportional_bytes(process: int) -> int:
    """With shared pages counted once. Slower to read."""
    return _total(process, "smaps_rollup", "Pss:")


def _total(process: int, file: str, field: str) -> int:
    with suppress(OSError, IndexError):  # it has just ended
        own = int(Path(f"/proc/{process}/{file}").read_text().split(field)[1].split()[0]) * 1024
        children = " ".join(each.read_text() for each in Path(f"/proc/{process}/task").glob("*/children"))
        return own + sum(_total(int(child), file, field) for child in children.split())
    return 0
