"""What people type for a step who know another library, and what they should write."""

import re
from collections.abc import Collection

from ..errors import PixmillError, unknown

_OTHER_NAMES = {
    "affine": "translate shear shift-scale-rotate",
    "bands": "channels",
    "bands:2,1,0": "bgr rgb2bgr bgr2rgb",
    "blur": "box-blur mean-blur",
    "color": "color-jitter jitter brightness-contrast",
    "color:brightness=0.8..1.2": "brightness",
    "color:contrast=0.8..1.2": "contrast",
    "color:gamma=0.8..1.2": "gamma",
    "color:hue=-0.05..0.05": "hue",
    "color:saturation=0.8..1.2": "saturation",
    "crop": "center-crop centre-crop",
    "equalize": "equalize-hist histogram histeq",
    "erase": "erasing cutout coarse-dropout",
    "filter": "convolve conv filter2d",
    "filter:emboss": "emboss",
    "filter:laplace": "laplace laplacian edges",
    "filter:sharpen": "sharpen sharpness unsharp unsharp-mask",
    "filter:sobel-x": "sobel sobel-x",
    "filter:sobel-y": "sobel-y",
    "flip:x": "hflip horizontal-flip mirror fliplr flop",
    "flip:y": "vflip vertical-flip flipud",
    "gaussian": "gaussian-blur",
    "gray": "grayscale greyscale to-gray mono",
    "median": "median-blur denoise",
    "noise": "gaussian-noise gauss-noise",
    "normalize": "to-tensor standardize",
    "pad": "pad-if-needed",
    "random-crop": "resized-crop",
    "rescale": "autocontrast stretch window",
    "resize": "scale downscale upscale",
    "resize:long=256": "thumbnail longest-max-size",
    "resize:short=256": "smallest-max-size",
    "rotate": "rotation rotate90",
    "tile": "patches slice",
}


def unknown_step(name: str, arguments: str, known: Collection[str]) -> PixmillError:
    """`arguments` are what followed the name and its colon."""
    if (call := re.fullmatch(r"([\w-]+)[=( ]+(.*?)\)?", name)) and call[1].lower() in known:
        return PixmillError(f"unknown step {name!r}; arguments follow a colon, as in {call[1]}:{call[2]}")
    if re.match(r"\d", name):
        return PixmillError(f"unknown step {name!r}; a colon joins a value to its step, as in resize:224")
    steps = {_letters(each): step for step, others in _OTHER_NAMES.items() for each in others.split()}
    steps |= {_letters(each): each for each in known}
    if not (step := steps.get(_letters(name)) or steps.get(_letters(name).removeprefix("random"))):
        return unknown("step", name, known)
    own_name, colon, _ = step.partition(":")
    written = f"{step}:{arguments}" if arguments and not colon else step
    return PixmillError(f"unknown step {name!r}; write {written}, and see `pixmill steps {own_name}`")


def _letters(name: str) -> str:
    return re.sub("[-_]", "", name.lower())
