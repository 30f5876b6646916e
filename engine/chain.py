"""A checked list of steps. Nothing here touches pixels or a device."""

from collections.abc import Iterable

from .batch import Batch
from .errors import PixmillError, naming
from .steps import CoordFlip, Step, Tile, parse_step


class Chain:
    """Steps that may follow each other: all on pixels, or all on points."""

    def __init__(self, steps: Iterable[str | Step] | str, volume: bool = False) -> None:
        if not isinstance(steps, Iterable):
            raise PixmillError(f"steps must be a list, as in ['equalize', Blur(5)]; got {steps}")
        self.steps = tuple(map(_as_step, steps.split() if isinstance(steps, str) else steps))
        self.volume = volume
        self.is_on_points = any(isinstance(step, CoordFlip) for step in self.steps)
        for step in self.steps:
            self._check(step)

    def _check(self, step: Step) -> None:
        if type(step).apply is Step.apply:
            raise PixmillError(f"{type(step).__name__} is no step that pixmill can run: it has no `apply`")
        if self.is_on_points and not isinstance(step, CoordFlip):
            raise PixmillError(f"coord-flip works on points and {step.name} on pixels: run them apart")
        if step.must_be_last and step in self.steps[:-1]:
            raise PixmillError(f"{step.name} must come last, or keep the channels last as layout=hwc does")
        with naming(step.name):
            if self.volume:
                step.check_for_volumes()
            elif step.needs_volume:
                raise PixmillError("these arguments work along depth, which needs --volume or volume=True")

    @property
    def tensor_step(self) -> Step | None:
        """The step that makes the results tensors, if none makes pictures of them again."""
        last = next((step for step in reversed(self.steps) if step.yields), None)
        return last if last and last.yields == "tensor" else None

    @property
    def yields_pictures(self) -> bool:
        return not self.is_on_points and not self.tensor_step

    @property
    def is_random(self) -> bool:
        return any(step.is_random for step in self.steps)

    @property
    def may_mirror(self) -> bool:
        return any(step.may_mirror for step in self.steps)

    @property
    def may_move(self) -> bool:
        return any(step.may_move for step in self.steps)

    @property
    def may_cut(self) -> bool:
        return any(step.may_cut for step in self.steps)

    @property
    def changes_count(self) -> bool:
        return any(step.changes_count for step in self.steps)

    @property
    def needs_pixels(self) -> bool:
        return any(step.needs_pixels for step in self.steps)

    @property
    def needs_labels(self) -> bool:
        return any(step.needs_labels for step in self.steps)

    @property
    def tilings(self) -> int:
        return sum(isinstance(step, Tile) for step in self.steps)

    @property
    def channel_counts(self) -> set[int]:
        """The channel counts that the steps' per-channel values are written for."""
        return set().union(*(step.channel_counts() for step in self.steps))

    def unaugmented(self) -> "Chain":
        """For a validation set: without the random steps, though results keep their size."""
        plain = (step.unaugmented() if step.is_random else [step] for step in self.steps)
        return Chain([step for steps in plain for step in steps], self.volume)

    def apply(self, batch: Batch) -> Batch:
        """Raises PixmillError, with the step's name, if a step does not fit one of the samples."""
        for number, step in enumerate(self.steps):
            if len(batch):
                with naming(step.name):
                    batch = step.run(batch, salt=number)
        return batch.arranged() if len(batch) else batch


def _as_step(step: str | Step) -> Step:
    if not isinstance(step, str | Step):
        raise PixmillError(f"a step is text such as 'blur:5', or an object such as Blur(5); got {step!r}")
    return parse_step(step) if isinstance(step, str) else step
