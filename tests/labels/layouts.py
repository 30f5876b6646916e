"""Sets as people lay them out, and what is found in them without a run."""

import numpy as np
from job.folders import noise, save
from labels.sets import HEIGHT, WIDTH, images

from pixmill.engine.chain import Chain
from pixmill.engine.inputs import find_inputs
from pixmill.engine.options import Options
from pixmill.engine.settings import Settings
from pixmill.engine.sources import open_source

REGIONS = np.kron(noise(3, (HEIGHT // 10, WIDTH // 10)) % 12 * 9, np.ones((10, 10), np.uint8))


def lay_out(src, pictures, masks=""):
    images(src, *pictures.split())
    for name in masks.split():
        save(src / name, REGIONS)


def find(src, steps="flip:x", source=None, **options):
    return find_inputs(str(src), source or open_source(src), Settings(Chain(steps), Options.of(options)))


def followers(inputs, result=lambda name: name):
    """For each input, the files that go beside a result."""
    return {
        name: [ticket.output(result(name)) for ticket in inputs.labelling.tickets(name)]
        for name in inputs.listing.names
    }
