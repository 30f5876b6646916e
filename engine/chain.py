"""A checked list of steps, and what it makes of a batch. Nothing here touches pixels or a device."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..kernels.ops import Form, Layout, Lookup, Op, Reflection, Resample, Stencil, Window
from ..kernels.plan import Plan, plan
from .errors import PixmillError, naming
from .motion import Motion, motions
from .samples import AXIS_LETTERS, Samples, describe_size, mix
from .steps import CoordFlip, PixelStep, Step, parse_step
from .steps.values import MAX_LENGTH


@dataclass(frozen=True, eq=False)
class Lowered:
    """The stages that turn one batch into its results."""

    stages: tuple[Op, ...]
    states: tuple[Samples, ...]
    """The batch before the first stage, and after each."""

    @property
    def result(self) -> Samples:
        return self.states[-1]

    def motions(self, sizes: list[list[int]]) -> list[Motion]:
        later = (Form(state.sizes, state.channels) for state in self.states[1:])
        return motions(self.stages, [Form(np.array(sizes), 1), *later])

    @cached_property
    def plan(self) -> Plan:
        return plan(self.stages, self.states[0].sizes, self.states[0].channels)


class Chain:
    """Steps that may follow each other: all on pixels, or all on points."""

    def __init__(self, steps: Iterable[str | Step] | str, volume: bool = False) -> None:
        if not isinstance(steps, Iterable):
            raise PixmillError(f"steps must be a list, as in ['equalize', Blur(5)]; got {steps}")
        self.steps = tuple(map(_as_step, steps.split() if isinstance(steps, str) else steps))
        self.volume = volume
        self._pixel_steps = [step for step in self.steps if isinstance(step, PixelStep)]
        self._point_steps = [step for step in self.steps if isinstance(step, CoordFlip)]
        self._check()

    def _check(self) -> None:
        if self._pixel_steps and self._point_steps:
            raise PixmillError(
                f"coord-flip works on points and {self._pixel_steps[0].name} on pixels: run them apart"
            )
        for step in self._pixel_steps[:-1]:
            if step.is_final:
                raise PixmillError(
                    f"{step.name} must come last: other steps take uint8 with the channels last"
                )
        for step in self._pixel_steps:
            with naming(step.name):
                if self.volume:
                    step.check_for_volumes()
                elif step.needs_volume:
                    raise PixmillError("these arguments work along depth, which needs --volume")

    @property
    def is_on_points(self) -> bool:
        return bool(self._point_steps)

    @property
    def yields_pictures(self) -> bool:
        return not self.is_on_points and not any(step.is_final for step in self._pixel_steps)

    @property
    def may_mirror(self) -> bool:
        return any(step.may_mirror for step in self._pixel_steps)

    @property
    def may_cut(self) -> bool:
        return any(step.may_cut for step in self._pixel_steps)

    @property
    def channel_counts(self) -> set[int]:
        """The channel counts that the steps' per-channel values are written for."""
        return set().union(*(step.channel_counts() for step in self.steps))

    def lower(self, samples: Samples) -> Lowered:
        """Raises PixmillError, with the step's name, if a step does not fit one of the samples."""
        stages: list[Op] = []
        states = [samples]
        for number, step in enumerate(self._pixel_steps):
            with naming(step.name):
                for stage in step.lower(replace(states[-1], seeds=mix(samples.seeds, number))):
                    stages.append(stage)
                    states.append(_after(stage, states[-1]))
        return Lowered(tuple(stages), tuple(states))

    def reflections(self, dimensions: int) -> list[Reflection]:
        """What the chain does to points with that many coordinates."""
        with naming(CoordFlip.name):
            return [step.lower(dimensions) for step in self._point_steps]


def _as_step(step: str | Step) -> Step:
    if not isinstance(step, str | Step):
        raise PixmillError(f"a step is text such as 'blur:5', or an object such as Blur(5); got {step!r}")
    return parse_step(step) if isinstance(step, str) else step


def _after(stage: Op, samples: Samples) -> Samples:
    match stage:
        case Window() | Resample():
            if stage.size.max() > MAX_LENGTH:
                size = describe_size(stage.size[stage.size.max(axis=1).argmax()], samples.kind)
                raise PixmillError(f"the result would be {size}, and a side is limited to {MAX_LENGTH:,}")
            return replace(samples, sizes=stage.size)
        case Stencil():
            return replace(samples, sizes=stage.size, dtype=stage.dtype)
        case Lookup():
            return replace(samples, channels=len(stage.table), dtype=stage.table.dtype)
        case Layout():
            letters = AXIS_LETTERS[samples.kind].rjust(4)
            return replace(samples, layout="".join(letters[axis] for axis in stage.axes).strip())
    return samples
