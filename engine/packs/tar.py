"""WebDataset shards. Their order follows from the seed and the names, and no header holds a time."""

import io
import json
import math
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count, groupby
from typing import IO, ClassVar, NamedTuple

from ..job.record import Entry
from ..samples import mix, sample_seeds
from .base import INDEX, Pack
from .spool import Spool, Spooled

SHARD_SAMPLES, SHARD_BYTES = 2_000, 500_000_000
_SHUFFLE = -2
"""A salt that no step uses, so that a sample's place says nothing of its random choices."""


class Sample(NamedTuple):
    rank: int
    source: str
    copy: int
    members: list[Spooled]


def shard_name(number: int) -> str:
    return f"shard-{number:06}.tar"


class ShardPack(Pack):
    names: ClassVar[list[str]] = [INDEX, shard_name(0)]

    @contextmanager
    def _drafting(self) -> Iterator[Callable[[], None]]:
        self._samples: list[Sample] = []
        self._homes: dict[str, dict[str, None]] = defaultdict(dict)
        with self._whole.scratch() as spool:
            self._agenda.sink = Spool(spool)
            yield partial(self._finish, spool)

    def collect(self, handed_in: list[Entry], findings: dict[str, list[Spooled]]) -> None:
        super().collect(handed_in, findings)
        for source, spooled in findings.items():
            for copy, members in groupby(sorted(spooled), lambda each: each.copy):
                (rank,) = mix(sample_seeds(self._options.seed, [source], copy), _SHUFFLE).tolist()
                self._samples.append(Sample(rank, source, copy, list(members)))

    def _finish(self, spool: str) -> None:
        shards = {shard_name(number): samples for number, samples in enumerate(_split(sorted(self._samples)))}
        with self._whole.writing([INDEX, *shards], self._fingerprint) as draft, open(spool, "rb") as spooled:
            listed = [{"url": name, "nsamples": len(samples)} for name, samples in shards.items()]
            self._write_index(draft(INDEX), samples=len(self._samples), shards=listed)
            keys = count()
            for name, samples in shards.items():
                with tarfile.open(draft(name), "w") as shard:
                    for sample in samples:
                        self._homes[sample.source][name] = None
                        self._add(shard, f"{next(keys):09}", sample, spooled)

    def _add(self, shard: tarfile.TarFile, key: str, sample: Sample, spool: IO[bytes]) -> None:
        """The key is a number, since a loader would cut a file's own name at its first dot."""
        facts = {"cls": self._class_of(sample.source), "json": {"source": sample.source, "copy": sample.copy}}
        for member, value in facts.items():
            text = json.dumps(value).encode()
            shard.addfile(_header(f"{key}.{member}", len(text)), io.BytesIO(text))
        for _, member, offset, length in sample.members:
            spool.seek(offset)
            shard.addfile(_header(f"{key}.{member}", length), spool)

    def _holders(self, source: str) -> list[str]:
        return list(self._homes[source])


def _header(name: str, size: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    header.size = size
    return header


def _split(samples: list[Sample]) -> Iterator[list[Sample]]:
    """Into shards of about equal length, so that a loader's workers finish together."""
    total = sum(member.length for sample in samples for member in sample.members)
    shards = min(max(math.ceil(len(samples) / SHARD_SAMPLES), math.ceil(total / SHARD_BYTES)), len(samples))
    for number in range(shards):
        yield samples[len(samples) * number // shards : len(samples) * (number + 1) // shards]
