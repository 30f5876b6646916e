"""The kernel table's cases in DALI and CV-CUDA. Each entry sets one case up, and returns the call to time."""

from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import cupy
import numpy as np
from kernel_workloads import SIDES, on_device, weights

Calls = dict[str, Callable[[], Callable[[], Any]]]
TONES = {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]}


@cache
def installed_peers() -> dict[str, Calls]:
    peers = {"DALI": ("nvidia.dali", dali), "CV-CUDA": ("cvcuda", cv_cuda)}
    return {name: calls() for name, (module, calls) in peers.items() if find_spec(module)}


def dali() -> Calls:
    from nvidia.dali import Pipeline, fn, types

    def correlate(images: Any, *kernels: np.ndarray) -> Any:
        for kernel in kernels:
            images = fn.filter(images, types.Constant(kernel, device="gpu"))
        return images

    def blur(images: Any, side: int) -> Any:
        """DALI has no box blur. Two passes are its quicker way from 7 up."""
        row = np.full((1, side), 1 / side, np.float32)
        return correlate(images, row.T @ row) if side < 7 else correlate(images, row, row.T.copy())

    def cmn(images: Any) -> Any:
        return fn.crop_mirror_normalize(images, crop=(1024, 1024), mirror=1, dtype=types.FLOAT16, **TONES)

    def prepare(name: str) -> Callable[[], Any]:
        data, layout = (
            (on_device("volume")[..., 0], "DHW") if name == "filter3d" else (on_device("rgb"), "HWC")
        )
        with Pipeline(len(data), 4, device_id=0, prefetch_queue_depth=1, exec_dynamic=True) as pipeline:
            images = fn.external_source(lambda: data, device="gpu", no_copy=True, layout=layout)
            pipeline.set_outputs(graphs[name](images))
        return pipeline.run

    graphs = {
        **{f"blur{side}": partial(blur, side=side) for side in SIDES},
        **{f"filter{side}": lambda images, s=side: correlate(images, weights(s, s)) for side in SIDES},
        "filter3d": lambda volume: correlate(volume, weights(3, 3, 3)),
        "gaussian13": partial(fn.gaussian_blur, sigma=2.0, window_size=13),
        "equalize": fn.equalize,
        "cmn": cmn,
        "resize": partial(fn.resize, size=(360, 640)),
        "chain": lambda images: cmn(blur(fn.equalize(images), 5)),
    }
    return {name: partial(prepare, name) for name in graphs}


