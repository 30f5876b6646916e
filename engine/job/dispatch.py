"""Handing an agenda's inputs to the workers."""

from .agenda import Agenda
from .crews import Crew
from .lanes import Lanes
from .ledger import Ledger
from .messages import Setup
from .places import Landmarks
from .summary import Observer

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
    inputs = agenda.names[:: max(len(agenda.names) // _LANDMARK_INPUTS, 1)]
    device = crew.wait(Landmarks(setup.source, inputs, setup.destination, ledger.landmark))
    ledger.summary.device = str(device)
    observer.started(device.describe(), len(agenda.todo), purpose)
    Lanes(crew.workers, setup, ledger).run(map(agenda.chunk, chunks))
