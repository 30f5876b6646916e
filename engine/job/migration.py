"""The fingerprints of version 1 of the record, frozen, so that its sound work is not done again."""

from functools import lru_cache

from ..codecs.formats import JPG
from ..codecs.jpeg import DEFAULT_QUALITY
from ..settings import RECIPE_MARK, Route, Settings, digest
from .plan import JobPlan

_LOSSLESS = ("png", "tiff", "bmp", "gif", "npy", "csv")


def is_first_version(fingerprint: str) -> bool:
    return not fingerprint.startswith(RECIPE_MARK)


@lru_cache(maxsize=64)
def first_recipe(settings: Settings, route: Route) -> str:
    chain, options = settings.chain, settings.options
    if chain.is_on_points:
        return digest(*chain.steps, options.copies)
    quality = options.quality or (DEFAULT_QUALITY if route.format == JPG else None)
    return digest(
        *chain.steps,
        route.format.name,
        settings.color,
        options.volume,
        options.copies,
        None if route.format.name in _LOSSLESS else quality,
        options.full_chroma and route.format == JPG,
        options.seed if chain.is_random else None,
        options.draft and route.given == JPG,
        (options.every, float(options.fps or 0)) if route.given.video else None,
    )


def first_fingerprint(plan: JobPlan, index: int) -> str:
    recipe, tickets = first_recipe(plan.settings, plan.routes[index]), plan.tickets[index]
    return digest(recipe, *(ticket.version for ticket in tickets)) if tickets else recipe


def first_of_labels(plan: JobPlan, done: list[str]) -> str:
    work = digest(_first_of_all(plan), *(each.version for each in plan.labelling.sets))
    return digest(work, done if plan.labelling.has_pieces else None)


def first_of_pack(plan: JobPlan, legend: dict[str, object]) -> str:
    return digest(_first_of_all(plan), plan.settings.options.pack, plan.settings.options.seed, legend)


def _first_of_all(plan: JobPlan) -> str:
    fingerprints = (first_fingerprint(plan, index) for index in range(len(plan.names)))
    return digest(plan.names, plan.listing.sizes, plan.listing.mtimes, *fingerprints)
