"""A run's tasks without its worker processes, which take longer to start than a test's clips to do."""

from functools import cache
from threading import Event

from pixmill.engine.chain import Chain
from pixmill.engine.devices.choice import choose_device
from pixmill.engine.devices.gpu.arena import Arena
from pixmill.engine.job.compute import CpuCompute, GpuCompute
from pixmill.engine.job.naming import name_outputs
from pixmill.engine.job.tasks import find_task
from pixmill.engine.job.tasks.base import Context, Item
from pixmill.engine.options import Options
from pixmill.engine.settings import Settings
from pixmill.engine.sources.folder import FolderSource as Source
from pixmill.engine.storage.destination import Destination
from pixmill.engine.timers import Timers


def run_here(src, dst, steps, device, threads=2, **options):
    """The items, in the order of their names."""
    options = Options.of(options)
    settings, timers = Settings(Chain(steps, options.volume), options), Timers()
    source, destination = Source(str(src)), Destination(str(dst))
    compute = CpuCompute(timers) if device == "cpu" else _gpu_compute()
    context = Context(settings, source, destination, compute, timers, lambda progress: None, threads)
    listing = source.scan(settings.route)
    routes = list(map(settings.route, listing.names))
    names = name_outputs(listing.names, routes, options.copies)
    formats = [route.format for route in routes]
    items = list(map(Item, listing.names, listing.sizes, formats, names.targets, names.folders))
    for item, route in zip(items, routes, strict=True):
        find_task(route.kind).process(context, [item])
    return items


@cache
def _gpu_compute():
    from pixmill.engine.devices.gpu.service import GpuService

    service, arena = GpuService(choose_device("gpu").gpu, False, Event()), Arena()
    return GpuCompute(Timers(), service.abilities, arena, lambda request: service.serve(request, arena))
