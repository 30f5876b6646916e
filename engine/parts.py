"""`--shard I/N`. Names are hashed onto a line, and part I of N takes the Ith of N equal stretches."""

import hashlib
import os
import re
from typing import NamedTuple

from .errors import PixmillError


class Part(NamedTuple):
    part: int = 0
    parts: int = 1

    @classmethod
    def parse(cls, text: str) -> "Part":
        spelled = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", str(text).strip())
        if not spelled or int(spelled[1]) >= int(spelled[2]):
            raise PixmillError(f"--shard must be I/N with I from 0 to N-1, as in 0/4; got {text!r}")
        return cls(int(spelled[1]), int(spelled[2]))

    def holds(self, name: str) -> bool:
        if self.parts == 1:
            return True
        place = int.from_bytes(hashlib.blake2b(os.fsencode(name), digest_size=8).digest(), "big")
        return place * self.parts >> 64 == self.part

    def overlaps(self, other: "Part") -> bool:
        return (
            self.part * other.parts < (other.part + 1) * self.parts
            and other.part * self.parts < (self.part + 1) * other.parts
        )

    def covers(self, other: "Part") -> bool:
        return (
            self.part * other.parts <= other.part * self.parts
            and (other.part + 1) * self.parts <= (self.part + 1) * other.parts
        )
