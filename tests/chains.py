"""Seeded random chains, each with a ragged batch that it fits."""

from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from oracles import TYPES

from pixmill.engine import (
    Bands,
    Blur,
    Crop,
    CropMirrorNormalize,
    Equalize,
    Filter,
    Flip,
    Gaussian,
    Letterbox,
    Normalize,
    PerSample,
    Pipeline,
    Rescale,
    Resize,
)
from pixmill.engine.batch import AXIS_LETTERS, Batch, Rows, sample_seeds
from pixmill.engine.chain import Chain
from pixmill.kernels.ops import Form

BORDERS = ["reflect101", "reflect1001", "clamp", "wrap", "constant"]
METHODS = ["nearest", "box", "bilinear", "bicubic", "lanczos"]
DTYPES = ["float32", "float16", "uint8", "int8"]


@dataclass(frozen=True)
class Case:
    steps: tuple
    samples: list
    kind: str

    def __str__(self):
        return f"{' '.join(map(str, self.steps))} on {self.kind} {[sample.shape for sample in self.samples]}"

    @property
    def volume(self):
        return self.kind == "volume"

    @property
    def blocks(self):
        """The samples as the kernels take them: `[D, H, W, C]`."""
        return [sample.reshape(-1, *sample.shape[-3:]) for sample in self.samples]

    def applied(self, alpha=False):
        shapes, places = np.array([block.shape for block in self.blocks]), np.arange(len(self.samples))
        seeds = sample_seeds(0, map(str, places))
        batch = Batch.of(
            self.kind, Form(shapes[:, :3], int(shapes[0, 3]), self.blocks[0].dtype), Rows.of(seeds)
        )
        return Chain(self.steps, self.volume).apply(replace(batch, alpha=alpha))

    def fused(self, device):
        return Pipeline(self.steps, device, self.volume)(self.samples)

    def step_by_step(self, device):
        samples = self.samples
        for place, step in enumerate(self.steps):
            idle = [Flip(p=0)] * place  # a step's random choices depend on its place
            samples = Pipeline([*idle, step], device, self.volume)(samples)
        return samples


def random_case(seed, longest_side=48, most_steps=5, any_type=False):
    """The same case for the same arguments. The chain never fails on its batch."""
    rng = np.random.default_rng(seed)
    kind = pick(rng, ["image", "image", "frames", "volume"])
    channels = pick(rng, [1, 2, 3, 3, 4, 5])
    samples = []
    for _ in range(rng.integers(1, 5)):
        depth = [] if kind == "image" else [rng.integers(1, 6)]
        plane = [rng.integers(1, pick(rng, [4, longest_side, longest_side, longest_side]) + 1) for _ in "yx"]
        samples.append(random_pixels(rng, (*depth, *plane, channels)))

    if any_type:
        dtype = pick(rng, TYPES)
        samples = [sample.astype(dtype) for sample in samples]

    case, maker = Case((), samples, kind), AnyTypeStepMaker if any_type else StepMaker
    for left in reversed(range(rng.integers(1, most_steps + 1))):
        step = maker(rng, case.applied(), longest_side, is_last=not left).any_step()
        case = replace(case, steps=(*case.steps, step))
    return case


def random_pixels(rng, shape):
    """Noise over all levels or over a few, so that equalize has something to spread."""
    low, high = pick(rng, [(0, 255), (0, 255), sorted(rng.integers(0, 256, 2))])
    return rng.integers(low, high, shape, np.uint8, endpoint=True)


def random_kernel(rng, extent):
    """Weights of one of the sorts that take different arithmetic."""
    lines = np.ix_(*(rng.random(side) + 0.1 for side in extent))
    whole_lines = np.ix_(*(rng.integers(1, 4, side) for side in extent))
    real, whole = (np.prod(np.broadcast_arrays(*each), axis=0) for each in (lines, whole_lines))
    signed = rng.normal(size=extent)
    sorts = {
        "small whole numbers": rng.integers(-2, 4, extent),
        "binary fractions": rng.integers(-16, 64, extent) / 256,
        "separable binary fractions": whole / 2 ** np.ceil(np.log2(whole.sum())),
        "separable reals": real / real.sum(),
        "positive reals": rng.random(extent) * 2 / signed.size,
        "signed reals": signed / np.abs(signed).sum() + 1 / signed.size,
        "too large for integers": signed * 1e7,
    }
    return pick(rng, list(sorts.values())).astype(np.float32)


def pick(rng, options):
    return options[rng.integers(len(options))]


def assert_same(results, expected, context=""):
    """Lists of arrays agree in shape, type and every bit."""
    assert len(results) == len(expected)
    for index, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        np.testing.assert_array_equal(result, wanted, f"sample {index} of {context}", strict=True)
        assert np.asarray(result).tobytes() == np.asarray(wanted).tobytes(), f"zeros or NaN of {context}"


