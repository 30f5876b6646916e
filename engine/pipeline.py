"""Run a chain on arrays in memory."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .backends import Backend, open_backend
from .chain import Chain
from .devices.choice import choose_device
from .errors import PixmillError
from .samples import Kind, Samples, interpret_array, mix, sample_seeds
from .steps import Step


class Pipeline:
    """Steps, checked once and then applied to batches of any sizes.

        pipeline = Pipeline(["equalize", "blur:5"], device="gpu")
        results = pipeline(samples)

    A pipeline holds no state: it may be called from several threads and CUDA streams at once.
    """

    def __init__(self, steps: Iterable[str | Step] | str, device: str = "auto", volume: bool = False) -> None:
        self.chain = Chain(steps, volume)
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
        backend = open_backend(self.device)
        is_stacked = hasattr(samples, "shape")
        if not is_stacked and not np.iterable(samples):
            raise PixmillError(
                f"samples must be a list of arrays, or one array; got {type(samples).__name__}"
            )
        given = [samples] if is_stacked else list(samples)
        with backend.session():
            arrays = backend.receive(given)
            if is_stacked and (arrays[0].ndim == 0 or not len(arrays[0])):
                raise PixmillError("the batch is empty; its first axis must count the samples")
            if self.chain.is_on_points:
                results = [self._flip_points(backend, array, is_stacked) for array in arrays]
            elif is_stacked:
                results = [self._run_stacked(backend, arrays[0], seed)]
            else:
                results = self._run_ragged(backend, arrays, seed)
            results = backend.hand_back(results, given)
        return results[0] if is_stacked else results

    def _run_stacked(self, backend: Backend, batch: Any, seed: int) -> Any:
        self._check_count(len(batch))
        kind, shape = interpret_array(batch.shape[1:], batch.dtype, self.chain.volume)
        lowered = self.chain.lower(_describe(kind, [shape] * len(batch), range(len(batch)), seed))
        if (lowered.result.sizes != lowered.result.sizes[0]).any():
            raise PixmillError("the results differ in size and cannot be one array; pass a list of samples")
        results = backend.run_stacked(lowered.plan, batch.reshape(len(batch), *shape))
        return results.reshape(len(batch), *_public_shape(results.shape[1:], lowered.result, batch.ndim - 1))

    def _run_ragged(self, backend: Backend, arrays: Sequence[Any], seed: int) -> list[Any]:
        self._check_count(len(arrays))
        groups = defaultdict(list)
        for position, array in enumerate(arrays):
            kind, shape = interpret_array(array.shape, array.dtype, self.chain.volume)
            groups[kind, shape[-1]].append((position, shape))
        results: list[Any] = [None] * len(arrays)
        for (kind, _), members in groups.items():
            positions, shapes = zip(*members, strict=True)
            lowered = self.chain.lower(_describe(kind, shapes, positions, seed))
            outputs = backend.run(
                lowered.plan, [arrays[position].reshape(shape) for position, shape in members]
            )
            for position, output in zip(positions, outputs, strict=True):
                results[position] = output.reshape(
                    _public_shape(output.shape, lowered.result, arrays[position].ndim)
                )
        return results

    def _flip_points(self, backend: Backend, points: Any, is_stacked: bool) -> Any:
        if points.dtype != np.float32 or points.ndim != 2 + is_stacked or not 1 <= points.shape[-1] <= 3:
            got = f"{points.dtype}{list(points.shape[is_stacked:])}"
            raise PixmillError(f"coord-flip takes float32 points of [N,1], [N,2] or [N,3]; got {got}")
        for reflection in self.chain.reflections(points.shape[-1]):
            points = backend.reflect(points, reflection)
        return points

    def _check_count(self, count: int) -> None:
        for step in self.chain.steps:
            for expected in step.sample_counts() - {count}:
                raise PixmillError(
                    f"{step.name}: has values for {expected} samples, but the batch has {count}"
                )


def _describe(kind: Kind, shapes: Sequence[tuple[int, ...]], positions: Sequence[int], seed: int) -> Samples:
    places = np.array(positions)
    seeds = mix(sample_seeds(seed, [""]) ^ places.astype(np.uint64), 0)
    return Samples(np.array(shapes)[:, :3], shapes[0][-1], kind, seeds, positions=places)


def _public_shape(shape: tuple[int, ...], result: Samples, given_axes: int) -> tuple[int, ...]:
    """An image loses its depth of 1, and a sample that came without a channel axis leaves without."""
    shape = shape[1:] if result.kind == "image" else shape
    return shape[:-1] if result.layout is None and given_axes < len(shape) else shape
