"""Handing an agenda's inputs to the workers."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..codecs.gpu_jpeg import jpeg_engines
from ..job.places import Landmarks
from .agenda import Agenda
from .crews import Crew
from .lanes import Lanes
from .ledger import Ledger
from .messages import Setup
from .summary import Observer

_GPU_CHUNK_FILES = 320
"""Enough to spread the Python that each batch costs. More gain little speed and take far more memory."""
_LANDMARK_INPUTS = 5
"""More than one, since any may have been deleted since the listing."""


def dispatch(
    setup: Setup, agenda: Agenda, ledger: Ledger, crew: Crew, observer: Observer, purpose: str = "do"
) -> None:
    """Returns when each input to do is in the ledger, or the run has stopped."""
    chunks = agenda.cut(crew.lanes)
    crew.start(workers=len(chunks))
    for worker, indices in zip(crew.workers, chunks, strict=False):
        if agenda.chunk(indices[:1]).kind == "clips":
            worker.expect_clips()
    device = crew.wait(_landmarks(setup, agenda.names, ledger))
    ledger.summary.device = str(device)
    observer.started(device.describe(), len(agenda.todo), purpose)
    if device.gpu:
        chunks = agenda.cut(crew.lanes, _GPU_CHUNK_FILES)
    rounds = _in_rounds(chunks, jpeg_engines(device.gpu))
    Lanes(crew.workers, setup, ledger).run(map(agenda.chunk, rounds))


def _in_rounds(chunks: list[list[int]], files: int) -> Iterator[list[int]]:
    """A chunk of at least so many files passes those beyond a multiple on to the next."""
    rest: list[int] = []
    for chunk in chunks:
        chunk = rest + chunk
        kept = len(chunk) // files * files or len(chunk)
        rest = chunk[kept:]
        yield chunk[:kept]
    if rest:
        yield rest


def _landmarks(setup: Setup, names: list[str], ledger: Ledger) -> Landmarks:
    inputs, masks = (
        names[:: max(len(names) // _LANDMARK_INPUTS, 1)],
        next(iter(setup.settings.options.masks), None),
    )
    folder = str(Path(masks).absolute()) if masks and os.path.isdir(masks) else None
    return Landmarks(setup.source, inputs, setup.destination, ledger.landmark, folder)