@dataclass
class StepMaker:
    """Random steps that fit `batch`. Extents are in array order until they are handed to a step."""

    rng: np.random.Generator
    batch: Batch
    longest_side: int
    is_last: bool

    def any_step(self):
        makers = [self.blur, self.filter, self.filter, self.gaussian, Equalize, self.flip, self.crop]
        return self.pick(*makers, self.crop, self.resize, self.letterbox, self.normalize, self.cmn)()

    def blur(self):
        extent = self.extent()
        return Blur(extent[::-1], self.anchor(extent), **self.border())

    def gaussian(self):
        sigma = np.round(self.rng.uniform(0.3, 2.5, self.pick(1, self.axes)), 2)
        size = [side | 1 for side in self.extent()]
        given = self.pick({"sigma": sigma}, {"size": size}, {"sigma": sigma, "size": size})
        return Gaussian(**given, **self.border())

    def filter(self):
        mode = self.pick("same", "same", "valid")
        per_frame = self.batch.kind == "frames" and self.pick(False, True)
        per_sample = per_frame or self.pick(False, False, True)
        kernels, anchors = [], []
        for size in self.batch.sizes if per_sample else [self.smallest]:
            extent = np.minimum(self.extent(), size[-self.axes :]) if mode == "valid" else self.extent()
            frames = [random_kernel(self.rng, extent) for _ in range(size[0] if per_frame else 1)]
            kernels.append(np.stack(frames) if per_frame else frames[0])
            anchors.append(self.anchor(extent))
        given = (PerSample(values) if per_sample else values[0] for values in (kernels, anchors))
        return Filter(*given, mode=mode, dtype=self.filter_type(), per_frame=per_frame, **self.border())

    def filter_type(self):
        return self.pick(None, "uint8", "float32") if self.is_last else None

    def flip(self):
        return Flip(self.rng.permutation(list("xyz"[: self.axes]))[: self.pick(1, 2, 3)], self.pick(1, 0.5))

    def crop(self):
        return Crop(**self.window())

    def resize(self):
        side = self.side()
        targets = [{"size": (side, self.side())}, {"long": side}]
        planes = self.batch.sizes[:, 1:]
        if (planes.max(axis=1) < 4 * planes.min(axis=1)).all():  # thin samples would become huge
            targets.append({"short": side})
        return Resize(**self.pick(*targets), method=self.pick(*METHODS), upscale=self.pick(True, True, False))

    def letterbox(self):
        return Letterbox((self.side(), self.side()), self.per_channel(0, 256), self.pick(*METHODS))

    def normalize(self):
        return Normalize(**self.tensor())

    def cmn(self):
        return CropMirrorNormalize(**self.window(), **self.tensor(), mirror=self.pick(False, True, "random"))

    def window(self):
        outside = self.pick("error", "pad", "pad", "trim")
        axes = 2 if self.batch.kind == "image" else self.pick(2, 3)
        room = self.smallest[::-1][:axes]
        size = self.rng.integers(
            1, (room if outside == "error" else self.batch.sizes.max(0)[::-1][:axes] + 4) + 1
        )
        places = [{}, {"pos": "random"}, {"pos": np.round(self.rng.random(axes), 2)}]
        if outside == "pad":
            places.append({"at": self.rng.integers(-size, room + 1)})
        place, rounding = self.pick(*places), self.pick("round", "truncate", "even")
        return {
            "size": size,
            "outside": outside,
            "rounding": rounding,
            "fill": self.per_channel(0, 256),
            **place,
        }

    def tensor(self):
        letters = AXIS_LETTERS[self.batch.kind]
        layouts = [None, letters, "".join(self.pick(*permutations(letters)))]
        return {
            "mean": self.per_channel(0, 128),
            "std": self.per_channel(40, 90),
            "scale": self.pick(64, 100.5),
            "shift": self.pick(0, 20),
            "dtype": self.pick(*DTYPES) if self.is_last else "uint8",
            "layout": self.pick(*layouts) if self.is_last else letters,
            "pad_channels": self.pick(False, False, True),
        }

    @property
    def axes(self):
        return 3 if self.batch.kind == "volume" else 2

    @property
    def smallest(self):
        return self.batch.sizes.min(axis=0)

    def extent(self):
        plane = [self.pick(1, 2, 3, 3, 4, 5, 5, 7, 9, 14) for _ in "yx"]
        return [self.pick(1, 2, 3, 5), *plane][-self.axes :]

    def anchor(self, extent):
        return self.pick([-1], [int(self.rng.integers(-1, side)) for side in extent[::-1]])

    def border(self):
        return {"border": self.pick(*BORDERS), "fill": self.per_channel(0, 256)}

    def side(self):
        return int(self.rng.integers(1, self.longest_side * 3 // 2))

    def per_channel(self, low, high):
        return self.rng.integers(low, high, self.pick(1, self.batch.channels))

    def pick(self, *options):
        return pick(self.rng, options)


class AnyTypeStepMaker(StepMaker):
    """The type and the channels may change at any step."""

    def any_step(self):
        step = self.pick(super().any_step, super().any_step, super().any_step, self.rescale, self.bands)()
        has_levels = self.batch.form.dtype.name in ("uint8", "int8", "uint16", "int16")
        return self.rescale() if isinstance(step, Equalize) and not has_levels else step

    def rescale(self):
        return Rescale(self.pick("0,200", "-50.5,90", "p0,p100", "p10,p70"), self.pick(*TYPES))

    def bands(self):
        return Bands(self.rng.integers(0, self.batch.channels, self.pick(1, 2, 3, 6)))

    def filter_type(self):
        return self.pick(None, "float32")

    def tensor(self):
        return {**super().tensor(), "unit": "own", "dtype": self.pick(*TYPES)}

    def per_channel(self, low, high):
        return super().per_channel(low, min(high, 128))
