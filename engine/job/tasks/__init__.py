"""One file for each kind of input, imported by the workers that need it."""

from importlib import import_module
from typing import Protocol, cast

from ...chain import Lowered
from .base import Context, Item


class Task(Protocol):
    """What each of those modules defines."""

    def process(self, context: Context, items: list[Item]) -> None:
        """Write the items' outputs, one for each of `options.copies`. Errors belong in `context.attempt`."""

    def outline(self, context: Context, item: Item) -> Lowered | None:
        """What the chain would do to the item's pixels, for a dry run."""


def find_task(kind: str) -> Task:
    return cast(Task, import_module(f".{kind}", __name__))
