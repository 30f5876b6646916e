"""The fingerprints of version 1 of the record, frozen, so that its sound work is not done again."""

from ..errors import PixmillError
from ..process.loop import Outcome
from ..record.first_recipe import first_recipe
from ..settings import RECIPE_MARK, digest
from ..sinks.tree import Described
from .dispatch import Dispatcher
from .plan import JobPlan


def is_first_version(fingerprint: str) -> bool:
    return not fingerprint.startswith(RECIPE_MARK)


def changed_since_first(plan: JobPlan, dispatcher: Dispatcher, indices: list[int]) -> set[int]:
    """Those of these inputs that are now read or written differently. The workers look at them."""
    changed = set(indices)

    def collect(outcome: Outcome) -> None:
        changed.difference_update(outcome.findings or ())

    if changed:
        from ..process.first_release import Review

        chunks = dispatcher.start(plan, indices, "look at")
        if stopped := dispatcher.process(plan, chunks, Described(), collect, Review):
            raise PixmillError(f"the inputs could not be looked at: {stopped}")
    return changed


def first_fingerprint(plan: JobPlan, index: int) -> str:
    recipe, tickets = first_recipe(plan.settings, plan.routes[index]), plan.tickets[index]
    if plan.settings_for(plan.names[index]) is not plan.settings:
        recipe += " unaugmented"  # which version 1 never left an input
    return digest(recipe, *(ticket.version for ticket in tickets)) if tickets else recipe


def first_of_labels(plan: JobPlan, done: list[str]) -> str:
    work = digest(_first_of_all(plan), *(each.version for each in plan.labelling.sets))
    return digest(work, done if plan.labelling.has_pieces else None)


def first_of_pack(plan: JobPlan, legend: dict[str, object]) -> str:
    legend = {key: value for key, value in legend.items() if key not in ("flip_idx", "task")}
    return digest(_first_of_all(plan), plan.settings.options.pack, plan.settings.options.seed, legend)


def _first_of_all(plan: JobPlan) -> str:
    fingerprints = (first_fingerprint(plan, index) for index in range(len(plan.names)))
    return digest(plan.names, plan.listing.sizes, plan.listing.mtimes, *fingerprints)
