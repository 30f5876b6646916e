"""What a run keeps in DST for the next: the inputs' measures, and their splits. docs/splits.md has both."""

import json
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from ..errors import PixmillError
from ..job.whole import WholeFiles
from ..placing import SPLITS
from ..record.record import Record
from ..settings import RECIPE_MARK, Settings, digest
from .likeness import Likeness
from .measuring import MEASURE
from .survey import READING, Survey

MEASURES_FILE, MEASURES_VERSION = ".pixmill-measures.npz", 3
"""The version rises with any change to how measures are taken or copies confirmed. Others are not used."""
SPLITS_FILE, SPLITS_VERSION = ".pixmill-splits.json", 1


class Pin(NamedTuple):
    """An input's split, which no later run with the same shares and seed changes."""

    split: str
    digest: int
    """Of its thumbnail, by which it is known under a new name."""


class Memory:
    def __init__(self, record: Record, settings: Settings) -> None:
        self._record, self._options = record, (options := settings.options)
        reading = (getattr(options, key) for key in READING)
        self._reading = digest(MEASURES_VERSION, settings.chain.is_on_points, *reading)
        self._terms = {"shares": list(options.shares), "seed": options.seed}

    def _read(self, name: str) -> bytes | None:
        try:
            return self._record.destination.read(name)
        except FileNotFoundError:
            return None

    def recall_measures(self, survey: Survey) -> None:
        """Of the files that are unchanged. What cannot be used is measured again."""
        with suppress(ValueError, LookupError, EOFError, zipfile.BadZipFile):
            if data := self._read(MEASURES_FILE):
                kept = dict(np.load(BytesIO(data)))
                if kept["reading"] == self._reading and kept["measures"].dtype == MEASURE:
                    _take_in(survey, kept)

    def recall_pins(self) -> tuple[dict[str, Pin], bool]:
        """And whether they were dealt with this run's shares and seed."""
        if (data := self._read(SPLITS_FILE)) is None:
            return {}, True
        shown = self._record.destination.path(SPLITS_FILE)
        try:
            kept = json.loads(data)
            if kept["pixmill"] != SPLITS_VERSION:
                raise PixmillError(f"{shown}: was written by a later pixmill; upgrade, or choose another DST")
            pins = {name: Pin(each, int(it)) for each in SPLITS for name, it in kept[each].items()}
            return pins, all(kept[key] == value for key, value in self._terms.items())
        except (ValueError, LookupError, TypeError, AttributeError):
            raise PixmillError(f"{shown}: is damaged; restore it, or remove it to split anew") from None

    def keep_measures(self, survey: Survey, mode: int) -> str:
        """Returns what stands for the file in the record."""
        listing, measures = survey.inputs.listing, survey.measures
        names = b"\0".join(map(os.fsencode, listing.names))
        verdicts = np.array([(*pair, it) for pair, it in sorted(survey.verdicts.items())], np.int64)
        columns = {
            "reading": np.array(self._reading),
            "names": np.frombuffer(names, np.uint8),
            "sizes": np.array(listing.sizes),
            "mtimes": np.array(listing.mtimes),
            "verdicts": verdicts.reshape(-1, 3),
        }

        def write(path: str) -> None:
            with open(path, "wb") as file:
                np.savez(file, allow_pickle=False, measures=measures, **columns)

        telling = *columns.values(), measures["is_read"], measures["checksum"]
        version = digest(*(crc32(each.tobytes()) for each in telling), MEASURE)
        return self._keep("measures", MEASURES_FILE, version, mode, write)

    def keep_pins(self, pins: dict[str, Pin], mode: int) -> str:
        fields: dict[str, Any] = {"pixmill": SPLITS_VERSION, **self._terms} | {each: {} for each in SPLITS}
        for name, pin in sorted(pins.items()):
            fields[pin.split][name] = pin.digest
        text = json.dumps(fields, indent=1) + "\n"
        return self._keep("splits", SPLITS_FILE, digest(text), mode, lambda path: Path(path).write_text(text))

    def _keep(self, what: str, name: str, version: str, mode: int, write: Callable[[str], object]) -> str:
        whole, destination = WholeFiles(what, self._record, self._options, mode), self._record.destination
        if whole.is_ours and not self._options.dry_run and not whole.are_current(RECIPE_MARK + version):
            if not (whole.entry and all(map(destination.is_intact, whole.entry.outputs))):
                destination.remove(name)  # pixmill's own by its name, whatever its time
            with whole.writing(RECIPE_MARK + version) as change:
                write(change.file(name))
        return whole.key


def _take_in(survey: Survey, kept: dict[str, np.ndarray]) -> None:
    listing = survey.inputs.listing
    known = {name: index for index, name in enumerate(listing.names)}
    indices = np.array([known.get(name, -1) for name in os.fsdecode(kept["names"].tobytes()).split("\0")])
    for key, column in (("sizes", listing.sizes), ("mtimes", listing.mtimes)):
        indices[np.array(column)[indices] != kept[key]] = -1
    survey.measures[indices[indices >= 0]] = kept["measures"][indices >= 0]
    pairs, verdicts = np.sort(indices[kept["verdicts"][:, :2]], axis=1), kept["verdicts"][:, 2]
    for (first, second), verdict in zip(pairs.tolist(), verdicts.tolist(), strict=True):
        if first >= 0:
            survey.verdicts[first, second] = Likeness(verdict)
