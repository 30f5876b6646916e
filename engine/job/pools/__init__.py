"""Who does a job's work: worker processes, this process, or a Ray cluster."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ...errors import PixmillError

if TYPE_CHECKING:
    from ...settings import Settings
    from .base import Pool


def open_pool(settings: "Settings") -> "Pool":
    """Nothing runs until the pool is told to start."""
    if not settings.options.ray:
        from .processes import ProcessPool

        return ProcessPool(settings)
    if not find_spec("ray"):
        raise PixmillError("--ray needs an extra; add it with: pip install 'pixmill[ray]'")
    # Read on import. A thread that outlived a second Ctrl-C would start a cluster with its next call.
    os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")
    from .cluster.pool import RayPool

    return RayPool(settings, settings.options.ray)