def cv_cuda() -> Calls:
    import cvcuda

    batch, mirror = on_device("rgb"), cvcuda.Border.REFLECT101
    arrays = batch, cupy.empty_like(batch)
    source, target = (cvcuda.as_tensor(array, "NHWC") for array in arrays)

    def listed(images: Any, form: Any) -> Any:
        ragged = cvcuda.ImageBatchVarShape(len(images))
        ragged.pushback([cvcuda.as_image(image, form) for image in images])
        return ragged

    def ends(kind: str, *size: int) -> list[Any]:
        """A target and a source."""
        given = on_device(kind)
        made = cupy.empty((len(given), *size, 3), given.dtype) if size else cupy.empty_like(given)
        return [cvcuda.as_tensor(each, "NHWC") for each in (made, given)]

    def blur(side: int, kind: str = "rgb") -> Callable[[], Any]:
        return partial(cvcuda.averageblur_into, *ends(kind), (side, side), (-1, -1), mirror)

    def gaussian(kind: str) -> Callable[[], Any]:
        return partial(cvcuda.gaussian_into, *ends(kind), (13, 13), (2.0, 2.0), mirror)

    def resize(kind: str) -> Callable[[], Any]:
        """Its quicker antialiasing resize for each type."""
        tensors, linear = ends(kind, 360, 640), cvcuda.Interp.LINEAR
        if kind == "rgb":
            return partial(cvcuda.pillowresize_into, *tensors, cvcuda.Format.RGB8, linear)
        return partial(cvcuda.hq_resize_into, *tensors, antialias=True, interpolation=linear)

    def cmn() -> Callable[[], Any]:
        """To float32."""
        count, height, width, _ = batch.shape
        box = cupy.asarray([[[[(width - 1024) // 2, (height - 1024) // 2, 1024, 1024]]]] * count, np.int32)
        tones = (cupy.asarray([[[values]]], np.float32) for values in TONES.values())
        boxes, mean, std = (cvcuda.as_tensor(each, "NHWC") for each in (box, *tones))
        planes = cvcuda.as_tensor(cupy.empty((count, 3, 1024, 1024), np.float32), "NCHW")
        flips = cvcuda.as_tensor(cupy.ones(count, np.int32), "N")
        given = planes, listed(batch, cvcuda.Format.RGB8), boxes, flips, mean, std
        rest = 1.0, 0.0, 0.0, cvcuda.NormalizeFlags.SCALE_IS_STDDEV, cvcuda.Border.CONSTANT, 0.0
        return partial(cvcuda.crop_flip_normalize_reformat_into, *given, *rest)

    def correlate(side: int) -> Callable[[], Any]:
        sources, targets = (listed(array, cvcuda.Format.RGB8) for array in arrays)
        kernels = listed([cupy.asarray(weights(side, side)) for _ in batch], cvcuda.Format.F32)
        anchors = cvcuda.as_tensor(cupy.full((len(batch), 2), -1, np.int32), "NC")
        return partial(cvcuda.conv2d_into, targets, sources, kernels, anchors, mirror)

    def rotate() -> Callable[[], Any]:
        (height, width), cos, sin = batch.shape[1:3], np.cos(np.radians(15)), np.sin(np.radians(15))
        turn = np.array([[cos, sin], [-sin, cos]])
        centre = np.array([width - 1, height - 1]) / 2
        matrix = np.column_stack([turn, centre - turn @ centre]).astype(np.float32)
        black = {"border_mode": cvcuda.Border.CONSTANT, "border_value": np.zeros(4, np.float32)}
        return partial(cvcuda.warp_affine_into, target, source, matrix, cvcuda.Interp.LINEAR, **black)

    def color() -> Callable[[], Any]:
        between = cvcuda.as_tensor(cupy.empty_like(batch), "NHWC")
        brightness = cvcuda.as_tensor(cupy.full(1, 1.2, np.float32), "N")

        def in_three_calls() -> None:
            cvcuda.brightness_contrast_into(target, source, brightness)
            cvcuda.adjust_saturation_into(between, target, 1.3)
            cvcuda.adjust_hue_into(target, between, 0.05)

        return in_three_calls

    def median(side: int) -> Callable[[], Any]:
        return partial(cvcuda.median_blur_into, target, source, (side, side))

    def dilate(side: int) -> Callable[[], Any]:
        window = cvcuda.MorphologyType.DILATE, (side, side), (-1, -1)
        return partial(cvcuda.morphology_into, target, source, *window, border=mirror)

    def clahe() -> Callable[[], Any]:
        return partial(cvcuda.clahe_into, *ends("green"), 2.0, (8, 8))

    deep = {"blur5": partial(blur, 5), "gaussian13": gaussian, "resize": resize}
    return {
        **{f"blur{side}": partial(blur, side) for side in SIDES},
        **{f"filter{side}": partial(correlate, side) for side in SIDES},
        "gaussian13": partial(gaussian, "rgb"),
        **{f"median{side}": partial(median, side) for side in (3, 5)},
        **{f"dilate{side}": partial(dilate, side) for side in (3, 15)},
        "rotate": rotate,
        "color": color,
        "clahe": clahe,
        "equalize": lambda: partial(cvcuda.histogrameq_into, target, source),
        "resize": partial(resize, "rgb"),
        "cmn": cmn,
        **{f"{name} {kind}": partial(deep[name], kind) for name in deep for kind in ("uint16", "float32")},
    }
