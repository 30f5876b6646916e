"""Run a chain on arrays in memory."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.ops import INTERLEAVED, PIXEL_TYPES, Form, Reflection
from .batch import SEQUENCE_LETTERS, Batch, Kind, Rows, mix, sample_seeds
from .chain import Chain
from .devices.arrays import CpuArrays, GpuArrays
from .devices.choice import choose_device
from .errors import PixmillError, unknown
from .layouts import channels_last, kind_of, letters_of
from .options import LAYOUTS, means_volumes
from .steps import Step

Arrays: TypeAlias = CpuArrays | GpuArrays


class Pipeline:
    """Steps, checked once and then applied to batches of any sizes.

        pipeline = Pipeline(["equalize", "blur:5"], device="gpu")
        results = pipeline(samples)

    A pipeline holds no state: it may be called from several threads and CUDA streams at once.
    """

    def __init__(
        self,
        steps: Iterable[str | Step] | str,
        device: str = "auto",
        volume: bool = False,
        layout: str | None = None,
    ) -> None:
        self.layout = None if layout is None else str(layout).lower()
        if self.layout is not None and self.layout not in LAYOUTS:
            raise unknown("layout", self.layout, LAYOUTS)
        self.chain = Chain(steps, means_volumes(self.layout, volume))
        for step in self.chain.steps:
            if step.changes_count:
                raise PixmillError(
                    f"{step.name}: a Pipeline gives one result for each sample; use it with run"
                )
        self.device = choose_device(str(device))
        if self.device.is_for_old_driver:
            warnings.warn(f"pixmill runs on the CPU: {self.device.reason}", stacklevel=2)

    def __repr__(self) -> str:
        steps = list(map(str, self.chain.steps))
        axes = f"layout='{self.layout}'" if self.layout else f"volume={self.chain.volume}"
        return f"Pipeline({steps}, device='{self.device}', {axes})"

    def __call__(self, samples: Any, *, seed: int = 0) -> Any:
        """Process a list of arrays, or one array whose first axis is the batch, and return the same kind.

        A sample has the axes of `layout`. Without one it is `[H,W]`, `[H,W,C]` or `[F,H,W,C]`; with `volume`,
        `[D,H,W]` or `[D,H,W,C]`; for coord-flip, float32 `[N,1 to 3]`. NumPy gives NumPy. Arrays on the GPU
        give CuPy arrays, computed on the current stream. Random choices depend only on `seed` and a sample's
        place in the batch.
        """
        device = GpuArrays(self.device.gpu) if self.device.gpu else CpuArrays()
        is_stacked = hasattr(samples, "shape") or hasattr(samples, "__dlpack__")
        if not is_stacked and not np.iterable(samples):
            raise PixmillError(
                f"samples must be a list of arrays, or one array; got {type(samples).__name__}"
            )
        given = [samples] if is_stacked else list(samples)
        with device.session():
            arrays = list(map(device.receive, given))
            if is_stacked and (arrays[0].ndim == 0 or not len(arrays[0])):
                raise PixmillError("the batch is empty; its first axis must count the samples")
            self._check_count(len(arrays[0] if is_stacked else arrays))
            if self.chain.is_on_points and is_stacked:
                results = [self._flip_points(device, arrays[0], 0, seed)]
            elif self.chain.is_on_points:
                results = [self._flip_points(device, each[None], n, seed)[0] for n, each in enumerate(arrays)]
            elif is_stacked:
                results = [self._run_stacked(device, arrays[0], seed)]
            else:
                results = self._run_ragged(device, arrays, seed)
            results = list(map(device.hand_back, results, given))
        return results[0] if is_stacked else results

    def _run_stacked(self, device: Arrays, stack: Any, seed: int) -> Any:
        letters = self._stack_letters(stack.shape)
        view = channels_last(stack, "n" + letters)
        counts, shape = view.shape[:-4], view.shape[-4:]
        places = np.repeat(np.arange(len(stack)), math.prod(counts[1:]))
        batch = self._applied(kind_of(letters), stack.dtype, [shape] * len(places), places, seed)
        if (batch.sizes != batch.sizes[0]).any():
            raise PixmillError("the results differ in size and cannot be one array; pass a list of samples")
        results = device.run_stacked(batch.plan, view.reshape(-1, *shape))
        return _as_given([results.reshape(*counts, *results.shape[1:])], batch, letters)[0]

    def _stack_letters(self, shape: tuple[int, ...]) -> str:
        mend = "pass one sample as [sample]"
        try:
            letters = letters_of(shape[1:], self.layout, self.chain.volume)
        except PixmillError as error:
            raise PixmillError(f"{error} after the first axis, which counts the samples; {mend}") from None
        # With a layout, it has exactly the axes of one sample, whatever their lengths.
        if "c" not in letters and (self.layout or _ends_in_channels(shape)):
            raise PixmillError(
                f"an array's first axis counts the samples, but {list(shape)} looks like one sample with "
                f"its channels last; {mend}, or grey ones as samples[..., None]"
            )
        return letters

    def _run_ragged(self, device: Arrays, arrays: Sequence[Any], seed: int) -> list[Any]:
        groups = defaultdict(list)
        for place, array in enumerate(arrays):
            letters = letters_of(array.shape, self.layout, self.chain.volume)
            view = channels_last(array, letters)
            groups[letters, array.dtype, view.shape[-1]].append((place, view))
        results: dict[int, Any] = {}
        for (letters, _, _), members in groups.items():
            places, views = zip(*members, strict=True)
            results.update(zip(places, self._run_alike(device, letters, views, places, seed), strict=True))
        return [results[place] for place in range(len(arrays))]

    def _run_alike(
        self, device: Arrays, letters: str, views: Sequence[Any], places: ArrayLike, seed: int
    ) -> list[Any]:
        rows = views
        if views[0].ndim == len(SEQUENCE_LETTERS):
            rows, places = list(chain.from_iterable(views)), np.repeat(places, list(map(len, views)))
        batch = self._applied(kind_of(letters), rows[0].dtype, [row.shape for row in rows], places, seed)
        results = device.run(batch.plan, rows)
        if batch.is_sequence:
            volumes = iter(results)
            results = [np.stack(list(islice(volumes, len(view)))) for view in views]
        return _as_given(results, batch, letters)

    def _flip_points(self, device: Arrays, stack: Any, first: int, seed: int) -> Any:
        if stack.dtype != np.float32 or stack.ndim != 3 or not 1 <= stack.shape[-1] <= 3:
            got = f"{stack.dtype}{list(stack.shape[1:])}"
            raise PixmillError(f"coord-flip takes float32 points of [N,1], [N,2] or [N,3]; got {got}")
        shapes = np.tile([1, 1, 1, stack.shape[-1]], (len(stack), 1))
        for op in self.chain.apply(
            _describe("points", stack.dtype, shapes, first + np.arange(len(stack)), seed)
        ).ops:
            assert isinstance(op, Reflection)
            stack = device.reflect(stack, op)
        return stack

    def _applied(self, kind: Kind, dtype: Any, shapes: ArrayLike, places: ArrayLike, seed: int) -> Batch:
        if dtype not in PIXEL_TYPES:
            raise PixmillError(f"pixels must be {', '.join(map(str, PIXEL_TYPES))}; got {dtype}")
        return self.chain.apply(replace(_describe(kind, dtype, shapes, places, seed), layout=self.layout))

    def _check_count(self, count: int) -> None:
        for step in self.chain.steps:
            if others := step.sample_counts() - {count}:
                raise PixmillError(
                    f"{step.name}: has values for {min(others)} samples, but the batch has {count}"
                )


def _describe(kind: Kind, dtype: Any, shapes: ArrayLike, places: ArrayLike, seed: int) -> Batch:
    """The volumes of a sequence have one place, and so one seed."""
    inputs, sides = np.array(places), np.array(shapes)
    rows = Rows.of(mix(sample_seeds(seed, [""]) ^ inputs.astype(np.uint64), 0))
    rows = rows._replace(inputs=inputs, frames=np.arange(len(inputs)) - inputs.searchsorted(inputs))
    return Batch.of(kind, Form(sides[:, :3], int(sides[0, 3]), dtype), rows)


def _ends_in_channels(shape: tuple[int, ...]) -> bool:
    """Whether the last axis is too short to be likely as a width."""
    height, width, last = shape[-3:]
    return last < width if last <= 4 else last <= 16 and 4 * last <= min(height, width)


def _as_given(results: list[Any], batch: Batch, letters: str) -> list[Any]:
    """An image loses its depth of 1, and a sample that came without a channel axis leaves without."""
    if batch.is_sequence and (time := batch.axis_letters.index("f")):
        results = [np.moveaxis(result, -5, time - 5).copy() for result in results]
    lost = (-4,) if batch.kind == "image" else ()
    ends_in_channels = batch.form.axes == INTERLEAVED and batch.axis_letters[-1] == "c"
    is_bare = "c" not in letters and batch.channels == 1 and ends_in_channels
    return [result.squeeze((*lost, -1) if is_bare else lost) for result in results]
