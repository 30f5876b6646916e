"""What a run would do, with nothing written."""

from ..errors import PixmillError
from ..process.loop import Failed, Outcome
from ..sinks.outline import Outlining
from ..sinks.tree import Described
from .job import Product
from .pools.inline import run_here

_MOST_TRIED = 8


def rehearse(product: Product) -> None:
    plan, _, ledger, dispatcher = product.job
    failures, ledger.summary.passes = _try_the_first(product)
    todo = [index for index in product.todo if plan.names[index] not in failures]
    ledger.failed([failures[plan.names[index]] for index in product.todo if plan.names[index] in failures])

    def foresee(index: int, results: list[str]) -> None:
        try:
            ledger.planned(plan.names[index], product.foresee(index, results))
        except PixmillError as error:
            ledger.failed([Failed(plan.names[index], str(error))])

    def collect(outcome: Outcome) -> None:
        ledger.failed(outcome.failed)
        for each in outcome.finished:
            if each.reason:
                ledger.done([plan.entry(each, "")])
            else:
                foresee(each.number, outcome.findings[plan.names[each.number]].names)

    if todo and (plan.settings.changes_count or plan.dropped):  # then a name does not tell what it gives
        ledger.stop(dispatcher.process(plan, dispatcher.start(plan, todo, "look at"), Described(), collect))
    else:
        for index in todo:
            foresee(index, plan.likely_results(index))


def _try_the_first(product: Product) -> tuple[dict[str, Failed], list[str]]:
    """The passes of the first input that gives a result, and why those before it fail."""
    plan, failures, lines = product.job.plan, {}, []
    for index in (product.todo or plan.chosen)[:_MOST_TRIED]:
        outcome = run_here(plan.settings, Outlining(), plan.chunk([index]))
        for failure in outcome.failed:
            failures[failure.name] = failure
            lines.append(f"{failure.name} would fail: {failure.error}")
        if outline := outcome.findings.get(plan.names[index]):
            return failures, lines + outline.passes
    return failures, lines
