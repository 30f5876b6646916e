"""A lock for a store that has none: an object that its run keeps rewriting. No two clocks are compared."""

import re
import secrets
import time
from contextlib import suppress

from ..parts import Part
from ..storage.store import Store
from .journal import STEM, another_run, part_in, stem_of

RENEWAL_SECONDS = 5.0
EXPIRY_SECONDS = 20.0
"""A lease that is seen to stay the same for this long was left by a run that is dead."""


class Lease:
    def __init__(self, store: Store, part: Part) -> None:
        self._store, self._part = store, part
        self.name = f"{stem_of(part)}.{secrets.token_hex(8)}.lock"

    def take(self) -> None:
        """Each run writes before it looks, so of two that start together at least one sees the other."""
        self.renew()
        first = rivals = self.rivals()
        deadline = time.monotonic() + EXPIRY_SECONDS
        while rivals and time.monotonic() < deadline:
            time.sleep(RENEWAL_SECONDS / 2)
            self.renew()
            rivals = self.rivals()
            if rivals.items() - first.items():
                raise another_run(self._store.root)
        for name in rivals:
            self._store.remove(name)

    def renew(self) -> None:
        self._store.write(self.name, secrets.token_hex(8).encode())

    def release(self) -> None:
        self._store.remove(self.name)

    def rivals(self) -> dict[str, bytes]:
        """The other leases on any of this part's inputs, with what they now hold."""
        rivals = {}
        for name, *_ in self._store.list(".pixmill"):
            match = re.fullmatch(rf"{STEM}\.\w+\.lock", name)
            if match and name != self.name and part_in(match).overlaps(self._part):
                with suppress(FileNotFoundError):
                    rivals[name] = self._store.read(name)
        return rivals
