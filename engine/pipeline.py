"""Run a chain on arrays in memory."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..kernels.ops import INTERLEAVED, Form, Reflection
from .batch import Batch, Kind, Rows, interpret_array, mix, sample_seeds
from .chain import Chain
from .devices.arrays import CpuArrays, GpuArrays
from .devices.choice import choose_device
from .errors import PixmillError
from .steps import Step

Arrays: TypeAlias = CpuArrays | GpuArrays


class Pipeline:
    """Steps, checked once and then applied to batches of any sizes.

        pipeline = Pipeline(["equalize", "blur:5"], device="gpu")
        results = pipeline(samples)

    A pipeline holds no state: it may be called from several threads and CUDA streams at once.
    """

    def __init__(self, steps: Iterable[str | Step] | str, device: str = "auto", volume: bool = False) -> None:
        self.chain = Chain(steps, volume)
        for step in self.chain.steps:
            if step.changes_count:
                raise PixmillError(
                    f"{step.name}: a Pipeline gives one result for each sample; use it with run"
                )
        self.device = choose_device(str(device))

    def __repr__(self) -> str:
        steps = list(map(str, self.chain.steps))
        return f"Pipeline({steps}, device='{self.device}', volume={self.chain.volume})"

    def __call__(self, samples: Any, *, seed: int = 0) -> Any:
        """Process a list of arrays, or one array whose first axis is the batch, and return the same kind.

        A sample is uint8 `[H,W]`, `[H,W,C]` or `[F,H,W,C]`; with `volume`, `[D,H,W]` or `[D,H,W,C]`; for
        coord-flip, float32 `[N,1 to 3]`. NumPy gives NumPy. Arrays on the GPU give CuPy arrays, computed
        on the current stream. Random choices depend only on `seed` and a sample's place in the batch.
        """
        device = GpuArrays(self.device.gpu) if self.device.gpu else CpuArrays()
        is_stacked = hasattr(samples, "shape")
        if not is_stacked and not np.iterable(samples):
            raise PixmillError(
                f"samples must be a list of arrays, or one array; got {type(samples).__name__}"
            )
        given = [samples] if is_stacked else list(samples)
        with device.session():
            arrays = list(map(device.receive, given))
            if is_stacked and (arrays[0].ndim == 0 or not len(arrays[0])):
                raise PixmillError("the batch is empty; its first axis must count the samples")
            if self.chain.is_on_points:
                results = [self._flip_points(device, array, is_stacked) for array in arrays]
            elif is_stacked:
                results = [self._run_stacked(device, arrays[0], seed)]
            else:
                results = self._run_ragged(device, arrays, seed)
            results = list(map(device.hand_back, results, given))
        return results[0] if is_stacked else results

    def _run_stacked(self, device: Arrays, stack: Any, seed: int) -> Any:
        self._check_count(len(stack))
        kind, shape = interpret_array(stack.shape[1:], stack.dtype, self.chain.volume)
        batch = self.chain.apply(_describe(kind, stack.dtype, [shape] * len(stack), range(len(stack)), seed))
        if (batch.sizes != batch.sizes[0]).any():
            raise PixmillError("the results differ in size and cannot be one array; pass a list of samples")
        results = device.run_stacked(batch.plan, stack.reshape(len(stack), *shape))
        return results.reshape(len(stack), *_public_shape(results.shape[1:], batch, stack.ndim - 1))

    def _run_ragged(self, device: Arrays, arrays: Sequence[Any], seed: int) -> list[Any]:
        self._check_count(len(arrays))
        groups = defaultdict(list)
        for place, array in enumerate(arrays):
            kind, shape = interpret_array(array.shape, array.dtype, self.chain.volume)
            groups[kind, array.dtype, shape[-1]].append((place, shape))
        results: list[Any] = [None] * len(arrays)
        for (kind, dtype, _), members in groups.items():
            places, shapes = zip(*members, strict=True)
            batch = self.chain.apply(_describe(kind, dtype, shapes, places, seed))
            outputs = device.run(batch.plan, [arrays[place].reshape(shape) for place, shape in members])
            for place, output in zip(places, outputs, strict=True):
                results[place] = output.reshape(_public_shape(output.shape, batch, arrays[place].ndim))
        return results

    def _flip_points(self, device: Arrays, points: Any, is_stacked: bool) -> Any:
        if points.dtype != np.float32 or points.ndim != 2 + is_stacked or not 1 <= points.shape[-1] <= 3:
            got = f"{points.dtype}{list(points.shape[is_stacked:])}"
            raise PixmillError(f"coord-flip takes float32 points of [N,1], [N,2] or [N,3]; got {got}")
        for op in self.chain.apply(
            _describe("points", points.dtype, [(1, 1, 1, points.shape[-1])], [0], 0)
        ).ops:
            assert isinstance(op, Reflection)
            points = device.reflect(points, op)
        return points

    def _check_count(self, count: int) -> None:
        for step in self.chain.steps:
            if others := step.sample_counts() - {count}:
                raise PixmillError(
                    f"{step.name}: has values for {min(others)} samples, but the batch has {count}"
                )


def _describe(
    kind: Kind, dtype: Any, shapes: Sequence[tuple[int, ...]], places: Sequence[int], seed: int
) -> Batch:
    inputs = np.array(places)
    rows = Rows.of(mix(sample_seeds(seed, [""]) ^ inputs.astype(np.uint64), 0))._replace(inputs=inputs)
    return Batch.of(kind, Form(np.array(shapes)[:, :3], shapes[0][-1], dtype), rows)


def _public_shape(shape: tuple[int, ...], batch: Batch, given_axes: int) -> tuple[int, ...]:
    """An image loses its depth of 1, and a sample that came without a channel axis leaves without."""
    shape = shape[1:] if batch.kind == "image" else shape
    is_bare = batch.form.axes == INTERLEAVED and batch.channels == 1 and given_axes < len(shape)
    return shape[:-1] if is_bare else shape
